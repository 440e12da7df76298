"""Leagues: boards as divisions, with promotion and relegation between them. Internal."""

from ._feature import Leagues
from ._settings import LeagueSettings

__all__ = ["LeagueSettings", "Leagues"]
