"""Starts the workers, replaces those that end, and stops them together.

1. The first worker starts alone. So it is the only one that migrates, or reports a bad config.
2. When a worker's process has ended, its lease is ended at once, and its siblings take over.
3. At a stop, each worker waits for the others before each step. So none refuses a request that
   another has still accepted, and none takes over a partition that it would only drop again.
"""

import asyncio
import logging
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from time import monotonic, process_time
from typing import Any

import msgspec
import psutil
from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from rankwire.protocol import Overview, Status, Vitals

from ..assembly import Assembly
from ..cluster import WorkerId
from ..config import ConfigSnapshot
from ..gateway import Secrets
from ..runtime import Caller, SystemClock
from ..serving import reserve_port
from ..store import SharedStore, Store, store_at
from ._channel import EXPECTED_ERRORS, Channel, ChannelClosed, methods_of
from ._figures import merged_metrics, merged_status
from ._plan import ServerPlan, WorkerPlan
from ._store_holder import StoreHolder, StoreService
from ._worker import SUPERVISOR_SIGNALS

log = logging.getLogger("rankwire")

_SILENT_LEASES_MAX = 12
_ANSWER_S = 2  # figures leave out a worker that takes longer
_STABLE_S = 30  # a worker that ends sooner is replaced after a growing delay
_DELAYS_S = (0, 0.25, 0.5, 1, 2, 5, 10)
_FAILED_STARTS_MAX = 3  # in a row, while no worker serves


class WorkersFailed(Exception):
    """The server cannot go on, because its workers do not start."""


@asynccontextmanager
async def supervise(plan: ServerPlan, count: int) -> AsyncIterator["Supervisor"]:
    """Run a server of `count` workers. The block begins when all of them serve."""
    store = store_at(plan.store_url)
    async with AsyncExitStack() as stack:
        port = stack.enter_context(reserve_port(plan.host, plan.port)).getsockname()[1]
        if not isinstance(store, SharedStore):
            assembly = Assembly(plan.config.load(), store, SystemClock())
            await stack.enter_async_context(assembly.runtime.resources)
            await assembly.open_store()
        waiters = stack.enter_context(ThreadPoolExecutor(count, "rankwire-wait"))
        supervisor = Supervisor(replace(plan, port=port), count, store, waiters)
        stack.push_async_callback(supervisor.stop)
        await supervisor.start()
        yield supervisor


