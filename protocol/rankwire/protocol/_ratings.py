"""The ops of rating pools. Servers report matches, and the pool calculates the ratings."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from ._requests import AdminWrite, Answer, Counter, Instant, PlayerId, Read, Role, Write, page_size
from ._transfer import IMPORT_ROWS_MAX, Imported, ImportFile, Source

TEAMS_MAX = 64
TEAM_SIZE_MAX = 256
MATCH_ROWS_MAX = 32  # in one request, which the pool rates without a pause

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


class SetRating(AdminWrite[PlayerRating], tag="rating.set"):
    """Set a player's rating, for example to one from another system.

    A number that you leave out stays as it is. In an `openskill` pool, give `mu` or `rating`. By
    default, a new player gets just enough `games` to be placed, and `played_at` is now.
    """

    pool: str
    player: PlayerId
    rating: int | float | None = None
    deviation: int | float | None = None
    volatility: int | float | None = None
    mu: int | float | None = None
    sigma: int | float | None = None
    games: Counter | None = None
    played_at: Instant | None = None
    name: str | None = None


class RatingRow(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One rating to import. Its fields are those of `rating.set`."""

    player: PlayerId
    rating: int | float | None = None
    deviation: int | float | None = None
    volatility: int | float | None = None
    mu: int | float | None = None
    sigma: int | float | None = None
    games: Counter | None = None
    played_at: Instant | None = None
    name: str | None = None


class RestoreRatings(Write[Imported], tag="rating.restore"):
    """Set many ratings, once for each row of `source`, as `import` does for scores."""

    role: ClassVar[Role] = "admin"

    pool: str
    source: Source
    start: Counter = 0
    rows: Annotated[list[RatingRow], Meta(max_length=IMPORT_ROWS_MAX)] = []
    check: bool = False


class MatchRow(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One match between two players. The higher score wins, and equal scores are a draw."""

    player: PlayerId
    opponent: PlayerId
    score: int | float
    opponent_score: int | float
    at: Instant | None = None
    name: str | None = None
    opponent_name: str | None = None


class ImportMatches(Write[Imported], tag="rating.import"):
    """Rate many matches in order, once for each row of `source`, as `import` does for scores."""

    pool: str
    source: Source
    start: Counter = 0
    rows: Annotated[list[MatchRow], Meta(max_length=MATCH_ROWS_MAX)] = []
    check: bool = False
    file: ImportFile | None = None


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
    """How a match changed a rating. Without `match`, it is decay, or an admin has set it."""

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
