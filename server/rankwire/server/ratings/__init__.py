"""Skill ratings. The names in `__all__` need no server and no event loop."""

from ._elo import elo
from ._feature import Pools
from ._glicko2 import Glicko, glicko2
from ._openskill import Skill, openskill
from ._ops import RateResult
from ._pool import PoolHeader, board_score, pool_as_source, read_rating, score_message
from ._rules import PoolRules, PoolSettings, StoredRating

__all__ = ["Glicko", "Skill", "elo", "glicko2", "openskill"]
