"""A league is a contest whose boards are its divisions. Its roster is its entry policy.

| Space | Key | Value |
|---|---|---|
| league, league name | the empty key | `LeagueState` |
| | `banned` | during a roll, the members who were banned when it began |
| rolled, members, league, generation | page | `LeagueMember`s by player |
| members, league, generation | player | a `LeagueMember` changed since the roll, or `REMOVED` |
| moves, league, generation | page | up to `MOVES_A_PAGE` moves; an erased move is null |
| | the empty key | `RollOutcome` |

A roster's *generation* is the number of the closed season that produced it.

A roll has three parts:

1. One commit seals the season and makes the next generation the current one. Requests wait only for
   this. From then on, a `ClosedSeason` answers for the members that the new roster lacks.
2. A long task writes the new roster and the moves in pages, and fills the roster's memory. A member
   who changes meanwhile gets a row of their own as usual, which hides their entry in the pages.
3. One commit drops the old roster and sends the event. The season then closes like any other.

After a crash, part 2 starts again, and gives the same result.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import replace

from rankwire.protocol import (
    DeleteRecord,
    Increment,
    Move,
    Ranks,
    RankwireError,
    SetRecord,
    Submit,
    quote,
    suggest,
)

from ..contests import Board, Contest, Policy, Season, Unclosed, seal
from ..runtime import (
    Actor,
    Call,
    Cell,
    Host,
    Reader,
    StateCell,
    int_key,
    join,
    player_key,
    stored_name,
    to_cursor,
)
from ._closed_season import ClosedSeason, LastIdle, banned_in
from ._roster import (
    DivisionStandings,
    LeagueMember,
    LeagueRoster,
    MemberPosition,
    encode_member,
    rolled_space,
    walk,
)
from ._settings import Ladder, LeagueSettings

MOVES_A_PAGE = 1000
BANNED_KEY = b"banned"
_MEMBERS_A_PAGE = 64  # moving this many takes about one slice
_PAGES_A_COMMIT = 16
_MOVES_IN_THE_EVENT = 100


def members_space(tenant: str, league: str, generation: int) -> bytes:
    return join("members", tenant, league, str(generation))


def moves_space(tenant: str, league: str, generation: int) -> bytes:
    return join("moves", tenant, league, str(generation))


class Roll(Struct):
    """Describes a roll that has begun."""

    season: Season
    generation: int  # of that season's roster
    ladder: Ladder
    next_season: str
    ranks: dict[str, Ranks]  # by division; the moves depend on these, so they must not change


class LeagueState(Struct):
    generation: int = 0
    last_season: str = ""
    ladder: Ladder | None = None  # the current season's, from its first score on
    roll: Roll | None = None  # until the roster's pages are complete


class RollOutcome(Struct):
    moves: int
    next_season: str


decode_moves = msgpack.Decoder(list[Move | None]).decode
decode_banned = msgpack.Decoder(list[bytes]).decode


async def read_state(reader: Reader, space: bytes) -> LeagueState:
    [stored] = await reader.get(space, [b""])
    return LeagueState() if stored is None else msgpack.decode(stored, type=LeagueState)


class _LeagueStateCell(StateCell[LeagueState]):
    shape = LeagueState


class League(Contest):
    def __init__(
        self,
        host: Host,
        tenant: str,
        name: str,
        settings: LeagueSettings,
        policies: Mapping[str, Policy],
    ) -> None:
        bottom, stored = policies[settings.divisions[-1]], stored_name("league", name)
        super().__init__(host, ("league", tenant, name), stored, bottom.season, bottom.schedule)
        self.settings = settings
        self.divisions = {each: Board(self, each, policies[each]) for each in settings.divisions}
        self.has_buckets = any(each.settings.buckets for each in self.divisions.values())
        self._state_key = Cell.key_of(join("league", tenant, name), b"")
        self._banned_key = Cell.key_of(join("league", tenant, name), BANNED_KEY)
        self._closed: ClosedSeason | None = None  # during a roll
        self._last_idle: dict[str, LastIdle] = {}  # likewise, by division

    def members_space(self, generation: int) -> bytes:
        return members_space(self.tenant, self.name, generation)

    def moves_space(self, generation: int) -> bytes:
        return moves_space(self.tenant, self.name, generation)

    def state(self, call: Call) -> _LeagueStateCell:
        return self.need(call, _LeagueStateCell, self._state_key)

    def ladder(self, call: Call) -> Ladder:
        return self.settings.ladder(self.state(call).state.ladder)

    def overdue(self, call: Call) -> Unclosed | None:
        """Return a season that has ended, and whose roll has not begun."""
        current, generation = self.current_season(call).key, self.state(call).state.generation
        for key, each in self.calendar(call).state.unclosed.items():
            if key != current and each.counts and not 0 < each.number <= generation:
                return each
        return None

    def settle(self, call: Call) -> None:
        """Wait until any roll that is due has ended."""
        self._begin_due_roll(call)
        self.finish_roll(call)

    def _begin_due_roll(self, call: Call) -> None:
        if self.overdue(call) is None:
            return
        # If the clock has gone back since the call came, the roll would not find it due.
        call.now_ms = min(call.now_ms, self.host.clock.now_ms())
        if self.overdue(call) is not None:
            self.wait_for(call, b"begin roll", partial(self.steps(), _begin_roll))

    def finish_roll(self, call: Call) -> None:
        """Wait for a roll that has begun. This takes O(members)."""
        if self.state(call).state.roll is not None:
            self.wait_for(call, b"roll", partial(_move_members, self))

    def roster(self, call: Call) -> LeagueRoster:
        """Return the current season's roster. During a roll, its indexes are not complete."""
        self._begin_due_roll(call)
        return self.newest_roster(call)

    def newest_roster(self, call: Call) -> LeagueRoster:
        state = self.state(call).state
        roster = self._roster(call, state.generation, state.ladder, has_pages=state.roll is None)
        if state.roll is not None and roster.predict is None:
            roster.predict = self.closed(call).predict
        return roster

    def _roster(
        self, call: Call, generation: int, ladder: Ladder | None, has_pages: bool
    ) -> LeagueRoster:
        def build(league: League, space: bytes) -> LeagueRoster:
            return LeagueRoster(league, space, self.settings.ladder(ladder).divisions, has_pages)

        return self.need(call, build, self.members_space(generation))

    def standings(
        self, call: Call, season: str, roster: LeagueRoster, ladder: Ladder, index: int
    ) -> DivisionStandings:
        board = self.divisions[ladder.divisions[index]]
        is_bottom = index == len(ladder.divisions) - 1
        return DivisionStandings(
            board.list_of(call, season, None),
            roster.idle[board.name],
            board.season_rules(call, season).buckets,
            *ladder.places(index),
            relegates_idle=ladder.inactive == "relegate" and not is_bottom,
        )

    def all_standings(
        self, call: Call, season: str, roster: LeagueRoster, ladder: Ladder
    ) -> dict[str, DivisionStandings]:
        return {
            name: self.standings(call, season, roster, ladder, index)
            for index, name in enumerate(ladder.divisions)
        }

    def zones(self, call: Call, division: str) -> DivisionStandings:
        """Return a division's current standings, complete enough to give any member's zone."""
        roster, index = self.roster(call), self.division_index(call, division)
        season = self.current_season(call).key
        standings = self.standings(call, season, roster, self.ladder(call), index)
        if self._closed is not None and standings.buckets is None and standings.relegate:
            if not self._closed.has_only_members:
                self.finish_roll(call)
            if division not in self._last_idle:
                self._last_idle[division] = LastIdle(self._closed, roster, division)
            if not (last := self._last_idle[division]).has_more_than(standings.relegate):
                search = partial(
                    self.host.traffic.repeat, partial(last.advance, standings.relegate)
                )
                self.wait_for(call, join("last idle", division), search)
        return standings

    def banned_cell(self, call: Call) -> Cell:
        return self.need(call, Cell, self._banned_key)

    def closed(self, call: Call) -> ClosedSeason:
        """Return the season that is being rolled."""
        if self._closed is None:
            roll, banned = self.state(call).state.roll, self.banned_cell(call).value
            assert roll is not None
            assert banned is not None
            roster = self._roster(call, roll.generation, roll.ladder, has_pages=True)
            ladder, deleted = self.settings.ladder(roll.ladder), self.calendar(call).state.deleted
            divisions = self.all_standings(call, roll.season.key, roster, ladder)
            self._closed = ClosedSeason(roster, divisions, decode_banned(banned), deleted)
        return self._closed

    def release_closed(self) -> None:
        if self._closed is not None:
            self._closed.release()
        self._closed, self._last_idle = None, {}

    def reset(self) -> list[Call]:
        self.release_closed()
        return super().reset()

    def apply_bans(self, call: Call, actor: Actor) -> None:
        if self._closed is None or not self._closed.holds(actor):
            super().apply_bans(call, actor)
        elif self._closed.is_behind_the_bans():  # the call would see a banned player
            self.finish_roll(call)

    def division(self, name: str) -> Board:
        if name not in self.divisions:
            remedy = suggest(name, self.divisions)
            raise RankwireError("not_found", f"{self.name} has no division {quote(name)}; {remedy}")
        return self.divisions[name]

    def division_index(self, call: Call, name: str) -> int:
        """Return the index of a division in the current season's ladder."""
        if self.division(name).name not in (divisions := self.ladder(call).divisions):
            cause = f"{name} was added to {self.name} after this season's first score"
            raise RankwireError("not_open", f"{cause}; it takes part from the next season on")
        return divisions.index(name)

    def board_for(self, call: Call, request: Any) -> Board:
        if request.board:
            return self.division(request.board)
        if not hasattr(request, "player"):  # the request is about what the divisions share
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

    def entry_policy(self, call: Call, season: str) -> LeagueRoster | None:
        roster = self.roster(call)
        if season != (current := self.current_season(call)).key:
            return None
        if not self._will_roll(call, current) or self.state(call).state.ladder is None:
            self.before_first_score(call, current)
        return roster

    def note_played(self, call: Call, season: Season) -> None:
        if not self._will_roll(call, season):
            # The roster is this season's from now on, even if the clock goes back.
            state = self.calendar(call).state
            state.closed_through = max(state.closed_through, season.starts_at)
            super().note_played(call, season)

    def before_first_score(self, call: Call, season: Season) -> None:
        self.state(call)
        super().before_first_score(call, season)

    def keep_season_rules(self, call: Call, season: str, board: Board) -> None:
        """Fix the rules of every division when any division gets its first score."""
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
        if isinstance(call.request, SetRecord | DeleteRecord):  # these refuse a sealed season
            self._begin_due_roll(call)
        else:
            self.settle(call)

    def is_pinned(self, actor: Actor) -> bool:
        return self._closed is not None or super().is_pinned(actor)

    def note_restored(self, number: int, season: Season) -> None:
        self.open_stage().put(self.moves_space(number), b"", msgpack.encode(RollOutcome(0, "")))

    def forget_season(self, number: int) -> None:
        self.clear(self.moves_space(number))

    def _is_closed(self, call: Call, request: Any) -> bool:
        """Return False for a late score, so that it is refused as `closed` in any division."""
        if isinstance(request, Submit | Increment):
            return False
        return self.closed_season(call, request.season) is not None

    def _will_roll(self, call: Call, season: Season) -> bool:
        unclosed = self.calendar(call).state.unclosed.get(season.key)
        return unclosed is not None and unclosed.counts


