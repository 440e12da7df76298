"""The load generator behind `rankwire loadtest`, and the benchmark. Internal."""

from ._local_server import new_tenant
from ._plan import SCENARIOS, LoadTestError, Target
from ._report import COLUMNS, headline, mark, remarks, rows, to_html
from ._result import Result, Thresholds
from ._test import LoadTest

__all__ = [
    "COLUMNS",
    "SCENARIOS",
    "LoadTest",
    "LoadTestError",
    "Result",
    "Target",
    "Thresholds",
    "headline",
    "mark",
    "new_tenant",
    "remarks",
    "rows",
    "to_html",
]
