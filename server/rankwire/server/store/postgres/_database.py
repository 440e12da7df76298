"""PostgreSQL as a `Database` of one shard. Each method is one statement."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from .._connections import DatabaseUrl, Pool
from .._contract import Incomplete, SharedStore, UnsafeSetting, keys_gone
from .._database import (
    LARGE_PAGE_S,
    UPKEEP_S,
    Cells,
    Checks,
    Database,
    Lookup,
    Session,
    StoredRow,
    Write,
)
from ..rules import SharedDatabaseStore
from . import _layout
from . import _reads as reads
from ._driver import LOCK_CLASS, Connection, PostgresDriver, execute, fetch, fetch_if_passed

_SNAPSHOT_LOCK = -3

_WRITE = f"CALL rankwire.write({reads.marks(20)})"

_RECOUNT = """
INSERT INTO rankwire.spaces SELECT tag, found FROM rankwire.find_miscounted()
ON CONFLICT (tag) DO UPDATE SET size = excluded.size;
DELETE FROM rankwire.spaces WHERE size = 0
"""

_UNSAFE_IF_OFF = {
    "fsync": "a power cut can lose acknowledged writes, or corrupt the database",
    "full_page_writes": "a power cut can corrupt the database on most file systems",
}


def postgres_store(url: str) -> SharedStore:
    return SharedDatabaseStore(Postgres(url))


class Postgres(Database):
    def __init__(self, url: str) -> None:
        self._url = DatabaseUrl(url, "postgresql://user:password@host:5432/database")

    def __str__(self) -> str:
        return str(self._url)

    def session(self, connections: int, timeout_s: float) -> Session:
        return PostgresSession(self, Pool(PostgresDriver(self._url), self, connections, timeout_s))


class PostgresSession(Session):
    def __init__(self, name: object, pool: Pool[Connection]) -> None:
        self._name = name
        self._pool = pool
        self._in_snapshot = False
        self._is_layout_1 = False  # which counts nothing

    async def close(self) -> None:
        await self._pool.close()

    async def layout(self) -> int:
        layout = await _layout.read_layout(self._pool)
        self._is_layout_1 = self._in_snapshot and layout == 1
        return layout

    async def set_up(self, layout: int) -> None:
        await _layout.set_up(self._pool, layout)

    async def begin_snapshot(self) -> bool:
        lock = f"SELECT pg_advisory_xact_lock_shared({LOCK_CLASS}, {_SNAPSHOT_LOCK})"
        if await _layout.read_layout(self._pool) == 1:  # a migration would drop its tables
            lock = f"LOCK rankwire.meta IN ACCESS SHARE MODE; {lock}"
        await execute(self._pool, reads.BEGIN_READING + lock)
        self._in_snapshot = self._pool.is_single_use = True
        return True

    async def write(self, writes: Sequence[Write]) -> list[int | None]:
        [write] = writes
        cells = [(kind, *cell) for kind, named in write.cells.items() for cell in named.items()]
        rows = await fetch_if_passed(
            self._pool,
            _WRITE,
            write.shared_locks,
            write.locks,
            *_check_columns(write.checks),
            *_columns([*write.drops.items()], 2),
            *_columns(write.entries, 3),
            *_columns(write.rows, 3),
            *_columns(sorted(cells), 3),
            *(write.add or (None, None, 0)),
            extra_s=write.sending_s,
        )
        return [None if rows is None else rows[0][0]]

    async def read(
        self, shards: Sequence[int], kinds: Collection[str], settle: bool = False
    ) -> list[Cells]:
        query = reads.CELLS
        if self._is_layout_1:
            text = query.query.replace("rankwire.cells", _layout.CELLS_OF_LAYOUT_1)
            query = query._replace(query=text)
        texts = defaultdict[str, dict[str, str]](dict)
        for kind, name, text in await self._read(query, [*kinds]):
            texts[kind][name] = text
        return [Cells(int(texts.pop("")[""]), texts)] * len(shards)

    async def entries(
        self, shard: int, partition: int, after: int, last: int
    ) -> list[tuple[int, bytes]]:
        rows = await self._read(reads.ENTRIES, partition, after, last, extra_s=LARGE_PAGE_S)
        return [*map(tuple, rows)]

    async def get(self, lookups: Sequence[Lookup]) -> list[list[bytes | None] | None]:
        found = [await self._checked(reads.GET, c, *_columns(keys, 2)) for _, c, keys in lookups]
        return [rows and rows[0][0] for rows in found]

    async def range(
        self, shard: int, checks: Checks, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes] | None:
        if end is None:
            rows = await self._checked(reads.RANGE_FROM, checks, space, limit, start)
        else:
            rows = await self._checked(reads.RANGE_BETWEEN, checks, space, limit, start, end)
        return None if rows is None else dict(rows)

    async def scan(
        self, shard: int, after: tuple[bytes, bytes] | None, limit: int
    ) -> list[StoredRow]:
        query = reads.SCAN if after else reads.SCAN_FIRST
        return [*map(tuple, await self._read(query, *(after or ()), limit, extra_s=LARGE_PAGE_S))]

    async def miscounted(self, shard: int) -> list[str]:
        if self._is_layout_1:
            return []
        rows = await fetch(self._pool, "SELECT * FROM rankwire.find_miscounted()", extra_s=UPKEEP_S)
        return [keys_gone(*row) for row in rows]

    async def recount(self, shard: int) -> None:
        await execute(self._pool, _RECOUNT, UPKEEP_S)

    async def verify(self, shard: int, spaces: Sequence[bytes], limit: int | None) -> None:
        if not self._is_layout_1:
            query, extra_s = reads.MISCOUNTED_AMONG, 0 if limit else UPKEEP_S
            for row in await self._read(query, spaces, limit, extra_s=extra_s):
                raise Incomplete(self._name, keys_gone(*row))

    async def unsafe_settings(self) -> list[UnsafeSetting]:
        query = "SELECT name FROM unnest($1::text[]) name WHERE current_setting(name) = 'off'"
        return [
            UnsafeSetting(
                f"PostgreSQL runs with {name} = off, so {_UNSAFE_IF_OFF[name]}",
                [f"ALTER SYSTEM SET {name} = on;", "SELECT pg_reload_conf();"],
            )
            for (name,) in await fetch(self._pool, query, [*_UNSAFE_IF_OFF])
        ]

    async def scrub(self) -> bool:
        """Removes dead rows. No SQL statement can overwrite their bytes in the files or the WAL."""
        unread = f"SELECT WHERE pg_try_advisory_xact_lock({LOCK_CLASS}, {_SNAPSHOT_LOCK})"
        if await execute(self._pool, unread) == "SELECT 0":
            return False
        vacuum = "VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) rankwire.keys, rankwire.journal"
        await execute(self._pool, vacuum, UPKEEP_S)
        return True

    async def _read(self, read: reads.ReadQuery, *values: object, extra_s: float = 0) -> list[Any]:
        return await self._checked(read, {}, *values, extra_s=extra_s) or []

    async def _checked(
        self, read: reads.ReadQuery, checks: Checks, *values: object, extra_s: float = 0
    ) -> list[Any] | None:
        if self._in_snapshot:  # a reader that changes nothing has nothing to check
            return await fetch(self._pool, read.query, *values, extra_s=extra_s)
        values += (*_check_columns(checks),)
        return await fetch_if_passed(self._pool, read.call, *values, extra_s=extra_s)


def _columns(rows: Sequence[Sequence[object]], width: int) -> list[Sequence[object]]:
    return [*zip(*rows, strict=True)] or [()] * width


def _check_columns(checks: Checks) -> list[Sequence[object]]:
    rows = [(kind, name, *each) for kind, named in checks.items() for name, each in named.items()]
    return _columns(rows, 4)
