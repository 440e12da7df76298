"""A file in SQLite's dialect as a `Database` of one shard.

One thread does all the work of a process, a whole transaction at a time. So it needs no locks.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from .._contract import (
    FORMAT,
    PARTITIONS,
    Incomplete,
    NotWritten,
    Row,
    StoreError,
    UnsafeSetting,
    Unusable,
    keys_gone,
)
from .._database import (
    NEWEST,
    OLDEST,
    PAGE_BYTES,
    Cells,
    Checks,
    Database,
    Lookup,
    Session,
    StoredRow,
    Write,
)

T = TypeVar("T")
Connection = Any  # of libsql or turso, which follow the DB-API

_ROWS_A_STATEMENT = 256

_PRAGMAS = "journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "secure_delete = ON"
_TABLES = (
    "cells (kind TEXT, name TEXT, value TEXT NOT NULL, PRIMARY KEY (kind, name))",
    "entries (part INTEGER, seq INTEGER, effects BLOB NOT NULL, PRIMARY KEY (part, seq))",
    "keys (space BLOB, key BLOB, value BLOB NOT NULL, PRIMARY KEY (space, key))",
    "spaces (space BLOB PRIMARY KEY, size INTEGER NOT NULL)",
    "rankwire_layout (format INTEGER NOT NULL)",
)


class EmbeddedDatabase(Database):
    def __init__(
        self, path: Path, connect: Callable[[str], Connection], errors: tuple[type[Exception], ...]
    ) -> None:
        self.path = path
        self.connect = connect
        self.errors: tuple[type[Exception], ...] = (OSError, *errors)
        self.thread = ThreadPoolExecutor(1, "rankwire-embedded")

    def __str__(self) -> str:
        return str(self.path)

    def session(self, connections: int, timeout_s: float) -> Session:
        return EmbeddedSession(self)


class EmbeddedSession(Session):
    def __init__(self, database: EmbeddedDatabase) -> None:
        self._database = database
        self._db: Connection = None
        self._is_closed = False

    async def close(self) -> None:
        def close() -> None:
            self._is_closed = True
            if self._db is not None:
                self._db.close()

        await asyncio.get_running_loop().run_in_executor(self._database.thread, close)

    async def layout(self) -> int:
        if not self._database.path.exists():
            return 0
        tables = await self._rows("SELECT name FROM sqlite_schema WHERE type = 'table'")
        if ("rankwire_layout",) in tables:
            return int((await self._rows("SELECT format FROM rankwire_layout"))[0][0])
        if tables:
            raise Unusable(
                f"{self._database} has other tables, and was not changed; "
                "if it is a SQLite store, name it with sqlite:///"
            )
        return 0

    async def set_up(self, layout: int) -> None:
        def create(db: Connection) -> None:
            for table in _TABLES:
                db.execute(f"CREATE TABLE {table}")
            db.execute("INSERT INTO rankwire_layout VALUES (?)", (FORMAT,))

        if not layout:
            await self._transaction(create)

    async def begin_snapshot(self) -> bool:
        if self._database.path.exists():
            await self._rows("BEGIN")
        return True

    async def write(self, writes: Sequence[Write]) -> list[int | None]:
        [write] = writes
        return [await self._transaction(lambda db: _write(db, write))]

    async def read(
        self, shards: Sequence[int], kinds: Collection[str], settle: bool = False
    ) -> list[Cells]:
        return [await self._run(lambda db: _read_cells(db, kinds))] * len(shards)

    async def entries(
        self, shard: int, partition: int, after: int, last: int
    ) -> list[tuple[int, bytes]]:
        def read(db: Connection) -> list[tuple[int, bytes]]:
            where = "FROM entries WHERE part = ? AND seq > ? AND seq <= ? ORDER BY seq"
            stop, room = last, PAGE_BYTES
            for seq, size in _rows(
                db, f"SELECT seq, length(effects) {where}", partition, after, last
            ):
                if (room := room - size) <= 0:
                    stop = seq
                    break
            return _rows(db, f"SELECT seq, effects {where}", partition, after, stop)

        return await self._run(read)

    async def get(self, lookups: Sequence[Lookup]) -> list[list[bytes | None] | None]:
        def get(db: Connection, checks: Checks, keys: Sequence[tuple[bytes, bytes]]) -> Any:
            query = "SELECT value FROM keys WHERE space = ? AND key = ?"
            return [_one(db, query, *key) for key in keys] if _passes(db, checks) else None

        return await self._run(lambda db: [get(db, checks, keys) for _, checks, keys in lookups])

    async def range(
        self, shard: int, checks: Checks, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes] | None:
        bound, ends = ("", ()) if end is None else ("AND key < ?", (end,))
        query = (
            f"SELECT key, value FROM keys WHERE space = ? AND key >= ? {bound} ORDER BY key LIMIT ?"
        )
        values = space, start, *ends, limit
        return await self._run(
            lambda db: dict(_rows(db, query, *values)) if _passes(db, checks) else None
        )

    async def scan(
        self, shard: int, after: tuple[bytes, bytes] | None, limit: int
    ) -> list[StoredRow]:
        query = "SELECT space, key, value FROM keys {} ORDER BY space, key LIMIT ?"
        if after is None:
            return await self._rows(query.format(""), limit)
        rest = await self._rows(query.format("WHERE space = ? AND key > ?"), *after, limit)
        later = query.format("WHERE space > ?")
        return rest + await self._rows(later, after[0], limit - len(rest))

    async def miscounted(self, shard: int) -> list[str]:
        return [keys_gone(*each) for each in await self._run(_miscounted)]

    async def recount(self, shard: int) -> None:
        def recount(db: Connection) -> None:
            for space, found, counted in _miscounted(db):
                _count(db, space, found - counted)

        await self._transaction(recount)

    async def verify(self, shard: int, spaces: Sequence[bytes], limit: int | None) -> None:
        def verify(db: Connection) -> None:
            counting = "SELECT count(*) FROM (SELECT 1 FROM keys WHERE space = ? LIMIT ?)"
            for space in spaces:
                counted = _one(db, "SELECT size FROM spaces WHERE space = ?", space) or 0
                if (found := _one(db, counting, space, limit or -1)) != min(
                    counted, limit or counted
                ):
                    raise Incomplete(self._database, keys_gone(space, found, counted))

        await self._run(verify)

    async def unsafe_settings(self) -> list[UnsafeSetting]:
        return []  # each connection makes its own

    async def scrub(self) -> bool:
        [(is_busy, _, _)] = await self._rows("PRAGMA wal_checkpoint(TRUNCATE)")
        return not is_busy

    async def _rows(self, query: str, *values: object) -> list[Any]:
        return await self._run(lambda db: _rows(db, query, *values))

    async def _transaction(self, work: Callable[[Connection], T]) -> T:
        def transaction(db: Connection) -> T:
            db.execute("BEGIN IMMEDIATE")
            try:
                result = work(db)
                db.execute("COMMIT")
                return result
            finally:
                if db.in_transaction:
                    db.execute("ROLLBACK")

        return await self._run(transaction)

    async def _run(self, work: Callable[[Connection], T]) -> T:
        database = self._database

        def run() -> T:
            if self._is_closed:
                raise NotWritten(f"{database} is not open")
            if self._db is None:
                if not database.path.exists():
                    database.path.touch(0o600)
                db = database.connect(str(database.path))
                for pragma in (*_PRAGMAS, "busy_timeout = 0"):  # waiting would stop all work
                    _rows(db, f"PRAGMA {pragma}")
                self._db = db
            return work(self._db)

        try:
            return await asyncio.get_running_loop().run_in_executor(database.thread, run)
        except database.errors as error:
            is_held = "locked by another process" in str(error)
            remedy = "stop the server that uses it" if is_held else "check the file and its disk"
            raise StoreError(f"{database}: {error}; {remedy}") from None


def _rows(db: Connection, query: str, *values: object) -> list[Any]:
    return db.execute(query, values).fetchall() or []


def _one(db: Connection, query: str, *values: object) -> Any:
    return rows[0][0] if (rows := _rows(db, query, *values)) else None


def _read_cells(db: Connection, kinds: Collection[str]) -> Cells:
    query = "SELECT name, value FROM cells WHERE kind = ?"
    texts = {kind: dict(_rows(db, query, kind)) for kind in kinds}
    for kind, order in ((OLDEST, "ASC"), (NEWEST, "DESC")):
        if kind in kinds:
            query = f"SELECT seq FROM entries WHERE part = ? ORDER BY seq {order} LIMIT 1"
            ends = {p: _one(db, query, p) for p in range(PARTITIONS)}
            texts[kind] = {str(p): str(seq) for p, seq in ends.items() if seq is not None}
    return Cells(time.time_ns() // 1_000_000, texts)


def _passes(db: Connection, checks: Checks) -> bool:
    return _read_cells(db, checks).passes(checks)


def _write(db: Connection, write: Write) -> int | None:
    if not _passes(db, write.checks):
        return None
    for drop in write.drops.items():
        db.execute("DELETE FROM entries WHERE part = ? AND seq <= ?", drop)
    _insert(db, "INSERT INTO entries VALUES {}", write.entries)
    _change_keys(db, write.rows)
    cells = [(kind, *cell) for kind, named in write.cells.items() for cell in named.items()]
    total = 0
    if write.add is not None:
        kind, name, amount = write.add
        query = "SELECT value FROM cells WHERE kind = ? AND name = ?"
        cells.append((kind, name, str(total := int(_one(db, query, kind, name) or 0) + amount)))
    for kind, name, text in cells:
        if text is None:
            db.execute("DELETE FROM cells WHERE kind = ? AND name = ?", (kind, name))
    setting = (
        "INSERT INTO cells VALUES {} ON CONFLICT (kind, name) DO UPDATE SET value = excluded.value"
    )
    _insert(db, setting, [cell for cell in cells if cell[2] is not None])
    return total


def _change_keys(db: Connection, rows: Sequence[Row]) -> None:
    by_space = defaultdict[bytes, list[Row]](list)
    for row in rows:
        by_space[row[0]].append(row)
    for space, changes in by_space.items():
        puts = [row for row in changes if row[2] is not None]
        putting = "INSERT INTO keys VALUES {} ON CONFLICT (space, key) DO "
        if (gain := _insert(db, putting + "NOTHING", puts)) < len(puts):
            _insert(db, putting + "UPDATE SET value = excluded.value", puts)
        for _, key, value in changes:
            if value is None:
                gain -= _change(db, "DELETE FROM keys WHERE space = ? AND key = ?", space, key)
        if gain:
            _count(db, space, gain)


def _insert(db: Connection, statement: str, rows: Sequence[tuple[object, object, object]]) -> int:
    changed = 0
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        marks = ", ".join(["(?, ?, ?)"] * len(some))
        changed += _change(db, statement.format(marks), *chain(*some))
    return changed


def _change(db: Connection, statement: str, *values: object) -> int:
    """Returns how many rows it has changed."""
    return int(db.execute(statement, values).rowcount)


def _count(db: Connection, space: bytes, gain: int) -> None:
    adding = "INSERT INTO spaces VALUES (?, ?) ON CONFLICT (space) DO UPDATE SET size = size + ?"
    db.execute(adding, (space, gain, gain))
    db.execute("DELETE FROM spaces WHERE space = ? AND size = 0", (space,))


def _miscounted(db: Connection) -> list[tuple[bytes, int, int]]:
    found = dict(_rows(db, "SELECT space, count(*) FROM keys GROUP BY space"))
    counted = dict(_rows(db, "SELECT space, size FROM spaces"))
    counts = ((space, found.get(space, 0), counted.get(space, 0)) for space in {*found, *counted})
    return [each for each in counts if each[1] != each[2]]
