"""The store in PostgreSQL. Importing this needs asyncpg."""

from ._store import PostgresStore

__all__ = ["PostgresStore"]
