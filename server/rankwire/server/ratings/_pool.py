"""A pool's group and its actors. `pool` is its tenant and its name.

| Space | Key | Value |
|---|---|---|
| pools | pool | `PoolHeader` |
| ratings, pool | player | `Player` |
| rating history, pool, shard | player, the number of the change, negated | `RatingChange` |
| matches, pool | match | `StoredMatch` |
| pending, pool | match | `PreparedMatch` |
"""

from collections.abc import Iterable, Iterator
from zlib import crc32

from msgspec import Struct, msgpack
from msgspec.structs import replace

from rankwire.protocol import PreparedMatch, RankwireError, RatedMatch, RatingChange

from ..contests import Owner, PlayerTable, ScoreSource, SetScore
from ..runtime import Call, Cell, Group, Host, KeyCache, StateCell, int_key, join
from ..schedules import ENDLESS
from ._rules import Player, PoolRules

CATALOG = b"pools"
_HISTORY_SHARDS = 64  # so that a page of history scans a small part of the tail

read_player = msgpack.Decoder(Player).decode
_encode = msgpack.Encoder().encode


class Spaces:
    def __init__(self, tenant: str, name: str) -> None:
        self.players = join("ratings", tenant, name)
        self.matches = join("matches", tenant, name)
        self.pending = join("pending", tenant, name)
        self._history = join("rating history", tenant, name)

    def history(self, player: bytes) -> bytes:
        return b"%b\0%d" % (self._history, crc32(player) % _HISTORY_SHARDS)


class PoolHeader(Struct):
    signature: dict[str, str] = {}
    decays_by: tuple[int, int] | None = None
    decays_since: int = 0  # so that turning decay on punishes nobody for the past
    sweep_at: int | None = None
    published_as: str | None = None  # what the board has been filled by

    def fits(self, rules: PoolRules) -> bool:
        wanted = rules.signature, rules.decay_times, rules.publication
        return (self.signature, self.decays_by, self.published_as) == wanted

    def misreadings(self, rules: PoolRules) -> Iterator[str]:
        for setting, was in self.signature.items():
            if (now := rules.signature.get(setting, "none")) != was:
                yield (
                    f'ratings made with {setting} = "{was}", and [ratings."{rules.table}"] now '
                    f'says "{now}". Old and new ratings would not compare. Put it back, or '
                    "declare a pool with a new name."
                )


class StoredMatch(Struct, array_like=True, omit_defaults=True, gc=False):
    prepared: PreparedMatch | None = None
    rated: RatedMatch | None = None


class PoolHeaderCell(StateCell[PoolHeader]):
    shape = PoolHeader
    is_checked = False

    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.shown = False  # its space is that of every pool


class Matches(KeyCache):
    def foresee(self, calls: Iterable[Call]) -> set[bytes]:
        named = (getattr(call.request, "match", None) for call in calls)
        return {str(match).encode() for match in named if match is not None}


class Pool(Group):
    def __init__(self, host: Host, tenant: str, name: str, rules: PoolRules) -> None:
        super().__init__(host, ("pool", tenant, name))
        self.name = name
        self.rules = rules
        self.spaces = Spaces(tenant, name)
        self._header_key = Cell.key_of(CATALOG, join(tenant, name))

    def matches(self, call: Call) -> Matches:
        return self.need(call, Matches, self.spaces.matches)

    def header(self, call: Call) -> PoolHeaderCell:
        header = self.need(call, PoolHeaderCell, self._header_key)
        if not header.is_checked:  # another node may have made the pool since this one started
            for complaint in header.state.misreadings(self.rules):
                raise RankwireError("unavailable", f"this node cannot serve {complaint}")
            header.is_checked = True
        return header

    def ledger(self, call: Call) -> "Ledger":
        header = self.header(call)
        return Ledger(self, call.now_ms, header, self.need(call, PlayerTable, self.spaces.players))


class Ledger:
    """A pool's loaded actors, for one handler to read and change its players through."""

    def __init__(
        self, pool: Pool, now_ms: int, header: PoolHeaderCell, players: PlayerTable
    ) -> None:
        self.header = header
        self._pool = pool
        self._rules = pool.rules
        self._now_ms = now_ms
        self._players = players

    @property
    def decays_since(self) -> int:
        header = self.header.state
        return header.decays_since if header.decays_by == self._rules.decay_times else ENDLESS

    def stored(self, player: bytes) -> Player:
        stored = self._players.values.get(player)
        return Player() if stored is None else read_player(stored)

    def current(self, stored: Player) -> Player:
        """With any decay that is due, whether or not the timer has stored it."""
        return self._rules.decayed(stored, self.decays_since, self._now_ms)

    def record_decay(self, player: bytes, stored: Player, decayed: Player) -> Player:
        if decayed is stored or decayed.decayed_at is None:
            return stored
        before, after = self._rules.rating(stored), self._rules.rating(decayed)
        return self.record(player, decayed, RatingChange(decayed.decayed_at, before, after))

    def record(self, player: bytes, state: Player, change: RatingChange) -> Player:
        if not state.changes:
            self._pool.index_player(player)
        state = replace(state, changes=state.changes + 1)
        self._players.set(player, _encode(state))
        key = b"%b\0%b" % (player, int_key(-state.changes))
        self._players.put(self._pool.spaces.history(player), key, _encode(change))
        if self._rules.is_placed(state) and change.weight != 0:
            self.publish(player, state)
        return state

    def publish(self, player: bytes, state: Player) -> None:
        """Send a rating to the pool's board, if it has one."""
        pool = self._pool
        if (board := self._rules.settings.board) is not None and self._players.has(player):
            message = score_message(pool.name, self._rules, player, state)
            pool.send(("board", pool.tenant, board), message, subject=player)

    def enrol(self) -> None:
        """Fit the header to the config. From its first write on, the pool is in the catalog."""
        header, rules, decay = self.header.state, self._rules, self._rules.settings.decay
        if header.signature == rules.signature and header.decays_by == rules.decay_times:
            return
        if is_new := not header.signature:
            header.published_as = rules.publication
        header.signature = rules.signature
        if header.decays_by != rules.decay_times:
            header.decays_by, header.decays_since = rules.decay_times, self._now_ms
            header.sweep_at = None if decay is None else self._now_ms + is_new * decay.after.ms
        self.header.save()
        self.set_timer()

    def set_timer(self) -> None:
        header = self.header.state
        is_due = header.published_as != self._rules.publication
        self._pool.set_timer(-ENDLESS if is_due else header.sweep_at)


def score_message(pool: str, rules: PoolRules, player: bytes, state: Player) -> SetScore:
    rating = rules.rating(state).rating if rules.is_placed(state) else None
    at = state.decayed_at or state.played_at
    return SetScore(Owner("pool", pool), player.decode(), rating, at, state.name)


def pool_as_source(pool: str) -> ScoreSource:
    refusal = f"this board shows the ratings of {pool}; send rating.match instead"
    return ScoreSource(Owner("pool", pool), refusal)
