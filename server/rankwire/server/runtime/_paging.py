"""Answers that come a page at a time, and the cursors between the pages."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TypeVar
from zlib import crc32

from rankwire.protocol._errors import RankwireError

T = TypeVar("T")


def to_cursor(space: bytes, key: bytes | None) -> str | None:
    """An opaque place in a space. The checksum catches a cursor from another list."""
    if key is None:
        return None
    return urlsafe_b64encode(crc32(key, crc32(space)).to_bytes(4) + key).rstrip(b"=").decode()


def from_cursor(space: bytes, cursor: str) -> bytes:
    try:
        key = urlsafe_b64decode(cursor + "==")[4:]
        if to_cursor(space, key) == cursor:
            return key
    except ValueError:
        pass
    raise RankwireError(
        "bad_request",
        "this cursor is not from this list; pass `next` from the page before, as it is",
    )


async def fill_page(
    space: bytes,
    batches: AsyncIterator[dict[bytes, bytes]],
    items_in: Callable[[bytes, bytes], Iterable[T]],
    size: int,
    room_bytes: int,
) -> tuple[list[T], str | None]:
    """Take whole rows of a space until the page is full. The cursor is at the first one left."""
    page: list[T] = []
    async for rows in batches:
        for key, stored in rows.items():
            if len(page) >= size or room_bytes <= 0:
                return page, to_cursor(space, key)
            page += items_in(key, stored)
            room_bytes -= len(stored)
    return page, None
