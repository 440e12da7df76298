"""A file as rows of cells under a header, and the errors that were found in its rows."""

import heapq
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from rankwire.protocol import quote, suggest

from .._terminal import CliError, printable

_SHOWN_MAX = 10


class Place(Struct, frozen=True, order=True, gc=False):
    """The physical line on which a row starts. `item` tells apart rows that share a line."""

    line: int
    item: int = 0

    def __str__(self) -> str:
        return f"line {self.line}, item {self.item}" if self.item else f"line {self.line}"


class Faults:
    """The first error of each bad row. They are collected so that one run reports them all."""

    def __init__(self) -> None:
        self._messages: dict[Place, str] = {}

    def __len__(self) -> int:
        return len(self._messages)

    def add(self, place: Place, message: str) -> None:
        self._messages.setdefault(place, message)

    def listing(self, shown_max: int | None = None) -> str:
        shown = heapq.nsmallest(shown_max or len(self), self._messages)
        lines = [f"  {place}: {printable(self._messages[place])}" for place in shown]
        if unshown := len(self) - len(shown):
            lines.append(f"  and {unshown:,} more")
        return "\n".join(lines)

    def stop_if_any(self) -> None:
        if self:
            raise CliError(
                f"the file has {count(len(self), 'bad row')}, so nothing was imported:\n"
                + self.listing(_SHOWN_MAX)
            )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


Cell = Any  # text from a delimited file, any value from JSON

EXPORT_COLUMNS = (
    "rank",
    "player",
    "name",
    "score",
    "subscore",
    "updated_at",
    "submits",
    "metadata",
)


@dataclass
class Table:
    """Every row is as wide as the header. Those that could not be split are in `faults`."""

    header: Sequence[str]
    delimiter: str | None = None  # None for JSON
    header_line: int | None = None
    rows: list[Sequence[Cell]] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    faults: Faults = field(default_factory=Faults)

    def index(self, column: str) -> int:
        """Case and spacing matter only where they alone tell two columns apart."""
        alike = [i for i, name in enumerate(self.header) if fold(name) == fold(column)]
        found = [i for i in alike if self.header[i].strip() == column] or alike
        if len(found) > 1:
            raise CliError(f"{len(found)} columns are named {quote(column)}; rename all but one")
        if not found:
            raise CliError(self._explain_missing(column))
        return found[0]

    def cells(self, column: str) -> list[Cell]:
        index = self.index(column)
        return [row[index] for row in self.rows]

    def _explain_missing(self, column: str) -> str:
        names = {name.strip().lower() for name in self.header} - {""}
        message = f"there is no column {quote(column)}; {printable(suggest(column, names))}"
        if self.header_line is None:
            return message
        return (
            f"{message}\nLine {self.header_line} was taken as the header, "
            f"split at {self.delimiter!r}; --header-line and --delimiter overrule that."
        )


def fold(name: str) -> str:
    return re.sub(r"[\s_\ufeff]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def matches(header: Iterable[str], columns: Iterable[str]) -> int:
    """How many of `columns` the header has."""
    names = set(map(fold, header))
    return sum(fold(column) in names for column in columns)


def is_export(header: Iterable[str]) -> bool:
    return matches(header, EXPORT_COLUMNS) == len(EXPORT_COLUMNS)
