"""Opens a file of any format, and streams the rows that a caller asks for."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from operator import call
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rankwire.protocol import quote

from .._terminal import CliError, printable
from ._columns import Column
from ._convention import AmbiguousError
from ._delimited import open_delimited
from ._faults import Faults, Place
from ._json import Json, looks_like_json
from ._options import Field, Kind, Options, Tell, Totals
from ._source import Cell, Row, Source, fold, normalise
from ._spreadsheet import unguard
from ._unpacking import starts_with, to_utf8, unpack

Where = Sequence[tuple[str, Collection[str]]]

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_TOTALS_LABEL = re.compile(r"((grand )?totals?|totale|totaal|sum|summe|gesamt|итого|合計|合计):?")
_NO_RESULT = {"", "DNF", "DNS", "DNQ", "DNP", "DSQ", "DQ", "N/A", "#N/A", "NA", "NULL", "NONE"}
_NO_RESULT |= {"\\N", "-", "--", "\u2013", "\u2014", "\u2212"}


@contextmanager
def open_table(
    path: Path, wanted: Sequence[str], options: Options, tell: Tell
) -> Iterator["Table"]:
    """Open a file, or standard input for `-`. The `wanted` columns choose its header and rows."""
    tell = cache(tell)  # each note is told once, however many rows and passes lead to it
    with TemporaryDirectory(prefix="rankwire-") as scratch:
        try:
            source = _open_source(path, Path(scratch), wanted or ["player"], options, tell)
        except OSError as error:
            raise CliError(f"cannot read {printable(str(path))}: {error.strerror}") from None
        if options.header_line and not source.header:
            raise CliError(f"there is no header on or after line {options.header_line}")
        yield Table(source, options, tell)


def _open_source(
    path: Path, scratch: Path, wanted: Sequence[str], options: Options, tell: Tell
) -> Source:
    named_json = Path(path.name.lower().removesuffix(".gz")).suffix in _JSON_SUFFIXES
    path = unpack(path, scratch)
    if starts_with(path, b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from ._workbook import open_workbook

        return open_workbook(path, wanted, options, tell)
    if starts_with(path, b"%PDF-", b"SQLite format 3"):
        raise CliError("the file is a PDF or a database; export its table as CSV")
    path = to_utf8(path, scratch, options.encoding, tell)
    if looks_like_json(path) or (named_json and not options.delimiter):
        return Json(path, wanted, options.rows, tell)
    return open_delimited(path, wanted, options, tell)


class Table:
    def __init__(self, source: Source, options: Options, tell: Tell) -> None:
        self._source, self._options, self._tell = source, options, tell
        self.header = source.header  # empty for a file with no rows and no header
        self.faults = Faults()
        self.no_result: Counter[str] = Counter()  # what the rows that `read` last skipped said

    def has(self, *columns: str) -> bool:
        return all(map(self._source.find, columns))

    def read(
        self,
        fields: Sequence[Field | None],
        *,
        where: Where = (),
        exact: bool = False,
        advance: Callable[[float], None] | None = None,
    ) -> Iterator[tuple[Place, list[Any]]]:
        """Yield a value for each field of each good row. Afterwards, call `faults.stop_if_any`.

        `where` keeps the rows that have one of the values in each column. `exact` is for a file
        that `write_table` wrote. `advance` is given the share done, from 0 to 1, now and then.
        """
        self.no_result.clear()
        if not self.header:
            return
        select = partial(self._select, fields, where, exact)

        def cells_of(position: int) -> Iterator[Cell]:
            return (cells[position] for _, cells in select(Faults(), Counter()))

        readers = [
            Column(field, self._source, partial(cells_of, i), self._options, self._tell, exact).read
            if field
            else lambda cell: None
            for i, field in enumerate(fields)
        ]
        for number, (place, cells) in enumerate(select(self.faults, self.no_result), 1):
            if advance and not number % 8192:
                advance(self._source.share_done)
            try:
                values = list(map(call, readers, cells))
            except ValueError as error:
                self.faults.add(place, str(error))
            except AmbiguousError as error:
                raise CliError(f"{place}: {error}") from None
            else:
                yield place, values
        if advance:
            advance(1.0)

    def _select(
        self,
        fields: Sequence[Field | None],
        where: Where,
        exact: bool,
        faults: Faults,
        no_result: Counter[str],
    ) -> Iterator[Row]:
        """Yield the rows to convert. Each has the cells of `fields`, and then a few more."""
        index = self._source.index
        columns = [index(field.column) if field else 0 for field in fields]
        kinds = [field and field.kind for field in fields]
        scores = [i for i, kind in enumerate(kinds) if kind in (Kind.SCORE, Kind.DURATION)]
        tests = [
            (i, set(map(_as_text, values))) for i, (_, values) in enumerate(where, len(fields))
        ]
        player = columns[kinds.index(Kind.TEXT)] if Kind.TEXT in kinds else 0
        columns += [*(index(column) for column, _ in where), 0, player]

        rows = self._source.rows(columns, faults)
        following = first = next(rows, None)
        while row := following:
            following = next(rows, None)
            cells = row[1]
            if tests and not all(_as_text(cells[i]) in values for i, values in tests):
                continue
            if not following and row is not first and not exact and self._skips_as_totals(row):
                return
            for i in scores:
                if (said := _as_text(cells[i])).upper() in _NO_RESULT:
                    no_result[said or "empty"] += 1
                    break
            else:
                yield row

    def _skips_as_totals(self, last: Row) -> bool:
        place, cells = last
        labels = [cell for cell in cells[-2:] if _TOTALS_LABEL.fullmatch(fold(_as_text(cell)))]
        if not labels or self._options.totals is Totals.KEEP:
            return False
        if self._options.totals is None:
            raise CliError(
                f"{place} is labelled {quote(labels[0])}, like a row of totals; "
                "leave it out with --totals skip, or import it with --totals keep"
            )
        self._tell(f"Skipping the totals on {place}.")
        return True


def _as_text(cell: Cell) -> str:
    if type(cell) is str:
        return cell if cell.isdecimal() else normalise(unguard(cell.strip())).strip()
    if cell is None:
        return ""
    if isinstance(cell, dict | list):
        return "..."
    return str(cell).lower() if type(cell) is bool else str(cell).removesuffix(".0")
