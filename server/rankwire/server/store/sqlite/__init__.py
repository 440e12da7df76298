"""The default store, which is one SQLite file."""

from ._file import lock
from ._store import SqliteStore

__all__ = ["SqliteStore", "lock"]
