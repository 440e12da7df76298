"""The ops of tournaments. For scores and rankings, use the board ops with `tournament`."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from ._boards import Entry, Format, Operator, Order, Ranks, Reward, ScoreType, Ties
from ._requests import (
    AdminWrite,
    Answer,
    Done,
    Instant,
    PlayerId,
    Read,
    Reason,
    Role,
    Write,
    page_size,
)
from ._seasons import Summary

ENTRIES_MAX = 1_000_000

Phase = Literal["upcoming", "open", "closed"]
Entries = Annotated[int, Meta(ge=1, le=ENTRIES_MAX)]
Attempts = Annotated[int, Meta(ge=0, le=2**53)]


class TournamentInfo(Answer, frozen=True):
    """A tournament's settings.

    `attempts` is null if there is no limit. With `cron`, `starts_at` and `ends_at` limit the whole
    series.
    """

    tournament: str
    board: str
    title: str
    starts_at: int | None
    ends_at: int | None
    max_entries: int
    attempts: int | None
    join_required: bool
    public: bool
    cron: str | None = None
    timezone: str | None = None
    duration_ms: int | None = None
    rewards: list[Reward] = []


class CreateTournament(Write[TournamentInfo], tag="tournament.create"):
    """Create a tournament with the rules of `board`.

    Repeating this with the same settings is harmless. If `attempts` is 0 or null, there is no
    limit. `duration` is text such as "2h".
    """

    tournament: str
    board: str
    starts_at: Instant | None = None
    ends_at: Instant | None = None
    max_entries: Entries = ENTRIES_MAX
    attempts: Attempts | None = 1
    join_required: bool = True
    cron: Annotated[str, Meta(max_length=256)] | None = None
    timezone: Annotated[str, Meta(max_length=64)] | None = None
    duration: str | None = None
    rewards: list[Reward] = []
    public: bool | None = None
    title: Annotated[str, Meta(max_length=256)] | None = None


class TournamentState(Answer, frozen=True):
    """The state of one run of a tournament.

    `season` is the key of this run. `entrants` counts the players who have joined, and `total`
    counts those who have a score. If the request is about a player, `joined`, `attempts_left` and
    `entry` are theirs. `attempts_left` is null if there is no limit. The fields from `format` on
    are the rules that it took from its board.
    """

    tournament: str
    board: str
    title: str
    season: str
    phase: Phase
    starts_at: int
    ends_at: int
    entrants: int
    total: int
    max_entries: int
    attempts: int | None
    join_required: bool
    joined: bool
    attempts_left: int | None
    entry: Entry | None
    next_starts_at: int | None = None
    format: Format = "points"
    ranks: Ranks = "ordinal"
    order: Order = "desc"
    operator: Operator = "best"
    score: ScoreType = "float"
    subscore_order: Order = "desc"
    ties: Ties = "player"


class JoinTournament(Write[TournamentState], tag="tournament.join"):
    """Join a tournament. Joining again changes nothing."""

    role: ClassVar[Role] = "player"

    tournament: str
    player: PlayerId | None = None
    board: str = ""


class TournamentStatus(Read[TournamentState], tag="tournament.status"):
    """Get the state of the latest run that has begun, or otherwise of the first run."""

    tournament: str
    player: PlayerId | None = None
    board: str = ""


class CloseTournament(Write[Summary], tag="tournament.close"):
    """Close a tournament that has ended, and get its summary.

    Only an admin can `force` it to close early. If it repeats on a schedule, name the `season`, so
    that a late retry cannot close the next run. An admin can send `final` to end the whole series.
    """

    tournament: str
    force: bool = False
    season: str | None = None
    final: bool = False
    board: str = ""
    reason: Reason | None = None


class DeleteTournament(AdminWrite[Done], tag="tournament.delete"):
    """Delete a tournament with all its runs, and free its name. It must not be in the config."""

    tournament: str


class Tournaments(Answer, frozen=True):
    tournaments: list[TournamentInfo]
    next: str | None = None


class ListTournaments(Read[Tournaments], tag="tournament.list"):
    """List the tournaments that the caller may read, ordered by name."""

    prefix: str = ""
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)
