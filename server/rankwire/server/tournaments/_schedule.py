"""Defines a tournament's settings, and works out when it runs. Each run is a season."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from rankwire.protocol import (
    ENTRIES_MAX,
    Attempts,
    Entries,
    Phase,
    RankwireError,
    Reward,
    TournamentInfo,
    quote,
    to_iso,
    to_ms,
)

from ..contests import FIXED, Calendar, CalendarState, Policy, Season, Unclosed, check_rewards
from ..runtime import Duration, Group, Limits, Moment, SettingError
from ..schedules import ENDLESS, Cron, find_zone

_LATEST_MS = to_ms("9999-12-31T23:59:59.999Z")


class TournamentSpec(Struct, frozen=True, omit_defaults=True):
    """Holds the checked settings, as stored. With `cron`, the two times limit the whole series."""

    board: str
    starts_at: int | None
    ends_at: int | None
    max_entries: int
    attempts: int | None
    join_required: bool
    cron: str | None
    timezone: str | None
    duration_ms: int | None
    rewards: list[Reward]
    public: bool
    title: str | None
    definition: dict[str, Any] | None = None  # see `with_definition`

    def check(self, limits: Limits) -> None:
        check_rewards(self.rewards, limits)
        starts_at, ends_at = self.starts_at, self.ends_at
        if starts_at is not None and ends_at is not None and starts_at >= ends_at:
            raise SettingError("ends_at", "it must be after starts_at")
        if self.cron is None:
            if self.timezone is not None:
                raise SettingError("timezone", "only `cron` goes by a time zone")
            if self.starts_at is None:
                raise SettingError("starts_at", "give it, or `cron` for a tournament that recurs")
            if (self.ends_at is None) == (self.duration_ms is None):
                raise SettingError("ends_at", "give either it or `duration`")
            if self.starts_at + (self.duration_ms or 0) > _LATEST_MS:
                raise SettingError("duration", "it would end after the year 9999")
            return
        try:
            find_zone(self.timezone or "UTC")
        except ValueError as error:
            raise SettingError("timezone", error) from None
        try:
            has_no_run = self.starts_at is not None and self.run_after(-ENDLESS) is None
            _cron(self.cron, self.timezone)
        except ValueError as error:
            raise SettingError("cron", error) from None
        if has_no_run:
            raise SettingError("cron", "it does not fire between starts_at and ends_at")

    def run_at(self, now_ms: int) -> Season:
        """Return the latest run that has begun, or the first run if none has."""
        if self.cron is None:
            assert self.starts_at is not None
            return self._run(self.starts_at, ENDLESS)
        last_ms = now_ms if self.ends_at is None else min(now_ms, self.ends_at - 1)
        period = _cron(self.cron, self.timezone).period_at(last_ms)
        is_early = self.starts_at is not None and period.starts_at < self.starts_at
        return (self.run_after(-ENDLESS) if is_early else None) or self._run(*period)

    def run_after(self, ms: int) -> Season | None:
        """Return the first run that begins later than `ms`."""
        if self.cron is None:
            return run if (run := self.run_at(ms)).starts_at > ms else None
        cron = _cron(self.cron, self.timezone)
        after_ms = ms if self.starts_at is None else max(ms, self.starts_at - 1)
        starts_at = cron.period_at(after_ms).ends_at
        if self.ends_at is not None and starts_at >= self.ends_at:
            return None
        return self._run(*cron.period_at(starts_at))

    def describe(self, name: str) -> TournamentInfo:
        shown: dict[str, Any] = asdict(self) | {"title": self.title or name}
        del shown["definition"]
        return TournamentInfo(name, **shown)

    def _run(self, starts_at: int, ends_by: int) -> Season:
        lasts_to = None if self.duration_ms is None else starts_at + self.duration_ms
        ends_at = min(end for end in (ends_by, lasts_to, self.ends_at) if end is not None)
        return Season(to_iso(starts_at), starts_at, ends_at)


class TournamentSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[tournaments.NAME]` table of the config."""

    board: str
    starts_at: Moment | None = None
    ends_at: Moment | None = None
    max_entries: Entries = ENTRIES_MAX
    attempts: Attempts = 1
    join_required: bool = True
    cron: str | None = None
    timezone: str | None = None
    duration: Duration | None = None
    rewards: list[Reward] = []
    public: bool | None = None
    title: str | None = None

    def spec(self, board_is_public: bool, limits: Limits) -> TournamentSpec:
        """Raise `SettingError` if the settings are wrong."""
        given: dict[str, Any] = asdict(self)
        duration = given.pop("duration")
        given |= {
            "starts_at": None if self.starts_at is None else int(self.starts_at),
            "ends_at": None if self.ends_at is None else int(self.ends_at),
            "attempts": self.attempts or None,
            "public": board_is_public if self.public is None else self.public,
        }
        spec = TournamentSpec(**given, duration_ms=None if duration is None else duration.ms)
        spec.check(limits)
        return spec


@lru_cache(maxsize=1024)
def _cron(expression: str, timezone: str | None) -> Cron:
    return Cron("", expression, find_zone(timezone or "UTC"))


def with_definition(spec: TournamentSpec, given: dict[str, Any], policy: Policy) -> TournamentSpec:
    """Copy a board's definition into the spec, because the board may change or be deleted.

    The copy has the given settings, and those that decide what a score means. Every other setting
    follows the board's family.
    """
    fixed = {key: getattr(policy.settings, key) or False for key in FIXED}
    unused = dict.fromkeys(("season", "buckets", "all_time", "rewards"), False)
    return replace(spec, definition=given | fixed | unused)


class RunCalendarState(CalendarState):
    last_run: Season | None = None  # the latest run that has ended
    is_final: bool = False  # no other run follows it
    namesakes: int = 0  # how many deleted tournaments of this name had closed a run
    namesakes_ran_to: int = -ENDLESS  # the start of the latest of those runs


