"""Acts as a game's backend on loopback. It receives webhooks, and fails some on purpose."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from typing import Self

_FAILURES_EVERY = 9
_FAILURES_IN_A_ROW = 2  # which leaves a delivery waiting for its long retry, or for an admin


class WebhookReceiver:
    def __init__(self) -> None:
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/events"
        self._events = 0
        self._failures_left: dict[bytes, int] = {}  # by event, until it has got through

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        with closing(await asyncio.start_server(self._answer, sock=self._socket)):
            yield

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            headers = dict(re.findall(rb"\n([\w-]+): *([^\r]*)", head))
            await reader.readexactly(int(headers.get(b"content-length", 0)))
            takes = self._takes(headers.get(b"webhook-id", b""))
            status = b"200 OK" if takes else b"503 Service Unavailable"
            writer.write(b"HTTP/1.1 %s\r\nconnection: close\r\ncontent-length: 0\r\n\r\n" % status)

    def _takes(self, event: bytes) -> bool:
        if (left := self._failures_left.pop(event, None)) is None:
            self._events += 1
            left = 0 if self._events % _FAILURES_EVERY else _FAILURES_IN_A_ROW
        if left:
            self._failures_left[event] = left - 1
        return not left
