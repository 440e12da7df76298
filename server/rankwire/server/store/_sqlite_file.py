"""Opening a SQLite file: its lock, its format and its schema."""

import logging
import os
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import quote

import filelock

from ._contract import (
    FORMAT,
    NoStore,
    StoreError,
    Unusable,
    half_loaded,
    holds_data,
    outdated,
    too_new,
)
from ._sqlite_counts import COUNT_KEYS, TRIGGERS
from ._sqlite_damage import Flaw
from ._sqlite_rows import entry_crc, epoch_crc, key_crc, read_journal, read_partitions
from ._sqlite_wal import check_files

log = logging.getLogger("rankwire")

# Application ids. No version of Rankwire serves a file while it has the second.
_WHOLE = int.from_bytes(b"RkWr")
_LOADING = int.from_bytes(b"RkW-")

_FORMAT_1 = f"""
    CREATE TABLE partitions (
        id INTEGER PRIMARY KEY, epoch INTEGER NOT NULL, trimmed INTEGER NOT NULL DEFAULT 0,
        crc INTEGER
    );
    CREATE TABLE journal (
        part INTEGER NOT NULL, seq INTEGER NOT NULL, effects BLOB NOT NULL, crc INTEGER
    );
    CREATE TABLE keys (
        space BLOB NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, crc INTEGER,
        PRIMARY KEY (space, key)
    ) WITHOUT ROWID;
    PRAGMA application_id = {_WHOLE};
"""

_FORMAT_2 = f"""
    DROP TRIGGER IF EXISTS remember_seq;
    ALTER TABLE partitions ADD seq INTEGER NOT NULL DEFAULT 0;
    UPDATE partitions SET seq = ifnull((SELECT max(seq) FROM journal WHERE part = id), trimmed);
    CREATE TABLE spaces (space BLOB PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;
    {COUNT_KEYS};
    CREATE TABLE meta (data_format INTEGER NOT NULL);
    INSERT INTO meta VALUES (1);
"""

_MIGRATIONS = [_FORMAT_1, _FORMAT_2]

_BEGIN_LOADING = f"""
    PRAGMA application_id = {_LOADING};
    DELETE FROM journal; DELETE FROM keys; DELETE FROM spaces;
    UPDATE partitions SET trimmed = seq;
    UPDATE meta SET data_format = {FORMAT};
"""


class _Found(NamedTuple):
    version: int = 0  # no tables yet
    loading: bool = False
    has_data: bool = False
    data_format: int = FORMAT


def lock(path: Path) -> filelock.BaseFileLock:
    """Keep other servers out. The operating system drops the lock when the process dies."""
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
    """The only one to write or checkpoint: before SQLite 3.51.3, two can corrupt a WAL."""
    found = _inspect(path)
    if found.loading:
        raise half_loaded(path)
    if found.data_format < FORMAT and not migrate:
        raise outdated(path, found.data_format)
    if not found.version and path.exists():
        log.warning("%s is empty, so this is a new store", path)
    return _open_for_writing(path, found)


def data_format(db: sqlite3.Connection) -> int:
    (layout,) = db.execute("PRAGMA user_version").fetchone()
    found = db.execute("SELECT data_format FROM meta").fetchall() if layout > 1 else [(1,)]
    if len(found) != 1 or found[0][0] not in range(1, layout + 1):
        raise Flaw("the number of its data format is garbled")
    return int(found[0][0])


def open_loader(path: Path) -> sqlite3.Connection:
    """The writer of a store that is empty, and is marked as unfit until `finish_loading`."""
    found = _inspect(path)
    if found.has_data and not found.loading:
        raise holds_data(path)
    return _open_for_writing(path, found, _BEGIN_LOADING)


def finish_loading(db: sqlite3.Connection) -> None:
    db.execute(f"PRAGMA application_id = {_WHOLE}")


def open_reader(path: Path) -> sqlite3.Connection:
    return _connect(path, "ro")


def open_snapshot(path: Path) -> sqlite3.Connection:
    """A reader that stays at this moment. Being read-only, it never checkpoints, even to close."""
    if not path.is_file():
        raise NoStore(f"there is no store at {path}; run this where the server runs, or name it")
    _check_files_unless_served(path)
    with _closing_on_error(open_reader(path)) as db:
        db.execute("BEGIN")
        found = _identify(db, path)
        if found.loading:
            raise half_loaded(path)
        if not found.version:
            raise NoStore(f"{path} is empty; name the store that the server uses")
    return db


def _check_files_unless_served(path: Path) -> None:
    """A server has checked them already, and is changing them."""
    lock_path = Path(f"{path}.lock")
    if not lock_path.exists():  # one made by another user might keep the server out
        check_files(path)
        return
    try:
        with filelock.FileLock(lock_path, blocking=False):
            check_files(path)
    except filelock.Timeout:
        pass
    except OSError as error:
        raise StoreError(
            f"cannot open {lock_path}: {error.strerror}; run this as the server's user"
        ) from None


def _open_for_writing(path: Path, found: _Found, then: str = "") -> sqlite3.Connection:
    with _closing_on_error(_connect(path, "rwc")) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")  # nothing less survives a power cut
        db.execute("PRAGMA fullfsync = ON")  # nor does macOS's plain fsync
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA wal_autocheckpoint = 256")  # commits wait for it, so keep it short
        db.execute("PRAGMA journal_size_limit = 33554432")
        db.execute("PRAGMA temp_store = MEMORY")
        if not found.version:
            then = f"UPDATE meta SET data_format = {FORMAT}; {then}"
        if script := "".join(_MIGRATIONS[found.version :]) + then:
            db.executescript(f"BEGIN; {script} PRAGMA user_version = {FORMAT}; COMMIT;")
        db.executescript(TRIGGERS)
    return db


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < (3, 32):  # which takes 999 values in a statement, not 32,766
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


@contextmanager
def _closing_on_error(db: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    try:
        yield db
    except BaseException:
        db.close()
        raise


def _inspect(path: Path) -> _Found:
    """Refuses, without writing, a file that we cannot own. Reads the journal but not the keys."""
    check_files(path)
    if not path.exists():
        return _Found()
    with closing(open_reader(path)) as db:
        found = _identify(db, path)
        if found.version:
            deque(read_journal(db, read_partitions(db)), maxlen=0)
    return found


def _identify(db: sqlite3.Connection, path: Path) -> _Found:
    (application,) = db.execute("PRAGMA application_id").fetchone()
    (version,) = db.execute("PRAGMA user_version").fetchone()
    (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
    if (application, version, tables) == (0, 0, 0):
        return _Found()
    if application not in (_WHOLE, _LOADING):
        raise Unusable(f"{path} is some other program's database; give --store another file")
    if version > FORMAT:
        raise too_new(path, version)
    if version < 1:
        raise Flaw("its header names no format")
    has_data = any(
        db.execute(f"SELECT {columns} LIMIT 1").fetchall()
        for columns in ("space, key, value, crc FROM keys", "seq FROM journal")
    )
    return _Found(version, application == _LOADING, has_data, data_format(db))
