"""Leaderboards. The names in `__all__` are their rules, as functions that need no server."""

from ..ranking import Record, Rules, apply_score, rank_records, slice_around
from ._feature import Boards
from ._registry import BoardRegistry, encode_definition

__all__ = ["Record", "Rules", "apply_score", "rank_records", "slice_around"]
