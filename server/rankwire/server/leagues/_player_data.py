"""Exports and erases a player's entry in a league's roster, and their past moves.

The roster entry says where a member's moves are. For a removed member, the player index has a ref
for each move instead. The scope of that ref is the generation and the page.
"""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import NamedTuple

from msgspec import msgpack

from ..runtime import Caller, DataRef, ExportItem, Host, PlayerData, Row, RowEditor, int_key, join
from ._league import League, decode_moves, members_space, moves_space, read_state
from ._roster import REMOVED, LeagueMember, decode_member, decode_page, rolled_space


class _StoredMember(NamedTuple):
    member: LeagueMember | None  # None if the player was removed
    own_row: Row
    pages: list[Row]  # the pages from the last roll that have the player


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
            for move in decode_moves(page):
                if move is not None and move.player == ref.player:
                    yield "moves", where | {"from": move.from_, "to": move.to}

    async def erase(self, ref: DataRef) -> None:
        editor, without = self._editor(ref), partial(_moves_without, ref.player)
        if ref.scope:
            await editor.edit(_move_rows(ref, None), without)
            return
        # A roll may copy the entry meanwhile.
        while (found := await self._look_up(ref)) is not None:
            await editor.edit(_move_rows(ref, found.member), without)
            await editor.edit(found.pages, partial(_page_without, ref.key))
            await editor.delete([found.own_row])

    def _editor(self, ref: DataRef) -> RowEditor:
        return RowEditor(self._host, ref.address, self._find)

    async def _generation(self, ref: DataRef) -> int:
        state = await read_state(self._host.reader, join("league", ref.tenant, ref.name))
        return state.generation

    async def _look_up(self, ref: DataRef) -> _StoredMember | None:
        """Search the roster's pages for the id, which is much faster than loading the roster."""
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
        return _StoredMember(member, (space, ref.key), pages)


def _move_rows(ref: DataRef, member: LeagueMember | None) -> list[Row]:
    tenant, name, moves = ref.tenant, ref.name, () if member is None else member.moves
    if ref.scope:
        number, page = map(int, ref.scope.split())
        moves = ((number, page),)
    return [(moves_space(tenant, name, number), int_key(page)) for number, page in moves]


def _moves_without(player: str, page: bytes) -> bytes:
    """Replace the player's moves with null, so that cursors stay valid."""
    return msgpack.encode([None if m and m.player == player else m for m in decode_moves(page)])


def _page_without(player: bytes, page: bytes) -> bytes:
    return msgpack.encode({key: each for key, each in decode_page(page).items() if key != player})
