"""Writes a workbook in constant memory. What Excel would change is written as text."""

import re
from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import orjson
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from rankwire.protocol import quote, to_datetime

from .._terminal import CliError
from ._options import Field, Kind

_ROWS_MAX = 1_048_575  # under the header
_CELL_LENGTH_MAX = 32_767  # in UTF-16 units
# A workbook writes ESC as _x001B_. XlsxWriter protects such text, but not where two overlap.
_OVERLAPPING_ESCAPES = re.compile(r"_x[0-9a-fA-F]{4}(_x|[\0-\x1f\ufffe\uffff])")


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
                raise _cannot_hold(f"more than 32,767 characters in a cell, as row {row + 1} has")
            if not _OVERLAPPING_ESCAPES.search(text):
                sheet.write_string(row, column, text, as_text)
            elif text.isprintable():  # separate runs of text keep the escapes apart
                runs = re.split("(?<=_)(?=x)", text)
                sheet.write_rich_string(row, column, as_text, *runs, as_text)
            else:
                raise _cannot_hold(f"the text {quote(text)}")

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
                raise _cannot_hold(f"more than {_ROWS_MAX:,} rows")
            for column, (field, value) in enumerate(zip(fields, values, strict=True)):
                if value is not None:
                    write(row, column, field.kind, value)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError


def _cannot_hold(what: str) -> CliError:
    return CliError(f"a workbook cannot hold {what}; export to .csv or .jsonl instead")
