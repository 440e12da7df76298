"""Long work in short pieces, so that the event loop keeps turning."""

import asyncio
from bisect import bisect
from collections.abc import AsyncIterator, Collection, Iterable, Iterator
from itertools import islice
from time import perf_counter
from typing import TypeVar

from .._untracked import untracked

T = TypeVar("T")

SLICE_S = 0.001
_RUN_ITEMS = 1000  # sorting this many takes well under a slice


class Pacer:
    """`if pacer.due: await pacer.rest()` lets others run after each slice of work."""

    def __init__(self) -> None:
        self._spent_s = 0.0
        self._since = perf_counter()

    @property
    def due(self) -> bool:
        return perf_counter() - self._since > SLICE_S

    @property
    def spent_s(self) -> float:
        """Time at work, without the rests."""
        return self._spent_s + perf_counter() - self._since

    async def rest(self, until: asyncio.Event | None = None) -> None:
        self._spent_s = self.spent_s
        await (asyncio.sleep(0) if until is None else until.wait())
        self._since = perf_counter()


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


async def sorted_runs(items: Collection[bytes]) -> AsyncIterator[list[bytes]]:
    """Distinct `items`, which must not change meanwhile, in order and a short run at a time.

    One `sorted` would hold the loop for seconds at a million items. This is a sample sort: every
    so-manyth item becomes a boundary, and the items between two boundaries are sorted apart.
    """
    if len(items) <= 4 * _RUN_ITEMS:
        if items:
            yield sorted(items)
        return
    pacer = Pacer()
    sample = []
    for chunk in chunks(items, _RUN_ITEMS):
        sample.append(chunk[len(chunk) // 2])
        if pacer.due:
            await pacer.rest()
    bounds = [bound async for run in sorted_runs(sample) for bound in run]
    buckets: list[list[bytes]] = [untracked([]) for _ in range(len(bounds) + 1)]
    for chunk in chunks(items, _RUN_ITEMS):
        for item in chunk:
            buckets[bisect(bounds, item)].append(item)
        if pacer.due:
            await pacer.rest()
    buckets.reverse()
    while buckets:
        async for run in sorted_runs(buckets.pop()):
            yield run
        if pacer.due:
            await pacer.rest()
