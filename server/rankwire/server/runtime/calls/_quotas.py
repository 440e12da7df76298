"""Quotas limit what one player or spectator can make this node read and store.

A cost is known only after the work, so it is charged afterwards. A caller who is then in debt is
refused the next request of that kind. API keys have no quota.

Long reads, such as the load of a large list, also take turns. Their queue has
`limits.concurrent_loads` places for API keys and jobs, and as many for all other callers. Each of
those other callers holds at most one place, and a free place goes to the one who has read least
lately. Their reads slow down while a read for an API key is running.
"""

import asyncio
import math
from collections import Counter, OrderedDict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable, Iterator, Sized
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic, perf_counter
from typing import Any, TypeVar

from msgspec import msgpack

from rankwire.protocol import RankwireError

from ..basics import Clock, Limits
from ._call import Call, Caller

Page = TypeVar("Page", bound=Sized)

SHORT_ROWS = 256  # a read of fewer rows needs no turn
SMALL_PAGE_ENTRIES = 25  # for pages up to this size, the limit on requests is enough
_ENTRY_BYTES = 64  # an answer counts by its size, so that metadata is paid for
_MISSES_AN_ENTRY = 4  # this many lookups of absent players cost as much as sending one entry
_VIEWS_SHARE = 0.5  # views may use this share of the burst, which leaves room for requests
_REFRESH = 8  # each refresh of a view costs this many entries, besides its answer
_DAY_S = 86_400
_IDLE_MAX = 200_000
_RESTS_FOR_A_KEY = 4  # a read that gives way rests this many times as long as its last page took
_REST_MAX_S = 0.2
_JOB = Caller("admin")


class TokenBucket:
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
        """Charge a cost that is known too late to refuse. A negative count is a refund."""
        self.full_at = max(now, self.full_at) + count * self._rate.cost_s

    def is_full(self, now: float) -> bool:
        return self.full_at <= now


