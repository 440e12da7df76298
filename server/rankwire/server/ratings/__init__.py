"""Skill ratings, as plain functions that need no server and no event loop."""

from ._elo import elo
from ._feature import Pools
from ._glicko2 import Glicko, glicko2
from ._matches import RateResult
from ._openskill import Skill, openskill
from ._pool import pool_as_source, read_player, score_message
from ._rules import PoolRules
from ._settings import PoolSettings

__all__ = ["Glicko", "Skill", "elo", "glicko2", "openskill"]
