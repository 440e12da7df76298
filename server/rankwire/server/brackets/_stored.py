"""What a bracket stores, including its settings. `bracket` below is a tenant and a name.

| Space | Key | Value |
|---|---|---|
| brackets | bracket | `BracketHeader` |
| bracket, bracket | the empty key | nothing. It is written with the header, so that views update |
| | "d" | after a deletion, the first revision of the next bracket of this name |
| | "e", the number of the registration | `Seat` |
| | "p", round | for a Swiss that looks ahead, its reserve of pairs for the later rounds |
| | "r", round | for Swiss, the round's pairs of seeds |
| | "r", round, match | `MatchDetails` |

Only seats name players. The keys sort so that each result loads after those that it depends on.
"""

from itertools import pairwise
from typing import Any, Literal

from msgspec import Struct, msgpack
from msgspec.structs import asdict, astuple, replace

from rankwire import protocol as ops
from rankwire.protocol import to_ms, to_seconds

from ._bracket import Bracket, Points, Result, Scores, bad_request
from ._elimination import DoubleElimination, SingleElimination
from ._tables import RoundRobin, SteppedSwiss, most_swiss_rounds

_FORMATS_WITH = {
    "third_place": ("single",),
    "reset": ("double",),
    "legs": ("round_robin",),
    "rounds": ("swiss",),
    "points": ("swiss", "round_robin"),
}
_FOR_REGISTRATION = (
    "registration_opens_at",
    "registration_closes_at",
    "check_in_opens_at",
    "check_in_closes_at",
)
CATALOG = b"brackets"

BracketStage = Literal["entry", "sealed", "running", "finished", "settled", "cancelled"]


class BracketSettings(Struct, frozen=True, kw_only=True):
    """A deadline that is None never comes, and `bracket.seal` takes its place."""

    format: ops.BracketFormat
    third_place: bool
    reset: bool
    legs: int
    rounds: int | None
    points: Points
    capacity: int
    is_listed: bool  # its entrants were given to `bracket.create`
    registration_opens_at: int | None  # None if it is open from the start
    registration_closes_at: int | None
    check_in_opens_at: int | None  # None if there is no check-in
    check_in_closes_at: int | None
    starts_at: int | None
    reminders_ms: list[int]  # before the start, the longest first
    seeding: ops.Seeding
    pool: str | None
    rated: bool
    dispute_window_ms: int
    public: bool
    title: str | None
    order: ops.Order = "desc"
    on_dispute: ops.OnDispute = "hold"

    @property
    def is_table(self) -> bool:
        return self.format in ("round_robin", "swiss")

    @property
    def seals_at(self) -> int | None:
        has_check_in = self.check_in_opens_at is not None
        return self.check_in_closes_at if has_check_in else self.registration_closes_at

    def reminders(self, after_ms: int) -> list[int]:
        if self.starts_at is None:
            return []
        return [at for before in self.reminders_ms if (at := self.starts_at - before) > after_ms]

    def entry_phase(self, now_ms: int) -> ops.BracketPhase:
        if self.seals_at is not None and now_ms >= self.seals_at:
            return "sealed"
        if self.check_in_opens_at is not None and now_ms >= self.check_in_opens_at:
            return "check_in"
        if self.registration_opens_at is not None and now_ms < self.registration_opens_at:
            return "upcoming"
        closes_at = self.registration_closes_at
        return "upcoming" if closes_at is not None and now_ms >= closes_at else "registration"

    def next_change(self, now_ms: int) -> int | None:
        times = [*(getattr(self, name) for name in _FOR_REGISTRATION), self.starts_at]
        return min((at for at in times if at is not None and at > now_ms), default=None)

    def bracket(self, entrants: int, crossings: list[int] | None) -> Bracket:
        if self.format == "single":
            return SingleElimination(entrants, third_place=self.third_place, order=self.order)
        if self.format == "double":
            return DoubleElimination(
                entrants, reset=self.reset, order=self.order, crossings=crossings
            )
        if self.format == "round_robin":
            return RoundRobin(entrants, legs=self.legs, points=self.points, order=self.order)
        rounds = self.rounds and min(self.rounds, most_swiss_rounds(entrants))
        return SteppedSwiss(entrants, rounds=rounds, points=self.points, order=self.order)


def settings_of(request: ops.CreateBracket) -> BracketSettings:
    _check_fields(request)
    opens, closes, check_in, check_in_closes, starts = (
        None if instant is None else to_ms(instant)
        for instant in (*(getattr(request, name) for name in _FOR_REGISTRATION), request.starts_at)
    )
    if starts is None and (check_in is None or check_in_closes is not None):
        starts = closes if check_in is None else check_in_closes
    if check_in is not None and check_in_closes is None:
        check_in_closes = starts
    if closes is None and request.entrants is None:
        closes = starts if check_in is None else check_in_closes
    _check_order(registration_opens_at=opens, registration_closes_at=closes, strictly=True)
    _check_order(check_in_opens_at=check_in, check_in_closes_at=check_in_closes, strictly=True)
    _check_order(registration_opens_at=opens, check_in_opens_at=check_in)
    _check_order(
        registration_closes_at=closes, check_in_closes_at=check_in_closes, starts_at=starts
    )
    if request.reminders and starts is None:
        raise bad_request("`reminders` count back from the start; give `starts_at`")

    reminders = {_duration_ms("reminders", each) for each in request.reminders}
    given = asdict(request)
    copied: dict[str, Any] = {name: given.get(name) for name in BracketSettings.__struct_fields__}
    return replace(
        BracketSettings(**copied),
        points=Points() if request.points is None else Points(*astuple(request.points)),
        is_listed=request.entrants is not None,
        registration_opens_at=opens,
        registration_closes_at=closes,
        check_in_opens_at=check_in,
        check_in_closes_at=check_in_closes,
        starts_at=starts,
        reminders_ms=sorted(reminders, reverse=True),
        rated=request.rated and request.pool is not None,
        dispute_window_ms=_duration_ms("dispute_window", request.dispute_window or "0s"),
    )


