"""Tournaments: a board's rules on a list of their own, for a time and for so many. Internal."""

from ._feature import Tournaments
from ._terms import Terms, TournamentSettings, with_definition
from ._tournament import DELETED, TOURNAMENT_CATALOG, read_terms
