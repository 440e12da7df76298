"""Writes and reads the backup file, which holds a dump of any store.

    "Rankwire backup\\n"  format  CRC
    length  CRC  page  CRC             for each page, in msgpack
    0  CRC

`format` is the data format of the store. Numbers take four bytes, big-endian. Each CRC-32 covers
all the data before it, so the reader notices any change, and checks a length before it uses it.
"""

from collections.abc import AsyncGenerator, AsyncIterable
from pathlib import Path
from typing import IO
from zlib import crc32

import msgpack
import msgspec

from ._contract import DUMP_ROWS_MAX, FORMAT, Damaged, DumpPage, StoreError, too_new

_MAGIC = b"Rankwire backup\n"


async def write_backup(file: IO[bytes], pages: AsyncIterable[DumpPage]) -> None:
    crc = 0

    def write(data: bytes) -> None:
        nonlocal crc
        crc = crc32(data, crc)
        file.writelines((data, crc.to_bytes(4)))

    file.write(_MAGIC)
    is_first = True
    async for page in pages:
        if is_first:
            write(page.format.to_bytes(4))
            is_first = False
        encoded = msgpack.packb(page[:3])
        write(len(encoded).to_bytes(4))
        write(encoded)
    write(bytes(4))


async def read_backup(path: Path) -> AsyncGenerator[DumpPage, None]:
    """Raises `Damaged` when it reaches damage. Read to the end to know that a backup is whole."""
    crc = 0

    def damaged(cause: str) -> Damaged:
        return Damaged(f"{path} is damaged: {cause}; use another copy, or an earlier backup")

    def read(size: int) -> bytes:
        nonlocal crc
        data, stored = file.read(size), file.read(4)
        if len(stored) < 4:
            raise damaged("it is cut short")
        if (crc := crc32(data, crc)) != int.from_bytes(stored):
            raise damaged(f"it does not match its checksum at byte {file.tell() - 4:,}")
        return data

    try:
        with path.open("rb") as file:
            _check_magic(path, file.read(len(_MAGIC)))
            if (version := int.from_bytes(read(4))) > FORMAT:
                raise too_new(path, version)
            while size := int.from_bytes(read(4)):
                # Without these limits, a few bytes of nested headers could allocate gigabytes.
                parts = msgpack.unpackb(read(size), max_array_len=DUMP_ROWS_MAX, max_map_len=0)
                yield msgspec.convert(parts, DumpPage, builtin_types=[bytes])._replace(
                    format=version
                )
            if file.read(1):
                raise damaged("something has been added after its end")
    except (ValueError, msgspec.ValidationError) as error:
        raise damaged(f"a page does not decode ({error})") from None
    except OSError as error:
        raise StoreError(f"cannot read {path}: {error.strerror}") from None


def _check_magic(path: Path, found: bytes) -> None:
    if found.startswith(b"SQLite format 3"):
        raise StoreError(f"{path} is a database, not a backup; name it as sqlite:///{path}")
    if not _MAGIC.startswith(found):
        raise StoreError(
            f"{path} is not a Rankwire backup, or its start is damaged; "
            "name a file that `rankwire backup` wrote, unpacked if you compressed it"
        )
