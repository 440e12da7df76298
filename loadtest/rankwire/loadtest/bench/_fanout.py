"""Pushing to many watchers."""

import asyncio
import math
import random
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import msgspec

from rankwire.protocol import Push, Rank, Read, Submit, Top
from rankwire.server.runtime import chunks

from .._drive import Run
from .._plan import Layout, LoadTestError, Watchers
from .._socket import Socket
from .._tally import AckedWrites
from ._table import SERVERS, Row, Scale, compare, figure
from ._testbeds import Rankwire, Testbed, baseline, rankwire

_BARE_ROUNDS_A_SECOND = 5
_BYSTANDER_WRITES_A_SECOND = 5  # few enough that the server does not combine them
_LAST_RECORDS = 40
_VIEWS_A_SOCKET = 250


async def _bare(ours: Rankwire, scale: Scale, read: Read[Any], watchers: Watchers) -> Run:
    """Baseline C, with a frame such as Rankwire would push for `read`."""
    push = msgspec.msgpack.encode(Push("v1", 100, await ours.client.call(read)))
    async with baseline("_bare_fanout", push.hex(), _BARE_ROUNDS_A_SECOND) as bare:
        return await bare.run(scale.board, scale.seconds / 2, replace(watchers, probes=False))


def _from_outside(ours: Rankwire) -> Testbed:
    """Reads the server's CPU time as it reads C's.

    Asking for `status` would make the server watch for stalls, which takes some of a core.
    """
    return Testbed(ours.target, [ours.server.process.pid])


async def spectators(scale: Scale) -> AsyncIterator[Row]:
    """The probes keep the board busy. There are 100 a second, and each changes the top 10."""
    workload = Watchers("pushes", "top", scale.of(5000))
    async with rankwire(scale.board) as ours:

        async def watch() -> Run:
            run = await _from_outside(ours).run(scale.board, scale.seconds, workload)
            ours.acked_by_layout[scale.board].add(run.acked)
            return run

        await ours.checkpoint()
        runs, bare_runs = await scale.alternate(
            watch,
            partial(_bare, ours, scale, Top(scale.board.name), workload),
        )
    cost, bare = (
        median(run.cpu_us_each(workload.name) for run in each) for each in (runs, bare_runs)
    )
    yield compare(
        f"CPU a delivery, {workload.connections:,} spectators of a busy top 10",
        " µs",
        cost,
        "C",
        bare,
        "≤",
        1.15,
    )
    rate = median(run.throughput(workload.name) for run in runs) / workload.connections
    yield Row("Pushes to each of them", figure(rate, "/s"), target="≥ 4/s", met=rate >= 4)


async def watchers(scale: Scale) -> AsyncIterator[Row]:
    workload, board = Watchers("pushes", "rank", scale.of(5000)), scale.board
    async with rankwire(board) as ours:
        watched, unwatched, bare_runs = await scale.alternate(
            # Long enough for a probe to reach every watcher.
            partial(ours.run, board, 1.5 * scale.seconds, workload, SERVERS),
            partial(ours.run, board, scale.seconds, SERVERS),
            partial(
                _bare,
                ours,
                scale,
                Rank(board.name, board.player(0)),
                Watchers("pushes", "top", workload.connections),
            ),
        )
    rate, alone = (
        median(run.throughput(SERVERS.name) for run in each) for each in (watched, unwatched)
    )
    measure = f"Submits while {workload.connections:,} players watch their own rank"
    yield compare(measure, "/s", rate, "unwatched", alone, "≥", 0.5)
    p99_ms = median(run.tally(workload.name).percentile_ms(99) or float("inf") for run in watched)
    # C does nothing else, so its CPU time for a round is the time that the round takes.
    round_ms = (
        median(run.cpu_us_each(workload.name) for run in bare_runs) * workload.connections / 1000
    )
    measure = "Their write-to-push p99, for a write to their own record"
    yield compare(measure, " ms", p99_ms, "one round of C", round_ms, "≤", 4)
    # Every write of the servers passes some of them, so each always has a new rank to be told.
    pushes = median(run.throughput(workload.name) for run in watched) / workload.connections
    yield Row("Pushes to each of them, as others pass them", figure(pushes, "/s"))


async def bystanders(scale: Scale) -> AsyncIterator[Row]:
    """The writes move the last records of the board, far from all the views."""
    board, sizes = scale.board, (scale.of(5000), scale.of(500))
    async with rankwire(board) as ours:
        outside = _from_outside(ours)
        last = range(board.entries - _LAST_RECORDS, board.entries)

        async def write(slot: int, score: int) -> None:
            await ours.client.call(Submit(board.name, score, board.player(slot)))
            ours.acked_by_layout[board].add(AckedWrites({slot: score}, Counter([slot])))

        async def write_for(seconds: float) -> int:
            count = math.ceil(seconds * _BYSTANDER_WRITES_A_SECOND)
            for _ in range(count):
                moving = write(random.choice(last[len(last) // 2 :]), random.randrange(-1000, -1))
                await asyncio.gather(moving, asyncio.sleep(1 / _BYSTANDER_WRITES_A_SECOND))
            return count

        async def cpu_us(views: int) -> float:
            async with _watching_around(ours, board, views):
                await write_for(scale.seconds / 4)
                before_s = (await outside.usage()).cpu_s
                count = await write_for(3 * scale.seconds)
                return 1e6 * ((await outside.usage()).cpu_s - before_s) / count

        for index, slot in enumerate(last):  # the first half stay between the movers and the views
            await write(slot, -1 if index < len(last) // 2 else -2)
        await ours.checkpoint()  # or that of the whole board would count
        many, few = await scale.medians(*(partial(cpu_us, views) for views in sizes))
    measure = f"CPU of a write that changes none of {sizes[0]:,} `around` views"
    yield compare(measure, " µs", many, f"{sizes[1]:,} views", few, "≤", 1.5)


@asynccontextmanager
async def _watching_around(ours: Rankwire, board: Layout, views: int) -> AsyncIterator[None]:
    pushes: list[bytes] = []
    with ExitStack() as sockets:
        for slots in chunks(range(views), _VIEWS_A_SOCKET):
            socket = await Socket.open(ours.target, ours.target.api_key)
            sockets.callback(socket.drop)
            socket.on_message = pushes.append
            for player in map(board.player, slots):
                await socket.request(op="subscribe", to="around", board=board.name, player=player)
        yield
    if pushes:
        raise LoadTestError("a write changed a view that it was meant to miss")
