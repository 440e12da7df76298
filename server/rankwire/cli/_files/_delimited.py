"""Reads CSV and similar formats."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from rankwire.protocol import quote

from .._terminal import CliError
from ._grid import Grid, Record
from ._options import Options, Tell
from ._source import is_number

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\s]*', re.IGNORECASE)  # Excel's hint
_CELL_LENGTH_MAX = 2**24  # or an open quote would take the rest of the file into memory


def open_delimited(path: Path, wanted: Sequence[str], options: Options, tell: Tell) -> Grid:
    with path.open(encoding="utf-8-sig") as file:
        sep_line = _SEP_LINE.fullmatch(file.readline(100))
    if options.delimiter is not None:
        delimiters = _DELIMITER_NAMES.get(options.delimiter.lower(), options.delimiter)
        if len(delimiters) != 1 or delimiters in '"\r\n':
            raise CliError(f"--delimiter takes one character, or `tab`, not {quote(delimiters)}")
    elif sep_line:
        delimiters = sep_line[1]
    else:  # the first among equals wins, and with no header `ada;1,5` splits equally well at both
        delimiters = "\t;|," if all(map(is_number, wanted)) else ",;\t|"
    csv.field_size_limit(_CELL_LENGTH_MAX)
    grids = [_Delimited(path, each, skipped_lines=1 if sep_line else 0) for each in delimiters]
    for grid in grids:
        grid.find_header(wanted, options.header_line, tell)
    return max(grids, key=lambda grid: grid.fit)


class _Delimited(Grid):
    delimiter: str

    def __init__(self, path: Path, delimiter: str, skipped_lines: int) -> None:
        self._path, self._skipped_lines = path, skipped_lines
        self.delimiter = delimiter
        self.hint = f"\nLines were split at {delimiter!r}; --delimiter overrules that."

    def _records(self, first_line: int) -> Iterator[Record]:
        size = self._path.stat().st_size
        line = first_line = max(first_line, self._skipped_lines + 1)
        with self._path.open("rb") as raw, io.TextIOWrapper(raw, "utf-8-sig", newline="") as file:
            rest = islice(file, min(first_line - 1, size), None)
            reader = csv.reader(rest, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            while True:
                try:
                    for cells in reader:
                        if "".join(cells).strip(" \t\xa0\0\x1a"):
                            yield line, cells
                        line = first_line + reader.line_num
                        if not line % 4096:
                            self.share_done = raw.tell() / size
                    return
                except csv.Error:
                    yield line, []
                    line = first_line + reader.line_num
