"""A list whose players are also ranked within their buckets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from rankwire.protocol import RankwireError

from ..hooks import Newcomer
from ..ranking import Change, RankChange, Ranking
from ..runtime import Call, Caller, Group, Limits, ReplicaSpec, check_name
from ._lists import ListActor
from ._policy import Policy
from ._rank_spans import touch_ranks
from ._replicas import RankingReplica
from ._seating import Bucket, Seating, Seats, even_sizes
from ._settings import SeasonRules
from ._spaces import player_index_row, seats_space

_RECORDS_A_STEP = 200


class BucketedList(ListActor):
    def __init__(
        self, group: Group, key: bytes, policy: Policy, banned_from: str, rules: SeasonRules
    ) -> None:
        super().__init__(group, key, policy.settings, banned_from)
        assert rules.buckets is not None
        self.seating = Seating(self.ranking, rules.buckets, rules.bucket_hook, policy.choose_bucket)
        self.size = rules.buckets.size
        self._seats_space = seats_space(key)

    async def load(self) -> None:
        await super().load()
        host, seating = self.group.host, self.seating
        async for page in host.reader.scan(self._seats_space, read=self.long_read):
            for key, stored in page.items():
                seating.take_row(key, stored)
        pacer = host.traffic.pacer()
        for start in range(0, len(self.ranking), _RECORDS_A_STEP):
            self.ranking.distribute(start, start + _RECORDS_A_STEP, self.seating.bucket_of)
            if pacer.due:
                await pacer.rest()
        for bucket in seating.buckets[1:]:
            seating.offer(bucket)
            if pacer.due:
                await pacer.rest()

    def replica_spec(self) -> ReplicaSpec:
        return BucketedReplica.spec_for(self.ranking.rules, self._seats_space, self.space)

    def adopt(self, replica: Any) -> None:
        super().adopt(replica)
        self.seating.take_all(replica.seats)
        for bucket in self.seating.buckets[1:]:
            self.seating.offer(bucket)

    async def release(self) -> None:
        await self.group.host.traffic.repeat(self.seating.shed)
        await super().release()

    def entries(self) -> int:
        return max(len(self.ranking), len(self.seating.seats))

    def bucket_for_write(self, call: Call, change: Change) -> Bucket:
        """Return the bucket that the player is in, or would get. This changes nothing."""
        if not (change.old is None and self.seating.seats.get(change.player) is None):
            return self.seating.bucket_of(change.player)
        traits = (getattr(call.request, trait, None) for trait in ("skill", "cohort"))
        return self.seating.choose(Newcomer(change.player.decode(), *traits))

    def apply_to_bucket(self, change: Change, bucket: Bucket) -> RankChange:
        """Call this after `apply`."""
        if change.old is None and self.seating.seats.get(change.player) is None:
            self._seat(change.player, bucket)
        ranks = bucket.apply(change)
        if self.spans is not None:
            touch_ranks(self.spans, bucket.rules, change, ranks, bucket.number)
        return ranks

    def hold_seat(self, newcomer: Newcomer) -> bool:
        """Give a player the seat that a first score would get. Return False if they have one."""
        if is_new := self._is_new(player := newcomer.player.encode()):
            self._seat(player, self.seating.choose(newcomer))
        return is_new

    def restore_seat(self, player: bytes, number: int, group: str) -> None:
        """Seat a player who has no record here in the bucket that they had somewhere else."""
        if self._is_new(player):
            if not (bucket := self.seating.numbered(number)).group:
                bucket.group = group or "restored"
                self.put(self._seats_space, number.to_bytes(5), bucket.group.encode())
                self.seating.offer(bucket)
            self._seat(player, bucket)

    def group_new(self, newcomers: Iterable[Newcomer]) -> dict[str, list[bytes]]:
        """Group the new players by who may share a bucket. This changes nothing."""
        groups = defaultdict[str, list[bytes]](list)
        for newcomer in newcomers:
            if self._is_new(player := newcomer.player.encode()):
                groups[self.seating.group_of(newcomer)].append(player)
        return groups

    def seed(self, groups: dict[str, list[bytes]]) -> list[int]:
        """Seat the result of `group_new`, and return the sizes of the new buckets."""
        opened = []
        for group, players in groups.items():
            unseated = iter(players)
            for size in even_sizes(len(players), self.size):
                bucket = self.seating.new_bucket(group)
                for player in islice(unseated, size):
                    self._seat(player, bucket)
                opened.append(size)
        return opened

    def remove(self, player: bytes) -> bool:
        had_record = super().remove(player)
        if (bucket := self.seating.seats.get(player)) is not None:
            self.seating.unseat(player, bucket)
            self.put(self.space, player, None)  # views watch the list's space, and not the seats
        return had_record or bucket is not None

    def note_edit(self, space: bytes, key: bytes, old: bytes, new: bytes | None) -> None:
        """An edit can only delete a seat, and it deletes the player's record first."""
        if space == self.space:
            super().note_edit(space, key, old, new)
        else:
            self.seating.unseat(key, self.seating.bucket_of(key))

    def _put_in(self, player: bytes, row: bytes) -> None:
        super()._put_in(player, row)
        self.seating.bucket_of(player).insert(player, row)

    def _take_out(self, player: bytes) -> bytes:
        self.seating.bucket_of(player).remove(player)
        return super()._take_out(player)

    def tables(self) -> Sequence[Ranking]:
        return self.seating.buckets

    def table_of(self, player: bytes) -> tuple[Ranking, int | None]:
        if self._is_new(player):
            return self.seating.new_bucket(""), None
        bucket = self.seating.bucket_of(player)
        return bucket, bucket.number

    def _is_new(self, player: bytes) -> bool:
        has_record = player in self.ranking or player in self._hidden
        return not has_record and self.seating.seats.get(player) is None

    def _seat(self, player: bytes, bucket: Bucket) -> None:
        if bucket.number == len(self.seating.buckets):
            self.put(self._seats_space, bucket.number.to_bytes(5), bucket.group.encode())
        self.seating.seat(player, bucket)
        self.put(self._seats_space, player, bucket.number.to_bytes(4))
        if player not in self.ranking:  # otherwise their record has added the index row
            self.put(*player_index_row(self.space, player), b"")


