"""A database in a temporary file, in which rows are sorted and compared."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from .._terminal import CliError

Spill = sqlite3.Connection


@contextmanager
def temporary_database() -> Iterator[Spill]:
    try:
        with closing(sqlite3.connect("")) as spill:  # no name: a file that vanishes with us
            spill.execute("PRAGMA journal_mode = OFF")
            spill.execute("PRAGMA cache_size = -32000")  # in KiB
            yield spill
    except sqlite3.OperationalError as error:
        raise CliError(f"cannot sort the rows: {error}; set TMPDIR to a disk with room") from None
