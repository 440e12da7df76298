"""The ends of seasons: closing, history and retention. Internal."""

from ._ops import install
from ._summary import ClosingList

__all__ = ["ClosingList", "install"]
