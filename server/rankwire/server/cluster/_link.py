"""A websocket between two nodes, inside a tunnel. Each of its frames is one of `_messages`.

Frames have no cap. The other end has proved to be a node, which can write to the database anyway,
and it bounds the calls that it has in flight (`_routes.py`).
"""

import asyncio
import logging
from time import monotonic
from typing import cast

from websockets.client import ClientProtocol
from websockets.frames import Frame
from websockets.http11 import Request
from websockets.protocol import Protocol, State
from websockets.server import ServerProtocol
from websockets.uri import parse_uri

log = logging.getLogger("rankwire")


class Link(asyncio.Protocol):
    def __init__(self, websocket: Protocol) -> None:
        self.has_opened = False
        self.heard_at = monotonic()
        self.loop = asyncio.get_running_loop()
        self._websocket = websocket
        self._is_flush_due = False

    def on_open(self) -> None:
        pass

    def on_frame(self, frame: bytes) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        raise NotImplementedError

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._write()

    def data_received(self, data: bytes) -> None:
        self.heard_at = monotonic()
        websocket = self._websocket
        try:
            websocket.receive_data(data)
            if failure := websocket.parser_exc or websocket.handshake_exc:
                raise failure
            for event in websocket.events_received():
                if self.transport.is_closing():
                    return
                if isinstance(event, Frame):
                    self.on_frame(bytes(event.data))
                    continue
                if isinstance(event, Request) and isinstance(websocket, ServerProtocol):
                    websocket.send_response(websocket.accept(event))
                    self._write()
                self.has_opened = True
                self.on_open()
        except Exception:
            log.exception("a link to another node failed")
            self.transport.abort()

    def send(self, frame: bytes) -> None:
        if self._websocket.state is State.OPEN and not self.transport.is_closing():
            self._websocket.send_binary(frame)
            self._write()

    def flush_soon(self) -> None:
        """All that one turn of the loop has to say leaves in one frame."""
        if not self._is_flush_due:
            self._is_flush_due = True
            self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._is_flush_due = False
        self.flush()

    def _write(self) -> None:
        for data in self._websocket.data_to_send():
            self.transport.write(data)


class Dialling(Link):
    def __init__(self) -> None:
        websocket = ClientProtocol(parse_uri("wss://node/"), max_size=None)
        websocket.send_request(websocket.connect())
        super().__init__(websocket)


class Dialled(Link):
    def __init__(self) -> None:
        super().__init__(ServerProtocol(max_size=None))
