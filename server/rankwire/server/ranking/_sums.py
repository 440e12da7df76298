"""Adding numbers as they are written, so that 0.1 + 0.7 is 0.8. Every feature adds so.

An amount stands for the decimal that it prints as, and a *total* is the exact sum of those. What
is ranked and shown is the total's nearest float. It is rounded once, however many amounts there
were, so equal totals tie and the order of the amounts makes no difference.

A short total can be read back from its float. A longer one is kept beside it, as text.
"""

import math
from collections.abc import Iterable
from decimal import Context, Decimal
from functools import reduce
from typing import cast

SAFE_MAX = 2**53 - 1  # every language's numbers are exact up to here

# Floats span 10^-324 to 10^308, so no sum of them is rounded at this precision.
_EXACT = Context(prec=1000)
_FLOAT_DIGITS = Context(prec=15)  # any decimal this short comes back from a float unchanged
_SHORT = Context(prec=12)  # fewer, so that what floats have added up does not pass for short

plus, minus = _EXACT.add, _EXACT.subtract


def as_written(number: int | float) -> Decimal:
    """The decimal that a number stands for."""
    if type(number) is int:
        return Decimal(number)
    written = Decimal(repr(number))
    if abs(number) > SAFE_MAX and _FLOAT_DIGITS.plus(written) != written:
        return Decimal(int(number))  # such as 2**60, which prints without its last digits
    return written


def rounded(total: Decimal) -> tuple[int | float, str | None]:
    """The nearest score, which may be infinite, and the total as text unless the score tells it."""
    score = float(total)
    if score.is_integer() and abs(score) <= SAFE_MAX:
        score = int(score)
        is_told = total == score
    else:
        is_told = _SHORT.plus(total) == total == as_written(score)
    return score, None if is_told else str(_EXACT.normalize(total))


def add_up(amounts: Iterable[int | float | Decimal]) -> int | Decimal:
    """Their exact total. Whole numbers take no detour through decimals."""
    numbers = [*amounts]
    if {int}.issuperset(map(type, numbers)):
        return sum(cast(list[int], numbers))
    decimals = (each if isinstance(each, Decimal) else as_written(each) for each in numbers)
    return reduce(plus, decimals)


def nearest(total: int | Decimal) -> int | float:
    return total if isinstance(total, int) else rounded(total)[0]


def without_drift(score: int | float, additions: int) -> Decimal:
    """The total behind a score that has none kept beside it, and may have been added up in floats.

    Each such addition can miss by a unit in the last place. A short decimal that is no further
    away than that is taken to be what the amounts came to.
    """
    written = as_written(score)
    if type(score) is int or abs(score) > SAFE_MAX:
        return written
    short = _SHORT.plus(written)
    return short if abs(float(short) - score) <= additions * math.ulp(score) else written
