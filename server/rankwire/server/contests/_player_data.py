"""This module exports, renames and erases a player's rows of one list and its summary."""

from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Any

from msgspec import msgpack, to_builtins
from msgspec.structs import asdict, replace

from rankwire.protocol import Summary

from ..ranking import StoredRecord, without_total
from ..runtime import (
    Caller,
    DataRef,
    ExportItem,
    Host,
    PlayerData,
    Row,
    RowEditor,
    Sighting,
    erased_digest,
    int_key,
    join,
    stored_name,
)
from ._calendar import Season
from ._catalog import BOARD_CATALOG, BoardHeader, read_board_header
from ._contest import Contest
from ._spaces import (
    REF_SLOTS,
    StoredRef,
    entrants_space,
    history_space,
    kept_rows,
    list_space,
    ref_key,
    refs_space,
    seats_space,
)


class ListPlayerData(PlayerData):
    def __init__(self, host: Host, find: Callable[[Caller, str], Contest]) -> None:
        self._host = host
        self._find = find
        self._reader = host.reader

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem]:
        header = await self._header(ref)
        is_exact = header is not None and header.signature["score"] == "int64"
        board = None if header is None else header.rules_of
        where = {"board": board, ref.kind: ref.name, "season": ref.season, "scope": ref.scope}

        def found(fields: dict[str, Any]) -> dict[str, Any]:
            return where | fields | ({"score": str(fields["score"])} if is_exact else {})

        packed, seat, entrant, *slots = await self._reader.get_each(_rows(ref))
        if packed is not None:
            yield "records", found(asdict(without_total(StoredRecord(packed).record)))
        for kept in filter(None, await self._reader.get_each(_kept_rows(ref))):
            yield "earlier_records", found(asdict(without_total(StoredRecord(kept).record)))
        for slot in filter(None, slots):
            yield "submissions", found(asdict(msgpack.decode(slot, type=StoredRef)))
        if seat is not None or entrant is not None:
            yield "seats", where | ({} if seat is None else {"bucket": int.from_bytes(seat)})
        for summary in filter(None, await self._reader.get_each(await self._summary_rows(ref))):
            for entry in msgpack.decode(summary, type=Summary).entries:
                if entry.player == ref.player:
                    yield "summaries", where | to_builtins(entry)

    async def sightings(self, ref: DataRef) -> list[Sighting]:
        space = list_space(ref.tenant, ref.stored_name, ref.season, ref.scope)
        rows = filter(None, await self._reader.get(space, [ref.key]))
        records = (StoredRecord(row).record for row in rows)
        return [Sighting(ref.player, record.updated_at, record.name) for record in records]

    async def rename(self, ref: DataRef, name: str) -> None:
        editor = RowEditor(self._host, ref.address, self._find)
        records = [_rows(ref)[0], *_kept_rows(ref)]
        await editor.edit(records, partial(_renamed, name))
        await editor.edit(await self._summary_rows(ref), partial(_revised, ref.player, name))

    async def erase(self, ref: DataRef) -> None:
        editor = RowEditor(self._host, ref.address, self._find)
        space, _ = entrant = _rows(ref)[2]
        if await self._summary_rows(ref) and await self._reader.get_each([entrant]) != [None]:
            # Leave an anonymous row, so that a closed season keeps its count of entrants.
            key = self._host.dispatcher.moderation.of(ref.tenant).digest_key
            await editor.add(space, b"\1" + erased_digest(key, ref.key), b"")
        await editor.delete([*_rows(ref), *_kept_rows(ref)])
        if not (ref.season or ref.scope):
            header = BOARD_CATALOG, join(ref.tenant, ref.stored_name)
            await editor.edit([header], partial(_without_founder, ref.player))
        await editor.edit(await self._summary_rows(ref), partial(_revised, ref.player, None))

    async def _header(self, ref: DataRef) -> BoardHeader | None:
        [stored] = await self._reader.get(BOARD_CATALOG, [join(ref.tenant, ref.stored_name)])
        return read_board_header(stored)

    async def _summary_rows(self, ref: DataRef) -> list[Row]:
        tenant, board = ref.tenant, ref.stored_name
        parent = header.parent if (header := await self._header(ref)) else None
        register = join("closed", tenant, board if parent is None else stored_name(*parent))
        [closed] = await self._reader.get(register, [ref.season.encode()])
        if not closed:
            return []
        number, _ = msgpack.decode(closed, type=tuple[int, Season])
        return [(history_space(tenant, board, ref.scope), int_key(-number))]


def _rows(ref: DataRef) -> list[Row]:
    space, player = list_space(ref.tenant, ref.stored_name, ref.season, ref.scope), ref.key
    slots = [(refs_space(space), ref_key(player, slot)) for slot in range(REF_SLOTS)]
    return [(space, player), (seats_space(space), player), (entrants_space(space), player), *slots]


def _kept_rows(ref: DataRef) -> Sequence[Row]:
    space = list_space(ref.tenant, ref.stored_name, "", ref.scope)
    return () if ref.season else kept_rows(space, ref.key)


def _renamed(name: str, row: bytes) -> bytes:
    stored = StoredRecord(row)
    return stored.with_record(replace(stored.record, name=name))


def _without_founder(player: str, stored: bytes) -> bytes:
    header = msgpack.decode(stored, type=BoardHeader)
    return msgpack.encode(replace(header, founder=None)) if header.founder == player else stored


def _revised(player: str, name: str | None, stored: bytes) -> bytes:
    """Return a summary with the player renamed, or without the player if `name` is None."""
    summary = msgpack.decode(stored, type=Summary)
    kept = (each for each in summary.entries if name is not None or each.player != player)
    entries = [replace(each, name=name) if each.player == player else each for each in kept]
    return msgpack.encode(replace(summary, entries=entries))
