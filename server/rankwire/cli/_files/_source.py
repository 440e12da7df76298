"""What every format provides: named columns, and rows of cells."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rankwire.protocol import quote, suggest

from .._terminal import CliError, printable
from ._faults import Faults, Place

Cell = Any  # text, any value from JSON, or a workbook's number, date or time
Row = tuple[Place, Sequence[Cell]]


@dataclass(frozen=True)
class Misshapen:
    """The JSON value at which a path to a nested field broke off, as at "3-1" for score.ft.0."""

    value: Any

    def __str__(self) -> str:
        return str(self.value)


class Source(ABC):
    header: Sequence[str] = ()
    names: Sequence[str] = ()  # the header, and then the paths of nested fields
    is_json = False
    delimiter: str | None = None  # if the source is delimited text
    share_done = 0.0  # of the latest pass
    hint = ""  # for a user whose column is missing

    @abstractmethod
    def rows(self, columns: Sequence[int], faults: Faults) -> Iterator[Row]:
        """Yield the cells of two or more `columns`. Rows that cannot be split go to `faults`."""

    def find(self, column: str) -> list[int]:
        """Case and spacing matter only where they alone tell two columns apart."""
        alike = [i for i, name in enumerate(self.names) if fold(name) == fold(column)]
        if not alike and not self.is_json and is_number(column):
            return [int(column) - 1] if int(column) <= len(self.names) else []
        return [i for i in alike if self.names[i].strip() == column] or alike

    def index(self, column: str) -> int:
        found = self.find(column)
        if len(found) > 1:
            raise CliError(f"{len(found)} columns are named {quote(column)}; rename all but one")
        if not found:
            choices = suggest(column, {name.strip().lower() for name in self.names} - {""})
            raise CliError(f"there is no column {quote(column)}; {printable(choices)}{self.hint}")
        return found[0]


def is_number(column: str) -> bool:
    return bool(re.fullmatch(r"[1-9][0-9]{0,4}", column))


def normalise(text: str) -> str:
    """Without this, two spellings that look the same would be two players."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def fold(name: str) -> str:
    return re.sub(r"[\s_\ufeff]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def matches(header: Iterable[str], columns: Iterable[str]) -> int:
    """Return how many of `columns` the header has."""
    return len(set(map(fold, header)) & set(map(fold, columns)))
