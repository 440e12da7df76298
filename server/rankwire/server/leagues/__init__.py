"""Leagues: boards as divisions, with promotion and relegation between them. Internal."""

from ._feature import Leagues
from ._league import LeagueState
from ._settings import LeagueSettings
