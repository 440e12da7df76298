"""The ops of leaderboards."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from ._errors import RankwireError
from ._requests import (
    A,
    AdminWrite,
    Answer,
    Counter,
    Done,
    Instant,
    PlayerId,
    Read,
    Request,
    Role,
    Write,
    page_size,
)

Order = Literal["desc", "asc"]
Operator = Literal["best", "set", "increment", "decrement"]
ScoreType = Literal["float", "int64"]
Ties = Literal["player", "earliest", "latest"]
Ranks = Literal["ordinal", "competition", "dense"]
Format = Literal["points", "time_ms"]
ScheduleForm = Literal["rolling", "calendar", "cron", "manual"]
Within = Literal["bucket", "global"]

Score = Annotated[
    int | float | str,
    Meta(description="A number. On an int64 board, an integer or (in answers) a decimal string."),
]


class BoardRead(Read[A], kw_only=True):
    """A read of one list.

    `tournament` chooses a tournament's list. `league` without `board` chooses the player's
    division.
    """

    tournament: str | None = None
    league: str | None = None


class BoardWrite(Write[A], kw_only=True):
    tournament: str | None = None
    league: str | None = None


def contest_named(request: object) -> tuple[str, str] | None:
    """The kind and name of the tournament or league that a request names, if it names one."""
    tournament, league = getattr(request, "tournament", None), getattr(request, "league", None)
    if league is None:
        return None if tournament is None else ("tournament", tournament)
    if tournament is not None:
        raise RankwireError("bad_request", "give `tournament` or `league`, not both")
    return "league", league


class Reward(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A reward tier.

    It covers the ranks from the first number in `ranks` to the second, or the best `top_percent` of
    the players, rounded up.
    """

    payload: Any
    ranks: list[int] | None = None
    top_percent: int | float | None = None


class Entry(Answer, frozen=True):
    """One player's score and rank on a list."""

    player: str
    rank: int
    score: Score
    subscore: int
    tied: bool
    updated_at: int
    submits: int
    name: str | None = None
    metadata: Any = None
    position: int | None = None


class ListName(Answer, frozen=True):
    """Names one list of a board.

    An empty `season` means all time. An empty `scope` means the unscoped list.
    """

    season: str
    scope: str


class Submitted(Answer, frozen=True):
    """The player's score and rank after a write.

    If the write had `scopes`, `lists` has this result for each list. If there is a `bucket`, the
    ranks and the total are those in the bucket, and `global_rank` is the rank on the whole list.
    For `record.set`, `changed` names every list that changed.
    """

    season: str
    score: Score
    rank: int
    previous_rank: int | None
    total: int
    improved: bool
    subscore: int = 0
    replaced_metadata: Any = None
    bucket: int | None = None
    global_rank: int | None = None
    scope: str | None = None
    lists: "list[Submitted] | None" = None
    changed: list[ListName] | None = None


class Submit(BoardWrite[Submitted], tag="submit"):
    """Send a score. The board's operator decides how it changes the player's record."""

    role: ClassVar[Role] = "player"

    board: str = ""
    score: Score | UnsetType = UNSET  # required; UNSET lets it follow the optional `board`
    player: PlayerId | None = None
    name: str | None = None
    subscore: int = 0
    metadata: Any = None
    ref: str | None = None
    at: Instant | None = None
    season: str | None = None
    scope: str | None = None
    scopes: list[str] | None = None
    skill: int | float | None = None
    cohort: str | None = None


class Increment(BoardWrite[Submitted], tag="increment"):
    """Add `delta` to a player's score, whatever the board's operator is."""

    board: str = ""
    delta: Score | UnsetType = UNSET
    player: PlayerId | None = None
    name: str | None = None
    ref: str | None = None
    at: Instant | None = None
    season: str | None = None
    scope: str | None = None
    scopes: list[str] | None = None
    skill: int | float | None = None
    cohort: str | None = None


class Page(Answer, frozen=True):
    """One page of a ranking.

    `truncated` means that it has fewer entries than you asked for, because it reached the size
    limit in bytes.
    """

    season: str
    entries: list[Entry]
    total: int
    next: str | None
    truncated: bool = False
    bucket: int | None = None


