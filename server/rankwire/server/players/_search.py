"""Handles `player.search`.

The index of names covers the whole tenant, and gives only candidates. A search of one ranking
checks each candidate against the name that the ranking itself shows. If the ranking is small, or
the candidates outnumber its players, it reads the ranking instead. So it costs at most about twice
the cheaper of the two ways.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing
from functools import partial
from heapq import nsmallest
from itertools import chain
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, page_size

from ..contests import NameTables, Searchable
from ..runtime import Call, Caller, Group, Host, chunks, directory_address
from ._directory import Listing, PlayerDirectory, indexed
from ._moderation import has_played
from ._names import best_term, fold, is_exact

T = TypeVar("T")

_FOUND_DEFAULT, _FOUND_MAX = 10, 100
_SMALL_RANKING = 500  # reading this many names is as quick as asking the index
_CANDIDATES_A_PAGE = 128
_NAMES_A_SLICE = 128
_MATCH_ORDER = {"id": 0, "name": 1, "word": 2}


class _Hit(NamedTuple):
    term: bytes
    player: bytes
    name: str


class PlayerSearch:
    def __init__(
        self,
        host: Host,
        directory: PlayerDirectory,
        kinds: Mapping[str, Searchable],
        board_of_pool: Callable[[Caller, str], str | None],
    ) -> None:
        """`kinds` has the keys "board", "metric" and "pool"."""
        self._host = host
        self._directory = directory
        self._kinds = kinds
        self._board_of_pool = board_of_pool

    def home(self, caller: Caller, request: ops.SearchPlayers) -> Group:
        kind, request = self._ranking_named(caller, request)
        if kind is None:
            return Group(self._host, directory_address(caller.tenant))
        return kind.locate(caller, request)

    async def search(self, call: Call, request: ops.SearchPlayers) -> ops.FoundPlayers:
        kind, request = self._ranking_named(call.caller, request)
        search = _Search(self._host, self._directory, call, request, kind)
        return ops.FoundPlayers(
            await (search.tenant() if call.caller.trusted else search.ranking())
        )

    def _ranking_named(
        self, caller: Caller, request: ops.SearchPlayers
    ) -> tuple[Searchable | None, ops.SearchPlayers]:
        board = request.board or request.tournament or request.league
        given = {"board": board, "metric": request.metric, "pool": request.pool}
        named = [kind for kind, name in given.items() if name]
        if len(named) > 1:
            raise RankwireError("bad_request", f"give `{named[0]}` or `{named[1]}`, not both")
        if not named and not caller.trusted:
            remedy = "give `board`, `tournament`, `league`, `metric` or `pool`"
            raise RankwireError("forbidden", f"only a server can search all players; {remedy}")
        if request.pool and (board := self._board_of_pool(caller, request.pool)):
            return self._kinds["board"], replace(request, board=board, pool=None)
        return self._kinds[named[0]] if named else None, request


class _Search:
    def __init__(
        self,
        host: Host,
        directory: PlayerDirectory,
        call: Call,
        request: ops.SearchPlayers,
        kind: Searchable | None,
    ) -> None:
        text, length_max = request.text, max(host.limits.name_length, host.limits.player_length)
        if len(text.strip()) > length_max:
            cause = f"`text` has over {length_max} characters, and no name or id has"
            raise RankwireError("bad_request", f"{cause}; give a part of a name")
        if not text.strip():
            raise RankwireError("bad_request", "`text` is empty; give an id, or a part of a name")
        self._host = host
        self._directory = directory
        self._call = call
        self._request = request
        self._kind = kind
        self._tenant = call.caller.tenant
        self._limit = page_size(request.limit, _FOUND_MAX, _FOUND_DEFAULT)
        self._folded = fold(text)
        pasted = dict.fromkeys((text[: length_max + 1], text.strip()))
        self._ids = [each.encode() for each in pasted if "\0" not in each]

    async def ranking(self) -> list[ops.FoundPlayer]:
        """Find only who is on the ranking, by the name that it shows."""
        players = [*self._ids, *(hit.player for hit in await self._hits_on_ranking())]
        shown = await self._look(partial(_as_shown, players))
        found = (self._matched(each, [each.name]) for each in shown.values())
        return self._best(filter(None, found))

    async def tenant(self) -> list[ops.FoundPlayer]:
        """Find anyone, by any of their names."""
        host, tenant = self._host, self._tenant
        on_ranking = await self._hits_on_ranking() if self._kind else []
        await self._directory.catch_up(tenant)
        hits = [*on_ranking, *await self._hits_in_tenant()]
        players = list(dict.fromkeys([*self._ids, *(hit.player for hit in hits)]))
        shown = await self._look(partial(_as_shown, players)) if self._kind else {}
        listings = await self._directory.look_up(tenant, players)
        moderation, found = host.dispatcher.moderation.of(tenant), []
        moderation.lapse(host.clock.now_ms())
        for player, listing in zip(players, listings, strict=True):
            is_known = listing is not None or player in shown or player in moderation.bans
            if moderation.is_erased(player) or not (
                is_known or await has_played(host, tenant, player)
            ):
                continue
            each = shown.get(player) or ops.FoundPlayer(player.decode(), None, "id")
            names = [*reversed((listing or Listing()).names), *filter(None, [each.name])]
            each = replace(each, name=next(iter(names), None), banned=player in moderation.bans)
            found.append(self._matched(each, names))
        return self._best(filter(None, found))

    def _matched(
        self, found: ops.FoundPlayer, names: Iterable[str | None]
    ) -> ops.FoundPlayer | None:
        """Say how the text matches a player. A name may have changed since it was a hit."""
        if (player := found.player.encode()) in self._ids:
            return found
        if (hit := self._hit(player, names)) is None:
            return None
        match: ops.NameMatch = "name" if is_exact(hit.term, self._folded) else "word"
        is_alias = hit.name != found.name and (
            match == "name" or not self._hit(player, [found.name])
        )
        return replace(found, match=match, alias=hit.name if is_alias else None)

    def _best(self, found: Iterable[ops.FoundPlayer]) -> list[ops.FoundPlayer]:
        """Equal matches keep their order, except that those on the ranking come first."""
        ordered = sorted(found, key=lambda each: (_MATCH_ORDER[each.match], each.entry is None))
        return ordered[: self._limit]

    def _hit(self, player: bytes, names: Iterable[str | None]) -> _Hit | None:
        terms = ((best_term(name, self._folded), name) for name in names if name and self._folded)
        hits = (_Hit(term, player, name) for term, name in terms if term is not None)
        return min(hits, key=lambda hit: hit.term, default=None)

    def _confirmed(
        self, page: list[tuple[bytes, bytes]], names: Iterable[Iterable[str | None]]
    ) -> Iterator[_Hit]:
        """A player is a candidate once for each term, and counts only at their best one."""
        for (term, player), own in zip(page, names, strict=True):
            if (hit := self._hit(player, own)) is not None and indexed(hit.term) == term:
                yield hit

    async def _hits_in_tenant(self) -> list[_Hit]:
        hits: list[_Hit] = []
        async with aclosing(self._candidates(2 * self._limit)) as pages:
            async for page in pages:
                listings = await self._directory.look_up(self._tenant, [p for _, p in page])
                hits += self._confirmed(page, ((each or Listing()).names for each in listings))
                if len(hits) >= self._limit:
                    break
        return hits[: self._limit]

    async def _hits_on_ranking(self) -> list[_Hit]:
        size = await self._look(lambda tables: sum(map(len, tables.values())))
        if size <= _SMALL_RANKING or not await self._directory.is_filled(self._tenant):
            return await self._read_ranking()
        await self._directory.catch_up(self._tenant)
        hits: list[_Hit] = []
        async with aclosing(self._candidates(_CANDIDATES_A_PAGE)) as pages:
            async for page in pages:
                hits += self._confirmed(page, await self._look(partial(_names_of, page)))
                if len(hits) >= self._limit or (size := size - len(page)) < 0:
                    break
        return await self._read_ranking() if size < 0 else hits[: self._limit]

    async def _read_ranking(self) -> list[_Hit]:
        named = await self._look(lambda tables: [table.names() for table in tables.values()])
        pacer, hits = self._host.traffic.pacer(), list[_Hit]()

        async def slices() -> AsyncIterator[list[tuple[bytes, str | None]]]:
            for some in chunks(chain.from_iterable(named), _NAMES_A_SLICE):
                yield some
                await pacer.rest()

        async for some in self._host.read_scheduler.search(self._call, slices()):
            found = filter(None, (self._hit(player, [name]) for player, name in some))
            hits = nsmallest(self._limit, {*hits, *found})
        return hits

    def _candidates(self, page_rows: int) -> AsyncGenerator[list[tuple[bytes, bytes]], None]:
        pages = self._directory.candidates(self._tenant, self._folded, page_rows)
        return self._host.read_scheduler.search(self._call, pages)

    async def _look(self, read: Callable[[NameTables], T]) -> T:
        kind, request = self._kind, self._request
        assert kind is not None
        return await self._host.dispatcher.look(
            self._call,
            lambda caller, _: kind.locate(caller, request),
            lambda group, call: read(kind.tables(group, call, request)),
        )


def _names_of(page: list[tuple[bytes, bytes]], tables: NameTables) -> list[list[str | None]]:
    return [[t.name_of(player) for t in tables.values() if player in t] for _, player in page]


def _as_shown(players: list[bytes], tables: NameTables) -> dict[bytes, ops.FoundPlayer]:
    shown = {}
    for player in players:
        for division, table in reversed(tables.items()):
            if player in table:
                entry, name = table.entry_of(player), table.name_of(player)
                entry = entry and replace(entry, metadata=None)  # it may be large
                shown[player] = ops.FoundPlayer(player.decode(), name, "id", entry, division)
    return shown
