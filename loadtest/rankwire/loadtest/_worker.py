"""One generator process. It does what the coordinator says, one command at a time."""

import asyncio
import gc
import signal
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from rankwire.server._process import new_event_loop, tune_process

from ._plan import LoadTestError, Plan, Senders, Storm, Target, Watchers
from ._senders import SenderCrowd, part
from ._tally import Ledger, Tally
from ._watchers import StormCrowd, WatcherCrowd

_CROWD_OF: dict[type, Any] = {Senders: SenderCrowd, Watchers: WatcherCrowd, Storm: StormCrowd}


@dataclass
class Report:
    """Since the one before."""

    tallies: dict[str, Tally]
    cpu_s: float
    late_s: float


class Worker:
    def __init__(self, target: Target, plan: Plan, index: int, workers: int) -> None:
        self._ledger = Ledger()
        self._crowds = {
            crowd.name: _CROWD_OF[type(crowd)](
                crowd, target, plan.layout, slots, mine, self._ledger
            )
            for crowd, slots in zip(plan.crowds, plan.slots(), strict=True)
            if (mine := part(range(crowd.connections), index, workers))
        }
        self._running: list[asyncio.Task[None]] = []
        self._cpu_s = 0.0

    async def connect(self) -> None:
        for crowd in self._crowds.values():
            await crowd.connect()

    async def start(self) -> None:
        gc.freeze()  # the generator's own pauses would count as the server's
        gc.set_threshold(100_000)
        self._running = [asyncio.create_task(crowd.run()) for crowd in self._crowds.values()]

    async def report(self) -> Report:
        before_s, self._cpu_s = self._cpu_s, time.process_time()
        late_s = max((crowd.meter.late_s for crowd in self._crowds.values()), default=0)
        tallies = {name: crowd.meter.take() for name, crowd in self._crowds.items()}
        return Report(tallies, self._cpu_s - before_s, late_s)

    async def quiesce(self) -> None:
        for task in self._running:
            if not task.cancel():
                task.result()
        await asyncio.gather(*(crowd.quiesce() for crowd in self._crowds.values()))

    async def check(self) -> Ledger:
        for crowd in self._crowds.values():
            await crowd.check()
        return self._ledger


def main(pipe: Connection, target: Target, plan: Plan, index: int, workers: int) -> None:
    async def obey() -> None:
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
        runner.run(obey())
