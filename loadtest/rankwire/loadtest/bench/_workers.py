"""What a second worker gains. The generator needs CPU too, so two cores show only part of it."""

import asyncio
import math
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from statistics import median
from time import monotonic

import psutil

from .._drive import Run
from .._plan import Layout, Watchers, Workload
from ._table import PLAYERS, SERVERS, Row, Scale, compare, figure
from ._testbeds import PLAIN, Rankwire, Testbed, rankwire

_BOARDS = 16  # enough for each worker to own some


@dataclass
class _Outcome:
    run: Run
    shares: list[float]  # of one core, in percent: the first process, and then its workers

    def busiest_us(self, workload: Workload) -> float:
        """With cores to spare, this would bound the throughput."""
        return 10_000 * max(self.shares) / (self.run.throughput(workload.name) or math.nan)


async def workers(scale: Scale) -> AsyncIterator[Row]:
    several = Layout("several", scale.board.entries, _BOARDS)
    spectators = Watchers("pushes", "top", scale.of(5000))
    cases: dict[str, tuple[Layout, Workload]] = {
        "200 players": (scale.board, PLAYERS),
        f"{spectators.connections:,} spectators": (scale.board, spectators),
        "4 servers": (scale.board, SERVERS),
        f"4 servers on {_BOARDS} boards": (several, SERVERS),
    }
    async with (
        rankwire(scale.board, several, tables=_tables(2)) as two,
        rankwire(scale.board, several, tables=_tables(1)) as one,
    ):
        for who, (layout, workload) in [*cases.items()][: 2 if scale.is_trial else None]:
            both = await scale.alternate(
                *(partial(_run, each, layout, scale.seconds / 2, workload) for each in (two, one))
            )
            ours, alone = (median(o.run.throughput(workload.name) for o in each) for each in both)
            yield compare(f"{who}: {workload.name}, 2 workers", "/s", ours, "1 worker", alone)
            yield _shares(*both)
            ours, alone = (median(o.busiest_us(workload) for o in each) for each in both)
            yield compare("The busiest process's CPU for each", " µs", ours, "1 worker", alone)


def _tables(workers: int) -> str:
    return f"{PLAIN}public = true\n[server]\nworkers = {workers}\n"


async def _run(testbed: Rankwire, layout: Layout, seconds: float, workload: Workload) -> _Outcome:
    first = psutil.Process(testbed.server.process.pid)
    processes, shares = [first, *first.children()], list[float]()

    async def measure() -> None:
        before, began = list(map(_cpu_s, processes)), monotonic()
        await asyncio.sleep(seconds)
        for process, used_s in zip(processes, before, strict=True):
            shares.append(100 * (_cpu_s(process) - used_s) / (monotonic() - began))

    # Asking for `status` would make each worker watch for stalls, which takes some of a core.
    from_outside = Testbed(testbed.target, [process.pid for process in processes])
    run = await from_outside.run(layout, measure, workload)
    testbed.acked_by_layout[layout].add(run.acked)
    await testbed.checkpoint()
    return _Outcome(run, [shares[0], *sorted(shares[1:], reverse=True)])


def _cpu_s(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def _shares(two: list[_Outcome], one: list[_Outcome]) -> Row:
    supervisor, *workers = (
        figure(median(shares), "%") for shares in zip(*(each.shares for each in two), strict=True)
    )
    alone = figure(median(each.shares[0] for each in one), "%")
    ours = f"workers {' and '.join(workers)}, supervisor {supervisor}"
    return Row("Each process's share of a core", ours, f"1 worker: {alone}")
