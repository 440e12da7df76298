"""A league is a contest whose boards are its divisions, and whose entry_policy is its roster.

| Space | Key | Value |
|---|---|---|
| league, league | the empty key | `LeagueState` |
| rolled, members, league, generation | page | `Member`s by player |
| members, league, generation | player | a `Member` that has changed since, or `REMOVED` |
| moves, league, generation | page | up to `MOVES_A_PAGE` moves; null for an erased one |
| | the empty key | `Outcome` |

A roster's *generation* is the number of the closed season that it came out of.
"""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from msgspec import Struct

from rankwire.protocol import Increment, RankwireError, Submit, quote, suggest

from ..contests import Board, Contest, Policy, Season, Unclosed
from ..runtime import Actor, Call, Cell, Host, StateCell, join, player_key, stored_name
from ._roster import Roster, rolled_space
from ._settings import Ladder, LeagueSettings
from ._zones import Standings

MOVES_A_PAGE = 1000


def members_space(tenant: str, league: str, generation: int) -> bytes:
    return join("members", tenant, league, str(generation))


def moves_space(tenant: str, league: str, generation: int) -> bytes:
    return join("moves", tenant, league, str(generation))


class LeagueState(Struct):
    generation: int = 0
    last_season: str = ""
    ladder: Ladder | None = None  # of the season that is being played, once it has a score


class Outcome(Struct):
    moves: int
    next_season: str


class _StateCell(StateCell[LeagueState]):
    shape = LeagueState


