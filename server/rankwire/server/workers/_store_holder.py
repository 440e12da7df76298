"""Makes a `SharedStore` of a store that only one process can open, such as SQLite.

The supervisor holds the store in a `StoreHolder`. Each worker uses a `HeldStore`, whose calls reach
that worker's `StoreService`.

Leases are in memory, so a slow disk never delays one. A lease does not expire either: it ends when
its process does. So a worker that is busy for a while keeps its partitions.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Mapping, Sequence
from itertools import islice
from time import monotonic
from typing import Any

from ..runtime import MIB
from ..store import (
    Claim,
    Epochs,
    Fenced,
    JournalEntry,
    JournalPage,
    Membership,
    Row,
    Store,
)

_SLOW_COMMIT_S = 0.004
_GATHER_SHARE = 0.25  # of the time that a slow commit took
_GATHER_MAX_S = 0.005

_Commit = tuple[Sequence[JournalEntry], asyncio.Future[None]]


class _Journal:
    """Copies the untrimmed entries of a partition for standbys, which a `Store` cannot serve."""

    def __init__(self, claim: Claim) -> None:
        self.epoch, self.seq, self.entries = claim.epoch, claim.seq, deque(claim.journal)

    def append(self, entry: JournalEntry) -> None:
        self.seq = entry.seq
        self.entries.append(entry.effects)

    def trim(self, through: int) -> None:
        while self.entries and self.seq - len(self.entries) < through:
            self.entries.popleft()

    def page(self, after: int) -> JournalPage:
        start = max(after, trimmed := self.seq - len(self.entries))
        entries, size_bytes = [], 0
        for entry in islice(self.entries, start - trimmed, None):
            entries.append(entry)
            if (size_bytes := size_bytes + len(entry)) >= MIB:
                break
        return JournalPage(start, entries, self.seq)


class StoreHolder:
    """Keeps what the workers share: the open store, the leases, and one queue of commits."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.members: dict[int, bytes] = {}
        self.owners: dict[int, int] = {}
        self.journals: dict[int, _Journal] = {}
        self.folding = asyncio.Lock()  # a store takes one fold or clear at a time
        self._writing = asyncio.Lock()  # and it may expect the same of claims and commits
        self._queue: list[_Commit] = []
        self._gather_until = 0.0

    def end_lease(self, node: int) -> None:
        self.members.pop(node, None)
        self.owners = {partition: at for partition, at in self.owners.items() if at != node}

    async def claim(self, partitions: Sequence[int]) -> dict[int, Claim]:
        async with self._writing:
            claims = await self.store.claim(partitions) if partitions else {}
            self.journals |= {partition: _Journal(claim) for partition, claim in claims.items()}
        return claims

    async def commit(self, entries: Sequence[JournalEntry]) -> None:
        """Whoever gets the lock commits for all that wait, so that the workers share one fsync."""
        outcome = asyncio.get_running_loop().create_future()
        self._queue.append((entries, outcome))
        if len(self._queue) == 1:
            async with self._writing:
                await self._commit_queue()
        await outcome

    async def commit_format(self, data_format: int, entries: Sequence[JournalEntry]) -> None:
        async with self._writing:
            await self.store.commit_format(data_format, entries)
            self._note(entries)

    async def _commit_queue(self) -> None:
        if (wait_s := self._gather_until - monotonic()) > 0:
            await asyncio.sleep(wait_s)
        batch, self._queue = self._unfenced(self._queue), []
        entries, began = [entry for each, _ in batch for entry in each], monotonic()
        try:
            if entries:
                await self.store.commit(entries)
        except Exception as error:
            for _, outcome in batch:
                outcome.set_exception(error)
            return
        self._note(entries)
        for _, outcome in batch:
            outcome.set_result(None)
        # Workers that take turns each wait for two fsyncs. On a slow disk, it pays to let those
        # that have just been answered catch up with those in the queue.
        if self._queue and (took_s := monotonic() - began) > _SLOW_COMMIT_S:
            self._gather_until = monotonic() + min(_GATHER_SHARE * took_s, _GATHER_MAX_S)

    def _unfenced(self, commits: list[_Commit]) -> list[_Commit]:
        """Refuse a former owner's commit here, because the store would refuse the others too."""
        for entries, outcome in commits:
            if any(entry.epoch != self.journals[entry.partition].epoch for entry in entries):
                outcome.set_exception(Fenced("another worker has claimed this data"))
        return [(entries, outcome) for entries, outcome in commits if not outcome.done()]

    def _note(self, entries: Sequence[JournalEntry]) -> None:
        for entry in entries:
            self.journals[entry.partition].append(entry)


