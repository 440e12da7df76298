"""The state that all connections of a gateway share."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable, Callable, Iterable
from itertools import groupby
from typing import Protocol

from prometheus_client.core import Metric

from rankwire.protocol import CloseCode, RankwireError

from ..runtime import Call, Caller, Limits, Runtime
from ._admission import AdmissionControl
from ._auth import Authenticator
from ._metrics import GatewayMetrics
from ._perimeter import NetworkPolicy

log = logging.getLogger("rankwire")

RUN_MAX = 128  # requests, which take about one slice of time


class Peer(Protocol):
    transport: asyncio.Transport


class OpenHttpConnection(Peer, Protocol):
    def shut_down(self) -> None: ...


class OpenConnection(Peer, Protocol):
    @property
    def caller(self) -> Caller: ...
    @property
    def is_owed_answers(self) -> bool: ...
    def flush(self) -> None: ...
    def close(self, code: CloseCode, reason: str) -> None: ...


class GatewayState:
    perimeter: NetworkPolicy  # a reload replaces these three
    tls: ssl.SSLContext | None
    socket_limits: Limits  # a websocket keeps the ones that it began with, as its client does

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.authenticator = Authenticator(runtime, self._close_unaccepted)
        self.admission = AdmissionControl(runtime.limits)
        self.metrics = GatewayMetrics(lambda tenant: tenant in self.authenticator.administered)
        self.connections: set[OpenConnection] = set()  # only the websockets
        self.lone_writes: dict[Call, Peer] = {}  # taken in this turn, and not yet dispatched
        self.http_connections: set[OpenHttpConnection] = set()
        self.leaving = False  # it still serves, but asks load balancers to send no more
        # A worker sets these two, so that it answers for the whole server.
        self.sibling_error: RankwireError | None = None
        self.collect_all: Callable[[], Awaitable[Iterable[Metric]]] = self._collect_own
        self._due: list[tuple[Peer, Callable[[], None]]] = []

    async def _collect_own(self) -> Iterable[Metric]:
        return self.metrics.registry.collect()

    def _close_unaccepted(self) -> None:
        for connection in list(self.connections):
            if not self.authenticator.still_accepts(connection.caller):
                connection.close(CloseCode.TOKEN_EXPIRED, "the key or token is no longer accepted")

    def unready(self) -> RankwireError | None:
        """Returns the reason why /readyz fails, if there is one."""
        if self.leaving:
            return RankwireError("unavailable", "the server is about to shut down")
        try:
            self.runtime.node.check_in_service()
            self.runtime.journal.check_writable()
        except RankwireError as error:
            return error
        return self.sibling_error

    def call_soon(self, connection: Peer, work: Callable[[], None]) -> None:
        """Runs a connection's work in the next turn of the loop, with that of all others."""
        if not self._due:
            asyncio.get_running_loop().call_soon(self._run_due)
        self._due.append((connection, work))

    def _run_due(self) -> None:
        due, self._due = self._due, []
        for connection, work in due:
            try:
                work()
            except Exception:  # the other connections must still be served
                log.exception("serving a connection failed")
                connection.transport.abort()
            if len(self.lone_writes) >= RUN_MAX:
                self.dispatch_lone_writes()
        self.dispatch_lone_writes()

    def dispatch_lone_writes(self) -> None:
        """Dispatches the writes of many sockets as runs, as if they had come in one frame."""
        writes, self.lone_writes = self.lone_writes, {}
        try:
            for _, run in groupby(writes, _kind_of_run):
                self.runtime.dispatcher.dispatch_run(list(run))
        except Exception:  # some may never be answered, so their clients must not wait
            log.exception("serving a run of requests failed")
            for connection in writes.values():
                connection.transport.abort()


def _kind_of_run(call: Call) -> object:
    return type(call.request), call.caller.tenant, call.caller.level
