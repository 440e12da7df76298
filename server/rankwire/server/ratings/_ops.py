"""The handlers of the rating ops."""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

from msgspec import msgpack
from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, page_size, quote, to_iso, to_ms

from ..contests import import_once
from ..runtime import (
    Call,
    Caller,
    Host,
    Message,
    check_name,
    fill_page,
    from_cursor,
    player_key,
    too_long,
    under,
)
from ._checks import bad_request, check_ranks, check_sizes
from ._pool import PoolRatings, RatingPool, StoredMatch

Lineup = list[list[ops.Teammate]]
AnyLineup = Sequence[Sequence[ops.Teammate | ops.RatedPlayer]]

_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(StoredMatch).decode
T = TypeVar("T")
Locate = Callable[[Caller, Any], RatingPool]

_weight_of = attrgetter("weight")
_ROWS_A_READ = 128


class RateResult(Message):
    """Another group sends a result. A pool rates each match id once, so a repeat does no harm."""

    kind = "rate result"

    sender: str
    match: ops.RateMatch


def rate(pool: RatingPool, call: Call, request: ops.RateMatch) -> ops.RatedMatch:
    lineup = _lineup(pool, request.teams, request.ranks)
    match, stored = _find(pool, call, request.match)
    _check_repeat(match, stored, lineup, request.ranks)
    return stored.rated or _rate(pool, call, match, stored, lineup, request.ranks)


def rate_for_opponents(request: ops.RateMatch, pool: RatingPool, call: Call) -> None:
    """This is `rate` for a match with an erased player. It stores nothing about that player."""
    lineup = _lineup(pool, request.teams, request.ranks)
    match, stored = _find(pool, call, request.match)
    if stored.rated is None:
        _check_repeat(match, stored, lineup, request.ranks)
        _rate(pool, call, match, stored, lineup, request.ranks)


def prepare(pool: RatingPool, call: Call, request: ops.PrepareMatch) -> ops.PreparedMatch:
    lineup = _lineup(pool, request.teams, request.ranks)
    match, stored = _find(pool, call, request.match)
    _check_repeat(match, stored, lineup, request.ranks)
    if stored.rated is not None:
        return ops.PreparedMatch(match, stored.rated.at, lineup, request.ranks, applied=True)
    if stored.prepared is not None and (stored.prepared.ranks or not request.ranks):
        return stored.prepared

    PoolRatings(pool, call).update_header()
    for mate in chain.from_iterable(lineup):
        pool.index_player(str(mate.player).encode())
    prepared = ops.PreparedMatch(match, call.now_ms, lineup, request.ranks)
    matches = pool.matches(call)
    matches.set(match.encode(), _encode(StoredMatch(prepared)))
    matches.put(pool.spaces.pending, match.encode(), _encode(prepared))
    return prepared


def apply(pool: RatingPool, call: Call, request: ops.ApplyMatch) -> ops.RatedMatch:
    match, stored = _find(pool, call, request.match)
    if (known := stored.rated or stored.prepared) is None:
        remedy = "send rating.prepare first, or rate it in one step with rating.match"
        raise RankwireError("not_found", f"no match {quote(match)} is prepared; {remedy}")
    if (ranks := known.ranks if request.ranks is None else request.ranks) is None:
        raise bad_request(f"{quote(match)} was prepared with no `ranks`; give them")
    check_ranks(ranks, len(known.teams))
    _check_repeat(match, stored, known.teams, ranks)
    if isinstance(known, ops.RatedMatch):
        return known
    for mate in chain.from_iterable(known.teams):
        pool.moderation.check_exists(str(mate.player).encode())
    return _rate(pool, call, match, stored, known.teams, ranks)


def cancel(pool: RatingPool, call: Call, request: ops.CancelMatch) -> ops.Cancelled:
    match, stored = _find(pool, call, request.match)
    if stored.rated is not None:
        raise RankwireError("conflict", f"{quote(match)} has been rated, and that is for good")
    if stored.prepared is not None:
        matches = pool.matches(call)
        matches.set(match.encode(), None)
        matches.put(pool.spaces.pending, match.encode(), None)
    return ops.Cancelled(stored.prepared is not None)


def import_matches(pool: RatingPool, call: Call, request: ops.ImportMatches) -> ops.Imported:
    numbers = {id(row): number for number, row in enumerate(request.rows, request.start)}
    prefix = f"import-{blake2b(request.source.encode(), digest_size=8).hexdigest()}"

    def check(row: ops.MatchRow) -> tuple[str, Lineup, list[int], int | None]:
        ranks = [1 + (row.score < row.opponent_score), 1 + (row.opponent_score < row.score)]
        sides = (row.player, row.name), (row.opponent, row.opponent_name)
        lineup = _lineup(pool, [[ops.Teammate(each, name=name)] for each, name in sides], ranks)
        for player, _ in sides:
            pool.moderation.check_exists(str(player).encode())
        at_ms = None if row.at is None else to_ms(row.at)
        if at_ms is not None and at_ms > call.now_ms:
            raise bad_request(f"{to_iso(at_ms)} is in the future; import the match once it is over")
        return f"{prefix}-{numbers[id(row)]}", lineup, ranks, at_ms

    def load(_: object) -> None:
        PoolRatings(pool, call)
        pool.matches(call)
        pool.check_board_keeps_up()

    def apply(match: tuple[str, Lineup, list[int], int | None]) -> None:
        _rate(pool, call, match[0], StoredMatch(), *match[1:])

    return import_once(
        pool, call, request, (pool.spaces.imports, request.source), check, load, apply
    )


