"""An index that says which frames of a `ReceiptLog` may hold the receipt with some digest.

It gives only hints, and the frames have the last word. It must never miss a receipt, but it may
name a frame that lacks the receipt, or that does not exist. So a failed commit changes nothing
here.

The newest digests are in a dict, which a restart reads back from the frames. When the dict is full,
it is *sealed* as a *segment*: a sorted list of 8-byte entries, stored in pages that never change.
Segments are merged like the digits of a binary counter, so n receipts make O(log n) of them. A
segment is dropped when all its receipts are older than the *horizon*, which rises as the sweep
deletes expired frames. One `Filter` stands before all the segments. It is not stored, and is built
again when their size has changed much.

Pages and filters are kept in memory while `limits.receipt_index_bytes` has room. A lookup reads the
other pages from the store, so an index that is too large, or is still loading, is slower but just
as right.

A segment's pages are durable before the stored `_Manifest` lists it, and they are deleted in the
commit of a manifest that does not. So a crash at any point leaves a whole index.
"""

import asyncio
import logging
import sys
from array import array
from bisect import bisect, bisect_left
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from msgspec import Struct, msgpack

from rankwire.protocol import RankwireError

from ...store import StoreError
from ..basics import Clock, Limits, Pacer, Row, Tasks, chunks, int_key, int_of
from ..commit import Journal, Reader
from ._receipt_filter import FRAME_BITS, Filter

log = logging.getLogger("rankwire")

# An entry is the first 40 bits of a digest, and then the last 24 bits of its frame's number. Among
# ten million receipts, one new key in 100,000 gets a false hint.
_TAG_BYTES = 5
_FRAME_MASK = 2**FRAME_BITS - 1

_PAGE_ENTRIES = 512  # on average, at most
_PAGE_OVERHEAD_BYTES = 128
_PAGES_A_STEP = 64  # they are read, or committed, together
_SEAL_AT_LEAST = 4096
_SEAL_AT_MOST = 32_768
_SEAL_AT_ONE_IN = 128  # a dict takes 100 bytes a digest, so it holds only a small part of them
_UNSEALED_MAX = 4 * _SEAL_AT_MOST
_HORIZON_KEY = b"horizon"

Page: TypeAlias = "array[int]"


@dataclass(slots=True)
class IndexHost:
    """What the indexes of a node share."""

    limits: Limits
    clock: Clock
    tasks: Tasks
    journal: Journal
    reader: Reader
    kept: "set[Segment | Filter]" = field(default_factory=set)  # those that have been given memory

    def keep_if_room(self, part: "Segment | Filter") -> bool:
        if sum(each.size_bytes for each in {part, *self.kept}) > self.limits.receipt_index_bytes:
            return False
        self.kept.add(part)
        return True


class _Extent(Struct, array_like=True):
    """Describes some consecutive frames."""

    first_frame: int
    end_frame: int
    receipts: int = 0
    newest_at_ms: int = 0
    sealed_at_ms: int = 0  # of its oldest part


class _Manifest(Struct, array_like=True):
    sealed_frames: int = 0  # later frames are in no segment
    next_id: int = 0
    segments: dict[int, _Extent] = {}  # by id, oldest first
    drafts: list[int] = []  # segments that were being written, for the next owner to delete


