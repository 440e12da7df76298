"""A calendar knows which season a board is in, and which seasons still take writes.

The schedule and the clock decide this, so it does not depend on a timer. Three things are stored:
how the last `season.roll` split a period, which seasons are not closed yet, and the time up to
which all are closed. The board's time is never earlier than that, so a clock that goes back reopens
nothing. A season that has begun runs to its end, even if the config then changes or removes the
schedule. Such a season is *inherited*.
"""

from msgspec import Struct, msgpack

from rankwire.protocol import RankwireError, quote, to_iso

from ..runtime import Call, Cell, Group, StateCell, join
from ..schedules import ENDLESS, Period, Schedule
from ._settings import SeasonRules


class Season(Struct, frozen=True, array_like=True):
    key: str
    starts_at: int
    ends_at: int

    @property
    def times(self) -> tuple[int, int]:
        """Return the start and the end as answers show them. 0 means that there is none."""
        starts_at, ends_at = self.starts_at, self.ends_at
        return 0 if starts_at == -ENDLESS else starts_at, 0 if ends_at == ENDLESS else ends_at


ALL_TIME = Season("", -ENDLESS, ENDLESS)


class Closing(Struct):
    """Records how far the close of one board has come."""

    scope: str | None = None  # the last that was closed; lists close in the order of their scopes
    bucket: int = 0  # rewards are granted next, bucket by bucket and in rank order
    after: bytes = b""  # the sort key of the last record that was handled in that bucket
    pages: int = 0
    done: bool = False


class Unclosed(Struct):
    season: Season
    counts: bool  # it was played or rolled; any other season ends with nothing stored
    number: int = 0  # its position among the closed seasons, or 0 until it is sealed
    boards: dict[str, Closing] = {}


class CalendarState(Struct):
    closed_through: int = -ENDLESS
    rolls: dict[str, tuple[Season, int]] = {}  # by keyspace: the newest season and its part
    unclosed: dict[str, Unclosed] = {}
    sealed: int = 0  # the number of the newest closed season
    deleted: int = 0  # the number of the newest season that retention has deleted
    delete_at: int | None = None
    grace_ms: int = 0  # the latest setting, which still applies if the schedule is removed

    def emptied(self) -> "CalendarState":
        """Return what a board keeps after a reset, so that it stays in the running season."""
        parts = (each for each, _ in self.rolls.values() if each.key in self.unclosed)
        unclosed = {each.key: Unclosed(each, False) for each in parts if each.ends_at != ENDLESS}
        return CalendarState(self.closed_through, self.rolls, unclosed)

    def ended(self, now_ms: int) -> list[Season]:
        """Return the seasons that are over, but not closed yet."""
        rolled_at = [following.starts_at for following, _ in self.rolls.values()]
        now_ms = max(now_ms, self.closed_through, *rolled_at)
        played = (each.season for each in self.unclosed.values() if each.counts)
        return [season for season in played if season.ends_at <= now_ms]


