"""A league is a contest whose boards are its divisions. Its roster is its entry policy.

| Space | Key | Value |
|---|---|---|
| league, league name | the empty key | `LeagueState` |
| rolled, members, league, generation | page | `LeagueMember`s by player |
| members, league, generation | player | a `LeagueMember` changed since the roll, or `REMOVED` |
| moves, league, generation | page | up to `MOVES_A_PAGE` moves; an erased move is null |
| | the empty key | `RollOutcome` |

A roster's *generation* is the number of the closed season that produced it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import replace

from rankwire.protocol import Increment, Move, RankwireError, Submit, quote, suggest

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
from ._roster import (
    STEPS,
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
_MEMBERS_A_PAGE = 100  # writing or loading this many takes about one slice
_PAGES_A_COMMIT = 16
_MOVES_IN_THE_EVENT = 100


def members_space(tenant: str, league: str, generation: int) -> bytes:
    return join("members", tenant, league, str(generation))


def moves_space(tenant: str, league: str, generation: int) -> bytes:
    return join("moves", tenant, league, str(generation))


class LeagueState(Struct):
    generation: int = 0
    last_season: str = ""
    ladder: Ladder | None = None  # the current season's, from its first score on


class RollOutcome(Struct):
    moves: int
    next_season: str


decode_moves = msgpack.Decoder(list[Move | None]).decode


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

    def members_space(self, generation: int) -> bytes:
        return members_space(self.tenant, self.name, generation)

    def moves_space(self, generation: int) -> bytes:
        return moves_space(self.tenant, self.name, generation)

    def state(self, call: Call) -> _LeagueStateCell:
        return self.need(call, _LeagueStateCell, self._state_key)

    def ladder(self, call: Call) -> Ladder:
        return self.settings.ladder(self.state(call).state.ladder)

    def overdue(self, call: Call) -> Unclosed | None:
        """Return a season that has ended, and whose members have not been moved yet."""
        current, generation = self.current_season(call).key, self.state(call).state.generation
        for key, each in self.calendar(call).state.unclosed.items():
            if key != current and each.counts and not 0 < each.number <= generation:
                return each
        return None

    def settle(self, call: Call) -> None:
        """Wait for the roll if one is due, so that nobody sees a new season before its moves."""
        if self.overdue(call) is None:
            return
        # If the clock has gone back since the call came, the roll would not find it due.
        call.now_ms = min(call.now_ms, self.host.clock.now_ms())
        if self.overdue(call) is not None:
            self.wait_for(call, b"roll", partial(_move_members, self))

    def roster(self, call: Call) -> LeagueRoster:
        self.settle(call)
        return self.roster_before_roll(call)

    def roster_before_roll(self, call: Call) -> LeagueRoster:
        def build(league: League, space: bytes) -> LeagueRoster:
            return LeagueRoster(league, space, self.ladder(call).divisions)

        return self.need(call, build, self.members_space(self.state(call).state.generation))

    def standings(
        self, call: Call, season: str, roster: LeagueRoster, index: int
    ) -> DivisionStandings:
        ladder = self.ladder(call)
        board = self.divisions[ladder.divisions[index]]
        is_bottom = index == len(ladder.divisions) - 1
        return DivisionStandings(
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
        self.settle(call)

    def is_pinned(self, actor: Actor) -> bool:
        return self.holds_still or super().is_pinned(actor)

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
    season: Season
    generation: int
    position: MemberPosition | None = field(default_factory=MemberPosition)
    # Pages of members that are not staged yet.
    pages: dict[bytes, bytes] = field(default_factory=dict)
    unwritten: list[Move] = field(default_factory=list)
    first: list[Move] = field(default_factory=list)
    moves: int = 0
    promoted: int = 0
    members: int = 0
    banned: list[bytes] | None = None  # banned members who are not written yet

    @property
    def is_written(self) -> bool:
        return self.position is None and not self.banned


async def _move_members(league: League) -> None:
    """Roll the league. Calls that need the roster wait, so the roll looks like one step.

    1. Seal the season, which closes every division to writes.
    2. Write the next roster and the moves, in pages, to spaces that nobody reads yet.
    3. Publish them in one commit, which also sends the event.

    After a crash, step 2 starts again. It gives the same result, because the lists are sealed.
    """
    step, pacer = league.steps(), league.host.traffic.pacer(rests=3)
    while (progress := await step(_begin_roll)) is not None:
        try:
            while not progress.is_written:
                await step(partial(_write_page, progress))
                await pacer.rest()
            await step(partial(_publish, progress))
        finally:
            league.holds_still = False


def _begin_roll(league: League, call: Call) -> _RollProgress | None:
    if (unclosed := league.overdue(call)) is None:
        return None
    if not unclosed.number:  # a change of schedule cuts a manual season short
        ends_at = max(unclosed.season.starts_at, min(unclosed.season.ends_at, call.now_ms))
        unclosed.season = replace(unclosed.season, ends_at=ends_at)
    seal(league, call, unclosed)
    number = unclosed.number
    league.clear(rolled_space(league.members_space(number)), league.moves_space(number))
    return _RollProgress(unclosed.season, number)


def _write_page(progress: _RollProgress, league: League, call: Call) -> None:
    names, roster = league.ladder(call).divisions, league.roster_before_roll(call)
    divisions = [league.standings(call, progress.season.key, roster, n) for n in range(len(names))]
    deleted, page = league.calendar(call).state.deleted, {}
    if progress.banned is None:
        league.holds_still, progress.banned = True, sorted(roster.banned)

    def carry(player: bytes, rank: int | None, step: int, was: str) -> None:
        now, earlier = names[names.index(was) + step], roster.member(player)
        moves = tuple(each for each in earlier.moves if each[0] > deleted) if earlier else ()
        if earlier is None:
            league.index_player(player)
        if step:
            number = progress.moves + len(progress.unwritten)
            moves += ((progress.generation, number // MOVES_A_PAGE),)
            progress.unwritten.append(Move(player.decode(), was, now))
            progress.promoted += step < 0
        page[player] = encode_member(LeagueMember(now, False, (was, now, rank, step), moves))

    if progress.position is not None:
        members = walk(divisions, progress.position, movers_only=False)
        for position, player, rank, zone in islice(members, _MEMBERS_A_PAGE):
            carry(player.encode(), rank, STEPS[zone], names[position.division])
        progress.position = next((position for position, *_ in members), None)
    else:
        for banned in progress.banned[-_MEMBERS_A_PAGE:]:
            carry(banned, None, 0, roster.division_of(banned))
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


def _publish(progress: _RollProgress, league: League, call: Call) -> None:
    cell, following = league.state(call), league.current_season(call)
    old = league.roster_before_roll(call)
    league.before_first_score(call, following)

    league.forget(old)
    league.clear(old.space, rolled_space(old.space))
    cell.state.generation, cell.state.last_season = progress.generation, progress.season.key
    cell.state.ladder = None
    cell.save()
    outcome = msgpack.encode(RollOutcome(progress.moves, following.key))
    cell.put(league.moves_space(progress.generation), b"", outcome)
    if progress.members:  # then the next season rolls too, even if nobody plays in it
        league.note_played(call, following)
    starts_at, ends_at = progress.season.times
    rolled = {
        "league": league.name,
        "season": progress.season.key,
        "starts_at": starts_at,
        "ends_at": ends_at,
        "next_season": following.key,
        "members": progress.members,
        "promoted": progress.promoted,
        "relegated": progress.moves - progress.promoted,
        "moves": progress.first,
        "next": moves_cursor(league, progress.generation, len(progress.first), progress.moves),
    }
    league.emit(call, "league.rolled", rolled)


def moves_cursor(league: League, generation: int, index: int, moves: int) -> str | None:
    return to_cursor(league.moves_space(generation), int_key(index) if index < moves else None)
