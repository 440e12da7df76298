"""What a pool holds of a player: a rating, its history, and their places in matches."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from msgspec import msgpack, to_builtins
from msgspec.structs import replace

from rankwire.protocol import PreparedMatch, RatingChange, named_in, redacted

from ..runtime import Caller, DataRef, ExportItem, Host, PlayerData, RowEditor, under
from ._pool import PoolSpaces, RatingPool, StoredMatch, read_rating
from ._rules import PoolRules


class PoolPlayerData(PlayerData):
    def __init__(
        self,
        host: Host,
        find: Callable[[Caller, str], RatingPool],
        rules_for: Callable[[str], PoolRules | None],
    ) -> None:
        self._host = host
        self._find = find
        self._rules_for = rules_for

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem | bytes]:
        if not start:
            async for item in self._export_standing(ref):
                yield item
        async for changes in self._history(ref, start):
            for bookmark, change in changes.items():
                yield bookmark
                yield "rating_history", {"pool": ref.name} | to_builtins(change)

    async def _export_standing(self, ref: DataRef) -> AsyncIterator[ExportItem]:
        where, rules = {"pool": ref.name}, self._rules_for(ref.name)
        [stored] = await self._host.reader.get(_spaces(ref).players, [ref.key])
        if stored is not None:
            player = read_rating(stored)
            rating = to_builtins(rules.rating(player)) if rules else {"state": list(player.numbers)}
            yield "ratings", where | rating | {"games": player.games, "name": player.name}
        async for match in self._pending(ref):
            own = redacted(to_builtins(match), lambda other: other != ref.player)
            yield "prepared_matches", where | own

    async def rename(self, ref: DataRef, name: str) -> None:
        spaces, editor = _spaces(ref), self._editor(ref)
        await editor.edit([(spaces.players, ref.key)], partial(_renamed, name))
        async for match in self._pending(ref):
            key, rename = match.match.encode(), partial(_renamed_in, ref.player, name)
            await editor.edit([(spaces.matches, key)], partial(_edited, StoredMatch, rename))
            await editor.edit([(spaces.pending, key)], partial(_edited, PreparedMatch, rename))

    async def erase(self, ref: DataRef) -> None:
        """What leads to a row goes after it, so that a repeat still finds what is left."""
        spaces, editor = _spaces(ref), self._editor(ref)
        async for match in self._pending(ref):
            await editor.delete(
                (each, match.match.encode()) for each in (spaces.matches, spaces.pending)
            )
        await editor.delete([(spaces.players, ref.key)])  # from here on, nothing decays
        async for changes in self._history(ref):
            played = [each.match for each in changes.values() if each.match is not None]
            rows = [(spaces.matches, match.encode()) for match in played]
            await editor.edit(rows, partial(_anonymised, ref.player))
            await editor.delete((spaces.history(ref.key), key) for key in changes)

    def _editor(self, ref: DataRef) -> RowEditor:
        return RowEditor(self._host, ref.address, self._find)

    async def _history(
        self, ref: DataRef, start: bytes = b""
    ) -> AsyncIterator[dict[bytes, RatingChange]]:
        space, (first, end) = _spaces(ref).history(ref.key), under(ref.key)
        async for page in self._host.reader.pages(space, max(first, start), end):
            yield {key: msgpack.decode(stored, type=RatingChange) for key, stored in page.items()}

    async def _pending(self, ref: DataRef) -> AsyncIterator[PreparedMatch]:
        """A search, but only through the matches that are being played."""
        async for rows in self._host.reader.scan(_spaces(ref).pending):
            for stored in (stored for stored in rows.values() if ref.key in stored):
                if ref.player in named_in(match := msgpack.decode(stored, type=PreparedMatch)):
                    yield match


def _spaces(ref: DataRef) -> PoolSpaces:
    return PoolSpaces(ref.tenant, ref.name)


def _renamed(name: str, stored: bytes) -> bytes:
    return msgpack.encode(replace(read_rating(stored), name=name))


def _edited(kind: type, change: Callable[[Any], Any], stored: bytes) -> bytes:
    return msgpack.encode(change(msgpack.decode(stored, type=kind)))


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