class RunCalendar(Calendar):
    """Tracks the runs of one tournament. Unlike seasons, runs may have gaps between them."""

    shape = RunCalendarState
    state: RunCalendarState

    def __init__(self, group: Group, key: bytes, get_spec: Callable[[], TournamentSpec]) -> None:
        super().__init__(group, key, None, 0)
        self._get_spec = get_spec

    def current(self, now_ms: int) -> Season:
        """Return the run that the spec gives. A run that has begun is not replaced or reopened."""
        spec, state, now_ms = self._get_spec(), self.state, self._now(now_ms)
        run, ended = self._keyed(spec.run_at(now_ms)), state.last_run
        if ended and (state.is_final or run.starts_at < max(ended.ends_at, ended.starts_at + 1)):
            return ended
        for begun in (each.season for each in state.unclosed.values() if not each.number):
            is_in_the_way = min(now_ms, run.starts_at) < begun.ends_at
            if begun.key != run.key and begun.starts_at <= now_ms and is_in_the_way:
                is_edited = spec.cron is None and run.starts_at < begun.ends_at
                return replace(begun, ends_at=run.ends_at) if is_edited else begun
        if ended is None and run.ends_at <= now_ms and run.key not in state.unclosed:
            return self._run_after(now_ms) or run  # `run` ended before the tournament existed
        return run

    def following(self, now_ms: int) -> Season | None:
        run = self.current(now_ms)
        after_ms = max(run.starts_at, run.ends_at - 1)
        return None if self.state.is_final else self._run_after(after_ms)

    def phase(self, now_ms: int) -> Phase:
        run = self.current(now_ms)
        if run == self.state.last_run or self._now(now_ms) >= run.ends_at:
            return "closed"
        return "upcoming" if self._now(now_ms) < run.starts_at else "open"

    def changes_at(self, now_ms: int) -> int:
        """Return the time of the next change of phase."""
        run, phase = self.current(now_ms), self.phase(now_ms)
        if phase != "closed":
            return run.starts_at if phase == "upcoming" else run.ends_at
        following = self.following(now_ms)
        return ENDLESS if following is None else following.starts_at

    def to_write(self, now_ms: int, named: str | None, at_ms: int | None) -> Season:
        run, phase, name = self.current(now_ms), self.phase(now_ms), self.group.address[2]
        if named not in (None, run.key):
            code = "not_open" if named > run.key else "closed"
            raise RankwireError(code, f"{name} is at its run {run.key}, not {quote(named)}")
        if phase == "upcoming":
            raise RankwireError("not_open", f"{name} opens at {to_iso(run.starts_at)}")
        if phase == "closed":
            following = self.following(now_ms)
            again = "" if following is None else f", and opens again at {following.key}"
            raise RankwireError("closed", f"{name} ended at {to_iso(run.ends_at)}{again}")
        if at_ms is not None and not run.starts_at <= at_ms < run.ends_at:
            code = "not_open" if at_ms < run.starts_at else "closed"
            cause = f"{name} was not open at {to_iso(at_ms)}, which is the time of this write"
            raise RankwireError(code, cause)
        return run

    def arm(self, now_ms: int) -> None:
        """Make sure that the current run, or else the next, will close even if nobody plays."""
        state, run = self.state, self.current(now_ms)
        is_over = self.phase(now_ms) == "closed"
        # A run that passed unnoticed is closed only if the tournament has no other run.
        missed = is_over and (run == state.last_run or self._get_spec().cron is not None)
        wanted = self.following(now_ms) if missed else run
        before = dict(state.unclosed)
        for key, each in before.items():  # the config may have changed their times
            if key == run.key and not each.number:
                state.unclosed[key] = Unclosed(run, counts=True)
            elif each.season.starts_at > now_ms and not each.number:
                del state.unclosed[key]
        if wanted is not None:
            state.unclosed.setdefault(wanted.key, Unclosed(wanted, counts=True))
        if state.unclosed != before:
            self.save()

    def end(self, now_ms: int) -> None:
        run = self.current(now_ms)
        ends_at = min(run.ends_at, max(run.starts_at, self._now(now_ms)))
        self.state.last_run = replace(run, ends_at=ends_at)
        self.state.unclosed[run.key] = Unclosed(self.state.last_run, counts=True)
        self.save()

    def finalize(self, now_ms: int) -> None:
        """Make the run that has ended the last one."""
        self.state.is_final = True
        self.arm(now_ms)
        self.save()

    def seal(self, unclosed: Unclosed) -> None:
        ended = self.state.last_run
        if ended is None or unclosed.season.starts_at >= ended.starts_at:
            self.state.last_run = unclosed.season
        super().seal(unclosed)

    def _now(self, now_ms: int) -> int:
        return max(now_ms, self.state.closed_through)

    def _run_after(self, ms: int) -> Season | None:
        run = self._get_spec().run_after(ms)
        return None if run is None else self._keyed(run)

    def _keyed(self, run: Season) -> Season:
        """Add a suffix to the key if a deleted tournament of this name may have used that key."""
        if run.starts_at > self.state.namesakes_ran_to:
            return run
        return replace(run, key=f"{run.key}.{self.state.namesakes + 1}")


def for_namesake(state: RunCalendarState) -> RunCalendarState:
    """Return the state that a deleted tournament leaves for the next one with its name."""
    if state.last_run is None:
        return RunCalendarState(namesakes=state.namesakes, namesakes_ran_to=state.namesakes_ran_to)
    ran_to = max(state.namesakes_ran_to, state.last_run.starts_at)
    return RunCalendarState(namesakes=state.namesakes + 1, namesakes_ran_to=ran_to)
