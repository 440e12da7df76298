"""Tournaments: a board's rules on a list of their own, for a time and for so many. Internal."""

from ._feature import Tournaments
from ._terms import Terms, TournamentSettings

__all__ = ["Terms", "TournamentSettings", "Tournaments"]
