"""The ops of metrics: events that are recorded once, and ranked over any window of time."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ._boards import Entry, Order
from ._requests import AdminWrite, Answer, Counter, Done, Instant, PlayerId, Read, Write, page_size
from ._transfer import Imported, ImportRow

WindowName = Literal["daily", "weekly", "monthly", "all-time"]
Aggregate = Literal["sum", "max", "min", "count", "latest"]
MetricTies = Literal["none", "first_event", "player"]

METRIC_IMPORT_ROWS_MAX = 64  # each is written to every live window


class Span(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """From `start`, up to but not including `end`."""

    start: Instant
    end: Instant


class Recorded(Answer, frozen=True):
    at: int


class RecordMetric(Write[Recorded], tag="metric.record"):
    """Store one event, and add it to each live window that holds its time."""

    metric: str
    player: PlayerId
    value: int | float
    name: str | None = None
    at: Instant | None = None
    scope: str | None = None
    scopes: list[str] | None = None


class MetricPage(Answer, frozen=True):
    """`start` and `end` are the window's, and null for all time."""

    entries: list[Entry]
    total: int
    start: int | None
    end: int | None


class MetricTop(Read[MetricPage], tag="metric.top"):
    """A page of a window's ranking. A named window is the one around `now`."""

    metric: str
    window: WindowName | Span = "all-time"
    aggregate: Aggregate = "sum"
    ties: MetricTies | None = None
    scope: str | None = None
    now: Instant | None = None
    limit: int = 0
    offset: Counter = 0

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most, default=10)


class MetricStanding(Answer, frozen=True):
    entry: Entry | None
    total: int
    percentile: float | None
    start: int | None
    end: int | None


class MetricRank(Read[MetricStanding], tag="metric.rank"):
    """One player's entry in a window, which is null if they have no event there."""

    metric: str
    player: PlayerId | None = None
    window: WindowName | Span = "all-time"
    aggregate: Aggregate = "sum"
    ties: MetricTies | None = None
    scope: str | None = None
    now: Instant | None = None


class MetricNeighbours(Answer, frozen=True):
    entries: list[Entry]
    rank: int | None
    total: int
    start: int | None
    end: int | None


class MetricAround(Read[MetricNeighbours], tag="metric.around"):
    """A player with up to `radius` entries on each side, in a window."""

    metric: str
    player: PlayerId | None = None
    radius: int = 5
    window: WindowName | Span = "all-time"
    aggregate: Aggregate = "sum"
    ties: MetricTies | None = None
    scope: str | None = None
    now: Instant | None = None

    def entries_asked(self, most: int) -> int:
        return min(2 * max(self.radius, 0) + 1, most)


class RolledUp(Answer, frozen=True):
    total: int
    start: int | None
    end: int | None
    rolled_up_at: int


class RollUpMetric(Write[RolledUp], tag="metric.rollup"):
    """Store a window's whole ranking as it is now, in place of any earlier rollup of it."""

    metric: str
    window: WindowName | Span = "all-time"
    aggregate: Aggregate = "sum"
    ties: MetricTies | None = None
    scope: str | None = None
    now: Instant | None = None


class RollupPage(Answer, frozen=True):
    entries: list[Entry]
    total: int
    start: int | None
    end: int | None
    rolled_up_at: int


class GetRollup(Read[RollupPage], tag="metric.get_rollup"):
    """A page of a stored rollup. Its ties are as they were ordered then."""

    metric: str
    window: WindowName | Span = "all-time"
    aggregate: Aggregate = "sum"
    ties: MetricTies | None = None
    scope: str | None = None
    now: Instant | None = None
    limit: int = 0
    offset: Counter = 0

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most, default=10)


class DeleteMetric(AdminWrite[Done], tag="metric.delete"):
    """Delete a metric's events, windows and rollups; or one `scope`'s, where "" is the unscoped."""

    metric: str
    scope: str | None = None


class MetricInfo(Answer, frozen=True):
    metric: str
    title: str
    windows: list[WindowName]
    aggregates: list[Aggregate]
    order: Order
    ties: MetricTies
    timezone: str
    public: bool


class MetricCatalog(Answer, frozen=True):
    metrics: list[MetricInfo]
    next: str | None = None


class ListMetrics(Read[MetricCatalog], tag="metric.list"):
    """The metrics that the caller may read, by name."""

    prefix: str = ""
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)


class ImportMetric(Write[Imported], tag="metric.import"):
    """Like `import`. Each row is an event, and its `score` the value."""

    metric: str
    source: Annotated[str, Meta(min_length=1, max_length=128)]
    start: Counter = 0
    rows: Annotated[list[ImportRow], Meta(max_length=METRIC_IMPORT_ROWS_MAX)] = []
    check: bool = False
