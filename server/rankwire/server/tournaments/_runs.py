"""A tournament's calendar. Each time that it runs is a season, and there may be gaps between."""

from collections.abc import Callable

from msgspec.structs import replace

from rankwire.protocol import Phase, RankwireError, quote, to_iso

from ..contests import Calendar, CalendarState, Season, Unclosed
from ..runtime import Group
from ..schedules import ENDLESS
from ._terms import Terms


class RunsState(CalendarState):
    last_run: Season | None = None  # the latest one that was ended
    is_final: bool = False  # no other run follows it
    namesakes: int = 0  # earlier tournaments of this name that closed a run and were deleted
    namesakes_ran_to: int = -ENDLESS  # the start of the latest of those runs


class Runs(Calendar):
    shape = RunsState
    state: RunsState

    def __init__(self, group: Group, key: bytes, get_terms: Callable[[], Terms]) -> None:
        super().__init__(group, key, None, 0)
        self._get_terms = get_terms

    def current(self, now_ms: int) -> Season:
        """What the terms say, unless that would replace or reopen a run that has begun."""
        terms, state, now_ms = self._get_terms(), self.state, self._now(now_ms)
        run, ended = self._keyed(terms.run_at(now_ms)), state.last_run
        if ended and (state.is_final or run.starts_at < max(ended.ends_at, ended.starts_at + 1)):
            return ended
        for begun in (each.season for each in state.unclosed.values() if not each.number):
            is_in_the_way = min(now_ms, run.starts_at) < begun.ends_at
            if begun.key != run.key and begun.starts_at <= now_ms and is_in_the_way:
                is_edited = terms.cron is None and run.starts_at < begun.ends_at
                return replace(begun, ends_at=run.ends_at) if is_edited else begun
        if ended is None and run.ends_at <= now_ms and run.key not in state.unclosed:
            return self._run_after(now_ms) or run  # that one was before the tournament existed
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
        """When its phase changes."""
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
            raise RankwireError(code, f"{name} was not open at {to_iso(at_ms)}; check `at`")
        return run

    def arm(self, now_ms: int) -> None:
        """See to it that the run that is on, or else the next, will close even if nobody plays."""
        state, run = self.state, self.current(now_ms)
        is_over = self.phase(now_ms) == "closed"
        # One that has passed unseen is worth closing only if it is the only one.
        missed = is_over and (run == state.last_run or self._get_terms().cron is not None)
        wanted = self.following(now_ms) if missed else run
        before = dict(state.unclosed)
        for key, each in before.items():  # the config may have moved them
            if key == run.key and not each.number:
                state.unclosed[key] = Unclosed(run, counts=True)
            elif each.season.starts_at > now_ms and not each.number:
                del state.unclosed[key]
        if wanted is not None:
            state.unclosed.setdefault(wanted.key, Unclosed(wanted, counts=True))
        if state.unclosed != before:
            self.save()

    def end(self, now_ms: int) -> None:
        """The current run, now."""
        run = self.current(now_ms)
        ends_at = min(run.ends_at, max(run.starts_at, self._now(now_ms)))
        self.state.last_run = replace(run, ends_at=ends_at)
        self.state.unclosed[run.key] = Unclosed(self.state.last_run, counts=True)
        self.save()

    def finalize(self, now_ms: int) -> None:
        """No run is to follow the one that has been ended."""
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
        run = self._get_terms().run_after(ms)
        return None if run is None else self._keyed(run)

    def _keyed(self, run: Season) -> Season:
        """A deleted tournament of this name may have closed a run with the same start."""
        if run.starts_at > self.state.namesakes_ran_to:
            return run
        return replace(run, key=f"{run.key}.{self.state.namesakes + 1}")


def for_namesake(state: RunsState) -> RunsState:
    """What a deleted tournament leaves to the next one of its name."""
    if state.last_run is None:
        return RunsState(namesakes=state.namesakes, namesakes_ran_to=state.namesakes_ran_to)
    ran_to = max(state.namesakes_ran_to, state.last_run.starts_at)
    return RunsState(namesakes=state.namesakes + 1, namesakes_ran_to=ran_to)
