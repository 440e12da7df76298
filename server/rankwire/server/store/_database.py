"""The few operations from which `rules/` builds a whole store. They know no rule of Rankwire.

A database has one or more *shards*. A shard is what one transaction can change. It holds:

- *cells*: short ASCII texts, each under a kind and a name. An absent cell counts as the number 0;
- *journals*: a numbered list of entries for each of some partitions;
- *keys*: sorted byte strings in spaces, with a separate count of each space's keys.

The only change is a `Write`: check some cells, and if they pass, make some changes, all or none.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

from msgspec import Struct

from ._contract import Row, UnsafeSetting

LOCKS = 256  # a lock is a number below this
PAGE_BYTES = 1024 * 1024
LARGE_PAGE_S = 20  # extra time for a page, which may be one huge entry
UPKEEP_S = 600  # the time limit for work that grows with the data

# Three kinds of cell describe the journals. Each is named by a partition, and holds a `seq`.
LAST = "last"  # set by each write that appends, so a database may number the entries by it
OLDEST, NEWEST = "oldest", "newest"  # not stored: `read` gives them for each journal with entries

_SLOWEST_BYTES_A_SECOND = 2 * 1024 * 1024

Checks = Mapping[str, Mapping[str, tuple[int, int]]]  # by kind and name: the least and the most
CellChanges = Mapping[str, Mapping[str, str | None]]  # by kind and name; None deletes
StoredRow = tuple[bytes, bytes, bytes]  # space, key, value


class Write(Struct, frozen=True):
    """One transaction. The fields take effect in this order.

    A database that runs transactions side by side takes the locks, in rising order, and holds them
    until the end. The checks then see all that was committed before.
    """

    shard: int = 0
    shared_locks: Sequence[int] = ()  # sorted, and lower than all of `locks`
    locks: Sequence[int] = ()  # sorted
    checks: Checks = {}
    drops: Mapping[int, int] = {}  # deletes each partition's entries up to a seq
    entries: Sequence[tuple[int, int, bytes]] = ()  # appends: partition, seq, effects
    rows: Sequence[Row] = ()  # distinct keys
    cells: CellChanges = {}
    add: tuple[str, str, int] | None = None  # a kind, a name, and a number to add to that cell
    is_new_data: bool = False  # a full database should refuse these first, and take the others
    may_be_lost: bool = False  # it need not wait for replicas

    @property
    def sending_s(self) -> float:
        """The extra time that a write of this size may take."""
        size_bytes = sum(len(effects) for _, _, effects in self.entries)
        return size_bytes / _SLOWEST_BYTES_A_SECOND + LARGE_PAGE_S * (
            self.is_new_data and bool(self.rows)
        )


class Lookup(NamedTuple):
    shard: int
    checks: Checks
    keys: Sequence[tuple[bytes, bytes]]  # space and key


class Cells(Struct, frozen=True):
    """Some kinds of a shard's cells, as they were at one moment."""

    now_ms: int  # by the database's clock
    texts: Mapping[str, Mapping[str, str]]  # by kind and name
    is_settled: bool = True  # False if a failover could still take some of this back

    def of(self, kind: str) -> Mapping[str, str]:
        return self.texts.get(kind) or {}

    def number(self, kind: str, name: object) -> int:
        return int(self.of(kind).get(str(name), 0))

    def numbers(self, kind: str) -> dict[int, int]:
        """For a kind whose names are numbers too."""
        return {int(name): int(text) for name, text in self.of(kind).items()}

    def passes(self, checks: Checks) -> bool:
        return all(
            least <= self.number(kind, name) <= most
            for kind, ranges in checks.items()
            for name, (least, most) in ranges.items()
        )


class Session(ABC):
    """Some connections to a database. Every call returns or raises `StoreError` in limited time."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def layout(self) -> int:
        """Returns the `FORMAT` for which the tables were made, or 0 if there are none."""

    @abstractmethod
    async def set_up(self, layout: int) -> None:
        """Creates the tables, or changes those of an older layout. Nodes may do this at once."""

    @abstractmethod
    async def write(self, writes: Sequence[Write]) -> list[int | None]:
        """Makes each write durable. They are for different shards.

        For each it returns None if a check failed, and otherwise the sum of its `add`, or 0. It
        raises `NotWritten` only if none has happened or ever will. It never repeats a write that
        may have happened, and holds no lock for long while the database waits for this process.
        """

    @abstractmethod
    async def read(
        self, shards: Sequence[int], kinds: Collection[str], settle: bool = False
    ) -> list[Cells]:
        """Returns each shard's cells of these kinds. With `settle`, waits briefly for replicas."""

    @abstractmethod
    async def entries(
        self, shard: int, partition: int, after: int, last: int
    ) -> list[tuple[int, bytes]]:
        """Returns the entries with `after < seq <= last`, in order, each with its `seq`.

        It stops after the entry with which they reach `PAGE_BYTES`.
        """

    @abstractmethod
    async def get(self, lookups: Sequence[Lookup]) -> list[list[bytes | None] | None]:
        """Returns the values for each lookup, or None if one of its checks failed."""

    @abstractmethod
    async def range(
        self, shard: int, checks: Checks, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes] | None:
        """Like `Store.range`, but returns None if a check failed."""

    @abstractmethod
    async def scan(
        self, shard: int, after: tuple[bytes, bytes] | None, limit: int
    ) -> list[StoredRow]:
        """Returns up to `limit` rows that follow a space and a key, in any fixed order.

        It returns none only at the end.
        """

    @abstractmethod
    async def miscounted(self, shard: int) -> list[str]:
        """Describes each space whose keys do not match its count. See `keys_gone`."""

    @abstractmethod
    async def recount(self, shard: int) -> None:
        """Makes the counts fit the keys. Nothing else changes keys meanwhile."""

    @abstractmethod
    async def verify(self, shard: int, spaces: Sequence[bytes], limit: int | None) -> None:
        """Like `Store.verify`."""

    @abstractmethod
    async def unsafe_settings(self) -> list[UnsafeSetting]: ...

    async def patrol(self, shard: int, after: bytes) -> bytes:
        """Like `SharedStore.patrol`. Only a database that may evict keys needs it."""
        return b""

    async def scrub(self) -> bool:
        """Like `Store.scrub`."""
        return True

    async def begin_snapshot(self) -> bool:
        """Makes a session of one connection read one moment from now on, if the database can."""
        return False


class Database(ABC):
    """The address of a database. As text, it is that address without any password."""

    shards: int = 1  # changing this changes the format

    @abstractmethod
    def session(self, connections: int, timeout_s: float) -> Session:
        """Returns a session, which connects when it is first used."""
