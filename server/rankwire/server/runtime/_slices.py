"""Long work in short pieces, so that the event loop keeps turning."""

import asyncio
from bisect import bisect
from collections.abc import AsyncIterator, Iterable, Iterator
from itertools import islice
from time import perf_counter
from typing import Protocol, TypeVar

from .._memory import untracked

T = TypeVar("T")

SLICE_S = 0.001

_BACKGROUND_SLICE_S = 0.0005
_BACKGROUND_REST_S = 0.001
_QUIET_S = 0.02
_RUN_ITEMS = 1000  # sorting this many takes about a slice


class Pacer:
    """`if pacer.due: await pacer.rest()` lets others run after each slice of work."""

    def __init__(self, slice_s: float = SLICE_S) -> None:
        self._slice_s = slice_s
        self._until = perf_counter() + slice_s

    @property
    def due(self) -> bool:
        return perf_counter() > self._until

    async def rest(self) -> None:
        await asyncio.sleep(self._rest_s())
        self._until = perf_counter() + self._slice_s

    def _rest_s(self) -> float:
        return 0


class Traffic:
    """Whether requests are coming in, for background work to keep out of their way."""

    def __init__(self) -> None:
        self.calls = 0
        self._calls_seen = 0
        self._busy_until = 0.0

    @property
    def busy(self) -> bool:
        now = perf_counter()
        if self.calls != self._calls_seen:
            self._calls_seen, self._busy_until = self.calls, now + _QUIET_S
        return now < self._busy_until

    def pacer(self) -> Pacer:
        """For background work: flat out on a quiet server, and a third of the time otherwise."""
        return _BackgroundPacer(self)


class _BackgroundPacer(Pacer):
    def __init__(self, traffic: Traffic) -> None:
        super().__init__(_BACKGROUND_SLICE_S)
        self._traffic = traffic

    def _rest_s(self) -> float:
        return _BACKGROUND_REST_S if self._traffic.busy else 0


class Items(Protocol):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[bytes]: ...


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


async def sorted_runs(items: Items, pacer: Pacer) -> AsyncIterator[list[bytes]]:
    """Distinct `items`, which must not change meanwhile, in order and a short run at a time.

    One `sorted` would hold the loop for seconds at a million items. This is a sample sort: every
    so-manyth item becomes a boundary, and the items between two boundaries are sorted apart.
    """
    if len(items) <= 2 * _RUN_ITEMS:
        if items:
            yield sorted(items)
        return
    sample = []
    for item in islice(items, _RUN_ITEMS // 2, None, _RUN_ITEMS // 2):
        sample.append(item)
        if pacer.due:
            await pacer.rest()
    bounds = [bound async for run in sorted_runs(sample, pacer) for bound in run]
    buckets = [untracked([]) for _ in range(len(bounds) + 1)]
    for chunk in chunks(items, _RUN_ITEMS // 2):
        for item in chunk:
            buckets[bisect(bounds, item)].append(item)
        if pacer.due:
            await pacer.rest()
    buckets.reverse()
    while buckets:
        async for run in sorted_runs(buckets.pop(), pacer):
            yield run
        if pacer.due:
            await pacer.rest()