class BucketedReplica(RankingReplica):
    kind = "buckets"

    def __init__(self, spec: ReplicaSpec) -> None:
        super().__init__(spec)
        self.seats = Seats(self.ranking)

    def apply(self, space: bytes, key: bytes, value: bytes | None) -> None:
        seats = self.seats
        if key in self.ranking:
            seats.bucket_of(key).remove(key)
        if space != self.spec.spaces[0]:
            super().apply(space, key, value)
        else:
            if (old := seats.seats.get(key)) is not None:
                seats.seats.remove(key)
                old.seated -= 1
            if value is not None:
                seats.take_row(key, value)
        if (row := self.ranking.row_of(key)) is not None:
            seats.bucket_of(key).insert(key, row)

    def entries(self) -> int:
        return max(len(self.ranking), len(self.seats.seats))

    def shed(self) -> bool:
        return self.seats.shed() or super().shed()


def check_traits(skill: int | float | None, cohort: str | None, limits: Limits) -> None:
    if skill is not None and not abs(skill) < 2**63:
        raise RankwireError("bad_request", "a skill is a finite number, within ±2^63")
    if cohort is not None:
        check_name("cohort", cohort, limits.scope_length, may_be_empty=True)


def check_own_bucket(caller: Caller, player: str) -> None:
    """Refuse a player who asks for another's bucket. Call it if the list is not public."""
    if caller.role == "player" and player != caller.id:
        cause = "where it is not public, a player sees only their own bucket"
        raise RankwireError("forbidden", f'{cause}; add within = "global"')
