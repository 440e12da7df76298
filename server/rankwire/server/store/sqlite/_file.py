"""Locks, checks and opens a SQLite file."""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import quote

import filelock

from .._contract import (
    FORMAT,
    NoStore,
    StoreError,
    Unusable,
    half_loaded,
    holds_data,
    outdated,
    too_new,
)
from ._checks import (
    TRIGGERS,
    Corruption,
    entry_crc,
    epoch_crc,
    key_crc,
    read_journal,
    read_partitions,
)
from ._layout import LOADING, WHOLE, read_data_format, read_layout, set_up_script
from ._progress import progress_path, read_progress
from ._wal import read_wal, wal_lacks

log = logging.getLogger("rankwire")

_BEGIN_LOADING = f"""
    PRAGMA application_id = {LOADING};
    DELETE FROM journal; DELETE FROM keys; DELETE FROM spaces; DELETE FROM images;
    UPDATE partitions SET trimmed = seq;
    UPDATE meta SET data_format = {FORMAT};
"""


class _Found(NamedTuple):
    layout: int = 0  # 0 means that it has no tables yet
    loading: bool = False
    has_data: bool = False
    data_format: int = FORMAT


def lock(path: Path) -> filelock.BaseFileLock:
    """Keeps other servers out. The operating system drops the lock when the process dies."""
    if not path.parent.is_dir():
        raise StoreError(f"the folder {path.parent} does not exist; create it, or change --store")
    if path.is_dir():
        raise StoreError(f"{path} is a folder; give --store a file, such as rankwire.db in it")
    file_lock = filelock.FileLock(f"{path}.lock", blocking=False, thread_local=False)
    try:
        file_lock.acquire()
    except filelock.Timeout:
        raise StoreError(
            f"another Rankwire server is using {path}; stop it, or give another --store"
        ) from None
    except OSError as error:
        raise StoreError(f"cannot write beside {path}: {error.strerror}") from None
    return file_lock


def open_writer(path: Path, migrate: bool) -> sqlite3.Connection:
    """Opens the only connection that writes. Before SQLite 3.51.3, two could corrupt a WAL."""
    found = _inspect(path)
    if found.loading:
        raise half_loaded(path)
    if found.data_format < FORMAT and not migrate:
        raise outdated(path, found.data_format)
    if not found.layout and path.exists():
        log.warning("%s is empty, so this is a new store", path)
    return _open_for_writing(path, found)


def open_loader(path: Path) -> sqlite3.Connection:
    """Opens an empty store for writing, and marks it as unusable until `finish_loading`."""
    found = _inspect(path)
    if found.has_data and not found.loading:
        raise holds_data(path)
    return _open_for_writing(path, found, _BEGIN_LOADING)


def finish_loading(db: sqlite3.Connection) -> None:
    db.execute(f"PRAGMA application_id = {WHOLE}")


def open_reader(path: Path) -> sqlite3.Connection:
    return _connect(path, "ro")


def open_snapshot(path: Path) -> sqlite3.Connection:
    """Opens a reader that sees only this moment. It never checkpoints, not even when it closes."""
    if not path.is_file():
        raise NoStore(f"there is no store at {path}; run this where the server runs, or name it")
    with _explaining_os_errors(path):
        least = read_progress(path)  # first, because a running server keeps raising it
        _check_files_unless_served(path, has_progress=least is not None)
    with ExitStack() as on_error:
        db = on_error.enter_context(closing(open_reader(path)))
        db.execute("BEGIN")
        found = _identify(db, path, least or 0)
        if found.loading:
            raise half_loaded(path)
        if not found.layout:
            raise NoStore(f"{path} is empty; name the store that the server uses")
        on_error.pop_all()
    return db


