"""The code that PostgreSQL and Redis share, as stores across a network.

**Late calls.** A call that timed out may still arrive, at any later time. Epochs stop a late
commit, because its owner claims again. But a fold is repeated under the same epochs, so a late one
could overwrite newer values. Therefore each fold and clear carries a *turn* number, which rises
after each failure. A partition refuses a turn below the highest that it has seen since its claim.

**A database that goes back in time.** The store counts each node's commits and folds, in the same
transactions. A node sends its own counts with each call, and a store that has fewer refuses the
call. Each renewal also returns the counts of the nodes that committed last, alive or not, and the
next renewal sends them back. The counts are by node because a node's number is never reused. So
new writes to the older state cannot make up for the lost ones, and hide them.
"""

from abc import abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from msgspec.structs import replace

from ._connections import DatabaseUrl, Driver, Pool
from ._contract import (
    FORMAT,
    Claim,
    DumpPage,
    Epochs,
    Fenced,
    Incomplete,
    JournalEntry,
    JournalPage,
    Loss,
    Membership,
    NoStore,
    NotWritten,
    Row,
    SharedStore,
    StoreError,
    describe_gaps,
    half_loaded,
    holds_data,
    outdated,
    too_new,
)

C = TypeVar("C")
T = TypeVar("T")

PAGE_BYTES = 1024 * 1024
LARGE_PAGE_S = 20  # extra time for a page, which may be one huge entry
JOURNAL_GAP = "its journal does not have all the commits that it took"

_NO_NODE = 0
_NODES_REMEMBERED = 128  # twice what a renewal returns, so an older state cannot replace them all
_TIMEOUT_MIN_S = 5
_SLOWEST_BYTES_A_SECOND = 2 * 1024 * 1024

Position = tuple[int, int, int, int]  # a partition, its epoch, the last seq trimmed and committed
Expected = tuple[int, int, int]  # a node, and how many commits and folds the store has confirmed


@dataclass
class _NodeCounts:
    node: int = _NO_NODE
    commits: int = 0  # a commit counts once for each of its entries
    folds: int = 0  # clears count too

    @property
    def expected(self) -> Expected:
        return self.node, self.commits, self.folds