class StoreService:
    """Answers the calls of one worker's `HeldStore`."""

    def __init__(self, holder: StoreHolder) -> None:
        self._holder = holder
        self._store = holder.store
        self._nodes: set[int] = set()
        self._has_ended = False
        self._images: dict[int, AsyncGenerator[bytes, None]] = {}  # those that are being read
        self._pages: dict[bytes, list[bytes]] = {}  # of those that are being saved

    def end(self) -> None:
        """Call this when the worker's process has ended."""
        self._has_ended = True
        for node in self._nodes:
            self._holder.end_lease(node)
        self._pages.clear()

    def join(self, node: int, about: bytes) -> None:
        if not self._has_ended:
            self._nodes.add(node)
            self._holder.members[node] = about

    def renew(self, node: int, about: bytes) -> Membership:
        self._check_lease(node)
        self._holder.members[node] = about
        return Membership(self._holder.members, self._holder.owners)

    async def claim_as(self, node: int, partitions: list[int]) -> dict[int, Claim]:
        self._check_lease(node)
        owners = self._holder.owners
        return await self._holder.claim(
            [p for p in partitions if owners.setdefault(p, node) == node]
        )

    def release(self, node: int, partitions: list[int]) -> None:
        for partition in partitions:
            if self._holder.owners.get(partition) == node:
                del self._holder.owners[partition]

    def leave(self, node: int) -> None:
        self._holder.end_lease(node)

    def follow(self, after: Mapping[int, int]) -> dict[int, JournalPage]:
        return {p: self._holder.journals[p].page(seq) for p, seq in after.items()}

    async def commit(self, entries: Sequence[JournalEntry]) -> None:
        await self._holder.commit(entries)

    async def commit_format(self, data_format: int, entries: Sequence[JournalEntry]) -> None:
        await self._holder.commit_format(data_format, entries)

    async def fold(self, epochs: Epochs, rows: Sequence[Row]) -> None:
        async with self._holder.folding:
            await self._store.fold(epochs, rows)

    async def clear(self, epochs: Epochs, space: bytes, limit: int) -> bool:
        async with self._holder.folding:
            return await self._store.clear(epochs, space, limit)

    async def trim(self, epochs: Epochs, through: Mapping[int, int]) -> bool:
        is_done = await self._store.trim(epochs, through)
        for partition, seq in through.items():
            self._holder.journals[partition].trim(seq)
        return is_done

    async def ask_store(self, method: str, *arguments: Any) -> Any:
        return await getattr(self._store, method)(*arguments)

    async def next_image_page(self, reader: int, space: bytes) -> bytes | None:
        if reader not in self._images:
            self._images[reader] = self._store.read_image(space)
        return await anext(self._images[reader], None)

    def forget_image(self, reader: int) -> None:
        self._images.pop(reader, None)  # the event loop closes a generator that nobody holds

    def add_image_page(self, space: bytes, page: bytes) -> None:
        self._pages.setdefault(space, []).append(page)

    async def save_image(self, space: bytes) -> None:
        if not self._has_ended:  # or its pages are gone
            await self._store.save_image(space, self._pages.pop(space, []))

    def _check_lease(self, node: int) -> None:
        if node not in self._holder.members:
            raise Fenced("this node's lease has ended")
