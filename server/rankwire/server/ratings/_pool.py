"""A rating pool's group, its actors and its job. `pool` below is a tenant and a name.

| Space | Key | Value |
|---|---|---|
| pools | pool | `PoolHeader` |
| ratings, pool | player | `StoredRating` |
| rating history, pool, shard | player, the number of the change, negated | `RatingChange` |
| matches, pool | match | `StoredMatch` |
| pending, pool | match | `PreparedMatch` |
| rating imports, pool | see `contests/_importing.py` | |
"""

from collections.abc import AsyncIterator, Iterable, Iterator
from functools import partial
from zlib import crc32

from msgspec import Struct, msgpack
from msgspec.structs import replace

from rankwire.protocol import (
    PreparedMatch,
    RankwireError,
    RatedMatch,
    RatedPlayer,
    RatingChange,
    Teammate,
)

from ..contests import BoardEmptied, Owner, PlayerTable, ScoreSource, SetScores, SourcedScore
from ..runtime import (
    Call,
    Caller,
    Cell,
    Group,
    Host,
    KeyCache,
    Sighting,
    Stage,
    StateCell,
    StepRunner,
    chunks,
    int_key,
    join,
)
from ..schedules import ENDLESS
from ._rules import Participant, PoolRules, StoredRating

CATALOG = b"pools"
_HISTORY_SHARDS = 64  # so that reading a page of history scans little of the journal

read_rating = msgpack.Decoder(StoredRating).decode
_encode = msgpack.Encoder().encode
_UNPLAYED = StoredRating()
_PLAYERS_A_COMMIT = 128
_SWEEPS_A_PERIOD_MAX = 24  # each sweep reads the whole pool


class PoolSpaces:
    def __init__(self, tenant: str, name: str) -> None:
        self.players = join("ratings", tenant, name)
        self.matches = join("matches", tenant, name)
        self.pending = join("pending", tenant, name)
        self.imports = join("rating imports", tenant, name)
        self._history = join("rating history", tenant, name)

    def history(self, player: bytes) -> bytes:
        return b"%b\0%d" % (self._history, crc32(player) % _HISTORY_SHARDS)


class PoolHeader(Struct):
    signature: dict[str, str] = {}
    decays_by: tuple[int, int] | None = None
    decays_since: int = 0  # idle time before this does not count, because decay was off
    sweep_at: int | None = None
    published_as: str | None = None  # the `board_signature` that the board was filled with

    def fits(self, rules: PoolRules) -> bool:
        wanted = rules.signature, rules.decay_times, rules.board_signature
        return (self.signature, self.decays_by, self.published_as) == wanted

    def conflicts(self, rules: PoolRules) -> Iterator[str]:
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
        self.shown = False  # all pools share its space, so views must not follow it


class MatchCache(KeyCache):
    def foresee(self, calls: Iterable[Call]) -> set[bytes]:
        named = (getattr(call.request, "match", None) for call in calls)
        return {str(match).encode() for match in named if match is not None}


class RatingPool(Group):
    def __init__(self, host: Host, tenant: str, name: str, rules: PoolRules) -> None:
        super().__init__(host, ("pool", tenant, name))
        self.name = name
        self.rules = rules
        self.spaces = PoolSpaces(tenant, name)
        self._header_key = Cell.key_of(CATALOG, join(tenant, name))
        self._unsent: dict[bytes, SourcedScore] = {}
        self._sends_with: Stage | None = None

    def check_board_keeps_up(self) -> None:
        """Call this before a match is rated. It looks once for each commit."""
        stage, board = self._sends_with, self.rules.settings.board
        if board is not None and (stage is None or stage.sealed):
            to = "board", self.tenant, board
            if (
                self.host.outbox.backlog(self.partition, to, SetScores.kind)
                >= self.host.limits.mailbox
            ):
                cause = f"the board {board} is far behind the ratings of {self.name}"
                raise RankwireError("overloaded", f"{cause}; nothing was changed, try again")

    def publish(self, player: bytes, score: SourcedScore) -> None:
        """Send a score to the pool's board. The scores of one commit share their messages."""
        if (stage := self._sends_with) is None or stage.sealed:
            stage = self._sends_with = self.open_stage()
            stage.on_seal.append(self._send_scores)
        self._unsent[player] = score

    def _send_scores(self, _: Stage) -> None:
        board, (scores, self._unsent) = self.rules.settings.board, (self._unsent, {})
        assert board is not None
        for some in chunks(scores.values(), SetScores.scores_max):
            self.send(("board", self.tenant, board), score_message(self.name, some))

    def reset(self) -> list[Call]:
        self._unsent, self._sends_with = {}, None
        return super().reset()

    def matches(self, call: Call) -> MatchCache:
        return self.need(call, MatchCache, self.spaces.matches)

    def header(self, call: Call) -> PoolHeaderCell:
        header = self.need(call, PoolHeaderCell, self._header_key)
        if not header.is_checked:  # another node may have made the pool since this one started
            for complaint in header.state.conflicts(self.rules):
                raise RankwireError("unavailable", f"this node cannot serve {complaint}")
            header.is_checked = True
        return header


