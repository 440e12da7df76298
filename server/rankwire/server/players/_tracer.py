"""Following a player's traces, each on the node that owns what it points to."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from msgspec import msgpack

from ..boards._directory import Directory
from ..runtime import (
    ALL_PARTITIONS,
    Finding,
    ReceiptKeeper,
    Trace,
    partition_of,
    split,
    stored_name,
    traces_space,
    under,
)


class Place(NamedTuple):
    """Of a finding in a trace: so many after one of its keeper's bookmarks."""

    bookmark: bytes = b""
    behind: int = 0


class Tracer:
    def __init__(self, boards: Directory) -> None:
        self._boards = boards
        self._runtime = runtime = boards.runtime
        runtime.keepers["receipts"] = ReceiptKeeper(runtime)
        at_owner = runtime.procedures.at_owner
        self.rename = at_owner("rename by trace", self._rename, self._partition)
        self.erase = at_owner("erase by trace", self._erase, self._partition)
        self._export_page = at_owner("export by trace", self._page, self._partition)

    async def traces(self, tenant: str, player: bytes, start: bytes = b"") -> AsyncIterator[Trace]:
        first, end = under(player)
        bounds = traces_space(tenant.encode(), player), first + start, end
        async for page in (await self._runtime.wide(*bounds)).rows(*bounds):
            for key in page:
                yield Trace(tenant, *split(key))

    def last_traces(self, tenant: str, player: bytes) -> list[Trace]:
        """Those that everyone has, and that are not stored: of the logs and the receipts."""
        places = [("events", ""), ("audit", ""), *(("receipts", str(p)) for p in ALL_PARTITIONS)]
        return [Trace(tenant, player.decode(), stored_name(*place)) for place in places]

    async def export(self, trace: Trace) -> AsyncIterator[Finding]:
        async for _, finding in self.export_from(trace, Place()):
            yield finding

    async def export_from(self, trace: Trace, start: Place) -> AsyncIterator[tuple[Place, Finding]]:
        resume: Place | None = start
        while resume is not None:
            page, resume = await self._export_page(trace, resume)
            for each in page:
                yield each

    async def _page(
        self, trace: Trace, start: Place
    ) -> tuple[list[tuple[Place, Finding]], Place | None]:
        page: list[tuple[Place, Finding]] = []
        place, room_bytes = Place(start.bookmark), self._runtime.limits.page_bytes
        async for found in self._runtime.keepers[trace.kind].export(trace, start.bookmark):
            if isinstance(found, bytes):
                place = Place(found)
                continue
            if place >= start:
                if room_bytes <= 0:
                    return page, place
                page.append((place, found))
                room_bytes -= len(msgpack.encode(found))
            place = Place(place.bookmark, place.behind + 1)
        return page, None

    async def _rename(self, trace: Trace, name: str) -> None:
        await self._runtime.keepers[trace.kind].rename(trace, name)

    async def _erase(self, trace: Trace) -> None:
        await self._runtime.keepers[trace.kind].erase(trace)

    def _partition(self, trace: Trace, *_: object) -> int:
        if trace.kind == "board":
            return self._boards.partition_of(trace.tenant, trace.name)
        return int(trace.name) if trace.kind == "receipts" else partition_of(trace.address)