@dataclass
class _RollProgress:
    generation: int
    banned: list[bytes]  # banned members who are not written yet
    position: MemberPosition | None = field(default_factory=MemberPosition)
    # Pages of members that are not staged yet.
    pages: dict[bytes, bytes] = field(default_factory=dict)
    unwritten: list[Move] = field(default_factory=list)
    first: list[Move] = field(default_factory=list)
    moves: int = 0
    promoted: int = 0
    members: int = 0

    @property
    def is_written(self) -> bool:
        return self.position is None and not self.banned


def _begin_roll(league: League, call: Call) -> None:
    league.finish_roll(call)  # a season can be shorter than the roll before it
    if (unclosed := league.overdue(call)) is None:
        return
    cell, banned_cell, ladder = league.state(call), league.banned_cell(call), league.ladder(call)
    roster, following = league.newest_roster(call), league.current_season(call)
    divisions = [*league.all_standings(call, unclosed.season.key, roster, ladder).values()]
    league.before_first_score(call, following)
    if not unclosed.number:  # a change of schedule cuts a manual season short
        ends_at = max(unclosed.season.starts_at, min(unclosed.season.ends_at, call.now_ms))
        unclosed.season = replace(unclosed.season, ends_at=ends_at)
    seal(league, call, unclosed)

    banned, season = banned_in(roster, divisions), unclosed.season
    banned_cell.set(msgpack.encode(sorted(banned)))
    ranks = {name: league.divisions[name].settings.ranks for name in ladder.divisions}
    roll = Roll(season, cell.state.generation, ladder, following.key, ranks)
    cell.state = LeagueState(unclosed.number, season.key, roll=roll)
    cell.save()
    if banned or any(each.scores.ranking or each.idle for each in divisions):
        league.note_played(call, following)  # so that it rolls too, even if nobody plays in it


