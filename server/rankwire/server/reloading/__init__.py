"""Gives a running server, or all nodes of a cluster, a new config. Internal.

| Module | Job |
|---|---|
| `_changes.py` | reads the file, and says how it differs from the running config |
| `_steps.py` | the steps of a reload on one node |
| `_ledger.py` | the stored decision on a reload of all nodes |
| `_feature.py` | the op, and the agreement between nodes |
"""

from ._changes import ConfigReader, Loaded
from ._feature import Reloader

__all__ = ["ConfigReader", "Loaded", "Reloader"]
