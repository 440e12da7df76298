"""Connects rating pools to the runtime: their routes, messages, timer and player data."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Set
from functools import partial
from typing import Any, Self

from msgspec import msgpack, to_builtins
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, named_in, quote, redacted, suggest, to_problem

from ..contests import BoardEmptied, Searchable, Transferable
from ..runtime import (
    Address,
    Call,
    Caller,
    DataRef,
    ExportItem,
    Families,
    Feature,
    Host,
    MessageBatch,
    PlayerData,
    Procedures,
    Reader,
    Receiver,
    Refusals,
    Route,
    RowEditor,
    Session,
    Sighting,
    StartupAction,
    StepRunner,
    applied_once,
    catalog_rows,
    check_name,
    list_names,
    partition_of,
    under,
)
from . import _ops
from ._ops import RateResult
from ._pool import (
    CATALOG,
    PoolHeader,
    PoolMaintenance,
    PoolSpaces,
    RatedNames,
    RatingPool,
    StoredMatch,
    read_rating,
    refill_board,
)
from ._rules import PoolRules
from ._transfer import PoolExporter, restore_ratings, set_rating

log = logging.getLogger("rankwire")


class Pools(Feature):
    spaces = ("pools", "ratings", "rating history", "matches", "pending", "rating imports")

    def __init__(self, host: Host, procedures: Procedures, tables: Mapping[str, PoolRules]) -> None:
        self._host = host
        self._tables = tables
        self._families = Families(dict.fromkeys(tables))
        self.ratings_of = procedures.at_owner("read ratings", self._ratings_of, _partition)
        to_pool = self._to_pool
        self.routes = [
            Route(ops.RateMatch, _ops.rate, to_pool),
            Route(ops.PrepareMatch, _ops.prepare, to_pool),
            Route(ops.ApplyMatch, _ops.apply, to_pool),
            Route(ops.CancelMatch, _ops.cancel, to_pool),
            Route(ops.ImportMatches, _ops.import_matches, to_pool),
            Route(ops.SetRating, set_rating, to_pool),
            Route(ops.RestoreRatings, restore_ratings, to_pool),
            Route(ops.GetRating, _ops.get, to_pool),
            Route(ops.RatingHistory, partial(_ops.history, host, to_pool), home=to_pool),
            Route(ops.PendingMatches, partial(_ops.pending, host, to_pool), home=to_pool),
            Route(ops.ListPools, self._list),
        ]
        self.searchable = Searchable(to_pool, lambda pool, call, _: {None: RatedNames(pool, call)})
        self.transferable = Transferable(to_pool, lambda pool, _: pool.spaces.imports, PoolExporter)
        self.receivers = [
            Receiver(RateResult, self._rate_results, batch_size=32),
            Receiver(BoardEmptied, applied_once(host, self.find, refill_board)),
        ]
        self.timers = {
            "pool": lambda tenant, name: PoolMaintenance(self._steps(tenant, name)).run()
        }
        self.player_data = {"pool": _PoolPlayerData(host, self)}

    async def check_config(self) -> list[str]:
        reader = await self._host.reader.across_nodes(CATALOG)
        return [
            f"the pool {name!r} (tenant {tenant!r}) has {complaint}"
            async for tenant, name, header, rules in self._stored(reader)
            for complaint in header.conflicts(rules)
        ]

    def differs(self, successor: Self, address: Address) -> bool:
        kind, _, name = address
        if kind != "pool":
            return False
        old, new = self.rules_for(name), successor.rules_for(name)
        return (old and old.settings) != (new and new.settings)

    async def adopt(self, successor: Self) -> None:
        self._tables, self._families = successor._tables, successor._families

    def find(self, caller: Caller, name: str) -> RatingPool:
        pool: RatingPool | None = self._host.groups.get(("pool", caller.tenant, name))
        if pool is None:
            check_name("pool", name, self._host.limits.board_length)
            if (rules := self.rules_for(name)) is None:
                known = [each for each in self._families.declared if self._is_visible(caller, each)]
                remedy = suggest(name, known) if known else "declare it in a [ratings.NAME] table"
                raise RankwireError("not_found", f"the config has no pool {quote(name)}; {remedy}")
            pool = RatingPool(self._host, caller.tenant, name, rules)
        caller.check_read(name, pool.rules.settings.public)
        return pool

    def board_of(self, caller: Caller, name: str) -> str | None:
        return self.find(caller, name).rules.settings.board

    async def take_over(self, partitions: Set[int]) -> list[StartupAction]:
        return [
            self.find(Caller("admin", tenant), name).run_job
            async for tenant, name, header, rules in self._stored(self._host.reader)
            if _partition(tenant, name) in partitions and not header.fits(rules)
        ]

    async def _stored(
        self, reader: Reader
    ) -> AsyncIterator[tuple[str, str, PoolHeader, PoolRules]]:
        async for (tenant, name), stored in catalog_rows(reader, CATALOG):
            if (rules := self.rules_for(name)) is not None:
                yield tenant, name, msgpack.decode(stored, type=PoolHeader), rules

    async def _ratings_of(self, tenant: str, name: str, players: list[str]) -> dict[str, float]:
        return await self._steps(tenant, name)(partial(_ops.current_ratings, players))

    async def _rate_results(self, batch: MessageBatch[RateResult]) -> Refusals:
        """A refused result is kept for later if a change of the config or of a hook could help."""
        _, tenant, name = batch.to
        dispatcher, session = self._host.dispatcher, Session(Caller("admin", tenant))
        asked = [dispatcher.ask(session, each.match) for each in batch.messages.values()]
        answers: list[object] = [*await asyncio.gather(*asked, return_exceptions=True)]
        moderation, refusals = dispatcher.moderation.of(tenant), Refusals()
        for (message_id, message), answer in zip(batch.messages.items(), answers, strict=True):
            match = message.match
            if isinstance(answer, RankwireError) and answer.code == "erased":
                try:
                    await self._steps(tenant, name)(partial(_ops.rate_for_opponents, match))
                    continue
                except RankwireError as error:
                    answer = error
            if not isinstance(answer, RankwireError):
                continue
            if answer.retry:
                raise answer
            # An erased player's id must not stay in the outbox.
            has_erased = any(moderation.is_erased(each.encode()) for each in named_in(match))
            if is_kept := answer.code in ("not_found", "internal", "overflow") and not has_erased:
                refusals[message_id] = to_problem(answer)
            fate = "will be tried again" if is_kept else "stays unrated"
            log.warning("%r %s: %s", match.match, fate, answer)
        return refusals

    def _steps(self, tenant: str, name: str) -> StepRunner[RatingPool]:
        return StepRunner(self._host, tenant, partial(self.find, name=name))

    def _to_pool(self, caller: Caller, request: Any) -> RatingPool:
        return self.find(caller, request.pool)

    def rules_for(self, name: str) -> PoolRules | None:
        table = self._families.table_for(name)
        return None if table is None else self._tables[table]

    def _is_visible(self, caller: Caller, name: str) -> bool:
        rules = self.rules_for(name)
        return rules is not None and caller.may_read(name, rules.settings.public)

    async def _list(self, call: Call, request: ops.ListPools) -> ops.Pools:
        def shows(name: str, _: bytes | None) -> bool:
            return self._is_visible(call.caller, name)

        declared = self._families.declared
        names, cursor = await list_names(self._host, call, request, CATALOG, declared, shows)
        found = ((name, self.rules_for(name)) for name in names)
        return ops.Pools([rules.describe(name) for name, rules in found if rules], cursor)


def _partition(tenant: str, name: str, *_: object) -> int:
    return partition_of(("pool", tenant, name))


class _PoolPlayerData(PlayerData):
    """A pool stores a player's rating, its history, and the player's place in each match."""

    def __init__(self, host: Host, pools: Pools) -> None:
        self._host = host
        self._pools = pools

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem | bytes]:
        where, spaces = {"pool": ref.name}, PoolSpaces(ref.tenant, ref.name)
        if not start:
            [stored] = await self._host.reader.get(spaces.players, [ref.key])
            if stored is not None:
                player, rules = read_rating(stored), self._pools.rules_for(ref.name)
                shown = to_builtins(rules.rating(player)) if rules else {"state": [*player.numbers]}
                yield "ratings", where | shown | {"games": player.games, "name": player.name}
            async for match in self._pending(ref):
                own = redacted(to_builtins(match), lambda other: other != ref.player)
                yield "prepared_matches", where | own
        async for changes in self._history(ref, start):
            for bookmark, change in changes.items():
                yield bookmark
                yield "rating_history", where | to_builtins(change)

    async def sightings(self, ref: DataRef) -> list[Sighting]:
        rows = await self._host.reader.get(PoolSpaces(ref.tenant, ref.name).players, [ref.key])
        ratings = map(read_rating, filter(None, rows))
        return [Sighting(ref.player, r.played_at if r.games else None, r.name) for r in ratings]

    async def rename(self, ref: DataRef, name: str) -> None:
        spaces = PoolSpaces(ref.tenant, ref.name)
        editor = RowEditor(self._host, ref.address, self._pools.find)
        await editor.edit([(spaces.players, ref.key)], partial(_renamed, name))
        async for match in self._pending(ref):
            key, rename = match.match.encode(), partial(_renamed_in_match, ref.player, name)
            await editor.edit([(spaces.matches, key)], partial(rename, StoredMatch))
            await editor.edit([(spaces.pending, key)], partial(rename, ops.PreparedMatch))

    async def erase(self, ref: DataRef) -> None:
        """A row is deleted before the row that points to it, so that a retry finds what is left."""
        spaces = PoolSpaces(ref.tenant, ref.name)
        editor = RowEditor(self._host, ref.address, self._pools.find)
        async for match in self._pending(ref):
            key = match.match.encode()
            await editor.delete([(spaces.matches, key), (spaces.pending, key)])
        await editor.delete([(spaces.players, ref.key)])  # from here on, nothing decays
        async for changes in self._history(ref):
            played = [each.match for each in changes.values() if each.match is not None]
            rows = [(spaces.matches, match.encode()) for match in played]
            await editor.edit(rows, partial(_anonymised, ref.player))
            await editor.delete((spaces.history(ref.key), key) for key in changes)

    async def _history(
        self, ref: DataRef, start: bytes = b""
    ) -> AsyncIterator[dict[bytes, ops.RatingChange]]:
        space, (first, end) = PoolSpaces(ref.tenant, ref.name).history(ref.key), under(ref.key)
        async for page in self._host.reader.pages(space, max(first, start), end):
            yield {
                key: msgpack.decode(stored, type=ops.RatingChange) for key, stored in page.items()
            }

    async def _pending(self, ref: DataRef) -> AsyncIterator[ops.PreparedMatch]:
        """Yields the player's prepared matches. It scans all matches that are being played."""
        async for rows in self._host.reader.scan(PoolSpaces(ref.tenant, ref.name).pending):
            for stored in (stored for stored in rows.values() if ref.key in stored):
                if ref.player in named_in(match := msgpack.decode(stored, type=ops.PreparedMatch)):
                    yield match


def _renamed(name: str, stored: bytes) -> bytes:
    return msgpack.encode(replace(read_rating(stored), name=name))


def _renamed_in_match(player: str, name: str, kind: type, stored: bytes) -> bytes:
    row: Any = msgpack.decode(stored, type=kind)
    prepared = row.prepared if kind is StoredMatch else row  # None if it was rated meanwhile
    for team in prepared.teams if prepared else ():
        team[:] = [replace(mate, name=name) if mate.player == player else mate for mate in team]
    return msgpack.encode(row)


def _anonymised(player: str, stored: bytes) -> bytes:
    rated = msgpack.decode(stored, type=StoredMatch).rated
    assert rated is not None
    teams = [[each for each in team if each.player != player] for team in rated.teams]
    return msgpack.encode(StoredMatch(rated=replace(rated, teams=teams)))
