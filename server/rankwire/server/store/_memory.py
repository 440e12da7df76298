"""A store that keeps its data in memory, for as long as the object lives."""

from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping, Sequence
from itertools import islice

from sortedcontainers import SortedDict

from ._contract import (
    FORMAT,
    Claim,
    DumpPage,
    Epochs,
    JournalEntry,
    LocalFence,
    Row,
    Store,
    StoreError,
    half_loaded,
    holds_data,
    outdated,
)

_NAME = "the memory store"


class MemoryStore(Store):
    """Use it for tests and trials. A new engine on the same object is like a restart."""

    def __init__(self) -> None:
        self._fence = LocalFence()
        self._journals: defaultdict[int, deque[JournalEntry]] = defaultdict(deque)
        self._spaces: dict[bytes, SortedDict[bytes, bytes]] = {}
        self._in_use = False
        self._half_loaded = False
        self._format = FORMAT

    async def open(self, migrate: bool = False) -> None:
        if self._half_loaded:
            raise half_loaded(_NAME)
        if self._format < FORMAT and not migrate:
            raise outdated(_NAME, self._format)
        self._in_use = True

    async def open_read_only(self) -> dict[int, Claim]:
        return {partition: self._claim(partition) for partition in self._fence.epochs}

    async def data_format(self) -> int:
        return self._format

    async def commit_format(self, data_format: int, entries: Sequence[JournalEntry]) -> None:
        await self.commit(entries)
        self._format = data_format

    async def close(self) -> None:
        self._in_use = False

    async def claim(self, partitions: Iterable[int]) -> dict[int, Claim]:
        claims = {}
        for partition in partitions:
            self._fence.epochs[partition] = self._fence.epochs.get(partition, 0) + 1
            self._fence.seqs.setdefault(partition, 0)
            claims[partition] = self._claim(partition)
        return claims

    def _claim(self, partition: int) -> Claim:
        journal = [entry.effects for entry in self._journals[partition]]
        return Claim(self._fence.epochs[partition], self._fence.seqs[partition], journal)

    async def commit(self, entries: Sequence[JournalEntry]) -> None:
        self._fence.check_entries(entries)
        for entry in entries:
            self._journals[entry.partition].append(entry)
        self._fence.advance(entries)

    async def fold(self, epochs: Epochs, rows: Sequence[Row]) -> None:
        self._fence.check(epochs)
        self._apply(rows)

    def _apply(self, rows: Sequence[Row]) -> None:
        for space, key, value in rows:
            if value is None:
                self._delete(space, key)
            elif space in self._spaces:
                self._spaces[space][key] = value
            else:
                self._spaces[space] = SortedDict({key: value})

    async def clear(self, epochs: Epochs, space: bytes, limit: int) -> bool:
        self._fence.check(epochs)
        for key in list(islice(self._spaces.get(space, ()), limit)):
            self._delete(space, key)
        return space not in self._spaces

    async def trim(self, epochs: Epochs, through: Mapping[int, int]) -> bool:
        self._fence.check(epochs)
        for partition, seq in through.items():
            journal = self._journals[partition]
            while journal and journal[0].seq <= seq:
                journal.popleft()
        return True

    async def get(self, keys: Sequence[tuple[bytes, bytes]]) -> list[bytes | None]:
        return [
            self._spaces[space].get(key) if space in self._spaces else None for space, key in keys
        ]

    async def range(
        self, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes]:
        if (values := self._spaces.get(space)) is None:
            return {}
        keys = values.irange(start, end, inclusive=(True, False))
        return {key: values[key] for key in islice(keys, limit)}

    async def dump(self) -> AsyncGenerator[DumpPage, None]:
        if self._half_loaded:
            raise half_loaded(_NAME)
        epochs, seqs, journals = self._fence.epochs, self._fence.seqs, self._journals
        partitions = [(p, epochs[p], seqs[p] - len(journals[p])) for p in epochs]
        pages = [DumpPage(partitions, format=self._format)]
        for partition, journal in journals.items():
            pages += [
                DumpPage(journal=[(partition, entry.seq, entry.effects)]) for entry in journal
            ]
        for space, values in self._spaces.items():
            rows = ((space, key, value) for key, value in values.items())
            while keys := list(islice(rows, 1024)):
                pages.append(DumpPage(keys=keys))
        for page in pages:  # they were all made before the first yield, so they show one moment
            yield page

    async def load(self, pages: AsyncIterable[DumpPage]) -> None:
        if self._in_use:
            raise StoreError(f"an engine is using {_NAME}; close it first")
        if not self._half_loaded and (self._spaces or any(self._journals.values())):
            raise holds_data(_NAME)
        self._half_loaded, self._format = True, FORMAT
        self._spaces.clear()
        self._journals.clear()
        epochs, seqs = self._fence.epochs, self._fence.seqs
        async for page in pages:
            for partition, epoch, trimmed in page.partitions:
                epochs[partition], seqs[partition] = max(epoch, epochs.get(partition, 0)), trimmed
            for partition, seq, effects in page.journal:
                self._journals[partition].append(
                    JournalEntry(partition, epochs[partition], seq, effects)
                )
                seqs[partition] = seq
            self._apply(page.keys)
            self._format = min(self._format, page.format)
        self._half_loaded = False

    def _delete(self, space: bytes, key: bytes) -> None:
        if (values := self._spaces.get(space)) is not None:
            values.pop(key, None)
            if not values:
                del self._spaces[space]
