"""A bucket is a small part of a list's players, with ranks of its own."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import islice
from typing import Any

from sortedcontainers import SortedList

from rankwire.protocol import RankwireError

from ..hooks import ChooseBucket, Newcomer, OpenBucket
from ..ranking import ByPlayer, Change, RankChange, Ranking, Subranking
from ..runtime import Call, Caller, Group, Limits, check_name
from ._lists import ListActor
from ._policy import Policy
from ._rank_spans import touch_ranks
from ._settings import BucketSettings, SeasonRules
from ._spaces import player_index_row, seats_space


class Bucket(Subranking):
    def __init__(self, whole: Ranking, number: int, group: str) -> None:
        super().__init__(whole, is_small=number > 0)
        self.number = number
        self.group = group
        self.seated = 0  # counts players with or without a score


class Seating:
    """Assigns players to buckets, in O(log buckets).

    Buckets are numbered from 1. Bucket 0 holds the players who scored before the list had buckets.
    Here, a *group* is the buckets that one newcomer could join. Its name includes the rule that
    made it, so new settings open new buckets and never mix players.
    """

    def __init__(
        self,
        whole: Ranking,
        settings: BucketSettings,
        hook_label: str | None,
        hook: ChooseBucket | None,
    ) -> None:
        """`hook` is called only if the list began with that same hook."""
        self.buckets = [Bucket(whole, 0, "")]
        self.seats: ByPlayer[Bucket] = ByPlayer()
        self._whole = whole
        self._settings = settings
        self._hook_label = hook_label
        self._hook = hook if hook is not None and hook.label == hook_label else None
        self._with_room: defaultdict[str, SortedList[int]] = defaultdict(SortedList)

    def group_of(self, newcomer: Newcomer) -> str:
        assign, width, skill = self._settings.assign, self._settings.skill_width, newcomer.skill
        rule = assign if self._hook_label is None else f"{assign} by {self._hook_label}"
        if assign == "hash":
            return rule
        if assign == "cohort" and newcomer.cohort is not None:
            return f"{rule}: {newcomer.cohort}"
        if assign == "skill" and skill is not None:
            return f"{rule} / {width}: {math.floor(Fraction(str(skill)) / Fraction(str(width)))}"
        raise RankwireError(
            "bad_request",
            f"this board seats by {assign}, and {newcomer.player!r} has no seat yet; have a server "
            f"give `{assign}` with their first score, or seat them with bucket.seed",
        )

    def choose(self, newcomer: Newcomer) -> Bucket:
        """Return a bucket that has room, or else a new one. This changes nothing."""
        group = self.group_of(newcomer)
        if not (numbers := self._with_room.get(group)):
            return self.new_bucket(group)
        if self._hook is not None:
            offer = _Offer(numbers, self.buckets, self._settings.size)
            if (chosen := self._hook(newcomer, offer, numbers)) is not None:
                return self.buckets[chosen]
        index = fnv1a(newcomer.player.encode()) % len(numbers) if len(numbers) > 1 else 0
        return self.buckets[numbers[index]]

    def new_bucket(self, group: str) -> Bucket:
        """Return a bucket that does not exist until a player is seated in it."""
        return Bucket(self._whole, len(self.buckets), group)

    def seat(self, player: bytes, bucket: Bucket) -> None:
        if bucket.number == len(self.buckets):
            self.buckets.append(bucket)
            self.offer(bucket)
        self.seats.add(player, bucket)
        bucket.seated += 1
        if bucket.seated == self._settings.size:
            self._with_room[bucket.group].remove(bucket.number)
            if not self._with_room[bucket.group]:
                del self._with_room[bucket.group]

    def unseat(self, player: bytes, bucket: Bucket) -> None:
        self.seats.remove(player)
        bucket.seated -= 1
        if bucket.seated == self._settings.size - 1:
            self.offer(bucket)

    def offer(self, bucket: Bucket) -> None:
        """Let newcomers into a bucket, if it has room."""
        if bucket.seated < self._settings.size:
            self._with_room[bucket.group].add(bucket.number)

    def numbered(self, number: int) -> Bucket:
        """Return a bucket, and create it if needed. A load meets the buckets in any order."""
        while len(self.buckets) <= number:
            self.buckets.append(self.new_bucket(""))
        return self.buckets[number]

    def shed(self) -> bool:
        """Free a bounded part of the memory. Return False when nothing is left."""
        if not self.seats.shed():
            del self.buckets[-200:]
        return bool(self.buckets)


class _Offer(Sequence[OpenBucket]):
    """Shows the open buckets to a hook. It builds only the items that the hook reads."""

    def __init__(self, numbers: "SortedList[int]", buckets: list[Bucket], size: int) -> None:
        self._numbers = numbers
        self._buckets = buckets
        self._size = size

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        bucket = self._buckets[self._numbers[index]]
        return OpenBucket(bucket.number, bucket.seated, self._size)


def even_sizes(players: int, size_max: int) -> list[int]:
    """Return the sizes of the fewest buckets that hold all players, with the larger first."""
    count = math.ceil(players / size_max)
    return [players // count + (n < players % count) for n in range(count)]


def fnv1a(data: bytes) -> int:
    digest = 0x811C9DC5
    for byte in data:
        digest = (digest ^ byte) * 0x01000193 & 0xFFFFFFFF
    return digest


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
                if key.startswith(b"\0"):
                    seating.numbered(int.from_bytes(key)).group = stored.decode()
                else:
                    seating.seats.add(key, bucket := seating.numbered(int.from_bytes(stored)))
                    bucket.seated += 1
        pacer = host.traffic.pacer()
        for start in range(0, len(self.ranking), _RECORDS_A_STEP):
            self.ranking.distribute(start, start + _RECORDS_A_STEP, self._bucket_of)
            if pacer.due:
                await pacer.rest()
        for bucket in seating.buckets[1:]:
            seating.offer(bucket)
            if pacer.due:
                await pacer.rest()

    async def release(self) -> None:
        await self.group.host.traffic.repeat(self.seating.shed)
        await super().release()

    def entries(self) -> int:
        return max(len(self.ranking), len(self.seating.seats))

    def bucket_for_write(self, call: Call, change: Change) -> Bucket:
        """Return the bucket that the player is in, or would get. This changes nothing."""
        if not (change.old is None and self.seating.seats.get(change.player) is None):
            return self._bucket_of(change.player)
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
            self.seating.unseat(key, self._bucket_of(key))

    def _put_in(self, player: bytes, row: bytes) -> None:
        super()._put_in(player, row)
        self._bucket_of(player).insert(player, row)

    def _take_out(self, player: bytes) -> bytes:
        self._bucket_of(player).remove(player)
        return super()._take_out(player)

    def tables(self) -> Sequence[Ranking]:
        return self.seating.buckets

    def table_of(self, player: bytes) -> tuple[Ranking, int | None]:
        if self._is_new(player):
            return self.seating.new_bucket(""), None
        bucket = self._bucket_of(player)
        return bucket, bucket.number

    def _is_new(self, player: bytes) -> bool:
        has_record = player in self.ranking or player in self._hidden
        return not has_record and self.seating.seats.get(player) is None

    def _bucket_of(self, player: bytes) -> Bucket:
        bucket = self.seating.seats.get(player)
        return self.seating.buckets[0] if bucket is None else bucket

    def _seat(self, player: bytes, bucket: Bucket) -> None:
        if bucket.number == len(self.seating.buckets):
            self.put(self._seats_space, bucket.number.to_bytes(5), bucket.group.encode())
        self.seating.seat(player, bucket)
        self.put(self._seats_space, player, bucket.number.to_bytes(4))
        if player not in self.ranking:  # otherwise their record has added the index row
            self.put(*player_index_row(self.space, player), b"")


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
