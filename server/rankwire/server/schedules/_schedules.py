"""Defines the four kinds of schedule: rolling, manual, calendar and cron."""

from abc import ABC, abstractmethod
from collections import deque
from datetime import date, datetime, time, timedelta
from functools import cache
from importlib import resources
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from rankwire.protocol import (
    RankwireError,
    ScheduleForm,
    quote,
    suggest,
    to_datetime,
    to_iso,
    to_ms,
)

ENDLESS = 2**62  # later than any real time

Unit = Literal["daily", "weekly", "monthly"]

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_SOME_TIME_MS = 1_800_000_000_000


class Period(NamedTuple):
    starts_at: int
    ends_at: int  # the first instant after it


class Schedule(ABC):
    """A schedule's periods cover all time. A period that is ended early has numbered parts.

    Two schedules can make the same key only if they have the same `keyspace`. That key means the
    same period in both only if they also have the same `label`.
    """

    form: ScheduleForm

    def __init__(self, prefix: str, style: str, label: str) -> None:
        self.prefix = prefix
        self.keyspace = f"{style} {prefix.rstrip('0123456789-')}"  # "s2"+"1" equals "s"+"21"
        self.label = f"{label}, prefix {prefix!r}" if prefix else label
        self._recent: deque[Period] = deque(maxlen=4)  # finding a cron period takes about 1 ms

    def period_at(self, ms: int) -> Period:
        for period in tuple(self._recent):  # pure functions may share a schedule among threads
            if period.starts_at <= ms < period.ends_at:
                return period
        try:
            self._recent.appendleft(period := self._period_at(ms))
        except (OverflowError, ValueError, RankwireError):
            raise RankwireError(
                "bad_request", f"the time {ms} is too near the year 1 or 9999 to have a period"
            ) from None
        return period

    def key(self, period: Period, part: int = 1) -> str:
        return self.prefix + self._name(period, part)

    def find(self, key: str) -> tuple[Period, int] | None:
        """Return the period and the part that have this key."""
        try:
            ms, part = self._read(key.removeprefix(self.prefix))
            period = self.period_at(to_ms(ms))
        except (OverflowError, ValueError, RankwireError):
            return None
        return (period, part) if part > 0 and self.key(period, part) == key else None

    @abstractmethod
    def _period_at(self, ms: int) -> Period: ...

    @abstractmethod
    def _name(self, period: Period, part: int) -> str: ...

    @abstractmethod
    def _read(self, name: str) -> tuple[int, int]:
        """Return a time in the period with this name, and the part. `find` checks the result."""