class League(Contest):
    def __init__(
        self,
        host: Host,
        tenant: str,
        name: str,
        settings: LeagueSettings,
        policies: Mapping[str, Policy],
        move_members: Callable[["League"], Awaitable[None]],
    ) -> None:
        bottom, stored = policies[settings.divisions[-1]], stored_name("league", name)
        super().__init__(host, ("league", tenant, name), stored, bottom.season, bottom.schedule)
        self.settings = settings
        self.divisions = {each: Board(self, each, policies[each]) for each in settings.divisions}
        self.has_buckets = any(each.settings.buckets for each in self.divisions.values())
        self._move_members = move_members
        self._state_key = Cell.key_of(join("league", tenant, name), b"")

    def members_space(self, generation: int) -> bytes:
        return members_space(self.tenant, self.name, generation)

    def moves_space(self, generation: int) -> bytes:
        return moves_space(self.tenant, self.name, generation)

    def state(self, call: Call) -> _StateCell:
        return self.need(call, _StateCell, self._state_key)

    def ladder(self, call: Call) -> Ladder:
        return self.settings.ladder(self.state(call).state.ladder)

    def overdue(self, call: Call) -> Unclosed | None:
        """A season that is over, and whose members have yet to be moved."""
        current, generation = self.current_season(call).key, self.state(call).state.generation
        for key, each in self.calendar(call).state.unclosed.items():
            if key != current and each.counts and not 0 < each.number <= generation:
                return each
        return None

    def settle(self, call: Call) -> None:
        """Wait for the roll, if one is due. So nobody sees a season without its moves."""
        if self.overdue(call) is None:
            return
        # If the clock has gone back since the call came, the roll would not find it due.
        call.now_ms = min(call.now_ms, self.host.clock.now_ms())
        if self.overdue(call) is not None:
            self.wait_for(call, b"roll", partial(self._move_members, self))

    def roster(self, call: Call) -> Roster:
        self.settle(call)
        return self.roster_unrolled(call)

    def roster_unrolled(self, call: Call) -> Roster:
        def build(league: League, space: bytes) -> Roster:
            return Roster(league, space, self.ladder(call).divisions)

        return self.need(call, build, self.members_space(self.state(call).state.generation))

    def standings(self, call: Call, season: str, roster: Roster, index: int) -> Standings:
        ladder = self.ladder(call)
        board = self.divisions[ladder.divisions[index]]
        is_bottom = index == len(ladder.divisions) - 1
        return Standings(
            board.list_of(call, season, None).tables(),
            roster.idle[board.name],
            board.season_rules(call, season).buckets,
            *ladder.places(index),
            relegates_idle=ladder.inactive == "relegate" and not is_bottom,
        )

    def division(self, name: str) -> Board:
        if name not in self.divisions:
            remedy = suggest(name, self.divisions)
            raise RankwireError("not_found", f"{self.name} has no division {quote(name)}; {remedy}")
        return self.divisions[name]

    def place_on_ladder(self, call: Call, name: str) -> int:
        """The index of a division in the running season."""
        if self.division(name).name not in (divisions := self.ladder(call).divisions):
            cause = f"{name} was added to {self.name} after this season's first score"
            raise RankwireError("not_open", f"{cause}; it takes part from the next season on")
        return divisions.index(name)

    def board_for(self, call: Call, request: Any) -> Board:
        if request.board:
            return self.division(request.board)
        if not hasattr(request, "player"):  # it concerns what the divisions share
            return self.divisions[self.settings.divisions[-1]]
        if request.player is None and call.caller.role != "player":
            raise RankwireError(
                "bad_request", "with `league`, give `player` or a division as `board`"
            )
        roster = self.roster(call)
        player = player_key(call, request.player, self.host.limits)
        if request.season and request.season == self.state(call).state.last_season:
            member = roster.member(player)
            if member is not None and member.last is not None and member.last[0] in self.divisions:
                return self.divisions[member.last[0]]
        elif request.season and self._is_closed(call, request):
            cause = f"{self.name} knows who is in which division in this season and the last"
            remedy = f"for {quote(request.season)}, give `board`, which player.records shows"
            raise RankwireError("bad_request", f"{cause}; {remedy}")
        return self.divisions[roster.division_of(player)]

    def board_of(self, call: Call, request: Any, player: bytes) -> Board:
        return self.division(request.board or self.roster(call).division_of(player))

    def boards(self, call: Call) -> list[Board]:
        return list(self.divisions.values())

    def entry_policy(self, call: Call, season: str) -> Roster | None:
        roster = self.roster(call)
        if season != (current := self.current_season(call)).key:
            return None
        if not self._is_armed(call, current) or self.state(call).state.ladder is None:
            self.before_first_score(call, current)
        return roster

    def note_played(self, call: Call, season: Season) -> None:
        if not self._is_armed(call, season):
            # The roster is this season's from now on, even if the clock goes back.
            state = self.calendar(call).state
            state.closed_through = max(state.closed_through, season.starts_at)
            super().note_played(call, season)

    def before_first_score(self, call: Call, season: Season) -> None:
        self.state(call)
        super().before_first_score(call, season)

    def keep_season_rules(self, call: Call, season: str, board: Board) -> None:
        """The first score in any division is the beginning for them all."""
        if (cell := self.state(call)).state.ladder is not None:
            board.keep_season_rules(call, season)
            return
        cell.state.ladder = self.ladder(call)
        cell.save()
        for division in self.divisions.values():
            division.keep_season_rules(call, season)

    def owner_of(self, space: bytes) -> Actor | None:
        return super().owner_of(space.removeprefix(rolled_space(b"")))

    def before_edit(self, call: Call) -> None:
        self.settle(call)

    def is_pinned(self, actor: Actor) -> bool:
        return self.holds_still or super().is_pinned(actor)

    def forget_season(self, number: int) -> None:
        self.clear(self.moves_space(number))

    def _is_closed(self, call: Call, request: Any) -> bool:
        """A late score is left to be refused as `closed`, whatever its division."""
        if isinstance(request, Submit | Increment):
            return False
        return self.closed_season(call, request.season) is not None

    def _is_armed(self, call: Call, season: Season) -> bool:
        unclosed = self.calendar(call).state.unclosed.get(season.key)
        return unclosed is not None and unclosed.counts
