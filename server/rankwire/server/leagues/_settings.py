"""A league's settings, as the config gives them."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from rankwire.protocol._boards import Reward
from rankwire.protocol._leagues import Inactive

from ..boards._policy import check_season
from ..boards._rewards import check_rewards
from ..boards._settings import BoardSettings, SeasonSettings
from ..runtime import Duration, Limits, SettingError

Places = Annotated[int, Meta(ge=0)]

_DIVISIONS_MAX = 64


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
        """Raises `SettingError`."""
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
            if isinstance(counts, dict) and (strangers := counts.keys() - set(divisions)):
                raise SettingError(key, f"{min(strangers)!r} is not among the divisions")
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
        """The board's own tiers come before the league's."""
        public, rewards = board.public or self.public, board.rewards + self.rewards
        return replace(board, season=self.season, names=None, public=public, rewards=rewards)

    def places(self, index: int) -> tuple[int, int]:
        """How many go up from a division, and how many down."""
        up, down = (self._count(counts, index) for counts in (self.promote, self.relegate))
        return up if index else 0, down if index < len(self.divisions) - 1 else 0

    def _count(self, counts: list[int] | dict[str, int] | int, index: int) -> int:
        if isinstance(counts, dict):
            return counts.get(self.divisions[index], 0)
        return counts[index] if isinstance(counts, list) else counts
