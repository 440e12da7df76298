"""These classes hold a board's settings, as the config gives them."""

from hashlib import blake2b
from typing import Annotated, Any, Literal, NamedTuple
from zlib import crc32

from msgspec import Meta, Struct, json, msgpack

from rankwire.protocol import BoardInfo, Format, Reward, Role, ScheduleForm

from ..ranking import Rules
from ..runtime import Duration, Moment, SettingError
from ..schedules import Civil, Cron, Manual, Rolling, Schedule, Unit, find_zone
from ..settings import spelled


class Owner(NamedTuple):
    """Names another group that controls a board's seasons or its scores."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"the {self.kind} {self.name!r}"


class SeasonSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `season` of a board. It has one of `every`, `calendar`, `cron` and `manual`."""

    every: Duration | None = None
    epoch: Moment | None = None
    calendar: Unit | None = None
    cron: str | None = None
    timezone: str | None = None
    manual: bool = False
    prefix: str | None = None
    current: str = "current"
    grace: Duration = Duration(0)
    keep: Annotated[int, Meta(ge=1)] | None = None
    delete_after: Duration | None = None

    @property
    def form(self) -> ScheduleForm:
        if self.every is not None:
            return "rolling"
        return "manual" if self.manual else "calendar" if self.calendar else "cron"

    def schedule(self) -> Schedule:
        """Raises `SettingError`."""
        forms = self.every, self.calendar, self.cron, self.manual or None
        if sum(form is not None for form in forms) != 1:
            raise SettingError(
                "season",
                'give one of every = "168h", calendar = "weekly", cron = "0 0 * * 1" '
                "and manual = true",
            )
        if self.epoch is not None and self.every is None:
            raise SettingError("season.epoch", "only a season with `every` counts from an epoch")
        if self.timezone is not None and self.form not in ("calendar", "cron"):
            raise SettingError("season.timezone", "only `calendar` and `cron` go by a time zone")
        if self.every is not None or self.manual:
            prefix = "s" if self.prefix is None else self.prefix
            return Rolling(prefix, self.every.ms, self.epoch or 0) if self.every else Manual(prefix)
        try:
            zone = find_zone("UTC" if self.timezone is None else self.timezone)
        except ValueError as error:
            raise SettingError("season.timezone", error) from None
        if self.calendar is not None:
            return Civil(self.prefix or "", self.calendar, zone)
        try:
            return Cron(self.prefix or "", self.cron or "", zone)
        except ValueError as error:
            raise SettingError("season.cron", error) from None


class BucketSettings(Struct, frozen=True, forbid_unknown_fields=True):
    size: Annotated[int, Meta(ge=1, le=10_000)]
    assign: Literal["hash", "skill", "cohort"] = "hash"
    skill_width: Annotated[float, Meta(ge=1e-9, le=1e18)] = 100
    choose: str | None = None  # the name of a hook


class BoardSettings(Rules, frozen=True, kw_only=True):
    """A `[boards.NAME]` table of the config."""

    submit: Literal["server", "player"] = "server"
    public: bool = False
    min_score: int | float | None = None
    max_score: int | float | None = None
    metadata: dict[str, Any] | None = None  # a JSON Schema
    sort_key: str | None = None  # the name of a hook
    title: str | None = None
    format: Format = "points"
    names: list[str] | None = None  # the members of a family
    season: SeasonSettings | None = None
    all_time: bool = False
    buckets: BucketSettings | None = None
    rewards: list[Reward] = []
    keep_submissions: bool = False

    @property
    def version(self) -> str:
        return blake2b(json.encode(spelled(self), order="sorted"), digest_size=8).hexdigest()

    def describe(self, board: str, parent: Owner | None, role: Role) -> BoardInfo:
        def shown(bound: int | float | None) -> int | float | str | None:
            return str(bound) if bound is not None and self.score == "int64" else bound

        return BoardInfo(
            board,
            self.title or board,
            self.order,
            self.operator,
            self.score,
            self.subscore_order,
            self.ties,
            self.ranks,
            self.submit,
            self.public,
            self.format,
            shown(self.min_score),
            shown(self.max_score),
            self.season.form if self.season else None,
            self.all_time,
            self.buckets.size if self.buckets else None,
            parent and parent.name,
            self.rewards,
            self.version if role == "admin" else None,
        )


class SeasonRules(Struct, frozen=True, omit_defaults=True):
    """A season keeps these settings from its first score on, whatever the config says later."""

    buckets: BucketSettings | None = None
    bucket_hook: str | None = None  # the name and version of the hook that chooses seats
    all_time: bool = False
    rewards: list[Reward] = []
    has_earlier_scores: bool = False  # it had scores before the schedule, and all time lacks them

    @property
    def rewards_crc(self) -> int:
        return crc32(msgpack.encode(self.rewards))
