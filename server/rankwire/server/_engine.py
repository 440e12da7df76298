"""`Engine` runs Rankwire in the caller's own process, without a network port."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any, Self, TypeVar

from rankwire.protocol import Latest, Methods, RankwireError, Read, Request, parse, to_message

from .assembly import start_runtime
from .config import ConfigSource, load_config
from .runtime import (
    DEFAULT_TENANT,
    ROOT,
    TENANT_LENGTH_MAX,
    Caller,
    Clock,
    Runtime,
    Session,
    Subscriptions,
    SystemClock,
    Update,
    check_name,
)
from .store import MemoryStore, Store, store_at

A = TypeVar("A")


class Tenant(Methods):
    """Sends ops as an admin of one tenant."""

    def __init__(self, engine: "Engine", name: str) -> None:
        check_name("tenant", name, TENANT_LENGTH_MAX)
        self._engine = engine
        self._session = Session(Caller("admin", name, ROOT))

    async def call(self, request: Request[A], /) -> A:
        """Return the answer, or raise `RankwireError`. A request is never retried."""
        runtime = self._engine._running()
        answer: A = await runtime.dispatcher.ask(self._session, parse(to_message(request)))
        return answer

    async def watch(self, request: Read[A], /) -> AsyncGenerator[A, None]:
        """Yield the answer to a read now, and again after each change, until the engine closes."""
        checked = parse(to_message(request))
        if not isinstance(checked, Read):
            raise RankwireError("bad_request", "only a read, such as Top, can be watched")
        sink = _Sink()
        subscriptions = Subscriptions(self._engine._running().views, self._session, sink)
        self._engine._sinks.add(sink)
        try:
            subscriptions.subscribe(checked, False, sink.begin)
            async for answer in sink.latest:
                yield answer
        finally:
            subscriptions.close()
            self._engine._sinks.discard(sink)


class Engine(Tenant):
    """Runs Rankwire in your own process: `async with Engine(config) as engine`.

    `config` is the path of a TOML file, or the same data as a dict. `store` is a URL or a store,
    and the default is memory. `hooks` is a module or any object with the hook functions. Use an
    engine from one event loop only. Its own methods act in the default tenant.
    """

    def __init__(
        self,
        config: ConfigSource = None,
        *,
        store: Store | str | None = None,
        clock: Clock | None = None,
        hooks: object = None,
    ) -> None:
        super().__init__(self, DEFAULT_TENANT)
        self._config = load_config(config, hooks)
        self._store = store_at(store) if isinstance(store, str) else store or MemoryStore()
        self._clock = clock or SystemClock()
        self._runtime: Runtime | None = None
        self._sinks: set[_Sink] = set()

    def tenant(self, name: str) -> Tenant:
        return Tenant(self, name)

    async def start(self) -> None:
        if self._runtime is None:
            self._runtime = await start_runtime(self._config, self._store, self._clock)

    async def close(self) -> None:
        """Finish the requests already made, then release the store."""
        if (runtime := self._runtime) is not None:
            self._runtime = None
            await asyncio.shield(runtime.close())
            for sink in self._sinks:
                sink.latest.end()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _running(self) -> Runtime:
        if self._runtime is None:
            raise RankwireError("unavailable", "the engine is not running; use it in `async with`")
        return self._runtime


class _Sink:
    congested = False

    def __init__(self) -> None:
        self.latest: Latest[Any] = Latest()

    def begin(self, result: Any) -> None:
        if isinstance(result, RankwireError):
            self.latest.end(result)
        else:
            self.latest.set(getattr(result, "data", None))

    def push(self, update: Update) -> None:
        self.latest.set(update.push.data)

    def end_view(self, view_id: str, error: RankwireError) -> None:
        self.latest.end(error)
