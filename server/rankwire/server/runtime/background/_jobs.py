"""Jobs are background work that is retried until it succeeds. Timers start jobs at stored times.

A job reads from the store what it has to do, so it may be interrupted or repeated at any point.
Jobs are not stored. A timer or a message in the outbox starts a job again after a restart.

A group has one timer, which `Group.set_timer` sets in the commit that causes the work. The job
moves or clears it in the commit that finishes the work. The job runs for as long as the timer is
due, even if the group is not in memory. So a crash can repeat a job, but cannot lose one.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Set
from contextlib import suppress
from functools import partial
from itertools import chain, islice

from sortedcontainers import SortedList

from rankwire.protocol import RankwireError

from ...store import PARTITIONS, StoreError
from ..basics import Clock, Limits, Tasks, int_of, split
from ..calls import NodeState
from ..commit import Effects, Reader

log = logging.getLogger("rankwire")

TIMER_SPACES = [b"timers\0%d" % partition for partition in range(PARTITIONS)]
_PARTITION_OF = {space: partition for partition, space in enumerate(TIMER_SPACES)}
_RUNNING_MAX = 32  # these share commits and reads; with more, their steps would stall the loop
_READ_AT_ONCE = 256
_BACKOFF_DOUBLINGS_MAX = 5
_POLL_S = 0.002

Name = tuple[str, ...]  # a kind, a tenant or "" for all, and anything else
TimerJob = Callable[[str, str], Awaitable[None]]  # gets the group's tenant and name
# When, the partition, and the group's key. Jobs that are due together run partition by partition,
# so that they share journal entries, and their messages travel in one batch.
_Timer = tuple[int, int, bytes]


class Jobs:
    def __init__(self, node: NodeState, tasks: Tasks, limits: Limits) -> None:
        self._node = node
        self._tasks = tasks
        self._limits = limits
        self._again: dict[Name, bool] = {}  # for each running job, whether it was kicked meanwhile
        self._awaited: set[Name] = set()
        self._progress = asyncio.Event()
        self._attempts: dict[Name, asyncio.Timeout] = {}  # expiring one interrupts its job
        self._is_suspended: Callable[[Name], bool] | None = None
        self._resumed = asyncio.Event()

    def kick(
        self,
        name: Name,
        work: Callable[[], Awaitable[object]],
        partition: int | None = None,
        awaited: bool = True,
    ) -> None:
        """Run `work` now. If a job of this name is running, run it again when it has ended.

        With a `partition`, it runs only while this node owns that partition. Set `awaited` to False
        for work that may take very long, so that `finish` does not wait for it.
        """
        if partition is not None and partition not in self._node.partitions:
            return
        if name in self._again:
            self._again[name] = True
        elif self._node.out_of_service is None:
            self._again[name] = True
            if awaited:
                self._awaited.add(name)
            self._tasks.spawn(self._run(name, work), partition)

    async def finish(self, tenant: str | None, patience_s: float) -> None:
        """Wait until each awaited job of a tenant, old or new, has ended or failed once."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience_s):
                while any(tenant is None or name[1] in ("", tenant) for name in self._awaited):
                    self._progress.clear()
                    await self._progress.wait()

    async def suspend(self, is_meant: Callable[[Name], bool], grace_s: float) -> None:
        """Keep some jobs from running until `resume`. One that outlasts the grace starts again."""
        self._is_suspended = is_meant
        self._resumed.clear()
        deadline = asyncio.get_running_loop().time() + grace_s
        for name, attempt in self._attempts.items():
            if is_meant(name) and attempt.when() is None:
                attempt.reschedule(deadline)
        while any(attempt.when() is not None for attempt in self._attempts.values()):
            await asyncio.sleep(_POLL_S)

    def resume(self) -> None:
        self._is_suspended = None
        self._resumed.set()

    async def _attempt(self, name: Name, work: Callable[[], Awaitable[object]]) -> None:
        while self._is_suspended is not None and self._is_suspended(name):
            await self._resumed.wait()
        try:
            async with asyncio.timeout(None) as self._attempts[name]:
                await work()
        except TimeoutError:
            if not self._attempts[name].expired():
                raise
            self._again[name] = True
        finally:
            del self._attempts[name]

    async def _run(self, name: Name, work: Callable[[], Awaitable[object]]) -> None:
        failures = 0
        try:
            while self._again[name] and self._node.out_of_service is None:
                self._again[name] = False
                try:
                    await self._attempt(name, work)
                    failures = 0
                except Exception as error:
                    self._again[name] = True
                    self._stop_awaiting(name)
                    if not failures and self._node.out_of_service is None:
                        is_bug = not isinstance(error, RankwireError | StoreError)
                        log.warning("%r will be tried again: %s", name, error, exc_info=is_bug)
                    doublings = min(failures, _BACKOFF_DOUBLINGS_MAX)
                    failures += 1
                    await asyncio.sleep(self._limits.store_retry * 2**doublings)
        finally:
            del self._again[name]
            self._stop_awaiting(name)

    def _stop_awaiting(self, name: Name) -> None:
        self._awaited.discard(name)
        self._progress.set()


