"""What the stores across a network have in common.

A call that was given up may still arrive, any time later. Epochs stop a late commit, because its
owner claims again. A fold is simply repeated under the same epochs, so a late one could put old
values over new. Therefore folds and clears carry a *turn*, which rises whenever one is given up,
and a partition refuses any turn below the highest that it has seen since it was claimed.
"""

from abc import abstractmethod
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import contextmanager, suppress
from typing import Generic, TypeVar

from msgspec.structs import replace

from ._contract import (
    FORMAT,
    Claim,
    Entry,
    Epochs,
    Fenced,
    Incomplete,
    Loss,
    NoStore,
    NotWritten,
    Page,
    Row,
    StoreError,
    describe_gaps,
    half_loaded,
    holds_data,
    outdated,
    too_new,
)
from ._pool import Driver, Pool
from ._progress import NOBODY, Expected, Progress
from ._shared import Roster, SharedStore
from ._url import Url

C = TypeVar("C")
T = TypeVar("T")

PAGE_BYTES = 1024 * 1024
LARGE_PAGE_S = 20  # more time for a page that may be one huge entry
JOURNAL_GAP = "its journal does not have all the commits that it took"

_TIMEOUT_MIN_S = 5
_SLOWEST_BYTES_A_SECOND = 2 * 1024 * 1024

Position = tuple[int, int, int, int]  # a partition, its epoch, the last seq trimmed and committed


