"""Where metrics are stored. `metric` is its tenant and its name.

| Space | Key | Value |
|---|---|---|
| metrics | metric | `MetricHeader` |
| metric, scope, "events" | time, arrival | player, value, name |
| metric, scope, "by player" | player, time, arrival | nothing |
| metric, scope, "live", window, aggregate, start | player | a packed `Tally` |
| metric, scope, "rollups" | start, end, aggregate | `Rollup` |
| metric, scope, "rollup", arrival | player | a packed `Tally` |
| metric spaces, metric | each of the five spaces above | nothing |
| metric drafts, metric | the space of a rollup being written | nothing |
| metric imports, metric | source | rows done, rows refused |
"""

from msgspec import Struct

from ..runtime import Group, StateCell, join
from ._settings import Kind, MetricSettings

CATALOG = b"metrics"


class Rollup(Struct):
    arrival: int  # the count of events when it was asked for, which also names its space
    total: int
    at: int


class Spaces:
    def __init__(self, tenant: str, name: str) -> None:
        self.root = join("metric", tenant, name, "")
        self.register = join("metric spaces", tenant, name)
        self.drafts = join("metric drafts", tenant, name)
        self.imports = join("metric imports", tenant, name)

    def under(self, scope: str | None) -> bytes:
        """How the spaces of one scope start, or with None those of all."""
        return self.root if scope is None else self.root + join(scope, "")

    def events(self, scope: str) -> bytes:
        return self.of_events(scope)[0]

    def of_events(self, scope: str) -> tuple[bytes, bytes]:
        """The events, and their index by player."""
        start = self.root + scope.encode()
        return start + b"\0events", start + b"\0by player"

    def live(self, scope: str, kind: Kind, start: int | None) -> bytes:
        return self.root + join(scope, "live", *kind, str(start))

    def rollups(self, scope: str) -> bytes:
        return self.root + join(scope, "rollups")

    def rollup(self, scope: str, arrival: int) -> bytes:
        return self.root + join(scope, "rollup", str(arrival))

    def parts(self, space: bytes) -> list[str]:
        """The scope, the kind of space, and whatever follows."""
        return space.removeprefix(self.root).decode().split("\0")


_ARRIVALS_RESERVED = 4096  # so that few writes need to store the counter


class Deletion(Struct):
    scope: str | None  # None for all


class MetricHeader(Struct):
    basis: str = ""
    live: set[Kind] = set()  # the kinds of window that have had every event
    arrivals_reserved: int = 0
    deletion: Deletion | None = None
    adds_decimals: bool = False  # otherwise its stored sums were added in binary

    def fits(self, settings: MetricSettings) -> bool:
        wanted = settings.basis, set(settings.live)
        return self.adds_decimals and (self.basis, self.live) == wanted


class MetricHeaderCell(StateCell[MetricHeader]):
    shape = MetricHeader

    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.shown = False
        self.is_maintained = False  # whether the stored data is known to match it and the config
        self.arrivals = 0

    def next_arrival(self) -> int:
        if self.arrivals == self.state.arrivals_reserved:
            self.state.arrivals_reserved += _ARRIVALS_RESERVED
            self.save()
        self.arrivals += 1
        return self.arrivals - 1