async def _move_members(league: League) -> None:
    step, pacer = league.steps(), league.host.traffic.pacer(rests=3)
    if (progress := await step(_start_writing)) is not None:
        while not progress.is_written:
            await step(partial(_write_page, progress))
            await pacer.rest()
        await step(partial(_end_roll, progress))


def _start_writing(league: League, call: Call) -> _RollProgress | None:
    if (state := league.state(call).state).roll is None:
        return None
    roster, closed = league.newest_roster(call), league.closed(call)
    league.clear(rolled_space(roster.space), league.moves_space(state.generation))
    return _RollProgress(state.generation, closed.banned.copy())


def _write_page(progress: _RollProgress, league: League, call: Call) -> None:
    roster, closed, page = league.newest_roster(call), league.closed(call), {}

    def write(player: bytes, member: LeagueMember) -> None:
        assert member.last is not None
        (was, now, _, step), is_known = member.last, roster.knows(player)
        if closed.roster.members.get(player) is None:
            league.index_player(player)
        if step:
            move = progress.generation, (progress.moves + len(progress.unwritten)) // MOVES_A_PAGE
            member.moves += (move,)
            progress.unwritten.append(Move(player.decode(), was, now))
            progress.promoted += step < 0
            if is_known:
                roster.note_move(player, move)
        page[player] = encode_member(member)
        if not is_known:
            roster.take_in(player, page[player])

    if progress.position is not None:
        members = walk(closed.divisions, progress.position, movers_only=False)
        for position, name, rank, zone in islice(members, _MEMBERS_A_PAGE):
            write(player := name.encode(), closed.carry(player, position.division, rank, zone))
        progress.position = next((position for position, *_ in members), None)
    else:
        for player in progress.banned[-_MEMBERS_A_PAGE:]:
            write(player, closed.carry_banned(player))
        del progress.banned[-_MEMBERS_A_PAGE:]
    progress.pages[int_key(progress.members)] = msgpack.encode(page)
    progress.members += len(page)
    if progress.is_written or len(progress.pages) == _PAGES_A_COMMIT:
        _stage_pages(progress, league)


