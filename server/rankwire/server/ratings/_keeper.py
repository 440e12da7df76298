"""What a pool holds of a player: a rating, its history, and their places in matches."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from msgspec import msgpack, to_builtins
from msgspec.structs import replace

from rankwire.protocol._people import named_in, redacted
from rankwire.protocol._ratings import PreparedMatch, RatingChange

from ..runtime import Caller, Editor, Finding, Runtime, Trace, under
from ._pool import Pool, Spaces, StoredMatch, read_player
from ._rules import PoolRules


class PoolKeeper:
    def __init__(
        self,
        runtime: Runtime,
        find: Callable[[Caller, str], Pool],
        rules_for: Callable[[str], PoolRules | None],
    ) -> None:
        self._runtime = runtime
        self._find = find
        self._rules_for = rules_for

    async def export(self, trace: Trace, start: bytes) -> AsyncIterator[Finding | bytes]:
        if not start:
            async for finding in self._export_standing(trace):
                yield finding
        async for changes in self._history(trace, start):
            for bookmark, change in changes.items():
                yield bookmark
                yield "rating_history", {"pool": trace.name} | to_builtins(change)

    async def _export_standing(self, trace: Trace) -> AsyncIterator[Finding]:
        where, rules = {"pool": trace.name}, self._rules_for(trace.name)
        [stored] = await self._runtime.reader.get(_spaces(trace).players, [trace.key])
        if stored is not None:
            player = read_player(stored)
            rating = to_builtins(rules.rating(player)) if rules else {"state": list(player.numbers)}
            yield "ratings", where | rating | {"games": player.games, "name": player.name}
        async for match in self._pending(trace):
            own = redacted(to_builtins(match), lambda other: other != trace.player)
            yield "prepared_matches", where | own

    async def rename(self, trace: Trace, name: str) -> None:
        spaces, editor = _spaces(trace), self._editor(trace)
        await editor.edit([(spaces.players, trace.key)], partial(_renamed, name))
        async for match in self._pending(trace):
            key, rename = match.match.encode(), partial(_renamed_in, trace.player, name)
            await editor.edit([(spaces.matches, key)], partial(_edited, StoredMatch, rename))
            await editor.edit([(spaces.pending, key)], partial(_edited, PreparedMatch, rename))

    async def erase(self, trace: Trace) -> None:
        """What leads to a row goes after it, so that a repeat still finds what is left."""
        spaces, editor = _spaces(trace), self._editor(trace)
        async for match in self._pending(trace):
            await editor.delete(
                (each, match.match.encode()) for each in (spaces.matches, spaces.pending)
            )
        await editor.delete([(spaces.players, trace.key)])  # from here on, nothing decays
        await editor.delete([(spaces.unpublished, trace.key)])
        async for changes in self._history(trace):
            played = [each.match for each in changes.values() if each.match is not None]
            rows = [(spaces.matches, match.encode()) for match in played]
            await editor.edit(rows, partial(_anonymised, trace.player))
            await editor.delete((spaces.history(trace.key), key) for key in changes)

    def _editor(self, trace: Trace) -> Editor:
        return Editor(self._runtime, trace.address, lambda caller: self._find(caller, trace.name))

    async def _history(
        self, trace: Trace, start: bytes = b""
    ) -> AsyncIterator[dict[bytes, RatingChange]]:
        space, (first, end) = _spaces(trace).history(trace.key), under(trace.key)
        async for page in self._runtime.reader.rows(space, max(first, start), end):
            yield {key: msgpack.decode(stored, type=RatingChange) for key, stored in page.items()}

    async def _pending(self, trace: Trace) -> AsyncIterator[PreparedMatch]:
        """A search, but only through the matches that are being played."""
        async for rows in self._runtime.reader.stream(_spaces(trace).pending, b"", b"\xff"):
            for stored in (stored for _, stored in rows if trace.key in stored):
                if trace.player in named_in(match := msgpack.decode(stored, type=PreparedMatch)):
                    yield match


def _spaces(trace: Trace) -> Spaces:
    return Spaces(trace.tenant, trace.name)


def _renamed(name: str, stored: bytes) -> bytes:
    return msgpack.encode(replace(read_player(stored), name=name))


def _edited(shape: type, change: Callable[[Any], Any], stored: bytes) -> bytes:
    return msgpack.encode(change(msgpack.decode(stored, type=shape)))


def _renamed_in(player: str, name: str, match: StoredMatch | PreparedMatch | None) -> Any:
    if isinstance(match, StoredMatch):
        return replace(match, prepared=_renamed_in(player, name, match.prepared))
    if match is None:  # it has been rated meanwhile
        return None
    teams = [[replace(m, name=name) if m.player == player else m for m in t] for t in match.teams]
    return replace(match, teams=teams)


def _anonymised(player: str, stored: bytes) -> bytes:
    rated = msgpack.decode(stored, type=StoredMatch).rated
    assert rated is not None
    teams = [[each for each in team if each.player != player] for team in rated.teams]
    return msgpack.encode(StoredMatch(rated=replace(rated, teams=teams)))
