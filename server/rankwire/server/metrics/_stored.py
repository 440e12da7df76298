"""A metric's settings and its stored rows. `metric` below is a tenant and a name.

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
| metric imports, metric | see `contests/_importing.py` | |
"""

import struct

from msgspec import Struct, field, msgpack
from msgspec.structs import asdict, replace

from rankwire.protocol import Aggregate, MetricInfo, MetricTies, Order, RankwireError, WindowName

from ..runtime import Group, Limits, SettingError, StateCell, check_name, join
from ..schedules import find_zone
from ._rules import Window

WindowKind = tuple[WindowName, Aggregate]
CATALOG = b"metrics"
_ARRIVALS_RESERVED = 4096  # so that few writes need to store the counter

_pack_pair = struct.Struct(">QQ").pack
encode_event = msgpack.Encoder().encode
decode_event = msgpack.Decoder(tuple[str, int | float, str | None]).decode


def event_key(at: int, arrival: int) -> bytes:
    """Returns the `int_key` of both numbers, joined."""
    return _pack_pair(at + 2**63, arrival + 2**63)


class MetricSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[metrics.NAME]` table."""

    windows: list[WindowName] = field(
        default_factory=lambda: ["daily", "weekly", "monthly", "all-time"]
    )
    aggregates: list[Aggregate] = field(default_factory=lambda: ["sum"])
    order: Order = "desc"
    ties: MetricTies = "none"
    timezone: str = "UTC"
    public: bool = False
    title: str | None = None

    def check(self, table: str, limits: Limits) -> None:
        """Raises `SettingError`."""
        try:
            check_name("metric", table, limits.board_length)
            find_zone(self.timezone)
        except RankwireError as error:
            raise SettingError("", error.message) from None
        except ValueError as error:
            raise SettingError("timezone", error) from None
        for key, values in (("windows", self.windows), ("aggregates", self.aggregates)):
            if len(set(values)) < len(values):
                raise SettingError(key, "one is named twice; name each once")

    @property
    def live(self) -> list[WindowKind]:
        return [(window, aggregate) for window in self.windows for aggregate in self.aggregates]

    @property
    def basis(self) -> str:
        """If these settings change, every live window must be built again."""
        return f"{self.order} {self.ties == 'first_event'} {self.timezone}"

    def describe(self, metric: str) -> MetricInfo:
        return MetricInfo(metric, **asdict(replace(self, title=self.title or metric)))


class Rollup(Struct):
    arrival: int  # the arrival counter when it was made, which also names its space
    total: int
    at: int


class MetricSpaces:
    def __init__(self, tenant: str, name: str) -> None:
        self.root = join("metric", tenant, name, "")
        self.registry = join("metric spaces", tenant, name)
        self.drafts = join("metric drafts", tenant, name)
        self.imports = join("metric imports", tenant, name)

    def under(self, scope: str | None) -> bytes:
        """Returns the prefix of one scope's spaces, or with None, that of all scopes."""
        return self.root if scope is None else self.root + join(scope, "")

    def events(self, scope: str) -> bytes:
        return self.of_events(scope)[0]

    def of_events(self, scope: str) -> tuple[bytes, bytes]:
        """Returns the space of the events, and that of their index by player."""
        start = self.root + scope.encode()
        return start + b"\0events", start + b"\0by player"

    def live(self, scope: str, kind: WindowKind, start: int | None) -> bytes:
        return self.root + join(scope, "live", *kind, str(start))

    def rollups(self, scope: str) -> bytes:
        return self.root + join(scope, "rollups")

    def rollup(self, scope: str, arrival: int) -> bytes:
        return self.root + join(scope, "rollup", str(arrival))

    def parts(self, space: bytes) -> list[str]:
        """Splits a space into its scope, its kind, and the rest."""
        return space.removeprefix(self.root).decode().split("\0")


class PendingDeletion(Struct):
    scope: str | None  # None means all scopes
    source: str | None = None  # if set, only the events of this import are deleted

    @property
    def is_total(self) -> bool:
        return self.scope is None and self.source is None


class MetricHeader(Struct):
    basis: str = ""
    live: set[WindowKind] = set()  # the kinds of window that include every event
    arrivals_reserved: int = 0
    deletion: PendingDeletion | None = None
    outdated: set[Aggregate] = set()  # their windows and rollups must be computed again

    def fits(self, settings: MetricSettings) -> bool:
        return not self.outdated and (self.basis, self.live) == (settings.basis, set(settings.live))


read_header = msgpack.Decoder(MetricHeader).decode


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


class MetricQuery(Struct, frozen=True):
    scope: str
    window: Window
    aggregate: Aggregate
    ties: MetricTies  # never "none", which has the same order as "player"
