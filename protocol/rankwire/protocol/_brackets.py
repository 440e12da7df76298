"""The ops of brackets."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from ._boards import Order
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

ENTRANTS_MAX = 1024
SWISS_ROUNDS_MAX = 64

BracketFormat = Literal["single", "double", "round_robin", "swiss"]
BracketPhase = Literal[
    "upcoming",
    "registration",
    "check_in",
    "sealed",
    "running",
    "paused",
    "finished",
    "settled",
    "cancelled",
]
MatchStatus = Literal["pending", "ready", "done", "bye", "void"]
Side = Literal["main", "lower", "final", "third_place"]
Seeding = Literal["registration", "rating", "hook"]
OnDispute = Literal["hold", "pause"]
CutShort = Literal["impossible", "gave_up"]
Number = int | float
Scores = Annotated[
    list[Number] | dict[str, Number],
    Meta(description="Two numbers in the order of the match's `players`, or an object by player."),
]
Forfeit = Annotated[
    bool | str | int | list[PlayerId],
    Meta(description='Who forfeits; or "both"; or true, for whoever is not the `winner`.'),
]


class Entrant(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    player: PlayerId
    name: str | None = None


class TablePoints(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """The points for each outcome in a round robin or a Swiss.

    By default, a `bye` equals a win in a Swiss, and gives nothing in a round robin.
    """

    win: Number = 3
    draw: Number = 1
    loss: Number = 0
    bye: Number | None = None


class BracketInfo(Answer, frozen=True):
    """A bracket's settings and phase.

    `entrants` counts the registered players. After the bracket is sealed, it counts those who play.
    `disputed_matches` counts the matches that wait for an admin's decision.
    """

    bracket: str
    title: str
    format: BracketFormat
    phase: BracketPhase
    entrants: int
    capacity: int
    public: bool
    registration_opens_at: int | None = None
    registration_closes_at: int | None = None
    check_in_opens_at: int | None = None
    check_in_closes_at: int | None = None
    starts_at: int | None = None
    pool: str | None = None
    disputed_matches: int = 0


class CreateBracket(Write[BracketInfo], tag="bracket.create"):
    """Create a bracket. Repeating this with the same settings is harmless.

    Give `entrants` in seed order, or leave them out to let players register. `reminders` and
    `dispute_window` are durations, such as "15m". With `order` "asc", the lower score wins. A
    dispute stops its match and what depends on its result. With `on_dispute` "pause", it stops
    every match.
    """

    bracket: str
    format: BracketFormat = "single"
    entrants: Annotated[list[PlayerId | Entrant], Meta(max_length=ENTRANTS_MAX)] | None = None
    third_place: bool = False
    reset: bool = True
    legs: Literal[1, 2] = 1
    rounds: Annotated[int, Meta(ge=1, le=SWISS_ROUNDS_MAX)] | None = None
    points: TablePoints | None = None
    capacity: Annotated[int, Meta(ge=2, le=ENTRANTS_MAX)] = ENTRANTS_MAX
    registration_opens_at: Instant | None = None
    registration_closes_at: Instant | None = None
    check_in_opens_at: Instant | None = None
    check_in_closes_at: Instant | None = None
    starts_at: Instant | None = None
    reminders: Annotated[list[str], Meta(max_length=16)] = []
    seeding: Seeding = "registration"
    pool: str | None = None
    rated: bool = True
    dispute_window: str | None = None
    public: bool = False
    title: Annotated[str, Meta(max_length=256)] | None = None
    order: Order = "desc"
    on_dispute: OnDispute = "hold"


class Report(Answer, frozen=True):
    """A result as it was reported."""

    winner: str | None
    scores: list[Number] | None
    draw: bool = False
    forfeit: list[str] = []


class BracketMatch(Answer, frozen=True):
    """One match of a bracket.

    An item of `players` is null if that player is not known yet, or if there is none. Until the
    match is `done`, `scores` are the running scores. If the match was corrected, `original` is the
    first report. A `held` match accepts no result until a dispute is resolved. Only servers see
    `room` and `request` here.
    """

    match: str
    round: int
    side: Side
    status: MatchStatus
    players: list[str | None]
    scores: list[Number] | None
    winner: str | None
    draw: bool = False
    forfeit: list[str] = []
    disputed: bool = False
    original: Report | None = None
    room: str | None = None
    request: str | None = None
    held: bool = False


class BracketPlace(Answer, frozen=True):
    """One entrant's line in the standings.

    `points` and `buchholz` are only for the table formats. Before the start, `rank` and `seed` are
    0.
    """

    player: str
    rank: int
    seed: int
    wins: int
    draws: int
    losses: int
    byes: int
    scored: Number
    conceded: Number
    points: Number | None = None
    buchholz: Number | None = None
    name: str | None = None


class Dispute(Answer, frozen=True):
    match: str
    player: str
    reason: str
    at: int
    resolved_at: int | None = None


class BracketState(BracketInfo, frozen=True, kw_only=True):
    """A bracket with its standings and matches.

    `cut_short` is set if a Swiss ended early because it had more rounds than opponents. It is
    "gave_up" only in a bracket that version 0.1.0 stored. `rounds_begun` is only for the table
    formats. Only servers see the open `disputes`, and `settlement`, which is the `request` id for
    `bracket.settle`.
    """

    champion: str | None
    rounds: int
    standings: list[BracketPlace]
    matches: list[BracketMatch]
    next: str | None
    no_shows: list[str] = []
    cut_short: CutShort | None = None
    disputes: list[Dispute] = []
    settlement: str | None = None
    rounds_begun: int | None = None


class GetBracket(Read[BracketState], tag="bracket.get"):
    """Get the standings, and one page of the matches, ordered by round.

    You can ask for only one `round`, or only the matches that are `ready` and not held.
    """

    bracket: str
    round: Annotated[int, Meta(ge=1)] | None = None
    ready: bool = False
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return most


class OwnMatch(Answer, frozen=True):
    """A match as one of its players sees it. Their own score comes first."""

    match: str | None = None
    round: int | None = None
    status: MatchStatus | None = None
    opponent: str | None = None
    opponent_name: str | None = None
    room: str | None = None
    scores: list[Number] | None = None
    result: Literal["win", "loss", "draw", "bye"] | None = None
    disputed: bool = False
    held: bool = False


class OwnBracket(Answer, frozen=True):
    """A player's own state in a bracket.

    The fields from `match` to `held` are as in `OwnMatch`. They describe the match that the player
    must play now, or otherwise the latest match that they have reached. `last` is the latest match
    that they have played, and `rank` is their final rank.
    """

    bracket: str
    phase: BracketPhase
    registered: bool
    checked_in: bool
    no_show: bool
    seed: int | None
    rank: int | None
    last: OwnMatch | None
    match: str | None
    round: int | None
    status: MatchStatus | None
    opponent: str | None
    opponent_name: str | None
    room: str | None
    scores: list[Number] | None
    result: Literal["win", "loss", "draw", "bye"] | None
    disputed: bool
    held: bool = False


class MyBracket(Read[OwnBracket], tag="bracket.mine"):
    """Get a player's own registration, match and result in a bracket."""

    role: ClassVar[Role] = "player"

    bracket: str
    player: PlayerId | None = None