class RemoteStore(SharedStore, Generic[C]):
    def __init__(self, url: DatabaseUrl, driver: Driver[C]) -> None:
        self._url = url
        self._driver = driver
        self._turn = 0
        self._own = _NodeCounts()
        self._seen_commits: dict[int, int] = {}  # by node, with the most recent last
        self._is_open = False
        self._leases = self._changes = self._reads = self._pool(0)

    def __str__(self) -> str:
        return str(self._url)

    async def open(self, migrate: bool = False) -> None:
        await self.close()
        async with self._pool(1) as pool:
            if layout := await self._readable_layout(pool):
                await self._check(pool)
                if (data_format := await self._data_format(pool)) < FORMAT and not migrate:
                    raise outdated(self, data_format)
            await self._set_up(pool, layout)
        self._leases, self._changes, self._reads = self._pool(1), self._pool(3), self._pool(4)
        self._is_open = True

    async def data_format(self) -> int:
        return await self._data_format(self._reads)

    async def open_read_only(self) -> dict[int, Claim]:
        await self.close()
        self._reads = pool = self._pool(1)
        await self._begin_reading(pool)
        await self._check_whole(pool)
        claims = {}
        for partition, epoch, done, last in await self._positions(pool):
            journal: list[bytes] = []
            while done < last:
                if entries := await self._entries(pool, partition, done, last):
                    journal += entries
                    done += len(entries)
                    continue
                # Its owner has folded those entries meanwhile, so the keys show them.
                [trimmed] = [at[2] for at in await self._positions(pool) if at[0] == partition]
                if trimmed <= done:
                    raise self._gap(partition, done + 1)
                journal, done = [], trimmed
            claims[partition] = Claim(epoch, last, journal)
        return claims

    async def close(self) -> None:
        self._is_open, self._own, self._seen_commits = False, _NodeCounts(), {}
        for pool in (self._leases, self._changes, self._reads):
            await pool.close()

    async def join(self, node: int, about: bytes, ttl_ms: int) -> None:
        self._note_commits({})
        self._own = _NodeCounts(node)
        await self._join(node, about, ttl_ms)

    async def renew(self, node: int, about: bytes, ttl_ms: int) -> Membership:
        expected = self._own.expected if self._own.node == node else (node, 0, 0)
        self._note_commits({})
        membership, commits = await self._renew(expected, about, ttl_ms, {**self._seen_commits})
        self._note_commits(commits)
        return membership

    def _note_commits(self, commits: Mapping[int, int]) -> None:
        """Remembers these counts, and this node's own."""
        seen, own = self._seen_commits, self._own
        for node, count in [*commits.items(), *([(own.node, own.commits)] if own.commits else [])]:
            seen[node] = max(count, seen.pop(node, 0))
        for node in [*seen][:-_NODES_REMEMBERED]:
            del seen[node]

    async def accept_loss(self) -> Loss | None:
        async with self._pool(1) as pool:
            if gaps := describe_gaps(await self._find_gaps(pool)):
                await self._record_gap(gaps)
            loss = await self._write_off(pool)
        return loss and replace(loss, missing=gaps or loss.missing)

    async def claim(self, partitions: Iterable[int]) -> dict[int, Claim]:
        return await self.claim_as(_NO_NODE, partitions)

    async def claim_as(self, node: int, partitions: Iterable[int]) -> dict[int, Claim]:
        return await self._recording_gaps(self._claim(node, sorted({*partitions})))

    async def follow(self, after: Mapping[int, int]) -> dict[int, JournalPage]:
        pages = {}
        for partition, _, trimmed, last in await self._positions(self._reads):
            if partition in after:
                done = max(trimmed, after[partition])
                entries = (
                    await self._entries(self._reads, partition, done, last) if done < last else []
                )
                pages[partition] = JournalPage(done, entries, last)
        return pages

    async def commit(self, entries: Sequence[JournalEntry]) -> None:
        own = self._own
        own.commits = await self._commit(own.expected, entries, None)

    async def commit_format(self, data_format: int, entries: Sequence[JournalEntry]) -> None:
        own = self._own
        own.commits = await self._commit(own.expected, entries, data_format)

    async def fold(self, epochs: Epochs, rows: Sequence[Row]) -> None:
        own = self._own
        own.folds = await self._in_turn(lambda turn: self._fold(own.expected, epochs, turn, rows))

    async def clear(self, epochs: Epochs, space: bytes, limit: int) -> bool:
        own = self._own
        own.folds, is_done = await self._in_turn(
            lambda turn: self._clear(own.expected, epochs, turn, space, limit)
        )
        return is_done

    async def _claim(self, node: int, partitions: list[int]) -> dict[int, Claim]:
        claims = {}
        for partition, epoch, trimmed, seq in await self._raise_epochs(node, partitions):
            journal: list[bytes] = []
            try:
                while (done := trimmed + len(journal)) < seq:
                    if not (entries := await self._entries(self._reads, partition, done, seq)):
                        await self.trim({partition: epoch}, {})  # raises if it has a new owner
                        raise self._gap(partition, done + 1)
                    journal += entries
            except NotWritten as error:  # the claim itself was written
                raise error if isinstance(error, Fenced) else StoreError(*error.args) from None
            claims[partition] = Claim(epoch, seq, journal)
        return claims

    @abstractmethod
    async def _layout(self, pool: Pool[C]) -> int:
        """Returns the number of the layout, or 0 if there is no store yet."""

    @abstractmethod
    async def _data_format(self, pool: Pool[C]) -> int: ...

    @abstractmethod
    async def _is_loading(self, pool: Pool[C]) -> bool: ...

    @abstractmethod
    async def _set_up(self, pool: Pool[C], layout: int) -> None:
        """Creates the current layout, or changes an older one to it."""

    async def _begin_reading(self, pool: Pool[C]) -> None:
        """Prepares a pool of one connection that will only read, maybe from an older layout."""

    @abstractmethod
    async def _join(self, node: int, about: bytes, ttl_ms: int) -> None: ...

    @abstractmethod
    async def _renew(
        self, expected: Expected, about: bytes, ttl_ms: int, seen: Mapping[int, int]
    ) -> tuple[Membership, dict[int, int]]:
        """Records a loss if `seen` has commits that the store lacks.

        It also returns the counts of the 64 nodes that committed last."""

    @abstractmethod
    async def _commit(
        self, expected: Expected, entries: Sequence[JournalEntry], data_format: int | None
    ) -> int:
        """Also sets the data format, if one is given. Returns the node's count of commits."""

    @abstractmethod
    async def _fold(
        self, expected: Expected, epochs: Epochs, turn: int, rows: Sequence[Row]
    ) -> int:
        """Returns the node's count of folds."""

    @abstractmethod
    async def _clear(
        self, expected: Expected, epochs: Epochs, turn: int, space: bytes, limit: int
    ) -> tuple[int, bool]:
        """Returns the node's count of folds, and whether the space is empty."""

    @abstractmethod
    async def _find_gaps(self, pool: Pool[C]) -> list[str]:
        """Counts all keys and entries, and describes those that are missing."""

    @abstractmethod
    async def _recorded_loss(self, pool: Pool[C]) -> Loss | None: ...

    @abstractmethod
    async def _write_off(self, pool: Pool[C]) -> Loss | None:
        """If a loss is recorded, corrects the counts to fit the data, and returns the loss."""

    @abstractmethod
    async def _record_gap(self, missing: str) -> None:
        """Records a gap in the store, unless one is recorded already."""

    @abstractmethod
    async def _positions(self, pool: Pool[C]) -> list[Position]: ...

    @abstractmethod
    async def _raise_epochs(self, node: int, partitions: list[int]) -> Iterable[Position]: ...

    @abstractmethod
    async def _entries(self, pool: Pool[C], partition: int, after: int, last: int) -> list[bytes]:
        """Returns a page of consecutive entries, which is empty if the first is missing."""

    async def _journal_pages(
        self, pool: Pool[C], positions: Iterable[Position]
    ) -> AsyncIterator[DumpPage]:
        for partition, _, done, last in positions:
            while done < last:
                if not (entries := await self._entries(pool, partition, done, last)):
                    raise self._gap(partition, done + 1)
                yield DumpPage(
                    journal=[(partition, *each) for each in enumerate(entries, done + 1)]
                )
                done += len(entries)

    async def _in_turn(self, change: Callable[[int], Awaitable[T]]) -> T:
        try:
            return await self._recording_gaps(change(self._turn))
        except BaseException:
            self._turn += 1
            raise

    async def _recording_gaps(self, call: Awaitable[T]) -> T:
        """Records a gap that the call finds, so that every node learns of it."""
        try:
            return await call
        except Incomplete as error:
            if self._is_open:
                with suppress(StoreError):  # a later call will find the gap again
                    await self._record_gap(error.missing)
            raise

    async def _readable_layout(self, pool: Pool[C]) -> int:
        if (layout := await self._layout(pool)) > FORMAT:
            raise too_new(self, layout)
        return layout

    async def _check(self, pool: Pool[C]) -> None:
        """Refuses a store that is missing, too new or half loaded."""
        if not await self._readable_layout(pool):
            raise refusal(self, "absent")
        if await self._is_loading(pool):
            raise refusal(self, "half loaded")

    async def _check_whole(self, pool: Pool[C]) -> None:
        """Does `_check`, and also refuses a store that has lost data."""
        await self._check(pool)
        gaps, loss = describe_gaps(await self._find_gaps(pool)), await self._recorded_loss(pool)
        if gaps:
            loss = replace(loss or Loss(), missing=gaps)
        if loss is not None:
            raise Incomplete(self, loss.describe(in_detail=True))

    def _pool(self, size: int) -> Pool[C]:
        return Pool(self._driver, self, size, max(_TIMEOUT_MIN_S, 2 * self.patience_s))

    def _any_pool(self) -> AbstractAsyncContextManager[Pool[C]]:
        return nullcontext(self._reads) if self._is_open else self._pool(1)

    def _check_closed(self) -> None:
        if self._is_open:
            raise refusal(self, "in use")

    def _gap(self, partition: int, seq: int) -> Incomplete:
        return Incomplete(self, f"entry {seq} of partition {partition} is gone from its journal")