def _stage_pages(progress: _RollProgress, league: League) -> None:
    stage, space = league.open_stage(), rolled_space(league.members_space(progress.generation))
    while progress.pages:
        stage.put(space, *progress.pages.popitem())
    while len(progress.unwritten) >= (1 if progress.is_written else MOVES_A_PAGE):
        page, progress.unwritten = (
            progress.unwritten[:MOVES_A_PAGE],
            progress.unwritten[MOVES_A_PAGE:],
        )
        key = int_key(progress.moves // MOVES_A_PAGE)
        stage.put(league.moves_space(progress.generation), key, msgpack.encode(page))
        progress.first = progress.first or page[:_MOVES_IN_THE_EVENT]
        progress.moves += len(page)


def _end_roll(progress: _RollProgress, league: League, call: Call) -> None:
    cell, banned_cell = league.state(call), league.banned_cell(call)
    roster, old, roll = league.newest_roster(call), league.closed(call).roster, cell.state.roll
    assert roll is not None

    roster.predict = cell.state.roll = None
    cell.save()
    banned_cell.set(None)
    league.release_closed()
    league.forget(old)
    league.clear(old.space, rolled_space(old.space))
    outcome = msgpack.encode(RollOutcome(progress.moves, roll.next_season))
    cell.put(league.moves_space(progress.generation), b"", outcome)
    starts_at, ends_at = roll.season.times
    rolled = {
        "league": league.name,
        "season": roll.season.key,
        "starts_at": starts_at,
        "ends_at": ends_at,
        "next_season": roll.next_season,
        "members": progress.members,
        "promoted": progress.promoted,
        "relegated": progress.moves - progress.promoted,
        "moves": progress.first,
        "next": moves_cursor(league, progress.generation, len(progress.first), progress.moves),
    }
    league.emit(call, "league.rolled", rolled)


def moves_cursor(league: League, generation: int, index: int, moves: int) -> str | None:
    return to_cursor(league.moves_space(generation), int_key(index) if index < moves else None)
