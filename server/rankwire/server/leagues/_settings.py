"""Defines and checks a league's settings."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from rankwire.protocol import Inactive, Reward

from ..contests import BoardSettings, SeasonSettings, check_rewards, check_season
from ..runtime import Duration, Limits, SettingError

Places = Annotated[int, Meta(ge=0)]

_DIVISIONS_MAX = 64


class Ladder(Struct, frozen=True):
    """Lists the divisions, best first, and how many move. A season's first score fixes it."""

    divisions: list[str]
    promote: dict[str, int]
    relegate: dict[str, int]
    inactive: Inactive

    def places(self, index: int) -> tuple[int, int]:
        """Return how many members go up from a division, and how many go down."""
        name, is_bottom = self.divisions[index], index == len(self.divisions) - 1
        return self.promote[name] if index else 0, 0 if is_bottom else self.relegate[name]


class LeagueSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[leagues.NAME]` table."""

    divisions: list[str]
    promote: list[Places] | dict[str, Places] | Places = 0
    relegate: list[Places] | dict[str, Places] | Places = 0
    inactive: Inactive = "stay"
    cron: str | None = None
    timezone: str | None = None
    prefix: str | None = None
    keep: Annotated[int, Meta(ge=1)] | None = None
    delete_after: Duration | None = None
    rewards: list[Reward] = []
    public: bool = False
    title: str | None = None

    def check(self, limits: Limits) -> None:
        divisions = self.divisions
        if not 1 <= len(set(divisions)) == len(divisions) <= _DIVISIONS_MAX:
            raise SettingError(
                "divisions", f"name 1 to {_DIVISIONS_MAX} different boards, best first"
            )
        for key, counts in (("promote", self.promote), ("relegate", self.relegate)):
            if isinstance(counts, list) and len(counts) != len(divisions):
                raise SettingError(
                    key, f"give one number, or one for each of the {len(divisions)} divisions"
                )
            if isinstance(counts, dict) and (unknown := counts.keys() - set(divisions)):
                raise SettingError(key, f"{min(unknown)!r} is not among the divisions")
        check_rewards(self.rewards, limits)
        try:
            check_season(self.season, limits)
        except SettingError as error:
            raise SettingError(error.key.removeprefix("season."), error) from None

    @property
    def season(self) -> SeasonSettings:
        return SeasonSettings(
            cron=self.cron,
            timezone=self.timezone,
            manual=self.cron is None,
            prefix=self.prefix,
            keep=self.keep,
            delete_after=self.delete_after,
        )

    def for_division(self, board: BoardSettings) -> BoardSettings:
        """Return a board's settings as a division. Its own rewards come before the league's."""
        public, rewards = board.public or self.public, board.rewards + self.rewards
        return replace(board, season=self.season, names=None, public=public, rewards=rewards)

    def ladder(self, kept: Ladder | None = None) -> Ladder:
        """Prefer `kept`, a running season's ladder, without divisions that have left the config."""
        if kept is not None and (left := [n for n in kept.divisions if n in self.divisions]):
            return replace(kept, divisions=left)
        promote, relegate = map(self._by_division, (self.promote, self.relegate))
        return Ladder(self.divisions, promote, relegate, self.inactive)

    def _by_division(self, counts: list[int] | dict[str, int] | int) -> dict[str, int]:
        if isinstance(counts, dict):
            return {name: counts.get(name, 0) for name in self.divisions}
        if isinstance(counts, list):
            return dict(zip(self.divisions, counts, strict=True))
        return dict.fromkeys(self.divisions, counts)
