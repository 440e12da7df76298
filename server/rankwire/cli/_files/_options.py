"""What a caller says about a file: the fields that it wants, and how to read them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

Tell = Callable[[str], None]  # is told of each decision that the user might want to overrule


class Kind(Enum):
    TEXT = auto()
    NUMBER = auto()
    INTEGER = auto()
    SCORE = auto()  # a NUMBER, but a row that has no result is skipped
    DURATION = auto()  # a SCORE in milliseconds, which can be written like 1:23.456
    TIME = auto()  # Unix milliseconds
    JSON = auto()
    FLAG = auto()


@dataclass(frozen=True)
class Field:
    column: str  # a name, a number from 1, a dotted path, @key or @value
    kind: Kind = Kind.TEXT
    required: bool = False  # an empty cell is then a fault; otherwise it gives None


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


class ScoreUnit(StrEnum):
    S = "s"
    MS = "ms"


class Totals(StrEnum):
    SKIP = "skip"
    KEEP = "keep"


@dataclass(frozen=True, kw_only=True)
class Options:
    encoding: str | None = None
    delimiter: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    rows: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    time_unit: TimeUnit | None = None
    score_unit: ScoreUnit | None = None
    totals: Totals | None = None
