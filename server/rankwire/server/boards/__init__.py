"""The rules of leaderboards, as plain functions that need no server and no event loop."""

from ._ranking import rank_records, slice_around
from ._rules import Record, Rules, apply_score

__all__ = ["Record", "Rules", "apply_score", "rank_records", "slice_around"]
