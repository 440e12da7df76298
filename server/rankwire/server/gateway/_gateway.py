"""The port: HTTP and websockets together, and what their connections share."""

import asyncio
import logging
import re
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from itertools import count
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from rankwire.protocol._errors import CloseCode

from ..runtime import Runtime
from ._auth import Authenticator
from ._connection import Connection
from ._http import http_app
from ._rate import RateLimiter

log = logging.getLogger("rankwire")

_GOODBYE_S = 3
_H2C = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


class Gateway:
    def __init__(self, runtime: Runtime, authenticator: Authenticator) -> None:
        self.runtime = runtime
        self.authenticator = authenticator
        self.rates = RateLimiter(runtime.limits)
        self.connections: set[Connection] = set()
        self.serials = count()
        self._unflushed: list[Connection] = []

    def flush_soon(self, connection: Connection) -> None:
        if not self._unflushed:
            connection.loop.call_soon(self._flush)
        self._unflushed.append(connection)

    def _flush(self) -> None:
        connections, self._unflushed = self._unflushed, []
        for connection in connections:
            try:
                connection.flush()
            except Exception:  # the others must still get theirs
                log.exception("sending to a connection failed")
                connection.transport.abort()

    @asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        """On the way out, requests already taken are answered before their sockets close."""
        protocol: Any = partial(Connection, self)
        config = uvicorn.Config(
            http_app(self),
            http=_Http,
            ws=protocol,
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            backlog=socket.SOMAXCONN,
            timeout_graceful_shutdown=_GOODBYE_S,
        )
        server = _Server(config)
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            await self.runtime.drain()
            server.should_exit = True
            while not running.done():  # which it is not while any socket is open
                for connection in list(self.connections):
                    connection.close(CloseCode.GOING_AWAY, "the server is shutting down")
                await asyncio.wait([running], timeout=0.1)
            for connection in list(self.connections):
                connection.transport.abort()
            running.result()


class _Http(HttpToolsProtocol):
    def data_received(self, data: bytes) -> None:
        # Java's client offers HTTP/2 on every request, and httptools drops the body of an upgrade.
        if data.startswith(b"POST "):
            data = _H2C.sub(b"", data, count=1)
        super().data_received(data)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals are for whoever runs the gateway
