"""Speaks HTTP/1.1 on one connection, within the limits on time, size and pipelining.

Each connection begins here. httptools parses its requests, and they are served one at a time, in
order. A request is served as soon as its head has come, so it can be refused before its body is
sent. A websocket, or a link from another node, is handed over to its own protocol.
"""

import asyncio
import re
from collections.abc import Callable
from time import monotonic
from typing import cast
from urllib.parse import unquote

import httptools

from rankwire.protocol import RankwireError

from ..runtime import KIB
from ._admission import ConnectionSlot
from ._connection import Connection
from ._http_messages import HttpRequest, Response, refusal
from ._state import GatewayState

_HEAD_BYTES_MAX = 32 * KIB
_HEADERS_MAX = 100
_HANDSHAKE_HEADER_BYTES_MAX = 8000  # websockets refuses a line of more than 8 KiB
_PIPELINED_MAX = 32
_READ_AHEAD_BYTES = 64 * KIB
_H2C = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)

_NOT_HTTP = "this is not HTTP/1.1; is it TLS?"
_LONG_HEAD = f"a request has at most {_HEADERS_MAX} headers, of {_HEAD_BYTES_MAX} bytes in all"
_LONG_PIPELINE = f"at most {_PIPELINED_MAX} requests may be pipelined; wait for their answers"


