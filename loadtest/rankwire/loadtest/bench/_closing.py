"""What it costs when the seasons of many small boards end at the same moment."""

from collections.abc import AsyncIterator
from functools import partial

from rankwire.protocol import Status

from .._boards import seed
from .._plan import Layout, LoadTestError
from ._table import SERVERS, Row, Scale, compare
from ._testbeds import baseline, rankwire, redis

_TABLES = '[boards."*"]\nseason = { calendar = "weekly" }\n'
_LAST_SECOND, _NEXT_WEEK = "2027-01-10T23:59:59Z", "2027-01-11T00:00:00Z"
_PLAYERS_A_BOARD = 10
# A third of the 78 that 0.1.0 takes. The unit is A's submit, which tuning Rankwire does not move.
_SUBMITS_OF_A = 26


async def closing(scale: Scale) -> AsyncIterator[Row]:
    boards = scale.of(10_000)
    async with redis() as db:
        await db.seed(scale.board, names=True)
        async with baseline("_redis_service", db.port, also=(db.process.pid,)) as theirs:

            async def submit_us() -> float:
                run = await theirs.run(scale.board, scale.seconds / 2, SERVERS)
                return run.cpu_us_each(SERVERS.name)

            close_us, a_us = await scale.medians(partial(_close_us, boards), submit_us)
    measure = f"CPU to close a season, on each of {boards:,} boards of {_PLAYERS_A_BOARD}"
    yield compare(measure, " µs", close_us, "a batched submit on A", a_us, "≤", _SUBMITS_OF_A)


async def _close_us(boards: int) -> float:
    """Count the server's CPU from the end of the week until every event is in the log."""
    async with rankwire(tables=_TABLES, clock=_LAST_SECOND) as ours:
        client = ours.client
        await seed(client, Layout("weekly", _PLAYERS_A_BOARD * boards, boards))
        await ours.checkpoint()
        before = await client.call(Status(brief=True))
        await client.clock_set(_NEXT_WEEK)
        await ours.finish_jobs()
        cpu_s = (await client.call(Status(brief=True))).cpu_s - before.cpu_s

        after, closed = None, 0
        while (page := await client.events_list(after, limit=1000)).events:
            closed += sum(event.data["total"] == _PLAYERS_A_BOARD for event in page.events)
            after = page.next
        if closed != boards:
            raise LoadTestError(f"{closed:,} of {boards:,} boards closed their season")
    return 1e6 * cpu_s / boards