class Calendar(StateCell[CalendarState]):
    shape = CalendarState

    def __init__(self, group: Group, key: bytes, schedule: Schedule | None, grace_ms: int) -> None:
        super().__init__(group, key)
        self._schedule = schedule
        self._scheduled_grace_ms = grace_ms
        self._current = Season("", 0, 0)

    @property
    def grace_ms(self) -> int:
        return self.state.grace_ms if self._schedule is None else self._scheduled_grace_ms

    def current(self, now_ms: int) -> Season:
        now_ms = max(now_ms, self.state.closed_through)
        if not self._current.starts_at <= now_ms < self._current.ends_at:
            self._current = self._scheduled(now_ms)
            if self._schedule is not None:
                rolled, _ = self.state.rolls.get(self._schedule.keyspace, (None, 1))
                if rolled is not None and now_ms < rolled.ends_at:
                    self._current = rolled
            if not self.is_played(self._current.key):
                running = (each for each in self._inherited() if now_ms < each.ends_at)
                self._current = next(running, self._current)
        return self._current

    def is_played(self, key: str) -> bool:
        return (unclosed := self.state.unclosed.get(key)) is not None and unclosed.counts

    def is_inherited(self, season: Season) -> bool:
        return season in self._inherited()

    def changes_at(self, now_ms: int) -> int:
        """Return the time at which another season becomes the current one."""
        return self.current(now_ms).ends_at

    def find(self, key: str) -> Season | None:
        """Return an unclosed season, or else one whose times the schedule gives."""
        if (unclosed := self.state.unclosed.get(key)) is not None:
            return unclosed.season
        place = None if self._schedule is None else self._schedule.find(key)
        return Season(key, *place[0]) if place is not None and place[1] == 1 else None

    def to_write(self, now_ms: int, named: str | None, at_ms: int | None) -> Season:
        """Return the season for a write, or refuse it. `named` is None for the current one."""
        current = self.current(now_ms)
        if named is None:
            if at_ms is None:
                return current
            if at_ms >= current.ends_at:
                raise _refusal("not_open", f"the season at {to_iso(at_ms)} has not begun", current)
            if at_ms >= current.starts_at:
                return self._in_grace(now_ms, at_ms, current) or current
        elif named == current.key:
            return current
        elif named not in self.state.unclosed:
            if self._schedule is None:
                return Season(named, -ENDLESS, ENDLESS)
            if (place := self._schedule.find(named)) is None:
                raise _refusal("bad_request", f"the schedule has no season {quote(named)}", current)
            now = self._schedule.find(current.key)
            if place > now if now else place[0].ends_at > current.ends_at:
                raise _refusal("not_open", f"the season {named} has not begun", current)

        late = None if at_ms is None else self._in_grace(now_ms, at_ms, current)
        if late is not None and named in (None, late.key):
            return late
        which = named or f"at {to_iso(at_ms or 0)}"
        hint = " (within its grace, a result dated by `at` still counts)" * bool(self.grace_ms)
        raise _refusal("closed", f"the season {which} is over{hint}", current)

    def note_played(self, season: Season) -> bool:
        """Note that the season has a score. Return True the first time."""
        if self.is_played(season.key):
            return False
        self.state.unclosed[season.key] = Unclosed(season, counts=True)
        self.save()
        return True

    def roll(self, now_ms: int) -> Season:
        """End the current season, and return the one that follows it."""
        schedule, state, ending = self._schedule, self.state, self.current(now_ms)
        now_ms = max(now_ms, state.closed_through, ending.starts_at)
        is_inherited = self.is_inherited(ending)
        state.unclosed[ending.key] = Unclosed(Season(ending.key, ending.starts_at, now_ms), True)
        if schedule is None or is_inherited:
            state.closed_through, self._current = now_ms, Season("", 0, 0)
        else:
            rolled, part = state.rolls.get(schedule.keyspace, (None, 1))
            part = part + 1 if rolled == ending else 2
            key = schedule.key(schedule.period_at(now_ms), part)
            self._current = Season(key, now_ms, ending.ends_at)
            state.rolls[schedule.keyspace] = self._current, part
            state.unclosed[key] = Unclosed(self._current, counts=False)
        self.save()
        return self.current(now_ms)

    def skip_to(self, period: Period, part: int, starts_at: int) -> None:
        """Begin a later part of the current period, as if the earlier ones had been rolled."""
        assert self._schedule is not None
        self._current = Season(self._schedule.key(period, part), starts_at, period.ends_at)
        earlier, _ = self.state.rolls.get(self._schedule.keyspace, (ALL_TIME, 1))
        if not self.is_played(earlier.key):
            self.state.unclosed.pop(earlier.key, None)
        self.state.rolls[self._schedule.keyspace] = self._current, part
        self.state.unclosed[self._current.key] = Unclosed(self._current, counts=False)
        self.save()

    def seal(self, unclosed: Unclosed) -> None:
        """Stop all writes to a season. If the season counts, give it its number."""
        state = self.state
        if unclosed.counts:
            unclosed.number = state.sealed = state.sealed + 1
        else:
            del state.unclosed[unclosed.season.key]
        state.closed_through = max(state.closed_through, unclosed.season.ends_at)
        self.save()

    def next_to_close(self) -> tuple[int, Unclosed] | None:
        """Return the next due time and its season. A sealed season is always due."""
        first = min(self.state.unclosed.values(), key=_closing_order, default=None)
        if first is None or first.season.ends_at == ENDLESS:
            return None
        if first.number:
            return -ENDLESS, first
        return first.season.ends_at + self.grace_ms, first

    def save(self) -> None:
        self.state.grace_ms = self.grace_ms
        super().save()
        closing, delete_at = self.next_to_close(), self.state.delete_at
        times = [when for when in (closing and closing[0], delete_at) if when is not None]
        self.group.set_timer(min(times, default=None))

    def _scheduled(self, ms: int) -> Season:
        if self._schedule is None:
            return ALL_TIME
        period = self._schedule.period_at(ms)
        return Season(self._schedule.key(period), *period)

    def _inherited(self) -> list[Season]:
        """A manual season is never inherited. It has no end to wait for, so it closes at once."""
        return [
            each.season
            for key, each in self.state.unclosed.items()
            if each.counts and each.season.ends_at != ENDLESS
            if self._schedule is None or self._schedule.find(key) is None
        ]

    def _in_grace(self, now_ms: int, at_ms: int, current: Season) -> Season | None:
        """Return an earlier season that still takes a result dated `at_ms`, if there is one."""
        if not self.grace_ms or at_ms < self.state.closed_through:
            return None
        # Every part of a rolled period stays in `unclosed` until it is closed.
        known = (each.season for each in self.state.unclosed.values() if each.season != current)
        season = next((each for each in known if each.starts_at <= at_ms < each.ends_at), None)
        if season is None and at_ms < current.starts_at and self._schedule is not None:
            season = self._scheduled(at_ms)
        return season if season and now_ms < season.ends_at + self.grace_ms else None


def _closing_order(unclosed: Unclosed) -> tuple[bool, int]:
    return not unclosed.number, unclosed.season.ends_at


def _refusal(code: str, cause: str, current: Season) -> RankwireError:
    remedy = f"the current one is {current.key}" if current.key else "leave out `season`"
    return RankwireError(code, f"{cause}; {remedy}")


class SeasonRulesCell(Cell):
    """Holds the rules of one season of one board, after that season has begun."""

    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.rules: SeasonRules | None = None

    async def load(self) -> None:
        await super().load()
        self.rules = msgpack.decode(self.value, type=SeasonRules) if self.value else None

    def keep(self, rules: SeasonRules | None) -> None:
        if rules != self.rules:
            self.rules = rules
            self.set(None if rules is None else msgpack.encode(rules))


def season_rules_cell(group: Group, call: Call, board: str, season: str) -> SeasonRulesCell:
    key = Cell.key_of(join("shapes", group.tenant, board), season.encode())
    return group.need(call, SeasonRulesCell, key)


def stale_roll(expected: str, current: Season) -> RankwireError:
    cause = f"the current season is {current.key}, not {quote(expected)}"
    return RankwireError("conflict", f"{cause}; nothing was rolled")
