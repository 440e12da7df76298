"""The -progress file, which shows after a crash whether the end of the WAL is missing.

A WAL that was deleted, cut short, or damaged in its last commit looks as if those commits had never
been made. So after each commit, and before its answer, we record how many entries the store has
ever taken. A database that has fewer is damaged.

The record may be behind the database, but it is never ahead. Another thread syncs it, so a commit
does not wait for a second sync. A clean stop removes the file, together with the WAL.
"""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from io import FileIO
from pathlib import Path
from zlib import crc32

_sync = getattr(os, "fdatasync", os.fsync)


def progress_path(database: Path) -> Path:
    return Path(f"{database}-progress")


def read_progress(database: Path) -> int | None:
    """Returns how many entries the database must have taken, or None if there is no record."""
    with suppress(FileNotFoundError):
        data = progress_path(database).read_bytes()
        if data == _encode(entries := int.from_bytes(data[:8])):
            return entries
    return None


def _encode(entries: int) -> bytes:
    count = entries.to_bytes(8)
    return count + crc32(count).to_bytes(4)


class ProgressFile:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._file = FileIO(os.open(progress_path(database), os.O_RDWR | os.O_CREAT, 0o644), "r+")
        self._syncer = ThreadPoolExecutor(1, "rankwire-sqlite-progress")
        self._last_sync: Future[None] | None = None

    def record(self, entries: int) -> None:
        with suppress(OSError):  # the commit is durable, so it must not be reported as failed
            if hasattr(os, "pwrite"):  # after each system call, the answers wait for the GIL
                os.pwrite(self._file.fileno(), _encode(entries), 0)
            else:
                self._file.seek(0)
                self._file.write(_encode(entries))
        if (last := self._last_sync) is None or last.running() or last.done():
            self._last_sync = self._syncer.submit(_sync, self._file.fileno())

    def close(self) -> None:
        """Call it after the database is closed. A WAL remains if a backup is still reading."""
        self._syncer.shutdown()
        self._file.close()
        if not Path(f"{self._database}-wal").exists():
            progress_path(self._database).unlink(missing_ok=True)
