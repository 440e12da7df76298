"""The handlers of `bracket.get` and `bracket.mine`."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import asdict, astuple, replace

from rankwire import protocol as ops

from ..runtime import Call, from_cursor, int_key, int_of, player_key, to_cursor
from ._actor import BracketActor
from ._bracket import Match, Place, bad_request
from ._group import BracketGroup, champion
from ._stored import Objection, Seat
from ._tables import PointsTable, RoundRobin

_MATCH_BYTES = 100  # roughly, not counting the ids of its players


def get(group: BracketGroup, call: Call, request: ops.GetBracket) -> ops.BracketState:
    state, is_trusted = _open(group, call), call.caller.trusted
    header = state.header
    matches, resume = _page(state, request, is_trusted) if state.seeds else ([], None)
    table = state.bracket if state.seeds and isinstance(state.bracket, PointsTable) else None
    has_ended = header.stage in ("finished", "settled")
    lacked_opponents = has_ended and (header.terms.rounds or 0) > state.bracket.rounds
    return ops.BracketState(
        *astuple(header.describe(group.name, call.now_ms)),
        champion=champion(state),
        rounds=state.bracket.rounds if state.seeds else 0,
        standings=_standings(state),
        matches=matches,
        next=to_cursor(state.space, resume),
        no_shows=state.no_shows(),
        cut_short="impossible" if lacked_opponents else header.cut_short,
        disputes=[
            describe_dispute(state, match, objection)
            for match in sorted(state.disputed, key=lambda each: (each.round, each.id))
            if is_trusted
            for objection in state.details(match).objections
            if objection.resolved_at is None
        ],
        settlement=state.request_id() if is_trusted and header.stage == "finished" else None,
        rounds_begun=table.rounds_begun if table else None,
    )


def mine(group: BracketGroup, call: Call, request: ops.MyBracket) -> ops.OwnBracket:
    state = _open(group, call)
    seat = state.seats.get(player_key(call, request.player, group.host.limits).decode())
    seed = seat.seed if seat else 0
    path = state.bracket.matches_of(seed) if seed else ()
    done = (match for match in reversed(path) if match.status == "done")
    played = max(done, key=lambda match: state.details(match).reported_as, default=None)
    places = state.standings() if seed and state.header.stage in ("finished", "settled") else []
    return ops.OwnBracket(
        bracket=group.name,
        phase=state.header.phase(call.now_ms),
        registered=seat is not None,
        checked_in=seat is not None and state.has_shown_up(seat),
        no_show=seat is not None and state.is_no_show(seat),
        seed=seed or None,
        rank=next((place.rank for place in places if place.seed == seed), None),
        last=None if played is None else own_match(state, played, seed),
        **asdict(own_match(state, _current(state, path), seed) if path else ops.OwnMatch()),
    )


def for_servers(state: BracketActor, match: Match) -> ops.BracketMatch:
    shown, details = state.show(match), state.details(match)
    if match.status != "ready" and details.room is None:
        return shown
    request = state.request_id(match) if details.revision else None
    return replace(shown, room=details.room, request=request)


def describe_dispute(state: BracketActor, match: Match, objection: Objection) -> ops.Dispute:
    player = state.seeds[objection.seed].player
    return ops.Dispute(match.id, player, objection.reason, objection.at, objection.resolved_at)


def _open(group: BracketGroup, call: Call) -> BracketActor:
    state = group.open(call)
    when_ms = state.header.terms.next_change(call.now_ms) if state.header.stage == "entry" else None
    if call.view is not None and when_ms is not None:
        call.view.expire_at(when_ms)
    return state


def _current(state: BracketActor, path: Sequence[Match]) -> Match:
    """Picks the match to show. A round robin can have postponed and early matches too."""
    if not isinstance(state.bracket, RoundRobin):
        return path[-1]
    scheduled = path[state.bracket.rounds_begun - 1]

    def has_room(match: Match) -> bool:
        return state.details(match).room is not None

    def can_wait(match: Match) -> tuple[bool, ...]:
        return state.held_by(match) is not None, not has_room(match), match is not scheduled

    to_play = (m for m in path if m.status == "ready" or (m.status == "pending" and has_room(m)))
    return min(to_play, key=can_wait, default=scheduled)


def _standings(state: BracketActor) -> list[ops.BracketPlace]:
    def describe(seat: Seat, place: Place) -> ops.BracketPlace:
        seed, rank, *tally = astuple(place)
        return ops.BracketPlace(seat.player, rank, seed, *tally, seat.name)  # type: ignore[call-arg]

    if state.seeds:
        return [describe(state.seeds[place.seed], place) for place in state.standings()]
    is_banned = state.group.moderation.is_banned
    return [
        describe(seat, Place(0))
        for seat in state.seats.values()
        if not (state.is_no_show(seat) or is_banned(seat.player.encode()))
    ]


def _page(
    state: BracketActor, request: ops.GetBracket, is_trusted: bool
) -> tuple[list[ops.BracketMatch], bytes | None]:
    page: list[ops.BracketMatch] = []
    room_bytes = state.group.host.limits.page_bytes
    for index, match in _walk(state, request):
        if page and (len(page) == request.limit or room_bytes <= 0):
            return page, int_key(match.round) + int_key(index)
        page.append(shown := for_servers(state, match) if is_trusted else state.show(match))
        one, other = shown.players
        room_bytes -= _MATCH_BYTES + 2 * len(one or "") + len(other or "") + len(shown.room or "")
    return page, None


def _walk(state: BracketActor, request: ops.GetBracket) -> Iterator[tuple[int, Match]]:
    """Yields each requested match, with its index in its round."""
    bracket, start = state.bracket, (0, 0)
    if request.cursor:
        if len(key := from_cursor(state.space, request.cursor)) != 16:
            remedy = "pass `next` from the page before, as it is"
            raise bad_request(f"this is not a cursor of bracket.get; {remedy}")
        start = int_of(key), max(0, int_of(key[8:]))
    if request.ready and state.header.stage == "cancelled":
        return
    ready = {match.round for match in bracket.ready()} if request.ready else None
    for round in range(max(1, start[0]), bracket.rounds + 1):
        if request.round in (None, round) and (ready is None or round in ready):
            first = start[1] if round == start[0] else 0
            for index, match in enumerate(bracket.matches(round)[first:], first):
                if ready is None or (match.status == "ready" and state.held_by(match) is None):
                    yield index, match


def own_match(state: BracketActor, match: Match, seed: int) -> ops.OwnMatch:
    shown, other = state.show(match), state.seeds.get(match.opponent(seed) or 0)
    result: Literal["win", "loss", "draw", "bye"] | None = None
    if match.status == "done":
        result = "win" if match.winner == seed else "draw" if shown.draw else "loss"
    return ops.OwnMatch(
        match.id,
        match.round,
        match.status,
        None if other is None else other.player,
        None if other is None else other.name,
        state.details(match).room,
        shown.scores and shown.scores[:: 1 if match.seeds[0] == seed else -1],
        "bye" if match.status == "bye" else result,
        shown.disputed,
        shown.held,
    )
