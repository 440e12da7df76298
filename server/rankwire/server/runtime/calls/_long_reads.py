"""Long reads take turns: loading a large list, say, or computing a window from its events.

A read of a few rows runs at once. One that turns out to be long waits in a line, which has
`limits.concurrent_loads` places for API keys and jobs, and as many for everyone else. There, a
caller holds one place at most, and a free one goes to whoever has lately read least. While an API
key's read runs, those of the others slow down.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from time import perf_counter

from rankwire.protocol import RankwireError

from ._call import Call, Caller
from ._quotas import ReadQuota

SHORT_ROWS = 256

_RESTS_FOR_A_KEY = 4  # times as long as the last page took
_REST_MAX_S = 0.2
_JOB = Caller("admin")


class LongRead:
    """One piece of work and the calls that wait for it. It goes by the best placed of those."""

    def __init__(self, quota: ReadQuota, is_reusable: bool = False) -> None:
        """What `is_reusable` serves later callers too, so the first pays only so much of it."""
        self.calls: dict[Call, None] = {}
        self.caller = _JOB
        self.is_reusable = is_reusable
        self.has_had_turn = False
        self._quota = quota
        self._line: ReadQueue | None = None
        self._rows = 0
        self._resumed_at = 0.0

    def join(self, call: Call) -> None:
        if not self.calls or self._place_of(call.caller) < self._place_of(self.caller):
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
    def queued_in(self, line: "ReadQueue") -> Iterator[None]:
        self._line = line
        try:
            yield
        finally:
            self._line = None
            line.leave(self)

    async def spend(self, rows: int) -> None:
        """Call this for each page, inside `queued_in`. It may wait, or refuse the read."""
        line, quota = self._line, self._quota
        assert line is not None
        before, self._rows = self._rows, self._rows + rows
        if self._rows < SHORT_ROWS:
            return
        if self not in line.running:
            self._check_quota()
            await line.enter(self)
            self._check_quota()  # their other reads have run meanwhile
            self.has_had_turn = True
        elif not self.caller.trusted:
            await line.give_way(_RESTS_FOR_A_KEY * (perf_counter() - self._resumed_at))
        self._resumed_at = perf_counter()
        if not self.caller.trusted:
            due = min(rows, quota.count_max - before) if self.is_reusable else rows
            quota.owe(self.caller.payer, max(0, due))

    def _check_quota(self) -> None:
        """It goes on if any of its calls may. A write always may."""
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
        if self._line is not None:
            self._line.advance()


class ReadQueue:
    def __init__(self, places: int) -> None:
        self.running: dict[LongRead, Caller] = {}  # each with the one whose place it has
        self._waiting: dict[LongRead, asyncio.Event] = {}
        self._places = places
        self._no_key_runs = asyncio.Event()
        self._no_key_runs.set()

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
    """Each kind of work has its own line, so that computations do not hold up loads."""

    def __init__(self, places: int, quota: ReadQuota) -> None:
        self.loads, self.ranges, self._searches = (
            ReadQueue(places),
            ReadQueue(places),
            ReadQueue(places),
        )
        self._quota = quota

    def for_a_job(self) -> LongRead:
        return LongRead(self._quota)

    async def search(
        self, call: Call, pages: AsyncIterator[dict[bytes, bytes]]
    ) -> AsyncIterator[dict[bytes, bytes]]:
        """The same pages, for a call that may look through many more rows than it answers with."""
        read = LongRead(self._quota)
        read.join(call)
        with read.queued_in(self._searches):
            async for page in pages:
                await read.spend(len(page))
                yield page
