"""Explains why msgspec refused a request, by comparing the plain value with the request's type.

msgspec alone decides what is valid. This module only words the error, so that it can name the
field, list the choices and suggest a spelling.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

from msgspec import inspect as kinds

from ._errors import quote, suggest
from ._requests import ENVELOPE
from ._table import Op

_VALUES_MAX = 4096  # the walk stops after so many values, so that a huge request costs little
_WORDS: dict[type, str] = {
    str: "text",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    type(None): "null",
    list: "a list",
    tuple: "a list",
    dict: "an object",
}
_ACCEPTS: dict[type[kinds.Type], tuple[type, ...]] = {
    kinds.StrType: (str,),
    kinds.IntType: (int,),
    kinds.FloatType: (float, int),
    kinds.BoolType: (bool,),
    kinds.NoneType: (type(None),),
    kinds.ListType: (list, tuple),
    kinds.DictType: (dict,),
    kinds.StructType: (dict,),
}
_type_info = cache(kinds.type_info)


def explain_mistake(fields: dict[Any, Any], op: Op) -> str | None:
    """Describe the first mistake in a request's fields. Return None if none is found."""
    own = {name: value for name, value in fields.items() if name != "op"}
    findings = _walk(own, _type_info(op.request), "", op.name)
    return next(filter(None, islice(findings, _VALUES_MAX)), None)


def _walk(value: Any, expected: kinds.Type, path: str, op: str) -> Iterator[str | None]:
    """Yield a message for each wrong value, and None for each right one, so both are counted."""
    options = _options(expected)
    if any(isinstance(each, kinds.AnyType) for each in options):
        return
    kind = next((each for each in options if type(value) in _accepted(each)), None)
    if kind is None:
        wanted = " or ".join(dict.fromkeys(map(_describe, options)))
        yield f"`{path}` must be {wanted}, not {_WORDS.get(type(value), type(value).__name__)}"
        return
    yield _check_value(value, kind, path)
    match kind:
        case kinds.StructType():
            yield from _walk_fields(value, kind, path, op)
        case kinds.ListType():
            for index, item in enumerate(value):
                yield from _walk(item, kind.item_type, f"{path}[{index}]", op)
        case kinds.DictType():
            for key, item in value.items():
                yield from _walk(item, kind.value_type, f"{path}[{quote(key)}]", op)


def _walk_fields(
    value: dict[Any, Any], kind: kinds.StructType, path: str, op: str
) -> Iterator[str | None]:
    fields = {field.encode_name: field for field in kind.fields}
    owner = f"`{path}`" if path else op
    for name in value:
        if name not in fields:
            hint = suggest(name if isinstance(name, str) else "", fields.keys() - ENVELOPE)
            yield f"{owner} has no field {quote(name)}; {hint}"
    for name, item in value.items():
        if name in fields:
            yield from _walk(item, fields[name].type, f"{path}.{name}" if path else name, op)
    for name, field in fields.items():
        if field.required and name not in value:
            yield f"{owner} needs the field `{name}`"


def _check_value(value: Any, kind: kinds.Type, path: str) -> str | None:
    """Check the choices and the bounds of a value that has the right type."""
    match kind:
        case kinds.LiteralType() if value not in kind.values:
            hint = suggest(value if isinstance(value, str) else "", map(str, kind.values))
            return f"`{path}` cannot be {quote(value)}; {hint}"
        case kinds.IntType() | kinds.FloatType():
            if kind.ge is not None and value < kind.ge:
                return f"`{path}` must be at least {kind.ge}"
            if kind.le is not None and value > kind.le:
                return f"`{path}` must be at most {kind.le}"
        case kinds.StrType() | kinds.ListType():
            if kind.min_length is not None and len(value) < kind.min_length:
                return f"the length of `{path}` must be at least {kind.min_length}"
            if kind.max_length is not None and len(value) > kind.max_length:
                return f"the length of `{path}` must be at most {kind.max_length}"
    return None


def _options(kind: kinds.Type) -> list[kinds.Type]:
    if isinstance(kind, kinds.Metadata):
        return _options(kind.type)
    if isinstance(kind, kinds.UnionType):
        return [option for each in kind.types for option in _options(each)]
    return [kind]


def _accepted(kind: kinds.Type) -> tuple[type, ...]:
    if isinstance(kind, kinds.LiteralType):
        return tuple(map(type, kind.values))
    return _ACCEPTS[type(kind)]


def _describe(kind: kinds.Type) -> str:
    if isinstance(kind, kinds.LiteralType):
        return " or ".join(map(quote, kind.values))
    return _WORDS[_accepted(kind)[0]]
