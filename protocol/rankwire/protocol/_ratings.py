"""The ops of rating pools. Servers report matches, and the pool calculates the ratings."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from ._requests import Answer, PlayerId, Read, Role, Write, page_size

TEAMS_MAX = 64
TEAM_SIZE_MAX = 256

Algorithm = Literal["elo", "glicko2", "openskill"]
MatchId = Annotated[str | int, Meta(description="An integer means its decimal string.")]


class Teammate(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A player in a team. `weight` is the share of the match that they played, from 0 to 1."""

    player: PlayerId
    weight: int | float = 1
    name: str | None = None


Teams = list[list[PlayerId | Teammate]]


class Rating(Answer, frozen=True):
    """A skill rating.

    Glicko-2 also has `deviation` and `volatility`. `openskill` also has `mu` and `sigma`, and its
    `rating` is mu - z * sigma.
    """

    rating: float
    games: int
    deviation: float | None = None
    volatility: float | None = None
    mu: float | None = None
    sigma: float | None = None


class PlayerRating(Rating, frozen=True, kw_only=True):
    """`placed` means that the player has played the pool's `placement_games`, and at least one."""

    player: str
    placed: bool
    played_at: int | None = None
    name: str | None = None


class GetRating(Read[PlayerRating], tag="rating.get"):
    """Get a player's rating. A player who has not played has the initial rating, and 0 games."""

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
    """Rate a match, once.

    `ranks` has one number for each team. Rank 1 wins, and equal ranks are a draw.
    """

    pool: str
    match: MatchId
    teams: Teams
    ranks: list[int]


class PreparedMatch(Answer, frozen=True):
    """A match from `rating.prepare`. `applied` means that it has been rated."""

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
    """Remove a prepared match that will not be played."""

    pool: str
    match: MatchId


class PreparedMatches(Answer, frozen=True):
    matches: list[PreparedMatch]
    next: str | None


class PendingMatches(Read[PreparedMatches], tag="rating.pending"):
    """List the matches that are prepared and not yet applied, ordered by id."""

    role: ClassVar[Role] = "server"

    pool: str
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)


class RatingChange(Answer, frozen=True):
    """How a match changed a rating. Without `match`, the change is decay from not playing."""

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
    """List the changes of a player's rating, newest first. Players can read only their own."""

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
    """List the pools that the caller may read, ordered by name."""

    prefix: str = ""
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)
