"""The `actors` scenario: the same requests, made of the engine in this process."""

import asyncio
import random
from time import monotonic
from typing import Any

from rankwire.protocol import RankwireError, Submit
from rankwire.server import Tenant

from ._plan import SCORE_MAX, Plan, Senders
from ._senders import on_schedule
from ._tally import Ledger, Meter
from ._worker import Report


class InProcess:
    """Obeys the commands that generator processes do."""

    def __init__(self, tenant: Tenant, plan: Plan) -> None:
        [crowd] = plan.crowds
        assert isinstance(crowd, Senders)
        self._crowd = crowd
        self._tenant = tenant
        self._layout = plan.layout
        self._meter = Meter()
        self._ledger = Ledger()
        self._tasks: set[asyncio.Task[None]] = set()
        self._schedule: asyncio.Task[None] | None = None
        self._running = False

    async def command(self, name: str) -> list[Any]:
        return [await getattr(self, name)()]

    async def start(self) -> None:
        self._running = True
        if self._crowd.rate is not None:
            self._schedule = asyncio.create_task(
                on_schedule(self._crowd.rate, self._meter, self._send)
            )
        else:
            self._send([monotonic()] * (self._crowd.connections * self._crowd.in_flight))

    def _send(self, intended: list[float]) -> None:
        for when in intended:
            task = asyncio.create_task(self._submit(when))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _submit(self, when: float) -> None:
        layout, meter = self._layout, self._meter
        while True:
            slot, score = random.randrange(layout.entries), random.randrange(SCORE_MAX)
            key = None if self._crowd.keys == "none" else random.randbytes(12).hex()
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
                self._ledger.scores[slot] = score
                self._ledger.submits[slot] += 1
            if self._schedule is not None or not self._running:
                return
            when = monotonic()

    async def report(self) -> Report:
        # The generator's time is the server's here, and cannot be told apart.
        return Report({self._crowd.name: self._meter.take()}, cpu_s=0, late_s=0)

    async def quiesce(self) -> None:
        self._running = False
        if self._schedule is not None:
            self._schedule.cancel()
        await asyncio.gather(*self._tasks)

    async def check(self) -> Ledger:
        return self._ledger
