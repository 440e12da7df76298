"""Ranking events over a window of time, as plain functions that need no server."""

from ._feature import Metrics
from ._rules import MetricEvent, Window, rank_events, resolve_window
from ._settings import MetricSettings

__all__ = ["MetricEvent", "Window", "rank_events", "resolve_window"]
