"""Where boards are stored. Names hold no NUL, so it can join them. `board` is tenant NUL name.

| Space | Key | Value |
|---|---|---|
| boards | board | `BoardHeader` |
| lists, board | season, scope | nothing: the board's lists |
| list, board, season, scope | player | a packed record |
| | the empty key | arrivals reserved so far; there as soon as the list exists |
| refs, list, board, season, scope | player, slot | `StoredRef` |
| imports, board | source | rows done, rows refused |
| player, tenant, player | name, season, scope | nothing: the player's lists |
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from zlib import crc32

from msgspec import Struct

from rankwire.protocol._errors import RankwireError

CATALOG = b"boards"
REF_SLOTS = 20


class BoardHeader(Struct):
    signature: dict[str, str]
    made_by_player: bool
    player_lists: int = 0


class StoredRef(Struct, array_like=True):
    submits: int
    ref: str
    score: int | float
    subscore: int
    at: int


def join(*names: str) -> bytes:
    return "\0".join(names).encode()


def split(joined: bytes) -> list[str]:
    return joined.decode().split("\0")


def refs_space(list_space: bytes) -> bytes:
    return b"refs\0" + list_space


def ref_key(player: bytes, submits: int) -> bytes:
    return b"%b\0%d" % (player, submits % REF_SLOTS)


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
