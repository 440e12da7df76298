"""The ops of leagues. For scores and rankings, use the board ops with the field `league`."""

from typing import Annotated, Literal

from msgspec import Meta, field

from ._boards import Entry, Format, Removed, Reward
from ._requests import AdminWrite, Answer, PlayerId, Read, Reason, Request, Write, page_size

Zone = Literal["promotion", "stay", "relegation"]
Inactive = Literal["stay", "relegate"]


class LeagueResult(Answer, frozen=True):
    """How a season ended for a player. `rank` is null if they had no score."""

    season: str
    from_: str = field(name="from")
    to: str
    rank: int | None
    zone: Zone


class Membership(Answer, frozen=True):
    """A player's place in a league.

    `zone` says what would happen if the season ended now. `rank` and `total` count the players who
    have a score in the division, or in the `bucket` if there is one. `ends_at` is 0 for a manual
    season.
    """

    division: str
    season: str
    rank: int | None
    total: int
    zone: Zone
    ends_at: int
    last_result: LeagueResult | None
    entry: Entry | None
    bucket: int | None = None


class LeagueMe(Read[Membership], tag="league.me"):
    """Get a player's division, rank and zone.

    A player who is not a member yet is shown in the bottom division.
    """

    league: str
    player: PlayerId | None = None


class AssignDivision(Write[Membership], tag="league.assign"):
    """Move a player to a division, together with their scores of this season in every scope."""

    league: str
    player: PlayerId
    division: str
    skill: int | float | None = None
    cohort: str | None = None


class RemoveMember(AdminWrite[Removed], tag="league.remove"):
    """Remove a player and their scores of this season from a league. Closed seasons stay."""

    league: str
    player: PlayerId


class Move(Answer, frozen=True):
    player: str
    from_: str = field(name="from")
    to: str


class Moves(Answer, frozen=True):
    """One page of the promotions and relegations at the end of `season`.

    They are ordered by division, then bucket, then rank. In a preview of one division, `inactive`
    counts its members who have no score.
    """

    season: str
    moves: list[Move]
    next: str | None
    next_season: str | None = None
    inactive: int = 0


class PreviewLeague(Read[Moves], tag="league.preview"):
    """List the moves that would happen if the season ended now, in all or in one `division`."""

    league: str
    limit: int = 0
    cursor: str | None = None
    division: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most, default=most)


class RollLeague(Write[Moves], tag="league.roll"):
    """Close the season `expected`, and move the members between divisions.

    If that season is already closed, the answer has the same moves again.
    """

    league: str
    expected: str
    limit: int = 0
    cursor: str | None = None
    reason: Reason | None = None


class ListMoves(Request[Moves], tag="league.moves"):
    """List the moves at the end of a closed `season`, or only those of up to 100 `players`."""

    league: str
    season: str
    players: Annotated[list[PlayerId], Meta(max_length=100)] | None = None
    limit: int = 0
    cursor: str | None = None


class DivisionInfo(Answer, frozen=True):
    division: str
    title: str
    promote: int
    relegate: int
    bucket_size: int | None = None
    format: Format = "points"


class LeagueInfo(Answer, frozen=True):
    league: str
    title: str
    divisions: list[DivisionInfo]
    inactive: Inactive
    cron: str | None
    timezone: str | None
    public: bool
    rewards: list[Reward] = []


class Leagues(Answer, frozen=True):
    leagues: list[LeagueInfo]


class ListLeagues(Read[Leagues], tag="league.list"):
    """List the leagues that the caller may read, ordered by name."""
