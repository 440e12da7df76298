"""The handlers of the league ops."""

from itertools import islice

import msgspec

from rankwire import protocol as ops
from rankwire.protocol import ListName, RankwireError, Removed, page_size

from ..contests import (
    Board,
    BucketedList,
    Correction,
    check_traits,
    fetch_player_lists,
    refs_space,
    stale_roll,
)
from ..hooks import Newcomer
from ..ranking import checked
from ..runtime import Call, Cell, from_cursor, int_key, int_of, player_key, to_cursor
from ._league import MOVES_A_PAGE, League, Outcome
from ._roll import moves_cursor
from ._zones import STEPS, MemberPosition, idle_key, walk

_ZONE_OF = {step: zone for zone, step in STEPS.items()}


def me(league: League, call: Call, request: ops.LeagueMe | ops.AssignDivision) -> ops.Membership:
    player = player_key(call, request.player, league.host.limits)
    roster, season = league.roster(call), league.current_season(call)
    member, name = roster.member(player), roster.division_of(player)
    standings = league.standings(call, season.key, roster, league.place_on_ladder(call, name))
    ranking, bucket = league.divisions[name].list_of(call, season.key, None).table_of(player)

    entry, zone = None, _ZONE_OF[0]
    if (found := ranking.find(player)) is not None:
        entry, position = found
        zone = standings.table(bucket or 0).zone(position)
    elif member is not None and player not in roster.benched:
        table = standings.table(standings.tables - 1)
        zone = table.zone(table.scored + standings.idle.bisect_key_left(idle_key(player.decode())))
    last = None
    if member is not None and member.last is not None:
        was, now, rank, step = member.last
        last = ops.LeagueResult(
            league.state(call).state.last_season, was, now, rank, _ZONE_OF[step]
        )
    rank = None if entry is None else entry.rank
    return ops.Membership(
        name, season.key, rank, len(ranking), zone, season.times[1], last, entry, bucket
    )


def assign(league: League, call: Call, request: ops.AssignDivision) -> ops.Membership:
    player = player_key(call, request.player, league.host.limits)
    check_traits(request.skill, request.cohort, league.host.limits)
    board, season = league.division(request.division), league.current_season(call)
    roster = league.entry_policy(call, season.key)
    assert roster is not None
    league.place_on_ladder(call, board.name)
    for division in (board.name, roster.division_of(player)):
        league.moderation.admit(player, None, division)
    source = league.divisions[roster.division_of(player)]
    has_score = player in source.list_of(call, season.key, None).ranking
    [target] = board.lists(call, [board.space(season.key, None)])
    league.before_first_score(call, season)
    move = None if board is source else _Move(call, player, season.key, source, board)

    has_traits = request.skill is not None or request.cohort is not None
    newcomer, wants_seat = (
        Newcomer(player.decode(), request.skill, request.cohort),
        has_traits and not has_score,
    )
    if wants_seat and isinstance(target, BucketedList) and target.hold_seat(newcomer):
        board.register(call, target)
    if move is not None:
        move.apply(call)
    roster.place(player, board.name, scored=has_score)
    league.note_played(call, season)
    return me(league, call, request)


class _Move:
    """Takes all that a member has done in a season to another division: their records in every
    scope, their recent submissions, and what those records gave to the all-time lists."""

    def __init__(
        self, call: Call, player: bytes, season: str, source: Board, target: Board
    ) -> None:
        """This may wait or refuse, and changes nothing."""
        here, there = fetch_player_lists(call, player, source, target)
        self._leaving = Correction(source, player, here)
        self._arriving = Correction(target, player, there)
        self._leaving.change(season, "", None)  # they may have only a seat
        for scope in here.scopes_in(season):
            record = here.records[season, scope]
            if target.settings.score != source.settings.score:
                record = checked(target.settings, record)
            self._leaving.change(season, scope, None)
            self._arriving.change(season, scope, record, here.reached_ms[season, scope])
        for correction in (self._leaving, self._arriving):
            correction.carry_to_all_time()
            correction.prepare(call)

    def apply(self, call: Call) -> None:
        self._leaving.apply(call)
        target = self._arriving.board
        for name in self._arriving.apply(call):
            for key, submission in self._leaving.lists.trails.get(name, {}).items():
                target.group.open_stage().put(refs_space(target.space(*name)), key, submission)


