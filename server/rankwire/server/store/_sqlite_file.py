"""Opening a SQLite file: its lock, its format and its schema."""

import sqlite3
from contextlib import closing
from pathlib import Path

import filelock

from ._contract import FORMAT, StoreError

_APPLICATION_ID = int.from_bytes(b"RkWr")

_SCHEMA = f"""
    BEGIN;
    CREATE TABLE partitions (
        id INTEGER PRIMARY KEY, epoch INTEGER NOT NULL, trimmed INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE journal (part INTEGER NOT NULL, seq INTEGER NOT NULL, effects BLOB NOT NULL);
    CREATE TRIGGER remember_seq AFTER DELETE ON journal BEGIN
        UPDATE partitions SET trimmed = max(trimmed, old.seq) WHERE id = old.part;
    END;
    CREATE TABLE keys (
        space BLOB NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, PRIMARY KEY (space, key)
    ) WITHOUT ROWID;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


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
            f"another Rankwire server is using {path}; stop it, or give this one its own --store"
        ) from None
    except OSError as error:
        raise StoreError(f"cannot write beside {path}: {error.strerror}") from None
    return file_lock


def open_writer(path: Path) -> sqlite3.Connection:
    """The only one to write or checkpoint: before SQLite 3.51.3, two can corrupt a WAL."""
    is_new = _inspect(path)
    db = _connect(path, "rwc")
    try:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")  # nothing less survives a power cut
        db.execute("PRAGMA fullfsync = ON")  # nor does macOS's plain fsync
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA wal_autocheckpoint = 256")  # commits wait for it, so keep it short
        db.execute("PRAGMA journal_size_limit = 33554432")
        if is_new:
            db.executescript(_SCHEMA)
    except BaseException:
        db.close()
        raise
    return db


def open_reader(path: Path) -> sqlite3.Connection:
    return _connect(path, "ro")


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.as_uri()}?mode={mode}", uri=True, isolation_level=None, cached_statements=256
    )


def _inspect(path: Path) -> bool:
    """Whether the file is still empty. Refuses, without writing, one that we cannot own."""
    if not path.exists():
        return True
    with closing(open_reader(path)) as db:
        (application,) = db.execute("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
    if (application, version, tables) == (0, 0, 0):
        return True
    if application != _APPLICATION_ID:
        raise StoreError(f"{path} is some other program's database; give --store another file")
    if version > FORMAT:
        raise StoreError(
            f"{path} is in format {version}, and this Rankwire reads up to format {FORMAT}; "
            "upgrade Rankwire. The file was not changed"
        )
    return False
