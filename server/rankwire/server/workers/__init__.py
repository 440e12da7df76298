"""Runs one server as several processes on one port. Internal.

Each *worker* is a node, and the *supervisor* starts, replaces and stops them. If only one process
can open the store, the supervisor holds it for them. Start reading at `_supervisor.py`.
"""

from ._plan import ServerPlan
from ._supervisor import Supervisor, WorkersFailed, supervise

__all__ = ["ServerPlan", "Supervisor", "WorkersFailed", "supervise"]
