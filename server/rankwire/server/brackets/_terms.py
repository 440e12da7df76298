"""A bracket's terms, and the times that follow from them. Nothing here reads a clock."""

from itertools import pairwise

from msgspec import Struct
from msgspec.structs import astuple

from rankwire import protocol as ops
from rankwire.protocol import Order, RankwireError, to_ms, to_seconds

from ._bracket import Bracket, Points
from ._elimination import DoubleElimination, SingleElimination
from ._round_robin import RoundRobin
from ._swiss import SteppedSwiss, most_swiss_rounds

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


class Terms(Struct, frozen=True, kw_only=True):
    """As stored. A time that is None never comes: `bracket.seal` stands in for it."""

    format: ops.BracketFormat
    third_place: bool
    reset: bool
    legs: int
    rounds: int | None
    points: Points
    capacity: int
    is_listed: bool  # its entrants came with it
    registration_opens_at: int | None  # or from the start
    registration_closes_at: int | None
    check_in_opens_at: int | None  # or nobody needs to
    check_in_closes_at: int | None
    starts_at: int | None
    reminders_ms: list[int]  # before the start, the longest first
    seeding: ops.Seeding
    pool: str | None
    rated: bool
    dispute_window_ms: int
    public: bool
    title: str | None
    order: Order = "desc"
    on_dispute: ops.OnDispute = "hold"

    @property
    def is_table(self) -> bool:
        return self.format in ("round_robin", "swiss")

    @property
    def seals_at(self) -> int | None:
        return (
            self.registration_closes_at
            if self.check_in_opens_at is None
            else self.check_in_closes_at
        )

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


def terms_of(request: ops.CreateBracket) -> Terms:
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
        raise _bad("`reminders` count back from the start; give `starts_at`")

    reminders = {_duration_ms("reminders", each) for each in request.reminders}
    return Terms(
        format=request.format,
        third_place=request.third_place,
        reset=request.reset,
        legs=request.legs,
        rounds=request.rounds,
        points=Points() if request.points is None else Points(*astuple(request.points)),
        capacity=request.capacity,
        is_listed=request.entrants is not None,
        registration_opens_at=opens,
        registration_closes_at=closes,
        check_in_opens_at=check_in,
        check_in_closes_at=check_in_closes,
        starts_at=starts,
        reminders_ms=sorted(reminders, reverse=True),
        seeding=request.seeding,
        pool=request.pool,
        rated=request.rated and request.pool is not None,
        dispute_window_ms=_duration_ms("dispute_window", request.dispute_window or "0s"),
        public=request.public,
        title=request.title,
        order=request.order,
        on_dispute=request.on_dispute,
    )


def _check_fields(request: ops.CreateBracket) -> None:
    plain = ops.CreateBracket("")
    for name, formats in _FORMATS_WITH.items():
        if request.format not in formats and getattr(request, name) != getattr(plain, name):
            raise _bad(f"the format {request.format} has no `{name}`; leave it out")
    if request.points and not all(abs(each or 0) <= 1e6 for each in astuple(request.points)):
        raise _bad("`points` are finite numbers, within ±1,000,000")
    if request.seeding == "rating" and request.pool is None:
        raise _bad('seeding = "rating" needs a `pool`')
    if request.check_in_closes_at is not None and request.check_in_opens_at is None:
        raise _bad("a check-in window needs `check_in_opens_at`")
    if request.entrants is None:
        return
    if not 2 <= (count := len(request.entrants)) <= request.capacity:
        raise _bad(f"give 2 to {request.capacity} `entrants`, or leave them out for registration")
    for name in _FOR_REGISTRATION:
        if getattr(request, name) is not None:
            raise _bad(f"give `entrants` or `{name}`, not both")
    if request.rounds is not None and request.rounds > (most := most_swiss_rounds(count)):
        raise _bad(f"{count} entrants can play at most {most} `rounds` with no rematch")


def _check_order(strictly: bool = False, **times: int | None) -> None:
    given = [(name, at) for name, at in times.items() if at is not None]
    for (earlier, first), (later, second) in pairwise(given):
        if first + strictly > second:
            raise _bad(f"`{earlier}` must come before `{later}`")


def _duration_ms(field: str, text: str) -> int:
    try:
        return round(1000 * to_seconds(text))
    except ValueError as error:
        raise _bad(f"`{field}`: {error}") from None


def _bad(complaint: str) -> RankwireError:
    return RankwireError("bad_request", complaint)
