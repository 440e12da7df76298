"""ExportItem and changing everything that is stored about one player.

A feature that stores something about a player calls `Group.index_player` in the same commit. It
also declares a `PlayerData` object, which can export, rename and erase that data.
"""

from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, cast

from msgspec import Raw, msgpack

from rankwire.protocol import RankwireError, redacted

from ...store import StoreError
from ..basics import Address, Row, chunks, kind_and_name, partition_of, split
from ..calls import Call, Caller
from ._actors import Cell
from ._group import Group, Host, StepRunner
from ._receipts import (
    ERASED,
    WRITTEN_AT,
    ClientReceipts,
    Numbered,
    about_key,
    decode_keyed,
    decode_window,
    receipts_space,
    slot_keys,
)

_ROWS_A_COMMIT = 128

Change = Callable[[bytes], bytes | None]  # from a row's value to its new one, or None to delete it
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
        """Until the group has finished any long step that it has begun."""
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
        """Those of the rows that exist."""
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
    """The values are exact only if this runs on the spot. False if it has had to wait."""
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


class ReceiptPlayerData(PlayerData):
    """Its traces are not stored. There is one for each partition, named by the number."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def partition(self, ref: DataRef) -> int:
        return int(ref.name)

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem | bytes]:
        async for partition, row, name, _, writer in self._find(ref, start):
            yield row
            keys = slot_keys(name) if writer else [name]
            for stored in filter(
                None, await self._host.reader.get(receipts_space(partition), keys)
            ):
                for answer in _answers_about(ref.player, stored[WRITTEN_AT.size :], bool(writer)):
                    own = redacted(msgpack.decode(answer), lambda other: other != ref.player)
                    yield "receipts", {"at": WRITTEN_AT.unpack_from(stored)[0], "answer": own}

    async def erase(self, ref: DataRef) -> None:
        """A repeat of those writes is then `erased`, and still does nothing."""
        host, player, failures = self._host, ref.player, self._host.journal.failures
        is_staged = False
        async for partition, row, name, address, writer in self._find(ref):
            space, keys = receipts_space(partition), slot_keys(name) if writer else [name]
            values = await host.reader.get(space, keys, partition)
            host.journal.check_writable()
            changes = host.journal.effects(partition).spaces.setdefault(space, {})
            changes[row] = None
            for key, stored in zip(keys, values, strict=True):
                if stored is not None:
                    changes[key] = (_window_without if writer else _keyed_without)(player, stored)
            if (group := host.groups.get(cast(Address, tuple(split(address))))) is not None:
                _forget(group, player, name, writer, changes.get(name))
            is_staged = True
        if is_staged:
            await host.journal.flush()
            if host.journal.failures != failures:
                raise StoreError("a commit has failed")

    async def _find(
        self, ref: DataRef, start: bytes = b""
    ) -> AsyncIterator[tuple[int, bytes, bytes, bytes, bytes]]:
        """The partition, the ref's key, the receipt's name, its group, and any window's key."""
        partition, prefix = int(ref.name), about_key(ref.tenant, ref.player, b"")
        pages = self._host.reader.pages(
            receipts_space(partition), max(prefix, start), prefix[:-1] + b"\1"
        )
        async for page in pages:
            for key, stored in page.items():
                address, writer = msgpack.decode(stored[WRITTEN_AT.size :])
                yield partition, key, key.removeprefix(prefix), address, writer


def _answers_about(player: str, stored: bytes, is_window: bool) -> list[Raw]:
    if not is_window:
        _, answer, about = decode_keyed(stored)
        return [answer] if player in about else []
    return [answer for _, answer, _, about in decode_window(stored)[1].values() if player in about]


def _keyed_without(player: str, stored: bytes) -> bytes:
    fingerprint, _, about = decode_keyed(stored[WRITTEN_AT.size :])
    blanked = stored[: WRITTEN_AT.size] + msgpack.encode((fingerprint, ERASED, ()))
    return blanked if player in about else stored  # it may have expired, and its key be in use anew


def _window_without(player: str, stored: bytes) -> bytes:
    mark, receipts = decode_window(stored[WRITTEN_AT.size :])
    _blank(player, receipts)
    return stored[: WRITTEN_AT.size] + msgpack.encode((mark, receipts))


def _blank(player: str, receipts: dict[int, Numbered]) -> None:
    for seq, (fingerprint, _, _, about) in receipts.items():
        if player in about:
            receipts[seq] = fingerprint, ERASED, True, ()


def _forget(group: Any, player: str, name: bytes, writer: bytes, blanked: bytes | None) -> None:
    if isinstance(window := group.actors.get(writer), ClientReceipts):
        for receipts in window.receipts():
            _blank(player, receipts)
    elif not writer and group.keyed_receipts is not None:
        group.keyed_receipts.note_edit(b"", name, b"", blanked)
