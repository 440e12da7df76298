"""Checks the write-ahead log (WAL) of a crashed server, before SQLite sees it.

SQLite takes the first bad frame of a WAL for its end, and silently drops every later commit. That
is right only for a commit that a power cut has torn. But a commit is synced before the next one
begins, and each frame's checksum continues from the frame before it. So a frame that continues a
commit proves that the commit was whole once.

Nothing in the WAL vouches for its own end. `_progress.py` does that.

The layouts are those of https://sqlite.org/fileformat2.html and https://sqlite.org/walformat.html.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ._checks import Corruption

_WAL_HEADER = struct.Struct(">I4xI4x8sII")  # magic, page size, salt, checksum
_BYTE_ORDERS = {0x377F0682: "<", 0x377F0683: ">"}  # of the checksums, by magic
_FRAME_HEADER = struct.Struct(">II8sII")  # page, the database's pages if a commit, salt, checksum
_SHM_HEADER = struct.Struct("=16xI12x8sII48xI")  # frames, salt, checksum, frames checkpointed
_SECTOR_BYTES = 512  # a power cut keeps or loses at least this much together
_LOCK_BYTE = 2**30  # its page is never written

_Checksum = tuple[int, int]


class _Frame(NamedTuple):
    page: int
    database_pages: int  # 0 unless the frame ends a commit
    is_sound: bool  # it continues the frame before it, even if that one is bad


@dataclass
class Wal:
    """Describes the commits that SQLite would recover."""

    salt: bytes | None = None  # None if there is no WAL. It changes when the WAL starts again.
    page_bytes: int = 0
    frames: int = 0
    database_pages: int = 0
    pages: set[int] = field(default_factory=set)

    def check_database_size(self, size_bytes: int) -> None:
        """Every page must be in the database file or in the WAL."""
        if not self.frames:
            return
        needed = range(size_bytes // self.page_bytes + 1, self.database_pages + 1)
        lock_page = _LOCK_BYTE // self.page_bytes + 1
        if any(page not in self.pages and page != lock_page for page in needed):
            whole_bytes = self.database_pages * self.page_bytes
            raise Corruption(f"it is cut short, at {size_bytes:,} of {whole_bytes:,} bytes")

    def check_against_shm(self, path: Path) -> None:
        """SQLite counts the synced frames in the -shm file, which it never syncs.

        No connection may be open: closing the file would drop this process's locks on it.
        """
        if len(header := _head(path, _SHM_HEADER.size)) < _SHM_HEADER.size:
            return
        synced, salt, first, second, checkpointed = _SHM_HEADER.unpack(header)
        if _checksum(header[:40], "=") != (first, second) or self.salt not in (None, salt):
            return
        if (lost := synced - (checkpointed if self.salt is None else self.frames)) > 0:
            raise wal_lacks(f"{lost:,} of the frames")


def wal_lacks(what: str) -> Corruption:
    cause = "its -wal file is missing, cut short or changed"
    return Corruption(f"{cause}, and lacks {what} that were committed")


def read_wal(path: Path) -> Wal:
    """Raises if a bad frame cuts off a commit that was synced. Costs O(the size of the WAL)."""
    # The header is synced before the first frame is written, so it can be torn only while alone.
    if len(header := _head(path, _WAL_HEADER.size + 1)) <= _WAL_HEADER.size:
        return Wal()
    magic, page_bytes, salt, first, second = _WAL_HEADER.unpack_from(header)
    order = _BYTE_ORDERS.get(magic)
    if order is None or _checksum(header[:24], order) != (first, second):
        raise Corruption("the header of its -wal file does not match its checksum")

    wal, uncommitted = Wal(salt, page_bytes), list[int]()
    with path.open("rb") as file:
        frames = _read_frames(file, wal, order, (first, second))
        for frame in frames:
            if not frame.is_sound:
                if _has_synced_commit(frame, frames):
                    raise Corruption("its -wal file has a bad frame, which cuts off later commits")
                break
            uncommitted.append(frame.page)
            if frame.database_pages:
                wal.frames += len(uncommitted)
                wal.database_pages = frame.database_pages
                wal.pages.update(uncommitted)
                uncommitted.clear()
    return wal


def _has_synced_commit(first: _Frame, rest: Iterator[_Frame]) -> bool:
    """Commits that failed leave frames behind too, but no later frame continues them."""
    before = first
    for frame in rest:
        if before.database_pages and frame.is_sound:
            return True
        before = frame
    return False


def _read_frames(file: BinaryIO, wal: Wal, order: str, start: _Checksum) -> Iterator[_Frame]:
    """A bad frame has either its contents or its checksum wrong, so the next may follow either."""
    frame_bytes, stored_before, computed_before = _FRAME_HEADER.size + wal.page_bytes, start, start
    offset = file.seek(_WAL_HEADER.size)
    while len(frame := file.read(frame_bytes)) == frame_bytes:
        page, database_pages, salt, first, second = _FRAME_HEADER.unpack_from(frame)
        stored = computed = first, second
        if is_sound := salt == wal.salt:  # any other is left from before the WAL started again
            covered = frame[:8] + frame[_FRAME_HEADER.size :]
            computed = _checksum(covered, order, stored_before)
            is_sound = computed == stored or _checksum(covered, order, computed_before) == stored
        if not is_sound and offset % _SECTOR_BYTES + _FRAME_HEADER.size > _SECTOR_BYTES:
            database_pages = 0  # a torn header can have this from an older frame
        yield _Frame(page, database_pages, is_sound)
        stored_before, computed_before = stored, stored if is_sound else computed
        offset += frame_bytes


def _checksum(data: bytes, order: str, start: _Checksum = (0, 0)) -> _Checksum:
    first, second = start
    for even, odd in struct.iter_unpack(f"{order}II", data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return first, second


def _head(path: Path, size_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size_bytes)
    except FileNotFoundError:
        return b""
