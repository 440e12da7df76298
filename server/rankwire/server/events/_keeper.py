"""The events in a tenant's log that name a player."""

from collections.abc import AsyncIterator, Callable
from functools import partial

from msgspec import msgpack

from rankwire.protocol._people import redacted

from ..runtime import Caller, Editor, Finding, Row, Runtime, Trace, under
from ._log import Log, about_space, events_space

_EVENTS_AT_ONCE = 16  # each may be as large as a page


class EventKeeper:
    def __init__(self, runtime: Runtime, find: Callable[[Caller], Log]) -> None:
        self._runtime = runtime
        self._find = find

    async def export(self, trace: Trace, start: bytes) -> AsyncIterator[Finding | bytes]:
        async for events, pointers in self._events(trace, start):
            found = await self._runtime.reader.get_each(events)
            for (_, bookmark), stored in zip(pointers, found, strict=True):
                if stored is not None:
                    event = msgpack.decode(stored)
                    own = redacted(event["data"], lambda other: other != trace.player)
                    yield bookmark  # for each, since older ones may be trimmed between pages
                    yield "events", event | {"data": own}

    async def rename(self, trace: Trace, name: str) -> None:
        """An event is the same however often it is delivered."""

    async def erase(self, trace: Trace) -> None:
        editor = Editor(self._runtime, trace.address, self._find)
        async for events, pointers in self._events(trace):
            await editor.edit(events, partial(_without, trace.player))
            await editor.delete(pointers)

    async def _events(
        self, trace: Trace, start: bytes = b""
    ) -> AsyncIterator[tuple[list[Row], list[Row]]]:
        events, about = events_space(trace.tenant), about_space(trace.tenant)
        first, end = under(trace.key)
        async for keys in self._runtime.reader.rows(about, max(first, start), end, _EVENTS_AT_ONCE):
            yield [(events, key[-8:]) for key in keys], [(about, key) for key in keys]


def _without(player: str, stored: bytes) -> bytes:
    event = msgpack.decode(stored)
    return msgpack.encode(event | {"data": redacted(event["data"], player.__eq__)})
