"""A table's columns as typed values."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgpack
import msgspec

from rankwire.protocol import RankwireError, check_json, quote

from .._terminal import CliError
from ._dates import UNITS, find_date_order, find_time_unit, read_time
from ._numbers import find_decimal_mark, read_number
from ._options import AmbiguousError, DecimalMark, Options, Tell, TimeUnit
from ._spreadsheet import ERROR_VALUE, unguard
from ._table import Cell, Table, is_export

T = TypeVar("T")

_RUINED_BY_A_SPREADSHEET = re.compile(rf"{ERROR_VALUE}|\d[.,]\d+E\+\d\d")


class Fields:
    """Each method reads one column, with None for a cell that is empty or bad.

    Bad cells, which include empty ones in a required column, go to the table's faults.
    """

    def __init__(self, table: Table, options: Options, tell: Tell) -> None:
        self._table = table
        self._options = options
        self._tell = tell
        self._is_json = table.delimiter is None
        self._is_export = is_export(table.header)

    def text(self, column: str, *, required: bool = False) -> list[str | None]:
        return self._read(column, self._to_text, required)

    def numbers(self, column: str) -> list[int | float | None]:
        mark = self._decimal_mark(column)
        return self._read(column, lambda cell: read_number(cell, mark), required=True)

    def integers(self, column: str) -> list[int | None]:
        mark = self._decimal_mark(column)

        def to_integer(cell: Cell) -> int:
            if isinstance(number := read_number(cell, mark), float):
                raise ValueError(f"{quote(cell)} is not a whole number")
            return number

        return self._read(column, to_integer, required=False)

    def times(self, column: str) -> list[int | None]:
        cells = self._table.cells(column)
        order, unit = self._options.date_order, self._options.time_unit
        if self._is_export and self._is_json:
            unit = unit or TimeUnit.MS
        certain = unit is not None
        with self._explaining_ambiguity(column, "--date-order"):
            if order is None and (order := find_date_order(cells)):
                self._tell(f"Reading {quote(column)} in {order} order (--date-order overrules).")
        if unit is None and (unit := find_time_unit(cells)):
            self._tell(f"Reading {quote(column)} as {UNITS[unit].name} (--time-unit overrules).")
        return self._read(
            column, lambda cell: read_time(cell, order, unit, unit_is_certain=certain), True
        )

    def json(self, column: str) -> list[Any]:
        values = self._read(column, self._to_json, required=False)
        if self._is_json and self._is_export:  # where "" is a value, and not an empty cell
            return self._table.cells(column)
        return values

    def _read(self, column: str, convert: Callable[[Cell], T], required: bool) -> list[T | None]:
        values: list[T | None] = []
        for place, cell in zip(self._table.places, self._table.cells(column), strict=True):
            value = None
            if isinstance(cell, str) and not self._is_export:
                cell = cell.rstrip("\0").strip()
            if cell is not None and cell != "":
                try:
                    value = convert(cell)
                except ValueError as error:
                    self._table.faults.add(place, f"{column}: {error}")
            elif required:
                self._table.faults.add(place, f"{column} is empty; fill it in or remove the row")
            values.append(value)
        return values

    def _to_text(self, cell: object) -> str:
        if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
            cell = int(cell)
        if type(cell) is int:
            return str(cell)
        if not isinstance(cell, str):
            raise ValueError(f"{quote(cell)} is neither text nor an integer")
        if self._is_json:
            if not cell.isascii():
                _require_sendable(cell)
        elif _RUINED_BY_A_SPREADSHEET.fullmatch(cell):
            raise ValueError(
                f"{quote(cell)} is what a spreadsheet left of the value; "
                "restore it, or put ' before it if it is right"
            )
        text = cell if self._is_json else unguard(cell)
        if self._is_export or text.isascii():
            return text
        # Otherwise two spellings that look the same would be two players.
        return unicodedata.normalize("NFC", text).replace("\xa0", " ")

    def _to_json(self, cell: Cell) -> Any:
        if not self._is_json:
            try:  # not with orjson, which would round an integer of more than 64 bits
                cell = msgspec.json.decode(unguard(cell))
            except (msgspec.DecodeError, RecursionError):
                raise ValueError(f'{quote(cell)} is not JSON, such as {{"car": "red"}}') from None
        _require_sendable(cell)
        return cell

    def _decimal_mark(self, column: str) -> DecimalMark:
        if self._options.decimal:
            return self._options.decimal
        with self._explaining_ambiguity(column, "--decimal"):
            usual = self._table.delimiter in (",", None)
            mark = find_decimal_mark(self._table.cells(column), point_is_usual=usual)
        if mark is DecimalMark.COMMA:
            self._tell(f"Reading {quote(column)} with a decimal comma (--decimal overrules).")
        return mark

    @contextmanager
    def _explaining_ambiguity(self, column: str, flag: str) -> Iterator[None]:
        try:
            yield
        except AmbiguousError as error:
            words = [str(cell).split() for cell in self._table.cells(column)]
            place = self._table.places[words.index(error.text.split())]
            choices = "".join(
                f"\n  {flag} {convention} reads it as {str(value).removesuffix(' 00:00:00+00:00')}"
                for convention, value in error.readings.items()
            )
            raise CliError(
                f"{place}: {quote(error.text)} is ambiguous, and nothing else in the column "
                f"{quote(column)} settles it:{choices}"
            ) from None


def _require_sendable(value: Any) -> None:
    try:
        check_json({"rows": [{"cell": value}]})  # as deep as it will lie in a request
        msgpack.packb(value)
    except RankwireError as error:
        raise ValueError(error.message.replace("the request", "it")) from None
    except OverflowError:
        raise ValueError("it holds an integer of more than 64 bits; write that as text") from None
    except UnicodeEncodeError:
        raise ValueError("it holds half of a surrogate pair; remove that \\u escape") from None
