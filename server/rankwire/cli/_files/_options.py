"""The options that say how to read a file, and the vote that detects one that was not given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

Tell = Callable[[str], None]  # is told of each decision that the user might want to overrule


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


class TimeUnit(StrEnum):
    S = "s"
    MS = "ms"
    US = "us"
    NS = "ns"
    DAYS = "days"  # a spreadsheet's serial number


class Totals(StrEnum):
    SKIP = "skip"
    KEEP = "keep"


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The column that holds each field. `value` is every row's score, in place of a column."""

    player: str | None = None
    score: str | None = None
    name: str | None = None
    subscore: str | None = None
    at: str | None = None
    scope: str | None = None
    metadata: str | None = None
    value: int | float | None = None

    def named(self) -> list[str]:
        columns = self.player, self.score, self.name, self.subscore, self.at, self.scope
        return [column for column in (*columns, self.metadata) if column is not None]


@dataclass(frozen=True, kw_only=True)
class Options:
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    time_unit: TimeUnit | None = None
    totals: Totals | None = None


K = TypeVar("K")
V = TypeVar("V")


@dataclass
class AmbiguousError(Exception):
    """`text` has several `readings`, and nothing in its column says which one is right."""

    text: str
    readings: Mapping[object, object]


def settle(
    texts: Iterable[str], conventions: Iterable[K], read: Callable[[str, K], V | None]
) -> K | None:
    """Return the convention that can read the most `texts`, or None if it makes no difference.

    The caller must refuse the texts that this convention cannot read. So a majority never changes a
    value silently.
    """
    votes = dict.fromkeys(conventions, 0)
    disputed: dict[str, dict[K, V]] = {}
    for text in dict.fromkeys(texts):
        readings = {each: value for each in votes if (value := read(text, each)) is not None}
        distinct = len(set(readings.values()))
        if distinct > 1:
            disputed[text] = readings
        if distinct > 1 or len(readings) < len(votes):
            for each in readings:
                votes[each] += 1

    most = max(votes.values())
    leaders = [each for each in votes if votes[each] == most]
    for text, readings in disputed.items():
        contested: dict[object, V] = {each: readings[each] for each in leaders if each in readings}
        if len(set(contested.values())) > 1:
            raise AmbiguousError(text, contested)
    return leaders[0] if most else None
