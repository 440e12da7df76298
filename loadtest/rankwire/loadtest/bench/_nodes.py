"""What other stores and further nodes cost."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from statistics import median
from time import monotonic

from rankwire.protocol import Rank, Status, Submit

from .._drive import Run
from .._local_server import LocalServer
from .._plan import LoadTestError, Watchers, Workload
from ._databases import PostgresServer, RedisServer
from ._table import PLAYERS, SERVERS, Row, Scale, cap, compare, figure
from ._testbeds import Rankwire, Testbed, rankwire

_CROWDS = {"200 players": PLAYERS, "4 servers": SERVERS}
_LEASE_S = 5
_SETTLE_S = 60


async def stores(scale: Scale) -> AsyncIterator[Row]:
    with PostgresServer() as postgres, RedisServer() as redis:
        async with (
            rankwire(scale.board) as on_sqlite,
            rankwire(scale.board, store=postgres.url) as on_postgres,
            rankwire(scale.board, store=redis.url) as on_redis,
        ):
            for who, workload in _CROWDS.items():
                seconds = scale.seconds * (2 if workload is SERVERS else 1)
                runs = await scale.alternate(
                    *(
                        partial(testbed.run, scale.board, seconds, workload)
                        for testbed in (on_sqlite, on_postgres, on_redis)
                    )
                )
                sqlite, *rates = (
                    median(r.throughput(workload.name) for r in each) for each in runs
                )
                for store, rate in zip(("PostgreSQL", "Redis"), rates, strict=True):
                    yield compare(f"{who}, on {store}", "/s", rate, "SQLite", sqlite, "≥", 0.7)


async def forwarding(scale: Scale) -> AsyncIterator[Row]:
    async with _cluster(scale, 2) as nodes:
        owner, edge = await _owner_first(nodes, scale)
        for who, workload in _CROWDS.items():
            runs = await scale.alternate(
                partial(_run, scale, workload, edge, counted=nodes),
                partial(_run, scale, workload, owner, counted=[owner]),
            )
            both, local = (median(run.cpu_us_each(workload.name) for run in each) for each in runs)
            measure = f"CPU of both nodes for a forwarded submit, {who}"
            yield compare(measure, " µs", both, "local", local, "≤", 2)

        few, many = (Watchers("pushes", "top", scale.of(count)) for count in (500, 5000))
        runs = await scale.alternate(
            *(partial(_run, scale, workload, edge, counted=[owner]) for workload in (many, few))
        )
        busy, calm = (median(100 * r.server_cpu_s / r.seconds for r in each) for each in runs)
        measure = (
            f"The owner's share of a core, with {many.connections:,} spectators on another node"
        )
        yield compare(measure, "%", busy, f"with {few.connections:,}", calm, "≤", 1.2)


async def takeover(scale: Scale) -> AsyncIterator[Row]:
    async with _cluster(scale, 3) as nodes:

        async def pause_s(end: Callable[[LocalServer], None]) -> float:
            """The longest wait for a write through another node, which includes the load."""
            owner, other, _ = await _owner_first(nodes, scale)
            await asyncio.sleep(random.random() * scale.seconds / 6)  # to any point of a beat
            ending, longest_s, is_over = asyncio.to_thread(end, owner.server), 0.0, False
            ended = asyncio.ensure_future(ending)
            while not is_over:
                is_over, started = ended.done(), monotonic()
                await _write(other, scale)
                longest_s = max(longest_s, monotonic() - started)
            await owner.client.close()
            await owner.start(scale.board)
            return longest_s

        killed, stopped = await scale.alternate(
            partial(pause_s, LocalServer.kill), partial(pause_s, LocalServer.stop)
        )
    board = f"a board of {scale.board.entries:,}"
    yield cap(f"Longest pause on {board} when its node is killed", " s", max(killed), _LEASE_S)
    yield Row("The same when its node is stopped", figure(max(stopped), " s"))


@asynccontextmanager
async def _cluster(scale: Scale, count: int) -> AsyncIterator[list[Rankwire]]:
    async with AsyncExitStack() as stack:
        database = stack.enter_context(PostgresServer())
        nodes = [await stack.enter_async_context(rankwire(scale.board, store=database.url))]
        for _ in range(count - 1):
            nodes.append(node := Rankwire(stack.enter_context(nodes[0].server.sibling())))
            node.acked_by_layout = nodes[0].acked_by_layout
            stack.push_async_callback(node.stop)
        yield nodes


async def _owner_first(nodes: list[Rankwire], scale: Scale) -> list[Rankwire]:
    """Wait until all nodes have their partitions, and put the board's owner first."""
    deadline = monotonic() + _SETTLE_S
    while monotonic() < deadline:
        await nodes[0].client.call(Rank(scale.board.name, scale.board.player(0)))
        seen = {node: await node.client.call(Status(brief=True)) for node in nodes}
        shares = [each.partitions for status in seen.values() for each in status.nodes or ()]
        if sum(shares) == 64 * len(nodes) and min(shares) == 64 // len(nodes):
            await nodes[0].client.call(Rank(scale.board.name, scale.board.player(0)))
            actors = {node: (await node.client.call(Status(brief=True))).actors for node in nodes}
            return sorted(nodes, key=lambda node: -actors[node])
        await asyncio.sleep(0.1)
    raise LoadTestError("the nodes did not share out their partitions")


async def _run(scale: Scale, workload: Workload, through: Rankwire, counted: list[Rankwire]) -> Run:
    testbed = Testbed(through.target, [node.server.process.pid for node in counted])
    run = await testbed.run(scale.board, scale.seconds, workload)
    through.acked_by_layout[scale.board].add(run.acked)
    await through.checkpoint()
    return run


async def _write(node: Rankwire, scale: Scale) -> None:
    score, acked = random.randrange(1000), node.acked_by_layout[scale.board]
    await node.client.call(Submit(scale.board.name, score, scale.board.player(0)))
    acked.scores[0] = score
    acked.submits[0] += 1
