"""Finding a studio's own functions in the module that the config names."""

import inspect
from collections.abc import Callable
from typing import Any


def find_hook(hooks: object, name: str, may_be_async: bool = False) -> Callable[..., Any] | None:
    """Raises `ValueError` for something that cannot be that hook."""
    hook = hooks.get(name) if isinstance(hooks, dict) else getattr(hooks, name, None)
    if hook is not None and not callable(hook):
        raise ValueError(f"the hook {name} must be a function")
    if inspect.iscoroutinefunction(hook) and not may_be_async:
        raise ValueError(f"the hook {name} must be a plain function: it runs between two writes")
    return hook
