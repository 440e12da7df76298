"""This is the board feature. `__all__` lists the score rules that work without a server."""

from ..ranking import Record, Rules, apply_score, rank_records, slice_around
from ._feature import Boards
from ._registry import BoardRegistry, encode_definition

__all__ = ["Record", "Rules", "apply_score", "rank_records", "slice_around"]
