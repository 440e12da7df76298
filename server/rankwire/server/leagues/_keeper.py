"""What a league holds of a player: their place on the roster, and their past moves.

A member's moves are found through the roster. A removed one's have a trace each, whose scope is the
generation and the page.
"""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import NamedTuple

from msgspec import msgpack

from rankwire.protocol._leagues import Move

from ..runtime import Caller, Editor, Finding, Row, Runtime, Trace, int_key, join
from ._league import League, LeagueState, members_space, moves_space
from ._roster import REMOVED, Member, decode_member, decode_page, rolled_space

_decode_moves = msgpack.Decoder(list[Move | None]).decode


class _Found(NamedTuple):
    member: Member | None  # unless they have been removed
    own_row: Row
    pages: list[Row]  # of the roster, if they are in it from the last roll


class LeagueKeeper:
    def __init__(self, runtime: Runtime, find: Callable[[Caller, str], League]) -> None:
        self._runtime = runtime
        self._find = find

    async def export(self, trace: Trace, start: bytes) -> AsyncIterator[Finding]:
        found = None if trace.scope else await self._look_up(trace)
        member, where = None if found is None else found.member, {"league": trace.name}
        if member is not None:
            last = member.last and dict(zip(("from", "to", "rank"), member.last, strict=False))
            yield "leagues", where | {"division": member.division, "last_result": last}
        for page in filter(None, await self._runtime.reader.get_each(_move_rows(trace, member))):
            for move in _decode_moves(page):
                if move is not None and move.player == trace.player:
                    yield "moves", where | {"from": move.from_, "to": move.to}

    async def rename(self, trace: Trace, name: str) -> None:
        """A league holds no names."""

    async def erase(self, trace: Trace) -> None:
        editor, without = self._editor(trace), partial(_moves_without, trace.player)
        if trace.scope:
            await editor.edit(_move_rows(trace, None), without)
            return
        while (found := await self._look_up(trace)) is not None:  # again, after a roll meanwhile
            await editor.edit(_move_rows(trace, found.member), without)
            await editor.edit(found.pages, partial(_page_without, trace.key))
            await editor.delete([found.own_row])

    def _editor(self, trace: Trace) -> Editor:
        return Editor(self._runtime, trace.address, lambda caller: self._find(caller, trace.name))

    async def _generation(self, trace: Trace) -> int:
        [stored] = await self._runtime.reader.get(join("league", trace.tenant, trace.name), [b""])
        return 0 if stored is None else msgpack.decode(stored, type=LeagueState).generation

    async def _look_up(self, trace: Trace) -> _Found | None:
        """Searching the pages for an id takes a small part of the time that loading them does."""
        await self._editor(trace).wait()
        reader, generation = self._runtime.reader, await self._generation(trace)
        space, pages = members_space(trace.tenant, trace.name, generation), []
        [stored] = await reader.get(space, [trace.key])
        async for rows in reader.stream(rolled_space(space), b"", b"\xff"):
            for key, page in rows:
                if trace.key in page and (rolled := decode_page(page).get(trace.key)):
                    stored = rolled if stored is None else stored
                    pages.append((rolled_space(space), key))
        if generation != await self._generation(trace):
            return await self._look_up(trace)
        if stored is None:
            return None
        member = None if stored == REMOVED else decode_member(stored)
        return _Found(member, (space, trace.key), pages)


def _move_rows(trace: Trace, member: Member | None) -> list[Row]:
    tenant, name, moves = trace.tenant, trace.name, () if member is None else member.moves
    if trace.scope:
        number, page = map(int, trace.scope.split())
        moves = ((number, page),)
    return [(moves_space(tenant, name, number), int_key(page)) for number, page in moves]


def _moves_without(player: str, page: bytes) -> bytes:
    """A gap, so that cursors keep their places."""
    return msgpack.encode([None if m and m.player == player else m for m in _decode_moves(page)])


def _page_without(player: bytes, page: bytes) -> bytes:
    return msgpack.encode({key: each for key, each in decode_page(page).items() if key != player})
