"""Connects brackets to the runtime: their routes, their timer and their player data."""

import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError

from ..ratings import Pools
from ..runtime import (
    Call,
    Caller,
    DataRef,
    ExportItem,
    Feature,
    Host,
    PlayerData,
    Procedures,
    Route,
    Session,
    Sighting,
    StepRunner,
    check_name,
    list_names,
)
from ..store import StoreError
from . import _entry, _play, _reads
from ._game_requests import GameRequests, StepsFor
from ._group import BracketGroup, rate_all, rate_before_erasure, send_due_results
from ._hooks import BracketHooks
from ._reads import describe_dispute, own_match
from ._stored import CATALOG, BracketHeader, read_bracket_header


class Brackets(Feature):
    spaces = ("brackets", "bracket")

    def __init__(
        self, host: Host, procedures: Procedures, pools: Pools, hooks: BracketHooks
    ) -> None:
        self._host = host
        self._pools = pools
        self._hooks = hooks
        self.game_requests = GameRequests(host, procedures, self._steps, hooks)
        self.routes = [
            Route(ops.CreateBracket, _entry.create, self._to_new_bracket),
            Route(ops.Register, _entry.register, self._to_own_part),
            Route(ops.CheckIn, _entry.check_in, self._to_own_part),
            Route(ops.Withdraw, _entry.withdraw, self._to_own_part),
            Route(ops.SealBracket, _entry.seal, self._to_bracket),
            Route(ops.CancelBracket, _entry.cancel, self._to_bracket),
            Route(ops.DeleteBracket, _entry.delete, self._to_bracket),
            Route(ops.AssignRoom, _play.assign_room, self._to_bracket),
            Route(ops.ScoreMatch, _play.score, self._to_bracket),
            Route(ops.ReportMatch, _play.report, self._to_bracket),
            Route(ops.DisputeMatch, _play.dispute, self._to_own_part),
            Route(ops.ResolveMatch, _play.resolve, self._to_bracket),
            Route(ops.SettleBracket, _play.settle, self._to_bracket, then=self._rate_the_rest),
            Route(ops.GetBracket, _reads.get, self._to_bracket),
            Route(ops.MyBracket, _reads.mine, self._to_own_part),
            Route(ops.ListBrackets, self._list),
        ]
        self.timers = {"bracket": self._run_timer}
        self.player_data = {"bracket": _BracketPlayerData(self._steps)}

    async def _run_timer(self, tenant: str, name: str) -> None:
        """Opening the bracket also runs its scheduler, if a step is due."""
        await self._steps(tenant, name)(send_due_results)

    def _find(self, caller: Caller, name: str) -> BracketGroup:
        """`BracketGroup.open` checks that the bracket exists and that the caller may read it."""
        group: BracketGroup | None = self._host.groups.get(("bracket", caller.tenant, name))
        if group is None:
            check_name("bracket", name, self._host.limits.board_length)
            group = BracketGroup(self._host, caller.tenant, name, self._hooks, self._pools)
        return group

    def _steps(self, tenant: str, name: str) -> StepRunner[BracketGroup]:
        return StepRunner(self._host, tenant, lambda caller: self._find(caller, name))

    async def _rate_the_rest(self, call: Call) -> None:
        with suppress(RankwireError, StoreError):  # the outbox will deliver the rest
            await rate_all(self._steps(call.caller.tenant, call.request.bracket))

    def _to_bracket(self, caller: Caller, request: Any) -> BracketGroup:
        return self._find(caller, request.bracket)

    def _to_new_bracket(self, caller: Caller, request: ops.CreateBracket) -> BracketGroup:
        if request.pool is not None:
            self._pools.find(caller, request.pool)
        return self._find(caller, request.bracket)

    def _to_own_part(self, caller: Caller, request: Any) -> BracketGroup:
        caller.check_is(request.player, "takes part")
        return self._find(caller, request.bracket)

    async def _list(self, call: Call, request: ops.ListBrackets) -> ops.Brackets:
        found: dict[str, BracketHeader] = {}

        def shows(name: str, stored: bytes | None) -> bool:
            found[name] = read_bracket_header(stored or b"")
            return call.caller.may_read(name, found[name].terms.public)

        names, cursor = await list_names(self._host, call, request, CATALOG, (), shows)
        entering = (found[name].terms for name in names if found[name].stage == "entry")
        changes = [at for terms in entering if (at := terms.next_change(call.now_ms)) is not None]
        if call.view is not None and changes:
            call.view.expire_at(min(changes))
        return ops.Brackets([found[name].describe(name, call.now_ms) for name in names], cursor)


