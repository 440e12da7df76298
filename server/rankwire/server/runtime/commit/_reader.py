"""Reading stored keys: the rows in the store, with the journal's tail laid over them.

| To read | Use |
|---|---|
| a few keys | `get` or `get_each` |
| a short range, or until you have enough | `pages` |
| a long range, to its end | `scan` |

Each read notes the oldest layer of the tail before it asks the store. Afterwards it applies that
layer and all later ones, so a checkpoint that runs in between cannot hide a change.

The tail has only this node's partitions. If other partitions write the keys too, read them through
`across_nodes`.
"""

import asyncio
from bisect import bisect
from collections.abc import AsyncIterator, Coroutine, Iterable, Sequence
from contextlib import aclosing
from copy import copy
from typing import Any, TypeVar

from msgspec import msgpack

from ...store import Store, StoreError
from ..basics import KIB, Traffic, after, chunks, sorted_runs, split
from ..calls import SHORT_ROWS, LongRead, NodeState, Procedures, ReadScheduler
from ._journal import Journal
from ._tail import Changes, Effects, Layer

T = TypeVar("T")

_PAGE_ROWS_MAX = 4096
_PAGE_ROWS_BUSY = 256  # decoding a page holds the GIL
_PAGE_BYTES = 256 * KIB
_KEYS_COUNTED_MAX = 4096  # a read of a few keys must not cost as much as a load
_SPACES_REMEMBERED = 4096
_SKIMMED_A_ROW = 16  # skipping this many rows of the tail costs as much as reading one

Rows = dict[bytes, bytes]
_Lookup = tuple[list[tuple[bytes, bytes]], "asyncio.Task[list[bytes | None]]"]

_decode_rows = msgpack.Decoder(Rows).decode


def _shielded(trip: Coroutine[Any, Any, T]) -> "asyncio.Future[T]":
    """Let a query finish even if its client leaves. Cancelling costs a database connection."""
    return asyncio.shield(_set_off(trip))