class PoolRatings:
    """One handler uses this to read and change ratings. Like `need`, making one may wait."""

    def __init__(self, pool: RatingPool, call: Call, at_ms: int | None = None) -> None:
        """`at_ms` is the time of a match that was played earlier."""
        self.header = pool.header(call)
        self._pool = pool
        self._rules = pool.rules
        self._clock_ms = call.now_ms
        self._now_ms = call.now_ms if at_ms is None else at_ms
        self._players = pool.need(call, PlayerTable, pool.spaces.players)

    @property
    def decays_since(self) -> int:
        header = self.header.state
        return header.decays_since if header.decays_by == self._rules.decay_times else ENDLESS

    def stored(self, player: bytes) -> StoredRating:
        stored = self._players.values.get(player)
        return _UNPLAYED if stored is None else read_rating(stored)

    def current(self, stored: StoredRating) -> StoredRating:
        """Apply any decay that is due, even if the timer has not stored it yet."""
        return self._rules.decayed(stored, self.decays_since, self._now_ms)

    def participant(self, mate: Teammate) -> Participant:
        key, rules = (player := str(mate.player)).encode(), self._rules
        prior = stored = self.stored(key)
        if rules.settings.decay is not None:
            prior = self.current(stored)
        return Participant(player, key, mate.weight, mate.name, stored, prior, rules.state(prior))

    def record_result(self, each: Participant, match: str, rank: int) -> RatedPlayer:
        rules, now_ms, prior = self._rules, self._now_ms, each.prior
        changes = self.record_decay(each.key, each.stored, prior).changes + 1
        name = self._pool.moderation.names.get(each.key) or each.name or prior.name
        if not each.stored.changes or name != prior.name:
            self._pool.see(Sighting(each.player, now_ms, name, prior.name))
        played_at = max(now_ms, prior.played_at) if prior.games else now_ms
        if each.result is None:
            state = replace(prior, changes=changes, name=name)
        else:
            state = StoredRating(each.result, prior.games + 1, changes, played_at, None, name)
        before, after = rules.algorithm.describe(each.state, prior.games), rules.rating(state)
        self.record(each.key, state, RatingChange(now_ms, before, after, match, rank, each.weight))
        return RatedPlayer(each.player, each.weight, before, after)

    def record_decay(
        self, player: bytes, stored: StoredRating, decayed: StoredRating
    ) -> StoredRating:
        if decayed is stored or decayed.decayed_at is None:
            return stored
        before, after = self._rules.rating(stored), self._rules.rating(decayed)
        change = RatingChange(decayed.decayed_at, before, after)
        self.record(player, state := replace(decayed, changes=decayed.changes + 1), change)
        return state

    def record(self, player: bytes, state: StoredRating, change: RatingChange) -> None:
        """Store a player's new state, whose `changes` include this one."""
        pool, players, rules = self._pool, self._players, self._rules
        if state.changes == 1:
            pool.index_player(player)
        players.set(player, _encode(state))
        key = player + b"\0" + int_key(-state.changes)
        players.put(pool.spaces.history(player), key, _encode(change))
        if rules.settings.board is not None and rules.is_placed(state) and change.weight != 0:
            pool.publish(player, _score(player, state, change.after.rating))

    def publish(self, player: bytes) -> None:
        """Send a stored rating to the pool's board."""
        if self._players.has(player):
            self._pool.publish(player, board_score(self._rules, player, self.stored(player)))

    def update_header(self) -> None:
        """Make the header match the config. A pool's first write also adds it to the catalog."""
        header, rules, decay = self.header.state, self._rules, self._rules.settings.decay
        if header.signature == rules.signature and header.decays_by == rules.decay_times:
            return
        if is_new := not header.signature:
            header.published_as = rules.board_signature
        header.signature = rules.signature
        if header.decays_by != rules.decay_times:
            header.decays_by, header.decays_since = rules.decay_times, self._clock_ms
            header.sweep_at = None if decay is None else self._clock_ms + is_new * decay.after.ms
        self.header.save()
        self.set_timer()

    def set_timer(self) -> None:
        header = self.header.state
        is_due = header.published_as != self._rules.board_signature
        self._pool.set_timer(-ENDLESS if is_due else header.sweep_at)


