"""The store in PostgreSQL. Importing this needs asyncpg."""

from ._database import postgres_store

__all__ = ["postgres_store"]
