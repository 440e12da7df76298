"""Dates and Unix times. Each parser returns None for a text that it cannot read."""

import re
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from functools import lru_cache

from dateutil import parser

from ._options import DateOrder, TimeUnit

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{8}(T|$)")
COUNT = re.compile(r"-?\d{1,20}([.,]\d{1,30})?([eE]\+?\d\d?)?")

_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?![\d:])\.?,?(.*)")
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC) ?([-+][\d:]+)(?: \(.*\))?$")
_UNITS = {  # its milliseconds, its count at 1970, and the sizes that can only be this unit
    TimeUnit.S: (Decimal(1000), 0, 10**8, 10**10),
    TimeUnit.MS: (Decimal(1), 0, 10**10, 10**13),
    TimeUnit.US: (Decimal("1e-3"), 0, 10**13, 10**16),
    TimeUnit.NS: (Decimal("1e-6"), 0, 10**16, 10**19),
    TimeUnit.DAYS: (Decimal(86_400_000), 25_569, 20_000, 80_000),
}


def parse_count(text: str, unit: TimeUnit, *, any_size: bool) -> int | None:
    """Return the Unix milliseconds of a text that matches `COUNT`."""
    ms, at_epoch, least, limit = _UNITS[unit]
    number = Decimal(text.replace(",", "."))
    return round((number - at_epoch) * ms) if any_size or least <= abs(number) < limit else None


def parse_date(text: str, order: DateOrder) -> datetime | None:
    try:
        if not ISO_DATE.match(text):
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


class _English(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """Apply the POSIX rule, which unlike dateutil's does not depend on today's date."""
        return year if century_specified or year >= 100 else year + (1900 if year >= 69 else 2000)


_ENGLISH = _English()


def _to_iso(numeric: re.Match[str], order: DateOrder) -> str:
    """Put the parts in a fixed order, since dateutil takes `dayfirst` only as a hint."""
    first, _, second, third, time = numeric.groups()
    parts = dict(zip("ymd" if len(first) == 4 else order, (first, second, third), strict=True))
    if len(parts["y"]) not in (2, 4):
        raise ValueError("no year")
    year = _ENGLISH.convertyear(int(parts["y"]), len(parts["y"]) == 4)
    return f"{year:04}-{int(parts['m']):02}-{int(parts['d']):02}{time}"


@lru_cache(maxsize=4096)  # it is slow, and each order of dates would ask again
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
