"""A policy decides what a board accepts. It holds the checked settings, schema and hooks."""

import math
from collections.abc import Sequence
from copy import copy
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import jsonschema_rs
import msgspec
from msgspec.structs import replace

from rankwire.protocol import RankwireError, Reward, Score

from ..hooks import ChooseBucket, Rejected, SortKey, find_hook
from ..ranking import SAFE_MAX, Record, check_score, check_subscore
from ..runtime import Limits, SettingError, check_name, matcher, too_long
from ..schedules import Schedule
from ._settings import BoardSettings, Owner, SeasonRules, SeasonSettings

# These settings give stored records their meaning, so they cannot change.
FIXED = ("order", "operator", "score", "subscore_order", "ties", "sort_key")

_SEASON_NAME_LENGTH_MAX = 28  # after the prefix


class ScoreSource(NamedTuple):
    """Names a group that sets all of a board's scores with `SetScores` messages."""

    owner: Owner
    refusal: str  # what to tell anyone else who sends a score

    def refuse(self, *_: object) -> None:
        """Takes the place of the `validate` hook."""
        raise Rejected(self.refusal)


class Policy:
    """All boards of one table in the config share one policy."""

    def __init__(
        self,
        table: str,
        settings: BoardSettings,
        limits: Limits,
        hooks: object,
        parent: Owner | None = None,
        source: ScoreSource | None = None,
    ) -> None:
        """This raises `SettingError` for bad settings, and `ValueError` for a bad hook."""
        _check_settings(table, settings, limits)
        self.table = table
        self.settings = settings
        self.limits = limits
        self.definition: dict[str, Any] | None = None  # the settings that `board.define` gave
        self.parent = parent  # the contest of several boards that set `settings.season`, if any
        self.source = source
        self.is_open_family = "*" in table and settings.names is None
        self.adds = settings.operator in ("increment", "decrement")
        is_race = settings.format == "time_ms" and settings.order == "asc" and not self.adds
        self.needs_a_time = is_race and settings.min_score is None
        self.bounded = is_race or settings.min_score is not None or settings.max_score is not None
        self.season = settings.season or SeasonSettings()
        self.schedule = _check_schedule(settings, limits)
        self.validate = source.refuse if source else find_hook(hooks, "validate")
        self.summarize = find_hook(hooks, "summarize")
        try:
            self._metadata = MetadataRules(settings.metadata, limits)
        except ValueError as error:
            cause = str(error).partition("\n")[0]
            raise SettingError("metadata", f"this is not a usable JSON Schema: {cause}") from None
        try:
            self.sort_key = SortKey(hooks, settings.sort_key) if settings.sort_key else None
        except ValueError as error:
            raise SettingError("sort_key", error) from None
        try:
            chooser = settings.buckets.choose if settings.buckets else None
            self.choose_bucket = ChooseBucket(hooks, chooser) if chooser else None
        except ValueError as error:
            raise SettingError("buckets.choose", error) from None
        self.has_submit_rules = self._metadata.required or self.bounded
        bucket_hook = self.choose_bucket.label if self.choose_bucket else None
        self.season_rules = SeasonRules(
            settings.buckets, bucket_hook, settings.all_time, settings.rewards
        )

    @property
    def schedule_label(self) -> str | None:
        return None if self.schedule is None else self.schedule.label

    def use_limits(self, limits: Limits) -> None:
        self.limits = self._metadata.limits = limits

    def for_one_list(self, rewards: list[Reward]) -> "Policy":
        """Return the same rules for scores, for one list with no schedule and no buckets."""
        policy = copy(self)
        policy.settings = replace(
            self.settings, season=None, all_time=False, buckets=None, rewards=rewards
        )
        policy.season, policy.schedule, policy.parent = SeasonSettings(), None, None
        policy.season_rules = SeasonRules(rewards=rewards)
        policy.is_open_family = False
        return policy

    @property
    def origin(self) -> object:
        """Return what the policy was made from. A `repr` tells a payload of 1 from one of true."""
        return self.table, repr(self.settings), self.parent, self.source

    @property
    def layout(self) -> object:
        """Lists and calendars in memory must be built again if these settings change."""
        settings = self.settings
        return self.signature, settings.ranks, settings.buckets, settings.all_time, settings.season

    @property
    def signature(self) -> dict[str, str]:
        """Return the `FIXED` settings as the catalog stores them."""
        signature = {key: getattr(self.settings, key) for key in FIXED}
        return signature | {"sort_key": self.sort_key.label if self.sort_key else "none"}

    def check(
        self,
        player: str,
        score: Score,
        at_ms: int,
        name: str | None,
        ref: str | None = None,
        subscore: int = 0,
        metadata: Any = None,
    ) -> Record:
        """Return a write as a record. This makes the checks that need no state of the board."""
        limits = self.limits
        if not (0 < len(player) <= limits.player_length and player.isprintable()):
            check_name("player", player, limits.player_length)
        if name is not None and len(name) > limits.name_length:
            raise too_long("name", name, limits.name_length)
        if ref is not None and len(ref) > limits.ref_length:
            raise too_long("ref", ref, limits.ref_length)
        if metadata is not None:
            self._metadata.check(metadata)
        return Record(
            player,
            score
            if type(score) is int and abs(score) <= SAFE_MAX
            else check_score(self.settings, score),
            at_ms,
            1,
            name or None,
            subscore and check_subscore(subscore),
            metadata,
            ref,
        )

    def check_submit(self, sent: Record) -> None:
        """Make the checks that apply to a submit, but not to the `increment` op."""
        if sent.metadata is None and self._metadata.required:
            self._metadata.check(None)
        if self.bounded and not self.adds:
            self.check_bounds(sent.score)

    def check_time(self, score: int | float) -> None:
        """Games send 0 or -1 for a lap that was not finished, and no real time could beat that."""
        if self.needs_a_time and score <= 0:
            raise RankwireError(
                "rejected",
                f"{score} ms is not the time of a finished run; send no score for an unfinished "
                "one, or give the board a min_score that allows this",
            )

    def check_bounds(self, score: int | float) -> None:
        self.check_time(score)
        low, high = self.settings.min_score, self.settings.max_score
        if low is not None and score < low:
            raise RankwireError(
                "rejected", f"a score of {score} is below this board's min_score, {low}"
            )
        if high is not None and score > high:
            raise RankwireError(
                "rejected", f"a score of {score} is above this board's max_score, {high}"
            )


