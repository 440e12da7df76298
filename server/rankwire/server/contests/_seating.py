"""A bucket is a small part of a list's players, with ranks of its own. This seats them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from sortedcontainers import SortedList

from rankwire.protocol import RankwireError

from ..hooks import ChooseBucket, Newcomer, OpenBucket
from ..ranking import ByPlayer, Ranking, Subranking
from ._settings import BucketSettings


class Bucket(Subranking):
    def __init__(self, whole: Ranking, number: int, group: str) -> None:
        super().__init__(whole, is_small=number > 0)
        self.number = number
        self.group = group
        self.seated = 0  # counts players with or without a score


class Seats:
    """Says which bucket each player is in. Bucket 0 has those who scored before there were any."""

    def __init__(self, whole: Ranking) -> None:
        self.buckets = [Bucket(whole, 0, "")]
        self.seats: ByPlayer[Bucket] = ByPlayer()
        self._whole = whole

    def bucket_of(self, player: bytes) -> Bucket:
        bucket = self.seats.get(player)
        return self.buckets[0] if bucket is None else bucket

    def new_bucket(self, group: str) -> Bucket:
        """Return a bucket that does not exist until a player is seated in it."""
        return Bucket(self._whole, len(self.buckets), group)

    def numbered(self, number: int) -> Bucket:
        """Return a bucket, and create it if needed. A load meets the buckets in any order."""
        while len(self.buckets) <= number:
            self.buckets.append(self.new_bucket(""))
        return self.buckets[number]

    def take_row(self, key: bytes, stored: bytes) -> None:
        """Take a stored row: a bucket's group, or the seat of a player who has none here."""
        if key.startswith(b"\0"):
            self.numbered(int.from_bytes(key)).group = stored.decode()
        else:
            self.seats.add(key, bucket := self.numbered(int.from_bytes(stored)))
            bucket.seated += 1

    def take_all(self, other: "Seats") -> None:
        self.buckets, self.seats, self._whole = other.buckets, other.seats, other._whole

    def shed(self) -> bool:
        """Free a bounded part of the memory. Return False when nothing is left."""
        if not self.seats.shed():
            del self.buckets[-200:]
        return bool(self.buckets)


class Seating(Seats):
    """Assigns players to buckets, in O(log buckets).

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
        super().__init__(whole)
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
