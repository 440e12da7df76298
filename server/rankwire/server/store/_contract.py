"""What Rankwire asks of a database.

A store holds two things. The *journal* is, for each partition, a numbered run of opaque entries:
appending to it is what makes a write durable. The *keys* are byte strings in order, within named
*spaces*; the owner of a partition folds its journal into them later, and then trims the journal.

Each partition has an *epoch*, which `claim` raises. Every change names the epoch that it expects,
so an owner that has been replaced can change nothing. A store knows nothing about ranking.

A store that lasts keeps count of what it is given, apart from the data itself. So keys and entries
that have gone in some other way, such as eviction, are known to be missing.

`dump` and `load` carry all of this from one store to another, or to a backup file and back.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import ClassVar, NamedTuple

from msgspec import Struct

FORMAT = 2  # of everything stored: tables, keys, values, journal entries and backups
PARTITIONS = 64  # part of the format

_GAPS_NAMED = 100

Epochs = Mapping[int, int]
Row = tuple[bytes, bytes, bytes | None]  # space, key, and a value, or None to delete


class StoreError(Exception):
    """The store failed. A change that fails this way may or may not have happened."""


class NotWritten(StoreError):
    """The change did not happen, and never will: the disk is full, for example."""


class Fenced(NotWritten):
    """The partition has another owner."""


class NoStore(StoreError):
    """Rankwire has never stored anything there."""


class Unusable(StoreError):
    """The store can be reached, but this server must not use what it holds."""


class Outdated(Unusable):
    """The store is in an older format. It can be read, and `open(migrate=True)` opens it."""


class Damaged(Unusable):
    """What is stored is not what was written."""


class Incomplete(Damaged):
    """Some of what was written is gone. The rest is sound, and can be used after `accept_loss`."""

    def __init__(self, store: object, missing: str) -> None:
        super().__init__(f"{store} is damaged: {missing}. {Loss.REMEDY}")
        self.missing = missing


class Loss(Struct, frozen=True):
    """What a store is known to lack."""

    REMEDY: ClassVar[str] = (
        "Bring the data back, or go on without it: `rankwire call store.accept_loss`"
    )

    commits: int = 0  # that nodes have seen in it
    after_ms: int | None = None  # all those were made later, by the database's clock
    missing: str | None = None  # the gaps that were found in the rest; may name any tenant

    def describe(self, in_detail: bool) -> str:
        """Without detail, it can be told to anyone."""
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


class Entry(NamedTuple):
    partition: int
    epoch: int
    seq: int
    effects: bytes


class Claim(NamedTuple):
    epoch: int
    seq: int  # of the last entry ever committed; the first is 1
    journal: list[bytes]  # the entries not yet trimmed, oldest first


class Page(NamedTuple):
    """A bounded part of a dump. The first page gives the data format of the whole dump."""

    partitions: Sequence[tuple[int, int, int]] = ()  # id, epoch, and the last seq trimmed
    journal: Sequence[tuple[int, int, bytes]] = ()  # partition, seq, effects; oldest first
    keys: Sequence[tuple[bytes, bytes, bytes]] = ()  # space, key, value
    format: int = FORMAT


class Store(ABC):
    """A place for Rankwire's data. Its methods are for Rankwire alone, and may change."""

    @abstractmethod
    async def open(self, migrate: bool = False) -> None:
        """Creates the tables, or checks them.

        It refuses a store in another format, damage that is cheap to find, and what is left of a
        `load` that was cut short. A refusal changes nothing.

        With `migrate`, it takes an older store too, unless that is in use. It changes the layout
        in one transaction, and leaves the rows to `commit_format`.
        """

    @abstractmethod
    async def open_read_only(self) -> dict[int, Claim]:
        """Open it for `get` and `range` alone, and return each partition's journal as it is.

        Refuses a store that lacks anything, and counts all keys to know that.
        Changes nothing, and does not hold up an owner, whose later commits may show in the keys.
        """

    @abstractmethod
    async def data_format(self) -> int:
        """Returns the format of the rows, which may be older than the layout. Open it first."""

    @abstractmethod
    async def commit_format(self, data_format: int, entries: Sequence[Entry]) -> None:
        """Does a `commit` and sets the data format, in one transaction."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def claim(self, partitions: Iterable[int]) -> dict[int, Claim]:
        """Raise each partition's epoch. That also settles any commit whose outcome was unknown."""

    @abstractmethod
    async def commit(self, entries: Sequence[Entry]) -> None:
        """Append one entry to each of some partitions, all or none, and return once it is durable.

        Raises `Fenced` unless each has its partition's epoch and the next `seq`.
        """

    @abstractmethod
    async def fold(self, epochs: Epochs, rows: Sequence[Row]) -> None:
        """Put and delete distinct keys. Need not be atomic: the journal can do it again.

        A fold or a clear that has raised never takes effect after a later one.
        """

    @abstractmethod
    async def clear(self, epochs: Epochs, space: bytes, limit: int) -> bool:
        """Delete up to `limit` of a space's keys. True once there are none left."""

    @abstractmethod
    async def trim(self, epochs: Epochs, through: Mapping[int, int]) -> bool:
        """Drop a bounded number of the oldest entries, up to each partition's `seq` in `through`.

        True once there are none left. A trim never outlives a fold that came before it.
        """

    async def scrub(self) -> bool:
        """Destroy what copies are left of deleted and trimmed data. False to be asked again."""
        return True

    @abstractmethod
    async def get(self, keys: Sequence[tuple[bytes, bytes]]) -> list[bytes | None]:
        """The folded value of each (space, key)."""

    @abstractmethod
    async def range(
        self, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes]:
        """The first `limit` folded keys of a space in [start, end), in order, with their values."""

    async def verify(self, spaces: Sequence[bytes], limit: int | None) -> None:  # noqa: B027
        """Raise `Incomplete` if a space lacks keys. Counts no more than `limit` of each.

        A store whose reads notice that by themselves has nothing to do here.
        """

    async def accept_loss(self) -> Loss | None:
        """Count everything, and take what is there for the whole. Returns what was lacking."""
        return None

    @abstractmethod
    def dump(self) -> AsyncGenerator[Page, None]:
        """All that the store holds at one moment, the partitions first. It verifies all of it.

        Needs no `open`, changes nothing, and does not hold up an owner.
        """

    @abstractmethod
    async def load(self, pages: AsyncIterable[Page]) -> None:
        """Fill the store from a dump, durably. No partition's epoch goes down.

        Needs no `open`. Refuses, untouched, a store that is in use or has keys or entries. If it is
        cut short, the store refuses all but another `load`, which starts afresh.
        """


def holds_data(store: object) -> StoreError:
    return StoreError(
        f"{store} already holds data, and was not changed; "
        "restore to a new store, or move this one aside first"
    )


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


class Fence:
    """Epochs and positions, for a store that only one process can have open."""

    def __init__(self) -> None:
        self.epochs: dict[int, int] = {}
        self.seqs: dict[int, int] = {}

    def check(self, epochs: Epochs) -> None:
        if not epochs.items() <= self.epochs.items():
            raise Fenced("another server has claimed this data")

    def check_entries(self, entries: Sequence[Entry]) -> None:
        for partition, epoch, seq, _ in entries:
            if epoch != self.epochs.get(partition) or seq != self.seqs[partition] + 1:
                raise Fenced("another server has claimed this data")

    def advance(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self.seqs[entry.partition] = entry.seq
