"""A ranking as CSV or JSON Lines."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from rankwire.protocol import to_datetime

from .._terminal import printable
from ._spreadsheet import guard
from ._table import EXPORT_COLUMNS

# Beyond what the csv module quotes: edge spaces, and what other locales' spreadsheets split at.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^\s|\s$')


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"


@dataclass
class Ranked:
    rank: int
    player: str
    name: str | None
    score: int | float | str
    subscore: int
    updated_at: int
    submits: int
    metadata: Any


def to_lines(rows: Iterable[Ranked], form: Format, *, terminal: bool = False) -> Iterator[bytes]:
    """UTF-8. For a `terminal`, control characters are spelled out."""
    if form is Format.CSV:
        yield f"{','.join(EXPORT_COLUMNS)}\n".encode()
    for row in rows:
        line = _to_csv(row) if form is Format.CSV else _to_json(row)
        yield f"{printable(line) if terminal else line}\n".encode()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    if path.exists() and not path.is_file():  # a pipe or /dev/null must stay what it is
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _to_csv(row: Ranked) -> str:
    cells = (
        row.rank,
        _text_cell(row.player),
        _text_cell(row.name or ""),
        repr(row.score).removesuffix(".0") if isinstance(row.score, float) else row.score,
        row.subscore,
        to_datetime(row.updated_at).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        row.submits,
        "" if row.metadata is None else _text_cell(_to_json(row.metadata)),
    )
    return ",".join(map(str, cells))


def _text_cell(text: str) -> str:
    cell = guard(text)
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def _to_json(value: Any) -> str:
    return orjson.dumps(value).decode()
