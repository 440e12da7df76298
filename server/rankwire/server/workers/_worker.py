"""A worker's process. It is an ordinary node, which takes its orders from the supervisor."""

import asyncio
import ctypes
import os
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from prometheus_client.core import Metric

from rankwire.protocol import Overview, RankwireError, Status

from ..assembly import Assembly
from ..cluster import NodeEndpoint
from ..gateway import Gateway
from ..process import new_event_loop, start_logging, tune_process
from ..reloading import Loaded
from ..runtime import Call, Caller, Route, Session, SystemClock
from ..serving import Process, Serving, serve, shared_socket
from ..store import SharedStore, StoreError, store_at
from ._channel import EXPECTED_ERRORS, Channel, methods_of
from ._held_store import HeldStore
from ._plan import WorkerPlan

# A terminal or systemd sends these to every process, and only the supervisor must act on them.
SUPERVISOR_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_REPORT_S = 0.25
_PR_SET_PDEATHSIG = 1


def run_worker(end: socket.socket) -> None:
    # The kernel then ends this process with the supervisor, even if its event loop is stuck.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    for number in SUPERVISOR_SIGNALS:
        signal.signal(number, lambda *_: None)  # a hook's subprocess would inherit SIG_IGN
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SUPERVISOR_SIGNALS)
    end.set_inheritable(False)
    with asyncio.Runner(loop_factory=new_event_loop) as runner:
        runner.run(_obey(end))


async def _obey(end: socket.socket) -> None:
    is_done = asyncio.Event()
    # Without a supervisor, this is like any crash: what has been acknowledged is in the store.
    supervisor = Channel(on_closed=lambda: is_done.is_set() or os._exit(1))
    await supervisor.open(end, methods_of(orders := _Orders(supervisor)))
    await orders.is_stopping.wait()
    if orders.running is not None:
        with suppress(asyncio.CancelledError):
            await orders.running
    is_done.set()


class _Orders:
    """The supervisor calls these methods."""

    def __init__(self, supervisor: Channel) -> None:
        self.is_stopping = asyncio.Event()
        self.running: asyncio.Task[None] | None = None
        self._supervisor = supervisor
        self._started = asyncio.Future[Serving]()

    async def start(self, plan: WorkerPlan) -> tuple[str, str]:
        """Return the URL and the node's address, once it serves."""
        self._worker = _Worker(self._supervisor, plan)
        self.running = asyncio.create_task(self._run(plan))
        self.running.add_done_callback(self._end_if_crashed)
        serving = await self._started
        return serving.url, serving.address

    def stop(self) -> None:
        if self.running is not None and not self._started.done():
            self.running.cancel()
        self.is_stopping.set()

    async def reload(self) -> None:
        if (reloading := self._started.result().reloader.signal(on_all_nodes=True)) is not None:
            await asyncio.wait([reloading])

    def metrics(self) -> list[Metric]:
        return list(self._started.result().gateway.metrics.registry.collect())

    async def status(self, caller: Caller, request: Status) -> Overview:
        return await self._worker.own_status(caller, request)

    async def end_lease(self, node: int | None) -> None:
        """A sibling's process has ended, so its partitions need not wait for its lease."""
        runtime = self._started.result().runtime
        if node is not None and isinstance(runtime.store, SharedStore):
            with suppress(StoreError):
                await runtime.store.leave(node)
        self._worker.assembly.node.session.announce()

    async def _run(self, plan: WorkerPlan) -> None:
        server, supervisor = plan.server, self._supervisor
        start_logging(server.config.settings.server, plan.id.number)
        try:
            config = server.config.load()
            held = plan.held_store
            store = store_at(server.store_url) if held is None else HeldStore(supervisor, held)
            tune_process()
            async with serve(
                config,
                server.secrets,
                store,
                SystemClock(),
                server.host,
                server.port,
                server.advertise,
                server.read_again,
                self._worker,
            ) as serving:
                serving.reloader.on_applied = self._report_config
                self._started.set_result(serving)
                await self.is_stopping.wait()
        except EXPECTED_ERRORS as error:
            if self._started.done():
                raise
            self._started.set_exception(error)

    def _end_if_crashed(self, running: "asyncio.Task[None]") -> None:
        if not running.cancelled() and running.exception() is not None:
            self.is_stopping.set()

    def _report_config(self, loaded: Loaded) -> None:
        self._supervisor.notify("reloaded", loaded.config.snapshot(), loaded.secrets)


class _Worker(Process):
    _status: Callable[[Call, Status], Awaitable[Overview]]

    def __init__(self, supervisor: Channel, plan: WorkerPlan) -> None:
        self.worker = self._id = plan.id
        self._supervisor = supervisor
        self._plan = plan

    def bind(self, host: str, port: int) -> socket.socket:
        return shared_socket(host, port)

    def connect(self, assembly: Assembly, gateway: Gateway) -> None:
        super().connect(assembly, gateway)
        self._status = assembly.runtime.dispatcher.routes[Status].handle
        assembly.runtime.add_routes([Route(Status, self._status_of_all)])
        gateway.admission.share_with(self._id.count)
        gateway.collect_all = lambda: self._supervisor.call("all_metrics")

    async def start(self, endpoint: NodeEndpoint, accept: Callable[[], None]) -> None:
        """Take clients as late as possible while siblings can serve them."""
        assembly, plan, loop = self.assembly, self._plan, asyncio.get_running_loop()
        siblings = await loop.create_unix_server(self._accept_link, self._id.socket_name)
        assembly.runtime.resources.callback(siblings.close)
        reporting = asyncio.create_task(self._report())
        assembly.runtime.resources.callback(reporting.cancel)
        if plan.is_alone:
            await super().start(endpoint, accept)
        elif plan.held_store is None:  # the nodes of other machines dial the port
            await assembly.start(endpoint, before_joining=accept)
        else:
            await assembly.start(endpoint)
            accept()

    async def drain_with_siblings(self) -> None:
        await self._supervisor.call("wait_for_siblings")
        await self.assembly.runtime.drain()
        await self._supervisor.call("wait_for_siblings")

    async def own_status(self, caller: Caller, request: Status) -> Overview:
        route = self.assembly.runtime.dispatcher.routes[Status]
        return await self._status(Call(Session(caller), caller, request, route, _ignore), request)

    async def _status_of_all(self, call: Call, request: Status) -> Overview:
        caller = Caller(call.caller.role, call.caller.tenant, call.caller.id)
        own = await self._status(call, request)
        total: Overview = await self._supervisor.call("all_status", own, caller, request)
        return total

    def _accept_link(self) -> asyncio.Protocol:
        return self.assembly.node.session.accept_link(on_known=lambda: None)

    async def _report(self) -> None:
        """Show the supervisor that the event loop runs, and learn how the siblings are."""
        runtime = self.assembly.runtime
        while True:
            node = self.assembly.node.session.lease.node if runtime.node.cluster else None
            are_writable = await self._supervisor.call("report", node, runtime.journal.read_only)
            self.gateway.sibling_error = None if are_writable else _READ_ONLY
            await asyncio.sleep(_REPORT_S)


_READ_ONLY = RankwireError("unavailable", "the store takes no writes from one of the workers")


def _ignore(*_: Any) -> None:
    pass
