"""Moving a league's members, as one step however many they are.

1. Seal the season, which closes every division to writes.
2. Write the next roster and the list of moves, in pages, where nobody looks yet.
3. Flip: one commit points to them and carries the event.

From the season's end until the flip, whatever needs the roster waits for this long task.
A crash before the flip starts again at 2, with the same result: the lists can no longer change.
"""

from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import msgspec
from msgspec.structs import replace

from rankwire.protocol import Move

from ..contests import Season, seal
from ..runtime import Call, int_key, to_cursor
from ._league import MOVES_A_PAGE, League, Outcome
from ._roster import Member, encode_member, rolled_space
from ._zones import STEPS, MemberPosition, walk

_MEMBERS_A_PAGE = 100  # about a slice of work, to write or to load
_PAGES_A_COMMIT = 16
_MOVES_IN_THE_EVENT = 100


@dataclass
class _Draft:
    season: Season
    generation: int
    place: MemberPosition | None = field(default_factory=MemberPosition)
    pages: dict[bytes, bytes] = field(default_factory=dict)  # of members, yet to be staged
    unwritten: list[Move] = field(default_factory=list)
    first: list[Move] = field(default_factory=list)
    moves: int = 0
    promoted: int = 0
    members: int = 0
    benched: list[bytes] | None = None  # those yet to be written, from the first page on

    @property
    def is_written(self) -> bool:
        return self.place is None and not self.benched


async def move_members(league: League) -> None:
    step, pacer = league.steps(), league.host.traffic.pacer(rests=3)
    while (draft := await step(_begin)) is not None:
        try:
            while not draft.is_written:
                await step(partial(_write_page, draft))
                await pacer.rest()
            await step(partial(_flip, draft))
        finally:
            league.holds_still = False


def _begin(league: League, call: Call) -> _Draft | None:
    if (unclosed := league.overdue(call)) is None:
        return None
    if not unclosed.number:  # a manual one is cut short by a change of schedule
        ends_at = max(unclosed.season.starts_at, min(unclosed.season.ends_at, call.now_ms))
        unclosed.season = replace(unclosed.season, ends_at=ends_at)
    seal(league, call, unclosed)
    number = unclosed.number
    league.clear(rolled_space(league.members_space(number)), league.moves_space(number))
    return _Draft(unclosed.season, unclosed.number)


def _write_page(draft: _Draft, league: League, call: Call) -> None:
    names, roster = league.ladder(call).divisions, league.roster_unrolled(call)
    divisions = [league.standings(call, draft.season.key, roster, n) for n in range(len(names))]
    deleted, page = league.calendar(call).state.deleted, {}
    if draft.benched is None:
        league.holds_still, draft.benched = True, sorted(roster.benched)

    def carry(player: bytes, rank: int | None, step: int, was: str) -> None:
        now, earlier = names[names.index(was) + step], roster.member(player)
        moves = tuple(each for each in earlier.moves if each[0] > deleted) if earlier else ()
        if earlier is None:
            league.index_player(player)
        if step:
            moves += ((draft.generation, (draft.moves + len(draft.unwritten)) // MOVES_A_PAGE),)
            draft.unwritten.append(Move(player.decode(), was, now))
            draft.promoted += step < 0
        page[player] = encode_member(Member(now, False, (was, now, rank, step), moves))

    if draft.place is not None:
        members = walk(divisions, draft.place, movers_only=False)
        for place, player, rank, zone in islice(members, _MEMBERS_A_PAGE):
            carry(player.encode(), rank, STEPS[zone], names[place.division])
        draft.place = next((place for place, *_ in members), None)
    else:
        for benched in draft.benched[-_MEMBERS_A_PAGE:]:
            carry(benched, None, 0, roster.division_of(benched))
        del draft.benched[-_MEMBERS_A_PAGE:]
    draft.pages[int_key(draft.members)] = msgspec.msgpack.encode(page)
    draft.members += len(page)
    if draft.is_written or len(draft.pages) == _PAGES_A_COMMIT:
        _stage(draft, league)


def _stage(draft: _Draft, league: League) -> None:
    stage, space = league.open_stage(), rolled_space(league.members_space(draft.generation))
    while draft.pages:
        stage.put(space, *draft.pages.popitem())
    while len(draft.unwritten) >= (1 if draft.is_written else MOVES_A_PAGE):
        page, draft.unwritten = draft.unwritten[:MOVES_A_PAGE], draft.unwritten[MOVES_A_PAGE:]
        key = int_key(draft.moves // MOVES_A_PAGE)
        stage.put(league.moves_space(draft.generation), key, msgspec.msgpack.encode(page))
        draft.first = draft.first or page[:_MOVES_IN_THE_EVENT]
        draft.moves += len(page)


def _flip(draft: _Draft, league: League, call: Call) -> None:
    cell, following = league.state(call), league.current_season(call)
    old = league.roster_unrolled(call)
    league.before_first_score(call, following)

    league.forget(old)
    league.clear(old.space, rolled_space(old.space))
    cell.state.generation, cell.state.last_season = draft.generation, draft.season.key
    cell.state.ladder = None
    cell.save()
    outcome = msgspec.msgpack.encode(Outcome(draft.moves, following.key))
    cell.put(league.moves_space(draft.generation), b"", outcome)
    if draft.members:  # then the next season rolls too, even if nobody plays in it
        league.note_played(call, following)
    starts_at, ends_at = draft.season.times
    league.emit(
        call,
        "league.rolled",
        {
            "league": league.name,
            "season": draft.season.key,
            "starts_at": starts_at,
            "ends_at": ends_at,
            "next_season": following.key,
            "members": draft.members,
            "promoted": draft.promoted,
            "relegated": draft.moves - draft.promoted,
            "moves": draft.first,
            "next": moves_cursor(league, draft.generation, len(draft.first), draft.moves),
        },
    )


def moves_cursor(league: League, generation: int, index: int, moves: int) -> str | None:
    return to_cursor(league.moves_space(generation), int_key(index) if index < moves else None)
