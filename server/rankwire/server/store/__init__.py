"""Defines what Rankwire asks of a database, and implements it for each backend. Internal."""

import re

from ._backup import read_backup, write_backup
from ._connections import DatabaseUrl
from ._contract import (
    FORMAT,
    PARTITIONS,
    Claim,
    Damaged,
    DumpPage,
    Epochs,
    Fenced,
    Incomplete,
    JournalEntry,
    JournalPage,
    Loss,
    Membership,
    NoStore,
    NotWritten,
    Outdated,
    Row,
    SharedStore,
    Store,
    StoreError,
    UnsafeSetting,
    Unusable,
)
from ._memory import MemoryStore
from .sqlite import SqliteStore

__all__ = [
    "FORMAT",
    "PARTITIONS",
    "Claim",
    "Damaged",
    "DatabaseUrl",
    "DumpPage",
    "Epochs",
    "Fenced",
    "Incomplete",
    "JournalEntry",
    "JournalPage",
    "Loss",
    "Membership",
    "MemoryStore",
    "NoStore",
    "NotWritten",
    "Outdated",
    "Row",
    "SharedStore",
    "SqliteStore",
    "Store",
    "StoreError",
    "UnsafeSetting",
    "Unusable",
    "read_backup",
    "store_at",
    "write_backup",
]

_EXTRAS = {"asyncpg": "postgresql", "redis": "redis"}  # by the driver that they install


def store_at(url: str) -> Store:
    """Returns the store that a URL names, unopened. It imports a driver only when needed."""
    if url in ("memory", "memory:", "memory://", "sqlite:///:memory:"):
        return MemoryStore()
    if url.startswith("sqlite:///") and (path := url.removeprefix("sqlite:///")):
        return SqliteStore(path)
    scheme = url.partition("://")[0] if "://" in url else None
    try:
        if scheme in ("postgresql", "postgres"):
            from .postgres import PostgresStore

            return PostgresStore(url)
        if scheme in ("redis", "rediss", "valkey", "valkeys"):
            from .redis import RedisStore

            return RedisStore(url)
    except ModuleNotFoundError as error:
        if (driver := (error.name or "").partition(".")[0]) not in _EXTRAS:
            raise
        remedy = f"install it: pip install 'rankwire[{_EXTRAS[driver]}]'"
        raise StoreError(f"this store needs the package {driver}; {remedy}") from None
    shown = re.sub(r"(?s)(:/*|[=@]).+", r"\1...", url)  # the rest may hold a password
    raise StoreError(
        f"cannot use the store {shown!r}; give sqlite:///rankwire.db, "
        "sqlite:////absolute/path.db, postgresql://host/database, redis://host or memory://"
    )
