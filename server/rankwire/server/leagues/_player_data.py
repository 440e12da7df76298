"""What a league holds of a player: their place on the roster, and their past moves.

A member's moves are found through the roster. A removed one's have a trace each, whose scope is the
generation and the page.
"""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import NamedTuple

from msgspec import msgpack

from rankwire.protocol import Move

from ..runtime import Caller, DataRef, ExportItem, Host, PlayerData, Row, RowEditor, int_key, join
from ._league import League, LeagueState, members_space, moves_space
from ._roster import REMOVED, Member, decode_member, decode_page, rolled_space

_decode_moves = msgpack.Decoder(list[Move | None]).decode


class _Found(NamedTuple):
    member: Member | None  # unless they have been removed
    own_row: Row
    pages: list[Row]  # of the roster, if they are in it from the last roll


class LeaguePlayerData(PlayerData):
    def __init__(self, host: Host, find: Callable[[Caller, str], League]) -> None:
        self._host = host
        self._find = find

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem]:
        found = None if ref.scope else await self._look_up(ref)
        member, where = None if found is None else found.member, {"league": ref.name}
        if member is not None:
            last = member.last and dict(zip(("from", "to", "rank"), member.last, strict=False))
            yield "leagues", where | {"division": member.division, "last_result": last}
        for page in filter(None, await self._host.reader.get_each(_move_rows(ref, member))):
            for move in _decode_moves(page):
                if move is not None and move.player == ref.player:
                    yield "moves", where | {"from": move.from_, "to": move.to}

    async def erase(self, ref: DataRef) -> None:
        editor, without = self._editor(ref), partial(_moves_without, ref.player)
        if ref.scope:
            await editor.edit(_move_rows(ref, None), without)
            return
        while (found := await self._look_up(ref)) is not None:  # again, after a roll meanwhile
            await editor.edit(_move_rows(ref, found.member), without)
            await editor.edit(found.pages, partial(_page_without, ref.key))
            await editor.delete([found.own_row])

    def _editor(self, ref: DataRef) -> RowEditor:
        return RowEditor(self._host, ref.address, self._find)

    async def _generation(self, ref: DataRef) -> int:
        [stored] = await self._host.reader.get(join("league", ref.tenant, ref.name), [b""])
        return 0 if stored is None else msgpack.decode(stored, type=LeagueState).generation

    async def _look_up(self, ref: DataRef) -> _Found | None:
        """Searching the pages for an id takes a small part of the time that loading them does."""
        await self._editor(ref).wait()
        reader, generation = self._host.reader, await self._generation(ref)
        space, pages = members_space(ref.tenant, ref.name, generation), []
        [stored] = await reader.get(space, [ref.key])
        async for rows in reader.scan(rolled_space(space)):
            for key, page in rows.items():
                if ref.key in page and (rolled := decode_page(page).get(ref.key)):
                    stored = rolled if stored is None else stored
                    pages.append((rolled_space(space), key))
        if generation != await self._generation(ref):
            return await self._look_up(ref)
        if stored is None:
            return None
        member = None if stored == REMOVED else decode_member(stored)
        return _Found(member, (space, ref.key), pages)


def _move_rows(ref: DataRef, member: Member | None) -> list[Row]:
    tenant, name, moves = ref.tenant, ref.name, () if member is None else member.moves
    if ref.scope:
        number, page = map(int, ref.scope.split())
        moves = ((number, page),)
    return [(moves_space(tenant, name, number), int_key(page)) for number, page in moves]


def _moves_without(player: str, page: bytes) -> bytes:
    """A gap, so that cursors keep their places."""
    return msgpack.encode([None if m and m.player == player else m for m in _decode_moves(page)])


def _page_without(player: bytes, page: bytes) -> bytes:
    return msgpack.encode({key: each for key, each in decode_page(page).items() if key != player})
