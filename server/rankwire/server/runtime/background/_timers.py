"""Timers: stored keys that start a job, whether or not their group is in memory.

A group has one timer. It sets it with `Group.set_timer`, in the commit that gives the reason, and
the job moves or clears it in the commit that finishes the work. This module only watches the keys,
and runs the job for as long as one is due. So a crash can repeat a job, and cannot lose one.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Set
from functools import partial
from itertools import islice

from sortedcontainers import SortedList

from rankwire.protocol import RankwireError

from ...store import PARTITIONS
from ..basics import Clock, Tasks, int_of, split
from ..calls import NodeState
from ..commit import Effects, Reader
from ._jobs import Jobs

log = logging.getLogger("rankwire")

TIMER_SPACES = [b"timers\0%d" % partition for partition in range(PARTITIONS)]

_PARTITION_OF = {space: partition for partition, space in enumerate(TIMER_SPACES)}
_RUNNING_MAX = 16
_READ_AT_ONCE = 256

TimerJob = Callable[[str, str], Awaitable[None]]  # is given the group's tenant and name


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
        self._set: dict[bytes, tuple[int, bytes, int]] = {}  # by key: when, the key, its partition
        self._queue: SortedList[tuple[int, bytes, int]] = SortedList()
        self._changed: dict[bytes, int] = {}  # keys to read again, with their partitions
        self._running: dict[bytes, int] = {}
        self._alarm: asyncio.Task[None] | None = None

    async def take_over(self, partitions: Set[int]) -> list[Callable[[], None]]:
        found = {p: [page async for page in self._reader.scan(TIMER_SPACES[p])] for p in partitions}

        def set_all() -> None:
            for partition, pages in found.items():
                for page in pages:
                    for key, stored in page.items():
                        self._note(partition, key, stored)
            self.fire_due()

        return [set_all]

    def forget(self, partitions: Set[int]) -> None:
        """Their jobs have been stopped."""
        for _, key, partition in list(self._set.values()):
            if partition in partitions:
                self._note(partition, key, None)
        self._running = {key: at for key, at in self._running.items() if at not in partitions}
        self.fire_due()

    def note_changes(self, effects: Effects) -> None:
        """Only the keys are taken: these effects may be those of a commit that failed."""
        for space in _PARTITION_OF.keys() & effects.spaces.keys():
            self._read_again(dict.fromkeys(effects.spaces[space], _PARTITION_OF[space]))

    def fire_due(self) -> None:
        """Start what is due, as far as there is room, and set the alarm for the next."""
        if self._alarm is not None:
            self._alarm.cancel()
            self._alarm = None
        while self._queue and len(self._running) < _RUNNING_MAX and not self._node.out_of_service:
            due_ms, key, partition = self._queue[0]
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
            if timer is not None:  # or it is deleted
                log.warning(
                    "the work of %s %r waits for a config that has it: %s", kind, name, error
                )
        finally:
            self._running.pop(key, None)  # one that keeps failing must not keep others waiting
            self.fire_due()

    def _read_again(self, keys: dict[bytes, int]) -> None:
        self._changed |= keys
        self._jobs.kick(("timers", ""), self._refresh)

    async def _refresh(self) -> None:
        while some := dict(islice(self._changed.items(), _READ_AT_ONCE)):
            for key in some:
                del self._changed[key]
            try:
                values = await asyncio.gather(
                    *(self._reader.get(TIMER_SPACES[some[k]], [k]) for k in some)
                )
            except Exception:
                self._changed |= some
                raise
            for key, [stored] in zip(some, values, strict=True):
                self._note(some[key], key, stored)
            self.fire_due()

    def _note(self, partition: int, key: bytes, stored: bytes | None) -> None:
        if (earlier := self._set.pop(key, None)) is not None:
            self._queue.remove(earlier)
        if stored is not None:
            self._set[key] = timer = (int_of(stored), key, partition)
            self._queue.add(timer)
