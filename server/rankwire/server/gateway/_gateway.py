"""Starts and stops the gateway.

`_listener.py` accepts each connection, and `_http_connection.py` reads its requests. Those go to
the routes in `_http.py`, and a websocket is handed over to `_connection.py`.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from copy import copy
from functools import partial
from time import monotonic

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rankwire.protocol import CloseCode, Guest

from ..runtime import Route, Runtime
from ..store import SharedStore
from ._access import AccessConfig
from ._auth import GuestIssuer
from ._http import serve_http
from ._http_connection import HttpConnection
from ._listener import Listener
from ._state import GatewayState

_GOODBYE_S = 3


class Gateway(GatewayState, Collector):
    def __init__(self, runtime: Runtime, access: AccessConfig) -> None:
        super().__init__(runtime)
        self._guests = GuestIssuer(self.authenticator, runtime)
        self.configure(access)
        self.metrics.registry.register(self)
        runtime.add_routes([Route(Guest, self._guests.issue)])

    def configure(self, access: AccessConfig) -> None:
        """Use these settings, and the limits that the runtime has now."""
        self.perimeter, self.tls = access.perimeter, access.tls
        self.socket_limits = copy(self.runtime.limits)
        self.admission.follow_limits()
        self._guests.follow_limits()
        self.authenticator.configure(access.keys, access.jwt_secrets, access.auth)

    async def _shed_while_out_of_service(self) -> None:
        """Closes websockets so that clients try another node, but less often as time passes."""
        leases_out = 0
        while True:
            await asyncio.sleep(self.runtime.limits.lease)
            is_out = self.runtime.node.out_of_service is not None and not self.runtime.is_closing
            leases_out = leases_out + 1 if is_out else 0
            if leases_out > 1 and leases_out.bit_count() == 1:
                for connection in list(self.connections):
                    if not connection.is_owed_answers:  # it may be waiting for `store.accept_loss`
                        connection.close(CloseCode.GOING_AWAY, "this node is out of service")

    @asynccontextmanager
    async def serving(self, listening: socket.socket) -> AsyncIterator[Callable[[], None]]:
        """Yields a function that begins to accept connections.

        At the end of the block, accepted requests are answered before closing.
        """
        http = partial(HttpConnection, self, partial(serve_http, self))
        is_listening = asyncio.Event()

        def listen() -> None:
            listening.listen(socket.SOMAXCONN)
            is_listening.set()

        async def accept() -> None:
            await is_listening.wait()
            await Listener(self, http).run(listening)

        accepting = asyncio.create_task(accept())
        if isinstance(self.runtime.store, SharedStore):
            self.runtime.tasks.spawn(self._shed_while_out_of_service())
        try:
            yield listen
        finally:
            await self.runtime.drain()
            accepting.cancel()
            await asyncio.wait([accepting])
            listening.close()
            self.authenticator.close()
            await self._close_connections()

    async def _close_connections(self) -> None:
        deadline = monotonic() + _GOODBYE_S
        while (self.connections or self.http_connections) and monotonic() < deadline:
            for connection in list(self.connections):
                connection.close(CloseCode.GOING_AWAY, "the server is shutting down")
            for http in list(self.http_connections):
                http.shut_down()
            await asyncio.sleep(0.01)
        for straggler in (*self.connections, *self.http_connections):
            straggler.transport.abort()

    def collect(self) -> Iterator[Metric]:
        """Yields the Prometheus metrics. No label has a value that a client can invent."""
        runtime, journal, admission = self.runtime, self.runtime.journal, self.admission
        yield from self.metrics.counters(admission.dropped)
        yield CounterMetricFamily("rankwire_commits", "Batches made durable.", journal.commits)
        folds = journal.tail.checkpoints
        yield CounterMetricFamily("rankwire_checkpoints", "Foldings of the journal.", folds)
        waiting = sum(group.pending for group in runtime.host.groups.values())
        failing = sum(each.failing for each in self.authenticator.key_sets.values())
        nodes = [] if runtime.node.cluster is None else runtime.node.cluster.describe()
        owned, unreachable = len(runtime.node.partitions), sum(not n.reachable for n in nodes)
        own = [node for node in nodes if node.is_self]
        copied = 0 if runtime.node.cluster is None else runtime.node.cluster.standby_entries
        for name, meaning, value in [
            ("ready", "1 while /readyz is 200.", self.unready() is None),
            ("read_only", "1 while the store takes no writes.", journal.read_only),
            ("connections", "Open connections of any kind.", admission.open_connections),
            ("websockets", "Open websockets.", len(self.connections)),
            ("buffered_bytes", "What counts against buffer_bytes.", admission.buffered_bytes),
            ("views", "Distinct live views.", len(runtime.views)),
            ("actors", "Lists and other actors in memory.", len(runtime.host.actor_cache)),
            ("entries", "Entries in memory, as last counted.", runtime.host.actor_cache.entries),
            ("waiting_requests", "Requests in mailboxes, or awaiting a commit.", waiting),
            ("batch_bytes", "Effects that wait for the next commit.", journal.batch.size_bytes),
            ("journal_bytes", "What checkpoints have yet to fold.", journal.tail.size_bytes),
            ("partitions", "Those of the 64 that this node owns.", owned),
            ("nodes_unreachable", "Nodes with no link from this.", unreachable),
            ("load", "The weight of this node's partitions.", sum(node.load for node in own)),
            ("large_partitions", "Those that need a standby.", sum(node.large for node in own)),
            ("cold_partitions", "Large ones with no warm standby.", sum(node.cold for node in own)),
            ("standby_entries", "Entries held as a standby for other nodes.", copied),
            ("jwks_failing", "JWKS URLs whose last fetch failed.", failing),
        ]:
            yield GaugeMetricFamily(f"rankwire_{name}", meaning, value)
