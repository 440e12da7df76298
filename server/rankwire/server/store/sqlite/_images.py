"""Keeps the image of a space in a file beside the database. See `Store.save_image`.

The table `images` lists the files that are up to date, with their checksums. An image leaves the
table before any key of its space changes. A file that is missing, torn or not listed is never used,
so no file needs to be synced.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from glob import escape
from hashlib import blake2b
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

_SIZE_BYTES = 4  # before each page
_READ_BYTES = 1024 * 1024


class ImageFiles:
    """Only the writer's thread may call the methods that take `db`."""

    def __init__(self, db: sqlite3.Connection, database: Path) -> None:
        self._database = database
        self._crcs: dict[bytes, int] = dict(db.execute("SELECT space, crc FROM images"))
        found = database.parent.glob(f"{escape(database.name)}-image-{'[0-9a-f]' * 32}")
        for unlisted in set(found) - set(map(self._path, self._crcs)):
            unlisted.unlink()

    def save(self, db: sqlite3.Connection, space: bytes, pages: Iterable[bytes]) -> None:
        database, path, crc = self._database.stat(), self._path(space), 0
        if space in self._crcs or shutil.disk_usage(path.parent).free < 2 * database.st_size:
            return  # the last of the disk is for the database
        try:
            with open(path, "wb", opener=partial(os.open, mode=database.st_mode)) as file:
                for page in pages:
                    file.write(framed := len(page).to_bytes(_SIZE_BYTES) + page)
                    crc = crc32(framed, crc)
            db.execute("INSERT OR REPLACE INTO images VALUES (?, ?)", [space, crc])
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        self._crcs[space] = crc

    def drop(self, db: sqlite3.Connection, spaces: Iterable[bytes]) -> None:
        for space in self._crcs.keys() & spaces if self._crcs else ():
            self._path(space).unlink(missing_ok=True)
            db.execute("DELETE FROM images WHERE space = ?", [space])
            del self._crcs[space]

    def __contains__(self, space: bytes) -> bool:
        return space in self._crcs

    def open(self, space: bytes) -> BinaryIO | None:
        """Returns the file, unless it is missing or is not what was written."""
        path, wanted, crc = self._path(space), self._crcs.get(space), 0
        try:
            with ExitStack() as on_error:
                file = on_error.enter_context(path.open("rb"))
                while block := file.read(_READ_BYTES):
                    crc = crc32(block, crc)
                if crc != wanted:
                    return None
                file.seek(0)
                on_error.pop_all()
                return file
        except OSError:
            return None

    def _path(self, space: bytes) -> Path:
        return Path(f"{self._database}-image-{blake2b(space, digest_size=16).hexdigest()}")


def read_pages(file: BinaryIO) -> list[bytes]:
    """Returns the next few pages, or none at the end."""
    pages: list[bytes] = []
    stop = file.tell() + _READ_BYTES
    while file.tell() < stop and (size := file.read(_SIZE_BYTES)):
        pages.append(file.read(int.from_bytes(size)))
    return pages
