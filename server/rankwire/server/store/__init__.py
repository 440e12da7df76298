"""One small contract for durability, and the databases that meet it. Internal."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ._backup import read_backup, write_backup
from ._contract import (
    FORMAT,
    PARTITIONS,
    Claim,
    Damaged,
    Entry,
    Epochs,
    Fenced,
    Incomplete,
    Loss,
    NoStore,
    NotWritten,
    Outdated,
    Page,
    Row,
    Store,
    StoreError,
    Unusable,
)
from ._memory import MemoryStore
from ._shared import Roster, SharedStore, Weakness
from ._sqlite import SqliteStore

__all__ = [
    "FORMAT",
    "PARTITIONS",
    "Claim",
    "Damaged",
    "Entry",
    "Epochs",
    "Fenced",
    "Incomplete",
    "Loss",
    "MemoryStore",
    "NoStore",
    "NotWritten",
    "Outdated",
    "Page",
    "Roster",
    "Row",
    "SharedStore",
    "SqliteStore",
    "Store",
    "StoreError",
    "Unusable",
    "Weakness",
    "read_backup",
    "store_at",
    "write_backup",
]


def store_at(url: str) -> Store:
    if url in ("memory", "memory:", "memory://", "sqlite:///:memory:"):
        return MemoryStore()
    if url.startswith("sqlite:///") and (path := url.removeprefix("sqlite:///")):
        return SqliteStore(path)
    scheme = url.partition("://")[0] if "://" in url else None
    if scheme in ("postgresql", "postgres"):
        with _needing("postgresql", "asyncpg"):
            from ._postgres import PostgresStore
        return PostgresStore(url)
    if scheme in ("redis", "rediss", "valkey", "valkeys"):
        with _needing("redis", "redis"):
            from ._redis import RedisStore
        return RedisStore(url)
    shown = re.sub(r"(?s)(:/*|[=@]).+", r"\1...", url)  # the rest may hold a password
    raise StoreError(
        f"cannot use the store {shown!r}; give sqlite:///rankwire.db, "
        "sqlite:////absolute/path.db, postgresql://host/database, redis://host or memory://"
    )


@contextmanager
def _needing(extra: str, driver: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != driver:
            raise
        raise StoreError(
            f"this store needs the package {driver}; install it: pip install 'rankwire[{extra}]'"
        ) from None
