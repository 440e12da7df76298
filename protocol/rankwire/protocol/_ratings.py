"""The ops of rating pools: servers say who played and how it ended, and the pool does the rest."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from ._requests import Answer, PlayerId, Read, Role, Write, page_size

TEAMS_MAX = 64
TEAM_SIZE_MAX = 256

Algorithm = Literal["elo", "glicko2", "openskill"]
MatchId = Annotated[str | int, Meta(description="An integer means its decimal string.")]


class Teammate(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """`weight` is the share of the match that they took part in, from 0 to 1."""

    player: PlayerId
    weight: int | float = 1
    name: str | None = None


Teams = list[list[PlayerId | Teammate]]


class Rating(Answer, frozen=True):
    """Glicko-2 adds `deviation` and `volatility`. With `mu`, `rating` is mu - z * sigma."""

    rating: float
    games: int
    deviation: float | None = None
    volatility: float | None = None
    mu: float | None = None
    sigma: float | None = None


class PlayerRating(Rating, frozen=True, kw_only=True):
    """`placed` says that they have played the pool's `placement_games`, and at least one."""

    player: str
    placed: bool
    played_at: int | None = None


class GetRating(Read[PlayerRating], tag="rating.get"):
    """A player's rating. One who has not played has the pool's initial one, and 0 games."""

    pool: str
    player: PlayerId | None = None


class RatedPlayer(Answer, frozen=True):
    player: str
    weight: int | float
    before: Rating
    after: Rating


class RatedMatch(Answer, frozen=True):
    match: str
    at: int
    teams: list[list[RatedPlayer]]
    ranks: list[int]


class RateMatch(Write[RatedMatch], tag="rating.match"):
    """Rate a match, once. `ranks` has one for each team: 1 wins, and equal ranks are a draw."""

    pool: str
    match: MatchId
    teams: Teams
    ranks: list[int]


class PreparedMatch(Answer, frozen=True):
    """`applied` says that it is no longer pending."""

    match: str
    at: int
    teams: list[list[Teammate]]
    ranks: list[int] | None = None
    applied: bool = False


class PrepareMatch(Write[PreparedMatch], tag="rating.prepare"):
    """Store who plays a match, and its `ranks` if they are known. No rating changes yet."""

    pool: str
    match: MatchId
    teams: Teams
    ranks: list[int] | None = None


class ApplyMatch(Write[RatedMatch], tag="rating.apply"):
    """Rate a prepared match, once, from the ratings that its players have now."""

    pool: str
    match: MatchId
    ranks: list[int] | None = None


class Cancelled(Answer, frozen=True):
    """`cancelled` is false if no such match was pending."""

    cancelled: bool


class CancelMatch(Write[Cancelled], tag="rating.cancel"):
    """Forget a prepared match that will not be played."""

    pool: str
    match: MatchId


class PreparedMatches(Answer, frozen=True):
    matches: list[PreparedMatch]
    next: str | None


class PendingMatches(Read[PreparedMatches], tag="rating.pending"):
    """The matches that are prepared and not applied, by id."""

    role: ClassVar[Role] = "server"

    pool: str
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)


class RatingChange(Answer, frozen=True):
    """What a match did to a rating, or with no `match`, what idleness did."""

    at: int
    before: Rating
    after: Rating
    match: str | None = None
    rank: int | None = None
    weight: int | float | None = None


class RatingChanges(Answer, frozen=True):
    history: list[RatingChange]
    next: str | None


class RatingHistory(Read[RatingChanges], tag="rating.history"):
    """The changes to a player's rating, newest first. A player reads only their own."""

    role: ClassVar[Role] = "player"

    pool: str
    player: PlayerId | None = None
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)


class PoolInfo(Answer, frozen=True):
    pool: str
    title: str
    algorithm: Algorithm
    initial: Rating
    options: dict[str, float]
    placement_games: int
    public: bool
    board: str | None = None


class Pools(Answer, frozen=True):
    pools: list[PoolInfo]
    next: str | None = None


class ListPools(Read[Pools], tag="rating.list"):
    """The pools that the caller may read, by name."""

    prefix: str = ""
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)
