"""Runs a plan in several processes, and samples the generator and the server meanwhile."""

import asyncio
import multiprocessing
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from time import monotonic
from typing import Any, Protocol

from rankwire.protocol import RankwireError

from . import _worker
from ._plan import LoadTestError, Plan, Target
from ._tally import AckedWrites, Tally, total

TICK_S = 0.5

_BUSY_CORE = 0.9
_LATE_S = 0.02


class Usage(Protocol):
    """The part of `status` that any server can be asked for."""

    @property
    def cpu_s(self) -> float: ...
    @property
    def memory_bytes(self) -> int: ...


Probe = Callable[[], Awaitable[Usage]]
Command = Callable[[str], Awaitable[list[Any]]]  # sends it to every worker; their results


@dataclass
class Tick:
    seconds: float
    tallies: dict[str, Tally]
    server_cpu_s: float
    usage: Any
    generator_cpu_s: float  # of the busiest process
    late_s: float


@dataclass
class Run:
    ticks: list[Tick] = field(default_factory=list)
    acked: AckedWrites = field(default_factory=AckedWrites)
    first_usage: Any = None
    broken_off: bool = False  # the server stopped answering
    # What happened before and after the ticks, and still counts against the server.
    unmeasured: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))

    @property
    def seconds(self) -> float:
        return sum(tick.seconds for tick in self.ticks)

    @property
    def server_cpu_s(self) -> float:
        return sum(tick.server_cpu_s for tick in self.ticks)

    @property
    def checkpoints(self) -> int:
        return int(self.ticks[-1].usage.checkpoints - self.first_usage.checkpoints)

    def tally(self, workload: str) -> Tally:
        return total([self.unmeasured[workload], *(tick.tallies[workload] for tick in self.ticks)])

    def throughput(self, workload: str) -> float:
        return self.tally(workload).count / self.seconds

    def cpu_us_each(self, workload: str) -> float:
        return 1e6 * self.server_cpu_s / max(1, self.tally(workload).count)

    @property
    def generator_load(self) -> float:
        return sum(tick.generator_cpu_s for tick in self.ticks) / self.seconds

    @property
    def generator_limit(self) -> str | None:
        """If the generator was the bottleneck, say why."""
        if self.generator_load > _BUSY_CORE:
            return f"a generator process used {self.generator_load:.0%} of a core"
        if 2 * sum(tick.late_s > _LATE_S for tick in self.ticks) > len(self.ticks):
            return f"the generator kept sending more than {_LATE_S * 1000:.0f} ms late"
        return None


async def drive(
    command: Command,
    probe: Probe,
    lasting: Callable[[], Awaitable[object]],
    warm_up_s: float,
    on_tick: Callable[[Tick], None] = lambda tick: None,
) -> Run:
    """Measure from the end of the warm-up until `lasting()` returns."""
    run = Run()

    async def note_unmeasured(with_latencies: bool) -> None:
        for report in await command("report"):
            for workload, tally in report.tallies.items():
                run.unmeasured[workload].errors += tally.errors
                if with_latencies:
                    run.unmeasured[workload].latencies += tally.latencies

    async def measure(until: "asyncio.Future[object]") -> None:
        before, since = run.first_usage, monotonic()
        while not (run.ticks and until.done()):
            await asyncio.wait([until], timeout=TICK_S)
            usage, reports = await asyncio.gather(probe(), command("report"))
            now = monotonic()
            run.ticks.append(_tick(now - since, reports, usage, usage.cpu_s - before.cpu_s))
            before, since = usage, now
            on_tick(run.ticks[-1])
        until.result()

    measuring = None
    try:
        await command("start")
        await asyncio.sleep(warm_up_s)
        run.first_usage, _ = await asyncio.gather(probe(), note_unmeasured(with_latencies=False))
        await measure(measuring := asyncio.ensure_future(lasting()))
    except RankwireError as error:
        if not (error.retry and run.ticks):
            raise
        run.broken_off = True
    finally:
        if measuring is not None:
            measuring.cancel()
        await command("quiesce")
    await note_unmeasured(with_latencies=True)  # the slowest requests are among the last answered
    for acked in [] if run.broken_off else await command("check"):
        run.acked.add(acked)
    return run


def _tick(seconds: float, reports: list[_worker.Report], usage: Usage, server_cpu_s: float) -> Tick:
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    for report in reports:
        for workload, tally in report.tallies.items():
            tallies[workload].add(tally)
    busiest_s, late_s = max(r.cpu_s for r in reports), max(r.late_s for r in reports)
    return Tick(seconds, tallies, server_cpu_s, usage, busiest_s, late_s)


@asynccontextmanager
async def workers(target: Target, plan: Plan, count: int) -> AsyncIterator[Command]:
    """Processes whose workloads are connected and ready to start."""
    plan.slots()  # fails here, with its reason, instead of in each process
    context = multiprocessing.get_context("spawn")
    pipes: list[Connection] = []
    processes = []

    def exchange(name: str) -> list[Any]:
        try:
            for pipe in pipes:
                pipe.send(name)
            results = [pipe.recv() for pipe in pipes]
        except (EOFError, OSError):
            raise LoadTestError("a generator process died") from None
        for result in results:
            if isinstance(result, LoadTestError):
                raise result
        return results

    with ThreadPoolExecutor(1) as thread:  # one, so that exchanges never overlap

        async def command(name: str) -> list[Any]:
            return await asyncio.get_running_loop().run_in_executor(thread, exchange, name)

        try:
            for index in range(count):
                ours, theirs = context.Pipe()
                process = context.Process(
                    target=_worker.main, args=(theirs, target, plan, index, count)
                )
                process.start()
                theirs.close()
                pipes.append(ours)
                processes.append(process)
            await command("connect")
            yield command
        finally:
            for process in processes:
                process.kill()
                process.join()