def _open_for_writing(path: Path, found: _Found, then: str = "") -> sqlite3.Connection:
    if then or not found.layout:  # the count of entries starts again
        progress_path(path).unlink(missing_ok=True)
    with ExitStack() as on_error:
        db = on_error.enter_context(closing(_connect(path, "rwc")))
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")  # nothing less survives a power cut
        db.execute("PRAGMA fullfsync = ON")  # macOS's plain fsync does not either
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA wal_autocheckpoint = 256")  # commits wait for it, so keep it short
        db.execute("PRAGMA journal_size_limit = 33554432")
        db.execute("PRAGMA temp_store = MEMORY")
        if script := set_up_script(found.layout) + then:
            db.executescript(f"BEGIN; {script} COMMIT;")
        db.executescript(TRIGGERS)
        on_error.pop_all()
    return db


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < (3, 32):  # older ones take only 999 values in a statement
        raise StoreError(
            f"this Python has SQLite {sqlite3.sqlite_version}; use one with SQLite 3.32 or later"
        )
    db = sqlite3.connect(
        f"{file_uri(path)}?mode={mode}", uri=True, isolation_level=None, cached_statements=256
    )
    for checksum in (epoch_crc, entry_crc, key_crc):
        db.create_function(checksum.__name__, -1, checksum, deterministic=True)
    return db


def file_uri(path: PurePath) -> str:
    """SQLite refuses a URI with a host, so the server of a UNC path stays part of the path."""
    absolute = path.as_posix()
    return "file://" + quote(os.fsencode(absolute if absolute[0] == "/" else f"/{absolute}"), "/:")


def _inspect(path: Path) -> _Found:
    """Refuses a file that we cannot use, and writes nothing. It reads the journal, not the keys."""
    with _explaining_os_errors(path):
        least = read_progress(path)
        _check_files(path, has_progress=least is not None)
    if not path.exists():
        return _Found()
    with closing(open_reader(path)) as db:
        return _identify(db, path, least or 0)


def _check_files(path: Path, has_progress: bool) -> None:
    """Checks what SQLite must not see first. No server may be using the files."""
    wal_path = Path(f"{path}-wal")
    wal_bytes, size = _size(wal_path), _size(path)
    if wal_bytes and not size:  # SQLite would delete the WAL
        raise Corruption("it is missing or cut short, though its -wal file holds commits")
    if size % 512 and not wal_bytes:  # every page size is a multiple of that
        raise Corruption("it is cut short, or is not a database")
    wal = read_wal(wal_path)
    wal.check_database_size(size)
    if size and not has_progress:  # 0.1.0 wrote none
        wal.check_against_shm(Path(f"{path}-shm"))


def _check_files_unless_served(path: Path, has_progress: bool) -> None:
    """A running server has checked them already, and is changing them."""
    with ExitStack() as locks:
        # Create no lock file, because one that another user owns could keep the server out.
        if (lock_path := Path(f"{path}.lock")).exists():
            try:
                locks.enter_context(filelock.FileLock(lock_path, blocking=False))
            except filelock.Timeout:
                return
        _check_files(path, has_progress)


@contextmanager
def _explaining_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"cannot read {error.filename or path}: {error.strerror}; run this as the server's user"
        ) from None


def _identify(db: sqlite3.Connection, path: Path, least_entries: int) -> _Found:
    (application,), layout = db.execute("PRAGMA application_id").fetchone(), read_layout(db)
    (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
    found, entries = _Found(), 0
    if (application, layout, tables) != (0, 0, 0):
        if application not in (WHOLE, LOADING):
            raise Unusable(f"{path} is some other program's database; give --store another file")
        if layout > FORMAT:
            raise too_new(path, layout)
        if (data_format := read_data_format(db)) not in range(1, layout + 1):
            raise Corruption("its header names no format")
        partitions = read_partitions(db)
        unfolded = sum(1 for _ in read_journal(db, partitions))
        keys = db.execute("SELECT space, key, value, crc FROM keys LIMIT 1").fetchall()
        found = _Found(layout, application == LOADING, bool(unfolded or keys), data_format)
        entries = unfolded + sum(trimmed for _, _, trimmed in partitions)
    if entries < least_entries:
        raise wal_lacks(f"{least_entries - entries:,} of the journal entries")
    return found


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
