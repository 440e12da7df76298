"""Connects tournaments to the runtime: finding one by name, its routes and its timer."""

from collections.abc import Mapping, Set
from functools import partial
from itertools import product
from typing import Any

from rankwire import protocol as ops
from rankwire.protocol import RankwireError

from ..boards import BoardRegistry
from ..contests import BOARD_CATALOG, ListPlayerData, misreadings, season_job, stored_boards
from ..runtime import (
    ALL_PARTITIONS,
    Call,
    Caller,
    Feature,
    Route,
    Runtime,
    StartupAction,
    check_name,
    kind_and_name,
    list_names,
)
from . import _ops
from ._terms import Terms
from ._tournament import DELETED, TOURNAMENT_CATALOG, Tournament, read_terms


class Tournaments(Feature):
    spaces = ("tournaments",)

    def __init__(
        self, runtime: Runtime, boards: BoardRegistry, declared: Mapping[str, Terms]
    ) -> None:
        self._runtime = runtime
        self._host = runtime.host
        self._boards = boards
        self._declared = declared
        self.routes = [
            Route(ops.CreateTournament, self._create, self._to_tournament),
            Route(ops.JoinTournament, _ops.join, self._to_own_entry),
            Route(ops.TournamentStatus, _ops.status, self._to_own_entry),
            Route(ops.CloseTournament, _ops.close, self._to_close),
            Route(ops.DeleteTournament, _ops.delete, self._to_tournament),
            Route(ops.ListTournaments, self._list),
        ]
        self.timers = {"tournament": season_job(self._host, self.find)}
        self.player_data = {"tournament": ListPlayerData(self._host, self.find)}

    async def check_config(self) -> list[str]:
        complaints: dict[tuple[str, str], str] = {}
        reader = await self._host.reader.across_nodes(BOARD_CATALOG)
        async for tenant, stored, header in stored_boards(reader):
            kind, name = kind_and_name(stored)
            if kind != "tournament" or header.is_defined:  # then it has its own copy of the rules
                continue
            board = self._declared[name].board if name in self._declared else header.rules_of
            if board and (policy := self._boards.configured(tenant, board)) is not None:
                for setting, complaint in misreadings(header, policy):
                    complaint = f"the tournament {name} (tenant {tenant!r}) has {complaint}"
                    complaints.setdefault((policy.table, setting), complaint)
        return list(complaints.values())

    def add_tenants(self, tenants: Set[str]) -> None:
        self._set_timers(tenants, ALL_PARTITIONS)

    async def take_over(self, partitions: Set[int]) -> list[StartupAction]:
        return [partial(self._set_timers, self._runtime.tenants, partitions)]

    def _set_timers(self, tenants: Set[str], partitions: Set[int]) -> None:
        """Of the declared ones. In a tenant that the config lacks, the first entrant does."""
        for tenant, name in product(tenants, self._declared):
            if (tournament := self.find(Caller("admin", tenant), name)).partition in partitions:
                tournament.run_job()

    def find(self, caller: Caller, name: str) -> Tournament:
        """It may not exist. That, and who may read it, is for `Tournament.open` to say."""
        found: Tournament | None = self._runtime.host.groups.get(
            ("tournament", caller.tenant, name)
        )
        if found is None:
            check_name("tournament", name, self._runtime.limits.board_length)
            found = Tournament(
                self._host, self._boards, caller.tenant, name, self._declared.get(name)
            )
        return found

    def _to_tournament(self, caller: Caller, request: Any) -> Tournament:
        return self.find(caller, request.tournament)

    def _to_own_entry(self, caller: Caller, request: Any) -> Tournament:
        caller.check_is(request.player, "joins and asks")
        return self.find(caller, request.tournament)

    def _to_close(self, caller: Caller, request: ops.CloseTournament) -> Tournament:
        if (request.force or request.final) and caller.role != "admin":
            raise RankwireError("forbidden", "`force` and `final` need an admin's API key")
        return self.find(caller, request.tournament)

    def _create(
        self, tournament: Tournament, call: Call, request: ops.CreateTournament
    ) -> ops.TournamentInfo:
        policy = self._boards.readable_policy(call.caller, request.board)
        if policy.source is not None:
            pool = policy.source.owner.name
            cause = f"{request.board} shows the ratings of {pool}, and takes no scores"
            raise RankwireError("bad_request", f"{cause}; choose another `board`")
        return _ops.create(tournament, call, request, policy)

    async def _list(self, call: Call, request: ops.ListTournaments) -> ops.Tournaments:
        found: dict[str, Terms] = {}

        def shows(name: str, stored: bytes | None) -> bool:
            if stored == DELETED:
                return False
            found[name] = terms = self._declared.get(name) or read_terms(stored or b"")
            return call.caller.may_read(name, terms.public)

        names, cursor = await list_names(
            self._host, call, request, TOURNAMENT_CATALOG, self._declared, shows
        )
        return ops.Tournaments([found[name].describe(name) for name in names], cursor)
