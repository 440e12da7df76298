"""Lets the supervisor and one worker call each other's methods, over a pair of sockets.

Messages are pickles. That is safe because the sockets have no name, so only these two can write.
"""

import asyncio
import inspect
import logging
import pickle
import socket
import struct
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, NamedTuple, cast

from rankwire.protocol import RankwireError

from ..settings import ConfigError
from ..store import StoreError

log = logging.getLogger("rankwire")

EXPECTED_ERRORS = (ConfigError, RankwireError, StoreError)

_LENGTH = struct.Struct("!Q")

Methods = Mapping[str, Callable[..., Any]]


class ChannelClosed(StoreError):
    """The other process has ended."""


class _Request(NamedTuple):
    number: int | None  # None if no reply is wanted
    method: str
    arguments: tuple[Any, ...]


class _Reply(NamedTuple):
    number: int
    result: Any


class _Failure(NamedTuple):
    """Carries an error in parts, because one with its own constructor cannot be unpickled."""

    kind: type[Exception]
    args: tuple[Any, ...]
    attributes: dict[str, Any]

    def error(self) -> Exception:
        error = self.kind.__new__(self.kind)
        error.args = self.args
        vars(error).update(self.attributes)
        return error


def methods_of(*servers: object) -> Methods:
    return {
        name: getattr(server, name)
        for server in servers
        for name, _ in inspect.getmembers(type(server), inspect.isfunction)
        if not name.startswith("_")
    }


class Channel(asyncio.Protocol):
    """Requests start in the order in which they were sent, and then run side by side."""

    def __init__(self, on_closed: Callable[[], object] = lambda: None) -> None:
        self._on_closed = on_closed
        self._unread = bytearray()
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._running: set[asyncio.Task[None]] = set()

    async def open(self, end: socket.socket, methods: Methods) -> None:
        self._methods = methods
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=end)

    def close(self) -> None:
        self._transport.close()

    async def call(self, method: str, *arguments: Any) -> Any:
        """Return the method's result, or raise its error. A cancelled call still runs."""
        if self._transport.is_closing():
            raise ChannelClosed("the process has ended")
        self._send(_Request(number := next(self._numbers), method, arguments))
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            result = await reply
        finally:
            del self._waiting[number]
        if isinstance(result, _Failure):
            raise result.error()
        return result

    def notify(self, method: str, *arguments: Any) -> None:
        self._send(_Request(None, method, arguments))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        unread = self._unread
        unread += data
        while len(unread) >= _LENGTH.size:
            if len(unread) < (end := _LENGTH.size + _LENGTH.unpack_from(unread)[0]):
                return
            message = pickle.loads(unread[_LENGTH.size : end])
            del unread[:end]
            if isinstance(message, _Request):
                self._running.add(task := asyncio.create_task(self._answer(message)))
                task.add_done_callback(self._running.discard)
            elif (reply := self._waiting.get(message.number)) is not None and not reply.done():
                reply.set_result(message.result)

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_closed()
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_exception(ChannelClosed("the process has ended"))

    async def _answer(self, request: _Request) -> None:
        try:
            result = self._methods[request.method](*request.arguments)
            if inspect.isawaitable(result):
                result = await result
        except EXPECTED_ERRORS as error:
            result = _Failure(type(error), error.args, vars(error))
        except Exception as error:
            log.exception("%s failed", request.method)
            result = _Failure(StoreError, (f"{request.method} failed with {error!r}",), {})
        if request.number is not None:
            self._send(_Reply(request.number, result))

    def _send(self, message: _Request | _Reply) -> None:
        if not self._transport.is_closing():
            data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
            self._transport.writelines([_LENGTH.pack(len(data)), data])