def _rate(
    pool: RatingPool,
    call: Call,
    match: str,
    stored: StoredMatch,
    lineup: Lineup,
    ranks: list[int],
    at_ms: int | None = None,
) -> ops.RatedMatch:
    ratings, matches, moderation = (
        PoolRatings(pool, call, at_ms),
        pool.matches(call),
        pool.moderation,
    )
    pool.check_board_keeps_up()
    participants = [[*map(ratings.participant, team)] for team in lineup]
    pool.rules.rate(participants, ranks, _weights(lineup))

    ratings.update_header()
    teams: list[list[ops.RatedPlayer]] = []
    for n, team in enumerate(participants):
        teams.append([])
        for each in team:
            if moderation.is_empty or not moderation.is_erased(each.key):
                teams[n].append(ratings.record_result(each, match, ranks[n]))
    rated = ops.RatedMatch(match, call.now_ms if at_ms is None else at_ms, teams, ranks)
    matches.set(match.encode(), _encode(StoredMatch(rated=rated)))
    if stored.prepared is not None:
        matches.put(pool.spaces.pending, match.encode(), None)
    return rated


def _find(pool: RatingPool, call: Call, named: str | int) -> tuple[str, StoredMatch]:
    check_name("match", match := str(named), pool.host.limits.key_length)
    stored = pool.matches(call).get(call, match.encode())
    return match, StoredMatch() if stored is None else _decode(stored)


def _lineup(pool: RatingPool, teams: ops.Teams, ranks: list[int] | None) -> Lineup:
    check_sizes(teams)
    limits, names, seen = pool.host.limits, pool.moderation.names, set()
    lineup: Lineup = []
    for team in teams:
        lineup.append(mates := [])
        for named in team:
            mate = named if isinstance(named, ops.Teammate) else ops.Teammate(named)
            check_name("player", player := str(mate.player), limits.player_length)
            if mate.name is not None and len(mate.name) > limits.name_length:
                raise too_long("name", mate.name, limits.name_length)
            if player in seen:
                raise bad_request(f"{quote(player)} is in this match twice")
            seen.add(player)
            mates.append(ops.Teammate(player, mate.weight, names.get(player.encode(), mate.name)))
    pool.rules.check_lineup(_weights(lineup))
    if ranks is not None:
        check_ranks(ranks, len(lineup))
    return lineup


def _weights(lineup: Lineup) -> list[list[float]]:
    return [[*map(_weight_of, team)] for team in lineup]


def _check_repeat(
    match: str, stored: StoredMatch, lineup: AnyLineup, ranks: list[int] | None
) -> None:
    if (known := stored.rated or stored.prepared) is None:
        return
    both_ranked = ranks is not None and known.ranks is not None
    given = _canonical(lineup, ranks if both_ranked else None)
    if given != _canonical(known.teams, known.ranks if both_ranked else None):
        state = "prepared" if stored.rated is None else "rated"
        raise RankwireError(
            "conflict",
            f"{quote(match)} was {state} with other teams or ranks; give each match its own id",
        )


def _canonical(lineup: AnyLineup, ranks: list[int] | None) -> object:
    """Equal results give equal values, in whatever order their teams and players are listed."""
    ranks = ranks or [1] * len(lineup)
    places = sorted(set(ranks))
    return {
        (frozenset((mate.player, mate.weight) for mate in team), places.index(rank))
        for team, rank in zip(lineup, ranks, strict=True)
    }


def get(pool: RatingPool, call: Call, request: ops.GetRating) -> ops.PlayerRating:
    key, rules = player_key(call, request.player, pool.host.limits), pool.rules
    ratings = PoolRatings(pool, call)
    player = ratings.current(ratings.stored(key))
    if call.view and (due_ms := rules.next_decay_at(player, ratings.decays_since, call.now_ms)):
        call.view.expire_at(due_ms)
    is_hidden = not call.caller.trusted and pool.moderation.is_banned(key)
    return rules.player_rating(key.decode(), replace(player, name=None) if is_hidden else player)


def current_ratings(players: list[str], pool: RatingPool, call: Call) -> dict[str, float]:
    ratings = PoolRatings(pool, call)
    states = {each: ratings.current(ratings.stored(each.encode())) for each in players}
    return {each: pool.rules.rating(state).rating for each, state in states.items()}


async def history(
    host: Host, locate: Locate, call: Call, request: ops.RatingHistory
) -> ops.RatingChanges:
    call.caller.check_is(request.player, "reads a history")
    player = player_key(call, request.player, host.limits)
    space = await host.dispatcher.look(call, locate, lambda pool, _: pool.spaces.history(player))
    return ops.RatingChanges(*await _page(host, call, space, *under(player), ops.RatingChange))


async def pending(
    host: Host, locate: Locate, call: Call, request: ops.PendingMatches
) -> ops.PreparedMatches:
    space = await host.dispatcher.look(call, locate, lambda pool, _: pool.spaces.pending)
    return ops.PreparedMatches(*await _page(host, call, space, b"", None, ops.PreparedMatch))


async def _page(
    host: Host, call: Call, space: bytes, start: bytes, end: bytes | None, kind: type[T]
) -> tuple[list[T], str | None]:
    request, limits = call.request, host.limits
    if call.view is not None:
        call.view.depend_on(space)
    if request.cursor:
        start = max(start, from_cursor(space, request.cursor))
    size = page_size(request.limit, limits.top_max)
    rows = host.reader.pages(space, start, end, min(size + 1, _ROWS_A_READ))
    return await fill_page(
        space, rows, lambda _, stored: [msgpack.decode(stored, type=kind)], size, limits.page_bytes
    )
