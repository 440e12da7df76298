"""Stores in a local file, through the packages of libSQL and Turso. They serve one node."""

from ._store import EmbeddedStore, libsql_store, turso_store

__all__ = ["EmbeddedStore", "libsql_store", "turso_store"]
