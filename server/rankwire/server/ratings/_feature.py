"""Connects pools to the runtime: finding one by name, its routes, its jobs and its keeper."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Set
from functools import partial
from typing import Any

from msgspec import msgpack

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, named_in, quote, suggest, to_problem

from ..contests import BoardEmptied
from ..runtime import (
    Call,
    Caller,
    Families,
    Feature,
    Host,
    MessageBatch,
    Procedures,
    Reader,
    Receiver,
    Refusals,
    Route,
    Session,
    StartupAction,
    StepRunner,
    applied_once,
    catalog_rows,
    check_name,
    list_names,
    partition_of,
)
from . import _ops
from ._ops import RateResult
from ._player_data import PoolPlayerData
from ._pool import CATALOG, PoolHeader, PoolMaintenance, RatingPool, refill_board
from ._rules import PoolRules

log = logging.getLogger("rankwire")


class Pools(Feature):
    spaces = ("pools", "ratings", "rating history", "matches", "pending")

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
            Route(ops.GetRating, _ops.get, to_pool),
            Route(ops.RatingHistory, partial(_ops.history, host, to_pool), home=to_pool),
            Route(ops.PendingMatches, partial(_ops.pending, host, to_pool), home=to_pool),
            Route(ops.ListPools, self._list),
        ]
        self.receivers = [
            Receiver(RateResult, self._rate_results, batch_size=32),
            Receiver(BoardEmptied, applied_once(host, self.find, refill_board)),
        ]
        self.timers = {"pool": self._maintain}
        self.player_data = {"pool": PoolPlayerData(host, self.find, self._rules_for)}

    async def check_config(self) -> list[str]:
        reader = await self._host.reader.across_nodes(CATALOG)
        return [
            f"the pool {name!r} (tenant {tenant!r}) has {complaint}"
            async for tenant, name, header, rules in self._stored(reader)
            for complaint in header.conflicts(rules)
        ]

    def find(self, caller: Caller, name: str) -> RatingPool:
        pool: RatingPool | None = self._host.groups.get(("pool", caller.tenant, name))
        if pool is None:
            check_name("pool", name, self._host.limits.board_length)
            if (rules := self._rules_for(name)) is None:
                known = [each for each in self._families.declared if self._is_visible(caller, each)]
                remedy = suggest(name, known) if known else "declare it in a [ratings.NAME] table"
                raise RankwireError("not_found", f"the config has no pool {quote(name)}; {remedy}")
            pool = RatingPool(self._host, caller.tenant, name, rules)
        caller.check_read(name, pool.rules.settings.public)
        return pool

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
            if (rules := self._rules_for(name)) is not None:
                yield tenant, name, msgpack.decode(stored, type=PoolHeader), rules

    async def _ratings_of(self, tenant: str, name: str, players: list[str]) -> dict[str, float]:
        def read(pool: RatingPool, call: Call) -> dict[str, float]:
            ratings = pool.ratings(call)
            states = {each: ratings.current(ratings.stored(each.encode())) for each in players}
            return {each: pool.rules.rating(state).rating for each, state in states.items()}

        return await self._steps(tenant, name)(read)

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

    def _rules_for(self, name: str) -> PoolRules | None:
        table = self._families.table_for(name)
        return None if table is None else self._tables[table]

    def _is_visible(self, caller: Caller, name: str) -> bool:
        rules = self._rules_for(name)
        return rules is not None and caller.may_read(name, rules.settings.public)

    async def _maintain(self, tenant: str, name: str) -> None:
        rules = self.find(Caller("admin", tenant), name).rules
        await PoolMaintenance(self._steps(tenant, name), rules).run()

    async def _list(self, call: Call, request: ops.ListPools) -> ops.Pools:
        def shows(name: str, _: bytes | None) -> bool:
            return self._is_visible(call.caller, name)

        declared = self._families.declared
        names, cursor = await list_names(self._host, call, request, CATALOG, declared, shows)
        found = ((name, self._rules_for(name)) for name in names)
        return ops.Pools([rules.describe(name) for name, rules in found if rules], cursor)


def _partition(tenant: str, name: str, *_: object) -> int:
    return partition_of(("pool", tenant, name))
