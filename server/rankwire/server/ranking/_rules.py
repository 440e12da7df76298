"""What a score does to a record. Nothing here does I/O or reads a clock."""

import math
import re
from decimal import Decimal
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import astuple, replace

from rankwire.protocol import Operator, Order, Ranks, RankwireError, ScoreType, Ties, quote, suggest

from ._sums import SAFE_MAX, as_written, minus, plus, rounded, without_drift

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1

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
    """A player's record after a submit; `previous` is None for their first.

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
    """`apply_score` for a record that has been checked, under any operator."""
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
    """The record with `amount` added to its score exactly, and with nothing else changed.

    Raises `RankwireError` for a sum that the rules' score type cannot hold.
    """
    score, total = _add(rules, record, amount)
    record = replace(without_total(record), score=score)
    return record if total is None else ExactRecord(*astuple(record), total=total)


def difference(record: Record | None, other: Record | None) -> Decimal:
    """One score less the other, exactly, to give to `add_amount`. No record counts as 0."""
    return minus(*(Decimal() if each is None else _total_of(each) for each in (record, other)))


def without_total(record: Record) -> Record:
    """The record as hooks and exports show it."""
    return Record(*astuple(record)[:-1]) if type(record) is ExactRecord else record


def is_tied(record: Record, other: Record) -> bool:
    return record.score == other.score and record.subscore == other.subscore


def reached_sooner(rules: Rules, sent: Record, best: Record) -> bool:
    """Whether a late report shows that a player had their best score earlier, which ties go by."""
    goes_by_time = rules.operator == "best" and rules.ties != "player"
    return goes_by_time and sent.updated_at < best.updated_at and is_tied(sent, best)


def beats(rules: Rules, record: Record, other: Record) -> bool:
    if record.score != other.score:
        return (record.score > other.score) == (rules.order == "desc")
    if record.subscore != other.subscore:
        return (record.subscore > other.subscore) == (rules.subscore_order == "desc")
    return False


def check_score(rules: Rules, score: object) -> int | float:
    """A score as it is kept: an int wherever that is exact in any language, so never -0.0."""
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
        score = int(score[:30])  # out of range long before it is cut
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
    """The new score, and the `total` to keep with it, if any."""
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
    return without_drift(record.score, additions=record.submits - 1)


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
