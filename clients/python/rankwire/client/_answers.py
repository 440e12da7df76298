"""Typed answers, also from a server that is newer than this client."""

from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin

from msgspec import Struct, ValidationError, structs

from rankwire.protocol import Codec

_fields_of = cache(structs.fields)


@cache
def answer_decoder(codec: Codec, shape: Any) -> Callable[[Any], Any]:
    typed, plain = codec.decoder(shape).decode, codec.decoder(Any).decode

    def decode(payload: Any) -> Any:
        try:
            return typed(payload)
        except ValidationError:  # such as a `phase` or a `format` that was added since
            return _build(shape, plain(payload))

    return decode


def _build(shape: Any, value: Any) -> Any:
    """`value` in the classes of `shape`, without its unknown fields and with no other check."""
    for kind in get_args(shape) if get_origin(shape) in (Union, UnionType) else [shape]:
        if isinstance(value, list) and get_origin(kind) is list:
            return [_build(get_args(kind)[0], item) for item in value]
        if isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, Struct):
            sent = (field for field in _fields_of(kind) if field.encode_name in value)
            return kind(**{each.name: _build(each.type, value[each.encode_name]) for each in sent})
    return value
