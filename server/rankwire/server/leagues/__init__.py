"""A league uses boards as divisions, and promotes and relegates players between them. Internal."""

from ._feature import Leagues
from ._league import LeagueState
from ._settings import LeagueSettings
