"""Reads .xlsx, .xls and .ods. Calamine holds a whole sheet in memory, so the size is limited."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import islice
from pathlib import Path

import python_calamine as calamine

from rankwire.protocol import quote

from .._terminal import CliError, printable
from ._grid import Grid, Record
from ._options import Options, Tell
from ._source import Cell, fold

_UNPACKED_BYTES_MAX = 2**30
_OTHER_ZIP_ERRORS = zlib.error, EOFError, RuntimeError, ValueError


def open_workbook(path: Path, wanted: Sequence[str], options: Options, tell: Tell) -> Grid:
    try:
        _check_size(path)
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            best: list[_Sheet] = []
            for name in _sheet_names(book, options.sheet):
                sheet = _Sheet(book.get_sheet_by_name(name, load_merged_cells=False))
                sheet.find_header(wanted, options.header_line, tell)
                if not best or sheet.rank > best[0].rank:
                    best = [sheet]
                elif sheet.rank == best[0].rank and sheet.header:
                    best.append(sheet)
            if len(best) != 1:
                names = " or ".join(quote(sheet.name) for sheet in best) or "any sheet"
                raise CliError(f"the rows could be on {names}; choose with --sheet")
            if len(book.sheet_names) > 1 and options.sheet is None:
                tell(f"Reading the sheet {quote(best[0].name)} (--sheet overrules).")
            return best[0]
    except (calamine.CalamineError, zipfile.BadZipFile, *_OTHER_ZIP_ERRORS) as error:
        raise CliError(
            f"the file is not a workbook, or it is damaged or locked ({printable(str(error))}); "
            "save it again as .xlsx or CSV, or unzip it if it is an archive"
        ) from None


def _check_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):  # .xls is not compressed
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _UNPACKED_BYTES_MAX:
            raise CliError("the workbook unpacks to more than 1 GiB; save the sheet as CSV")
        if archive.testzip():  # which also finds a member that is larger than it claims
            raise zipfile.BadZipFile("a checksum is wrong")


def _sheet_names(book: calamine.CalamineWorkbook, asked: str | None) -> list[str]:
    if asked is None:
        visible = calamine.SheetVisibleEnum.Visible
        return [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
    named = [name for name in book.sheet_names if fold(name) == fold(asked)]
    numbered = [name for number, name in enumerate(book.sheet_names, 1) if str(number) == asked]
    if not named and not numbered:
        choices = ", ".join(map(quote, book.sheet_names))
        raise CliError(f"there is no sheet {quote(asked)}; choose from {choices}")
    return [asked] if asked in named else named or numbered


class _Sheet(Grid):
    def __init__(self, sheet: calamine.CalamineSheet) -> None:
        self._sheet, self.name = sheet, sheet.name
        self.hint = f"\nThe sheet {quote(sheet.name)} was read; --sheet overrules that."

    @property
    def rank(self) -> tuple[int, ...]:
        """A sheet wins by the named columns that it has, and never by its size."""
        return self.fit[:1] if self.header_line else tuple(map(bool, self.fit))

    def _records(self, first_line: int) -> Iterator[Record]:
        if self._sheet.start is None or self._sheet.end is None:
            return
        margin, height = [""] * self._sheet.start[1], self._sheet.end[0] + 1
        rows: Iterator[list[Cell]] = self._sheet.iter_rows(preserve_errors=True)
        for line, cells in islice(enumerate(rows, 1), min(first_line - 1, height), None):
            self.share_done = line / height
            if any(str(cell).strip() for cell in cells):
                yield line, [*margin, *map(_plain, cells)]


def _plain(cell: Cell) -> Cell:
    if type(cell) is float and cell.is_integer() and abs(cell) < 1e15:  # past that, it was rounded
        return int(cell)
    if type(cell) is timedelta:
        return f"{cell.total_seconds():f}s"
    return cell.value if type(cell) is calamine.CellError else cell
