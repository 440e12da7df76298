"""The making of keys, and of cursors that point at them."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from zlib import crc32

from rankwire.protocol._errors import RankwireError


def join(*names: str) -> bytes:
    """Names hold no NUL, so it can join them."""
    return "\0".join(names).encode()


def split(joined: bytes) -> list[str]:
    return joined.decode().split("\0")


def int_key(number: int) -> bytes:
    """Eight bytes that sort as the numbers do."""
    return (number + 2**63).to_bytes(8)


def int_of(key: bytes) -> int:
    return int.from_bytes(key[:8]) - 2**63


def after(key: bytes) -> bytes:
    """The least key greater than `key`."""
    return key + b"\0"


def past(prefix: bytes) -> bytes:
    """A key greater than any text that starts with `prefix`: no UTF-8 holds this byte."""
    return prefix + b"\xff"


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
