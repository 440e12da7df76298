"""The store in Redis or Valkey: one primary, Sentinel or a cluster. Importing it needs redis-py."""

from ._database import redis_store

__all__ = ["redis_store"]
