"""Run Rankwire in your own process, and write hooks for it.

The pure rules are in `.boards`, `.metrics`, `.ratings` and `.brackets`.
"""

from ._engine import Engine, Tenant
from .brackets import Candidate, ReportedResult
from .hooks import ClosingList, Newcomer, OpenBucket, Rejected, Submission, versioned
from .runtime import Clock, ManualClock
from .settings import ConfigError
from .store import MemoryStore, StoreError

__all__ = [
    "Candidate",
    "Clock",
    "ClosingList",
    "ConfigError",
    "Engine",
    "ManualClock",
    "MemoryStore",
    "Newcomer",
    "OpenBucket",
    "Rejected",
    "ReportedResult",
    "StoreError",
    "Submission",
    "Tenant",
    "versioned",
]
