"""TCP between simulated nodes: in order and late, or held up, or reset. TLS is left out."""

import asyncio
import contextvars
from collections import deque

from .processes import current_process

_DELAYS_S = [0.0001, 0.0001, 0.0005, 0.003]
_STALL_S = 0.5
_CLOSED = None


class Network:
    def __init__(self, rng, counts):
        self.rng, self.counts = rng, counts
        self.listeners = {}  # by host, a process and what makes its protocol
        self.hosts = {}  # by process
        self.cuts = set()  # nothing passes from the first host of a pair to the second
        self.stall_rate = 0
        self.ends = {}
        loop = asyncio.get_running_loop()
        loop.create_connection, loop.start_tls = self._connect, self._start_tls

    def delay_s(self):
        is_stalled = self.rng.random() < self.stall_rate
        self.counts["packets delayed"] += is_stalled
        return self.rng.uniform(0, _STALL_S) if is_stalled else self.rng.choice(_DELAYS_S)

    def heal(self):
        self.cuts.clear()
        for end in list(self.ends):
            end.deliver()

    def reset(self, end):
        """Both ends find the connection broken, and what was on its way is lost."""
        for each in (end, end.peer):
            each.lose()

    async def _connect(self, new_protocol, host, port, ssl):
        process = current_process()
        await asyncio.sleep(self.delay_s())
        while {(self.hosts[process], host), (host, self.hosts[process])} & self.cuts:
            await asyncio.sleep(0.05)
        server, accept = self.listeners[host]
        if process.is_dead or server.is_dead or accept() is None:
            raise ConnectionRefusedError
        near, far = _End(self, process), _End(self, server)
        near.peer, far.peer = far, near
        server.soon(lambda: far.open(accept().accept_link(lambda: None)))
        near.open(protocol := new_protocol())
        return near, protocol

    async def _start_tls(self, transport, protocol, context, server_side):
        return transport


class _End(asyncio.Transport):
    def __init__(self, network, process):
        self.process, self._network = process, network
        self._loop = asyncio.get_running_loop()
        self._sent = deque()  # when each piece arrives, and its bytes
        self._is_closing = self._is_lost = False
        network.ends[self] = None

    def open(self, protocol):
        self._protocol = protocol
        protocol.connection_made(self)

    def set_protocol(self, protocol):
        self._protocol = protocol

    def is_closing(self):
        return self._is_closing

    def write(self, data):
        if not (self._is_closing or self.process.is_dead):
            self._send(bytes(data))

    def close(self):
        if not (self._is_closing or self.process.is_dead):
            self._send(_CLOSED)
        self.lose(keeps_sent=True)

    abort = close

    def lose(self, keeps_sent=False):
        if not keeps_sent:
            self._sent.clear()
        if not self._sent:
            self._network.ends.pop(self, None)
        if not self._is_closing:
            self._is_closing = True
            self.process.soon(lambda: self._protocol.connection_lost(None))

    def deliver(self):
        hosts, now = self._network.hosts, self._loop.time() + 1e-6  # a timer may be a little early
        if (hosts[self.process], hosts[self.peer.process]) not in self._network.cuts:
            while self._sent and self._sent[0][0] <= now:
                self.peer.process.soon(self.peer.receive, self._sent.popleft()[1])
            if self._is_closing and not self._sent:
                self._network.ends.pop(self, None)

    def receive(self, data):
        if data is _CLOSED:
            self.lose()
        elif not (self._is_closing or self.process.is_dead):
            self._protocol.data_received(data)

    def _send(self, data):
        arrives_at = self._loop.time() + self._network.delay_s()
        self._sent.append((arrives_at, data))
        self._loop.call_at(arrives_at, self.deliver, context=contextvars.Context())
