"""Actors, group commit, receipts and live views, for features to build on. Internal."""

from ._actor import Actor, Cell
from ._call import Call, Route, Session
from ._caller import DEFAULT_TENANT, ROOT, TENANT_LENGTH_MAX, Caller
from ._clock import Clock, ManualClock, SystemClock
from ._group import Group
from ._limits import KIB, MIB, Duration, Limits, check_name, too_long
from ._reader import after, past
from ._receipts import writer_of
from ._runtime import Runtime
from ._slices import SLICE_S, Sorter
from ._subscriptions import Subscriptions
from ._views import Update

__all__ = [
    "DEFAULT_TENANT",
    "KIB",
    "MIB",
    "ROOT",
    "SLICE_S",
    "TENANT_LENGTH_MAX",
    "Actor",
    "Call",
    "Caller",
    "Cell",
    "Clock",
    "Duration",
    "Group",
    "Limits",
    "ManualClock",
    "Route",
    "Runtime",
    "Session",
    "Sorter",
    "Subscriptions",
    "SystemClock",
    "Update",
    "after",
    "check_name",
    "past",
    "too_long",
    "writer_of",
]
