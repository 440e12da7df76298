"""Reads and writes files of results, as people and spreadsheets save them. It needs no server.

Reading goes from bytes to text (`_encodings`), then to a table (`_delimited` or `_json`), and then
to typed results (`_results`, using `_numbers` and `_dates`). Each step detects what it can from the
file. If the file is ambiguous, it stops and names the flag that would decide.
"""

from ._numbers import read_number
from ._options import Columns, DateOrder, DecimalMark, Options, TimeUnit, Totals
from ._results import Result, Results, read_results
from ._table import Faults, Place, count
from ._writing import Format, Ranked, replacing, to_lines

__all__ = [
    "Columns",
    "DateOrder",
    "DecimalMark",
    "Faults",
    "Format",
    "Options",
    "Place",
    "Ranked",
    "Result",
    "Results",
    "TimeUnit",
    "Totals",
    "count",
    "read_number",
    "read_results",
    "replacing",
    "to_lines",
]