class Registration(Answer, frozen=True):
    bracket: str
    player: str
    registered: bool
    checked_in: bool


class Register(Write[Registration], tag="bracket.register"):
    """Register a player for a bracket. Registering again changes nothing."""

    role: ClassVar[Role] = "player"

    bracket: str
    player: PlayerId | None = None
    name: str | None = None


class CheckIn(Write[Registration], tag="bracket.check_in"):
    """Confirm that a registered player will play. This works only while check-in is open."""

    role: ClassVar[Role] = "player"

    bracket: str
    player: PlayerId | None = None


class Withdraw(Write[Registration], tag="bracket.withdraw"):
    """Cancel a player's registration, before the bracket is sealed."""

    role: ClassVar[Role] = "player"

    bracket: str
    player: PlayerId | None = None


class SealBracket(Write[BracketInfo], tag="bracket.seal"):
    """Close the registration and start the bracket now, whatever its times are."""

    bracket: str
    reason: Reason | None = None


class CancelBracket(AdminWrite[BracketInfo], tag="bracket.cancel"):
    """Cancel a bracket, at any time before it is settled. You can still read its results."""

    bracket: str


class ScoreMatch(Write[BracketMatch], tag="bracket.score"):
    """Show the running score of a match that is open for a result. This decides nothing."""

    bracket: str
    match: str
    scores: Scores
    request: str | None = None


class ReportMatch(Write[BracketMatch], tag="bracket.report"):
    """Report the result of a match, once.

    The match must be ready, except in a round robin. Name it by `match`, or by its `players` with
    the home side first. A list of `scores` is then in the order of those players. If you send only
    `scores`, the better score wins. If you send the match's `request`, the report is refused when a
    correction has changed the players.
    """

    bracket: str
    match: str | None = None
    winner: PlayerId | None = None
    scores: Scores | None = None
    draw: bool = False
    forfeit: Forfeit | None = False
    request: str | None = None
    reason: Reason | None = None
    players: Annotated[list[PlayerId], Meta(min_length=2, max_length=2)] | None = None


class AssignRoom(Write[BracketMatch], tag="bracket.room"):
    """Give a room, once, to a match that is open for a result.

    `request` is the id from the event that asked for the room.
    """

    bracket: str
    match: str
    room: str
    request: str | None = None


class DisputeMatch(Write[Dispute], tag="bracket.dispute"):
    """Dispute one of the player's own matches.

    This stops the match, and what depends on its result, until an admin resolves the dispute.
    """

    role: ClassVar[Role] = "player"

    bracket: str
    match: str
    reason: str = "other"
    player: PlayerId | None = None


class ResolveMatch(AdminWrite[BracketMatch], tag="bracket.resolve"):
    """End the disputes of a match.

    If you send a result, as for `bracket.report`, this also corrects the match. If that result has
    no `scores`, the match keeps its scores as long as they agree with the result.
    """

    bracket: str
    match: str
    winner: PlayerId | None = None
    scores: Scores | None = None
    draw: bool = False
    forfeit: Forfeit | None = False


class Settlement(Answer, frozen=True):
    bracket: str
    champion: str | None
    settled_at: int
    ref: str | None = None


class SettleBracket(Write[Settlement], tag="bracket.settle"):
    """Make the results of a finished bracket final.

    `request` is the id from the event that asked for this. `ref` is an id of your own, such as that
    of a payment.
    """

    bracket: str
    request: str | None = None
    ref: str | None = None
    reason: Reason | None = None


class DeleteBracket(AdminWrite[Done], tag="bracket.delete"):
    """Delete a bracket in any phase, and free its name.

    The ratings from its matches stay. If its rating pool refuses the results, the answer is
    `conflict`. Send `drop_unrated` to delete it without those ratings.
    """

    bracket: str
    drop_unrated: bool = False


class Brackets(Answer, frozen=True):
    brackets: list[BracketInfo]
    next: str | None = None


class ListBrackets(Read[Brackets], tag="bracket.list"):
    """List the brackets that the caller may read, ordered by name."""

    prefix: str = ""
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)
