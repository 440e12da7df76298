"""Converts dates and times to Unix milliseconds. A time without an offset is always UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

from dateutil import parser

from rankwire.protocol import RankwireError, quote, to_ms

from ._options import DateOrder, TimeUnit, settle
from ._table import Cell

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{8}(T|$)")
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?![\d:])\.?,?(.*)")
_NUMBER = re.compile(r"-?\d{1,20}([.,]\d+)?([eE]\+?\d\d?)?")
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC) ?([-+][\d:]+)(?: \(.*\))?$")


class _Unit(NamedTuple):
    name: str
    ms: Decimal
    least: int  # the magnitudes that can only be this unit
    limit: int
    at_epoch: int = 0


_NUMBER_LENGTH_MAX = 100
UNITS = {
    TimeUnit.S: _Unit("Unix seconds", Decimal(1000), 10**8, 10**10),
    TimeUnit.MS: _Unit("Unix milliseconds", Decimal(1), 10**10, 10**13),
    TimeUnit.US: _Unit("Unix microseconds", Decimal("1e-3"), 10**13, 10**16),
    TimeUnit.NS: _Unit("Unix nanoseconds", Decimal("1e-6"), 10**16, 10**19),
    TimeUnit.DAYS: _Unit("spreadsheet day numbers", Decimal(86_400_000), 20_000, 80_000, 25_569),
}


class _English(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified else _full_year(year)


_ENGLISH = _English()


def find_date_order(cells: Sequence[Cell]) -> DateOrder | None:
    """None if no cell depends on it. Raises AmbiguousError for a column such as 01/02/2024."""
    texts = (text for text in map(_text, cells) if not _ISO_DATE.match(text))
    return settle(filter(_NUMERIC_DATE.match, texts), DateOrder, _parse_date)


def find_time_unit(cells: Sequence[Cell]) -> TimeUnit | None:
    """The unit of the column's plain numbers, going by their size."""
    return settle(filter(_NUMBER.fullmatch, map(_text, cells)), TimeUnit, _parse_typical_number)


def read_time(
    cell: Cell, order: DateOrder | None, unit: TimeUnit | None, *, unit_is_certain: bool = False
) -> int:
    """Raises ValueError."""
    text = _text(cell)
    is_number = _NUMBER.fullmatch(text)
    if is_number and unit:
        ms = (_parse_number if unit_is_certain else _parse_typical_number)(text, unit)
    else:
        moment = _parse_date(text, order or DateOrder.DMY)
        ms = None if moment is None else to_ms(moment)
    if ms is not None:
        return ms

    if is_number:
        remedy = "if it counts time, --time-unit says in what"
    elif order and any(_parse_date(text, other) for other in DateOrder):
        remedy = f"the column's order is {order}, so write it that way (--date-order says which)"
    else:
        remedy = "write it like 2024-01-31 or 2024-01-31T18:30:00+01:00"
    raise ValueError(f"{quote(cell)} is not a time; {remedy}")


def _text(cell: Cell) -> str:
    return " ".join(str(cell).split())


def _parse_typical_number(text: str, unit: TimeUnit) -> int | None:
    typical = UNITS[unit].least <= abs(float(text.replace(",", "."))) < UNITS[unit].limit
    return _parse_number(text, unit) if typical else None


def _parse_number(text: str, unit: TimeUnit) -> int | None:
    if len(text) > _NUMBER_LENGTH_MAX:  # rounding thousands of digits takes seconds
        return None
    try:
        return to_ms(
            round((Decimal(text.replace(",", ".")) - UNITS[unit].at_epoch) * UNITS[unit].ms)
        )
    except RankwireError:
        return None


def _parse_date(text: str, order: DateOrder) -> datetime | None:
    try:
        if not _ISO_DATE.match(text):
            if numeric := _NUMERIC_DATE.match(text):
                text = _to_iso(numeric, order)
            elif not any(map(_ENGLISH.month, re.findall(r"[A-Za-z]+", text))):
                return None  # dateutil would guess which number is the month
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _parse_loosely(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
    except (ValueError, ArithmeticError):
        return None


def _to_iso(numeric: re.Match[str], order: DateOrder) -> str:
    first, _, second, third, time = numeric.groups()
    parts = dict(zip("ymd" if len(first) == 4 else order, (first, second, third), strict=True))
    if len(parts["y"]) not in (2, 4):
        raise ValueError("no year")
    year = int(parts["y"]) if len(parts["y"]) == 4 else _full_year(int(parts["y"]))
    return f"{year:04}-{int(parts['m']):02}-{int(parts['d']):02}{time}"


def _parse_loosely(text: str) -> datetime:
    """Parse with dateutil, but refuse what it would have to guess."""
    if iso_date := re.match(r"\d{4}-\d\d-\d\d", text):
        datetime.fromisoformat(iso_date[0])  # dateutil would swap a month of 13 with the day
    text = _NAMED_OFFSET.sub(r" \1", text)  # it takes GMT+3 as POSIX does, for west of Greenwich
    # It fills in a missing year, month or day from the default, which two defaults reveal.
    one, other = (
        parser.parse(text, _ENGLISH, default=datetime(*day, tzinfo=UTC), tzinfos=_zone)
        for day in ((2000, 1, 1), (2004, 3, 3))
    )
    if one != other:
        raise ValueError("part of the date is missing")
    return one


def _zone(name: str | None, offset_s: int | None) -> timezone:
    if name and offset_s is None:
        raise ValueError("names such as CST and IST each stand for several zones")
    return timezone(timedelta(seconds=offset_s or 0))


def _full_year(year: int) -> int:
    """The POSIX rule, which unlike dateutil's does not depend on today's date."""
    return year if year >= 100 else year + (1900 if year >= 69 else 2000)
