"""A numbered log: entries get the numbers 1, 2, 3... in the commit that adds them.

No number is skipped, so a reader can resume from one without missing an entry. A tenant has two
such logs, each in a group of its own: its events and its audit log.

| Space | Key | Value |
|---|---|---|
| the log's catalog | tenant | `LogExtent` |
| name of the log, tenant | number | an entry |
| name of the log + " about", tenant | player, number | nothing: that entry names the player |
"""

from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from typing import Any, ClassVar

from msgspec import Struct, msgpack

from .basics import int_key, join, under
from .calls import Caller
from .groups import DataRef, ExportItem, Group, Host, PlayerData, RowEditor, StateCell

_ENTRIES_A_READ = 16  # one entry may be as large as a page


class LogExtent(Struct):
    first: int = 1
    last: int = 0


class NumberedLog(PlayerData):
    """Subclass it to say how an entry is exported, and what remains of it after an erasure."""

    name: ClassVar[str]  # names the log's spaces, and the kind of its group
    catalog: ClassVar[bytes]
    newest_first: ClassVar[bool] = False  # the order of its keys

    def __init__(self, host: Host, find: Callable[[Caller, str], Group]) -> None:
        self._host = host
        self._find = find

    def exported(self, stored: bytes, player: str) -> dict[str, Any]:
        """Return an entry for a player's export, without the other players that it names."""
        raise NotImplementedError

    def without(self, player: str, stored: bytes) -> bytes:
        raise NotImplementedError

    @classmethod
    def space(cls, tenant: str) -> bytes:
        return join(cls.name, tenant)

    @classmethod
    def index_space(cls, tenant: str) -> bytes:
        return join(f"{cls.name} about", tenant)

    @classmethod
    def key(cls, number: int) -> bytes:
        return int_key(-number if cls.newest_first else number)

    @classmethod
    def append(
        cls, extent: StateCell[Any], make_entry: Callable[[int], object], players: Iterable[str]
    ) -> None:
        """Stage an entry. `make_entry` gets its number. The caller must then save `extent`."""
        extent.state.last += 1
        tenant, key = extent.group.tenant, cls.key(extent.state.last)
        extent.put(cls.space(tenant), key, msgpack.encode(make_entry(extent.state.last)))
        for player in players:
            extent.put(cls.index_space(tenant), join(player, "") + key, b"")

    async def entries_about(
        self, tenant: str, player: bytes, start: bytes = b""
    ) -> AsyncIterator[dict[bytes, bytes]]:
        """Yield pages of the entries that name a player, beginning at the key `start`."""
        async for keys in self._keys_about(tenant, player, start):
            found = zip(keys, await self._host.reader.get(self.space(tenant), keys), strict=True)
            yield {key: stored for key, stored in found if stored is not None}

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem | bytes]:
        async for page in self.entries_about(ref.tenant, ref.key, start):
            for key, stored in page.items():
                yield key  # bookmark every entry, because old ones may expire between pages
                yield self.name, self.exported(stored, ref.player)

    async def erase(self, ref: DataRef) -> None:
        editor = RowEditor(self._host, ref.address, self._find)
        space, index = self.space(ref.tenant), self.index_space(ref.tenant)
        async for keys in self._keys_about(ref.tenant, ref.key, b""):
            await editor.edit([(space, key) for key in keys], partial(self.without, ref.player))
            await editor.delete([(index, join(ref.player, "") + key) for key in keys])

    async def _keys_about(
        self, tenant: str, player: bytes, start: bytes
    ) -> AsyncIterator[list[bytes]]:
        index, (prefix, end) = self.index_space(tenant), under(player)
        async for page in self._host.reader.pages(index, prefix + start, end, _ENTRIES_A_READ):
            yield [key.removeprefix(prefix) for key in page]
