"""Accepts connections, and applies the limits that uvicorn lacks: time, headers and pipelining.

Each connection begins here. Its bytes go through our own parser first, and only then to uvicorn.
A websocket, or a link from another node, is handed to its own protocol, and uvicorn never sees it.
"""

import asyncio
import logging
import re
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any, cast

import httptools
from starlette.types import ASGIApp, Receive, Scope, Send

from rankwire.protocol import HTTP_STATUS, JSON, RankwireError, to_problem

from ..runtime import KIB
from ._admission import ConnectionSlot
from ._connection import Connection
from ._state import GatewayState

log = logging.getLogger("rankwire")

_ACCEPTED_AT_ONCE = 32
_RETRY_S = 1
_LINGER_S = 1
_LINGERING_MAX = 256
_HEAD_BYTES_MAX = 32 * KIB
_HEADERS_MAX = 100
_HANDSHAKE_HEADER_BYTES_MAX = 8000  # websockets refuses a line of more than 8 KiB
_PIPELINED_MAX = 32
_H2C = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)

_LONG_HEAD = f"a request has at most {_HEADERS_MAX} headers, of {_HEAD_BYTES_MAX} bytes in all"
_LONG_PIPELINE = f"at most {_PIPELINED_MAX} requests may be pipelined; wait for their answers"


def _last_response(error: RankwireError) -> bytes:
    """Returns the HTTP response for a connection that is about to be closed."""
    status, body = HTTPStatus(HTTP_STATUS[error.code]), JSON.encode({"error": to_problem(error)})
    retry = "retry-after: 1\r\n" if error.retry else ""
    return (
        f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n{retry}"
        f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
    ).encode() + body


