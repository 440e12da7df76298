"""Numbers, with either decimal mark. Integers stay exact."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal

from rankwire.protocol import quote

from ._options import DecimalMark, settle
from ._table import Cell

_TYPOGRAPHY = str.maketrans("\u2212\u2013－＋．，\xa0\u2009\u202f\u2019", "---+.,   '")
_NEGATIVE = re.compile(r"\(([^-+].*)\)|([^-+].*)-")  # as accountants write it


def _grammar(mark: str, separators: str) -> re.Pattern[str]:
    return re.compile(
        rf"""
        (?P<sign> [-+]? ) (?= [{mark}]?\d )
        (?P<whole> \d* | (?P<grouped>
            (?!0) \d{{1,3}} (?P<by> [{separators}] ) (?: \d{{3}} (?P=by) )* \d{{3}}
          | (?!0) \d{{1,2}} (?: [{separators}] \d\d )+ [{separators}] \d{{3}}   # lakhs and crores
        ))
        (?: [{mark}] (?P<fraction> \d* ))?
        (?(grouped) | (?P<exponent> [eE] [-+]? \d{{1,4}} )? )
        """,
        re.VERBOSE,
    )


_GRAMMARS = {DecimalMark.POINT: _grammar(".", ", '"), DecimalMark.COMMA: _grammar(",", ". '")}


def find_decimal_mark(cells: Sequence[Cell], *, point_is_usual: bool) -> DecimalMark:
    """Raises AmbiguousError for a column such as 1,234 and 5,678.

    `point_is_usual` says that in this kind of file a column without commas needs no evidence.
    """
    marked = [cell for cell in cells if isinstance(cell, str) and not cell.isdecimal()]
    if point_is_usual and not any("," in cell or cell.count(".") > 1 for cell in marked):
        return DecimalMark.POINT
    return settle(marked, DecimalMark, parse) or DecimalMark.POINT


def read_number(cell: Cell, mark: DecimalMark = DecimalMark.POINT) -> int | float:
    """An int if the number is whole and known exactly. Raises ValueError."""
    number = parse(cell, mark) if isinstance(cell, str) else cell
    if isinstance(number, Decimal):
        # 9.0072E+15 is how a spreadsheet rounds, so an exponent makes no claim to be exact.
        whole = number == number.to_integral_value() and "e" not in cell.lower()
        if whole and number.adjusted() > 19:  # converting thousands of digits takes seconds
            number = Decimal(2**64)
        number = int(number) if whole else float(number)
    if type(number) is int:
        if not -(2**63) <= number < 2**63:
            raise ValueError(f"{quote(cell)} does not fit in a 64-bit integer")
        return number
    if type(number) is not float:
        raise ValueError(_explain(cell, mark))
    if not math.isfinite(number):
        raise ValueError(f"{quote(cell)} is not a finite number")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def parse(text: str, mark: DecimalMark) -> Decimal | None:
    if text.isdecimal():
        return Decimal(text)
    text = text.translate(_TYPOGRAPHY).strip()
    if negative := _NEGATIVE.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    if not (match := _GRAMMARS[mark].fullmatch(text)):
        return None
    whole = re.sub(r"\D", "", match["whole"])
    return Decimal(f"{match['sign']}{whole}.{match['fraction'] or ''}{match['exponent'] or ''}")


def _explain(cell: Cell, mark: DecimalMark) -> str:
    if isinstance(cell, str) and any(parse(cell, other) is not None for other in DecimalMark):
        return (
            f"{quote(cell)} does not fit a column whose decimal mark is a {mark}; "
            "write all its numbers one way (--decimal says which)"
        )
    return f"{quote(cell)} is not a number; write it like 1250 or -7.5, with no unit"