class Top(BoardRead[Page], tag="top"):
    """Get one page of a ranking.

    It starts at the top, at `offset`, or at a `cursor`, which is the `next` of the previous page.
    """

    board: str = ""
    limit: int = 0
    offset: Counter = 0
    cursor: str | None = None
    season: str | None = None
    scope: str | None = None
    within: Within | None = None
    player: PlayerId | None = None

    def is_about_caller(self) -> bool:
        return self.player is None and (
            self.within == "bucket" or (self.league is not None and not self.board)
        )

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most, default=10)


class Standing(Answer, frozen=True):
    """One player's position. `percentile` is the share of the players who are not ahead of them.

    `banned` means that a ban hides the entry from everyone else.
    """

    season: str
    entry: Entry | None
    total: int
    percentile: float | None
    bucket: int | None = None
    banned: bool = False


class Rank(BoardRead[Standing], tag="rank"):
    """Get one player's entry. It is null if they have no score.

    With `banned`, a server also gets the entry that a ban hides, at the global rank that it would
    have.
    """

    board: str = ""
    player: PlayerId | None = None
    season: str | None = None
    scope: str | None = None
    within: Within | None = None
    banned: bool = False


class Neighbours(Answer, frozen=True):
    """The entries around a player.

    `truncated` means that some metadata was left out because of its size.
    """

    season: str
    entries: list[Entry]
    rank: int | None
    total: int
    truncated: bool = False
    bucket: int | None = None


class Around(BoardRead[Neighbours], tag="around"):
    """Get a player's entry, and up to `radius` entries on each side of it."""

    board: str = ""
    player: PlayerId | None = None
    radius: int = 5
    season: str | None = None
    scope: str | None = None
    within: Within | None = None

    def entries_asked(self, most: int) -> int:
        return min(2 * max(self.radius, 0) + 1, most)


class Selection(Answer, frozen=True):
    """The entries of some players.

    `truncated` means that some metadata, or the players beyond the limit, were left out.
    """

    season: str
    entries: list[Entry]
    total: int
    truncated: bool = False


class Subset(BoardRead[Selection], tag="subset"):
    """Get the entries of some `players`, such as friends.

    They come in rank order, with their global ranks. Players without a score are left out.
    """

    board: str = ""
    players: list[PlayerId] | UnsetType = UNSET
    season: str | None = None
    scope: str | None = None
    player: PlayerId | None = None

    def is_about_caller(self) -> bool:
        return self.player is None and self.league is not None and not self.board

    def entries_asked(self, most: int) -> int:
        return min(len(self.players or ()) + 1, most)


class Placement(Answer, frozen=True):
    board: str
    season: str
    scope: str
    entry: Entry
    total: int
    banned: bool = False


class Placements(Answer, frozen=True):
    records: list[Placement]
    next: str | None


class PlayerRecords(Read[Placements], tag="player.records"):
    """Get a player's entry on every list of the boards whose names start with `prefix`.

    With `banned`, a server also gets the entries that a ban hides, as for `rank`.
    """

    player: PlayerId | None = None
    prefix: str = ""
    limit: int = 0
    cursor: str | None = None
    banned: bool = False

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)


class Referenced(Answer, frozen=True):
    """One accepted write, as it was sent."""

    ref: str | None
    score: Score
    subscore: int
    at: int


class Trail(Answer, frozen=True):
    """`ref` belongs to the player's current score. `recent` lists their writes, newest first."""

    season: str
    ref: str | None
    recent: list[Referenced]


class PlayerRefs(BoardRead[Trail], tag="player.refs"):
    """Get the match or room ids that were sent with a player's scores on one list."""

    role: ClassVar[Role] = "server"

    board: str = ""
    player: PlayerId | None = None
    season: str | None = None
    scope: str | None = None


class BoardInfo(Answer, frozen=True):
    """A board's settings. Only admins see `version`, which changes whenever a setting does."""

    board: str
    title: str
    order: Order
    operator: Operator
    score: ScoreType
    subscore_order: Order
    ties: Ties
    ranks: Ranks
    submit: Literal["server", "player"]
    public: bool
    format: Format
    min_score: Score | None = None
    max_score: Score | None = None
    schedule: ScheduleForm | None = None
    all_time: bool = False
    bucket_size: int | None = None
    league: str | None = None
    rewards: list[Reward] = []
    version: str | None = None


