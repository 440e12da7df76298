"""A league's snapshot also has its members, because one with no score is on no list."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from rankwire import protocol as ops

from ..contests import ContestExporter
from ..runtime import Call
from ._league import League
from ._roster import decode_member, decode_page, rolled_space


class LeagueExporter(ContestExporter):
    def __init__(self, league: League, call: Call) -> None:
        league.settle(call)
        super().__init__(league, call)
        self._generation = league.state(call).state.generation
        members = league.members_space(self._generation)
        is_whole = not (call.request.board or call.request.one_list)
        self._roster = [rolled_space(members), members] if is_whole else []

    def holds(self, space: bytes) -> bool:
        return space in self._roster or super().holds(space)

    async def spaces(self) -> AsyncIterator[bytes]:
        async for space in super().spaces():
            yield space
        for space in self._roster:
            yield space

    def items(self, space: bytes, key: bytes, value: bytes | None) -> Iterator[ops.Answer]:
        if space not in self._roster:
            yield from super().items(space, key, value)
            return
        rows = decode_page(value) if value and space == self._roster[0] else {key: value}
        for player, stored in rows.items():
            yield ops.Member(player.decode(), decode_member(stored).division if stored else None)

    def note_instant(self, league: Any, call: Call) -> None:
        if league.overdue(call) or league.state(call).state.generation != self._generation:
            raise ops.RankwireError("conflict", f"{league.name} has rolled meanwhile; start again")
        super().note_instant(league, call)
