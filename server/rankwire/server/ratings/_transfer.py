"""Takes ratings in from elsewhere, and gives a pool's ratings to a snapshot."""

from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import to_ms

from ..contests import Exporter, audit_first_rows, import_once
from ..runtime import Call, Sighting, player_key, too_long
from ._checks import bad_request
from ._pool import PoolRatings, RatingPool, read_rating
from ._rules import PoolRules, StoredRating

_NUMBERS = ("rating", "deviation", "volatility", "mu", "sigma")


class _Checked(NamedTuple):
    player: bytes
    given: ops.SetRating | ops.RatingRow
    played_at: int


def set_rating(pool: RatingPool, call: Call, request: ops.SetRating) -> ops.PlayerRating:
    checked = _check(pool, call, request)
    pool.check_board_keeps_up()
    return pool.rules.player_rating(str(request.player), _set(pool, call, checked))


def restore_ratings(pool: RatingPool, call: Call, request: ops.RestoreRatings) -> ops.Imported:
    def apply(checked: _Checked) -> None:
        _set(pool, call, checked)

    PoolRatings(pool, call)
    answer = import_once(
        pool,
        call,
        request,
        (pool.spaces.imports, request.source),
        lambda row: _check(pool, call, row),
        lambda _: pool.check_board_keeps_up(),
        apply,
    )
    audit_first_rows(pool, call, answer)
    return answer


def _check(pool: RatingPool, call: Call, given: ops.SetRating | ops.RatingRow) -> _Checked:
    player, length_max = (
        player_key(call, given.player, pool.host.limits),
        pool.host.limits.name_length,
    )
    pool.moderation.check_exists(player)
    if given.name is not None and len(given.name) > length_max:
        raise too_long("name", given.name, length_max)
    _numbers(pool.rules, PoolRatings(pool, call).stored(player), given)
    played_at = call.now_ms if given.played_at is None else to_ms(given.played_at)
    return _Checked(player, given, min(played_at, call.now_ms))


def _numbers(
    rules: PoolRules, old: StoredRating, given: ops.SetRating | ops.RatingRow
) -> tuple[float, ...]:
    algorithm = rules.algorithm
    named = {key: value for key in _NUMBERS if (value := getattr(given, key)) is not None}
    if not named:
        raise bad_request("give the `rating` to set")
    if any(abs(value) > 1e15 for value in named.values()):
        raise bad_request("the numbers of a rating stay within ±1e15")
    state = algorithm.to_numbers(rules.state(old))
    numbers = dict(zip(algorithm.initial_defaults, state, strict=True))
    if "mu" in numbers and (rating := named.pop("rating", None)) is not None:
        sigma = named.get("sigma", numbers["sigma"])
        named.setdefault("mu", rating + algorithm.options["z"] * sigma)
    if foreign := named.keys() - numbers.keys():
        kind = rules.settings.algorithm
        raise bad_request(f"a rating by {kind} has no `{min(foreign)}`; give {', '.join(numbers)}")
    algorithm.check(new := algorithm.from_numbers([*(numbers | named).values()]))
    return algorithm.to_numbers(new)


def _set(pool: RatingPool, call: Call, checked: _Checked) -> StoredRating:
    (player, given, played_at), rules, ratings = checked, pool.rules, PoolRatings(pool, call)
    old, decay = ratings.current(ratings.stored(player)), rules.settings.decay
    if (games := given.games) is None:
        games = old.games or max(rules.settings.placement_games, 1)
    name = pool.moderation.names.get(player) or given.name or old.name
    new = StoredRating(_numbers(rules, old, given), games, old.changes + 1, played_at, None, name)
    if decay is not None and played_at + decay.after.ms <= call.now_ms:
        new = replace(new, decayed_at=call.now_ms)  # the given rating includes the idle time so far
    ratings.update_header()
    ratings.record(player, new, ops.RatingChange(call.now_ms, rules.rating(old), rules.rating(new)))
    if rules.settings.board is not None and not rules.is_placed(new):
        ratings.publish(player)  # which takes them off the board
    if not old.changes or name != old.name:
        pool.see(Sighting(player.decode(), played_at if games else None, name, old.name))
    return new


class PoolExporter(Exporter):
    def __init__(self, pool: RatingPool, call: Call) -> None:
        self._pool = pool
        self._current = PoolRatings(pool, call).current
        self.boards = self.boards | {pool.rules.settings.board or ""}

    def holds(self, space: bytes) -> bool:
        return space == self._pool.spaces.players

    async def spaces(self) -> AsyncIterator[bytes]:
        yield self._pool.spaces.players

    def items(self, space: bytes, key: bytes, value: bytes | None) -> Iterator[ops.Answer]:
        if value is not None:  # only an erasure deletes a rating, and that ends the snapshot
            yield self._pool.rules.player_rating(key.decode(), self._current(read_rating(value)))