def _check_fields(request: ops.CreateBracket) -> None:
    plain = ops.CreateBracket("")
    for name, formats in _FORMATS_WITH.items():
        if request.format not in formats and getattr(request, name) != getattr(plain, name):
            raise bad_request(f"the format {request.format} has no `{name}`; leave it out")
    if request.points and not all(abs(each or 0) <= 1e6 for each in astuple(request.points)):
        raise bad_request("`points` are finite numbers, within ±1,000,000")
    if request.seeding == "rating" and request.pool is None:
        raise bad_request('seeding = "rating" needs a `pool`')
    if request.check_in_closes_at is not None and request.check_in_opens_at is None:
        raise bad_request("a check-in window needs `check_in_opens_at`")
    if request.entrants is None:
        return
    if not 2 <= (count := len(request.entrants)) <= request.capacity:
        raise bad_request(
            f"give 2 to {request.capacity} `entrants`, or leave them out for registration"
        )
    for name in _FOR_REGISTRATION:
        if getattr(request, name) is not None:
            raise bad_request(f"give `entrants` or `{name}`, not both")
    if request.rounds is not None and request.rounds > (most := most_swiss_rounds(count)):
        raise bad_request(f"{count} entrants can play at most {most} `rounds` with no rematch")


def _check_order(strictly: bool = False, **times: int | None) -> None:
    given = [(name, at) for name, at in times.items() if at is not None]
    for (earlier, first), (later, second) in pairwise(given):
        if first + strictly > second:
            raise bad_request(f"`{earlier}` must come before `{later}`")


def _duration_ms(field: str, text: str) -> int:
    try:
        return round(1000 * to_seconds(text))
    except ValueError as error:
        raise bad_request(f"`{field}`: {error}") from None


class Seat(Struct, array_like=True, omit_defaults=True, gc=False):
    number: int
    player: str
    name: str | None = None
    checked_in: bool = False
    seed: int = 0  # 0 before the start, and for a player who did not check in
    is_erased: bool = False  # if so, `player` is a made-up id

    @property
    def key(self) -> bytes:
        return b"e" + self.number.to_bytes(8)


class Objection(Struct, array_like=True, omit_defaults=True, gc=False):
    seed: int
    reason: str
    at: int
    is_of_result: bool
    resolved_at: int | None = None


class MatchDetails(Struct, array_like=True, omit_defaults=True, gc=False):
    """Everything that has happened to a match since it got its players."""

    revision: int  # the bracket's revision when the match was announced, or 0 before that
    result: Result | None = None
    room: str | None = None
    running_scores: Scores | None = None
    is_rated: bool = False
    original: Result | None = None
    objections: tuple[Objection, ...] = ()
    reported_as: int = 0  # 1 for the bracket's first result, 2 for the next
    is_walkover: bool = False

    @property
    def is_disputed(self) -> bool:
        return any(each.resolved_at is None for each in self.objections)


class BracketHeader(Struct):
    terms: BracketSettings
    reminded_through: int
    stage: BracketStage = "entry"
    is_sealed: bool = False
    entrants: int = 0
    starts_at: int | None = None
    revision: int = 1  # it counts corrections, so that a repeated request gets a new id
    left_out: set[int] = set()  # banned seeds: they forfeit, and are not in the standings
    reseated: set[str] = set()  # the matches that a correction has given other players
    is_paused: bool = False
    cut_short: ops.CutShort | None = None
    ask_to_settle_at: int | None = None
    is_settling: bool = False  # the hook may have acted, so no result can change
    settled_at: int | None = None
    settlement_ref: str | None = None
    rated_through: int = 0  # the last round that has been sent to the pool in full
    rate_at: int | None = None  # set while there may be results to send to the pool
    crossings: list[int] | None = None  # the layout of a double elimination, set at its start
    counts_unplayed: bool = True  # whether Buchholz counts byes and forfeits
    disputed_matches: int = 0
    rounds_begun: int = 0  # a round robin has begun at least this many rounds
    results: int = 0

    @property
    def is_over(self) -> bool:
        """Once a bracket is over, no result can change."""
        return self.is_settling or self.stage == "cancelled"

    def reopen(self) -> None:
        """The standings have changed, so the game will be asked again, with new request ids."""
        self.revision += 1
        self.stage, self.ask_to_settle_at = "running", None

    def is_due_to_start(self, now_ms: int) -> bool:
        return self.stage == "sealed" and self.starts_at is not None and self.starts_at <= now_ms

    def phase(self, now_ms: int) -> ops.BracketPhase:
        if self.stage == "entry":
            return self.terms.entry_phase(now_ms)
        return "paused" if self.is_paused and self.stage != "cancelled" else self.stage

    def describe(self, name: str, now_ms: int) -> ops.BracketInfo:
        terms = self.terms
        return ops.BracketInfo(
            name,
            terms.title or name,
            terms.format,
            "running" if self.is_due_to_start(now_ms) else self.phase(now_ms),
            self.entrants,
            terms.capacity,
            terms.public,
            terms.registration_opens_at,
            terms.registration_closes_at,
            terms.check_in_opens_at,
            terms.check_in_closes_at,
            self.starts_at,
            terms.pool,
            0 if self.is_over else self.disputed_matches,
        )


read_bracket_header = msgpack.Decoder(BracketHeader).decode
