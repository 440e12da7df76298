"""Reads CSV and similar formats.

`csv.Sniffer` guesses from the data, so title rows and decimal commas mislead it. This module uses
the column names that the user asked for. It chooses the delimiter and the header row that contain
the most of those names.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from rankwire.protocol import quote

from .._terminal import CliError
from ._options import Options, Tell
from ._table import EXPORT_COLUMNS, Place, Table, count, matches

_DELIMITERS = (",", ";", "\t", "|")
_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\s]*', re.IGNORECASE)  # Excel's hint
_TITLE_ROWS_MAX = 50


def read_delimited(text: str, wanted: Sequence[str], options: Options, tell: Tell) -> Table:
    csv.field_size_limit(2**31 - 1)  # the text is in memory already
    lines = io.StringIO(text, newline="").readlines()
    table = _find_header(lines, wanted or EXPORT_COLUMNS, options)
    assert table.delimiter
    assert table.header_line
    header, width = table.header, len(table.header)
    named_width = _filled_width(header)

    for line, cells in islice(_records(lines, table.delimiter, table.header_line), 1, None):
        place = Place(line)
        if cells is None:
            table.faults.add(place, 'a quote is unmatched; write "Big" Bo as """Big"" Bo"')
        elif cells == header and named_width > 1:
            tell(f"Skipping line {line}, which repeats the header.")
        elif len(cells) == width:
            table.rows.append(tuple(cells))
            table.places.append(place)
        elif len(cells) >= named_width >= _filled_width(cells):  # only empty cells differ
            table.rows.append((*cells, *[""] * width)[:width])
            table.places.append(place)
        else:
            # Padding or cutting the row could move a value into the wrong column unnoticed.
            table.faults.add(place, _explain_width(len(cells), named_width, table.delimiter))
    return table


def _records(
    lines: list[str], delimiter: str, first_line: int
) -> Iterator[tuple[int, list[str] | None]]:
    """The line and cells of each record that is not empty; None if its quoting is broken."""
    rest = islice(lines, min(first_line - 1, len(lines)), None)
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = first_line + reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield line, None
        else:
            if "".join(cells).strip(" \t\xa0\0\x1a"):
                yield line, cells


def _find_header(lines: list[str], wanted: Sequence[str], options: Options) -> Table:
    hint = _SEP_LINE.fullmatch(lines[0])
    if options.delimiter is not None:
        delimiters: Sequence[str] = [_parse_delimiter(options.delimiter)]
    else:
        delimiters = [hint[1]] if hint else _DELIMITERS
    first_line = options.header_line or (2 if hint else 1)
    tries = 1 if options.header_line else _TITLE_ROWS_MAX
    candidates = [
        Table(cells, delimiter, line)
        for delimiter in delimiters
        for line, cells in islice(_records(lines, delimiter, first_line), tries)
        if cells
    ]
    if not candidates:
        raise CliError(f"there is no header on or after line {first_line}")

    def likelihood(table: Table) -> tuple[int, bool, int]:
        found = matches(table.header, wanted)
        # With no name to go by, a header is the widest row of words.
        return found, bool(found) or _is_words(table.header), _filled_width(table.header)

    return max(candidates, key=likelihood)  # the first among equals


def _parse_delimiter(flag: str) -> str:
    delimiter = _DELIMITER_NAMES.get(flag.lower(), flag)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise CliError(f"--delimiter takes one character, or `tab`, not {quote(flag)}")
    return delimiter


def _is_words(cells: Sequence[str]) -> bool:
    return not any(cell[:1].isdigit() for cell in cells) and len(cells) > 1


def _filled_width(cells: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)


def _explain_width(width: int, expected: int, delimiter: str) -> str:
    remedy = (
        f"put double quotes around a value that holds {delimiter!r}"
        if width > expected
        else "complete the row or remove it"
    )
    return f"it has {count(width, 'cell')} where the header has {expected}; {remedy}"
