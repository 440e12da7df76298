"""Wrote the backup beside it, in which version 0.1.0 has crashed with work left to do.

It must run with that version on the path.
"""

import asyncio
import lzma
from datetime import timedelta
from io import BytesIO
from pathlib import Path
from unittest.mock import patch

from msgspec import msgpack
from rankwire.server.runtime._outbox import Emitted

from rankwire.server import Engine, ManualClock
from rankwire.server.ratings import Glicko
from rankwire.server.ratings._algorithms import Glicko2
from rankwire.server.store import MemoryStore
from rankwire.server.store._backup import write_backup

CONFIG = {
    "boards": {"b": {}},
    "metrics": {"m": {}},
    "ratings": {"wild": {"algorithm": "glicko2", "board": "wild"}, "elo": {"board": "elo"}},
}
OUT_OF_CONTROL = Glicko(6295140872.4, 10829865.1, 2927075.3)  # after 227,191 coin tosses


async def finished_work(engine, clock):
    await engine.metric_record("m", "bo", 0.1)
    clock.advance(timedelta(seconds=1))
    for player, value in (("ada", 0.8), ("bo", 0.7), ("cy", 2)):
        await engine.metric_record("m", player, value)
    for window in ("all-time", "daily"):
        await engine.metric_rollup("m", window, ties="first_event")
        await engine.metric_rollup("m", window, "max")
    await engine.metric_record("m", "cy", 5)

    with patch.object(Glicko2, "rate", lambda *_: [[OUT_OF_CONTROL], [Glicko(1700, 400, 0.9)]]):
        await engine.rating_match("wild", "old", [["ada"], ["bo"]], [1, 2])
    for score, player in enumerate(("renamed", "erased-player")):
        await engine.submit("b", score, player, name="Rude")
    await engine.tenant("scrubbed").submit("b", 1, "erased-earlier")
    await engine.events_list()  # which waits for the jobs that are due


async def unfinished_work(engine):
    runtime = engine._runtime
    with patch.object(runtime.store, "scrub", return_value=False):
        erasure = asyncio.create_task(engine.tenant("scrubbed").player_erase("erased-earlier"))
        await asyncio.sleep(1)
        erasure.cancel()
        runtime.jobs.kick = lambda *_, **__: None
        for task in asyncio.all_tasks():
            if task.get_coro().__qualname__ == "Jobs._run":
                task.cancel()

    # The first event and the first audit entry have reached their logs, and are still in an outbox.
    await engine.bracket_create("taken", entrants=[1, 2])
    await engine.bracket_cancel("taken")
    for partition in runtime.journal.tail.epochs:
        async for page in runtime.reader.rows(b"outbox\0%d" % partition):
            for key, stored in page.items():
                event, outbox = msgpack.decode(stored, type=Emitted), runtime.outbox
                receive = outbox.auditor if event.type == "audit" else outbox.receiver
                await receive(event.tenant, partition, {key: event})
    await engine.bracket_create("waiting", entrants=[1, 2])
    await engine.bracket_cancel("waiting")

    await engine.rating_match("elo", "unsent", [["ada"], ["bo"]], [1, 2])
    for request in (
        engine.tenant("default").player_rename("renamed", "Polite"),
        engine.tenant("default").player_erase("erased-player"),
    ):
        task = asyncio.create_task(request)
        await asyncio.sleep(0.1)
        task.cancel()


async def main():
    store, clock = MemoryStore(), ManualClock("2027-01-04T00:00:00Z")
    async with Engine(CONFIG, store=store, clock=clock) as engine:
        await finished_work(engine, clock)
        await unfinished_work(engine)
        await write_backup(backup := BytesIO(), store.dump())
    Path(__file__).with_name("0.1.0.backup.xz").write_bytes(lzma.compress(backup.getvalue()))


if __name__ == "__main__":
    asyncio.run(main())
