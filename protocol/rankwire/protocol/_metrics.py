"""The ops of metrics: events that are recorded once, and ranked over any window of time."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ._boards import Entry, Order
from ._requests import AdminWrite, Answer, Counter, Done, Instant, PlayerId, Read, Write, page_size
from ._transfer import Imported, ImportFile, ImportRow, Source

WindowName = Literal["daily", "weekly", "monthly", "all-time"]
Aggregate = Literal["sum", "max", "min", "count", "latest"]
MetricTies = Literal["none", "first_event", "player"]

METRIC_IMPORT_ROWS_MAX = 64  # each is written to every live window


class Span(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A range of time that includes `start`, and does not include `end`.

    Either may be a date, such as "2027-01-04". That whole day is then included, in the metric's
    time zone.
    """

    start: Instant
    end: Instant


class Recorded(Answer, frozen=True):
    at: int


class RecordMetric(Write[Recorded], tag="metric.record"):
    """Store one event, and add it to each live window that contains its time."""

    metric: str
    player: PlayerId
    value: int | float
    name: str | None = None
    at: Instant | None = None
    scope: str | None = None
    scopes: list[str] | None = None


class MetricPage(Answer, frozen=True):
    """One page of a window's ranking. `start` and `end` are null for all time."""

    entries: list[Entry]
    total: int
    start: int | None
    end: int | None


class MetricTop(Read[MetricPage], tag="metric.top"):
    """Get one page of a window's ranking. A window such as "daily" is the one containing `now`."""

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
    """Get one player's entry in a window. It is null if they have no event there."""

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
    """Get a player's entry in a window, and up to `radius` entries on each side of it."""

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
    """Save a copy of a window's whole ranking. It replaces any earlier copy of that ranking."""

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
    """Get one page of a saved ranking. Ties keep the order that they had when it was saved."""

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
    """Delete a metric's events, windows and rollups.

    With `scope`, delete only that scope. The scope "" means the unscoped events. With `source`,
    delete only the events of that import, and work out the windows again. Rollups then stay.
    """

    metric: str
    scope: str | None = None
    source: Source | None = None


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
    """List the metrics that the caller may read, ordered by name."""

    prefix: str = ""
    limit: int = 0
    cursor: str | None = None

    def entries_asked(self, most: int) -> int:
        return page_size(self.limit, most)


class ImportMetric(Write[Imported], tag="metric.import"):
    """Import rows into a metric, like `import`. Each row is an event, and `score` is its value.

    With `banned`, an admin also imports the events of banned players.
    """

    metric: str
    source: Source
    start: Counter = 0
    rows: Annotated[list[ImportRow], Meta(max_length=METRIC_IMPORT_ROWS_MAX)] = []
    check: bool = False
    file: ImportFile | None = None
    banned: bool = False
