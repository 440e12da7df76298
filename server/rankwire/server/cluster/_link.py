"""A connection between two nodes, on the port that also serves clients.

    →  dialler, node wanted, nonce
    ←  nonce, proof
    →  proof

After that come `_messages`. Each frame is behind its length in four bytes, so the first byte of a
link is zero, which tells it from HTTP. A proof is an HMAC with the secret that the dialled node has
put in the database, so each side shows that it can read that. Under TLS a proof also covers the
session, which is why certificates need no checking.

Only a stranger's frames are capped. A proven node can already write to the database, and it bounds
the calls that it has in flight (`_ways.py`).
"""

import asyncio
import hmac
import logging
import secrets
from time import monotonic
from typing import cast

from msgspec import DecodeError, msgpack

log = logging.getLogger("rankwire")

_STRANGER_BYTES_MAX = 256


class Link(asyncio.Protocol):
    def __init__(self) -> None:
        self.is_trusted = False
        self.heard_at = monotonic()
        self.loop = asyncio.get_running_loop()
        self._buffer = bytearray()
        self._nonce = secrets.token_bytes(16)
        self._is_flush_due = False

    def on_handshake(self, frame: bytes) -> None:
        raise NotImplementedError

    def on_frame(self, frame: bytes) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        raise NotImplementedError

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.heard_at = monotonic()
        buffer = self._buffer
        buffer += data
        while len(buffer) >= 4 and not self.transport.is_closing():
            end = 4 + int.from_bytes(buffer[:4])
            if end > _STRANGER_BYTES_MAX and not self.is_trusted:
                self.transport.abort()
            if len(buffer) < end:
                break
            frame = bytes(buffer[4:end])
            del buffer[:end]
            try:
                (self.on_frame if self.is_trusted else self.on_handshake)(frame)
            except Exception as error:
                if self.is_trusted or not isinstance(error, DecodeError):
                    log.exception("a link to another node failed")
                self.transport.abort()

    def send(self, frame: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(len(frame).to_bytes(4) + frame)

    def flush_soon(self) -> None:
        """All that one turn of the loop has to say leaves in one frame."""
        if not self._is_flush_due:
            self._is_flush_due = True
            self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._is_flush_due = False
        self.flush()

    def _proof(self, secret: bytes, side: str, dialler: int, dialled: int, nonce: bytes) -> bytes:
        tls = self.transport.get_extra_info("ssl_object")
        session = None if tls is None else tls.get_channel_binding()
        return hmac.digest(
            secret, msgpack.encode((side, dialler, dialled, nonce, session)), "sha256"
        )


class Dialling(Link):
    def __init__(self, own_node: int, node: int, secret: bytes) -> None:
        super().__init__()
        self._nodes = own_node, node
        self._secret = secret

    def on_trusted(self) -> None:
        raise NotImplementedError

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.send(msgpack.encode((*self._nodes, self._nonce)))

    def on_handshake(self, frame: bytes) -> None:
        nonce, proof = msgpack.decode(frame, type=tuple[bytes, bytes])
        expected = self._proof(self._secret, "dialled", *self._nodes, self._nonce)
        if not hmac.compare_digest(proof, expected):
            self.transport.abort()
            return
        self.send(self._proof(self._secret, "dialler", *self._nodes, nonce))
        self.is_trusted = True
        self.on_trusted()


class Dialled(Link):
    def __init__(self, own_node: int, secret: bytes) -> None:
        super().__init__()
        self.node = 0  # the dialler, once it has said
        self._own_node = own_node
        self._secret = secret

    def on_trusted(self) -> None:
        raise NotImplementedError

    def on_handshake(self, frame: bytes) -> None:
        if self.node:
            expected = self._proof(self._secret, "dialler", self.node, self._own_node, self._nonce)
            if is_right := hmac.compare_digest(frame, expected):
                self.is_trusted = True
                self.on_trusted()
        else:
            self.node, wanted, nonce = msgpack.decode(frame, type=tuple[int, int, bytes])
            if is_right := bool(self.node) and wanted == self._own_node:
                proof = self._proof(self._secret, "dialled", self.node, wanted, nonce)
                self.send(msgpack.encode((self._nonce, proof)))
        if not is_right:
            self.transport.abort()