class _BracketPlayerData(PlayerData):
    def __init__(self, steps: StepsFor) -> None:
        self._steps = steps

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem]:
        for item in await self._steps(ref.tenant, ref.name)(partial(_export, ref.player)):
            yield item

    async def sightings(self, ref: DataRef) -> list[Sighting]:
        """A seat stores no time."""
        step = self._steps(ref.tenant, ref.name)
        seat = await step(lambda group, call: group.as_stored(call).seats.get(ref.player))
        return [] if seat is None else [Sighting(ref.player, None, seat.name)]

    async def rename(self, ref: DataRef, name: str) -> None:
        await self._steps(ref.tenant, ref.name)(partial(_rename, ref.player, name))

    async def note_moderation(self, ref: DataRef) -> None:
        """Opening the bracket applies the ban, so that the opponents get their forfeits."""
        host, admin = self._steps(ref.tenant, ref.name).host, Session(Caller("admin", ref.tenant))
        try:
            await host.dispatcher.ask(admin, ops.MyBracket(ref.name, ref.player))
        except RankwireError as error:
            if error.retry:  # otherwise the bracket has been deleted
                raise

    async def erase(self, ref: DataRef) -> None:
        """Brackets are erased before pools, so the pool still has the player's rating."""
        step = self._steps(ref.tenant, ref.name)
        await rate_before_erasure(step, ref.player)
        await step(partial(_erase, ref.player))


def _export(player: str, group: BracketGroup, call: Call) -> list[ExportItem]:
    state, where = group.open_unless_deleted(call), {"bracket": group.name}
    if state is None or (seat := state.seats.get(player)) is None:
        return []
    own = {"name": seat.name, "checked_in": seat.checked_in, "seed": seat.seed or None}
    items: list[ExportItem] = [("brackets", where | own)]
    for match in state.bracket.matches_of(seat.seed) if seat.seed else ():
        shown = replace(own_match(state, match, seat.seed), opponent=None, opponent_name=None)
        items.append(("bracket_matches", where | to_builtins(shown)))
        for objection in state.details(match).objections:
            if objection.seed == seat.seed:
                dispute = describe_dispute(state, match, objection)
                items.append(("disputes", where | to_builtins(dispute)))
    return items


def _rename(player: str, name: str, group: BracketGroup, call: Call) -> None:
    state = group.open_unless_deleted(call)
    if state is not None and (seat := state.seats.get(player)) is not None:
        state.revise_seat(player, replace(seat, name=name))


def _erase(player: str, group: BracketGroup, call: Call) -> None:
    state = group.open_unless_deleted(call)
    if state is None or (seat := state.seats.get(player)) is None:
        return
    if not state.header.is_sealed or state.is_no_show(seat):
        state.unseat(seat)
    else:
        alias = f"erased-{secrets.token_hex(4)}"
        state.revise_seat(player, replace(seat, player=alias, name=None, is_erased=True))
    if seat.seed:
        for match in state.bracket.matches_of(seat.seed):
            details = state.details(match)
            others = tuple(each for each in details.objections if each.seed != seat.seed)
            if details.room is not None or others != details.objections:  # a room may name them
                state.write(match, replace(details, room=None, objections=others))
        state.find_walkovers()
    group.save(state)
