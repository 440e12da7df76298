"""Metrics rank events over a window of time. The names in `__all__` need no server."""

from ._feature import Metrics
from ._rules import MetricEvent, Window, rank_events, resolve_window
from ._stored import MetricSettings

__all__ = ["MetricEvent", "Window", "rank_events", "resolve_window"]