def remove(league: League, call: Call, request: ops.RemoveMember) -> Removed:
    player = player_key(call, request.player, league.host.limits)
    roster, season = league.roster(call), league.current_season(call).key
    board = league.divisions[roster.division_of(player)]
    [lists] = fetch_player_lists(call, player, board)
    leaving = Correction(board, player, lists)
    for scope in ("", *lists.scopes_in(season)):
        leaving.change(season, scope, None)
    leaving.prepare(call)

    changed = [ListName(*key) for key, removed in leaving.apply(call).items() if removed]
    return Removed(season, roster.remove(player) or bool(changed), changed)


def preview(league: League, call: Call, request: ops.PreviewLeague) -> ops.Moves:
    roster, season = league.roster(call), league.current_season(call)
    names = league.ladder(call).divisions
    first, last = 0, len(names) - 1
    if request.division is not None:
        first = last = league.place_on_ladder(call, request.division)
    divisions = [league.standings(call, season.key, roster, n) for n in range(last + 1)]
    start = MemberPosition(first)
    if request.cursor:
        start = _place(from_cursor(roster.space, request.cursor))

    movers = walk(divisions, start, movers_only=True)
    moves = [
        ops.Move(player, names[place.division], names[place.division + STEPS[zone]])
        for place, player, _, zone in islice(movers, _page_size(league, request.limit))
    ]
    resume = next((b"".join(map(int_key, place)) for place, *_ in movers), None)
    idle = 0 if request.division is None else len(divisions[last].idle)
    return ops.Moves(season.key, moves, to_cursor(roster.space, resume), inactive=idle)


def roll(league: League, call: Call, request: ops.RollLeague) -> ops.Moves:
    """Ends the season and then waits, like anyone else. When it runs again, it is as a repeat."""
    league.settle(call)
    if request.expected == (current := league.current_season(call)).key and not request.cursor:
        league.roll(call)
        league.settle(call)
    if (closed := league.closed_season(call, request.expected)) is None:
        raise stale_roll(request.expected, current)

    space = league.moves_space(generation := closed[0])
    outcome = msgspec.msgpack.decode(_stored(league, call, space, b""), type=Outcome)
    start = max(0, int_of(from_cursor(space, request.cursor))) if request.cursor else 0
    moves: list[ops.Move | None] = []
    if start < outcome.moves:
        number, offset = divmod(start, MOVES_A_PAGE)
        page = msgspec.msgpack.decode(
            _stored(league, call, space, int_key(number)), type=list[ops.Move | None]
        )
        moves = page[offset : offset + _page_size(league, request.limit)]
    cursor = moves_cursor(league, generation, start + len(moves), outcome.moves)
    return ops.Moves(request.expected, list(filter(None, moves)), cursor, outcome.next_season)


def _stored(league: League, call: Call, space: bytes, key: bytes) -> bytes:
    value = league.need(call, Cell, Cell.key_of(space, key)).value
    assert value is not None
    return value


def _place(key: bytes) -> MemberPosition:
    if len(key) != 24:
        remedy = "pass `next` from the page before, as it is"
        raise RankwireError("bad_request", f"this is not a cursor of league.preview; {remedy}")
    return MemberPosition(*(max(0, int_of(key[at:])) for at in (0, 8, 16)))


def _page_size(league: League, limit: int) -> int:
    return page_size(limit, min(MOVES_A_PAGE, league.host.limits.top_max), default=MOVES_A_PAGE)