class RemoteStore(SharedStore, Generic[C]):
    def __init__(self, url: Url, driver: Driver[C]) -> None:
        self._url = url
        self._driver = driver
        self._turn = 0
        self._progress = Progress()
        self._is_open = False
        self._leases = self._changes = self._reads = self._pool(1)
        self._leases.close()

    def __str__(self) -> str:
        return str(self._url)

    async def open(self, migrate: bool = False) -> None:
        await self.close()
        with self._own_pool() as pool:
            if version := await self._readable_format(pool):
                await self._check(pool)
                if (data_format := await self._data_format(pool)) < FORMAT and not migrate:
                    raise outdated(self, data_format)
            await self._set_up(pool, version)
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
        self._is_open, self._progress = False, Progress()
        for pool in (self._leases, self._changes, self._reads):
            pool.close()

    async def join(self, node: int, about: bytes, ttl_ms: int) -> None:
        self._progress.begin(node)
        await self._join(node, about, ttl_ms)

    async def renew(self, node: int, about: bytes, ttl_ms: int) -> Roster:
        progress = self._progress
        expected = progress.own.expected if progress.own.node == node else (node, 0, 0)
        roster, commits = await self._renew(expected, about, ttl_ms, progress.seen())
        progress.note(commits)
        return roster

    async def accept_loss(self) -> Loss | None:
        with self._own_pool() as pool:
            if gaps := describe_gaps(await self._find_gaps(pool)):
                await self._record_gap(gaps)
            loss = await self._write_off(pool)
        return loss and replace(loss, missing=gaps or loss.missing)

    async def claim(self, partitions: Iterable[int]) -> dict[int, Claim]:
        return await self.claim_as(NOBODY, partitions)

    async def claim_as(self, node: int, partitions: Iterable[int]) -> dict[int, Claim]:
        return await self._recording_gaps(self._claim(node, sorted({*partitions})))

    async def commit(self, entries: Sequence[Entry]) -> None:
        own = self._progress.own
        own.commits = await self._commit(own.expected, entries, None)

    async def commit_format(self, data_format: int, entries: Sequence[Entry]) -> None:
        own = self._progress.own
        own.commits = await self._commit(own.expected, entries, data_format)

    async def fold(self, epochs: Epochs, rows: Sequence[Row]) -> None:
        own = self._progress.own
        own.folds = await self._in_turn(lambda turn: self._fold(own.expected, epochs, turn, rows))

    async def clear(self, epochs: Epochs, space: bytes, limit: int) -> bool:
        own = self._progress.own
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
                        await self.trim({partition: epoch}, {})  # unless a later owner took them
                        raise self._gap(partition, done + 1)
                    journal += entries
            except NotWritten as error:  # but the claim was
                raise error if isinstance(error, Fenced) else StoreError(*error.args) from None
            claims[partition] = Claim(epoch, seq, journal)
        return claims

    @abstractmethod
    async def _format(self, pool: Pool[C]) -> int:
        """0 if there is no store yet."""

    @abstractmethod
    async def _data_format(self, pool: Pool[C]) -> int: ...

    @abstractmethod
    async def _is_loading(self, pool: Pool[C]) -> bool: ...

    @abstractmethod
    async def _set_up(self, pool: Pool[C], version: int) -> None:
        """Bring it to `FORMAT`, from a format that is no newer."""

    async def _begin_reading(self, pool: Pool[C]) -> None:
        """Make ready a pool of one that will only read, perhaps an older format."""

    @abstractmethod
    async def _join(self, node: int, about: bytes, ttl_ms: int) -> None: ...

    @abstractmethod
    async def _renew(
        self, expected: Expected, about: bytes, ttl_ms: int, seen: Mapping[int, int]
    ) -> tuple[Roster, dict[int, int]]:
        """Records any commits that were `seen` and are not there.

        Also returns the counts of the 64 nodes that have committed last."""

    @abstractmethod
    async def _commit(
        self, expected: Expected, entries: Sequence[Entry], data_format: int | None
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
        """Counts everything."""

    @abstractmethod
    async def _recorded_loss(self, pool: Pool[C]) -> Loss | None: ...

    @abstractmethod
    async def _write_off(self, pool: Pool[C]) -> Loss | None:
        """Makes the counts fit what is there, if a loss is on record. Returns that."""

    @abstractmethod
    async def _record_gap(self, missing: str) -> None:
        """Unless one is on record."""

    @abstractmethod
    async def _positions(self, pool: Pool[C]) -> list[Position]: ...

    @abstractmethod
    async def _raise_epochs(self, node: int, partitions: list[int]) -> Iterable[Position]: ...

    @abstractmethod
    async def _entries(self, pool: Pool[C], partition: int, after: int, last: int) -> list[bytes]:
        """A page of consecutive entries. Empty if the first is missing."""

    async def _journal_pages(
        self, pool: Pool[C], positions: Iterable[Position]
    ) -> AsyncIterator[Page]:
        for partition, _, done, last in positions:
            while done < last:
                if not (entries := await self._entries(pool, partition, done, last)):
                    raise self._gap(partition, done + 1)
                yield Page(journal=[(partition, *each) for each in enumerate(entries, done + 1)])
                done += len(entries)

    async def _in_turn(self, change: Callable[[int], Awaitable[T]]) -> T:
        try:
            return await self._recording_gaps(change(self._turn))
        except BaseException:
            self._turn += 1
            raise

    async def _recording_gaps(self, call: Awaitable[T]) -> T:
        """What one node finds missing is so for all. If the record fails, it is found again."""
        try:
            return await call
        except Incomplete as error:
            if self._is_open:
                with suppress(StoreError):
                    await self._record_gap(error.missing)
            raise

    async def _readable_format(self, pool: Pool[C]) -> int:
        if (version := await self._format(pool)) > FORMAT:
            raise too_new(self, version)
        return version

    async def _check(self, pool: Pool[C]) -> None:
        """Refuses a store that is missing, too new or half loaded."""
        if not await self._readable_format(pool):
            raise refusal(self, "absent")
        if await self._is_loading(pool):
            raise refusal(self, "half loaded")

    async def _check_whole(self, pool: Pool[C]) -> None:
        """Also refuses one that lacks anything."""
        await self._check(pool)
        gaps, loss = describe_gaps(await self._find_gaps(pool)), await self._recorded_loss(pool)
        if gaps:
            loss = replace(loss or Loss(), missing=gaps)
        if loss is not None:
            raise Incomplete(self, loss.describe(in_detail=True))

    def _pool(self, size: int) -> Pool[C]:
        return Pool(self._driver, self, size, max(_TIMEOUT_MIN_S, 2 * self.patience_s))

    @contextmanager
    def _own_pool(self) -> Iterator[Pool[C]]:
        """One connection, whether or not the store is open."""
        pool = self._pool(1)
        try:
            yield pool
        finally:
            pool.close()

    @contextmanager
    def _any_pool(self) -> Iterator[Pool[C]]:
        if self._is_open:
            yield self._reads
        else:
            with self._own_pool() as pool:
                yield pool

    def _check_closed(self) -> None:
        if self._is_open:
            raise refusal(self, "in use")

    def _gap(self, partition: int, seq: int) -> Incomplete:
        return Incomplete(self, f"entry {seq} of partition {partition} is gone from its journal")


def sending_s(entries: Sequence[Entry]) -> float:
    """How much longer a large commit may take."""
    return sum(len(entry.effects) for entry in entries) / _SLOWEST_BYTES_A_SECOND


def loss_of(commits: int, after_ms: int | None, missing: str | None) -> Loss | None:
    return Loss(commits, after_ms, missing) if commits or missing else None


def refusal(store: object, reason: str) -> StoreError:
    """The error for a reason that one of our procedures or scripts gives."""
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
