"""A metric's settings, as the config gives them."""

from msgspec import Struct, field

from rankwire.protocol import Aggregate, MetricInfo, MetricTies, Order, RankwireError, WindowName

from ..runtime import Limits, SettingError, check_name
from ..schedules import find_zone

WindowKind = tuple[WindowName, Aggregate]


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
        """The settings that give stored windows their meaning."""
        return f"{self.order} {self.ties == 'first_event'} {self.timezone}"

    def describe(self, metric: str) -> MetricInfo:
        return MetricInfo(
            metric,
            self.title or metric,
            self.windows,
            self.aggregates,
            self.order,
            self.ties,
            self.timezone,
            self.public,
        )