def _set_off(trip: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
    task = asyncio.create_task(trip)
    # Retrieve any exception, so that asyncio logs no warning when nobody is waiting any more.
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return task


class Reader:
    def __init__(
        self,
        store: Store,
        journal: Journal,
        scheduler: ReadScheduler,
        traffic: Traffic,
        node: NodeState,
        procedures: Procedures,
    ) -> None:
        self._store = store
        self._journal = journal
        self._scheduler = scheduler
        self._traffic = traffic
        self._node = node
        self._unfolded_everywhere = procedures.at_each_owner("unfolded", self.unfolded)
        self._lookup: _Lookup | None = None
        self._verified: set[bytes] = set()
        self._fixed_tail: Layer | None = None  # replaces the journal's, in a derived reader

    async def get(
        self, space: bytes, keys: Sequence[bytes], staged_in: int | None = None
    ) -> list[bytes | None]:
        """Return the latest committed values. `staged_in` adds that partition's staged changes."""
        return await self.get_each([(space, key) for key in keys], staged_in)

    async def get_each(
        self, rows: Sequence[tuple[bytes, bytes]], staged_in: int | None = None
    ) -> list[bytes | None]:
        """Like `get`, but each key comes with its own space."""
        oldest = await self._begin()
        # All lookups in one turn of the event loop share one query.
        if self._lookup is None:
            self._lookup = [], _set_off(self._look_up())
        wanted, lookup = self._lookup
        start = len(wanted)
        wanted += rows
        values = (await asyncio.shield(lookup))[start : start + len(rows)]
        await self._begin()
        spaces = {space for space, _ in rows}
        staged = [] if staged_in is None else self._journal.staged(staged_in)
        for effects in [layer.effects for layer in oldest] + staged:
            if any(space in effects.spaces or space in effects.cleared for space in spaces):
                over = effects.over
                values = [over(*row, value) for row, value in zip(rows, values, strict=True)]
        return values

    async def _look_up(self) -> list[bytes | None]:
        assert self._lookup is not None
        (wanted, _), self._lookup = self._lookup, None
        values = await self._store.get(wanted)
        absent = (row[0] for row, value in zip(wanted, values, strict=True) if value is None)
        await self._verify_once(absent)
        return values

    async def pages(
        self, space: bytes, start: bytes = b"", end: bytes | None = None, page_rows: int = 256
    ) -> AsyncIterator[Rows]:
        """Yield committed rows in key order. Each page is current when read, and none is empty.

        Each page costs O(the space's changes in the tail).
        """
        await _shielded(self._verify_once([space]))
        resume: bytes | None = start
        while resume is not None:
            oldest, start = await self._begin(), resume
            stored = await _shielded(self._store.range(space, start, end, page_rows + 1))
            resume = stored.popitem()[0] if len(stored) > page_rows else None
            stop = end if resume is None else resume
            rows: Changes = dict(stored)
            for layer in oldest:
                if space in layer.effects.cleared:
                    rows.clear()
                for key, value in layer.effects.spaces.get(space, {}).items():
                    if start <= key and (stop is None or key < stop):
                        rows[key] = value
            ordered = _in_order(rows)
            if len(ordered) > page_rows:
                resume = ordered[page_rows][0]
            if ordered:
                yield dict(ordered[:page_rows])
            await asyncio.sleep(0)

    async def scan(
        self,
        space: bytes,
        start: bytes = b"",
        end: bytes | None = None,
        read: LongRead | None = None,
    ) -> AsyncIterator[Rows]:
        """Yield committed rows in key order, and let other work run. A page may be empty.

        Every row that was committed at the start is included. Later changes may or may not be.
        `read` says who waits for it and pays for it. Without it, the scan counts as a job's.
        """
        read = read or self._scheduler.for_a_job()
        with read.queued_in(self._scheduler.loads if read.is_reusable else self._scheduler.ranges):
            pacer = self._traffic.pacer()
            cleared, overlays = await self._overlays(space)
            if end is not None:
                await read.spend(sum(map(len, overlays)) // _SKIMMED_A_ROW)
            recent: Changes = {}
            for changes in [changes.copy() for changes in overlays]:
                for chunk in chunks(changes.items(), _PAGE_ROWS_MAX):
                    recent.update(r for r in chunk if start <= r[0] and (end is None or r[0] < end))
                    if pacer.due:
                        await pacer.rest()
            keys, done = [key async for run in sorted_runs(recent, pacer) for key in run], 0

            async def merged(rows: list[tuple[bytes, bytes]], more: list[bytes]) -> Rows:
                await read.spend(len(more))
                if pacer.due:
                    await pacer.rest()
                return dict(_in_order({**dict(rows), **{key: recent[key] for key in more}}))

            if not cleared:
                async for page in self._scan_store(space, start, end, read):
                    if page and done < (stop := bisect(keys, next(reversed(page)))):
                        rows = list(page.items())
                        for more in chunks(keys[done:stop], _PAGE_ROWS_BUSY):
                            count = bisect(rows, (after(more[-1]),))
                            yield await merged(rows[:count], more)
                            del rows[:count]
                        page, done = dict(rows), stop
                    yield page
            for more in chunks(keys[done:], _PAGE_ROWS_BUSY):
                yield await merged([], more)

    async def image(self, space: bytes, read: LongRead) -> AsyncIterator[Rows]:
        """Yield the pages that `Actor.take_image` gave, or none if the space has changed since."""
        if any(await self._overlays(space)):
            return
        with read.queued_in(self._scheduler.loads):
            pacer = self._traffic.pacer()
            async with aclosing(self._store.read_image(space)) as pages:
                async for encoded in pages:
                    await read.spend(len(page := _decode_rows(encoded)))
                    yield page
                    if pacer.due:
                        await pacer.rest()

    async def across_nodes(
        self, space: bytes, start: bytes = b"", end: bytes | None = None
    ) -> "Reader":
        """Return a reader that sees all commits so far to a range that any partition may write."""
        if self._node.cluster is None:
            return self
        return self._with_tail(await self._unfolded_everywhere(space, start, end))

    async def of_checkpoint(self, space: bytes, is_new: bool) -> "Reader":
        """Return a reader that ignores the tail, so that pages are cheap even in a busy space.

        It sees every commit made before the last call with `is_new`, which takes a checkpoint.
        """
        await self._begin()
        tail = self._journal.tail
        if is_new and await tail.checkpoint():
            await _shielded(self._store.verify([space], None))
        return self.folded() if tail.failure is None else self

    def folded(self) -> "Reader":
        """Return a reader of the store's keys alone. They may be in any node's partition."""
        return self._with_tail([])

    async def unfolded(self, space: bytes, start: bytes, end: bytes | None) -> Effects:
        """Return a copy of the tail's changes to a range."""
        cleared, overlays = await self._overlays(space)
        changes = {
            key: value
            for each in overlays
            for key, value in each.items()
            if start <= key and (end is None or key < end)
        }
        return Effects({space: changes}, {space} if cleared else set())

    def _with_tail(self, unfolded: Iterable[Effects]) -> "Reader":
        reader = copy(self)
        reader._lookup, reader._fixed_tail = None, (layer := Layer())
        for effects in sorted(unfolded, key=lambda each: not each.cleared):
            layer.effects.absorb(effects)
        return reader

    async def _overlays(self, space: bytes) -> tuple[bool, list[Changes]]:
        """Return whether the tail cleared a space, and its changes since then, oldest first."""
        layers = [layer.effects for layer in await self._begin()]
        cleared = [index for index, effects in enumerate(layers) if space in effects.cleared]
        layers = layers[max(cleared, default=0) :]
        return bool(cleared), [each.spaces[space] for each in layers if space in each.spaces]

    async def _scan_store(
        self, space: bytes, start: bytes, end: bytes | None, read: LongRead
    ) -> AsyncIterator[Rows]:
        limit, pacer = SHORT_ROWS, self._traffic.pacer()
        page = await _shielded(self._store.range(space, start, end, limit))
        await read.spend(len(page))
        # Counting a large space is slow too, so it comes after the wait for a turn.
        is_whole = end is None
        await _shielded(
            self._store.verify([space], None) if is_whole else self._verify_once([space])
        )
        while len(page) == limit:
            size_bytes = sum(map(len, page.values())) + len(page)
            most = _PAGE_ROWS_BUSY if self._traffic.busy else _PAGE_ROWS_MAX
            limit = max(1, min(most, _PAGE_BYTES * limit // size_bytes))
            start = after(next(reversed(page)))
            # The store reads the next page while the caller works on this one.
            reading = _shielded(self._store.range(space, start, end, limit))
            try:
                await pacer.rest()
                yield page
                page = await reading
            finally:
                reading.cancel()
            await read.spend(len(page))
        yield page

    async def _verify_once(self, spaces: Iterable[bytes]) -> None:
        """Have the store count a space's keys before we trust that a key is absent from it."""
        if unverified := set(spaces) - self._verified:
            await self._store.verify(sorted(unverified), _KEYS_COUNTED_MAX)
            if len(self._verified) + len(unverified) > _SPACES_REMEMBERED:
                self._verified.clear()
            self._verified |= unverified

    async def _begin(self) -> Layer:
        if self._fixed_tail is not None:
            return self._fixed_tail
        await self._journal.verdict.wait()
        if not self._journal.certain:
            raise StoreError("the outcome of the last commit is not known yet")
        return self._journal.tail.oldest


async def catalog_rows(reader: Reader, space: bytes) -> AsyncIterator[tuple[list[str], bytes]]:
    """Each row of a space whose keys are joined names, such as a tenant and a board."""
    async for page in reader.scan(space):
        for key, stored in page.items():
            yield split(key), stored


def _in_order(rows: Changes) -> list[tuple[bytes, bytes]]:
    return sorted((key, value) for key, value in rows.items() if value is not None)
