"""A minimal websocket client, so that the generator uses less CPU than the server.

It trusts the server. It masks frames with zeros, and the server still does the work of unmasking.
"""

import asyncio
import socket
import struct
from collections.abc import Callable
from typing import Any, cast
from urllib.parse import urlsplit

import msgpack
import msgspec

from rankwire.client import websocket_url
from rankwire.protocol import Problem
from rankwire.server.gateway import sign_token

from ._plan import LoadTestError, Target

_CLOSE, _PING = 0x88, 0x89
_TOKEN_TTL_S = 7 * 86_400

encode = msgpack.Packer().pack


class Reply(msgspec.Struct, gc=False):
    id: int | None = None
    error: Problem | None = None
    ok: msgspec.Raw = msgspec.Raw()
    data: msgspec.Raw = msgspec.Raw()


decode_replies = msgspec.msgpack.Decoder(Reply | list[Reply]).decode


def frame(payload: bytes, first: int = 0x82) -> bytes:
    size = len(payload)
    if size < 126:
        return bytes((first, 0x80 | size, 0, 0, 0, 0)) + payload
    if size < 65536:
        return struct.pack("!BBH4x", first, 0xFE, size) + payload
    return struct.pack("!BBQ4x", first, 0xFF, size) + payload


def player_token(target: Target, player: str) -> str:
    return sign_token(
        target.jwt_secret,
        target.auth,
        player,
        _TOKEN_TTL_S,
        name=player.upper(),
        tenant=target.tenant,
    )


class Socket(asyncio.Protocol):
    """Each message goes to `on_message`, except while `request` is waiting for its answer."""

    def __init__(self) -> None:
        self.on_message: Callable[[bytes], None] = lambda payload: None
        self.on_lost: Callable[[], None] = lambda: None
        self._buffer = b""
        self._upgraded = False
        self._waiter: asyncio.Future[Any] | None = None

    @classmethod
    async def open(cls, target: Target, token: str | None, client: str | None = None) -> "Socket":
        url = urlsplit(websocket_url(target.url))
        secure, self = url.scheme == "wss", cls()
        loop = asyncio.get_running_loop()
        try:
            port = url.port or (443 if secure else 80)
            await loop.create_connection(lambda: self, url.hostname or "", port, ssl=secure or None)
        except OSError as error:
            raise LoadTestError(f"cannot connect to {target.url}: {error}") from None
        await self._exchange(
            f"GET {url.path} HTTP/1.1\r\nHost: {url.netloc}\r\nUpgrade: websocket\r\n"
            "Connection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
            "Sec-WebSocket-Version: 13\r\n"
            "Sec-WebSocket-Protocol: rankwire.v1.msgpack\r\n\r\n".encode()
        )
        await self.request(op="hello", token=token, tenant=target.tenant, client=client)
        return self

    async def request(self, **message: Any) -> Any:
        reply: Reply = await self._exchange(frame(encode(message | {"id": 0})))
        if reply.error is not None:
            raise LoadTestError(f"{message['op']} was refused: {reply.error.message}")
        return msgpack.unpackb(memoryview(reply.ok))

    def drop(self) -> None:
        """Close with a reset, so that a storm does not fill all ports with sockets in TIME_WAIT."""
        self.on_lost = lambda: None
        if not self.transport.is_closing():
            raw = self.transport.get_extra_info("socket")
            raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_exception(LoadTestError("the server closed a connection"))
        self.on_lost()

    def data_received(self, data: bytes) -> None:
        if self._buffer:
            data = self._buffer + data
        at, end = 0 if self._upgraded else self._read_handshake(data), len(data)
        while self._upgraded and end - at >= 2:
            first, size, start = data[at], data[at + 1], at + 2
            if size >= 126:
                start += 2 if size == 126 else 8
                size = int.from_bytes(data[at + 2 : start])
            if start + size > end:
                break
            at = start + size
            if first == _PING:
                self.transport.write(frame(data[start:at], 0x8A))
            elif first == _CLOSE:
                self.transport.close()
            elif self._waiter is None or not self._is_awaited(data[start:at]):
                self.on_message(data[start:at])
        self._buffer = data[at:]

    async def _exchange(self, data: bytes) -> Any:
        if self.transport.is_closing():
            raise LoadTestError("the server closed a connection")
        self._waiter = asyncio.get_running_loop().create_future()
        self.transport.write(data)
        return await self._waiter

    def _wake(self, result: object) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter is not None and not waiter.done():
            waiter.set_result(result)

    def _read_handshake(self, data: bytes) -> int:
        head, found, _ = data.partition(b"\r\n\r\n")
        if not found:
            return 0
        if head.startswith(b"HTTP/1.1 101"):
            self._upgraded = True
            self._wake(None)
        else:
            self.transport.close()
        return len(head) + 4

    def _is_awaited(self, payload: bytes) -> bool:
        reply = decode_replies(payload)
        if isinstance(reply, Reply) and reply.id == 0:
            self._wake(reply)
            return True
        return False
