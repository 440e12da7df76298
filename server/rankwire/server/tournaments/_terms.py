"""A tournament's terms, and when it runs. Nothing here does I/O or reads a clock."""

from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rankwire.protocol import ENTRIES_MAX, Attempts, Entries, Reward, TournamentInfo, to_iso, to_ms

from ..contests import FIXED, Policy, Season, check_rewards
from ..runtime import Duration, Limits, Moment, SettingError
from ..schedules import ENDLESS, Cron, find_zone

_LATEST_MS = to_ms("9999-12-31T23:59:59.999Z")


class Terms(Struct, frozen=True, omit_defaults=True):
    """As stored. One that recurs runs from each firing of `cron` between the two times."""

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
    definition: dict[str, Any] | None = None  # of a board that may be redefined or deleted

    def check(self, limits: Limits) -> None:
        """Raises `SettingError`."""
        check_rewards(self.rewards, limits)
        if (
            self.starts_at is not None
            and self.ends_at is not None
            and self.starts_at >= self.ends_at
        ):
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
        """The latest that has begun, or else the first."""
        if self.cron is None:
            assert self.starts_at is not None
            return self._run(self.starts_at, ENDLESS)
        last_ms = now_ms if self.ends_at is None else min(now_ms, self.ends_at - 1)
        period = _cron(self.cron, self.timezone).period_at(last_ms)
        is_early = self.starts_at is not None and period.starts_at < self.starts_at
        return (self.run_after(-ENDLESS) if is_early else None) or self._run(*period)

    def run_after(self, ms: int) -> Season | None:
        """The first that begins later than `ms`."""
        if self.cron is None:
            return run if (run := self.run_at(ms)).starts_at > ms else None
        cron = _cron(self.cron, self.timezone)
        starts_at = cron.period_at(
            ms if self.starts_at is None else max(ms, self.starts_at - 1)
        ).ends_at
        if self.ends_at is not None and starts_at >= self.ends_at:
            return None
        return self._run(*cron.period_at(starts_at))

    def describe(self, name: str) -> TournamentInfo:
        return TournamentInfo(
            name,
            self.board,
            self.title or name,
            self.starts_at,
            self.ends_at,
            self.max_entries,
            self.attempts,
            self.join_required,
            self.public,
            self.cron,
            self.timezone,
            self.duration_ms,
            self.rewards,
        )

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

    def terms(self, board_is_public: bool) -> Terms:
        return Terms(
            self.board,
            None if self.starts_at is None else int(self.starts_at),
            None if self.ends_at is None else int(self.ends_at),
            self.max_entries,
            self.attempts or None,
            self.join_required,
            self.cron,
            self.timezone,
            None if self.duration is None else self.duration.ms,
            self.rewards,
            board_is_public if self.public is None else self.public,
            self.title,
        )


@lru_cache(maxsize=1024)
def _cron(expression: str, timezone: str | None) -> Cron:
    return Cron("", expression, find_zone(timezone or "UTC"))


def with_definition(terms: Terms, definition: dict[str, Any], policy: Policy) -> Terms:
    """The terms, with what a tournament keeps of its board's definition.

    That is what was given and what gives scores their meaning. The rest follows the board's family.
    """
    fixed = {key: getattr(policy.settings, key) or False for key in FIXED}
    unused = dict.fromkeys(("season", "buckets", "all_time", "rewards"), False)
    return replace(terms, definition=definition | fixed | unused)
