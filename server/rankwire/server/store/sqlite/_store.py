"""Implements the store with one thread that writes and one that reads.

Each time a call into SQLite returns, its thread must get the GIL back from a busy event loop. So
each operation uses as few statements as it can.
"""

import asyncio
import os
import sqlite3
from collections import deque
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager
from functools import partial
from io import FileIO
from itertools import chain
from operator import itemgetter
from pathlib import Path
from time import perf_counter
from typing import Any, Self, TypeVar

from .._contract import (
    DUMP_ROWS_MAX,
    Claim,
    Damaged,
    DumpPage,
    Epochs,
    Incomplete,
    JournalEntry,
    LocalFence,
    Loss,
    NotWritten,
    Row,
    Store,
    StoreError,
)
from . import _checks, _file, _keys, _scrub
from ._checks import Corruption, entry_crc, epoch_crc, read_journal, read_keys, read_partitions
from ._images import ImageFiles, read_pages
from ._keys import marks
from ._layout import read_data_format
from ._progress import ProgressFile

R = TypeVar("R", tuple[int, int, bytes], tuple[bytes, bytes, bytes])
T = TypeVar("T")
_Query = tuple[Callable[[sqlite3.Connection], Any], asyncio.Future[Any]]
_Outcome = tuple[asyncio.Future[Any], Any, Exception | None]

_HOLD_S = 0.002  # a result waits this long for the results of the queries behind it
_PAGE_BYTES = 1024 * 1024
_TRIM_BYTES_MAX = 128 * 1024

