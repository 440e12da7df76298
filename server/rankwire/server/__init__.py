"""Rankwire in your own process, and what hooks need. The pure rules are in `.boards` and
`.metrics`."""

from ._config import ConfigError
from ._engine import Engine, Tenant
from .boards._hooks import Rejected, Submission, versioned
from .runtime import Clock, ManualClock
from .seasons import ClosingList
from .store import MemoryStore, StoreError

__all__ = [
    "Clock",
    "ClosingList",
    "ConfigError",
    "Engine",
    "ManualClock",
    "MemoryStore",
    "Rejected",
    "StoreError",
    "Submission",
    "Tenant",
    "versioned",
]