class Segment:
    """Its entries are divided among its pages by their first bits."""

    __slots__ = ("extent", "id", "page_count", "pages", "shift", "size_bytes", "space")

    def __init__(self, partition: int, segment_id: int, extent: _Extent) -> None:
        bits = (extent.receipts // _PAGE_ENTRIES).bit_length()
        self.id = segment_id
        self.extent = extent
        self.space = _segment_space(partition, segment_id)
        self.shift = 64 - bits  # from an entry to the number of its page
        self.page_count = 1 << bits
        self.size_bytes = 8 * extent.receipts + _PAGE_OVERHEAD_BYTES * self.page_count
        self.pages: list[Page] = []  # the first ones, as far as they are in memory

    def frames_with(self, tag: int, read: Callable[[Row], bytes | None]) -> list[int]:
        if (number := tag >> self.shift) < len(self.pages):
            page = self.pages[number]
        else:
            page = _decode_page(read((self.space, int_key(number))))
        first = self.extent.first_frame
        found = _between(page, tag, tag + _FRAME_MASK + 1)
        return [first + (entry - first & _FRAME_MASK) for entry in found]


class ReceiptIndex:
    def __init__(self, host: IndexHost, partition: int) -> None:
        self.horizon_ms = 0  # every receipt from this time on is still there
        self._host = host
        self._partition = partition
        self._segments: list[Segment] = []  # oldest first
        self._filter: Filter | None = None  # it has every entry of every segment
        self._recent: dict[bytes, int] = {}  # the newest frame of each digest
        self._recent_extent = _Extent(0, 0)
        self._sealing: dict[bytes, int] = {}  # the dict before it, until its segment is durable
        self._sealing_extent: _Extent | None = None
        self._next_id = 0
        self._drafts: list[Segment] = []
        self._garbage: list[int] = []  # segments that the next manifest's commit deletes
        self._unfreed: list[Page] = []  # freeing a large segment at once would stop the event loop
        self._seal_at = _SEAL_AT_LEAST
        self._upkeep: asyncio.Task[None] | None = None
        self._upkeep_failed = False

    @property
    def end_frame(self) -> int:
        """The number after that of the last frame that the index knows."""
        return self._recent_extent.end_frame

    async def load(self) -> None:
        """Read the manifest. The caller must then `add` the stored frames from `end_frame` on."""
        space, keys = manifest_row(self._partition)
        stored, horizon = await self._host.reader.get(space, [*keys, _HORIZON_KEY])
        self.raise_horizon(0 if horizon is None else int_of(horizon))
        manifest = _Manifest() if stored is None else msgpack.decode(stored, type=_Manifest)
        self._recent_extent = _Extent(manifest.sealed_frames, manifest.sealed_frames)
        self._next_id, self._garbage = manifest.next_id, manifest.drafts
        self._replace([], [Segment(self._partition, *each) for each in manifest.segments.items()])

    def raise_horizon(self, to_ms: int) -> None:
        """The stored horizon must rise no later than anything before it is deleted."""
        self.horizon_ms = max(self.horizon_ms, to_ms)

    def unload(self) -> None:
        """Give back the memory. The partition's tasks must have been stopped."""
        self._host.kept.difference_update(self._segments)
        self._drop_filter()

    def add(self, frame: int, digests: Iterable[bytes], newest_at_ms: int) -> None:
        self._recent.update(dict.fromkeys(digests, frame))
        extent = self._recent_extent
        extent.end_frame, extent.newest_at_ms = frame + 1, max(extent.newest_at_ms, newest_at_ms)

    def check_room(self) -> None:
        """Start the upkeep if it is due, and refuse a write if it is too far behind."""
        if self._upkeep_failed or self._is_seal_due():
            self.start_upkeep()
            if len(self._recent) >= _UNSEALED_MAX:
                raise RankwireError(
                    "overloaded", "the index of receipts is behind; nothing was changed, try again"
                )

    def may_hold(self, digest: bytes) -> bool:
        """Whether `frames_with` is worth asking. This uses only memory, in O(log² n) time."""
        if digest in self._recent or digest in self._sealing:
            return True
        last = int.from_bytes(digest[:_TAG_BYTES]) << FRAME_BITS | _FRAME_MASK
        if self._filter is not None and not self._filter.may_hold(last):
            return False
        try:
            for segment in self._segments:
                page = segment.pages[last >> segment.shift]
                if page[bisect(page, last) - 1] | _FRAME_MASK == last:
                    return True
        except IndexError:  # the page is not in memory, or is empty
            return True
        return False

    def frames_with(self, digest: bytes, read: Callable[[Row], bytes | None]) -> list[int]:
        """Return the frames to look in, newest first. `read` gives pages that are not in memory."""
        tag = int.from_bytes(digest[:_TAG_BYTES]) << FRAME_BITS
        frames = [each[digest] for each in (self._recent, self._sealing) if digest in each]
        for segment in self._segments:
            frames += segment.frames_with(tag, read)
        return sorted(frames, reverse=True)

    # Upkeep. One task does all of it, so nothing else changes the list of segments.

    def start_upkeep(self) -> "asyncio.Task[None]":
        """Expire, seal, load, filter and merge, until nothing is due. A failure is only logged."""
        if self._upkeep is None or self._upkeep.done():
            self._upkeep_failed = False
            self._upkeep = self._host.tasks.spawn(self._keep_up(), self._partition)
        return self._upkeep

    async def _keep_up(self) -> None:
        try:
            while True:
                self._expire()
                while self._unfreed:
                    del self._unfreed[-4 * _PAGES_A_STEP :]
                    await asyncio.sleep(0)
                if self._is_seal_due():  # under load it always is, so other work follows each seal
                    await self._seal()
                if self._garbage:
                    await self._save()
                elif (segment := self._next_to_load()) is not None:
                    await self._load_pages(segment)
                elif (blank := self._next_filter()) is not None:
                    await self._fill_filter(blank)
                elif len(sources := self._next_to_merge()) > 1:
                    await self._merge(sources)
                elif not self._is_seal_due():
                    return
        except (RankwireError, StoreError) as error:
            log.info("the upkeep of an index of receipts will be tried again: %s", error)
            self._upkeep_failed = True

    def _expire(self) -> None:
        since_ms = self.horizon_ms
        if self._recent_extent.newest_at_ms < since_ms:
            self._recent = {}
        for segment in [each for each in self._segments if each.extent.newest_at_ms < since_ms]:
            self._replace([segment], [])

    def _is_seal_due(self) -> bool:
        frames = self._recent_extent.end_frame - self._recent_extent.first_frame
        return self._sealing_extent is not None or max(len(self._recent), frames) >= self._seal_at

    async def _seal_if_urgent(self) -> None:
        """Long work calls this. Sealing any sooner would add segments faster than they merge."""
        if len(self._recent) >= _SEAL_AT_MOST:
            await self._seal()

    async def _seal(self) -> None:
        if (extent := self._sealing_extent) is None:  # otherwise the last attempt has failed
            extent = self._sealing_extent = self._recent_extent
            extent.receipts, extent.sealed_at_ms = len(self._recent), self._host.clock.now_ms()
            self._sealing, self._recent = self._recent, {}
            self._recent_extent = _Extent(extent.end_frame, extent.end_frame)
        segment = await self._write(extent, self._sealed_pages)
        self._sealing, self._sealing_extent = {}, None
        self._replace([], [segment])
        await self._save()

    async def _sealed_pages(self, segment: Segment) -> AsyncIterator[list[int]]:
        pages: list[list[int]] = [[] for _ in range(segment.page_count)]
        pacer, shift, from_bytes = Pacer(), segment.shift, int.from_bytes
        for some in chunks(self._sealing.items(), _PAGE_ENTRIES):
            for digest, frame in some:
                entry = from_bytes(digest[:_TAG_BYTES]) << FRAME_BITS | frame & _FRAME_MASK
                pages[entry >> shift].append(entry)
            if pacer.due:
                await pacer.rest()
        for entries in pages:
            if self._filter is not None:
                self._filter.add(entries)
            yield entries

    def _next_to_merge(self) -> list[Segment]:
        """Return the longest run of the newest segments whose first is no larger than the rest.

        A run covers at most half of `receipt_ttl`, or it would keep expired entries for too long.
        """
        segments, start, newer = self._segments, len(self._segments), 0
        for position in reversed(range(len(segments))):
            extent, last = segments[position].extent, segments[-1].extent
            if (
                last.end_frame - extent.first_frame > _FRAME_MASK
                or last.newest_at_ms - extent.sealed_at_ms > self._host.limits.receipt_ttl.ms // 2
            ):
                break
            if extent.receipts <= newer:
                start = position
            newer += extent.receipts
        return segments[start:]

    async def _merge(self, sources: list[Segment]) -> None:
        extents = [source.extent for source in sources]
        extent = _Extent(
            extents[0].first_frame,
            extents[-1].end_frame,
            sum(each.receipts for each in extents),
            max(each.newest_at_ms for each in extents),
            extents[0].sealed_at_ms,
        )
        merged = await self._write(extent, lambda segment: self._merged_pages(sources, segment))
        self._replace(sources, [merged])

    async def _merged_pages(
        self, sources: list[Segment], segment: Segment
    ) -> AsyncIterator[list[int]]:
        for numbers in chunks(range(segment.page_count), _PAGES_A_STEP):
            await self._seal_if_urgent()
            bounds = [(number << segment.shift, number + 1 << segment.shift) for number in numbers]
            parts = []
            for source in sources:  # no source has more pages, so one of them has each range
                wanted = [low >> source.shift for low, _ in bounds]
                parts.append(await self._read_pages(source, wanted))
            for (low, high), *pages in zip(bounds, *parts, strict=True):
                entries: list[int] = []
                for page in pages:
                    entries += _between(page, low, high)
                yield entries

    async def _write(
        self, extent: _Extent, pages_of: Callable[[Segment], AsyncIterator[list[int]]]
    ) -> Segment:
        """Store a new segment, from the unsorted entries of each page. Nothing lists it yet."""
        segment, pacer = Segment(self._partition, self._next_id, extent), Pacer()
        self._next_id += 1
        self._drafts.append(segment)
        is_kept = self._host.keep_if_room(segment)
        try:
            await self._save()
            rows: dict[bytes, bytes] = {}
            number = 0
            async for entries in pages_of(segment):
                page = array("Q", sorted(entries))
                if is_kept:
                    segment.pages.append(page)
                rows[int_key(number)] = _little_endian(page).tobytes()
                number += 1
                if len(rows) == _PAGES_A_STEP or number == segment.page_count:
                    await self._commit(segment.space, rows)
                    rows = {}
                elif pacer.due:
                    await pacer.rest()
        except BaseException:
            self._discard(segment)
            raise
        finally:
            self._drafts.remove(segment)
        return segment

    def _next_to_load(self) -> Segment | None:
        partial = (each for each in reversed(self._segments) if len(each.pages) < each.page_count)
        return next(filter(self._host.keep_if_room, partial), None)

    async def _load_pages(self, segment: Segment) -> None:
        """Load one step's worth, so that a seal never waits for long."""
        missing = range(len(segment.pages), segment.page_count)
        segment.pages += await self._read_pages(segment, missing[:_PAGES_A_STEP])

    async def _read_pages(self, segment: Segment, numbers: Sequence[int]) -> list[Page]:
        if numbers[-1] < len(segment.pages):
            return [segment.pages[number] for number in numbers]
        distinct = sorted(set(numbers))
        stored = await self._host.reader.get(segment.space, list(map(int_key, distinct)))
        pages = dict(zip(distinct, map(_decode_page, stored), strict=True))
        return [pages[number] for number in numbers]

    def _next_filter(self) -> Filter | None:
        """Drop a filter that no longer suits the segments. Returns a blank one, if one is due."""
        receipts = sum(each.extent.receipts for each in self._segments)
        if (old := self._filter) is not None:
            if old.size_bytes == Filter.size_for(receipts) and old.added <= 1.5 * receipts:
                return None
            self._drop_filter()
        return blank if receipts and self._host.keep_if_room(blank := Filter(receipts)) else None

    async def _fill_filter(self, blank: Filter) -> None:
        pacer, done = Pacer(), 0
        try:
            while done < len(self._segments):  # a seal appends to them
                segment = self._segments[done]
                for numbers in chunks(range(segment.page_count), _PAGES_A_STEP):
                    await self._seal_if_urgent()
                    for page in await self._read_pages(segment, numbers):
                        blank.add(page)
                        if pacer.due:
                            await pacer.rest()
                done += 1
        except BaseException:
            self._host.kept.discard(blank)
            raise
        self._filter = blank

    def _drop_filter(self) -> None:
        if self._filter is not None:
            self._host.kept.discard(self._filter)
            self._filter = None

    def _replace(self, old: list[Segment], new: list[Segment]) -> None:
        segments = [each for each in self._segments if each not in old] + new
        self._segments = sorted(segments, key=lambda each: each.extent.first_frame)
        for segment in old:
            self._discard(segment)
        share = sum(each.extent.receipts for each in segments) // _SEAL_AT_ONE_IN
        self._seal_at = max(_SEAL_AT_LEAST, min(share, _SEAL_AT_MOST))

    def _discard(self, segment: Segment) -> None:
        self._host.kept.discard(segment)
        self._garbage.append(segment.id)
        self._unfreed += segment.pages
        segment.pages = []

    async def _save(self) -> None:
        manifest = _Manifest(
            (self._sealing_extent or self._recent_extent).first_frame,
            self._next_id,
            {segment.id: segment.extent for segment in self._segments},
            [segment.id for segment in self._drafts],
        )
        space, [key] = manifest_row(self._partition)
        garbage = [_segment_space(self._partition, each) for each in self._garbage]
        rows = {key: msgpack.encode(manifest), _HORIZON_KEY: int_key(self.horizon_ms)}
        await self._commit(space, rows, garbage)
        self._garbage = []

    async def _commit(
        self, space: bytes, rows: dict[bytes, bytes], cleared: Iterable[bytes] = ()
    ) -> None:
        journal = self._host.journal
        journal.check_writable()
        effects = journal.effects(self._partition)
        effects.spaces.setdefault(space, {}).update(rows)
        for each in cleared:
            effects.clear(each)
        await journal.flush()


def manifest_row(partition: int) -> tuple[bytes, list[bytes]]:
    """Return the arguments with which `Reader.get` finds a partition's manifest."""
    return b"receipts\0%d\0index" % partition, [b"manifest"]


def horizon_row(partition: int) -> Row:
    return manifest_row(partition)[0], _HORIZON_KEY


def _segment_space(partition: int, segment_id: int) -> bytes:
    return b"receipts\0%d\0index\0%d" % (partition, segment_id)


def _between(page: Page, low: int, high: int) -> Page:
    return page[bisect_left(page, low) : bisect_left(page, high)]


def _decode_page(stored: bytes | None) -> Page:
    """A page is missing only after an admin has accepted a loss of data."""
    return _little_endian(array("Q", stored or b"")[:])  # a slice has no spare capacity


def _little_endian(page: Page) -> Page:
    if sys.byteorder == "big":
        page = page[:]
        page.byteswap()
    return page