class Rolling(Schedule):
    form = "rolling"

    def __init__(self, prefix: str, every_ms: int, epoch_ms: int) -> None:
        units = ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)
        every = next(f"{every_ms // ms}{unit}" for unit, ms in units if not every_ms % ms)
        super().__init__(prefix, "numbered", f"every {every} from {to_iso(epoch_ms)}")
        self._every_ms = every_ms
        self._epoch_ms = epoch_ms

    def _period_at(self, ms: int) -> Period:
        starts_at = ms - (ms - self._epoch_ms) % self._every_ms
        return Period(starts_at, starts_at + self._every_ms)

    def _name(self, period: Period, part: int) -> str:
        return _with_part(str((period.starts_at - self._epoch_ms) // self._every_ms), part)

    def _read(self, name: str) -> tuple[int, int]:
        name, part = _split_part(name)
        return self._epoch_ms + int(name) * self._every_ms, part


class Manual(Schedule):
    form = "manual"

    def __init__(self, prefix: str) -> None:
        super().__init__(prefix, "numbered", "manual")

    def _period_at(self, ms: int) -> Period:
        return Period(-ENDLESS, ENDLESS)

    def _name(self, period: Period, part: int) -> str:
        return str(part)

    def _read(self, name: str) -> tuple[int, int]:
        return 0, int(name)


class Civil(Schedule):
    """Each period is a day, an ISO week or a month."""

    form = "calendar"

    def __init__(self, prefix: str, unit: Unit, zone: ZoneInfo) -> None:
        super().__init__(prefix, unit, f"{unit} in {zone.key}")
        self._unit = unit
        self._zone = zone

    def _period_at(self, ms: int) -> Period:
        first, following = self._days_around(to_datetime(ms).astimezone(self._zone).date())
        if ms >= self._midnight(following):  # clocks were put back across midnight
            first, following = self._days_around(following)
        return Period(self._midnight(first), self._midnight(following))

    def _days_around(self, day: date) -> tuple[date, date]:
        """Return the first day of this day's period, and the first day of the next period."""
        if self._unit == "daily":
            return day, day + timedelta(1)
        if self._unit == "weekly":
            monday = day - timedelta(day.weekday())
            return monday, monday + timedelta(7)
        first = day.replace(day=1)
        return first, (first + timedelta(31)).replace(day=1)

    def _midnight(self, day: date) -> int:
        """If midnight comes twice, use the first. If it is skipped, use the end of the gap."""
        return to_ms(datetime.combine(day, time(), self._zone))

    def _name(self, period: Period, part: int) -> str:
        day = to_datetime(period.starts_at).astimezone(self._zone).date()
        if self._unit == "weekly":
            year, week, _ = day.isocalendar()
            return _with_part(f"{year:04}-W{week:02}", part)
        return _with_part(day.isoformat() if self._unit == "daily" else day.isoformat()[:7], part)

    def _read(self, name: str) -> tuple[int, int]:
        name, part = _split_part(name)
        day = date.fromisoformat(f"{name}-01" if self._unit == "monthly" else name)
        return self._midnight(day), part


class Cron(Schedule):
    """A period runs from one firing to the next. Its key is its UTC start."""

    form = "cron"

    def __init__(self, prefix: str, expression: str, zone: ZoneInfo) -> None:
        """Raise `ValueError` if the expression is malformed, or never fires."""
        self._expression = _ALIASES.get(expression.strip(), " ".join(expression.upper().split()))
        self._zone = zone
        super().__init__(prefix, "cron", f"{self._expression} in {zone.key}")
        try:
            self._next_after(_SOME_TIME_MS)
        except CronSimError as error:
            raise ValueError(
                f"{quote(expression)} is not a cron expression ({str(error).lower()}); give "
                'minute, hour, day, month and weekday, such as "0 0 * * 1" for Mondays'
            ) from None

    def _period_at(self, ms: int) -> Period:
        # The library's search backwards can skip a day near a change of clocks. So this looks for
        # the last second from which the search forwards still finds a firing by `ms`.
        high, reach = ms // 1000, 1
        while self._next_after((low := high - reach) * 1000) > ms:
            reach *= 4
        while (starts_at := self._next_after(low * 1000)) <= ms:
            if (ends_at := self._next_after(starts_at)) > ms:
                return Period(starts_at, ends_at)
            low = starts_at // 1000
            middle = (low + high) // 2
            low, high = (middle, high) if self._next_after(middle * 1000) <= ms else (low, middle)
        raise AssertionError("a firing was found, and then was not")

    def _next_after(self, ms: int) -> int:
        for firing in CronSim(self._expression, to_datetime(ms).astimezone(self._zone)):
            if (firing_ms := to_ms(firing)) > ms:  # in a repeated hour, the first may be past
                return firing_ms
        raise ValueError(f"{quote(self._expression)} never fires; check its day and month")

    def _name(self, period: Period, part: int) -> str:
        return _with_part(to_iso(period.starts_at), part)

    def _read(self, name: str) -> tuple[int, int]:
        start, part = _split_part(name)
        return to_ms(start), part


def _with_part(name: str, part: int) -> str:
    return name if part == 1 else f"{name}.{part}"


def _split_part(name: str) -> tuple[str, int]:
    name, _, part = name.partition(".")
    return name, int(part or 1)


@cache
def find_zone(name: str) -> ZoneInfo:
    """Load a time zone from `tzdata`. Raise `ValueError` if the name is not an IANA name.

    `ZoneInfo(name)` prefers the host's files, so two hosts could disagree on when a season ends.
    `reset_tzpath` would prevent that, but it also affects a program that embeds the engine.
    """
    if name not in _names():
        nearest = suggest(name, _names())
        remedy = nearest if nearest.endswith("?") else 'give an IANA name, such as "Europe/Berlin"'
        raise ValueError(f"there is no time zone {quote(name)}; {remedy}")
    with resources.files("tzdata").joinpath("zoneinfo", *name.split("/")).open("rb") as file:
        return ZoneInfo.from_file(file, name)


@cache
def _names() -> frozenset[str]:
    return frozenset(resources.files("tzdata").joinpath("zones").read_text("ascii").split())