def sending_s(entries: Sequence[JournalEntry]) -> float:
    """Returns the extra time that a commit of this size may take."""
    return sum(len(entry.effects) for entry in entries) / _SLOWEST_BYTES_A_SECOND


def loss_of(commits: int, after_ms: int | None, missing: str | None) -> Loss | None:
    return Loss(commits, after_ms, missing) if commits or missing else None


def refusal(store: object, reason: str) -> StoreError:
    """Returns the error for a reason that our PostgreSQL routines or our Redis script give."""
    return {
        "fenced": Fenced("another server has claimed this data"),
        "lapsed": Fenced("this node's lease has ended"),
        "rewound": Fenced(f"{store} has gone back in time, and lacks changes that this node made"),
        "late": NotWritten("a later change has overtaken this one"),
        "in use": StoreError(f"a server is using {store}; stop all nodes, and wait out the lease"),
        "holds data": holds_data(store),
        "half loaded": half_loaded(store),
        "overtaken": StoreError(f"another restore to {store} has begun; let that one finish"),
        "absent": NoStore(f"{store} holds no Rankwire data; check the URL"),
        "journal": Incomplete(store, JOURNAL_GAP),
        "spaces": Incomplete(store, "its list of what it holds is gone, or a part of that"),
        "unpinned": StoreError(f"the backup of {store} stood still for too long; run it again"),
    }[reason]
