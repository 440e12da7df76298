"""The asyncio client."""

import asyncio
import inspect
import logging
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import count
from os import PathLike
from typing import Any, Literal, Self, TypeVar

from rankwire.protocol import (
    JSON,
    MSGPACK,
    OP_OF,
    Hello,
    Methods,
    RankwireError,
    Read,
    Request,
    Terms,
    Welcome,
    check_json,
    from_problem,
    to_message,
)

from ._connection import Connection, answer_decoder, websocket_url
from ._outbox import Outbox, PendingWrite
from ._outbox_queue import OutboxQueue
from ._queue import Calls, Queue, backoff_s, someone_else
from ._timeouts import Timeouts
from ._watches import Watch, Watches

A = TypeVar("A")

Token = str | Callable[[], str | Awaitable[str]] | None

log = logging.getLogger("rankwire.client")

_RENEW_AT = 0.75  # of a token's remaining life
_STEADY_S = 5  # a connection that lasted this long was no part of a run of failures


def _resolve(future: asyncio.Future[Any], result: Any) -> None:
    if not future.done():
        future.set_result(result)


class Client(Methods):
    """A connection to a Rankwire server that reconnects by itself.

    Use it as `async with Client(url, token=...)`. `token` is an API key, a player's token, or a
    function that returns a new token. The function is called for every connection, and before each
    token expires. Without a token, you are a spectator.

    Calls that you make at the same time are sent in one frame. On each target, such as a board,
    they take effect in the order in which you made them. Temporary errors and lost connections are
    retried for up to `timeout` seconds. No write is applied twice.

    With an `outbox`, which is a folder or an `Outbox`, writes are also kept on disk. They are then
    sent however long the server is away, even after this process has been restarted.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:7400",
        *,
        token: Token = None,
        tenant: str | None = None,
        timeout: float = 10,
        codec: Literal["msgpack", "json"] = "msgpack",
        outbox: Outbox | str | PathLike[str] | None = None,
    ) -> None:
        self._url = websocket_url(url)
        self._token = token
        self._tenant = tenant
        self._timeout_s = timeout
        self._codec = {"msgpack": MSGPACK, "json": JSON}[codec]
        self._saving = Outbox(outbox) if isinstance(outbox, str | PathLike) else outbox
        self._closed = False
        self._begin(None)

    def _begin(self, loop: asyncio.AbstractEventLoop | None) -> None:
        self._loop = loop
        self._client_id = secrets.token_urlsafe(12)
        self._queue = Queue(self._codec)
        self._watches = Watches(self._queue, self._codec.decoder)
        self._outbox: OutboxQueue | None = None
        if (saving := self._saving) is not None:
            self._outbox = OutboxQueue(saving, self._url, self._tenant, self._codec, self._queue)
        self._calls: Calls[Any] = self._outbox or self._queue
        self._timeouts = Timeouts[Any](self._timeout_s, self._give_up)
        self._writer: str | None = None
        self._task: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        """Connect now, and raise if that fails. Otherwise the first call connects."""
        self._check_open()
        if self._task is None:
            first = await self._open()
            if self._task is None and not self._closed:
                self._task = asyncio.create_task(self._run(first))
            else:
                await first[0].close()

    async def close(self) -> None:
        """End all views. Calls that are still waiting fail, but an outbox keeps their writes."""
        self._closed = True
        if self._task is not None and not self._task.done():
            self._task.cancel()
            await asyncio.wait([self._task])
        error = RankwireError("unavailable", "the client was closed")
        error.retry = False
        self._timeouts.close()
        self._watches.end_all(None)
        if self._outbox is not None:
            await self._outbox.finish_saving(error)
        self._calls.fail_all(error)

    async def pending(self) -> list[PendingWrite]:
        """Return the writes that wait in the outbox, oldest first, and start to send them."""
        self._ensure_running()
        if self._outbox is None:
            return []
        if not self._outbox.has_owner:
            with suppress(Exception):  # the connection reports a token function that fails
                await self._hello()
        return await self._outbox.pending()

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def call(self, request: Request[A], /) -> A:
        """Send any request. Raises `RankwireError` if it is refused or time runs out."""
        loop = self._ensure_running()
        op, future = OP_OF[type(request)], loop.create_future()
        check_json(message := to_message(request))
        pending = self._calls.add(message, partial(_resolve, future), writes=op.writes)
        self._timeouts.start(pending, loop)
        try:
            result = await future
        except asyncio.CancelledError:
            self._calls.abandon(pending)
            raise
        finally:
            self._timeouts.stop(pending)
        if isinstance(result, RankwireError):
            raise result
        answer: A = answer_decoder(self._codec, op.answer)(result)
        return answer

    def _give_up(self, call: object) -> None:
        silence = RankwireError("unavailable", f"no answer in {self._timeout_s:g} s")
        self._calls.give_up(call, silence)

    async def watch(self, request: Read[A], /) -> AsyncGenerator[A, None]:
        """Yield the answer to a read now, and again after each change.

        A slow loop skips to the latest answer. The view continues after a lost connection, and ends
        when the client is closed.
        """
        self._ensure_running()
        op = OP_OF[type(request)]
        message = to_message(request) | {"op": "subscribe", "to": op.name, "diff": True}
        watch = Watch(message, answer_decoder(self._codec, op.answer))
        self._watches.start(watch)
        try:
            async for answer in watch.latest:
                yield answer
        finally:
            self._watches.stop(watch)

    def _check_open(self) -> asyncio.AbstractEventLoop:
        if self._closed:
            raise RankwireError("bad_request", "this client has been closed; make a new one")
        if (loop := asyncio.get_running_loop()) is not self._loop:
            if self._loop is not None and not self._loop.is_closed():
                raise RuntimeError("a Client serves one event loop; make one for each")
            self._begin(loop)
        return loop

    def _ensure_running(self) -> asyncio.AbstractEventLoop:
        loop = self._check_open()
        if self._task is None:
            if self._outbox is not None and not callable(self._token):
                self._outbox.identify(self._token)
            self._task = loop.create_task(self._run(None))
        return loop

    async def _run(self, opened: tuple[Connection, Terms] | None) -> None:
        loop, failures = asyncio.get_running_loop(), 0
        while True:
            started = loop.time()
            try:
                await self._exchange(*(opened or await self._open()))
            except RankwireError as error:
                if not error.retry:  # the same token would be refused again; a later call may try
                    self._calls.fail_all(error)
                    self._watches.end_all(error)
                    self._task = None
                    return
                self._calls.disconnected(error)
            except Exception as error:
                log.warning("reconnecting after an unexpected failure", exc_info=error)
                self._calls.disconnected(RankwireError("unavailable", repr(error)))
            self._watches.disconnected()
            opened, failures = None, 0 if loop.time() - started > _STEADY_S else failures + 1
            await asyncio.sleep(backoff_s(failures))

    async def _open(self) -> tuple[Connection, Terms]:
        hello = await self._hello()
        connection = await Connection.open(self._url, self._codec, self._timeout_s)
        try:
            async with asyncio.timeout(self._timeout_s):
                await connection.send([self._codec.encode(hello | {"id": 0})])
                [reply] = await connection.receive()
            if reply.error is not None:
                raise from_problem(reply.error)
            return connection, self._accept(reply.ok)
        except BaseException as error:
            await connection.close()
            if isinstance(error, TimeoutError):
                raise RankwireError("unavailable", f"{self._url} did not answer") from None
            raise

    async def _hello(self) -> dict[str, Any]:
        token = self._token() if callable(self._token) else self._token
        if inspect.isawaitable(token):
            token = await asyncio.wait_for(token, self._timeout_s)
        if self._outbox is not None:
            self._outbox.identify(token)
        return to_message(Hello(token, self._tenant, self._client_id, waiting=True))

    def _accept(self, answer: Any) -> Terms:
        welcome: Welcome = answer_decoder(self._codec, Welcome)(answer)
        assert welcome.terms is not None
        if self._writer not in (None, welcome.terms.writer):
            raise someone_else()
        if self._outbox is not None:
            self._outbox.note_hello(welcome.role, welcome.terms)
        self._writer = welcome.terms.writer
        return welcome.terms

    async def _exchange(self, connection: Connection, terms: Terms) -> None:
        """Send and receive until the connection fails. Then raise the cause."""
        self._watches.connected()
        jobs = [self._send(connection, terms), self._receive(connection), self._renew(terms)]
        if self._outbox is not None:
            jobs.append(self._outbox.serve_connection())
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await connection.close()

    async def _send(self, connection: Connection, terms: Terms) -> None:
        while True:
            self._queue.sendable.clear()
            if frame := self._queue.take_frame(terms):
                await connection.send(frame)
            else:
                await self._queue.sendable.wait()

    async def _receive(self, connection: Connection) -> None:
        while True:
            for message in await connection.receive():
                if message.view is not None:
                    self._watches.receive(message.view, message)
                elif message.id is not None:
                    result = message.ok if message.error is None else from_problem(message.error)
                    self._queue.answer(message.id, result)
                elif message.waiting is not None:
                    self._queue.note_waiting(message.waiting)
                elif message.error is not None:  # about a whole frame, which will get no answers
                    raise RankwireError("unavailable", message.error.message)

    async def _renew(self, terms: Terms) -> None:
        """If this never succeeds, the server closes the socket, and connecting asks again."""
        if not callable(self._token):
            return
        while terms.expires_in_ms is not None:
            await asyncio.sleep(max(0.1, _RENEW_AT * terms.expires_in_ms / 1000))
            for failures in count():
                try:
                    answer: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
                    self._queue.add(await self._hello(), answer.set_result, local=True)
                    if isinstance(result := await asyncio.shield(answer), RankwireError):
                        raise result
                    terms = self._accept(result)
                    break
                except Exception as error:
                    log.warning("renewing the token failed: %r", error)
                    await asyncio.sleep(backoff_s(failures))
