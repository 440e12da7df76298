"""How much one player or spectator may make this node read and store. API keys have no quota.

A cost is known only once the work is done, so it is charged afterwards. A caller who is then in
debt is refused the next request of that kind, and no other.
"""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from time import monotonic
from typing import Any

from msgspec import msgpack

from rankwire.protocol import RankwireError

from ..basics import Clock, Limits
from ._call import Call

SMALL_PAGE_ENTRIES = 25  # up to here, the rate of requests is limit enough

_ENTRY_BYTES = 64  # an answer counts by its size, so that metadata is paid for
_MISSES_AN_ENTRY = 4  # looking for an entry that is not there costs less than sending one
_VIEWS_SHARE = 0.5  # of the burst, so that a view which runs on leaves room for requests
_REFRESH = 8  # entries: what it costs to ask a view again, whatever its answer
_DAY_S = 86_400


_IDLE_MAX = 200_000


class Bucket:
    __slots__ = ("_rate", "full_at", "holders", "owner")

    def __init__(self, rate: "Rate", owner: Hashable = None) -> None:
        self.owner = owner
        self.holders = 0
        self._rate = rate
        self.full_at = 0.0

    def take(self, now: float, count: int = 1) -> None:
        rate, full_at = self._rate, self.full_at
        full_at = (now if full_at < now else full_at) + count * rate.cost_s
        if (wait_s := full_at - now - rate.credit_s) > 1e-9:
            raise RankwireError("rate_limited", rate.complaint, math.ceil(wait_s * 1000))
        self.full_at = full_at

    def owe(self, now: float, count: int) -> None:
        """For a cost that is known too late to be refused. A negative one is a refund."""
        self.full_at = max(now, self.full_at) + count * self._rate.cost_s

    def is_full(self, now: float) -> bool:
        return self.full_at <= now


class Rate:
    """A bucket for each owner. A connection holds on to its own, and so needs no lookup."""

    def __init__(
        self, per_s: float, burst: int, complaint: str, now_s: Callable[[], float] = monotonic
    ) -> None:
        self._now_s = now_s
        self.cost_s = 1 / per_s
        self.credit_s = burst / per_s
        self.complaint = complaint
        self.count_max = max(1, burst // 2)  # so that even the largest charge can be afforded
        self._held: dict[Hashable, Bucket] = {}
        self._idle: OrderedDict[Hashable, Bucket] = OrderedDict()  # so reconnecting refills nothing

    def holders(self, owner: Hashable) -> int:
        return bucket.holders if (bucket := self._held.get(owner)) else 0

    def hold(self, owner: Hashable) -> Bucket:
        if (bucket := self._held.get(owner)) is None:
            bucket = self._idle.pop(owner) if owner in self._idle else Bucket(self, owner)
            self._held[owner] = bucket
        bucket.holders += 1
        return bucket

    def release(self, bucket: Bucket) -> None:
        bucket.holders -= 1
        if not bucket.holders:
            self._idle[bucket.owner] = self._held.pop(bucket.owner)
            self._forget_some()

    def charge(self, owner: Hashable, count: int = 1) -> None:
        bucket = self.hold(owner)
        try:
            bucket.take(self._now_s(), min(count, self.count_max))
        finally:
            self.release(bucket)

    def owe(self, owner: Hashable, count: int) -> None:
        bucket = self.hold(owner)
        bucket.owe(self._now_s(), count)
        self.release(bucket)

    def full_at(self, owner: Hashable) -> float:
        """Zero if their bucket is full now."""
        bucket = self._held.get(owner) or self._idle.get(owner)
        return 0.0 if bucket is None or bucket.is_full(self._now_s()) else bucket.full_at

    def used(self, owner: Hashable) -> float:
        """The part of their burst that they have used. Above 1, they are in debt."""
        full_at = self.full_at(owner)
        return full_at and (full_at - self._now_s()) / self.credit_s

    def check(self, owner: Hashable, share: float = 1) -> None:
        """Refuse one who has used more than that share of their burst."""
        if (excess := self.used(owner) - share) > 0:
            wait_ms = math.ceil(1000 * excess * self.credit_s)
            raise RankwireError("rate_limited", self.complaint, wait_ms)

    def _forget_some(self) -> None:
        """A full bucket is as good as none. Two for each new one keeps up with any churn."""
        idle, now = self._idle, self._now_s()
        for _ in range(min(2, len(idle))):
            owner, bucket = idle.popitem(last=False)
            if len(idle) < _IDLE_MAX and not bucket.is_full(now):
                idle[owner] = bucket  # at the back, or one long debt would keep all behind it


class ReadQuota(Rate):
    """Counts entries and events, by `Caller.payer`."""

    def __init__(self, limits: Limits) -> None:
        super().__init__(
            limits.read_rate,
            limits.read_burst,
            f"this caller's reads have covered more than {limits.read_rate:g} entries or events a "
            "second; ask for less, or raise limits.read_rate",
        )
        self._top_max = limits.top_max

    def check_call(self, call: Call) -> None:
        self.check(call.caller.payer, 1 if call.view is None else _VIEWS_SHARE)

    def meter(self, call: Call, even_if_small: bool = False) -> None:
        """Before a client's read is dispatched. If it asks for a large page, this refuses it or
        has its answer charged."""
        if not call.caller.trusted:
            asked = call.request.entries_asked(self._top_max)
            if even_if_small or asked > SMALL_PAGE_ENTRIES:
                self.check_call(call)
                call.done = partial(self._charge, asked, call.done)

    def _charge(self, asked: int, done: Callable[[Call, Any], None], call: Call, got: Any) -> None:
        if not isinstance(got, RankwireError):
            sent = len(msgpack.encode(got)) // _ENTRY_BYTES + (call.view is not None) * _REFRESH
            is_by_name = hasattr(call.request, "players")
            self.owe(call.caller.payer, sent + is_by_name * asked // _MISSES_AN_ENTRY)
        done(call, got)


class StorageQuota:
    """Counts the bytes that a player's own writes add to the store."""

    def __init__(self, limits: Limits, clock: Clock) -> None:
        self.debtors: set[str] = set()  # by identity; nearly always empty, so writes test it first
        self._rate = Rate(
            limits.player_bytes / _DAY_S,
            limits.player_bytes,
            f"this player has stored more than {limits.player_bytes} bytes in a day; send less "
            "metadata or fewer writes, or raise limits.player_bytes",
            lambda: clock.now_ms() / 1000,
        )

    def charge(self, player: str, size_bytes: int) -> None:
        """`player` is an identity. A negative size gives back what has been freed."""
        self._rate.owe(player, size_bytes)
        if self._rate.used(player) > 1:
            self.debtors.add(player)

    def check(self, player: str) -> None:
        if player in self.debtors:
            self._rate.check(player)
            self.debtors.remove(player)
