"""What further nodes cost."""

import asyncio
import random
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from statistics import median
from time import monotonic

from rankwire.protocol import Rank, Status, Submit, Vitals

from .._drive import Run
from .._local_server import LocalServer
from .._plan import Layout, LoadTestError, Watchers, Workload
from ._databases import PostgresServer
from ._table import PLAYERS, SERVERS, Row, Scale, cap, compare, figure
from ._testbeds import PLAIN, Rankwire, Testbed, rankwire

_CROWDS = {"200 players": PLAYERS, "4 servers": SERVERS}
_LEASE_S = 5
_SETTLE_S = 180
_UNFOLDED_WRITES = 100_000  # almost enough for a checkpoint, so the next owner has most to replay


async def forwarding(scale: Scale) -> AsyncIterator[Row]:
    async with _cluster(scale.board, 2, standby_entries=10 * scale.board.entries) as nodes:
        owner, edge = await _owner_first(nodes, scale.board, has_standby=False)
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
    for entries in (100_000, 3_000_000)[: 1 if scale.is_trial else 2]:
        layout = Layout("board", max(1000, scale.of(entries)))
        async with _cluster(layout, 3, standby_entries=500 if scale.is_trial else None) as nodes:
            if entries == 100_000:
                yield await _standby_cost(scale, layout, nodes)
            killed, stopped = await scale.alternate(
                *(
                    partial(_end_owner, scale, layout, nodes, e)
                    for e in (LocalServer.kill, LocalServer.stop)
                )
            )
        board, most_s = f"a board of {layout.entries:,}", _LEASE_S + 1
        longest_s = [max(pause_s for pause_s, _ in each) for each in (killed, stopped)]
        yield cap(f"Longest pause on {board} when its node is killed", " s", longest_s[0], most_s)
        yield cap("The same when its node is stopped", " s", longest_s[1], most_s)
        warm_s = median(warm_s for _, warm_s in killed)
        yield Row("Until the board has a warm standby again", figure(warm_s, " s"))


async def _standby_cost(scale: Scale, layout: Layout, nodes: list[Rankwire]) -> Row:
    owner, *others = await _owner_first(nodes, layout)
    runs = await scale.alternate(
        *(partial(_run, scale, SERVERS, owner, counted) for counted in (others, [owner]))
    )
    standby, own = (median(run.cpu_us_each(SERVERS.name) for run in each) for each in runs)
    return compare("CPU of the standby for a batched submit", " µs", standby, "the owner", own)


async def _end_owner(
    scale: Scale, layout: Layout, nodes: list[Rankwire], end: Callable[[LocalServer], None]
) -> tuple[float, float]:
    """Return the longest wait for a write through another node, and the time to a new standby."""
    owner, other, _ = await _owner_first(nodes, layout)
    await owner.scatter(layout, min(layout.entries, scale.of(_UNFOLDED_WRITES)))
    await asyncio.sleep(random.random() * scale.seconds / 6)  # to any point of a heartbeat
    ending, longest_s, is_over = asyncio.to_thread(end, owner.server), 0.0, False
    ended = asyncio.ensure_future(ending)
    while not is_over:
        is_over, started = ended.done(), monotonic()
        await _write(other, layout)
        longest_s = max(longest_s, monotonic() - started)
    resumed = monotonic()
    await _owner_first([node for node in nodes if node is not owner], layout)
    warm_s = monotonic() - resumed
    await owner.client.close()
    await owner.start(layout)
    return longest_s, warm_s


@asynccontextmanager
async def _cluster(
    layout: Layout, count: int, standby_entries: int | None
) -> AsyncIterator[list[Rankwire]]:
    tables = (
        f"standby_entries = {standby_entries}\n{PLAIN}public = true\n" if standby_entries else ""
    )
    async with AsyncExitStack() as stack:
        url = stack.enter_context(PostgresServer()).url
        nodes = [await stack.enter_async_context(rankwire(layout, tables=tables, store=url))]
        for _ in range(count - 1):
            nodes.append(node := Rankwire(stack.enter_context(nodes[0].server.sibling())))
            node.acked_by_layout = nodes[0].acked_by_layout
            stack.push_async_callback(node.stop)
        yield nodes


async def _owner_first(
    nodes: list[Rankwire], layout: Layout, has_standby: bool = True
) -> list[Rankwire]:
    """Wait until all nodes serve and any standby is warm, and put the board's owner first."""
    deadline = monotonic() + _SETTLE_S
    while monotonic() < deadline:
        await nodes[0].client.call(Rank(layout.name, layout.player(0)))
        seen = {node: await node.client.call(Status(brief=True)) for node in nodes}
        listed = [each for status in seen.values() for each in status.nodes or ()]
        is_shared = sum(each.partitions for each in listed) == 64 * len(nodes)
        if is_shared and len(listed) == len(nodes) ** 2 and all(each.load for each in listed):
            if not has_standby:
                return sorted(nodes, key=lambda node: -seen[node].actors)
            if sum(each.large - each.cold for each in listed) == len(nodes):
                return sorted(nodes, key=lambda node: not _has_the_board(seen[node]))
        await asyncio.sleep(0.1)
    raise LoadTestError("the nodes did not share out their partitions")


def _has_the_board(status: Vitals) -> bool:
    return any(each.is_self and each.large for each in status.nodes or ())


async def _run(scale: Scale, workload: Workload, through: Rankwire, counted: list[Rankwire]) -> Run:
    testbed = Testbed(through.target, [node.server.process.pid for node in counted])
    run = await testbed.run(scale.board, scale.seconds, workload)
    through.acked_by_layout[scale.board].add(run.acked)
    await through.checkpoint()
    return run


async def _write(node: Rankwire, layout: Layout) -> None:
    score, acked = random.randrange(1000), node.acked_by_layout[layout]
    await node.client.call(Submit(layout.name, score, layout.player(0)))
    acked.scores[0] = score
    acked.submits[0] += 1