class Timers:
    def __init__(
        self, node: NodeState, clock: Clock, tasks: Tasks, jobs: Jobs, reader: Reader
    ) -> None:
        self.handlers: dict[str, TimerJob] = {}  # by the kind of group
        self._node = node
        self._clock = clock
        self._tasks = tasks
        self._jobs = jobs
        self._reader = reader
        self._set: dict[bytes, _Timer] = {}  # by key
        self._queue: SortedList[_Timer] = SortedList()
        self._changed: dict[bytes, int] = {}  # keys to read again, with their partitions
        self._running: dict[bytes, int] = {}
        self._moved: set[bytes] = set()  # the running ones whose timers have changed meanwhile
        self._alarm: asyncio.Task[None] | None = None

    async def take_over(self, partitions: Set[int]) -> list[Callable[[], None]]:
        async def find(partition: int) -> list[Callable[[], None]]:
            pages = self._reader.scan(TIMER_SPACES[partition])
            return [
                partial(self._note, partition, *r) async for page in pages for r in page.items()
            ]

        found = await asyncio.gather(*map(find, sorted(partitions)))
        return [*chain.from_iterable(found), self.fire_due]

    async def find_dropped(self) -> None:
        """Pick up the timers that have waited for a config that has their groups."""
        for partition in sorted(self._node.partitions):
            async for page in self._reader.scan(TIMER_SPACES[partition]):
                dropped = [key for key in page if key not in self._set and key not in self._running]
                self._read_again(dict.fromkeys(dropped, partition))

    def forget(self, partitions: Set[int]) -> None:
        """Drop the timers of partitions that have left this node. Stop their jobs first."""
        for _, partition, key in list(self._set.values()):
            if partition in partitions:
                self._note(partition, key, None)
        self._running = {key: at for key, at in self._running.items() if at not in partitions}
        self.fire_due()

    def note_changes(self, effects: Effects) -> None:
        """Read the changed timers from the store, because the commit may have failed.

        The timer of a running job is read when the job ends. Any sooner would run it twice.
        """
        for space in _PARTITION_OF.keys() & effects.spaces.keys():
            keys = effects.spaces[space]
            self._moved.update(key for key in keys if key in self._running)
            if idle := [key for key in keys if key not in self._running]:
                self._read_again(dict.fromkeys(idle, _PARTITION_OF[space]))

    def fire_due(self) -> None:
        """Start as many due jobs as there is room for, and set the alarm for the next timer."""
        if self._alarm is not None:
            self._alarm.cancel()
            self._alarm = None
        while self._queue and len(self._running) < _RUNNING_MAX and not self._node.out_of_service:
            due_ms, partition, key = self._queue[0]
            if due_ms > self._clock.now_ms():
                self._alarm = self._tasks.spawn(self._ring_at(due_ms))
                break
            self._note(partition, key, None)
            self.fire(key, partition)

    def fire(self, key: bytes, partition: int) -> None:
        """Run a group's job now, whatever its timer says."""
        if partition in self._node.partitions:
            self._running[key] = partition
            work = partial(self._run, key, partition)
            self._jobs.kick(tuple(split(key)), work, partition)

    async def _ring_at(self, due_ms: int) -> None:
        await self._clock.sleep_until(due_ms)
        self._alarm = None
        self.fire_due()

    async def _run(self, key: bytes, partition: int) -> None:
        kind, tenant, name = split(key)
        try:
            await self.handlers[kind](tenant, name)
            self._read_again({key: partition})
        except RankwireError as error:
            if error.code != "not_found":
                raise
            [timer] = await self._reader.get(TIMER_SPACES[partition], [key])
            if key in self._moved:  # the group may have been created again
                self._read_again({key: partition})
            elif timer is not None:  # None means that the group was deleted
                log.warning(
                    "the work of %s %r waits for a config that has it: %s", kind, name, error
                )
        finally:
            self._running.pop(key, None)  # a job that keeps failing must not block the others
            self._moved.discard(key)
            self.fire_due()

    def _read_again(self, keys: dict[bytes, int]) -> None:
        self._changed |= keys
        self._jobs.kick(("timers", ""), self._refresh)

    async def _refresh(self) -> None:
        while some := dict(islice(self._changed.items(), _READ_AT_ONCE)):
            for key in some:
                del self._changed[key]
            try:
                values = await self._reader.get_each([(TIMER_SPACES[some[k]], k) for k in some])
            except Exception:
                self._changed |= some
                raise
            for key, stored in zip(some, values, strict=True):
                self._note(some[key], key, stored)
            self.fire_due()

    def _note(self, partition: int, key: bytes, stored: bytes | None) -> None:
        if (earlier := self._set.pop(key, None)) is not None:
            self._queue.remove(earlier)
        if stored is not None:
            self._set[key] = timer = (int_of(stored), partition, key)
            self._queue.add(timer)
