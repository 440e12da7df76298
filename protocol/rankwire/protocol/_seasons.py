"""The ops of boards that have a schedule."""

from ._boards import BoardRead, Entry, Reward
from ._requests import Answer, PlayerId, Reason, Write, page_size

HISTORY_DEFAULT = 20


class SeasonInfo(Answer, frozen=True):
    """One season.

    `ends_at` is the first instant after it. A time that does not exist, or is not known yet, is 0.
    `bucket_size` and `rewards` belong to this season, and may differ from the board's current
    settings. `closing` lists the board's seasons that have ended but are not closed yet, newest
    first. `history` lacks them during their `grace`.
    """

    season: str
    starts_at: int
    ends_at: int
    bucket_size: int | None = None
    rewards: list[Reward] = []
    closing: list[str] = []


class Season(BoardRead[SeasonInfo], tag="season"):
    """Get the current season, or the one that you name. All scopes of a board share seasons."""

    board: str = ""
    season: str | None = None
    scope: str | None = None


class Rolled(Answer, frozen=True):
    """`closed` is the season that ended. The other fields describe the season that has begun."""

    closed: str
    season: str
    starts_at: int
    ends_at: int


class RollSeason(Write[Rolled], tag="season.roll"):
    """End the current season now, if it is the season `expected`.

    The next season lasts until the schedule's next change. The season ends in every scope, so
    `season` and `scope` may name only the current, unscoped list.
    """

    board: str
    expected: str
    reason: Reason | None = None
    season: str | None = None
    scope: str | None = None


class Summary(Answer, frozen=True):
    """The result of a list when its season closed.

    `total` counts all the players who took part. `truncated` means that some metadata was left out
    because of its size.
    """

    season: str
    starts_at: int
    ends_at: int
    total: int
    entries: list[Entry]
    truncated: bool = False
    archived: bool = False


class Summaries(Answer, frozen=True):
    seasons: list[Summary]
    next: str | None = None


class History(BoardRead[Summaries], tag="history"):
    """List the closed seasons, newest first, or get only `season`.

    With `archived`, also list the seasons that are older than the board's `keep`.
    """

    board: str = ""
    limit: int = 0
    cursor: str | None = None
    archived: bool = False
    season: str | None = None
    scope: str | None = None
    player: PlayerId | None = None

    def is_about_caller(self) -> bool:
        return self.player is None and self.league is not None and not self.board

    def entries_asked(self, most: int) -> int:
        return min(10 * page_size(self.limit, most, default=HISTORY_DEFAULT), most)
