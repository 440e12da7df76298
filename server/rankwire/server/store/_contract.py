"""What Rankwire asks of a database.

A store holds two things. The *journal* is a numbered list of entries for each partition, and a
write is durable once its entry is there. The *keys* are sorted byte strings in named *spaces*.
Later, the owner of a partition *folds* its entries into the keys, and then *trims* the journal.

Each partition has an *epoch*, which `claim` raises. Every change names the epoch that it expects,
so an owner that has been replaced can change nothing. A store knows nothing about ranking.

A durable store also counts its keys and entries. So it notices when some disappear, for example
because Redis has evicted them.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import ClassVar, NamedTuple

from msgspec import Struct

FORMAT = 2  # of everything stored: tables, keys, values, journal entries and backups
PARTITIONS = 64  # changing this changes the format
DUMP_ROWS_MAX = 8192  # in one page of a dump

_GAPS_NAMED = 100

Epochs = Mapping[int, int]
Row = tuple[bytes, bytes, bytes | None]  # space, key, and a value, or None to delete


class StoreError(Exception):
    """The store failed. A change that fails this way may or may not have happened."""


class NotWritten(StoreError):
    """The change did not happen, and never will: the disk is full, for example."""


class Fenced(NotWritten):
    """A partition has another owner, and was not changed. Other partitions may have been."""


class NoStore(StoreError):
    """Rankwire has never stored anything at this address."""


class Unusable(StoreError):
    """The store can be reached, but this server must not use what it holds."""


class Outdated(Unusable):
    """The store is in an older format. It can be read, and `open(migrate=True)` opens it."""


class Damaged(Unusable):
    """What is stored is not what was written."""


class Incomplete(Damaged):
    """Some of the data is gone. The rest is correct, and can be used after `accept_loss`."""

    def __init__(self, store: object, missing: str) -> None:
        super().__init__(f"{store} is damaged: {missing}. {Loss.REMEDY}")
        self.missing = missing


class Loss(Struct, frozen=True):
    """Describes the data that a store is known to have lost."""

    REMEDY: ClassVar[str] = (
        "Bring the data back, or go on without it: `rankwire call store.accept_loss`"
    )

    commits: int = 0  # how many commits nodes have seen that the store no longer has
    after_ms: int | None = None  # they were all made after this time, by the database's clock
    missing: str | None = None  # describes other gaps in the data, and may name any tenant

    def describe(self, in_detail: bool) -> str:
        """Without detail, the text names no tenant, so any caller may see it."""
        parts = []
        if self.commits:
            commits = f"{self.commits:,} acknowledged commit{'s' * (self.commits > 1)}"
            parts.append(f"it has gone back in time, and lacks at least {commits}")
            if self.after_ms is not None:
                after = datetime.fromtimestamp(self.after_ms // 1000, UTC)
                parts[0] += f" made after {after:%Y-%m-%dT%H:%M:%SZ}"
        if self.missing is not None:
            parts.append(self.missing if in_detail else "some of its keys are gone")
        return "; and ".join(parts)


class JournalEntry(NamedTuple):
    partition: int
    epoch: int
    seq: int
    effects: bytes


class Claim(NamedTuple):
    epoch: int
    seq: int  # of the last entry ever committed; the first is 1
    journal: list[bytes]  # the entries not yet trimmed, oldest first


class JournalPage(NamedTuple):
    """Consecutive entries of one partition, for a node that does not own it."""

    after: int  # the seq before the first entry
    entries: list[bytes]
    last: int  # the seq of the last entry committed, which a later page may hold


class DumpPage(NamedTuple):
    """One part of a dump. The first page gives the data format of the whole dump."""

    partitions: Sequence[tuple[int, int, int]] = ()  # id, epoch, and the last seq trimmed
    journal: Sequence[tuple[int, int, bytes]] = ()  # partition, seq, effects; oldest first
    keys: Sequence[tuple[bytes, bytes, bytes]] = ()  # space, key, value
    format: int = FORMAT


class Membership(NamedTuple):
    """The nodes of a cluster at one moment. A node whose lease has ended is not listed."""

    members: dict[int, bytes]  # what each node says about itself
    owners: dict[int, int]  # the node that owns each partition
    loss: Loss | None = None


class UnsafeSetting(NamedTuple):
    """A setting of the database under which a commit can be lost."""

    risk: str
    commands: list[str]  # running these corrects the setting


class Store(ABC):
    """A place for Rankwire's data. As text, it is its address without any password."""

    @abstractmethod
    async def open(self, migrate: bool = False) -> None:
        """Creates the tables, or checks them. A refusal changes nothing.

        It refuses another format, damage that is cheap to find, and an unfinished `load`. With
        `migrate`, it accepts an older format unless a server is using the store. It then changes
        the layout in one transaction, and leaves the rows to `commit_format`.
        """

    @abstractmethod
    async def open_read_only(self) -> dict[int, Claim]:
        """Opens the store for reads, and returns each journal. It refuses an incomplete store.

        It counts all keys to know that. A server may be running, and reads may show its commits.
        """

    @abstractmethod
    async def data_format(self) -> int:
        """Returns the format of an open store's rows, which may be older than its layout."""

    @abstractmethod
    async def commit_format(self, data_format: int, entries: Sequence[JournalEntry]) -> None:
        """Does a `commit` and sets the data format. A later claim finds all of that, or none."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def claim(self, partitions: Iterable[int]) -> dict[int, Claim]:
        """Raises each partition's epoch. After that, no earlier commit can still arrive."""

    @abstractmethod
    async def commit(self, entries: Sequence[JournalEntry]) -> None:
        """Appends one entry to each of some partitions, and makes that durable.

        It raises `Fenced` unless each entry has its partition's epoch and the next `seq`. An entry
        is written whole or not at all. If the call raises `Fenced` or a plain `StoreError`, some
        of the entries may have been written without the others.
        """

    @abstractmethod
    async def fold(self, epochs: Epochs, rows: Sequence[Row]) -> None:
        """Puts and deletes distinct keys. It need not be atomic, because it can be repeated.

        Folds and clears come one at a time. One that has raised never takes effect after a later
        one has succeeded.
        """

    @abstractmethod
    async def clear(self, epochs: Epochs, space: bytes, limit: int) -> bool:
        """Deletes up to `limit` keys of a space. Returns True once none are left."""

    @abstractmethod
    async def trim(self, epochs: Epochs, through: Mapping[int, int]) -> bool:
        """Drops some old entries, up to each `seq` in `through`. Returns True once all are gone.

        A crash never keeps a trim and loses a fold that came before it.
        """

    async def scrub(self) -> bool:
        """Destroys leftover copies of deleted data. Returns False if it must be called again."""
        return True

    @abstractmethod
    async def get(self, keys: Sequence[tuple[bytes, bytes]]) -> list[bytes | None]:
        """Returns the folded value of each (space, key)."""

    @abstractmethod
    async def range(
        self, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes]:
        """Returns the first `limit` folded keys in [start, end), in order, with their values."""

    async def save_image(self, space: bytes, pages: Iterable[bytes]) -> None:  # noqa: B027
        """Keeps an *image*: a copy of a space's folded keys, in a form that loads quickly.

        The store drops it before any key of the space changes, and leaves it out of a dump. A store
        need not keep images at all. It may take the pages in another thread.
        """

    async def read_image(self, space: bytes) -> AsyncGenerator[bytes, None]:
        """Yields all the pages of an image, or none if there is no whole one."""
        return
        yield

    async def verify(self, spaces: Sequence[bytes], limit: int | None) -> None:  # noqa: B027
        """Raises `Incomplete` if a space has lost keys. It counts up to `limit` keys of each.

        A store whose reads notice lost keys by themselves does nothing here.
        """

    async def accept_loss(self) -> Loss | None:
        """Counts everything again, and treats what is left as complete. Returns what was lost."""
        return None

    @abstractmethod
    def dump(self) -> AsyncGenerator[DumpPage, None]:
        """Yields and verifies all the data as it is at one moment. The partitions come first.

        It needs no `open`, changes nothing, and does not delay a running server.
        """

    @abstractmethod
    async def load(self, pages: AsyncIterable[DumpPage]) -> None:
        """Fills an empty store from a dump, durably. It needs no `open`, and lowers no epoch.

        It refuses a store that is in use or holds data, and then changes nothing. If it is
        interrupted, the store accepts only another `load`, which starts from the beginning.
        """


