"""Gives the cells of one column their type."""

import re
import unicodedata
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
from ._numbers import parse_number, to_number
from ._options import DateOrder, DecimalMark, Field, Kind, Options, ScoreUnit, Tell, TimeUnit
from ._source import Cell, Source
from ._spreadsheet import ERROR_VALUE, unguard
from ._times import COUNT, ISO_DATE, parse_count, parse_date, parse_duration

_RUINED_BY_A_SPREADSHEET = re.compile(rf"{ERROR_VALUE}|\d[.,]\d+E\+\d\d")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_BARE_DECIMAL = re.compile(r"\d*[.,](?!0$)\d+")  # pandas writes whole numbers like 83456.0
_NOT_A_DURATION = re.compile(r"\+.*|.*[.,]\d\d[.,].*")  # a gap to the winner, or a mistyped time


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
        self._field, self._source, self._cells = field, source, cells
        self._tell, self._exact, self._score_unit = tell, exact, options.score_unit
        self._first_timed_ms = self._least_bare_ms = Decimal(0)
        self._convert: Callable[[Cell], Any] = {
            Kind.TEXT: self._text,
            Kind.NUMBER: self._number,
            Kind.INTEGER: self._integer,
            Kind.SCORE: self._number,
            Kind.DURATION: self._duration,
            Kind.TIME: self._time,
            Kind.JSON: self._json,
            Kind.FLAG: self._flag,
        }[field.kind]

        def convention(flag: str, given: Any, choices: Iterable[Any], parse: Any) -> Any:
            def on_settled(choice: object) -> None:
                if choice is not DecimalMark.POINT:
                    tell(f"Reading {quote(field.column)} as if with {flag} {choice}.")

            return Convention(flag, [given] if given else choices, parse, self._texts, on_settled)

        unit = options.time_unit or (TimeUnit.MS if exact and source.is_json else None)
        self._unit_is_given = unit is not None
        self._marks: Convention[DecimalMark, Decimal] = convention(
            "--decimal", options.decimal, DecimalMark, parse_number
        )
        self._orders: Convention[DateOrder, datetime] = convention(
            "--date-order", options.date_order, DateOrder, parse_date
        )
        self._units: Convention[TimeUnit, int] = convention(
            "--time-unit", unit, TimeUnit, partial(parse_count, any_size=self._unit_is_given)
        )

    def read(self, cell: Cell) -> Any:
        """Raises ValueError for a bad cell, and AmbiguousError if the column needs a flag."""
        if type(cell) is str and not self._exact:
            cell = cell.rstrip("\0").strip()
        if cell is not None and cell != "":
            try:
                return self._convert(cell)
            except (ValueError, AmbiguousError) as error:
                error.args = (f"{self._field.column}: {error}",)
                raise
        if self._exact and self._source.is_json and self._field.kind is Kind.JSON:
            return cell
        if self._field.required:
            raise ValueError(f"{self._field.column} is empty; fill it in or remove the row")
        return None

    def _texts(self) -> Iterator[str]:
        return (" ".join(cell.split()) for cell in self._cells() if type(cell) is str)

    def _text(self, cell: Cell) -> str:
        if type(cell) is not str:
            if isinstance(cell, float | Decimal) and abs(cell) < 1e15 and cell == int(cell):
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
        if self._exact or cell.isascii():
            return cell
        # Otherwise two spellings that look the same would be two players.
        return unicodedata.normalize("NFC", cell).replace("\xa0", " ")

    def _number(self, cell: Cell) -> int | float:
        if type(cell) is not str:
            return to_number(cell, cell)
        if cell.isdecimal() and len(cell) < 19:
            return int(cell)
        point_is_usual = self._source.is_json or self._source.delimiter == ","
        return to_number(self._decimal(cell, point_is_usual), cell)

    def _decimal(self, text: str, point_is_usual: bool) -> Decimal | None:
        usual = DecimalMark.POINT if point_is_usual and "," not in text else None
        return self._marks.read(text, usual)

    def _integer(self, cell: Cell) -> int:
        if isinstance(number := self._number(cell), float):
            raise ValueError(f"{quote(cell)} is not a whole number")
        return number

    def _duration(self, cell: Cell) -> int | float:
        text = str(cell)
        if not text.isdecimal() and (ms := parse_duration(text)) is not None:
            self._first_timed_ms = self._first_timed_ms or ms
            if text.count(":") == 1 and text[-3] == ":":
                self._tell("Reading times like 1:23 as minutes and seconds.")
        else:
            ms = self._bare_duration(cell, text)
        # Among times like 1:02.5, a bare 59 is more likely to be seconds than milliseconds.
        if 0 < self._least_bare_ms * 30 < self._first_timed_ms:
            raise _needs_unit(str(self._least_bare_ms))
        if ms % 1:
            self._tell(f"Rounding {quote(self._field.column)} to whole milliseconds.")
        return to_number(round(ms), cell)

    def _bare_duration(self, cell: Cell, text: str) -> Decimal:
        unit = ScoreUnit.MS if text.endswith("ms") else self._score_unit
        text = text.removesuffix("ms").rstrip()
        if unit is None and _BARE_DECIMAL.fullmatch(text):
            raise _needs_unit(text)
        if type(cell) is not str:
            number: Decimal | None = Decimal(repr(to_number(cell, cell)))
        elif _NOT_A_DURATION.fullmatch(text):
            number = None
        else:
            point_is_usual = self._source.is_json or self._source.delimiter == ","
            number = self._decimal(text, point_is_usual or unit is ScoreUnit.S)
        if number is None or abs(number) >= 2**63:
            raise ValueError(f"{quote(cell)} is not a duration; write it like 1:23.456 or 83.456s")
        if unit is None and number % 1:
            raise _needs_unit(text)
        if unit is None and number > 0:
            self._least_bare_ms = min(self._least_bare_ms or number, number)
        return number * 1000 if unit is ScoreUnit.S else number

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
        try:
            if self._source.is_json:
                cell = _with_floats(cell)
            elif type(cell) not in (int, float, bool):
                # Not with orjson, which would round an integer of more than 64 bits.
                cell = msgspec.json.decode(unguard(str(cell)))
        except msgspec.DecodeError:
            raise ValueError(f'{quote(cell)} is not JSON, such as {{"car": "red"}}') from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        _require_sendable(cell)
        return cell

    def _flag(self, cell: Cell) -> bool:
        if (flag := _FLAGS.get(str(cell).lower())) is None:
            raise ValueError(f"{quote(cell)} is neither true nor false")
        return flag


def _needs_unit(text: str) -> AmbiguousError:
    return AmbiguousError(
        f"{quote(text)} could be seconds or milliseconds; "
        "say which with --score-unit s or --score-unit ms"
    )


def _with_floats(value: Any) -> Any:
    """ijson gives Decimals. Its option for floats would refuse the longest integers."""
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_floats, value))
    return float(value) if isinstance(value, Decimal) else value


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
