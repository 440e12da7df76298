"""Periods from one firing of a cron expression to the next."""

from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from rankwire.protocol import quote, to_datetime, to_iso, to_ms

from ._periods import Period, Schedule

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


class Cron(Schedule):
    """A key is the period's start in UTC. Its second part has ".2" after that, and so on."""

    form = "cron"

    def __init__(self, prefix: str, expression: str, zone: ZoneInfo) -> None:
        """Raises `ValueError` for an expression that is malformed, or never fires."""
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
            if (firing_ms := to_ms(firing)) > ms:  # in a repeated hour, the first can be past
                return firing_ms
        raise ValueError(f"{quote(self._expression)} never fires; check its day and month")

    def _name(self, period: Period, part: int) -> str:
        start = to_iso(period.starts_at)
        return start if part == 1 else f"{start}.{part}"

    def _read(self, name: str) -> tuple[int, int]:
        start, _, part = name.partition(".")
        return to_ms(start), int(part or 1)
