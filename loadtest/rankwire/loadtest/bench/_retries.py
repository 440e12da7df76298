"""What it costs to make writes safe to repeat."""

import asyncio
import random
import secrets
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic

from rankwire.protocol import Submit, Submitted
from rankwire.server.runtime import (
    ALL_PARTITIONS,
    Limits,
    Runtime,
    SystemClock,
    chunks,
    encode_row,
    partition_of,
)
from rankwire.server.store import SqliteStore

from .._plan import LoadTestError, Senders
from .._tally import AckedWrites
from ._table import SERVERS, Row, Scale, compare, figure
from ._testbeds import Rankwire, rankwire, redis
from ._throughput import per_second

_RECEIPTS_A_COMMIT = 16_384
_SETTLING_S = 0.5


async def retries(scale: Scale) -> AsyncIterator[Row]:
    receipts = scale.of(10_000_000)
    async with rankwire(scale.board) as ours, redis(scale.bare) as db:
        await ours.stop()
        partition = partition_of(("board", ours.target.tenant, scale.board.name))
        await _store_receipts(ours.server.folder / "rankwire.db", partition, receipts)
        await ours.start(scale.board)

        before = (await ours.usage()).memory_bytes
        first = Submit(scale.board.name, 1, scale.board.player(0), key=secrets.token_hex(8))
        began, answer = monotonic(), await ours.client.call(first)
        first_wait_s = monotonic() - began
        ours.acked_by_layout[scale.board].add(AckedWrites({0: 1}, Counter([0])))
        index_bytes = await _settled_memory_bytes(ours) - before

        async def sustained(workload: Senders) -> float:
            """Long enough to be held back by checkpoints."""
            await db.settle()
            seconds = scale.seconds * (3 if workload.keys == "arbitrary" else 1)
            return await per_second(ours, replace(scale, seconds=seconds), workload)

        b, unkeyed, numbered, arbitrary = await scale.medians(
            partial(db.bare_throughput, scale.bare, SERVERS, scale.seconds),
            partial(sustained, SERVERS),
            partial(sustained, replace(SERVERS, keys="numbered")),
            partial(sustained, replace(SERVERS, keys="arbitrary")),
        )
        if await ours.client.call(first) != answer:
            raise LoadTestError("a repeat did not get its first answer")
    measure = "4 servers, with the clients' own retry numbers"
    yield compare(measure, "/s", numbered, "unkeyed", unkeyed, "≥", 0.8)
    measure = f"4 servers, with arbitrary keys and {receipts:,} stored receipts"
    yield compare(measure, "/s", arbitrary, "B", b, "≥", 0.5)
    yield Row("Memory for those receipts", figure(index_bytes / 2**20, " MiB"))
    yield Row("The first keyed write after a restart with them", figure(first_wait_s * 1000, " ms"))


async def _settled_memory_bytes(ours: Rankwire) -> int:
    """The index loads in the background, so wait until the memory has stopped growing."""
    earlier = 0
    while (now := (await ours.usage()).memory_bytes) > earlier:
        earlier = now
        await asyncio.sleep(_SETTLING_S)
    return now


async def _store_receipts(path: Path, partition: int, count: int) -> None:
    """Append `count` receipts to a log, which is much faster than sending that many submits."""
    store, clock = SqliteStore(path), SystemClock()
    answer = Submitted("", 654_321, 54_321, 43_210, 100_000, True)
    receipt = encode_row(now_ms := clock.now_ms(), (bytes(16), answer, ()))
    await store.open()
    runtime = Runtime(store, clock, Limits())
    runtime.resources.push_async_callback(store.close)
    try:
        await runtime.journal.claim(sorted(ALL_PARTITIONS))
        runtime.tasks.spawn(runtime.journal.run())
        log = runtime.host.receipt_logs.of(partition)
        await log.open()
        for some in chunks(range(count), _RECEIPTS_A_COMMIT):
            for _ in some:
                log.append(random.randbytes(16), receipt, now_ms, b"", ())
            await runtime.journal.flush()
            await log.index.start_upkeep()
    finally:
        await runtime.close()
