"""Gives the cells of one column their type."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import Any

import msgpack
import msgspec

from rankwire.protocol import RankwireError, check_json, quote, to_ms

from ._convention import AmbiguousError, Convention
from ._durations import Durations
from ._numbers import parse_number, to_number
from ._options import DateOrder, DecimalMark, Field, Kind, Options, Tell, TimeUnit
from ._source import Cell, Misshapen, Source, normalise
from ._spreadsheet import ERROR_VALUE, unguard
from ._times import COUNT, ISO_DATE, parse_count, parse_date

_RUINED_BY_A_SPREADSHEET = re.compile(rf"{ERROR_VALUE}|\d[.,]\d+E\+\d\d")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Column:
    """Converts cells for one pass over a table. `cells` starts another pass over this column."""

    def __init__(
        self,
        field: Field,
        source: Source,
        cells: Callable[[], Iterable[Cell]],
        options: Options,
        tell: Tell,
        exact: bool,
    ) -> None:
        self._field, self._source, self._cells, self._exact = field, source, cells, exact
        self._point_is_usual = source.is_json or source.delimiter == ","
        self._convert: Callable[[Cell], Any] = {
            Kind.TEXT: self._text,
            Kind.NUMBER: self._number,
            Kind.INTEGER: self._integer,
            Kind.SCORE: self._number,
            Kind.DURATION: Durations(options.score_unit, self._decimal, tell).read,
            Kind.TIME: self._time,
            Kind.JSON: self._json,
            Kind.FLAG: self._flag,
        }[field.kind]

        def note(flag: str, choice: object) -> None:
            if choice is not DecimalMark.POINT:
                tell(f"Reading {quote(field.column)} as if with {flag} {choice}.")

        unit = options.time_unit or (TimeUnit.MS if exact and source.is_json else None)
        self._unit_is_given = unit is not None
        count = partial(parse_count, any_size=self._unit_is_given)
        marks, orders = options.decimal or DecimalMark, options.date_order or DateOrder
        self._marks = Convention("--decimal", marks, parse_number, self._texts, note)
        self._orders = Convention("--date-order", orders, parse_date, self._texts, note)
        self._units = Convention("--time-unit", unit or TimeUnit, count, self._texts, note)

    def read(self, cell: Cell) -> Any:
        """Raises ValueError for a bad cell, and AmbiguousError if the column needs a flag."""
        if type(cell) is str and not self._exact:
            cell = cell.rstrip("\0").strip()
        elif type(cell) is Misshapen:
            cause = f"the row has {quote(cell.value)} on the way to this field"
            raise ValueError(f"{self._field.column}: {cause}; give it the shape of the other rows")
        if cell is not None and cell != "":
            try:
                return self._convert(cell)
            except (ValueError, AmbiguousError) as error:
                error.args = (f"{self._field.column}: {error}",)
                raise
            except RecursionError:
                raise ValueError(f"{self._field.column}: it is nested too deeply") from None
        if self._exact and self._source.is_json and self._field.kind is Kind.JSON:
            return cell
        if self._field.required:
            raise ValueError(f"{self._field.column} is empty; fill it in or remove the row")
        return None

    def _texts(self) -> Iterator[str]:
        return (" ".join(cell.split()) for cell in self._cells() if type(cell) is str)

    def _text(self, cell: Cell) -> str:
        if type(cell) is not str:
            if type(cell) is float and cell.is_integer() and abs(cell) < 1e15:
                cell = int(cell)
            if type(cell) is not int:
                raise ValueError(f"{quote(str(cell))} is neither text nor an exact integer")
            return str(cell)
        if self._source.is_json:
            if not cell.isascii():
                _require_sendable(cell)
        elif self._source.delimiter or not self._exact:
            if _RUINED_BY_A_SPREADSHEET.fullmatch(cell):
                raise ValueError(
                    f"{quote(cell)} is what a spreadsheet left of the value; "
                    "restore it, or put ' before it if it is right"
                )
            cell = unguard(cell)
        return cell if self._exact or cell.isascii() else normalise(cell)

    def _number(self, cell: Cell) -> int | float:
        if type(cell) is not str:
            return to_number(cell, cell)
        if cell.isdecimal() and len(cell) < 19:
            return int(cell)
        return to_number(self._decimal(cell), cell)

    def _decimal(self, text: str, point_is_usual: bool = False) -> Decimal | None:
        usual = (point_is_usual or self._point_is_usual) and "," not in text
        return self._marks.read(text, DecimalMark.POINT if usual else None)

    def _integer(self, cell: Cell) -> int:
        if isinstance(number := self._number(cell), float):
            raise ValueError(f"{quote(cell)} is not a whole number")
        return number

    def _time(self, cell: Cell) -> int:
        text = str(cell)
        if text[4:5] == "-" == text[7:8]:
            with suppress(ValueError, RankwireError):
                moment = datetime.fromisoformat(text)
                return to_ms(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
        text = " ".join(text.split())
        is_count = COUNT.fullmatch(text) and (self._unit_is_given or not ISO_DATE.match(text))
        if (instant := self._units.read(text) if is_count else self._orders.read(text)) is not None:
            with suppress(RankwireError):
                return to_ms(instant)
        remedy = (
            "if it counts time, --time-unit says in what"
            if COUNT.fullmatch(text)
            else "write it like 2024-01-31 or 2024-01-31T18:30:00+01:00"
        )
        raise ValueError(f"{quote(text)} is not a time; {remedy}")

    def _json(self, cell: Cell) -> Any:
        if not self._source.is_json and type(cell) not in (int, float, bool):
            try:  # not with orjson, which would round an integer of more than 64 bits
                cell = msgspec.json.decode(unguard(str(cell)))
            except msgspec.DecodeError:
                raise ValueError(f'{quote(cell)} is not JSON, such as {{"car": "red"}}') from None
        _require_sendable(cell)
        return cell

    def _flag(self, cell: Cell) -> bool:
        if (flag := _FLAGS.get(str(cell).lower())) is None:
            raise ValueError(f"{quote(cell)} is neither true nor false")
        return flag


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