class Rate:
    """Keeps a token bucket for each owner. A connection holds its bucket, so it needs no lookup."""

    def __init__(self, now_s: Callable[[], float] = monotonic) -> None:
        """Call `configure` before any other method."""
        self._now_s = now_s
        self.cost_s = self.credit_s = 0.0
        self._held: dict[Hashable, TokenBucket] = {}
        self._idle: OrderedDict[Hashable, TokenBucket] = OrderedDict()  # these survive a reconnect

    def configure(self, per_s: float, burst: int, complaint: str) -> None:
        """A change refills the buckets, because they count in seconds of the former rate."""
        if (self.cost_s, self.credit_s) != (1 / per_s, burst / per_s):
            self._idle.clear()
            for bucket in self._held.values():
                bucket.full_at = 0.0
        self.cost_s = 1 / per_s
        self.credit_s = burst / per_s
        self.complaint = complaint
        self.count_max = max(1, burst // 2)  # so that even the largest charge can be afforded

    def holders(self, owner: Hashable) -> int:
        return bucket.holders if (bucket := self._held.get(owner)) else 0

    def hold(self, owner: Hashable) -> TokenBucket:
        if (bucket := self._held.get(owner)) is None:
            bucket = self._idle.pop(owner) if owner in self._idle else TokenBucket(self, owner)
            self._held[owner] = bucket
        bucket.holders += 1
        return bucket

    def release(self, bucket: TokenBucket) -> None:
        bucket.holders -= 1
        if not bucket.holders:
            self._idle[bucket.owner] = self._held.pop(bucket.owner)
            self._forget_some()

    def charge(self, owner: Hashable, count: int = 1) -> None:
        self._borrow(owner).take(self._now_s(), min(count, self.count_max))

    def owe(self, owner: Hashable, count: int) -> bool:
        """Return whether the owner is now in debt."""
        bucket, now = self._borrow(owner), self._now_s()
        bucket.owe(now, count)
        return bucket.full_at - now > self.credit_s

    def _borrow(self, owner: Hashable) -> TokenBucket:
        """Return the owner's bucket for one use."""
        if (bucket := self._idle.get(owner)) is not None:
            self._idle.move_to_end(owner)
        elif (bucket := self._held.get(owner)) is None:
            self._forget_some()
            bucket = self._idle[owner] = TokenBucket(self, owner)
        return bucket

    def full_at(self, owner: Hashable) -> float:
        """Return the time at which the owner's bucket will be full, or zero if it is full now."""
        bucket = self._held.get(owner) or self._idle.get(owner)
        return 0.0 if bucket is None or bucket.is_full(self._now_s()) else bucket.full_at

    def used(self, owner: Hashable) -> float:
        """Return the share of the burst that the owner has used. Above 1, the owner is in debt."""
        full_at = self.full_at(owner)
        return full_at and (full_at - self._now_s()) / self.credit_s

    def check(self, owner: Hashable, share: float = 1) -> None:
        """Refuse an owner who has used more than this share of the burst."""
        if (excess := self.used(owner) - share) > 0:
            wait_ms = math.ceil(1000 * excess * self.credit_s)
            raise RankwireError("rate_limited", self.complaint, wait_ms)

    def _forget_some(self) -> None:
        """Drop idle buckets that are full. Checking two for each new one keeps their number low."""
        idle, now = self._idle, self._now_s()
        for _ in range(min(2, len(idle))):
            owner, bucket = idle.popitem(last=False)
            if len(idle) < _IDLE_MAX and not bucket.is_full(now):
                idle[owner] = bucket  # move it to the back, so that it does not block the others


class ReadQuota(Rate):
    """Counts entries and events, by `Caller.payer`."""

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self.follow(limits)

    def follow(self, limits: Limits) -> None:
        self.configure(
            limits.read_rate,
            limits.read_burst,
            f"this caller's reads have covered more than {limits.read_rate:g} entries or events a "
            "second; ask for less, or raise limits.read_rate",
        )
        self._top_max = limits.top_max

    def check_call(self, call: Call) -> None:
        self.check(call.caller.payer, 1 if call.view is None else _VIEWS_SHARE)

    def meter(self, call: Call, even_if_small: bool = False) -> None:
        """Call this before a read. For a large page, it refuses the read or charges the answer."""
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
        self.debtors: set[str] = set()  # identities; it is usually empty, so writes test it first
        self._rate = Rate(lambda: clock.now_ms() / 1000)
        self.follow(limits)

    def follow(self, limits: Limits) -> None:
        self._rate.configure(
            limits.player_bytes / _DAY_S,
            limits.player_bytes,
            f"this player has stored more than {limits.player_bytes} bytes in a day; send less "
            "metadata or fewer writes, or raise limits.player_bytes",
        )

    def charge(self, player: str, size_bytes: int) -> None:
        """Charge a player, by `Caller.identity`. A negative size refunds freed bytes."""
        if self._rate.owe(player, size_bytes):
            self.debtors.add(player)

    def check(self, player: str) -> None:
        if player in self.debtors:
            self._rate.check(player)
            self.debtors.remove(player)


class LongRead:
    """One long read and the calls that wait for it. It gets the priority of its best caller."""

    def __init__(self, quota: ReadQuota, is_reusable: bool = False) -> None:
        """A reusable read also serves later callers, so its first caller pays a limited part."""
        self.calls: dict[Call, None] = {}
        self.caller = _JOB
        self.is_reusable = is_reusable
        self.has_had_turn = False
        self._quota = quota
        self._queue: ReadQueue | None = None
        self._rows = 0
        self._resumed_at = 0.0

    def join(self, call: Call) -> None:
        if not self.calls or self._place_of(call.caller) < self.place:
            self._go_by(call.caller)
        self.calls[call] = None

    def leave(self, call: Call) -> None:
        self.calls.pop(call, None)
        if self.calls and call.caller is self.caller:
            self._go_by(min((each.caller for each in self.calls), key=self._place_of))

    @property
    def place(self) -> float:
        return self._place_of(self.caller)

    @contextmanager
    def queued_in(self, queue: "ReadQueue") -> Iterator[None]:
        self._queue = queue
        try:
            yield
        finally:
            self._queue = None
            queue.leave(self)

    async def spend(self, rows: int) -> None:
        """Call this for each page, inside `queued_in`. It may wait, or refuse the read."""
        queue, quota = self._queue, self._quota
        assert queue is not None
        before, self._rows = self._rows, self._rows + rows
        if self._rows < SHORT_ROWS:
            return
        if self not in queue.running:
            self._check_quota()
            await queue.enter(self)
            self._check_quota()  # the caller's other reads may have run during the wait
            self.has_had_turn = True
        elif not self.caller.trusted:
            await queue.give_way(_RESTS_FOR_A_KEY * (perf_counter() - self._resumed_at))
        self._resumed_at = perf_counter()
        if not self.caller.trusted:
            due = min(rows, quota.count_max - before) if self.is_reusable else rows
            quota.owe(self.caller.payer, max(0, due))

    def _check_quota(self) -> None:
        """Refuse the read only if all its calls are over their quota. A write never is."""
        refusal = None
        for call in self.calls:
            try:
                if call.route.only_reads and not call.caller.trusted:
                    self._quota.check_call(call)
            except RankwireError as error:
                refusal = error
            else:
                return
        if refusal is not None:
            raise refusal

    def _place_of(self, caller: Caller) -> float:
        return -1 if caller.trusted else self._quota.full_at(caller.payer)

    def _go_by(self, caller: Caller) -> None:
        self.caller = caller
        if self._queue is not None:
            self._queue.advance()


class ReadQueue:
    def __init__(self, places: int) -> None:
        self.running: dict[LongRead, Caller] = {}  # with the caller whose place each read uses
        self._waiting: dict[LongRead, asyncio.Event] = {}
        self._places = places
        self._no_key_runs = asyncio.Event()
        self._no_key_runs.set()

    def resize(self, places: int) -> None:
        self._places = places
        self.advance()

    async def enter(self, read: LongRead) -> None:
        turn = self._waiting[read] = asyncio.Event()
        self.advance()
        await turn.wait()

    def leave(self, read: LongRead) -> None:
        self._waiting.pop(read, None)
        if self.running.pop(read, None) is not None:
            self.advance()

    async def give_way(self, most_s: float) -> None:
        if not self._no_key_runs.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(min(most_s, _REST_MAX_S)):
                    await self._no_key_runs.wait()

    def advance(self) -> None:
        for trusted in (True, False):
            while (read := self._next(trusted)) is not None:
                self.running[read] = read.caller
                self._waiting.pop(read).set()
        if any(read.caller.trusted and read.caller.id for read in self.running):  # a job has no id
            self._no_key_runs.clear()
        else:
            self._no_key_runs.set()

    def _next(self, trusted: bool) -> LongRead | None:
        held = Counter(each.party for each in self.running.values() if each.trusted == trusted)
        if held.total() >= self._places:
            return None
        eligible = (
            read
            for read in self._waiting
            if read.caller.trusted == trusted and (trusted or not held[read.caller.party])
        )
        return min(eligible, key=lambda read: (held[read.caller.party], read.place), default=None)


class ReadScheduler:
    """Has a queue for each kind of long read, so that computations do not delay loads."""

    def __init__(self, places: int, quota: ReadQuota) -> None:
        self.loads = ReadQueue(places)
        self.ranges = ReadQueue(places)
        self._searches = ReadQueue(places)
        self._quota = quota

    def resize(self, places: int) -> None:
        for queue in (self.loads, self.ranges, self._searches):
            queue.resize(places)

    def for_a_job(self) -> LongRead:
        return LongRead(self._quota)

    async def search(self, call: Call, pages: AsyncIterator[Page]) -> AsyncGenerator[Page, None]:
        """Yield `pages` as a long read, for a call that may search more rows than it returns."""
        read = LongRead(self._quota)
        read.join(call)
        with read.queued_in(self._searches):
            async for page in pages:
                await read.spend(len(page))
                yield page
