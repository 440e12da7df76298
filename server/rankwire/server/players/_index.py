"""Following a player's refs, each on the node that owns what it points to."""

from collections.abc import AsyncIterator, Mapping
from typing import NamedTuple

from msgspec import msgpack

from ..runtime import (
    ALL_PARTITIONS,
    DataRef,
    ExportItem,
    Host,
    PlayerData,
    Procedures,
    player_index_space,
    split,
    stored_name,
    under,
)


class ExportPosition(NamedTuple):
    """Of a item in a ref: so many after one of its keeper's bookmarks."""

    bookmark: bytes = b""
    behind: int = 0


class PlayerIndex:
    def __init__(self, host: Host, procedures: Procedures, kinds: Mapping[str, PlayerData]) -> None:
        self._host = host
        self._kinds = kinds
        at_owner = procedures.at_owner
        self.rename = at_owner("rename by trace", self._rename, self._partition)
        self.erase = at_owner("erase by trace", self._erase, self._partition)
        self._export_page = at_owner("export by trace", self._page, self._partition)

    async def refs(self, tenant: str, player: bytes, start: bytes = b"") -> AsyncIterator[DataRef]:
        first, end = under(player)
        bounds = player_index_space(tenant.encode(), player), first + start, end
        async for page in (await self._host.reader.across_nodes(*bounds)).pages(*bounds):
            for key in page:
                yield DataRef(tenant, *split(key))

    def implied_refs(self, tenant: str, player: bytes) -> list[DataRef]:
        """Those that everyone has, and that are not stored: of the logs and the receipts."""
        places = [("events", ""), ("audit", ""), *(("receipts", str(p)) for p in ALL_PARTITIONS)]
        return [DataRef(tenant, player.decode(), stored_name(*place)) for place in places]

    async def export(self, ref: DataRef) -> AsyncIterator[ExportItem]:
        async for _, item in self.export_from(ref, ExportPosition()):
            yield item

    async def export_from(
        self, ref: DataRef, start: ExportPosition
    ) -> AsyncIterator[tuple[ExportPosition, ExportItem]]:
        resume: ExportPosition | None = start
        while resume is not None:
            page, resume = await self._export_page(ref, resume)
            for each in page:
                yield each

    async def _page(
        self, ref: DataRef, start: ExportPosition
    ) -> tuple[list[tuple[ExportPosition, ExportItem]], ExportPosition | None]:
        page: list[tuple[ExportPosition, ExportItem]] = []
        place, room_bytes = ExportPosition(start.bookmark), self._host.limits.page_bytes
        async for found in self._kinds[ref.kind].export(ref, start.bookmark):
            if isinstance(found, bytes):
                place = ExportPosition(found)
                continue
            if place >= start:
                if room_bytes <= 0:
                    return page, place
                page.append((place, found))
                room_bytes -= len(msgpack.encode(found))
            place = ExportPosition(place.bookmark, place.behind + 1)
        return page, None

    async def _rename(self, ref: DataRef, name: str) -> None:
        await self._kinds[ref.kind].rename(ref, name)

    async def _erase(self, ref: DataRef) -> None:
        await self._kinds[ref.kind].erase(ref)

    async def note_moderation(self, tenant: str, player: bytes) -> None:
        async for ref in self.refs(tenant, player):
            await self._kinds[ref.kind].note_moderation(ref)

    def _partition(self, ref: DataRef, *_: object) -> int:
        return self._kinds[ref.kind].partition(ref)