class SharedStore(Store):
    """A database that several nodes use at once. A node is a 63-bit number that is never reused.

    A node holds one *lease*, which runs by the database's clock. A partition has at most one owner,
    and is free again when that owner's lease ends. A lease only decides who may raise an epoch.
    The epoch keeps a former owner out, because each change checks it in its own transaction.

    A node that freezes during a call must not delay the others for longer than its lease. Every
    call returns or raises `StoreError` in a limited time, whatever the network does.

    The database may go back in time, or evict keys, while nodes run. It then refuses each call that
    would use the wrong state. It records the loss, and `renew` reports that until `accept_loss`.
    """

    patience_s: float = 4  # how long a stalled client may keep locks; set it before `open`
    leases_expire: ClassVar[bool] = True  # False if the store sees a node's process end instead

    @abstractmethod
    async def unsafe_settings(self) -> list[UnsafeSetting]:
        """Reads the database's settings. It needs no `open`."""

    @abstractmethod
    async def patrol(self, after: bytes) -> bytes:
        """Checks one small part of the store, and raises `Incomplete` if data is missing there.

        Pass b"" first, and then what the last call returned. It returns b"" after the last part.
        """

    @abstractmethod
    async def join(self, node: int, about: bytes, ttl_ms: int) -> None:
        """Begins a lease. From now on, the changes made through this object count for that node."""

    @abstractmethod
    async def renew(self, node: int, about: bytes, ttl_ms: int) -> Membership:
        """Makes the lease last `ttl_ms` from now. It never waits behind a commit, fold or read.

        It raises `Fenced` for good if the lease has ended, or if a change by the node is lost.
        """

    @abstractmethod
    async def claim_as(self, node: int, partitions: Iterable[int]) -> dict[int, Claim]:
        """Claims for the node each of the partitions that is free or already its own.

        It raises `Fenced` if the node's lease has ended.
        """

    @abstractmethod
    async def follow(self, after: Mapping[int, int]) -> dict[int, JournalPage]:
        """Returns the next entries of each partition after a `seq`, and changes nothing.

        If some of those have been trimmed, the page starts at the oldest entry that is left. It
        holds no entry that a failover could take back, so it may be empty although `last` is later.
        """

    @abstractmethod
    async def release(self, node: int, partitions: Iterable[int]) -> None:
        """Frees each of the partitions that the node owns."""

    @abstractmethod
    async def leave(self, node: int) -> None:
        """Ends the lease now. It may have ended already."""


