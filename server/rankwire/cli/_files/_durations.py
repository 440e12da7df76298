"""Scores that are times, such as 1:23.456, in milliseconds."""

import re
from collections.abc import Callable
from decimal import Decimal

from rankwire.protocol import quote

from ._convention import AmbiguousError
from ._numbers import to_number
from ._options import ScoreUnit, Tell
from ._source import Cell

_SPELLINGS = [  # each gives hours, minutes, seconds and their fraction
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d)(?:[.,](\d+))?",  # 1:02:03.4
        r"(?:(\d+)[.:])?(\d+)[.:]([0-5]\d)[.,:](\d{3})",  # 1.23.456, but 1.23.45 could be hours
        r"()(\d+)['′’]([0-5]\d)(?:[.,\"″”](\d+))?[\"″”]?",  # 1'23"456
        r"(?:PT)?(?=\d)(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(?:(\d+)(?:[.,](\d+))? ?s(?:ec)?)?",
    )
]
_NO_FRACTION = re.compile(r"[\d:]+:\d\d")
_BARE_DECIMAL = re.compile(r"\d*[.,](?!0$)\d+")  # pandas writes whole numbers like 83456.0
_NOT_A_DURATION = re.compile(r"\+.*|.*[.,]\d\d[.,].*")  # a gap to the winner, or a mistyped time


class Durations:
    """Reads one column. `read_decimal` takes a text, and whether to expect a decimal point."""

    def __init__(
        self,
        unit: ScoreUnit | None,
        read_decimal: Callable[[str, bool], Decimal | None],
        tell: Tell,
    ) -> None:
        self._unit, self._read_decimal, self._tell = unit, read_decimal, tell
        self._first_spelled_ms = self._least_bare_ms = Decimal(0)

    def read(self, cell: Cell) -> int | float:
        text = str(cell)
        if (ms := self._spelled(text)) is None:
            ms = self._bare(cell, text)
        # Among times like 1:02.5, a bare 59 is nearer to them as seconds than as milliseconds.
        if 0 < self._least_bare_ms * 30 < self._first_spelled_ms:
            raise _needs_unit(str(self._least_bare_ms))
        if ms != (whole := round(ms)):
            self._tell("Rounding times to whole milliseconds.")
        return to_number(whole, cell)

    def _spelled(self, text: str) -> Decimal | None:
        for spelling in () if text.isdecimal() or len(text) > 40 else _SPELLINGS:
            if match := spelling.fullmatch(text):
                if _NO_FRACTION.fullmatch(text):
                    self._tell("Reading times like 1:23 as m:ss, and like 1:23:45 as h:mm:ss.")
                h, m, s, fraction = (part or 0 for part in match.groups())
                ms = (int(h) * 3600 + int(m) * 60 + Decimal(f"{s}.{fraction}")) * 1000
                self._first_spelled_ms = self._first_spelled_ms or ms
                return ms
        return None

    def _bare(self, cell: Cell, text: str) -> Decimal:
        unit = ScoreUnit.MS if text.endswith("ms") else self._unit
        text = text.removesuffix("ms").rstrip()
        if text.isdecimal() or type(cell) in (int, float):
            number: Decimal | None = Decimal(text)
        elif unit is None and _BARE_DECIMAL.fullmatch(text):
            raise _needs_unit(text)
        elif _NOT_A_DURATION.fullmatch(text):
            number = None
        else:
            number = self._read_decimal(text, unit is ScoreUnit.S)
        if number is None or not number.is_finite() or number.adjusted() > 18:
            raise ValueError(f"{quote(text)} is not a duration; write it like 1:23.456 or 83.456s")
        if unit is None and number % 1:
            raise _needs_unit(text)
        if unit is None and number > 0:
            self._least_bare_ms = min(self._least_bare_ms or number, number)
        return number * 1000 if unit is ScoreUnit.S else number


def _needs_unit(text: str) -> AmbiguousError:
    return AmbiguousError(
        f"{quote(text)} could be seconds or milliseconds; "
        "say which with --score-unit s or --score-unit ms"
    )
