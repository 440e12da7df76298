"""The ops of tournaments. Scores and rankings go through the board ops, with `tournament`."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from ._boards import Entry, Format, Ranks, Reward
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
    """Its terms. `attempts` is null for unlimited. With `cron`, the times bound the series."""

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
    """Make a tournament with the rules of `board`. Repeating it with the same terms is harmless.

    `attempts` is unlimited if 0 or null. `duration` is text such as "2h".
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
    """`season` names this run of it. `entrants` have a seat, and `total` of them a score.

    `joined`, `attempts_left` (null for unlimited) and `entry` are the player's, if there is one.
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


class JoinTournament(Write[TournamentState], tag="tournament.join"):
    """Take a seat. Joining again changes nothing."""

    role: ClassVar[Role] = "player"

    tournament: str
    player: PlayerId | None = None
    board: str = ""


class TournamentStatus(Read[TournamentState], tag="tournament.status"):
    """Where it stands: the latest run that has begun, or else the first."""

    tournament: str
    player: PlayerId | None = None
    board: str = ""


class CloseTournament(Write[Summary], tag="tournament.close"):
    """Close it if it has ended, and give its summary. Only an admin can `force` an early close.

    Where it recurs, name the `season`, so that a late repeat cannot close the next run. An
    admin's `final` ends the series.
    """

    tournament: str
    force: bool = False
    season: str | None = None
    final: bool = False
    board: str = ""
    reason: Reason | None = None


class DeleteTournament(AdminWrite[Done], tag="tournament.delete"):
    """Delete one that the config does not declare, with all its runs, and free its name."""

    tournament: str


class Tournaments(Answer, frozen=True):
    tournaments: list[TournamentInfo]
    next: str | None = None


class ListTournaments(Read[Tournaments], tag="tournament.list"):
    """The tournaments that the caller may read, by name."""

    prefix: str = ""
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)
