"""What a schedule is, and those that need only arithmetic."""

from abc import ABC, abstractmethod
from collections import deque
from datetime import date, datetime, time, timedelta
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from rankwire.protocol import RankwireError, ScheduleForm, to_datetime, to_iso, to_ms

ENDLESS = 2**62  # beyond any instant

Unit = Literal["daily", "weekly", "monthly"]


class Period(NamedTuple):
    starts_at: int
    ends_at: int  # the first instant after it


class Schedule(ABC):
    """Periods that cover all time. Where a season can be ended early, a period has numbered parts.

    Two schedules can make the same key only if they have the same `keyspace`, and then they mean
    the same by it only if they have the same `label`.
    """

    form: ScheduleForm

    def __init__(self, prefix: str, style: str, label: str) -> None:
        self.prefix = prefix
        self.keyspace = f"{style} {prefix.rstrip('0123456789-')}"  # s2 + 1 is also s + 21
        self.label = f"{label}, prefix {prefix!r}" if prefix else label
        self._recent: deque[Period] = deque(maxlen=4)  # a cron's take a millisecond to find

    def period_at(self, ms: int) -> Period:
        for period in tuple(self._recent):  # the pure functions may share it among threads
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
        """The period and part that have this key."""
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
        """An instant in the period with this name, and the part. It may be lenient."""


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
        return str((period.starts_at - self._epoch_ms) // self._every_ms)

    def _read(self, name: str) -> tuple[int, int]:
        return self._epoch_ms + int(name) * self._every_ms, 1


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
    """Days, ISO weeks or months."""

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
        """The first day of its period, and of the next."""
        if self._unit == "daily":
            return day, day + timedelta(1)
        if self._unit == "weekly":
            monday = day - timedelta(day.weekday())
            return monday, monday + timedelta(7)
        first = day.replace(day=1)
        return first, (first + timedelta(31)).replace(day=1)

    def _midnight(self, day: date) -> int:
        """Where it comes twice, the first; where it is skipped, the end of the gap."""
        return to_ms(datetime.combine(day, time(), self._zone))

    def _name(self, period: Period, part: int) -> str:
        day = to_datetime(period.starts_at).astimezone(self._zone).date()
        if self._unit == "weekly":
            year, week, _ = day.isocalendar()
            return f"{year:04}-W{week:02}"
        return day.isoformat() if self._unit == "daily" else day.isoformat()[:7]

    def _read(self, name: str) -> tuple[int, int]:
        day = date.fromisoformat(f"{name}-01" if self._unit == "monthly" else name)
        return self._midnight(day), 1
