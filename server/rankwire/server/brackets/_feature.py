"""Connects brackets to the runtime: finding one by name, its routes, its timer and its keeper."""

from contextlib import suppress
from typing import Any

from rankwire import protocol as ops
from rankwire.protocol import RankwireError

from ..ratings import Pools
from ..runtime import (
    Call,
    Caller,
    Feature,
    Host,
    Procedures,
    Route,
    StepRunner,
    check_name,
    list_names,
)
from ..store import StoreError
from . import _entry, _play, _reads
from ._game_requests import GameRequests
from ._group import BracketGroup
from ._hooks import BracketHooks
from ._player_data import BracketPlayerData
from ._rating import rate_all, send_due_results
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
        self.player_data = {"bracket": BracketPlayerData(self._steps)}

    async def _run_timer(self, tenant: str, name: str) -> None:
        """Like any request, this step first waits for the scheduler to do what is due."""
        await self._steps(tenant, name)(send_due_results)

    def _find(self, caller: Caller, name: str) -> BracketGroup:
        """It may not exist. That, and who may read it, is for `BracketGroup.open` to say."""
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
