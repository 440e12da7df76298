"""The workers that generate load. Each follows the coordinator's commands, one at a time."""

import asyncio
import gc
import random
import signal
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from time import monotonic
from typing import Any

from rankwire.protocol import RankwireError, Submit
from rankwire.server import Tenant
from rankwire.server.process import new_event_loop, tune_process

from ._client_servers import ClientServerRunner
from ._http_players import HttpPlayerRunner
from ._plan import (
    SCORE_MAX,
    ClientServers,
    HttpPlayers,
    LoadTestError,
    Plan,
    ReconnectStorm,
    Senders,
    Target,
    Watchers,
)
from ._senders import SenderRunner, on_schedule, part
from ._tally import AckedWrites, Meter, Tally
from ._watchers import StormRunner, WatcherRunner

_RUNNER_OF: dict[type, Any] = {
    Senders: SenderRunner,
    Watchers: WatcherRunner,
    ReconnectStorm: StormRunner,
    HttpPlayers: HttpPlayerRunner,
    ClientServers: ClientServerRunner,
}


@dataclass
class Report:
    """What has happened since the previous report."""

    tallies: dict[str, Tally]
    cpu_s: float
    late_s: float


class Worker:
    def __init__(self, target: Target, plan: Plan, index: int, workers: int) -> None:
        self._acked = AckedWrites()
        self._runners = {
            workload.name: _RUNNER_OF[type(workload)](
                workload, target, plan.layout, slots, mine, self._acked
            )
            for workload, slots in zip(plan.workloads, plan.slots(), strict=True)
            if (mine := part(range(workload.connections), index, workers))
        }
        self._running: list[asyncio.Task[None]] = []
        self._cpu_s = 0.0

    async def connect(self) -> None:
        for runner in self._runners.values():
            await runner.connect()

    async def start(self) -> None:
        gc.freeze()  # the generator's own pauses would count as the server's
        gc.set_threshold(100_000)
        self._running = [asyncio.create_task(runner.run()) for runner in self._runners.values()]

    async def report(self) -> Report:
        before_s, self._cpu_s = self._cpu_s, time.process_time()
        late_s = max((runner.meter.late_s for runner in self._runners.values()), default=0)
        tallies = {name: runner.meter.take() for name, runner in self._runners.items()}
        return Report(tallies, self._cpu_s - before_s, late_s)

    async def quiesce(self) -> None:
        for task in self._running:
            if not task.cancel():
                task.result()
        await asyncio.gather(*(runner.quiesce() for runner in self._runners.values()))

    async def check(self) -> AckedWrites:
        for runner in self._runners.values():
            await runner.check()
        return self._acked


def main(pipe: Connection, target: Target, plan: Plan, index: int, workers: int) -> None:
    async def follow_commands() -> None:
        worker = Worker(target, plan, index, workers)
        while True:
            try:
                command = getattr(worker, await asyncio.to_thread(pipe.recv))
            except EOFError:
                return
            try:
                pipe.send(await command())
            except LoadTestError as error:
                pipe.send(error)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the coordinator cleans up, and then ends us
    tune_process()
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        runner.run(follow_commands())


class InProcessWorker:
    """The worker of the `actors` scenario. It calls an engine in this process."""

    def __init__(self, tenant: Tenant, plan: Plan) -> None:
        [workload] = plan.workloads
        assert isinstance(workload, Senders)
        self._workload = workload
        self._tenant = tenant
        self._layout = plan.layout
        self._meter = Meter()
        self._acked = AckedWrites()
        self._tasks: set[asyncio.Task[None]] = set()
        self._schedule: asyncio.Task[None] | None = None
        self._running = False

    async def command(self, name: str) -> list[Any]:
        return [await getattr(self, name)()]

    async def start(self) -> None:
        self._running = True
        if self._workload.rate is not None:
            self._schedule = asyncio.create_task(
                on_schedule(self._workload.rate, self._meter, self._send)
            )
        else:
            self._send([monotonic()] * (self._workload.connections * self._workload.in_flight))

    def _send(self, intended: list[float]) -> None:
        for when in intended:
            task = asyncio.create_task(self._submit(when))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _submit(self, when: float) -> None:
        layout, meter = self._layout, self._meter
        while True:
            slot, score = random.randrange(layout.entries), random.randrange(SCORE_MAX)
            key = None if self._workload.keys == "none" else random.randbytes(12).hex()
            try:
                await self._tenant.call(
                    Submit(layout.board(slot), score, layout.player(slot), key=key)
                )
            except RankwireError as error:
                meter.errors[error.code] += 1
                await asyncio.sleep(0.05)
            else:
                meter.count += 1
                meter.latencies_s.append(monotonic() - when)
                self._acked.scores[slot] = score
                self._acked.submits[slot] += 1
            if self._schedule is not None or not self._running:
                return
            when = monotonic()

    async def report(self) -> Report:
        # The generator's time is the server's here, and cannot be told apart.
        return Report({self._workload.name: self._meter.take()}, cpu_s=0, late_s=0)

    async def quiesce(self) -> None:
        self._running = False
        if self._schedule is not None:
            self._schedule.cancel()
        await asyncio.gather(*self._tasks)

    async def check(self) -> AckedWrites:
        return self._acked
