"""One load test from start to end: fill the boards, drive the load, check, and clean up."""

import asyncio
import tempfile
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from rich.progress import Progress

from rankwire.client import Client, RankwireError
from rankwire.protocol import Status
from rankwire.server import Engine

from ._boards import Api, remove, seed, verify
from ._drive import Command, Tick, drive, workers
from ._local_server import LocalServer, new_tenant
from ._plan import Plan, Target
from ._result import Result, Thresholds, conclude, ms
from ._worker import InProcessWorker

_PATIENCE_S = 10


def admin(target: Target, timeout_s: float = _PATIENCE_S) -> Client:
    return Client(target.url, token=target.api_key, tenant=target.tenant, timeout=timeout_s)


@dataclass
class LoadTest:
    scenario: str
    plan: Plan
    thresholds: Thresholds
    seconds: float
    warm_up_s: float
    processes: int
    progress: Progress

    async def run(self, target: Target | None) -> Result:
        """Against `target`, or else against a server of its own."""
        async with AsyncExitStack() as stack:
            api: Api
            if target is not None:
                api = await stack.enter_async_context(admin(target))
                # So that a key without the right fails before any write.
                await api.call(Status(brief=True))
                stack.push_async_callback(self._remove, api, target)
            else:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rankwire-")))
                if self.scenario == "actors":
                    engine = await stack.enter_async_context(
                        Engine(store=f"sqlite:///{folder}/load.db")
                    )
                    tenant = engine.tenant(new_tenant())
                    await self._seed(tenant)
                    return await self._measure(tenant, InProcessWorker(tenant, self.plan).command)
                target = stack.enter_context(LocalServer(folder)).target
                api = await stack.enter_async_context(admin(target))
            await self._seed(api)
            step = self.progress.add_task("Connecting", total=1)
            async with workers(target, self.plan, self.processes) as command:
                self.progress.advance(step)
                return await self._measure(api, command)

    async def _seed(self, api: Api) -> None:
        step = self.progress.add_task("Filling the boards", total=self.plan.layout.entries)
        await seed(api, self.plan.layout, lambda count: self.progress.advance(step, count))

    async def _measure(self, api: Api, command: Command) -> Result:
        name = self.plan.workloads[0].name
        step = self.progress.add_task("Warming up", total=self.seconds)

        def show(tick: Tick) -> None:
            tally = tick.tallies[name]
            rate, p99 = tally.count / tick.seconds, ms(tally.percentile_ms(99))
            now = f"{rate:,.0f} {name} a second, p99 {p99}"
            self.progress.update(step, advance=tick.seconds, description=now)

        run = await drive(
            command,
            lambda: api.call(Status(brief=True)),
            lambda: asyncio.sleep(self.seconds),
            self.warm_up_s,
            show,
        )
        self.progress.update(step, description="Measuring")
        step = self.progress.add_task("Checking the boards", total=1)
        faults = [] if run.broken_off else await verify(api, self.plan.layout, run.acked)
        self.progress.advance(step)
        return conclude(self.scenario, self.plan, run, faults, self.thresholds)

    async def _remove(self, api: Api, target: Target) -> None:
        step = self.progress.add_task("Removing the boards", total=1)
        try:
            await remove(api, self.plan.layout)
            self.progress.advance(step)
        except RankwireError as error:
            self.progress.print(
                f"The test's boards are still there ({error.code}). `rankwire call boards --tenant "
                f"'{target.tenant}'` lists them, and the op board.delete removes them."
            )
