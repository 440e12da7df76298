"""The -progress file, which shows after a crash whether acknowledged commits are missing.

SQLite treats the first bad frame of a WAL as its end, and silently drops every later commit. So
after each commit, and before its answer, we record how many entries the store has ever taken and
how large the file is. A database that has less than that is damaged.

The record may be behind the database, but it is never ahead. Another thread syncs it, so a commit
does not wait for a second sync. A clean stop removes the file, together with the WAL.
"""

import os
import struct
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from io import FileIO
from pathlib import Path
from zlib import crc32

_RECORD = struct.Struct(">QQ")
_sync = getattr(os, "fdatasync", os.fsync)


def progress_path(database: Path) -> Path:
    return Path(f"{database}-progress")


def read_progress(database: Path) -> tuple[int, int]:
    """Returns the entries and the bytes that the database must have, or zeros if nobody knows."""
    with suppress(FileNotFoundError):
        data = progress_path(database).read_bytes()
        if data[_RECORD.size :] == crc32(data[: _RECORD.size]).to_bytes(4):
            return _RECORD.unpack_from(data)
    return 0, 0


class ProgressFile:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._file = FileIO(os.open(progress_path(database), os.O_RDWR | os.O_CREAT, 0o644), "r+")
        self._syncer = ThreadPoolExecutor(1, "rankwire-sqlite-progress")
        self._last_sync: Future[None] | None = None

    def record(self, entries: int) -> None:
        with suppress(OSError):  # the commit is durable, so it must not be reported as failed
            record = _RECORD.pack(entries, self._database.stat().st_size)
            self._file.seek(0)
            self._file.write(record + crc32(record).to_bytes(4))
        if (last := self._last_sync) is None or last.running() or last.done():
            self._last_sync = self._syncer.submit(_sync, self._file.fileno())

    def close(self) -> None:
        """Call it after the database is closed. A WAL remains if a backup is still reading."""
        self._syncer.shutdown()
        self._file.close()
        if not Path(f"{self._database}-wal").exists():
            progress_path(self._database).unlink(missing_ok=True)
