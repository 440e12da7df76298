"""These rules decide what a score does to a record.

Every feature adds numbers as they are written, so that 0.1 + 0.7 is 0.8. An amount stands for the
decimal that it prints as, and a *total* is the exact sum of those. Boards rank and show the float
nearest to the total. It is rounded only once, so equal totals tie, and the order of the amounts
does not matter. A total that its float cannot give back is also kept as text.
"""

import math
import re
from collections.abc import Iterable
from decimal import Context, Decimal
from functools import reduce
from typing import Any, cast, get_args

from msgspec import Struct
from msgspec.structs import astuple, replace

from rankwire.protocol import Operator, Order, Ranks, RankwireError, ScoreType, Ties, quote, suggest

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
SAFE_MAX = 2**53 - 1  # every language's numbers are exact up to here

# Floats span 10^-324 to 10^308, so no sum of them is rounded at this precision.
_EXACT = Context(prec=1000)
_FLOAT_DIGITS = Context(prec=15)  # any decimal this short comes back from a float unchanged
_SHORT = Context(prec=12)  # fewer digits, so that a sum with float errors does not look short

plus, minus = _EXACT.add, _EXACT.subtract

_CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]*")


class Rules(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a board combines and orders scores. The fields are the board settings of those names."""

    order: Order = "desc"
    operator: Operator = "best"
    score: ScoreType = "float"
    subscore_order: Order = "desc"
    ties: Ties = "player"
    ranks: Ranks = "ordinal"

    def __post_init__(self) -> None:
        for setting, kind in Rules.__annotations__.items():
            if (value := getattr(self, setting)) not in (choices := get_args(kind)):
                raise ValueError(f"{setting} cannot be {value!r}; {suggest(str(value), choices)}")


class Record(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What a list keeps of one player. The order of the fields is part of the stored format."""

    player: str
    score: int | float
    updated_at: int = 0
    submits: int = 1
    name: str | None = None
    subscore: int = 0
    metadata: Any = None
    ref: str | None = None


class ExactRecord(Record, frozen=True, kw_only=True):
    """A record whose score is the nearest float to a total of many digits."""

    total: str


def apply_score(rules: Rules, previous: Record | None, submitted: Record) -> Record:
    """Return a player's record after a submit. `previous` is None for their first submit.

    Raises `RankwireError` for a score that the rules' score type cannot hold.
    """
    sent = checked(rules, submitted)
    is_sooner = previous is not None and reached_sooner(rules, sent, previous)
    return combine(rules, "set" if is_sooner else rules.operator, previous, sent)


def checked(rules: Rules, record: Record) -> Record:
    return Record(
        str(record.player),
        check_score(rules, record.score),
        record.updated_at,
        record.submits,
        record.name,
        check_subscore(record.subscore),
        record.metadata,
        record.ref,
    )


def combine(rules: Rules, operator: Operator, previous: Record | None, sent: Record) -> Record:
    """Do `apply_score` under any operator, for a record that has been checked."""
    score, subscore, metadata = sent.score, sent.subscore, sent.metadata
    if operator == "decrement":
        score, subscore = -score, -subscore
    if previous is None:
        if operator != "decrement":
            return sent
        previous = Record(sent.player, 0, submits=0)

    kept, total = sent, None
    if operator == "best":
        if not beats(rules, sent, previous):
            kept = previous
            score, subscore, metadata = previous.score, previous.subscore, previous.metadata
            total = previous.total if type(previous) is ExactRecord else None
    elif operator != "set":
        score, total = _add(rules, previous, score)
        subscore = check_subscore(previous.subscore + subscore)
        if metadata is None:
            metadata = previous.metadata
    elif rules.operator in ("increment", "decrement") or type(sent) is ExactRecord:
        score, total = _as_score(rules, _total_of(sent))  # later amounts start from here
    name = previous.name if sent.name is None else sent.name
    record = Record(
        sent.player,
        score,
        kept.updated_at,
        previous.submits + 1,
        name,
        subscore,
        metadata,
        kept.ref,
    )
    return record if total is None else ExactRecord(*astuple(record), total=total)


def add_amount(rules: Rules, record: Record, amount: int | float | Decimal) -> Record:
    """Return the record with `amount` added exactly to its score, and nothing else changed.

    Raises `RankwireError` for a sum that the rules' score type cannot hold.
    """
    score, total = _add(rules, record, amount)
    record = replace(without_total(record), score=score)
    return record if total is None else ExactRecord(*astuple(record), total=total)


def difference(record: Record | None, other: Record | None) -> Decimal:
    """Subtract the scores exactly, to give to `add_amount`. A missing record counts as 0."""
    return minus(*(Decimal() if each is None else _total_of(each) for each in (record, other)))


def without_total(record: Record) -> Record:
    """Return the record as hooks and exports show it."""
    return Record(*astuple(record)[:-1]) if type(record) is ExactRecord else record


def is_tied(record: Record, other: Record) -> bool:
    return record.score == other.score and record.subscore == other.subscore


def reached_sooner(rules: Rules, sent: Record, best: Record) -> bool:
    """Tell whether a late report shows that a player reached their best score earlier."""
    goes_by_time = rules.operator == "best" and rules.ties != "player"
    return goes_by_time and sent.updated_at < best.updated_at and is_tied(sent, best)


def beats(rules: Rules, record: Record, other: Record) -> bool:
    if record.score != other.score:
        return (record.score > other.score) == (rules.order == "desc")
    if record.subscore != other.subscore:
        return (record.subscore > other.subscore) == (rules.subscore_order == "desc")
    return False


def check_score(rules: Rules, score: object) -> int | float:
    """Return a score as it is stored. A safe whole number becomes an int, so -0.0 becomes 0."""
    if type(score) is int and -SAFE_MAX <= score <= SAFE_MAX:
        return score
    return _check_int64(score) if rules.score == "int64" else _check_float(score)


def check_subscore(subscore: int) -> int:
    if type(subscore) is not int:
        raise RankwireError("bad_request", f"a subscore is an integer, not {quote(subscore)}")
    if not -SAFE_MAX <= subscore <= SAFE_MAX:
        raise RankwireError("overflow", f"a subscore stays within ±{SAFE_MAX}")
    return subscore


def is_canonical_integer(text: str) -> bool:
    return _CANONICAL_INTEGER.fullmatch(text) is not None


def _check_int64(score: object) -> int:
    if isinstance(score, str) and is_canonical_integer(score):
        score = int(score[:30])  # 30 characters are already out of range
    if type(score) is not int:
        raise RankwireError(
            "bad_request",
            f'an int64 board takes an integer, or a string such as "-120", not {quote(score)}',
        )
    if not INT64_MIN <= score <= INT64_MAX:
        raise RankwireError("overflow", f"an int64 score stays from {INT64_MIN} to {INT64_MAX}")
    return score


def _check_float(score: object) -> int | float:
    if type(score) is int:
        if not _is_exact_float(score):
            raise _inexact("bad_request", score)
        return float(score)
    if not isinstance(score, float) or not math.isfinite(score):
        hint = '; only a board with score = "int64" takes strings' if type(score) is str else ""
        raise RankwireError("bad_request", f"a score is a finite number, not {quote(score)}{hint}")
    return int(score) if score.is_integer() and abs(score) <= SAFE_MAX else float(score)


def _add(
    rules: Rules, record: Record, amount: int | float | Decimal
) -> tuple[int | float, str | None]:
    """Return the new score, and the `total` to keep with it, if any."""
    score, is_plain = record.score, type(record) is not ExactRecord
    if type(score) is int and type(amount) is int and is_plain:
        whole = score + amount
        if -SAFE_MAX <= whole <= SAFE_MAX:
            return whole, None
        if rules.score == "int64":
            return _check_int64(whole), None

    is_sum = rules.operator in ("increment", "decrement") or not is_plain
    before = _total_of(record) if is_sum else as_written(score)
    added = amount if isinstance(amount, Decimal) else as_written(amount)
    total = plus(before, added)
    score, text = _as_score(rules, total)
    is_held = text is None or total in (int(score), as_written(score))
    if not is_held and _is_whole(before) and _is_whole(added):  # it would lose whole points
        raise _inexact("overflow", int(total))
    return score, text


def _total_of(record: Record) -> Decimal:
    if type(record) is ExactRecord:
        return Decimal(record.total)
    return _without_drift(record.score, additions=record.submits - 1)


def _as_score(rules: Rules, total: Decimal) -> tuple[int | float, str | None]:
    if rules.score == "int64":
        return _check_int64(int(total) if _is_whole(total) else float(total)), None
    score, text = rounded(total)
    if math.isinf(score):
        raise RankwireError("overflow", "the sum is too large for a float")
    return score, text


def _is_whole(number: Decimal) -> bool:
    return number == int(number)


def _is_exact_float(number: int) -> bool:
    try:
        return float(number) == number
    except OverflowError:
        return False


def _inexact(code: str, number: int) -> RankwireError:
    shown = number if number.bit_length() < 100 else "so large an integer"
    return RankwireError(
        code, f'a float cannot hold {shown} exactly; use a board with score = "int64"'
    )


# Exact sums


def as_written(number: int | float) -> Decimal:
    """Return the decimal that a number stands for."""
    if type(number) is int:
        return Decimal(number)
    written = Decimal(repr(number))
    if abs(number) > SAFE_MAX and _FLOAT_DIGITS.plus(written) != written:
        return Decimal(int(number))  # such as 2**60, which prints without its last digits
    return written


def rounded(total: Decimal) -> tuple[int | float, str | None]:
    """Return the nearest score, which may be infinite, and the total as text if that is needed."""
    score = float(total)
    if score.is_integer() and abs(score) <= SAFE_MAX:
        score = int(score)
        is_told = total == score
    else:
        is_told = _SHORT.plus(total) == total == as_written(score)
    return score, None if is_told else str(_EXACT.normalize(total))


def add_up(amounts: Iterable[int | float | Decimal]) -> int | Decimal:
    """Return the exact total. Integers are added without decimals, which is faster."""
    numbers = [*amounts]
    if {int}.issuperset(map(type, numbers)):
        return sum(cast(list[int], numbers))
    decimals = (each if isinstance(each, Decimal) else as_written(each) for each in numbers)
    return reduce(plus, decimals)


def nearest(total: int | Decimal) -> int | float:
    return total if isinstance(total, int) else rounded(total)[0]


def _without_drift(score: int | float, additions: int) -> Decimal:
    """Return the total of a score that has no stored total, and may have been added in floats.

    Each such addition can miss by a unit in the last place. A short decimal that is no further
    away than that is taken to be what the amounts came to.
    """
    written = as_written(score)
    if type(score) is int or abs(score) > SAFE_MAX:
        return written
    short = _SHORT.plus(written)
    return short if abs(float(short) - score) <= additions * math.ulp(score) else written
