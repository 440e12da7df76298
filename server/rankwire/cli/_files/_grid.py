"""Finds the header of a grid of cells, and reads the rows under it.

A file offers several grids: one for each delimiter, or one for each sheet. `csv.Sniffer` would
choose by the data, so title rows and decimal commas mislead it. We choose the grid and the row
that have the most of the columns that the user named.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from statistics import mode

from ._faults import Faults, Place, count
from ._options import Tell
from ._source import Cell, Row, Source, is_number, matches

Record = tuple[int, list[Cell]]  # a line number, and the cells that start on it, if any

_TITLE_ROWS_MAX = 50


class Grid(Source):
    header_line = 0  # stays 0 if the columns have only numbers
    fit: tuple[int, ...] = ()  # greater for a grid that is more likely the right one

    def find_header(self, wanted: Sequence[str], header_line: int | None, tell: Tell) -> None:
        self._tell = tell
        records = islice(self._records(header_line or 1), _TITLE_ROWS_MAX)
        top = {line: list(map(str, cells)) for line, cells in records}
        if not any(top.values()):
            return

        def fit(line: int) -> tuple[int, bool, int]:
            found = matches(top[line], wanted)
            # With no name to go by, a header is the widest row of words.
            words = len(top[line]) > 1 and not any(cell[:1].isdigit() for cell in top[line])
            return found, bool(found) or words, _filled_width(top[line])

        if all(map(is_number, wanted)):
            widths = [len(cells) for cells in top.values() if cells]
            needed = max(2, *map(int, wanted))
            self.fit = tuple(sum(width >= least for width in widths) for least in (needed, 2))
            self.header_line = min(top) if header_line else 0
            numbers = [str(number + 1) for number in range(mode(widths))]
            self.header = self.names = top.get(self.header_line, numbers)
        else:
            self.header_line = min(top) if header_line else max(top, key=fit)
            self.fit = fit(self.header_line)
            self.header = self.names = top[self.header_line]
            self.hint += f"\nLine {self.header_line} was taken as the header; "
            self.hint += "--header-line overrules that. With no header, give columns by number."

    @abstractmethod
    def _records(self, first_line: int) -> Iterator[Record]:
        """Yield the records that are not blank. One whose quoting is broken has no cells."""

    def rows(self, columns: Sequence[int], faults: Faults) -> Iterator[Row]:
        pick, header = itemgetter(*columns), self.header
        width, named_width = len(header), _filled_width(header)
        if not self.header_line:
            self._tell("Reading the first row as data (--header-line 1 makes it the header).")
        records = self._records(self.header_line or 1)
        for line, cells in islice(records, 1 if self.header_line else 0, None):
            if cells == header and named_width > 1 and self.header_line:
                self._tell("Skipping the lines that repeat the header.")
            elif len(cells) == width:
                yield Place(line), pick(cells)
            elif not cells:
                faults.add(Place(line), 'a quote is unmatched; write "Big" Bo as """Big"" Bo"')
            elif len(cells) >= named_width >= _filled_width(cells):  # only empty cells differ
                yield Place(line), pick(cells + [""] * width)
            else:  # padding or cutting the row could move a value into the wrong column unnoticed
                remedy = (
                    f"put double quotes around a value that holds {self.delimiter!r}"
                    if len(cells) > named_width
                    else "complete the row or remove it"
                )
                model = "the header has" if self.header_line else "most rows have"
                found = count(len(cells), "cell")
                faults.add(Place(line), f"it has {found} where {model} {named_width}; {remedy}")


def _filled_width(cells: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)
