"""The servers under test. Each has its boards filled, and can run workloads."""

import asyncio
import os
import random
import secrets
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import psutil

from rankwire.protocol import IMPORT_ROWS_MAX, Export, Import, ImportRow, Rank, Status

from .._boards import seed, verify
from .._drive import Run, Usage, drive, workers
from .._local_server import LocalServer
from .._plan import SCORE_MAX, Layout, LoadTestError, Plan, Target, Workload
from .._tally import AckedWrites
from .._test import admin
from ._redis import Redis

Lasting = float | Callable[[], Awaitable[object]]

PLAIN = '[boards."*"]\noperator = "set"\nsubmit = "player"\n'

_WARM_UP_S = 1
_PATIENCE_S = 600  # ten million entries take a while to load


@dataclass
class ProcessUsage:
    cpu_s: float
    memory_bytes: int


class Testbed:
    def __init__(self, target: Target, pids: list[int]) -> None:
        self.target = target
        self._processes = [psutil.Process(pid) for pid in pids]

    async def usage(self) -> Usage:
        cpu_s = sum(sum(process.cpu_times()[:2]) for process in self._processes)
        return ProcessUsage(cpu_s, sum(process.memory_info().rss for process in self._processes))

    async def run(self, layout: Layout, lasting: Lasting, *workloads: Workload) -> Run:
        """One generator process: with two cores, a second would only take the server's."""
        until = lasting if callable(lasting) else lambda: asyncio.sleep(lasting)
        warm_up_s = _WARM_UP_S if callable(lasting) else min(_WARM_UP_S, lasting)
        async with workers(self.target, Plan(layout, workloads), 1) as command:
            run = await drive(command, self.usage, until, warm_up_s)
        if run.broken_off:
            raise LoadTestError("a server stopped answering")
        if run.generator_limit:
            print(f"In a run for the next row, {run.generator_limit}.", file=sys.stderr)
        for workload in workloads:
            if errors := run.tally(workload.name).errors:
                raise LoadTestError(f"{workload.name} met errors: {dict(errors)}")
        return run


class Rankwire(Testbed):
    """Collects the acknowledged writes of all its runs, and checks its boards at the end."""

    def __init__(self, server: LocalServer) -> None:
        super().__init__(server.target, [])
        self.server = server
        self.client = admin(server.target, _PATIENCE_S)
        self.acked_by_layout: dict[Layout, AckedWrites] = {}

    async def usage(self) -> Usage:
        return await self.client.call(Status(brief=True))

    async def seed(self, *layouts: Layout) -> None:
        for layout in layouts:
            await seed(self.client, layout)
            self.acked_by_layout[layout] = AckedWrites()
        await self.finish_jobs()

    async def run(self, layout: Layout, lasting: Lasting, *workloads: Workload) -> Run:
        run = await super().run(layout, lasting, *workloads)
        if layout in self.acked_by_layout:
            self.acked_by_layout[layout].add(run.acked)
        await self.checkpoint()  # or it would happen during the next contender's turn
        return run

    async def checkpoint(self) -> None:
        await self.client.call(Export("nothing"))  # an export begins with one

    async def finish_jobs(self) -> None:
        asked = 0.0
        while monotonic() - asked > 0.9:  # it waits a second for jobs that are under way
            asked = monotonic()
            await self.client.events_list(limit=1)
            await self.client.player_search("nobody")  # and this as long for the directory

    async def scatter(self, layout: Layout, writes: int) -> None:
        """Give the next checkpoint that many records to rewrite, all over a board."""
        acked, slots = self.acked_by_layout[layout], random.sample(range(layout.entries), writes)
        source = secrets.token_hex(8)
        for start in range(0, writes, IMPORT_ROWS_MAX):
            scores = {
                slot: random.randrange(SCORE_MAX) for slot in slots[start : start + IMPORT_ROWS_MAX]
            }
            rows = [ImportRow(layout.player(slot), score) for slot, score in scores.items()]
            await self.client.call(Import(layout.name, source, start, rows))
            acked.add(AckedWrites(scores, Counter(scores.keys())))

    async def stop(self) -> None:
        await self.client.close()
        self.server.stop()

    async def crash(self) -> None:
        await self.client.close()
        self.server.kill()

    async def start(self, first: Layout) -> float:
        """The seconds from starting the process to its first rank on a board."""
        started = monotonic()
        self.server.start()
        self.target, self.client = self.server.target, admin(self.server.target, _PATIENCE_S)
        if (await self.client.call(Rank(first.board(0), first.player(0)))).entry is None:
            raise LoadTestError("Rankwire lost its data in the restart")
        return monotonic() - started


@asynccontextmanager
async def rankwire(
    *layouts: Layout,
    tables: str = "",
    store: str | None = None,
    clock: str | None = None,
    speedups: bool = True,
) -> AsyncIterator[Rankwire]:
    with (
        tempfile.TemporaryDirectory(prefix="rankwire-") as folder,
        LocalServer(Path(folder), tables, store, clock=clock, speedups=speedups) as server,
    ):
        testbed = Rankwire(server)
        try:
            await testbed.seed(*layouts)
            yield testbed
            for layout, acked in testbed.acked_by_layout.items():
                if faults := await verify(testbed.client, layout, acked):
                    raise LoadTestError("; ".join(faults))
        finally:
            await testbed.client.close()


@asynccontextmanager
async def redis(bare: Layout | None = None) -> AsyncIterator[Redis]:
    """`bare` is a board for baseline B."""
    with Redis() as server:
        if bare is not None:
            await server.seed(bare, names=False, digits=12)
        yield server


@asynccontextmanager
async def baseline(
    module: str, *args: object, also: tuple[int, ...] = ()
) -> AsyncIterator[Testbed]:
    """One of this package's servers. The processes in `also` count towards its usage."""
    api_key, jwt_secret = secrets.token_hex(16), secrets.token_hex(32)
    with subprocess.Popen(
        [sys.executable, "-m", f"{__package__}.{module}", *map(str, args)],
        env=os.environ | {"RANKWIRE_API_KEY": api_key, "RANKWIRE_JWT_SECRET": jwt_secret},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout is not None
            if not (url := process.stdout.readline().strip()):
                raise LoadTestError(f"{module} did not start")
            yield Testbed(Target(url, "default", api_key, jwt_secret), [process.pid, *also])
        finally:
            process.kill()
