"""The rules of fencing, folding, leases and losses, for every store that is built on a `Database`.

Each decision is made here, from cells that were read. The write that carries it out checks that
those cells have not changed, so the database needs no rule of its own.
"""

from ._shared import SharedDatabaseStore
from ._store import DatabaseStore

__all__ = ["DatabaseStore", "SharedDatabaseStore"]
