"""Defines what Rankwire asks of a database, and implements it for each backend."""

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
    keys_gone,
)
from ._database import Cells, Checks, Database, Lookup, Session, Write
from ._memory import MemoryStore
from ._schemes import store_at
from .embedded import EmbeddedStore
from .rules import DatabaseStore, SharedDatabaseStore
from .sqlite import SqliteStore

__all__ = [
    "FORMAT",
    "PARTITIONS",
    "Cells",
    "Checks",
    "Claim",
    "Damaged",
    "Database",
    "DatabaseStore",
    "DatabaseUrl",
    "DumpPage",
    "EmbeddedStore",
    "Epochs",
    "Fenced",
    "Incomplete",
    "JournalEntry",
    "JournalPage",
    "Lookup",
    "Loss",
    "Membership",
    "MemoryStore",
    "NoStore",
    "NotWritten",
    "Outdated",
    "Row",
    "Session",
    "SharedDatabaseStore",
    "SharedStore",
    "SqliteStore",
    "Store",
    "StoreError",
    "UnsafeSetting",
    "Unusable",
    "Write",
    "keys_gone",
    "read_backup",
    "store_at",
    "write_backup",
]