class Catalog(Answer, frozen=True):
    boards: list[BoardInfo]
    next: str | None = None


class Boards(Read[Catalog], tag="boards"):
    """List the boards that the caller may read, ordered by name.

    With `board`, get only that board, even if it has no scores yet.
    """

    board: str | None = None
    prefix: str = ""
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return 1 if self.board else page_size(self.limit, most)


class Scopes(Answer, frozen=True):
    scopes: list[str]
    next: str | None = None


class ListScopes(BoardRead[Scopes], tag="scope.list"):
    """List the scopes that have had a score in one season, ordered by name.

    With `metric`, list the scopes that have had an event.
    """

    board: str = ""
    season: str | None = None
    metric: str | None = None
    prefix: str = ""
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)


class DefineBoard(AdminWrite[BoardInfo], tag="board.define"):
    """Create a board, or change some of its settings.

    `settings` has the same keys as the config. A setting that you leave out, or remove with null,
    follows the board's family. If you give the `version` that you have read, and the settings have
    changed since, the answer is `conflict`.
    """

    board: str
    settings: dict[str, Any] = {}
    version: str | None = None


class ResetBoard(AdminWrite[Done], tag="board.reset"):
    """Remove a board's scores in every season and scope, and its history.

    Its settings and bans stay. Seasons that have ended are closed first, and their rewards are
    granted.
    """

    board: str


class DeleteBoard(AdminWrite[Done], tag="board.delete"):
    """Remove a board's scores, its bans, and the settings from `board.define`."""

    board: str


class SetRecord(AdminWrite[Submitted], tag="record.set"):
    """Set a player's score on a list, ignoring the operator, score bounds and deadlines.

    Unless `only` is true, this also corrects the other lists that got the same writes.
    """

    board: str = ""
    score: Score | UnsetType = UNSET
    player: PlayerId | None = None
    name: str | None = None
    subscore: int = 0
    metadata: Any = None
    season: str | None = None
    scope: str | None = None
    tournament: str | None = None
    league: str | None = None
    only: bool = False


class Removed(Answer, frozen=True):
    """`removed` is false if the player had no record and no seat there.

    `changed` names every list that changed.
    """

    season: str
    removed: bool
    changed: list[ListName] | None = None


class DeleteRecord(AdminWrite[Removed], tag="record.delete"):
    """Remove a player from a list, and free their seat in its bucket or tournament.

    Unless `only` is true, this also corrects the other lists that got the same writes.
    """

    board: str = ""
    player: PlayerId | None = None
    season: str | None = None
    scope: str | None = None
    tournament: str | None = None
    league: str | None = None
    only: bool = False


class ListChange(ListName, frozen=True):
    """A player's score on one list, before and after a correction. Null means no record."""

    before: Score | None
    after: Score | None


class ListChanges(Answer, frozen=True):
    changes: list[ListChange]


class PreviewRecord(Request[ListChanges], tag="record.preview"):
    """List what `record.set` would change, or without a `score`, what `record.delete` would."""

    role: ClassVar[Role] = "admin"

    board: str = ""
    player: PlayerId | None = None
    score: Score | None = None
    subscore: int = 0
    season: str | None = None
    scope: str | None = None
    tournament: str | None = None
    league: str | None = None
    only: bool = False


class Seed(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    player: PlayerId
    skill: int | float | None = None
    cohort: str | None = None


class Seeded(Answer, frozen=True):
    """`buckets` has the size of each new bucket.

    `skipped` counts the players who needed no seat.
    """

    season: str
    buckets: list[int]
    skipped: int


class SeedBuckets(Write[Seeded], tag="bucket.seed"):
    """Put players into new buckets, in the given order.

    This opens as few buckets as possible, with even sizes. With `league` and no `board`, each
    player is seated in their own division.
    """

    board: str = ""
    players: list[PlayerId | Seed] | UnsetType = UNSET
    season: str | None = None
    league: str | None = None
