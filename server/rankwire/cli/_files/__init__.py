"""Files of results, as people and spreadsheets save them. Nothing here needs a server.

Reading goes from bytes to text (`_encodings`), to a table (`_delimited`, `_json`), to typed
results (`_results`, by way of `_numbers` and `_dates`). Each step settles what the file itself can
settle, and otherwise stops and names the flag that would.
"""

from ._faults import Faults, Place, count
from ._numbers import read_number
from ._options import Columns, DateOrder, DecimalMark, Options, TimeUnit, Totals
from ._results import Result, Results, read_results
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
