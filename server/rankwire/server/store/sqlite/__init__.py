"""The default store, which is one SQLite file."""

from ._store import SqliteStore

__all__ = ["SqliteStore"]
