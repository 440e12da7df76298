"""Handles one websocket's handshake, frames, heartbeats and flow control.

It uses the sans-I/O protocol of the websockets library, so a connection needs no task and no queue.
That protocol object is kept only while it has state: during the handshake, a fragmented message or
the close. It is a reference cycle, and a long-lived one would wait for a full garbage collection.
"""

import asyncio
import logging
import socket
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any, cast

from websockets.datastructures import Headers
from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol
from websockets.typing import Subprotocol

from rankwire.protocol import CODECS, HTTP_STATUS, JSON, CloseCode, RankwireError

from ..runtime import KIB, Limits
from ._frames import BINARY, PING, TEXT, FrameSplitter, to_frame

# websockets reports every connection, and every client's mistake.
_quiet = logging.getLogger("rankwire.websocket")
_quiet.setLevel(logging.WARNING)

_BUFFERED_BYTES_MAX = 64 * KIB
_CLOSE_TIMEOUT_S = 2
_FRAGMENTS_MAX = 4096
_PROTOCOL_ERROR, _ABNORMAL, _TOO_BIG = 1002, 1006, 1009


class WebSocketProtocol(asyncio.Protocol):
    """A subclass implements the `on_` methods, and deals only in whole messages."""

    # A push to thousands of connections mostly waits for memory, so what it reads is kept together.
    __slots__ = ("__dict__", "__weakref__", "codec", "congested", "transport")

    def __init__(self, limits: Limits) -> None:
        self.codec = JSON
        self.is_open = False
        self.congested = False  # the peer is not keeping up with what we send
        self.loop = asyncio.get_running_loop()
        self.first_byte = TEXT  # of the frames that carry its messages
        self._limits = limits
        self._wire: ServerProtocol | None = None
        self._has_sent_eof = self._has_peer_closed = False
        self._fragments: bytearray | None = None
        self._fragment_count = 0
        self._splitter: FrameSplitter | None = None  # once the handshake is done
        self._wants_data = True
        self._reading = True  # it is also False while the splitter has more frames
        self._splitting_soon = False
        self._owes_message = True  # its first, or one that was begun at the last heartbeat
        self._alive = True  # the peer has shown life since the last heartbeat
        self._unsent_bytes = 0  # at the last heartbeat
        self._timer: asyncio.TimerHandle | None = None

    @abstractmethod
    def on_handshake(self, headers: Headers) -> None:
        """Raises `RankwireError` to turn the client away."""

    @abstractmethod
    def on_buffers(self) -> None:
        """`buffered_bytes` may have changed."""

    @abstractmethod
    def on_messages(self, payloads: list[bytes]) -> None: ...

    @abstractmethod
    def on_drained(self) -> None: ...

    @abstractmethod
    def on_closing(self) -> None:
        """This is called once, and is the last chance to send."""

    def write(self, frame: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(frame)

    @property
    def buffered_bytes(self) -> int:
        """Returns the size of the messages that are partly received or not yet sent."""
        unsent = self.transport.get_write_buffer_size() if self.congested else 0
        unsplit = self._splitter.held_bytes if self._splitter else 0
        return unsent + unsplit + len(self._fragments or b"")

    def drop_buffers(self) -> None:
        self._fragments = None
        if self._splitter is not None:
            self._splitter.clear()

    def set_reading(self, reading: bool) -> None:
        self._wants_data = reading
        if reading and self._splitter is not None and self._splitter.has_more:
            reading = False
            if not self._splitting_soon:
                self._splitting_soon = True
                self.loop.call_soon(self._split_more)
        if reading != self._reading and not self.transport.is_closing():
            self._reading = reading
            (self.transport.resume_reading if reading else self.transport.pause_reading)()

    def close(self, code: CloseCode, reason: str) -> None:
        if self.is_open:
            if (wire := self._protocol()).state is State.OPEN:  # or the peer has begun to close
                wire.send_close(code, reason)
            self._send_control()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(_BUFFERED_BYTES_MAX)
        # Or the kernel would queue megabytes of stale pushes for a slow reader.
        with suppress(AttributeError, OSError):
            raw = transport.get_extra_info("socket")
            raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _BUFFERED_BYTES_MAX)
        self._schedule(self._limits.heartbeat, self._heartbeat)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        self._end()
        self.drop_buffers()
        self._drop_protocol()

    def pause_writing(self) -> None:
        self.congested = True
        self.set_reading(False)
        self.on_buffers()

    def resume_writing(self) -> None:
        self.congested = False
        self._alive = True
        if self.is_open:
            self.on_drained()

    def data_received(self, data: bytes) -> None:
        self._alive = True
        payloads: list[bytes] = []
        if (splitter := self._splitter) is None:
            self._parse(data, payloads)
        elif not self._has_sent_eof:
            for is_ordinary, frame in splitter.split(data):
                if not is_ordinary:
                    self._parse(frame, payloads)
                elif (wire := self._wire) is None or wire.state is State.OPEN:
                    if self._fragments is None:
                        payloads.append(frame)
                    else:
                        self._protocol().fail(_PROTOCOL_ERROR, "expected a continuation frame")
        if payloads and self.is_open:
            self._owes_message = False
            self.on_messages(payloads)
        else:
            self.set_reading(self._wants_data)
        if self._wire is not None:
            self._send_control()
        if not payloads or self._fragments or (splitter and splitter.held_bytes):
            self.on_buffers()

    def _split_more(self) -> None:
        self._splitting_soon = False
        if self._has_sent_eof:
            self.drop_buffers()
        if not self.transport.is_closing():
            self.data_received(b"")

    def _protocol(self) -> ServerProtocol:
        if self._wire is None:
            self._wire = ServerProtocol(
                select_subprotocol=_select_subprotocol,
                state=State.CONNECTING if self._splitter is None else State.OPEN,
                max_size=self._limits.frame_bytes,
                logger=_quiet,
            )
        return self._wire

    def _drop_protocol(self) -> None:
        if self._wire is not None:
            self._wire.fail(_ABNORMAL)  # this frees the last frame that it parsed
            self._wire = None

    def _parse(self, data: bytes, payloads: list[bytes]) -> None:
        (wire := self._protocol()).receive_data(data)
        for event in wire.events_received():
            if isinstance(event, Frame):
                self._on_frame(event, payloads)
            elif isinstance(event, Request):
                self._handshake(wire, event)

    def _handshake(self, wire: ServerProtocol, request: Request) -> None:
        try:
            if request.path.partition("?")[0] != "/ws":
                raise RankwireError("not_found", "the websocket is at /ws")
            self.on_handshake(request.headers)
        except RankwireError as error:
            response = wire.reject(HTTPStatus(HTTP_STATUS[error.code]), f"{error.message}\n")
        else:
            response = wire.accept(request)
        wire.send_response(response)
        self.is_open = wire.state is State.OPEN
        self.codec = CODECS.get(wire.subprotocol or "", JSON)
        self.first_byte = BINARY if self.codec.binary else TEXT
        if self.is_open:
            self._splitter = FrameSplitter(self.first_byte, self._limits.frame_bytes)

    def _on_frame(self, frame: Frame, payloads: list[bytes]) -> None:
        self._has_peer_closed |= frame.opcode is Opcode.CLOSE
        if not self.is_open or frame.opcode > Opcode.BINARY:
            return
        if frame.opcode is not Opcode.CONT and (frame.opcode is Opcode.BINARY) != self.codec.binary:
            reason = "rankwire.v1.msgpack takes binary frames; rankwire.v1.json, or none, text"
            self.close(CloseCode.WRONG_FRAME_TYPE, reason)
        elif self._fragments is None and frame.fin:
            payloads.append(bytes(frame.data))
        else:
            self._fragments = self._fragments or bytearray()
            self._fragments += frame.data
            self._fragment_count += 1
            if frame.fin:
                payloads.append(bytes(self._fragments))
                self._fragments, self._fragment_count = None, 0
            elif self._fragment_count == _FRAGMENTS_MAX:  # empty ones never reach the size limit
                self._protocol().fail(_TOO_BIG, f"a message has at most {_FRAGMENTS_MAX} fragments")

    def _send_control(self) -> None:
        """Sends the protocol's own output: the handshake, pongs and the close."""
        wire = self._protocol()
        if wire.state is not State.OPEN and self.is_open:
            self._end()
            self.set_reading(True)  # for the peer's half of the closing handshake
            self._schedule(_CLOSE_TIMEOUT_S, self.transport.abort)
        if data := b"".join(chunks := wire.data_to_send()):
            self.write(data)
        if b"" in chunks:  # that means the end of the stream
            self._has_sent_eof = True
            # Closing with unread input would reset the connection, and destroy our close frame.
            if self._splitter and not self._has_peer_closed and self.transport.can_write_eof():
                self.transport.write_eof()
            else:
                self.transport.close()
        elif wire.state is State.OPEN and self._fragments is None:
            self._drop_protocol()

    def _end(self) -> None:
        if self.is_open:
            self.on_closing()
            self.is_open = False

    def _heartbeat(self) -> None:
        unsent_bytes = self.transport.get_write_buffer_size()
        if self.congested:
            alive = self._alive or unsent_bytes < self._unsent_bytes
        else:
            alive = self._alive or not self._reading  # a pong can wait behind unread requests
        self._alive, self._unsent_bytes = False, unsent_bytes
        is_overdue = self._owes_message and self._wants_data
        has_part = self._fragments is not None or bool(self._splitter and self._splitter.held_bytes)
        self._owes_message = self._wants_data and has_part
        if is_overdue and self.is_open:
            self.close(CloseCode.TIMED_OUT, "no whole message came in time; begin with hello")
        elif alive and self.is_open:
            self.write(to_frame(b"", PING))
            self._schedule(self._limits.heartbeat, self._heartbeat)
        elif self.is_open and not self.congested:
            self.close(CloseCode.TIMED_OUT, "no answer to a ping")
        else:
            self.transport.abort()  # a close frame would only join the queue

    def _schedule(self, delay_s: float, callback: Any) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = self.loop.call_later(delay_s, callback)


def _select_subprotocol(_: ServerProtocol, offered: Sequence[Subprotocol]) -> Subprotocol | None:
    return next((name for name in offered if name in CODECS), None)
