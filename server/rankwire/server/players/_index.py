"""Follows the player index to each place where a player has data."""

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
    Sighting,
    join,
    player_index_space,
    split,
    stored_name,
    under,
)


class ExportPosition(NamedTuple):
    """Points to the item that is `offset` items after a bookmark of `PlayerData.export`."""

    bookmark: bytes = b""
    offset: int = 0


START = ExportPosition()
_Exported = tuple[ExportPosition, ExportItem]


class PlayerIndex:
    """Finds a player's data, and exports, renames or erases it on the node that owns it."""

    def __init__(self, host: Host, procedures: Procedures, kinds: Mapping[str, PlayerData]) -> None:
        self._host = host
        self._kinds = kinds
        at_owner = procedures.at_owner
        self.rename = at_owner("rename player data", self._rename, self._partition)
        self.erase = at_owner("erase player data", self._erase, self._partition)
        self.sightings = at_owner("read sightings", self._sightings, self._partition)
        self._export_page = at_owner("export player data", self._page, self._partition)

    async def refs(self, tenant: str, player: bytes, start: bytes = b"") -> AsyncIterator[DataRef]:
        first, end = under(player)
        bounds = player_index_space(tenant.encode(), player), first + start, end
        async for page in (await self._host.reader.across_nodes(*bounds)).pages(*bounds):
            for key in page:
                yield DataRef(tenant, *split(key))

    def implied_refs(self, tenant: str, player: bytes) -> list[DataRef]:
        """Return the refs to the places that every player has. None of them is stored."""
        places = [("events", ""), ("audit", ""), *(("receipts", str(p)) for p in ALL_PARTITIONS)]
        places.append(("directory", ""))
        return [DataRef(tenant, player.decode(), stored_name(*place)) for place in places]

    async def all_refs(
        self, tenant: str, player: bytes, start: bytes
    ) -> AsyncIterator[tuple[bytes, DataRef]]:
        """Yield the stored refs and then the implied ones, each with a key to resume from."""
        async for ref in self.refs(tenant, player, start):
            yield join(*ref[2:]), ref
        for number, ref in enumerate(self.implied_refs(tenant, player)):
            if (key := bytes([0xFF, number])) >= start:  # this sorts after any stored ref
                yield key, ref

    async def export(self, ref: DataRef, start: ExportPosition = START) -> AsyncIterator[_Exported]:
        resume: ExportPosition | None = start
        while resume is not None:
            page, resume = await self._export_page(ref, resume)
            for each in page:
                yield each

    async def _page(
        self, ref: DataRef, start: ExportPosition
    ) -> tuple[list[_Exported], ExportPosition | None]:
        page: list[_Exported] = []
        position, room_bytes = ExportPosition(start.bookmark), self._host.limits.page_bytes
        async for found in self._kinds[ref.kind].export(ref, start.bookmark):
            if isinstance(found, bytes):
                position = ExportPosition(found)
                continue
            if position >= start:
                if room_bytes <= 0:
                    return page, position
                page.append((position, found))
                room_bytes -= len(msgpack.encode(found))
            position = ExportPosition(position.bookmark, position.offset + 1)
        return page, None

    async def _rename(self, ref: DataRef, name: str) -> None:
        await self._kinds[ref.kind].rename(ref, name)

    async def _sightings(self, ref: DataRef) -> list[Sighting]:
        return await self._kinds[ref.kind].sightings(ref)

    async def _erase(self, ref: DataRef) -> None:
        await self._kinds[ref.kind].erase(ref)

    async def note_moderation(self, tenant: str, player: bytes) -> None:
        async for ref in self.refs(tenant, player):
            await self._kinds[ref.kind].note_moderation(ref)

    def _partition(self, ref: DataRef, *_: object) -> int:
        return self._kinds[ref.kind].partition(ref)
