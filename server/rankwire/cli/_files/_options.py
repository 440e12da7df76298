"""What the command line can say about a file. Whatever it leaves out is worked out."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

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
