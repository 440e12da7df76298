"""A tournament uses a board's rules on its own list, with limited time and seats. Internal."""

from ._feature import Tournaments
from ._schedule import TournamentSettings, TournamentSpec, with_definition
from ._tournament import DELETED, TOURNAMENT_CATALOG, read_spec
