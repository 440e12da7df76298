"""What a score does to a record. Nothing here does I/O or reads a clock."""

import math
import re
from typing import Any, get_args

from msgspec import Struct

from rankwire.protocol._boards import Operator, Order, Ranks, ScoreType, Ties
from rankwire.protocol._errors import RankwireError, quote, suggest

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
SAFE_MAX = 2**53 - 1  # every language's numbers are exact up to here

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


def apply_score(rules: Rules, previous: Record | None, submitted: Record) -> Record:
    """A player's record after a submit; `previous` is None for their first.

    Raises `RankwireError` for a score that the rules' score type cannot hold.
    """
    return combine(rules, rules.operator, previous, checked(rules, submitted))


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

    kept = sent
    if operator == "best":
        if not beats(rules, sent, previous):
            kept = previous
            score, subscore, metadata = previous.score, previous.subscore, previous.metadata
    elif operator != "set":
        score = _add(rules, previous.score, score)
        subscore = check_subscore(previous.subscore + subscore)
        if metadata is None:
            metadata = previous.metadata
    name = previous.name if sent.name is None else sent.name
    return Record(
        sent.player,
        score,
        kept.updated_at,
        previous.submits + 1,
        name,
        subscore,
        metadata,
        kept.ref,
    )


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


def _add(rules: Rules, score: int | float, amount: int | float) -> int | float:
    total = score + amount
    if type(total) is int and -SAFE_MAX <= total <= SAFE_MAX:
        return total
    if rules.score == "int64":
        return _check_int64(total)
    if not math.isfinite(total):
        raise RankwireError("overflow", "the sum is too large for a float")
    if score % 1 == 0 and amount % 1 == 0:  # rounding here would lose whole points
        total = int(score) + int(amount)
        if not _is_exact_float(total):
            raise _inexact("overflow", total)
    return _check_float(float(total))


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
