"""Keeping large lists of `bytes` out of the garbage collector's way."""

import ctypes
import sys

_untrack = None
if sys.implementation.name == "cpython":
    _untrack = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))


def untracked(values: list[bytes]) -> list[bytes]:
    """The same list, which the cycle collector will never visit.

    Bytes cannot form cycles, yet each full collection would look at every one of them, with the
    event loop stopped. The list is still freed by its reference count, as usual.
    """
    if _untrack is not None:
        _untrack(values)
    return values
