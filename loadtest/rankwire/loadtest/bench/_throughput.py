"""Requests a second, and what a submit costs as boards grow."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from functools import partial

from .._plan import ClientServers, Layout, Senders, Workload
from ._table import IN_PURE_PYTHON, PLAYERS, SERVERS, Row, Scale, compare
from ._testbeds import PLAIN, Rankwire, Testbed, baseline, rankwire, redis


async def per_second(testbed: Testbed, scale: Scale, workload: Senders) -> float:
    return (await testbed.run(scale.board, scale.seconds, workload)).throughput(workload.name)


_WEEKLY = f"""{PLAIN}
[boards.weekly]
operator = "set"
season = {{ calendar = "weekly" }}
"""


async def submits(scale: Scale) -> AsyncIterator[Row]:
    board, weekly = scale.board, replace(scale.board, name="weekly")
    as_clients_do = replace(SERVERS, keys="numbered", names=True)
    from_client = ClientServers(SERVERS.name, SERVERS.connections, SERVERS.in_flight)
    checkpoints: list[int] = []

    async def sustained(testbed: Rankwire, layout: Layout, workload: Workload) -> float:
        await db.settle()
        run = await testbed.run(layout, scale.seconds * (1 if workload is PLAYERS else 5), workload)
        if workload is not PLAYERS:
            checkpoints.append(run.checkpoints)
        return run.throughput(workload.name)

    async def contest(workload: Senders, *more: Callable[[], Awaitable[float]]) -> list[float]:
        return await scale.medians(
            partial(per_second, theirs, scale, workload),
            partial(db.bare_throughput, scale.bare, workload, scale.seconds),
            partial(sustained, ours, board, workload),
            partial(sustained, pure, board, workload),
            *more,
        )

    async with (
        rankwire(board, weekly, tables=_WEEKLY) as ours,
        rankwire(board, tables=PLAIN, speedups=False) as pure,
        redis(scale.bare) as db,
        baseline("_redis_service", db.port, also=(db.process.pid,)) as theirs,
    ):
        await db.seed(board, names=True)
        measure = "200 players, one submit each in flight"
        a, b, rate, pure_rate = await contest(PLAYERS)
        yield compare(measure, "/s", rate, "A", a, "≥", 2)
        yield compare(measure, "/s", rate, "B", b, "≥", 0.8)
        yield compare(IN_PURE_PYTHON, "/s", pure_rate, "B", b, "≥", 0.6)

        measure = "4 servers, 256 submits each in flight"
        on_weekly = (partial(sustained, ours, weekly, w) for w in (from_client, as_clients_do))
        a, b, rate, pure_rate, client_rate, weekly_rate = await contest(SERVERS, *on_weekly)
        yield compare(measure, "/s", rate, "A", a, "≥", 1)
        yield compare(measure, "/s", rate, "B", b, "≥", 1.2)
        yield compare(IN_PURE_PYTHON, "/s", pure_rate, "B", b, "≥", 0.7)
        measure = "4 servers with the Python client, on a weekly board with names"
        yield compare(measure, "/s", client_rate, "B", b, "≥", 0.8)
        measure = "The same requests, from the lighter generator"
        yield compare(measure, "/s", weekly_rate, "B", b, "≥", 0.8)
    yield Row("Checkpoints within each of those batched runs, at least", str(min(checkpoints)))


async def reads(scale: Scale) -> AsyncIterator[Row]:
    async with rankwire(scale.board) as ours, redis() as db:
        await db.seed(scale.board, names=True)
        async with baseline("_redis_service", db.port, also=(db.process.pid,)) as theirs:
            for op in ("top", "rank", "around"):
                brief, workload = (
                    replace(scale, seconds=scale.seconds / 2),
                    replace(PLAYERS, mix=(op,)),
                )
                rate, a = await scale.medians(
                    *(partial(per_second, testbed, brief, workload) for testbed in (ours, theirs))
                )
                yield compare(f"`{op}`, 200 clients", "/s", rate, "A", a, "≥", 2)


async def sizes(scale: Scale) -> AsyncIterator[Row]:
    large = Layout("large", scale.of(1_000_000))
    equal = replace(scale.board, name="equal", equal_scores=True)
    many = replace(scale.board, name="many", boards=scale.of(10_000))
    async with rankwire(scale.board, large, equal, many) as ours:

        async def cost_us(layout: Layout) -> float:
            return (await ours.run(layout, scale.seconds, SERVERS)).cpu_us_each(SERVERS.name)

        usual, *others = await scale.medians(
            *(partial(cost_us, each) for each in (scale.board, large, equal, many))
        )
    cases = [f"at {large.entries:,} entries", "among equal scores", f"over {many.boards:,} boards"]
    for case, cost in zip(cases, others, strict=True):
        yield compare(
            f"CPU a submit {case}", " µs", cost, f"{scale.board.entries:,} entries", usual, "≤", 2.5
        )
