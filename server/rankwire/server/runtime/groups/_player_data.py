"""Exporting, renaming and erasing everything that is stored about one player.

A feature that stores something about a player calls `Group.index_player` in the same commit. It
also declares a `PlayerData` object, which can export, rename and erase that data.
"""

from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from rankwire.protocol import RankwireError

from ..basics import Address, Row, chunks, kind_and_name, partition_of
from ..calls import Call, Caller
from ._actors import Cell
from ._group import Group, Host, StepRunner
from ._reports import Sighting

_ROWS_A_COMMIT = 128

Change = Callable[[bytes], bytes | None]  # returns a row's new value, or None to delete the row
ExportItem = tuple[str, dict[str, Any]]  # a kind of data, and one item of it


class DataRef(NamedTuple):
    """An entry of the player index: a place where a player has data. It may outlive that data."""

    tenant: str
    player: str
    stored_name: str = ""
    season: str = ""
    scope: str = ""

    @property
    def kind(self) -> str:
        return kind_and_name(self.stored_name)[0]

    @property
    def name(self) -> str:
        return kind_and_name(self.stored_name)[1]

    @property
    def address(self) -> Address:
        return self.kind, self.tenant, self.name

    @property
    def key(self) -> bytes:
        return self.player.encode()


class PlayerData:
    """Exports, renames and erases what one kind of group stores about a player.

    `export`, `rename` and `erase` run on the node that owns `partition`. Each may be interrupted
    and repeated. Each must work even if the config no longer has the board or other group.
    """

    def partition(self, ref: DataRef) -> int:
        return partition_of(ref.address)

    def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem | bytes]:
        """Yield the items. If there can be many, yield rising bookmarks between them.

        `start` is empty, or a bookmark to continue from.
        """
        raise NotImplementedError

    async def sightings(self, ref: DataRef) -> list[Sighting]:
        """Return the names in the data, and at least its earliest and its latest time."""
        return []

    async def rename(self, ref: DataRef, name: str) -> None:
        """By default nothing changes, which is right for logs and for data without names."""

    async def erase(self, ref: DataRef) -> None:
        raise NotImplementedError

    async def note_moderation(self, ref: DataRef) -> None:
        """The player's bans may have changed. Most groups notice that when they are next used."""


class RowEditor(StepRunner[Group]):
    """Changes a few stored rows of a group, without loading the actors that own them."""

    def __init__(self, host: Host, address: Address, find: Callable[[Caller, str], Group]) -> None:
        def find_or_stand_in(caller: Caller) -> Group:
            try:
                return find(caller, address[2])
            except RankwireError:  # the config has dropped it, so nobody else touches its rows
                partition = partition_of(address)
                stand_in = "stand-in", caller.tenant, str(partition)
                group: Group = host.groups.get(stand_in) or Group(host, stand_in)
                group.partition = partition
                return group

        super().__init__(host, address[1], find_or_stand_in)

    async def wait(self) -> None:
        """Wait until the group has finished any long task that an edit would disturb."""
        await self(lambda group, call: group.before_edit(call))

    async def delete(self, rows: Iterable[Row]) -> None:
        await self.edit(rows, lambda _: None)

    async def add(self, space: bytes, key: bytes, value: bytes) -> None:
        def add(group: Group, call: Call) -> None:
            if (owner := group.owner_of(space)) is not None:
                group.need(call, type(owner), owner.key).note_edit(space, key, b"", value)
            group.stage_for_loads().put(space, key, value)

        await self(add)

    async def edit(self, rows: Iterable[Row], change: Change) -> None:
        """Apply `change` to each of the rows that exists."""
        for some in chunks(rows, _ROWS_A_COMMIT):
            is_done = False
            while not is_done:
                partition = self.locate(Caller("admin", self.tenant)).partition
                values = await self.host.reader.get_each(some, partition)
                is_done = not any(each is not None for each in values) or await self(
                    partial(_edit, some, values, change)
                )


def _edit(
    rows: list[Row], values: list[bytes | None], change: Change, group: Group, call: Call
) -> bool:
    """Stage the changes. Returns False if the call had to wait, because `values` may be stale."""
    group.before_edit(call)
    owners = [
        group.owner_of(space) or group.actors.get(Cell.key_of(space, key)) for space, key in rows
    ]
    for owner in filter(None, owners):
        group.need(call, type(owner), owner.key)
    if call.pins is not None:
        return False
    for (space, key), owner, old in zip(rows, owners, values, strict=True):
        if old is not None and (new := change(old)) != old:
            group.stage_for_loads().put(space, key, new)
            if owner is not None:
                owner.note_edit(space, key, old, new)
    group.after_edit()
    return True
