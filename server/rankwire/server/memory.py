"""Two things that Python's memory management does not do by itself, where the platform allows."""

import ctypes
import sys

_untrack = None
if sys.implementation.name == "cpython":
    _untrack = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def untracked(values: list[bytes]) -> list[bytes]:
    """The same list, which the cycle collector will never visit.

    Bytes cannot form cycles, yet each full collection would look at every one of them, with the
    event loop stopped. The list is still freed by its reference count, as usual.
    """
    if _untrack is not None:
        _untrack(values)
    return values


def return_free_memory() -> None:
    """glibc keeps the gaps that outgrown tables leave, and they would add a fifth to a board."""
    if _trim is not None:
        _trim(0)
