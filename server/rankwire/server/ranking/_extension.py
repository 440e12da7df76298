"""Finds the optional C extension, which is built from speedups/ if there is a compiler."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TypeVar

T = TypeVar("T")

_MODULE = f"{__package__}._speedups"

HAS_SPEEDUPS = os.environ.get("RANKWIRE_SPEEDUPS") != "0" and find_spec(_MODULE) is not None


def fastest(kind: type[T], twin: str | None = None) -> type[T]:
    """Return the extension's twin of a class, or else the class itself."""
    return getattr(import_module(_MODULE), twin or kind.__name__) if HAS_SPEEDUPS else kind
