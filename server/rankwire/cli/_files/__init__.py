"""Reads and writes files of results, as people and spreadsheets save them. It needs no server.

A file is unpacked and decoded (`_unpacking`), and split into rows of cells by a `Source` (`_grid`
or `_json`). A `Table` chooses rows and columns from that, and `_columns` gives each cell its type.
Rows are never collected: every pass reads the file again. If a file could mean two things, the
step that notices stops and names the flag that would decide.
"""

from ._faults import Faults, Place, count
from ._numbers import read_number
from ._options import (
    DateOrder,
    DecimalMark,
    Field,
    Kind,
    Options,
    ScoreUnit,
    Tell,
    TimeUnit,
    Totals,
)
from ._table import Table, open_table
from ._writing import Format, format_for, replacing, write_table

__all__ = [
    "DateOrder",
    "DecimalMark",
    "Faults",
    "Field",
    "Format",
    "Kind",
    "Options",
    "Place",
    "ScoreUnit",
    "Table",
    "Tell",
    "TimeUnit",
    "Totals",
    "count",
    "format_for",
    "open_table",
    "read_number",
    "replacing",
    "write_table",
]
