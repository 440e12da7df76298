"""The client for code without an event loop."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine, Generator
from functools import partial
from typing import Any, Literal, Self, TypeVar

from rankwire.protocol import Methods, RankwireError, Read, Request

from ._client import Client
from ._outbox import Outbox, PendingWrite

A = TypeVar("A")

_after_fork = threading.Lock()
_inherited: list[object] = []  # never finalised, which would disturb the parent's sockets


class BlockingClient(Methods):
    """Runs a `Client` on its own thread. Threads can share it, and their calls are batched."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:7400",
        *,
        token: str | Callable[[], str] | None = None,
        tenant: str | None = None,
        timeout: float = 10,
        codec: Literal["msgpack", "json"] = "msgpack",
        outbox: Outbox | str | os.PathLike[str] | None = None,
    ) -> None:
        self._new_client = partial(
            Client,
            url,
            token=partial(asyncio.to_thread, token) if callable(token) else token,
            tenant=tenant,
            timeout=timeout,
            codec=codec,
            outbox=outbox,
        )
        self._closed = False
        self._begin()

    def _begin(self) -> None:
        self._client = self._new_client()
        self._closing = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="rankwire", daemon=True)
        self._thread.start()
        self._pid = os.getpid()

    def _current(self) -> Client:
        """Return the client for this process.

        After a fork, start a new one: the child has lost the thread, and must not use its parent's
        write numbers.
        """
        if self._pid != os.getpid() and not self._closed:
            with _after_fork:
                if self._pid != os.getpid():
                    _inherited.append((self._client, self._loop))
                    self._begin()
        return self._client

    def connect(self) -> None:
        """Connect now, and raise if that fails. Otherwise the first call connects."""
        self._wait(self._current().connect())

    def close(self) -> None:
        self._current()
        with self._closing:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def __enter__(self) -> Self:
        try:
            self.connect()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, request: Request[A], /) -> A:
        """Send any request. Raises `RankwireError` if it is refused or time runs out."""
        return self._wait(self._current().call(request))

    def pending(self) -> list[PendingWrite]:
        """Return the writes that wait in the outbox, oldest first, and start to send them."""
        return self._wait(self._current().pending())

    def watch(self, request: Read[A], /) -> Generator[A, None, None]:
        """Yield the answer to a read now, and after each change, until the client is closed."""
        view = self._current().watch(request)

        async def advance() -> A | None:
            return await anext(view, None)

        # Dropping `view` ends it: the loop finalises the generators that it has run.
        while not self._closed and (answer := self._wait(advance())) is not None:
            yield answer

    def _wait(self, work: Coroutine[Any, Any, A]) -> A:
        with self._closing:
            if self._closed:
                work.close()
                raise RankwireError("bad_request", "this client has been closed; make a new one")
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    async def _shut_down(self) -> None:
        await self._client.close()
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others)
        await self._loop.shutdown_asyncgens()