class Supervisor:
    url: str
    address: str  # other nodes connect to this

    def __init__(
        self, plan: ServerPlan, count: int, store: Store, waiters: ThreadPoolExecutor
    ) -> None:
        self.plan = plan
        self.store = store
        self.holder = None if isinstance(store, SharedStore) else StoreHolder(store)
        self.workers: dict[int, _WorkerProcess] = {}
        self.changed = asyncio.Condition()  # a worker has started, ended, or taken a step to stop
        self.began_at = monotonic()
        self._count = count
        self._waiters = waiters
        self._name = secrets.token_hex(8)
        self._replacements = 0
        self._failed_starts = 0
        self._is_reload_due = asyncio.Event()
        self._watchdog = asyncio.create_task(self._kill_frozen_workers())

    @property
    def serving(self) -> list["_WorkerProcess"]:
        return [worker for worker in self.workers.values() if worker.is_serving]

    async def start(self) -> None:
        first, *others = [await self._spawn(number) for number in range(1, self._count + 1)]
        await self._start(first)
        for outcome in await asyncio.gather(*map(self._start, others), return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    async def keep_running(self) -> None:
        """Replace each worker that ends, and pass reloads on. Cancel this before `stop`."""
        try:
            async with asyncio.TaskGroup() as tasks:
                for number in self.workers:
                    tasks.create_task(self._keep_running(number))
                while await self._is_reload_due.wait():
                    self._is_reload_due.clear()
                    tasks.create_task(self._pass_reload_on())
        except* WorkersFailed as group:
            raise group.exceptions[0] from None

    def reload(self) -> None:
        self._is_reload_due.set()

    async def stop(self) -> None:
        for worker in self.workers.values():
            worker.channel.notify("stop")
        for worker in self.workers.values():
            was_serving = worker.is_serving
            if await worker.ended and was_serving:
                log.error("worker %d %s while it stopped", worker.number, worker.fate)
        self._watchdog.cancel()

    async def ask(self, workers: list["_WorkerProcess"], *call: Any) -> dict[int, Any]:
        """Return the answers of those that answer in time, by their numbers."""
        answers = {}

        async def ask(worker: _WorkerProcess) -> None:
            with suppress(ChannelClosed, TimeoutError):
                async with asyncio.timeout(_ANSWER_S):
                    answers[worker.number] = await worker.channel.call(*call)

        await asyncio.gather(*map(ask, workers))
        return dict(sorted(answers.items()))

    def own_metrics(self, answering: int) -> list[Metric]:
        return [
            *ProcessCollector(registry=None).collect(),
            GaugeMetricFamily("rankwire_workers", "Workers that should run.", self._count),
            GaugeMetricFamily("rankwire_workers_serving", "Those that answered.", answering),
            CounterMetricFamily(
                "rankwire_worker_restarts", "Workers started in place of one.", self._replacements
            ),
        ]

    async def _spawn(self, number: int) -> "_WorkerProcess":
        ours, theirs = socket.socketpair()
        # The worker inherits the mask, and so cannot die of Ctrl-C during its imports.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, SUPERVISOR_SIGNALS)
        try:
            with theirs:
                command = [sys.executable, "-P", "-m", __package__, str(theirs.fileno())]
                process = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        except OSError as error:
            ours.close()
            raise WorkersFailed(f"cannot start worker {number}: {error.strerror}") from None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        worker = _WorkerProcess(self, number, process, self._waiters)
        await worker.open(ours)
        self.workers[number] = worker
        return worker

    async def _start(self, worker: "_WorkerProcess") -> None:
        worker_id = WorkerId(self._name, worker.number, self._count)
        held_store = None if self.holder is None else str(self.store)
        worker.plan = self.plan
        plan = WorkerPlan(self.plan, worker_id, held_store, is_alone=not self.serving)
        try:
            self.url, self.address = await worker.channel.call("start", plan)
        except ChannelClosed:
            await asyncio.shield(worker.ended)
            raise WorkersFailed(f"worker {worker.number} {worker.fate} while it started") from None
        if worker.plan == self.plan:
            worker.is_serving = not worker.ended.done()
            async with self.changed:
                self.changed.notify_all()
        else:
            log.warning("worker %d has missed a reload, so it is killed", worker.number)
            worker.process.kill()

    async def _pass_reload_on(self) -> None:
        """One worker reloads all. If it ends before any has applied the file, another is asked."""
        while True:
            async with self.changed:
                worker, *_ = await self.changed.wait_for(lambda: self.serving)
            before = self.plan
            with suppress(ChannelClosed):
                await worker.channel.call("reload")
                return
            await asyncio.shield(worker.ended)
            if self.plan is not before:
                return

    async def _keep_running(self, number: int) -> None:
        delays_s = iter(_DELAYS_S)
        while True:
            worker = self.workers[number]
            await asyncio.shield(worker.ended)
            if monotonic() - worker.began_at > _STABLE_S:
                delays_s = iter(_DELAYS_S)
            message = "worker %d %s, and will be replaced"
            log.error(message, number, worker.fate, extra={"event": "worker_ended"})
            while True:
                await asyncio.sleep(next(delays_s, _DELAYS_S[-1]))
                if await self._replace(number):
                    break

    async def _replace(self, number: int) -> bool:
        self._replacements += 1
        try:
            await self._start(await self._spawn(number))
        except (WorkersFailed, *EXPECTED_ERRORS) as error:
            self._failed_starts = 0 if self.serving else self._failed_starts + 1
            if self._failed_starts >= _FAILED_STARTS_MAX * self._count:
                raise WorkersFailed(f"no worker is left, and none can start: {error}") from None
            message = "replacing worker %d will be tried again: %s"
            log.error(message, number, error, extra={"event": "worker_ended"})
            self.workers[number].process.kill()
            await asyncio.shield(self.workers[number].ended)
            return False
        self._failed_starts = 0
        return True

    async def _kill_frozen_workers(self) -> None:
        """It counts its own rounds and not time, in case the whole server was suspended."""
        while True:
            await asyncio.sleep(self.plan.config.settings.limits.lease)
            for worker in self.serving:
                worker.silent_leases += 1
                if worker.silent_leases > _SILENT_LEASES_MAX:
                    log.error("worker %d does not answer, so it is killed", worker.number)
                    worker.process.kill()


class _WorkerProcess:
    """The supervisor's side of one worker."""

    plan: ServerPlan  # with the config that it runs

    def __init__(
        self,
        supervisor: Supervisor,
        number: int,
        process: "subprocess.Popen[bytes]",
        waiters: ThreadPoolExecutor,
    ) -> None:
        self.number = number
        self.process = process
        self.channel = Channel()
        self.began_at = monotonic()
        self.is_serving = self.is_read_only = False
        self.node: int | None = None
        self.silent_leases = self.stop_steps = 0
        self._supervisor = supervisor
        self._waiters = waiters
        self._store = None if supervisor.holder is None else StoreService(supervisor.holder)

    @property
    def fate(self) -> str:
        status = self.process.returncode
        return f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"

    async def open(self, end: socket.socket) -> None:
        services = filter(None, (self._store, _SupervisorService(self._supervisor, self)))
        await self.channel.open(end, methods_of(*services))
        self.ended = asyncio.create_task(self._wait())

    async def _wait(self) -> int:
        status = await asyncio.get_running_loop().run_in_executor(self._waiters, self.process.wait)
        self.is_serving = False
        self.channel.close()
        if self._store is not None:
            self._store.end()
        for sibling in self._supervisor.serving[:1] if status else ():
            sibling.channel.notify("end_lease", self.node)
        async with self._supervisor.changed:
            self._supervisor.changed.notify_all()
        return status


class _SupervisorService:
    """One worker calls these methods."""

    def __init__(self, supervisor: Supervisor, worker: _WorkerProcess) -> None:
        self._supervisor = supervisor
        self._worker = worker

    def report(self, node: int | None, is_read_only: bool) -> bool:
        """Return whether all workers can write."""
        worker = self._worker
        worker.node, worker.is_read_only, worker.silent_leases = node, is_read_only, 0
        return not any(each.is_read_only for each in self._supervisor.serving)

    def reloaded(self, config: ConfigSnapshot, secrets: Secrets) -> None:
        supervisor = self._supervisor
        supervisor.plan = replace(supervisor.plan, config=config, secrets=secrets)
        self._worker.plan = supervisor.plan

    async def wait_for_siblings(self) -> None:
        supervisor = self._supervisor
        self._worker.stop_steps = steps = self._worker.stop_steps + 1
        async with supervisor.changed:
            supervisor.changed.notify_all()
            await supervisor.changed.wait_for(
                lambda: all(each.stop_steps >= steps for each in supervisor.serving)
            )

    async def all_metrics(self) -> list[Metric]:
        supervisor = self._supervisor
        answers = await supervisor.ask(supervisor.serving, "metrics")
        by_process = {str(number): metrics for number, metrics in answers.items()}
        return merged_metrics(by_process | {"supervisor": supervisor.own_metrics(len(answers))})

    async def all_status(self, own: Overview, caller: Caller, request: Status) -> Overview:
        supervisor = self._supervisor
        siblings = [each for each in supervisor.serving if each is not self._worker]
        answers = await supervisor.ask(siblings, "status", caller, request)
        changes: dict[str, Any] = {"uptime_s": monotonic() - supervisor.began_at}
        if isinstance(own, Vitals):
            changes["cpu_s"] = own.cpu_s + process_time()
            changes["memory_bytes"] = own.memory_bytes + psutil.Process().memory_info().rss
        return merged_status([msgspec.structs.replace(own, **changes), *answers.values()])
