"""Windows, and how an event changes a player's tally. Nothing here does I/O or reads a clock."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from rankwire.protocol import (
    Aggregate,
    Entry,
    MetricTies,
    Order,
    RankwireError,
    Span,
    WindowName,
    quote,
    suggest,
    to_ms,
)

from ..ranking import (
    SAFE_MAX,
    Ranking,
    Record,
    Rules,
    as_written,
    check_id,
    check_score,
    packer_for,
    plus,
    rank_rows,
    rounded,
)
from ..schedules import ENDLESS, Civil, Unit, find_zone

Time = int | str | datetime

_FLOATS = Rules()
_EARLIEST_MS, _LATEST_MS = to_ms("0002-01-01T00:00Z"), to_ms("9999-01-01T00:00Z")


class MetricEvent(Struct, frozen=True, gc=False):
    """`at` is Unix milliseconds, ISO 8601 with an offset, or a datetime with a zone."""

    player: str | int
    value: int | float
    at: Time
    name: str | None = None
    scope: str = ""


class Window(Struct, frozen=True, gc=False):
    """It runs from `start` to just before `end`, in Unix milliseconds. None means no bound."""

    start: int | None = None
    end: int | None = None

    def contains(self, at: Time) -> bool:
        ms = to_ms(at)
        return (self.start is None or self.start <= ms) and (self.end is None or ms < self.end)


class CheckedEvent(Struct, gc=False):
    player: str
    value: int | float
    at: int
    name: str | None
    scopes: list[str]


class Tally(Record, frozen=True):
    """A player's total. `updated_at` is the latest event's time, and `submits` counts events."""

    first_at: int = 0
    named_at: int = 0
    total: Any = None  # the exact sum as text, if `score` is rounded and the sum is not outdated


def resolve_window(
    window: WindowName | Mapping[str, Time] | Span | Window,
    now: Time | None = None,
    timezone: str = "UTC",
) -> Window:
    """Returns the bounds of a window. A day, an ISO week or a month is the one around `now`."""
    if isinstance(window, Window):
        return window
    if isinstance(window, Mapping) and window.keys() == {"start", "end"}:
        return _between(window["start"], window["end"], timezone)
    if isinstance(window, Span):
        return _between(window.start, window.end, timezone)
    if not isinstance(window, str):
        raise RankwireError("bad_request", "a window is a name, or has `start` and `end`")
    _check_choice("window", window, WindowName)
    now_ms = None if now is None else _bounds(now, timezone)[0]
    if window == "all-time":
        return Window()
    if now_ms is None:
        raise RankwireError("bad_request", f"a {window} window needs `now`, to say which")
    return Window(*calendar_of(window, timezone).period_at(now_ms))


def _between(start: Time, end: Time, timezone: str) -> Window:
    first, last = _bounds(start, timezone), _bounds(end, timezone)
    if first[0] > max(last[0], last[1] - 1):
        raise RankwireError("bad_request", "the window ends before it starts; swap the two")
    return Window(first[0], last[1])


def _bounds(time: Time, timezone: str) -> tuple[int, int]:
    """Returns where a date begins and ends. Any other time begins and ends at once."""
    if isinstance(time, str) and (day := calendar_of("daily", timezone).find(time)) and day[1] == 1:
        return day[0]
    return to_ms(time), to_ms(time)


def rank_events(
    events: Iterable[MetricEvent],
    window: Window = Window(),  # noqa: B008
    *,
    aggregate: Aggregate = "sum",
    order: Order = "desc",
    ties: MetricTies = "none",
    scope: str = "",
) -> list[Entry]:
    """Returns the whole ranking, as a metric would give it. It takes O(n log n) time.

    If a player has two events at the same instant, the later one in `events` counts as the latest.
    """
    _check_choice("aggregate", aggregate, Aggregate)
    _check_choice("order", order, Order)
    _check_choice("ties", ties, MetricTies)
    window = resolve_window(window)
    tallies: dict[str, Tally] = {}
    for event in events:
        player, at, value = check_id(str(event.player)), to_ms(event.at), check_value(event.value)
        if (event.scope or "") == (scope or "") and window.contains(at):
            tallies[player] = add(aggregate, tallies.get(player), player, value, at, event.name)
    rules = rules_for(order)
    rows = {player.encode(): tally_row(rules, ties, each) for player, each in tallies.items()}
    return rank_rows(rules, rows)


def check_value(value: object) -> int | float:
    try:
        return check_score(_FLOATS, value)
    except RankwireError:
        raise RankwireError(
            "bad_request", f"a value is a finite number that a float holds, not {quote(value)}"
        ) from None


def check_time(at: int) -> int:
    """An event must fall in a valid month in every time zone, whatever windows come later."""
    if not _EARLIEST_MS <= at < _LATEST_MS:
        raise RankwireError("bad_request", f"an event's time is from the year 2 to 9998, not {at}")
    return at


def add(
    aggregate: Aggregate,
    tally: Tally | None,
    player: str,
    value: int | float,
    at: int,
    name: str | None,
) -> Tally:
    """Add a checked event. The order of events matters only if they have the same time."""
    if tally is None:
        score = 1 if aggregate == "count" else value
        return Tally(player, score, at, 1, name or None, 0, None, None, at, at)
    score, total = tally.score, None
    if aggregate == "sum":
        score += value
        if not (type(score) is int and -SAFE_MAX <= score <= SAFE_MAX and tally.total is None):
            so_far = as_written(tally.score) if tally.total is None else Decimal(tally.total)
            score, total = rounded(plus(so_far, as_written(value)))
    elif aggregate == "count":
        score += 1
    elif aggregate == "latest":
        score = value if at >= tally.updated_at else score
    else:
        score = max(score, value) if aggregate == "max" else min(score, value)
    named_at = at
    if not name or (at < tally.named_at and tally.name is not None):
        name, named_at = tally.name, tally.named_at
    last_at = at if at > tally.updated_at else tally.updated_at
    first_at = at if at < tally.first_at else tally.first_at
    count = tally.submits + 1
    return Tally(player, score, last_at, count, name, 0, None, None, first_at, named_at, total)


def tally_row(rules: Rules, ties: MetricTies, tally: Tally) -> bytes:
    if math.isinf(tally.score):
        raise RankwireError(
            "overflow", f"the sum for {quote(tally.player)} is too large for a float"
        )
    tiebreak = b"%016x" % (tally.first_at + ENDLESS) if ties == "first_event" else b""
    return packer_for(rules).pack(tally, 0, tiebreak, None)


def row_with_event(
    ranking: Ranking, ties: MetricTies, aggregate: Aggregate, row: bytes | None, event: CheckedEvent
) -> bytes:
    old: Tally | None = None if row is None else ranking.packer.unpack(row)
    new = add(aggregate, old, event.player, event.value, event.at, event.name)
    if row and old is not None and new.first_at == old.first_at and not math.isinf(new.score):
        return ranking.packer.with_score(row, new)
    return tally_row(ranking.rules, ties, new)


def new_ranking(rules: Rules) -> Ranking:
    return Ranking(rules, Tally)


def rescored(row: bytes, newer: bytes) -> bytes:
    """Give a row the score of another. It keeps the order and the ties that it was made with."""
    old, new, packer = read_tally(row), read_tally(newer), packer_for(rules_for("desc"))
    if packer.with_score(row, old) != row:
        packer = packer_for(rules_for("asc"))
    return packer.with_score(row, replace(old, score=new.score, total=new.total))


def saturated(tally: Tally) -> Tally:
    """A sum that is too large reads as the largest float. It is still kept exactly."""
    if not math.isinf(tally.score):
        return tally
    return replace(tally, score=math.copysign(sys.float_info.max, tally.score))


def rules_for(order: Order) -> Rules:
    return Rules(order=order, ranks="competition")


@lru_cache(maxsize=256)
def calendar_of(unit: Unit, timezone: str) -> Civil:
    try:
        return Civil("", unit, find_zone(timezone))
    except ValueError as error:
        raise RankwireError("bad_request", str(error)) from None


def _check_choice(setting: str, value: object, kind: Any) -> None:
    if value not in (choices := get_args(kind)):
        remedy = suggest(str(value), choices)
        raise RankwireError("bad_request", f"{setting} cannot be {quote(value)}; {remedy}")


read_tally: Callable[[bytes], Tally] = packer_for(Rules(), Tally).unpack