# These errors stop a transaction before it commits. After any other error, such as a failed fsync,
# the commit may still have happened.
_NOT_WRITTEN = {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_BUSY", "SQLITE_READONLY"}
_FUNCTION_FAILED = "user-defined function raised exception"


class SqliteStore(Store):
    """Keeps everything in the file at `path`, which one server at a time may use."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        self._fence = LocalFence()  # only the writer's thread uses it
        self._cleanup = AsyncExitStack()

    def __str__(self) -> str:
        return str(self.path)

    async def open(self, migrate: bool = False) -> None:
        async with AsyncExitStack() as cleanup:
            cleanup.callback(_file.lock(self.path).release)
            # Closing any handle on the file drops SQLite's locks, so ours is closed last.
            raw, connect = cleanup.enter_context(ExitStack()), cleanup.enter_async_context
            open_writer = partial(_file.open_writer, migrate=migrate)
            self._writer = await connect(_ConnectionThread(self.path, open_writer))
            self._reader = await connect(_ConnectionThread(self.path, _file.open_reader))
            self._raw_file = raw.enter_context(FileIO(self.path, "r+"))
            progress = await self._writer.run(lambda _: ProgressFile(self.path))
            self._progress = raw.enter_context(closing(progress))
            self._images = await self._writer.run(partial(ImageFiles, database=self.path))
            self._cleanup = cleanup.pop_all()

    async def open_read_only(self) -> dict[int, Claim]:
        snapshot = _ConnectionThread(self.path, _file.open_snapshot)
        self._reader = await self._cleanup.enter_async_context(snapshot)
        if missing := await self._reader.run(_checks.missing_anywhere):
            raise Incomplete(self, missing)
        return await self._reader.run(_read_claims)

    async def data_format(self) -> int:
        return await self._reader.run(read_data_format)

    async def commit_format(self, data_format: int, entries: Sequence[JournalEntry]) -> None:
        def commit(db: sqlite3.Connection) -> None:
            with db:
                db.execute("BEGIN")
                db.execute("UPDATE meta SET data_format = ?", [data_format])
                if entries:
                    self._append(db, entries)
            self._note_commit(entries)

        await self._writer.run(commit)

    async def close(self) -> None:
        await self._cleanup.aclose()

    async def claim(self, partitions: Iterable[int]) -> dict[int, Claim]:
        def claim(db: sqlite3.Connection) -> dict[int, Claim]:
            found = dict.fromkeys(wanted, Claim(0, 0, [])) | _read_claims(db)
            raised = {partition: found[partition].epoch + 1 for partition in wanted}
            db.execute(
                f"INSERT INTO partitions (id, epoch, crc) VALUES {marks(3, len(raised))}"
                " ON CONFLICT (id) DO UPDATE SET epoch = excluded.epoch, crc = excluded.crc",
                [value for pair in raised.items() for value in (*pair, epoch_crc(*pair))],
            )
            self._fence.epochs = {p: each.epoch for p, each in found.items()} | raised
            self._fence.seqs = {p: each.seq for p, each in found.items()}
            self._note_commit([])
            return {p: found[p]._replace(epoch=raised[p]) for p in wanted}

        wanted = list(partitions)
        return await self._writer.run(claim)

    async def commit(self, entries: Sequence[JournalEntry]) -> None:
        def commit(db: sqlite3.Connection) -> None:
            self._append(db, entries)
            self._note_commit(entries)

        await self._writer.run(commit)

    def _note_commit(self, entries: Sequence[JournalEntry]) -> None:
        self._fence.advance(entries)
        self._progress.record(sum(self._fence.seqs.values()))

    def _append(self, db: sqlite3.Connection, entries: Sequence[JournalEntry]) -> None:
        self._fence.check_entries(entries)
        rows = [(p, seq, effects, entry_crc(p, seq, effects)) for p, _, seq, effects in entries]
        db.execute(f"INSERT INTO journal VALUES {marks(4, len(rows))}", [*chain(*rows)])

    async def fold(self, epochs: Epochs, rows: Sequence[Row]) -> None:
        def fold(db: sqlite3.Connection) -> None:
            self._fence.check(epochs)
            self._images.drop(db, map(itemgetter(0), rows))
            _keys.put(db, [(s, key, value) for s, key, value in rows if value is not None])
            _keys.delete(db, [(s, key) for s, key, value in rows if value is None])

        await self._writer.run(fold)

    async def clear(self, epochs: Epochs, space: bytes, limit: int) -> bool:
        def clear(db: sqlite3.Connection) -> bool:
            self._fence.check(epochs)
            self._images.drop(db, [space])
            deleted = db.execute(
                "DELETE FROM keys WHERE space = :space AND key IN"
                " (SELECT key FROM keys WHERE space = :space LIMIT :limit)",
                {"space": space, "limit": limit},
            )
            if is_done := deleted.rowcount < limit:  # an empty space has no missing keys
                db.execute("DELETE FROM spaces WHERE space = ?", [space])
            return is_done

        return await self._writer.run(clear)

    async def trim(self, epochs: Epochs, through: Mapping[int, int]) -> bool:
        def trim(db: sqlite3.Connection) -> bool:
            self._fence.check(epochs)
            folded = (
                f"WITH folded (part, seq) AS (VALUES {marks(2, len(through))})"
                " SELECT journal.rowid AS id, length(effects) AS size FROM journal"
                " CROSS JOIN folded ON folded.part = journal.part AND folded.seq >= journal.seq"
                " ORDER BY journal.rowid LIMIT 256"
            )
            values = list(chain.from_iterable(through.items()))
            deleted = db.execute(
                "DELETE FROM journal WHERE rowid IN (SELECT id FROM ("
                f" SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM ({folded})"
                f") WHERE before < {_TRIM_BYTES_MAX})",
                values,
            )
            return deleted.rowcount == 0

        return not through or await self._writer.run(trim)

    async def scrub(self) -> bool:
        if not await self._writer.run(_scrub.empty_wal):
            return False
        page: int | None = 0
        while page is not None:
            done, zero = page, partial(_scrub.zero_gaps, file=self._raw_file, first=page)
            if (page := await self._writer.run(zero)) == done:
                return False
        return True

    async def get(self, keys: Sequence[tuple[bytes, bytes]]) -> list[bytes | None]:
        return await self._reader.run_with_others(lambda db: _keys.get(db, keys))

    async def range(
        self, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes]:
        scan = partial(_keys.scan, space=space, start=start, end=end, limit=limit)
        return await self._reader.run_with_others(scan)

    async def save_image(self, space: bytes, pages: Iterable[bytes]) -> None:
        await self._writer.run(partial(self._images.save, space=space, pages=pages))

    async def read_image(self, space: bytes) -> AsyncGenerator[bytes, None]:
        if space not in self._images:
            return
        if (file := await asyncio.to_thread(self._images.open, space)) is None:
            await self._writer.run(partial(self._images.drop, spaces=[space]))
            return
        with file:
            while pages := await self._reader.run(lambda _: read_pages(file)):
                for page in pages:
                    yield page

    async def verify(self, spaces: Sequence[bytes], limit: int | None) -> None:
        count = partial(_checks.missing_among, spaces=spaces, limit=limit)
        if missing := await self._reader.run_with_others(count):
            raise Incomplete(self, missing)

    async def accept_loss(self) -> Loss | None:
        missing = await self._writer.run(_checks.recount)
        return None if missing is None else Loss(missing=missing)

    async def dump(self) -> AsyncGenerator[DumpPage, None]:
        async with _ConnectionThread(self.path, _file.open_snapshot) as snapshot:
            pages = await snapshot.run(_dump_pages)
            try:
                while page := await snapshot.run(lambda _: next(pages, None)):
                    yield page
                if missing := await snapshot.run(_checks.missing_anywhere):
                    raise Incomplete(self, missing)
            finally:
                await snapshot.run(lambda _: pages.close())

    async def load(self, pages: AsyncIterable[DumpPage]) -> None:
        async with AsyncExitStack() as cleanup:
            cleanup.callback(_file.lock(self.path).release)
            loader = await cleanup.enter_async_context(
                _ConnectionThread(self.path, _file.open_loader)
            )
            async for page in pages:
                await loader.run(partial(_load_page, page=page))
            await loader.run(_file.finish_loading)


def _read_claims(db: sqlite3.Connection) -> dict[int, Claim]:
    partitions = read_partitions(db)
    journals: dict[int, list[bytes]] = {partition: [] for partition, _, _ in partitions}
    for partition, _, effects in read_journal(db, partitions):
        journals[partition].append(effects)
    return {
        partition: Claim(epoch, trimmed + len(journals[partition]), journals[partition])
        for partition, epoch, trimmed in partitions
    }


def _dump_pages(db: sqlite3.Connection) -> Generator[DumpPage, None, None]:
    """Checks the whole file first, because a broken b-tree can hide rows that are correct."""
    [(verdict,)] = db.execute("PRAGMA main.quick_check(1)").fetchall()
    if verdict != "ok":
        raise Corruption(verdict.splitlines()[-1])
    partitions = read_partitions(db)
    yield DumpPage(partitions, format=read_data_format(db))
    for journal in _bounded(read_journal(db, partitions)):
        yield DumpPage(journal=journal)
    for keys in _bounded(read_keys(db)):
        yield DumpPage(keys=keys)


def _load_page(db: sqlite3.Connection, page: DumpPage) -> None:
    with db:
        db.execute("BEGIN")
        db.executemany(
            "INSERT INTO partitions VALUES (?1, ?2, ?3, ?4, ?3) ON CONFLICT (id) DO UPDATE SET"
            " trimmed = excluded.trimmed, seq = excluded.seq, epoch = max(epoch, excluded.epoch),"
            " crc = epoch_crc(id, max(epoch, excluded.epoch))",
            [(*row, epoch_crc(*row[:2])) for row in page.partitions],
        )
        db.executemany(
            "INSERT INTO journal VALUES (?, ?, ?, ?)",
            [(*entry, entry_crc(*entry)) for entry in page.journal],
        )
        _keys.put(db, page.keys)
        db.execute("UPDATE meta SET data_format = ?1 WHERE data_format > ?1", [page.format])


def _bounded(rows: Iterable[R]) -> Iterator[list[R]]:
    page: list[R] = []
    size_bytes = 0
    for row in rows:
        page.append(row)
        size_bytes += len(row[2])
        if len(page) == DUMP_ROWS_MAX or size_bytes >= _PAGE_BYTES:
            yield page
            page, size_bytes = [], 0
    if page:
        yield page


def _hand_over(outcomes: list[_Outcome]) -> None:
    for future, result, error in outcomes:
        if future.cancelled():
            continue
        if error is None:
            future.set_result(result)
        else:
            future.set_exception(error)


class _ConnectionThread:
    """Runs work on one connection, in a thread of its own."""

    def __init__(self, path: Path, connect: Callable[[Path], sqlite3.Connection]) -> None:
        self._path = path
        self._connect = connect
        self._thread = ThreadPoolExecutor(1, "rankwire-sqlite")
        self._db: Any = None
        self._waiting: deque[_Query] = deque()

    async def __aenter__(self) -> Self:
        try:
            self._db = await self.run(lambda _: self._connect(self._path))
        except BaseException:
            self._thread.shutdown()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        with self._thread:
            await self.run(sqlite3.Connection.close)

    async def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._explaining_errors():
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, self._db)

    async def run_with_others(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Like `run`, but all the work of one turn of the event loop shares a trip to the thread.

        A trip costs several times as much as a small query.
        """
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._set_off, loop)
        outcome: asyncio.Future[T] = loop.create_future()
        self._waiting.append((work, outcome))
        with self._explaining_errors():
            return await outcome

    def _set_off(self, loop: asyncio.AbstractEventLoop) -> None:
        queries, self._waiting = self._waiting, deque()
        try:
            self._thread.submit(self._run_all, queries, loop)
        except RuntimeError as error:  # the store was closed meanwhile
            _hand_over([(outcome, None, error) for _, outcome in queries])

    def _run_all(self, queries: deque[_Query], loop: asyncio.AbstractEventLoop) -> None:
        while queries:
            done, until = list[_Outcome](), perf_counter() + _HOLD_S
            while queries and (not done or perf_counter() < until):
                work, outcome = queries.popleft()
                try:
                    done.append((outcome, work(self._db), None))
                except Exception as error:
                    done.append((outcome, None, error))
            loop.call_soon_threadsafe(_hand_over, done)

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"{self._path}: {error.strerror}") from error
        except (Corruption, sqlite3.Error, UnicodeDecodeError) as error:
            if _checks.is_damage(error):
                # The only functions that we define are the checksums.
                cause = str(error).replace(_FUNCTION_FAILED, "a row has a wrong type")
                raise Damaged(
                    f"{self._path} is damaged: {cause}. Move it aside with its -wal, -shm and "
                    "-progress files, and run `rankwire restore` with your latest backup"
                ) from error
            certain = getattr(error, "sqlite_errorname", None) in _NOT_WRITTEN
            raise (NotWritten if certain else StoreError)(f"{self._path}: {error}") from error