def holds_data(store: object) -> StoreError:
    return StoreError(
        f"{store} already holds data, and was not changed; "
        "restore to a new store, or move this one aside first"
    )


def in_use(store: object) -> StoreError:
    return StoreError(f"a server is using {store}; stop all nodes, and wait out the lease")


def half_loaded(store: object) -> StoreError:
    return Unusable(f"a restore to {store} has not finished; run `rankwire restore` again")


def too_new(source: object, version: int) -> StoreError:
    return Unusable(
        f"{source} is in format {version}, and this Rankwire reads up to format {FORMAT}; "
        "upgrade Rankwire. Nothing was changed"
    )


def outdated(store: object, version: int) -> StoreError:
    return Outdated(f"{store} is in format {version}; start a server on it, which upgrades it")


def keys_gone(space: bytes, found: int | None = None, stored: int | None = None) -> str:
    name = space.replace(b"\0", b"/").decode(errors="replace")
    if found is None or stored is None or found > stored:
        return f"the keys of {name!r} are not those that were stored"
    return f"{stored - found:,} of the {stored:,} keys of {name!r} are gone"


def describe_gaps(gaps: Sequence[str]) -> str | None:
    more = [f"and {len(gaps) - _GAPS_NAMED:,} more gaps"] * (len(gaps) > _GAPS_NAMED)
    return "; ".join([*gaps[:_GAPS_NAMED], *more]) or None


class LocalFence:
    """Checks epochs and entry numbers in memory, for a store that only one process can open."""

    def __init__(self) -> None:
        self.epochs: dict[int, int] = {}
        self.seqs: dict[int, int] = {}

    def check(self, epochs: Epochs) -> None:
        if not epochs.items() <= self.epochs.items():
            raise Fenced("another server has claimed this data")

    def check_entries(self, entries: Sequence[JournalEntry]) -> None:
        for partition, epoch, seq, _ in entries:
            if epoch != self.epochs.get(partition) or seq != self.seqs[partition] + 1:
                raise Fenced("another server has claimed this data")

    def advance(self, entries: Sequence[JournalEntry]) -> None:
        for entry in entries:
            self.seqs[entry.partition] = entry.seq
