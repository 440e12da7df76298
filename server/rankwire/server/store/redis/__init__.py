"""The store in Redis or Valkey. Importing this needs redis-py."""

from ._store import RedisStore

__all__ = ["RedisStore"]