class RatedNames:
    """Lets `player.search` find the players of a pool that has no board, and so no entries."""

    def __init__(self, pool: RatingPool, call: Call) -> None:
        self._rows = pool.need(call, PlayerTable, pool.spaces.players).values
        self._is_banned = pool.moderation.is_banned

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, player: bytes) -> bool:
        return self._rows.get(player) is not None and not self._is_banned(player)

    def name_of(self, player: bytes) -> str | None:
        return None if (row := self._rows.get(player)) is None else read_rating(row).name

    def entry_of(self, player: bytes) -> None:
        return None

    def names(self) -> Iterator[tuple[bytes, str | None]]:
        return ((each, self.name_of(each)) for each in list(self._rows.players()) if each in self)


def board_score(rules: PoolRules, player: bytes, state: StoredRating) -> SourcedScore:
    return _score(player, state, rules.rating(state).rating if rules.is_placed(state) else None)


def _score(player: bytes, state: StoredRating, rating: float | None) -> SourcedScore:
    return SourcedScore(player.decode(), rating, state.decayed_at or state.played_at, state.name)


def score_message(pool: str, scores: list[SourcedScore]) -> SetScores:
    return SetScores(Owner("pool", pool), scores)


def pool_as_source(pool: str) -> ScoreSource:
    refusal = f"this board shows the ratings of {pool}; send rating.match instead"
    return ScoreSource(Owner("pool", pool), refusal)


class PoolMaintenance:
    """The job behind a pool's timer. It fills the pool's board, and stores the decay of ratings."""

    def __init__(self, step: StepRunner[RatingPool]) -> None:
        self._step = step
        pool = step.locate(Caller("admin", step.tenant))
        self._rules, self._space = pool.rules, pool.spaces.players

    async def run(self) -> None:
        must_refill, must_sweep = await self._step(_due_work)
        if must_refill:  # the board is new to the pool, or what it should show has changed
            if self._rules.settings.board is not None:
                async for players in self._players():
                    await self._step(partial(_publish, players))
                    await self._wait_for_board()
            await self._step(partial(_change_header, published_as=self._rules.board_signature))
        if must_sweep:
            await self._sweep()
        await self._step(lambda pool, call: PoolRatings(pool, call).set_timer())

    async def _wait_for_board(self) -> None:
        """This keeps the outbox short while a job goes through the whole pool."""
        if (board := self._rules.settings.board) is not None:
            tenant = self._step.tenant
            await self._step.host.outbox.flush(tenant, SetScores.kind, to=("board", tenant, board))

    async def _sweep(self) -> None:
        decay, rules = self._rules.settings.decay, self._rules
        assert decay is not None
        since_ms, now_ms = await self._step(
            lambda pool, call: (PoolRatings(pool, call).decays_since, call.now_ms)
        )
        next_ms = now_ms + decay.after.ms  # for players who play during this sweep
        async for players in self._players():
            due = [key for key, each in players.items() if self._is_due(each, since_ms, now_ms)]
            if due:
                await self._step(partial(_decay, due))
                await self._wait_for_board()
            for player in players.values():
                next_ms = min(next_ms, rules.next_decay_at(player, since_ms, now_ms) or next_ms)
        next_ms = max(next_ms, now_ms + decay.every_ms // _SWEEPS_A_PERIOD_MAX)
        await self._step(partial(_change_header, sweep_at=next_ms))

    def _is_due(self, player: StoredRating, since_ms: int, now_ms: int) -> bool:
        try:
            return self._rules.decayed(player, since_ms, now_ms) is not player
        except RankwireError:
            return False  # the hook's failure is in the log, and the next sweep asks it again

    async def _players(self) -> AsyncIterator[dict[bytes, StoredRating]]:
        pacer = self._step.host.traffic.pacer()
        async for rows in self._step.host.reader.scan(self._space):
            for some in chunks(rows.items(), _PLAYERS_A_COMMIT):
                yield {key: read_rating(stored) for key, stored in some}
                await pacer.rest()


def _due_work(pool: RatingPool, call: Call) -> tuple[bool, bool]:
    ratings = PoolRatings(pool, call)
    ratings.update_header()
    header = ratings.header.state
    must_sweep = header.sweep_at is not None and header.sweep_at <= call.now_ms
    return header.published_as != pool.rules.board_signature, must_sweep


def _publish(players: dict[bytes, StoredRating], pool: RatingPool, call: Call) -> None:
    ratings = PoolRatings(pool, call)
    for key in players:
        ratings.publish(key)


def _decay(keys: list[bytes], pool: RatingPool, call: Call) -> None:
    ratings = PoolRatings(pool, call)
    stored = [ratings.stored(key) for key in keys]
    for each in list(zip(keys, stored, map(ratings.current, stored), strict=True)):
        ratings.record_decay(*each)


def _change_header(pool: RatingPool, call: Call, **fields: object) -> None:
    header = pool.header(call)
    header.state = replace(header.state, **fields)
    header.save()


def refill_board(pool: RatingPool, call: Call, _: list[BoardEmptied]) -> None:
    if pool.header(call).value is not None:
        _change_header(pool, call, published_as=None)
        pool.set_timer(-ENDLESS)
