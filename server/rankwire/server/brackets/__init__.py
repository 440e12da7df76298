"""Tournament brackets. The classes in `__all__` need no server and no event loop."""

from ._bracket import Bracket, Match, Place, Points, Result
from ._elimination import DoubleElimination, SingleElimination
from ._feature import Brackets
from ._hooks import BracketHooks, Candidate, ReportedResult
from ._pairing import NoPairing, pair_swiss
from ._stored import MatchDetails, read_bracket_header
from ._tables import RoundRobin, Swiss

__all__ = [
    "Bracket",
    "DoubleElimination",
    "Match",
    "NoPairing",
    "Place",
    "Points",
    "Result",
    "RoundRobin",
    "SingleElimination",
    "Swiss",
    "pair_swiss",
]
