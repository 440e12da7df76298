"""Background tasks, and ways to split long work so that the event loop stays responsive."""

import asyncio
import logging
from bisect import bisect
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterable, Iterator
from itertools import islice
from time import perf_counter
from typing import Any, TypeVar

from ...memory import untracked
from ...store import PARTITIONS

T = TypeVar("T")

log = logging.getLogger("rankwire")

SLICE_S = 0.001
_BACKGROUND_SLICE_S = 0.0005
_BACKGROUND_REST_S = 0.001
_QUIET_S = 0.02
_RUN_ITEMS = 2000  # sorting this many takes about one slice
_STOP_S = 0.5


class Tasks:
    def __init__(self) -> None:
        self._partitions: dict[asyncio.Task[Any], int | None] = {}

    def __iter__(self) -> Iterator["asyncio.Task[Any]"]:
        return iter(self._partitions)

    def spawn(self, work: Coroutine[Any, Any, T], partition: int | None = None) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._partitions[task] = partition
        task.add_done_callback(self._reap)
        return task

    async def stop(self, is_meant: Callable[[int | None], bool]) -> None:
        """Cancel the tasks of the chosen partitions, and any tasks that they start as they end."""
        while tasks := [task for task, at in self._partitions.items() if is_meant(at)]:
            await asyncio.sleep(0)  # a task that never began would skip its `finally`
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=_STOP_S)  # `wait_for` can swallow a cancellation

    def _reap(self, task: "asyncio.Task[Any]") -> None:
        del self._partitions[task]
        if not task.cancelled() and (error := task.exception()):
            log.error("background work failed", exc_info=error)


class Pacer:
    """Splits work into slices. Write `if pacer.due: await pacer.rest()` to let other tasks run."""

    def __init__(self, slice_s: float = SLICE_S, rest_s: Callable[[], float] = lambda: 0) -> None:
        self._slice_s = slice_s
        self._rest_s = rest_s
        self._until = perf_counter() + slice_s

    @property
    def due(self) -> bool:
        return perf_counter() > self._until

    async def rest(self) -> None:
        await asyncio.sleep(self._rest_s())
        self._until = perf_counter() + self._slice_s


class Traffic:
    """Tells background work whether requests are arriving, so that it can slow down."""

    def __init__(self) -> None:
        self.calls = 0
        self.by_partition = [0] * PARTITIONS  # the calls that have run on this node
        self._calls_seen = 0
        self._busy_until = 0.0

    @property
    def busy(self) -> bool:
        now = perf_counter()
        if self.calls != self._calls_seen:
            self._calls_seen, self._busy_until = self.calls, now + _QUIET_S
        return now < self._busy_until

    def pacer(self, rests: int = 1) -> Pacer:
        """Return a pacer that works only a third of the time while requests are arriving.

        If one piece of the work takes longer than a slice, ask for more `rests` after each.
        """
        return Pacer(_BACKGROUND_SLICE_S, lambda: rests * _BACKGROUND_REST_S if self.busy else 0)

    async def repeat(self, work: Callable[[], object]) -> None:
        """Call `work` at the background pace, until it returns a false value."""
        pacer = self.pacer()
        while work():
            if pacer.due:
                await pacer.rest()


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


class Sorter:
    """Sorts distinct `bytes` in small steps, because one `sorted` of a million takes seconds.

    This is a sample sort. The first items become boundaries. Each later item goes into the bucket
    between two boundaries, and the buckets are sorted one at a time.
    """

    def __init__(self, sample: Iterable[bytes] = ()) -> None:
        self._bounds = sorted(sample)
        self._buckets = [untracked([]) for _ in range(len(self._bounds) + 1)]

    def add(self, items: Iterable[bytes]) -> None:
        bounds, buckets = self._bounds, self._buckets
        for item in items:
            buckets[bisect(bounds, item)].append(item)
        if not bounds and len(early := buckets[0]) > _RUN_ITEMS:
            self._bounds = sorted(early[:_RUN_ITEMS])
            self._buckets = [untracked([]) for _ in range(_RUN_ITEMS + 1)]
            self.add(early)

    async def runs(self, pacer: Pacer) -> AsyncIterator[list[bytes]]:
        """Yield all the items in order, in short lists."""
        self._buckets.reverse()
        while self._buckets:
            async for run in sorted_runs(self._buckets.pop(), pacer):
                yield run
            if pacer.due:
                await pacer.rest()


async def sorted_runs(items: Collection[bytes], pacer: Pacer) -> AsyncIterator[list[bytes]]:
    """Yield `items` in order, in short lists. They must be distinct, and must not change."""
    if len(items) <= _RUN_ITEMS:
        if items:
            yield sorted(items)
        return
    # All the items are known here, so the sample can be spread evenly over them.
    step, sample = max(_RUN_ITEMS // 4, len(items) // _RUN_ITEMS), []
    for item in islice(items, step, None, step):
        sample.append(item)
        if pacer.due:
            await pacer.rest()
    sorter = Sorter(sample)
    for chunk in chunks(items, _RUN_ITEMS // 4):
        sorter.add(chunk)
        if pacer.due:
            await pacer.rest()
    async for run in sorter.runs(pacer):
        yield run
