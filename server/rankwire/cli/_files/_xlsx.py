"""Writes a workbook in constant memory. What Excel would change is written as text."""

import re
from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import orjson
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from rankwire.protocol import to_datetime

from .._terminal import CliError
from ._options import Field, Kind

_ROWS_MAX = 1_048_575  # under the header
_CELL_LENGTH_MAX = 32_767  # in UTF-16 units
_INSIDE_AN_ESCAPE = re.compile(r"(?<=_)(?=x[0-9A-Fa-f]{4})")


class _Float(float):
    """XlsxWriter formats a number to 16 digits, and some floats need 17."""

    def __format__(self, spec: str) -> str:
        return repr(self)


def write_xlsx(file: BinaryIO, fields: Sequence[Field], rows: Iterable[Sequence[Any]]) -> None:
    with TemporaryDirectory(prefix="rankwire-", ignore_cleanup_errors=True) as scratch:
        settings = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        book = xlsxwriter.Workbook(file, {**settings, "remove_timezone": True})
        sheet = book.add_worksheet()
        as_text = book.add_format({"num_format": "@"})
        as_time = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

        def write_text(row: int, column: int, text: str) -> None:
            if len(text.encode("utf-16-le")) > 2 * _CELL_LENGTH_MAX:
                raise _too_large(f"{_CELL_LENGTH_MAX:,} characters in a cell (row {row + 1:,})")
            # XlsxWriter mis-escapes text like _x0041_x0042_, unless it comes in separate runs.
            first, *others = _INSIDE_AN_ESCAPE.split(text)
            if others:
                sheet.write_rich_string(row, column, as_text, first, *others, as_text)
            else:
                sheet.write_string(row, column, text, as_text)

        def write(row: int, column: int, kind: Kind, value: Any) -> None:
            if kind is Kind.TEXT:
                write_text(row, column, value)
            elif kind is Kind.JSON:
                write_text(row, column, orjson.dumps(value).decode())
            elif kind is Kind.FLAG:
                sheet.write_boolean(row, column, value)
            elif kind is Kind.TIME and 1900 < to_datetime(value).year < 9999:
                sheet.write_datetime(row, column, to_datetime(value), as_time)
            elif kind is Kind.TIME:
                write_text(row, column, to_datetime(value).isoformat())
            elif isinstance(value, float) or abs(int(value)) < 10**15:
                sheet.write_number(row, column, _Float(value))
            else:
                write_text(row, column, str(value))

        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(fields) - 1, 20)  # a time that does not fit is shown as ####
        for column, field in enumerate(fields):
            write_text(0, column, field.column)
        for row, values in enumerate(rows, 1):
            if row > _ROWS_MAX:
                raise _too_large(f"{_ROWS_MAX:,} rows")
            for column, (field, value) in enumerate(zip(fields, values, strict=True)):
                if value is not None:
                    write(row, column, field.kind, value)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError


def _too_large(limit: str) -> CliError:
    return CliError(f"a workbook holds at most {limit}; export to .csv or .jsonl instead")
