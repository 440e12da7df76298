"""What a board remembers of each closed season: see the table in `boards/_spaces.py`."""

import msgspec

from ..boards._board import Board
from ..boards._calendar import Season
from ..runtime import Call, Cell, int_key, join


def by_key(board: Board, call: Call, key: str) -> tuple[int, Season] | None:
    stored = _cell(board, call, "closed", key.encode()).value
    return None if stored is None else msgspec.msgpack.decode(stored, type=tuple[int, Season])


def by_number(board: Board, call: Call, number: int) -> Season | None:
    key = _cell(board, call, "closed in order", int_key(number)).value
    found = None if key is None else by_key(board, call, key.decode())
    return None if found is None else found[1]


def write(board: Board, call: Call, number: int, season: Season, *, present: bool) -> None:
    """Needs actors, so it comes before a handler's other changes."""
    keyed = _cell(board, call, "closed", season.key.encode())
    numbered = _cell(board, call, "closed in order", int_key(number))
    keyed.set(msgspec.msgpack.encode((number, season)) if present else None)
    numbered.set(season.key.encode() if present else None)


def _cell(board: Board, call: Call, kind: str, name: bytes) -> Cell:
    board.header(call)
    return board.need(call, Cell, Cell.key_of(join(kind, board.tenant, board.name), name))
