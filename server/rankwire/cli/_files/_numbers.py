"""Numbers, with either decimal mark. Integers stay exact."""

import math
import re
from contextlib import suppress
from decimal import Decimal

from rankwire.protocol import quote

from ._options import DecimalMark
from ._source import Cell

_TYPOGRAPHY = str.maketrans("\u2212\u2013－＋．，\xa0\u2009\u202f\u2019'", "---+.,     ")
_NEGATIVE = re.compile(r"\(([^-+].*)\)|([^-+].*)-")  # as accountants write it
_GROUPED = re.compile(r"-?[1-9][\d., ]{4,40}")
_UNGROUPED = r"[-+]?(\d+{0}?\d*|{0}\d+)([eE][-+]?\d{{1,4}})?"
_NOTATIONS = {  # a number that has no groups, the sign between groups, and Babel's locales
    DecimalMark.POINT: (re.compile(_UNGROUPED.format(r"\.")), ",", ("en", "en_IN")),
    DecimalMark.COMMA: (re.compile(_UNGROUPED.format(",")), ".", ("de",)),
}


def read_number(cell: Cell, mark: DecimalMark = DecimalMark.POINT) -> int | float:
    """Return an int if the number is whole and known exactly. Raises ValueError."""
    return to_number(parse_number(cell, mark) if isinstance(cell, str) else cell, cell)


def parse_number(text: str, mark: DecimalMark) -> Decimal | None:
    ungrouped, group, locales = _NOTATIONS[mark]
    if len(text) > 400:  # no float needs more digits, and thousands of them take seconds
        return None
    if not ungrouped.fullmatch(text):
        text = text.translate(_TYPOGRAPHY).strip()
        negative = _NEGATIVE.fullmatch(text)
        text = f"-{negative[1] or negative[2]}" if negative else text
        if not ungrouped.fullmatch(text):
            text = text if group in text else text.replace(" ", group)
            return _parse_grouped(text.removeprefix("+"), locales)
    return Decimal(text.replace(",", "."))


def _parse_grouped(text: str, locales: tuple[str, ...]) -> Decimal | None:
    if _GROUPED.fullmatch(text):
        from babel.numbers import parse_decimal

        for locale in locales:
            with suppress(ValueError, ArithmeticError):
                return parse_decimal(text, locale, strict=True)
    return None


def to_number(number: object, cell: Cell) -> int | float:
    """Check the `number` that `cell` was read as, and give it its simplest exact type."""
    if isinstance(number, Decimal):
        # 9.0072E+15 is how a spreadsheet rounds, so an exponent makes no claim to be exact.
        exact = "e" not in cell.lower()
        number = int(number) if exact and number == number.to_integral_value() else float(number)
    if type(number) is int:
        if not -(2**63) <= number < 2**63:
            raise ValueError(f"{quote(cell)} does not fit in a 64-bit integer")
        return number
    if type(number) is not float:
        raise ValueError(f"{quote(cell)} is not a number; write it like 1250 or -7.5, with no unit")
    if not math.isfinite(number):
        raise ValueError(f"{quote(cell)} is not a finite number")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
