"""This table shows where boards are stored. `board` stands for a tenant and a name.

| Space | Key | Value |
|---|---|---|
| boards | board | `BoardHeader` |
| retired | board | `Retired`, which outlasts a reset or a deletion |
| definitions | board | what `board.define` gave, and those settings of its family that it needs |
| lists, board | season, scope | nothing: the board's lists |
| list, board, season, scope | player | a packed record |
| | the empty key | the count of reserved arrivals, and the time of the latest write |
| kept, list, board, all time, scope | player, a reason | a packed record: see `_all_time.py` |
| refs, list, board, season, scope | player, slot | `StoredRef` |
| seats, list, board, season, scope | player | the number of their bucket |
| | NUL, that number | the bucket's group |
| entrants, list, board, season, scope | player | nothing: those whom an `EntryPolicy` let in |
| imports, board | source | rows done, rows refused |
| calendar, board | the empty key | `CalendarState` |
| shapes, board | season | `SeasonRules` |
| closed, board | season | its number among the closed ones, and its times; nothing once deleted |
| closed in order, board | that number | the season |
| history, board, scope | that number, negated | `Summary` |
| players, tenant, shard | player, name, season, scope | a `DataRef`; `_founders.py` may mark it |
"""

from collections.abc import AsyncIterator
from typing import NamedTuple

from msgspec import Struct

from ..runtime import Reader, Row, join, player_index_space

DEFINITIONS = b"definitions"
REF_SLOTS = 20
SPACE_NAMES = (
    *("boards", "retired", "definitions", "lists", "list", "kept", "refs", "seats", "entrants"),
    *("imports", "calendar", "shapes", "closed", "closed in order", "history"),
)


class StoredRef(Struct, array_like=True):
    submits: int
    ref: str | None
    score: int | float
    subscore: int
    at: int


def list_space(tenant: str, board: str, season: str, scope: str) -> bytes:
    return f"list\0{tenant}\0{board}\0{season}\0{scope}".encode()


def history_space(tenant: str, board: str, scope: str) -> bytes:
    return join("history", tenant, board, scope)


def player_index_row(list_space: bytes, player: bytes) -> tuple[bytes, bytes]:
    """Return the row of the player index that says that a player is on a list."""
    _, tenant, rest = list_space.split(b"\0", 2)
    return player_index_space(tenant, player), player + b"\0" + rest


def refs_space(list_space: bytes) -> bytes:
    return b"refs\0" + list_space


def seats_space(list_space: bytes) -> bytes:
    return b"seats\0" + list_space


def entrants_space(list_space: bytes) -> bytes:
    return b"entrants\0" + list_space


def kept_space(list_space: bytes) -> bytes:
    return b"kept\0" + list_space


class KeptRows(NamedTuple):
    deleted: Row
    displaced: Row


def kept_rows(all_time_space: bytes, player: bytes) -> KeptRows:
    space = kept_space(all_time_space)
    return KeptRows((space, player + b"\0deleted"), (space, player + b"\0displaced"))


def spaces_of(list_space: bytes) -> list[bytes]:
    """Return all the spaces that are deleted with a list."""
    companions = refs_space, seats_space, entrants_space, kept_space
    return [list_space, *(each(list_space) for each in companions)]


def ref_key(player: bytes, submits: int) -> bytes:
    return b"%b\0%d" % (player, submits % REF_SLOTS)


async def players_on(reader: Reader, list_space: bytes) -> AsyncIterator[list[bytes]]:
    """Yield pages of the players who have a record or a seat, and so a row in the player index."""
    for space in (list_space, seats_space(list_space), entrants_space(list_space)):
        async for page in reader.scan(space):
            if players := [key for key in page if key[:1] > b"\1"]:
                yield players