def _check_schedule(settings: BoardSettings, limits: Limits) -> Schedule | None:
    if (season := settings.season) is None:
        if settings.all_time:
            raise SettingError("all_time", "with no `season`, the board is all-time already")
        if settings.rewards:
            raise SettingError(
                "rewards", "they are granted at a close, so the board needs a `season`"
            )
        return None
    check_rewards(settings.rewards, limits)
    return check_season(season, limits)


def check_season(season: SeasonSettings, limits: Limits) -> Schedule:
    schedule, room = season.schedule(), max(0, limits.season_length - _SEASON_NAME_LENGTH_MAX)
    if len(schedule.prefix) > room or not schedule.prefix.isprintable():
        raise SettingError("season.prefix", f"give at most {room} printable characters")
    if not season.current or schedule.find(season.current) is not None:
        raise SettingError("season.current", 'give a word that names no season, such as "live"')
    return schedule


def _check_settings(table: str, settings: BoardSettings, limits: Limits) -> None:
    if settings.submit == "player" and settings.operator in ("increment", "decrement"):
        raise SettingError(
            "submit",
            f'with operator = "{settings.operator}" a player could give themselves any score; '
            'use submit = "server", or the operator "best" or "set"',
        )
    for key, bound in (("min_score", settings.min_score), ("max_score", settings.max_score)):
        try:
            if bound is not None:
                check_score(settings, bound)
        except RankwireError as error:
            raise SettingError(key, error.message) from None
    low, high = settings.min_score, settings.max_score
    if low is not None and high is not None and low > high:
        raise SettingError("min_score", f"{low} is above max_score, {high}, so no score would do")
    if settings.names is not None and "*" not in table:
        raise SettingError("names", 'only a family, such as [boards."level-*"], has members')
    for key, name in [("", table), *(("names", name) for name in settings.names or ())]:
        try:
            check_name("board", name, limits.board_length)
        except RankwireError as error:
            raise SettingError(key, error.message) from None
        if not matcher(table).fullmatch(name):
            raise SettingError(key, f"{name!r} does not match {table!r}; give whole board names")