def reporting_answers(app: ASGIApp) -> ASGIApp:
    """Wraps the app so that each `HttpConnection` learns when a request has been answered."""

    async def run(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        finally:
            scope["state"]["on_answered"]()

    return run


class Listener:
    """Accepts sockets itself, because the loop's server would report them only after TLS."""

    def __init__(
        self, gateway: GatewayState, protocol: Callable[[ConnectionSlot], asyncio.Protocol]
    ) -> None:
        self._gateway = gateway
        self._protocol = protocol
        self._loop = asyncio.get_running_loop()
        self._opening: set[asyncio.Task[None]] = set()
        self._lingering: set[socket.socket] = set()

    async def run(self, listening: socket.socket) -> None:
        listening.setblocking(False)
        try:
            while True:
                try:
                    self._take(*await self._loop.sock_accept(listening))
                    for _ in range(_ACCEPTED_AT_ONCE):
                        self._take(*listening.accept())
                except (BlockingIOError, ConnectionError):
                    pass
                except OSError as error:
                    log.error("cannot accept connections: %s; raise the limit on open files", error)
                    await asyncio.sleep(_RETRY_S)
                await asyncio.sleep(0)
        finally:
            for task in self._opening:
                task.cancel()
            for refused in self._lingering:
                refused.close()

    def _take(self, accepted: socket.socket, peer: tuple[str, int]) -> None:
        gateway = self._gateway
        accepted.setblocking(False)
        try:
            slot = gateway.admission.admit(gateway.perimeter.locate(peer[0]))
        except RankwireError as error:
            self._refuse(accepted, error)
        else:
            task = asyncio.create_task(self._open(accepted, slot, gateway.tls))
            self._opening.add(task)
            task.add_done_callback(self._opening.discard)

    async def _open(
        self, accepted: socket.socket, slot: ConnectionSlot, tls: ssl.SSLContext | None
    ) -> None:
        timeout_s = self._gateway.runtime.limits.request_timeout if tls else None
        try:
            await self._loop.connect_accepted_socket(
                lambda: self._protocol(slot), accepted, ssl=tls, ssl_handshake_timeout=timeout_s
            )
        except OSError:  # it left, was too slow, or does not speak TLS
            accepted.close()
            slot.leave()

    def _refuse(self, accepted: socket.socket, error: RankwireError) -> None:
        """Sends the reason if that is cheap. Closing at once could destroy that response."""
        if self._gateway.tls is not None or len(self._lingering) >= _LINGERING_MAX:
            accepted.close()
            return
        with suppress(OSError):
            accepted.send(_last_response(error))
            accepted.shutdown(socket.SHUT_WR)
        self._lingering.add(accepted)
        self._loop.call_later(_LINGER_S, self._let_go, accepted)

    def _let_go(self, refused: socket.socket) -> None:
        self._lingering.discard(refused)
        refused.close()


class _LentTransport:
    """The transport as uvicorn sees it. It does nothing once it is closed or handed over.

    When a client hangs up, uvicorn tells only its last request, and earlier ones would still write.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self.is_handed_over = False
        self._transport = transport

    def __getattr__(self, name: str) -> Any:
        if name in ("write", "close", "pause_reading", "resume_reading") and (
            self.is_handed_over or self._transport.is_closing()
        ):
            return lambda *_: None
        return getattr(self._transport, name)


class HttpConnection(asyncio.Protocol):
    def __init__(
        self, gateway: GatewayState, backend: Callable[..., asyncio.Protocol], slot: ConnectionSlot
    ) -> None:
        """`backend` makes uvicorn's protocol, which copies `app_state` into each request."""
        self._gateway = gateway
        self._slot = slot
        self._backend = backend(app_state={"slot": slot, "on_answered": self._on_answered})
        self._parser = httptools.HttpRequestParser(self)
        self._parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn does
        self._deadline: asyncio.TimerHandle | None = None
        self._url, self._headers = b"", list[tuple[bytes, bytes]]()
        self._head_bytes = self._body_bytes = self._unanswered = 0
        self._is_new, self._has_answered = True, False
        self._is_receiving = self._is_in_body = self._is_websocket = self._is_congested = False
        self._is_resting = False  # the deadline is that of `keep_alive`
        self._error = RankwireError("bad_request", "this is not HTTP/1.1; is it TLS?")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._lent = _LentTransport(self._transport)
        self._backend.connection_made(cast(asyncio.Transport, self._lent))
        self._slot.cut_off = self._transport.abort
        self._start_clock()

    def connection_lost(self, exc: Exception | None) -> None:
        self._finish()
        self._slot.leave()

    def pause_writing(self) -> None:
        self._is_congested = True
        self._backend.pause_writing()

    def resume_writing(self) -> None:
        self._is_congested = False
        self._backend.resume_writing()

    def data_received(self, data: bytes) -> None:
        is_first, self._is_new = self._is_new, False
        if (
            is_first
            and data.startswith(b"\0")
            and (nodes := self._gateway.runtime.node.cluster) is not None
        ):
            return self._hand_over(nodes.accept_link(self._slot.leave), data)
        # Java's client offers HTTP/2 on every request, and httptools drops the body of an upgrade.
        if data.startswith(b"POST "):
            data = _H2C.sub(b"", data, count=1)
        self._head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            if self._is_websocket:
                return self._upgrade()
        except httptools.HttpParserError:
            return self._close_with(self._error)
        if self._head_bytes > _HEAD_BYTES_MAX:
            self._close_with(RankwireError("too_large", _LONG_HEAD))
        elif not self._transport.is_closing():
            self._backend.data_received(data)
        return None

    # httptools calls the `on_` methods. If one raises, `feed_data` raises `HttpParserError`.

    def on_message_begin(self) -> None:
        self._url, self._headers, self._is_receiving = b"", [], True
        if self._is_resting:
            self._start_clock()

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self._require(len(self._headers) < _HEADERS_MAX, _LONG_HEAD)
        self._headers.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        size = len(self._url) + sum(len(name) + len(value) for name, value in self._headers)
        self._require(size <= _HEAD_BYTES_MAX, _LONG_HEAD)
        self._require(self._unanswered <= _PIPELINED_MAX, _LONG_PIPELINE)
        wanted = dict(self._headers).get(b"upgrade", b"").lower()
        self._is_websocket = self._parser.should_upgrade() and wanted == b"websocket"
        if not self._is_websocket:
            httptools.parse_url(self._url).path.decode("ascii")  # uvicorn would fail here too
            self._unanswered += 1
            self._is_in_body = True

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._unanswered:
            self._body_bytes += len(body)
            self._slot.buffer(self._body_bytes)

    def on_message_complete(self) -> None:
        self._head_bytes, self._is_receiving, self._is_in_body = 0, False, False

    def _on_answered(self) -> None:
        self._unanswered -= 1
        self._body_bytes, self._has_answered = 0, True
        if self._deadline is not None:  # or the connection is gone
            self._slot.buffer(self._transport.get_write_buffer_size())
            self._start_clock()

    def _require(self, is_within_limit: bool, limit: str) -> None:
        if not is_within_limit:
            self._error = RankwireError("too_large", limit)
            raise ValueError(limit)

    def _close_with(self, error: RankwireError) -> None:
        self._lent.write(_last_response(error))
        self._lent.close()

    def _upgrade(self) -> None:
        if self._unanswered:
            return self._transport.abort()  # or two protocols would write to one socket
        request = {
            "headers": self._headers,
            "http_version": self._parser.get_http_version(),
            "server": self._transport.get_extra_info("sockname")[:2],
        }
        self._slot.address = self._gateway.perimeter.behind(self._slot.address, request)
        head = b"%s %s HTTP/1.1\r\n" % (self._parser.get_method(), self._url)
        for name, value in self._headers:
            if len(name) + len(value) <= _HANDSHAKE_HEADER_BYTES_MAX:  # only cookies are longer
                head += b"%s: %s\r\n" % (name, value)
        return self._hand_over(Connection(self._gateway, self._slot), head + b"\r\n")

    def _hand_over(self, protocol: asyncio.Protocol, data: bytes) -> None:
        self._lent.is_handed_over = True
        self._finish()
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        protocol.data_received(data)

    def _finish(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
            self._deadline = None
            self._backend.connection_lost(None)
            del self._backend, self._parser  # both refer back to us

    def _start_clock(self) -> None:
        """An idle client has `keep_alive` to begin its next request.

        Any other has `request_timeout` to read the last answer and to send a whole request.
        """
        if self._deadline is not None:
            self._deadline.cancel()
        limits, call_later = self._gateway.runtime.limits, asyncio.get_running_loop().call_later
        self._is_resting = self._is_idle()
        if self._is_resting:
            self._slot.buffer(0)
            self._deadline = call_later(limits.keep_alive, self._transport.close)
        else:
            self._deadline = call_later(limits.request_timeout, self._expire)

    def _is_idle(self) -> bool:
        is_busy = self._unanswered or self._is_receiving or self._transport.get_write_buffer_size()
        return self._has_answered and not (is_busy or self._transport.is_closing())

    def _expire(self) -> None:
        is_client_slow = self._is_in_body or self._is_congested or self._transport.is_closing()
        if (self._unanswered and not is_client_slow) or self._is_idle():
            self._start_clock()
        else:
            self._gateway.admission.dropped["request_timeout"] += 1
            self._transport.abort()
