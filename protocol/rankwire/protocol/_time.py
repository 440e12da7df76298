"""Parses and formats the times and durations in requests, flags and config files."""

import re
from datetime import UTC, datetime, timedelta

from ._errors import RankwireError, quote

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MS = timedelta(milliseconds=1)
_YEAR_1_MS, _YEAR_10000_MS = -62_135_596_800_000, 253_402_300_800_000
_UNIT_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def to_ms(instant: int | str | datetime) -> int:
    """Convert a time to Unix milliseconds, or raise `bad_request`."""
    if isinstance(instant, int):
        ms = instant
    else:
        try:
            moment = datetime.fromisoformat(instant) if isinstance(instant, str) else instant
            ms = (moment - _EPOCH) // _MS
        except (ValueError, TypeError):
            ms = _YEAR_10000_MS
    if not _YEAR_1_MS <= ms < _YEAR_10000_MS:
        raise RankwireError(
            "bad_request",
            f"{quote(instant)} is not a time; give Unix milliseconds, "
            "or ISO 8601 with an offset such as 2027-01-04T00:00:00Z",
        )
    return ms


def to_datetime(ms: int) -> datetime:
    return _EPOCH + ms * _MS


def to_iso(ms: int) -> str:
    return to_datetime(ms).isoformat().replace("+00:00", "Z")


def to_seconds(duration: object) -> float:
    if isinstance(duration, str) and (
        match := re.fullmatch(r"\s*([0-9]{1,9}(?:\.[0-9]+)?)\s*(ms|s|m|h|d|w)\s*", duration)
    ):
        return float(match[1]) * _UNIT_S[match[2]]
    raise ValueError(
        f'{quote(duration)} is not a duration; write it like "50ms", "90s", "1.5h" or "7d"'
    )
