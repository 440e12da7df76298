"""What Python programs import: names, members, and signatures with their positional order."""

import importlib
import inspect
import re
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from rankwire.protocol import Read, Request
from rankwire.protocol._methods import Methods
from rankwire.protocol._requests import Answer
from rankwire.protocol._table import OP_OF

MODULES = [
    "rankwire.protocol",
    "rankwire.client",
    "rankwire.server",
    "rankwire.server.boards",
    "rankwire.server.brackets",
    "rankwire.server.metrics",
    "rankwire.server.ratings",
]
MADE_BY_RANKWIRE = {"Bracket", "Clock", "ClosingList", "Tenant"}  # so no constructor is promised
OPAQUE = {"MemoryStore"}  # so no member is
CONTEXTS = {"__enter__", "__exit__", "__aenter__", "__aexit__"}


def facts():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            subject, value = f"python {module.__name__}.{name}", getattr(module, name)
            if not inspect.isclass(value):
                yield from _function(subject, value)
            elif module.__name__ == "rankwire.protocol" and not issubclass(value, Exception):
                yield from shape(subject, value)
            else:
                yield from _class(subject, value)
    for name, method in vars(Methods).items():
        if not name.startswith("_"):
            yield f"python method {name}", f"calls {method._request.__name__}"


def shape(subject, cls):
    """Its fields are among the facts of the wire. Python adds the order in which they are given."""
    yield subject, f"is the op {OP_OF[cls].name}" if cls in OP_OF else "is a class"
    if not issubclass(cls, Answer) and cls not in (Read, Request):
        for position, field in enumerate(cls.__match_args__, 1):
            yield f"{subject} {field}", f"position {position}"


def _class(subject, cls):
    yield subject, "is a class"
    for base in cls.__mro__[1:]:
        if base is Methods:
            yield subject, "has the methods of the ops"
        elif base in (Exception, tuple) or _is_exported(base):
            yield subject, f"extends {base.__name__}"
    own = [each for each in cls.__mro__ if each.__module__.startswith("rankwire.")]
    is_bare = issubclass(cls, Exception) and not inspect.isfunction(cls.__init__)
    if cls.__name__ not in MADE_BY_RANKWIRE and not is_bare:
        yield from _parameters(subject, inspect.signature(cls).parameters.values())
    for each in [] if cls.__name__ in OPAQUE else own:
        if each is cls or not (each is Methods or _is_exported(each)):
            yield from _members(subject, each)


def _members(subject, cls):
    for name, member in vars(cls).items():
        if name in CONTEXTS:
            yield f"{subject}.{name}", "exists"
        elif name.startswith("_"):
            continue
        elif inspect.isfunction(member):
            yield from _function(f"{subject}.{name}", member, is_method=True)
        else:
            yield f"{subject}.{name}", "is an attribute"
    constructor = vars(cls).get("__init__")
    if inspect.isfunction(constructor) and constructor.__code__.co_filename.endswith(".py"):
        for name in re.findall(r"self\.([a-z]\w*)(?::.*)? = ", inspect.getsource(constructor)):
            yield f"{subject}.{name}", "is an attribute"


def _function(subject, function, is_method=False):
    signature = inspect.signature(function)
    gives = "gives, awaited," if inspect.iscoroutinefunction(function) else "gives"
    yield subject, f"{gives} {' | '.join(alternatives(signature.return_annotation))}"
    yield from _parameters(subject, list(signature.parameters.values())[is_method:])


def _parameters(function, parameters):
    for position, each in enumerate(parameters, 1):
        name = f"#{position}" if each.kind is each.POSITIONAL_ONLY else each.name
        subject = f"{function} {name}"
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            yield subject, f"position {position}"
        yield subject, "required" if each.default is each.empty else f"default {each.default!r}"
        for kind in alternatives(each.annotation):
            if (kind, each.default) != ("None", None):
                yield subject, f"takes {kind}"


def alternatives(hint):
    """Spelled alike by every Python, and wherever a class is defined."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return alternatives(parts[0])
    if origin in (Union, UnionType):
        return sorted({name for part in parts for name in alternatives(part)})
    if origin is Literal:
        return sorted(map(repr, parts))
    if isinstance(hint, list):
        return [f"[{_joined(hint)}]"]
    if origin is not None:
        return [f"{origin.__name__}[{_joined(parts)}]"]
    if hint is NoneType:
        return ["None"]
    return [getattr(hint, "__name__", None) or getattr(hint, "__forward_arg__", str(hint))]


def _joined(hints):
    return ", ".join(" | ".join(alternatives(hint)) for hint in hints)


def _is_exported(cls):
    return any(
        getattr(importlib.import_module(module), cls.__name__, None) is cls for module in MODULES
    )