class HttpConnection(asyncio.Protocol):
    def __init__(
        self,
        gateway: GatewayState,
        serve: Callable[["HttpConnection", HttpRequest], None],
        slot: ConnectionSlot,
    ) -> None:
        """`serve` must call `respond`, at once or later. It may call `await_body` first."""
        self.slot = slot
        self.on_hang_up: Callable[[], None] | None = None  # for the request that is being served
        self._gateway = gateway
        self._limits = gateway.runtime.limits
        self._serve = serve
        self._parser = httptools.HttpRequestParser(self)
        # Or bytes that follow `Connection: close` would cost that request its answer.
        self._parser.set_dangerous_leniencies(lenient_data_after_close=True)
        self._url, self._header_lines = b"", list[tuple[bytes, bytes]]()
        self._head_bytes = 0  # received since the last byte of a body or a whole request
        self._body_bytes = 0  # of the unanswered requests
        self._unanswered: list[HttpRequest] = []
        self._current: HttpRequest | None = None  # the first of those, once it is being served
        self._incoming: HttpRequest | None = None  # the request whose body is being received
        self._handshake: HttpRequest | None = None
        self._on_body: Callable[[], None] | None = None
        self._excess: str | None = None  # the limit that has stopped the parser
        self._is_new, self._has_answered = True, False
        self._is_receiving = self._is_congested = self._is_paused = self._is_ending = False
        self._is_resting = False  # the deadline is that of `keep_alive`
        self._deadline = self._timer_due = 0.0
        self._timer: asyncio.TimerHandle | None = None

    # Serving

    def await_body(self, then: Callable[[], None]) -> None:
        """Calls `then` when the current request's body is whole, or is over the limit."""
        if (request := self._current) is None:
            return
        if self._has_body(request):
            then()
            return
        self._on_body = then
        if request.headers.get(b"expect", b"").lower() == b"100-continue":
            self._write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def respond(self, request: HttpRequest, response: Response) -> None:
        """Sends the response, unless the request has had one or its client has left."""
        if request is not self._current:
            return
        head = response.encode_head(request.keeps_alive)
        self._current = self._on_body = self.on_hang_up = None
        del self._unanswered[0]
        self._body_bytes -= len(request.body)
        self._has_answered = True
        self._write(head if request.method == b"HEAD" else head + response.body)
        if not request.keeps_alive:
            self.transport.close()
        elif self._unanswered:
            self._gateway.call_soon(self, self._advance)
        self._note_buffers()
        self._start_clock()

    def shut_down(self) -> None:
        """Closes the connection, after one more response if it is owed any."""
        if self._unanswered:
            self._unanswered[0].keeps_alive = False
        else:
            self.transport.close()

    def _advance(self) -> None:
        if self.transport.is_closing():
            return
        if self._current is None:
            if self._unanswered and not self._is_congested:
                self._current = self._unanswered[0]
                self._serve(self, self._current)
        elif (then := self._on_body) is not None and self._has_body(self._current):
            self._on_body = None
            then()

    def _has_body(self, request: HttpRequest) -> bool:
        return request is not self._incoming or len(request.body) > self._limits.frame_bytes

    def _note_buffers(self) -> None:
        """Pipelined requests are read a little ahead, so that a hang-up behind them is noticed."""
        is_far_ahead = self._body_bytes > _READ_AHEAD_BYTES and len(self._unanswered) > 1
        if is_far_ahead != self._is_paused and not self.transport.is_closing():
            self._is_paused = is_far_ahead
            (self.transport.pause_reading if is_far_ahead else self.transport.resume_reading)()
        self.slot.buffer(self._body_bytes + self.transport.get_write_buffer_size())

    def _write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    # The transport calls these.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._port: int = (transport.get_extra_info("sockname") or ("", 0))[1]
        self._gateway.http_connections.add(self)
        self.slot.cut_off = self.transport.abort
        self._start_clock()

    def connection_lost(self, exc: Exception | None) -> None:
        if self.on_hang_up is not None:
            self.on_hang_up()
        self._finish()
        self.slot.leave()

    def pause_writing(self) -> None:
        self._is_congested = True

    def resume_writing(self) -> None:
        self._is_congested = False
        self._gateway.call_soon(self, self._advance)

    def data_received(self, data: bytes) -> None:
        if self._is_ending:
            return None
        if self._is_new:
            self._is_new, nodes = False, self._gateway.runtime.node.cluster
            if nodes is not None and data.startswith(b"\0"):
                return self._hand_over(nodes.accept_link(self.slot.leave), data)
        # Java's client offers HTTP/2 on every request, and httptools drops the body of an upgrade.
        if data.startswith(b"POST "):
            data = _H2C.sub(b"", data, count=1)
        self._head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            if self._handshake is not None:
                return self._upgrade(self._handshake)
        except httptools.HttpParserError:
            code = "bad_request" if self._excess is None else "too_large"
            return self._close_with(RankwireError(code, self._excess or _NOT_HTTP))
        if self._head_bytes > _HEAD_BYTES_MAX:
            return self._close_with(RankwireError("too_large", _LONG_HEAD))
        if self._body_bytes:
            self._note_buffers()
        # Small requests cost less when all sockets are read first, and all requests run afterwards.
        return self._gateway.call_soon(self, self._advance)

    # httptools calls these. If one raises, `feed_data` raises `HttpParserError`.

    def on_message_begin(self) -> None:
        self._url, self._header_lines, self._is_receiving = b"", [], True
        if self._is_resting:
            self._start_clock()

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self._header_lines) >= _HEADERS_MAX:
            self._stop_parsing(_LONG_HEAD)
        self._header_lines.append((name.lower(), value.rstrip(b" \t")))

    def on_headers_complete(self) -> None:
        parser, lines = self._parser, self._header_lines
        if len(self._url) + sum(map(len, map(b"".join, lines))) > _HEAD_BYTES_MAX:
            self._stop_parsing(_LONG_HEAD)
        if len(self._unanswered) > _PIPELINED_MAX:
            self._stop_parsing(_LONG_PIPELINE)
        url, version = httptools.parse_url(self._url), parser.get_http_version()
        request = HttpRequest(
            parser.get_method(),
            unquote(url.path.decode("ascii")),
            url.query or b"",
            version,
            self._port,
            lines,
            dict(reversed(lines)),
            version != "1.0" and parser.should_keep_alive(),
            bytearray(),
        )
        self._header_lines = []  # trailers are not headers
        if parser.should_upgrade() and request.headers.get(b"upgrade", b"").lower() == b"websocket":
            self._handshake = request
        else:
            self._incoming = request
            self._unanswered.append(request)

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        # The rest of a body is skipped once its request has been refused, or is certain to be.
        if self._unanswered and not self._has_body(request := self._unanswered[-1]):
            request.body += body
            self._body_bytes += len(body)

    def on_message_complete(self) -> None:
        self._head_bytes, self._is_receiving, self._incoming = 0, False, None

    def _stop_parsing(self, limit: str) -> None:
        self._excess = limit
        raise ValueError(limit)

    # Ending

    def _close_with(self, error: RankwireError) -> None:
        self._is_ending = True
        if self._current is None or self._on_body is not None:
            self._write(refusal(error).encode_as_last())
            self.transport.close()
        else:  # it may have been applied, and its client would take the error for its answer
            self._current.keeps_alive = False

    def _upgrade(self, request: HttpRequest) -> None:
        if self._unanswered:
            return self.transport.abort()  # or two protocols would write to one socket
        self.slot.address = self._gateway.perimeter.behind(self.slot.address, request)
        head = b"%s %s HTTP/1.1\r\n" % (request.method, self._url)
        for name, value in request.header_lines:
            if len(name) + len(value) <= _HANDSHAKE_HEADER_BYTES_MAX:  # only cookies are longer
                head += b"%s: %s\r\n" % (name, value)
        return self._hand_over(Connection(self._gateway, self.slot), head + b"\r\n")

    def _hand_over(self, protocol: asyncio.Protocol, data: bytes) -> None:
        self._finish()
        self.transport.set_protocol(protocol)
        protocol.connection_made(self.transport)
        protocol.data_received(data)

    def _finish(self) -> None:
        self._gateway.http_connections.discard(self)
        self._unanswered.clear()
        self._current = self._on_body = self.on_hang_up = None
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
            del self._parser  # it refers back to us

    # Time limits

    def _start_clock(self) -> None:
        """An idle client has `keep_alive` to begin its next request.

        Any other has `request_timeout` to read the last answer and to send a whole request.
        """
        self._is_resting = self._is_idle()
        limit_s = self._limits.keep_alive if self._is_resting else self._limits.request_timeout
        self._deadline = monotonic() + limit_s
        # A timer costs more than the rest of this, so one that is early is left to set the next.
        if self._timer is None or self._deadline < self._timer_due:
            self._set_timer()

    def _set_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer_due, loop = self._deadline, asyncio.get_running_loop()
        self._timer = loop.call_later(self._deadline - monotonic(), self._on_timer)

    def _is_idle(self) -> bool:
        if self._is_receiving or self._unanswered or not self._has_answered:
            return False
        return not (self.transport.get_write_buffer_size() or self.transport.is_closing())

    def _on_timer(self) -> None:
        is_sending = self._incoming is not None and not self._is_paused
        is_client_slow = is_sending or self._is_congested or self.transport.is_closing()
        if self._deadline > self._timer_due:
            self._set_timer()
        elif self._is_resting:
            self.transport.close()
        elif (self._unanswered and not is_client_slow) or self._is_idle():
            self._note_buffers()
            self._start_clock()
            self._set_timer()
        else:
            self._gateway.admission.dropped["request_timeout"] += 1
            self.transport.abort()
