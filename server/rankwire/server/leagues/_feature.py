"""Connects leagues to the runtime: finding one by name, its routes, its timer and its keeper."""

from collections.abc import Mapping
from typing import Any

from msgspec import msgpack

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, quote, suggest

from ..boards import BoardRegistry
from ..contests import BOARD_CATALOG, Policy, has_unclosed_scores, season_job, stored_boards
from ..runtime import Call, Caller, Feature, Host, Route, join
from . import _ops
from ._league import League, LeagueState
from ._player_data import LeaguePlayerData
from ._roll import move_members
from ._settings import LeagueSettings


class Leagues(Feature):
    spaces = ("league", "members", "rolled", "moves")

    def __init__(
        self,
        host: Host,
        boards: BoardRegistry,
        tables: Mapping[str, LeagueSettings],
        policies: Mapping[str, Policy],
    ) -> None:
        self._host = host
        self._boards = boards
        self._tables = tables
        self._policies = policies
        self.routes = [
            Route(ops.LeagueMe, _ops.me, self._to_own_state),
            Route(ops.AssignDivision, _ops.assign, self._to_league),
            Route(ops.RemoveMember, _ops.remove, self._to_league),
            Route(ops.PreviewLeague, _ops.preview, self._to_league),
            Route(ops.RollLeague, _ops.roll, self._to_league),
            Route(ops.ListLeagues, self._list),
        ]
        self.timers = {"league": season_job(host, self.find)}
        self.player_data = {"league": LeaguePlayerData(host, self.find)}

    async def check_config(self) -> list[str]:
        """A division must not leave its league in the middle of a season.

        The league would roll without its scores, or it would take scores that nobody counts.
        """
        complaints, reader = {}, self._host.reader
        async for tenant, name, header in stored_boards(await reader.across_nodes(BOARD_CATALOG)):
            if (parent := header.parent) is None or parent.kind != "league":
                continue
            policy, has_league = self._boards.policy_for(tenant, name), parent.name in self._tables
            has_left = has_league if policy is None else policy.parent != parent
            if has_left and await has_unclosed_scores(reader, tenant, name, parent):
                complaints[name] = (
                    f"the board {name!r} (tenant {tenant!r}) has scores in a season of {parent} "
                    "that has not closed. "
                ) + (
                    "Put it back in `divisions`, until after a roll or until league.assign has "
                    "emptied it."
                    if has_league
                    else "Put the league back until a roll has closed that season, or take its "
                    "boards out too."
                )
        return list(complaints.values())

    def _visible(self, caller: Caller) -> list[str]:
        return sorted(n for n, each in self._tables.items() if caller.may_read(n, each.public))

    def find(self, caller: Caller, name: str) -> League:
        if (settings := self._tables.get(name)) is None:
            remedy = suggest(name, self._visible(caller))
            raise RankwireError("not_found", f"the config has no league {quote(name)}; {remedy}")
        caller.check_read(name, settings.public)
        league: League | None = self._host.groups.get(("league", caller.tenant, name))
        return league or League(
            self._host, caller.tenant, name, settings, self._policies, move_members
        )

    def _to_league(self, caller: Caller, request: Any) -> League:
        return self.find(caller, request.league)

    def _to_own_state(self, caller: Caller, request: ops.LeagueMe) -> League:
        caller.check_is(request.player, "asks")
        return self.find(caller, request.league)

    async def _list(self, call: Call, request: ops.ListLeagues) -> ops.Leagues:
        return ops.Leagues(
            [await self._describe(call, each) for each in self._visible(call.caller)]
        )

    async def _describe(self, call: Call, name: str) -> ops.LeagueInfo:
        """With the divisions and zones of its running season."""
        space = join("league", call.caller.tenant, name)
        if call.view is not None:
            call.view.depend_on(space)
        [stored] = await (await self._host.reader.across_nodes(space)).get(space, [b""])
        state = LeagueState() if stored is None else msgpack.decode(stored, type=LeagueState)
        league, divisions = self._tables[name], []
        ladder = league.ladder(state.ladder)
        for index, division in enumerate(ladder.divisions):
            board = self._policies[division].settings
            size = board.buckets.size if board.buckets else None
            title = board.title or division
            places = ladder.places(index)
            divisions.append(ops.DivisionInfo(division, title, *places, size, board.format))
        return ops.LeagueInfo(
            name,
            league.title or name,
            divisions,
            ladder.inactive,
            league.cron,
            league.timezone,
            league.public,
            league.rewards,
        )