_TIERS_MAX = 100


def check_rewards(tiers: Sequence[Reward], limits: Limits) -> None:
    """Raises `SettingError`."""
    if len(tiers) > _TIERS_MAX:
        raise SettingError("rewards", f"give at most {_TIERS_MAX} tiers")
    for number, tier in enumerate(tiers, 1):
        at, ranks = f"rewards[{number}]", tier.ranks
        if (ranks is None) == (tier.top_percent is None):
            raise SettingError(at, "give either ranks = [first, last] or top_percent")
        if ranks is not None and not (len(ranks) == 2 and 1 <= ranks[0] <= ranks[1] < 2**53):
            raise SettingError(
                f"{at}.ranks", "give the first and last rank, such as [1, 3] or [2, 2]"
            )
        if tier.top_percent is not None and not 0 < tier.top_percent <= 100:
            raise SettingError(f"{at}.top_percent", "give more than 0, and at most 100")
        try:
            MetadataRules(None, limits).check(tier.payload)
        except RankwireError as error:
            cause = error.message.replace("metadata", "it", 1)
            raise SettingError(f"{at}.payload", cause) from None


def ranks_paid(tiers: Sequence[Reward], total: int) -> list[range]:
    """Return the ranks that each tier pays among `total` players."""
    return [
        range(tier.ranks[0], tier.ranks[1] + 1)
        if tier.ranks is not None
        else range(1, math.ceil(_share(tier.top_percent) * total) + 1)
        for tier in tiers
    ]


@lru_cache
def _share(percent: float) -> Fraction:
    """Use the number as it was written: 7% of 100 must not be 7.000000000000001."""
    return Fraction(str(percent)) / 100


_encode = msgspec.json.Encoder().encode


class MetadataRules:
    """Checks metadata. One value that a codec cannot write would break every page that has it."""

    def __init__(self, schema: dict[str, Any] | None, limits: Limits) -> None:
        """Raises `ValueError` for a bad schema."""
        self.limits = limits
        self._validator = None
        if schema is not None:
            self._validator = jsonschema_rs.validator_for(schema, retriever=_never_fetch)
        # Otherwise a caller could avoid the required fields by sending no metadata.
        self.required = bool(schema and schema.get("required"))

    def check(self, metadata: Any) -> None:
        try:
            size_bytes = len(_encode(metadata))
        except (TypeError, ValueError, RecursionError):
            size_bytes = 0  # `_walk` will say what is wrong
        if size_bytes > self.limits.metadata_bytes:
            raise RankwireError(
                "too_large",
                f"metadata takes {size_bytes} bytes as JSON and the limit is "
                f"{self.limits.metadata_bytes}; keep large data elsewhere and send its id",
            )
        self._walk(metadata, self.limits.metadata_depth)
        if self._validator is not None:
            try:
                self._validator.validate({} if metadata is None else metadata)
            except jsonschema_rs.ValidationError as error:
                path = "".join(f".{step}" for step in error.instance_path)
                complaint = f"metadata{path} does not fit the board's schema: {error.message}"
                raise RankwireError("bad_request", complaint[:400]) from None

    def _walk(self, value: Any, depth_left: int) -> None:
        kind = type(value)
        if kind is dict or kind is list:
            if not depth_left:
                depth = self.limits.metadata_depth
                _refuse(f"is nested more than {depth} levels deep; flatten it")
            if kind is dict and any(type(key) is not str for key in value):
                _refuse("has a key that is not a string")
            for item in value.values() if kind is dict else value:
                self._walk(item, depth_left - 1)
        elif kind is float:
            if not math.isfinite(value):
                _refuse(f"holds {value}, which JSON does not have")
        elif kind is int:
            if not -(2**63) <= value < 2**64:
                _refuse("holds an integer of more than 64 bits; send it as a string")
        elif kind is tuple:  # an array, from a caller in the same process
            self._walk(list(value), depth_left)
        elif not (kind is str or kind is bool or value is None):
            _refuse(f"holds a value of type {kind.__name__}, which JSON does not have")


def _refuse(complaint: str) -> NoReturn:
    raise RankwireError("bad_request", f"metadata {complaint}")


def _never_fetch(uri: str) -> NoReturn:
    raise ValueError("a schema can refer only to its own parts")
