"""Pushing to many watchers."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import msgspec

from rankwire.protocol import Push, Rank, Read, Top

from .._drive import Run
from .._plan import Watchers
from ._table import SERVERS, Row, Scale, compare, figure
from ._testbeds import Rankwire, baseline, rankwire

_BARE_ROUNDS_A_SECOND = 5


async def _bare(ours: Rankwire, scale: Scale, read: Read[Any], watchers: Watchers) -> Run:
    """Baseline C, with a frame such as Rankwire would push for `read`."""
    push = msgspec.msgpack.encode(Push("v1", 100, await ours.client.call(read)))
    async with baseline("_bare_fanout", push.hex(), _BARE_ROUNDS_A_SECOND) as bare:
        return await bare.run(scale.board, scale.seconds / 2, replace(watchers, probes=False))


async def spectators(scale: Scale) -> AsyncIterator[Row]:
    """The probes keep the board busy. There are 100 a second, and each changes the top 10."""
    workload = Watchers("pushes", "top", scale.of(5000))
    async with rankwire(scale.board) as ours:
        runs, bare_runs = await scale.alternate(
            partial(ours.run, scale.board, scale.seconds, workload),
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
        1.5,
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
    yield compare("Their write-to-push p99", " ms", p99_ms, "one round of C", round_ms, "≤", 10)
