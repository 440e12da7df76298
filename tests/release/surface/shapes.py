"""Ops, answers, errors, tokens and the config: whatever is declared as a struct or in a table."""

import json

import msgspec
from msgspec import inspect as kinds

import rankwire.protocol
from rankwire.protocol import RankwireError, Request
from rankwire.protocol._codec import CODECS
from rankwire.protocol._errors import HTTP_STATUS, CloseCode
from rankwire.protocol._requests import Write
from rankwire.protocol._session import Failure, Push, Success, ViewEnded
from rankwire.protocol._table import OPS
from rankwire.server._config import Settings
from rankwire.server.gateway._auth import Claims

DIAGNOSTICS = {
    f"answer Vitals.{field}"
    for field in (
        *("actors", "queues", "settings", "traffic", "nodes"),
        *("stall_ms", "commits", "checkpoints", "journal_bytes"),
    )
}
MESSAGES = {"success": Success, "failure": Failure, "push": Push, "end": ViewEnded}
WORDS = {
    kinds.StrType: "text",
    kinds.IntType: "integer",
    kinds.FloatType: "number",
    kinds.BoolType: "boolean",
    kinds.NoneType: "null",
    kinds.AnyType: "anything",
    kinds.ListType: "list",
    kinds.FrozenSetType: "list",
    kinds.TupleType: "list",
    kinds.DictType: "map",
    kinds.StructType: "object",
    kinds.LiteralType: "choice",
}
BOUNDS = {
    "gt": "exclusive at least",
    "ge": "at least",
    "le": "at most",
    "min_length": "length at least",
    "max_length": "length at most",
}


def facts():
    named = set()
    for op in OPS.values():
        subject = f"op {op.name}"
        yield subject, f"role {op.role}"
        for fact, holds in [("writes", op.writes), ("watchable", op.reads), ("over HTTP", op.http)]:
            if holds:
                yield subject, fact
        shared = (Write if op.writes else Request).__struct_fields__
        yield from given_fields(f"{subject} ", kinds.type_info(op.request), skip=shared)
        yield from sent(f"{subject} ->", kinds.type_info(op.answer), named)
    for name, message in MESSAGES.items():
        yield from sent(f"message {name}", kinds.type_info(message), named)
    for code, status in HTTP_STATUS.items():
        yield f"error {code}", f"HTTP {status}"
        yield f"error {code}", f"retry {_spelled(RankwireError(code, '').retry)}"
    for code in CloseCode:
        yield f"close {code.value}", "exists"
    for subprotocol, codec in CODECS.items():
        yield f"subprotocol {subprotocol}", "binary" if codec.binary else "text"
    for name, shape in [("write", Write), ("config", Settings), ("token", Claims)]:
        yield name, "takes object"
        yield from given_fields(f"{name} ", kinds.type_info(shape), skip={"rankwire_guest"})


def _given(subject, kind):
    """What callers write. It may come to accept more, so each alternative is a fact."""
    for each in _alternatives(kind):
        if isinstance(each, kinds.LiteralType):
            yield from ((subject, f"takes {_spelled(value)}") for value in each.values)
            continue
        yield subject, f"takes {WORDS.get(type(each)) or each.cls.__name__.lower()}"
        for name, words in BOUNDS.items():
            if (bound := getattr(each, name, None)) is not None:
                yield subject, f"{words} {bound}"
        match each:
            case kinds.StructType():
                yield from given_fields(f"{subject}.", each)
            case kinds.DictType():
                yield from _given(f"{subject}.*", each.value_type)
            case kinds.CollectionType():
                yield from _given(f"{subject}[]", each.item_type)


def given_fields(prefix, shape, skip=()):
    for field in shape.fields:
        if field.name not in skip:
            subject = prefix + field.encode_name
            # Also one that defaults to UNSET, on which its handler insists.
            required = field.default is field.default_factory is msgspec.NODEFAULT
            yield subject, "required" if required else f"default {_default(field)}"
            implied = (subject, "takes null") if field.default is None else None
            yield from (fact for fact in _given(subject, field.type) if fact != implied)


def sent(subject, kind, named, when=""):
    """What callers read. Only its choices may grow, so the whole type is one fact."""
    alternatives = _alternatives(kind)
    words = {_exported_as(each) or WORDS[type(each)] for each in alternatives}
    yield subject, f"is {' or '.join(sorted(words))}{when}"
    for each in alternatives:
        match each:
            case kinds.LiteralType():
                yield from ((subject, f"may be {_spelled(value)}") for value in each.values)
            case kinds.StructType() if (name := _exported_as(each)) is None:
                yield from _sent_fields(subject, each, named)
            case kinds.StructType() if name not in named:
                named.add(name)
                yield f"answer {name}", "is object"
                yield from _sent_fields(f"answer {name}", each, named)
            case kinds.DictType():
                yield from sent(f"{subject}.*", each.value_type, named)
            case kinds.CollectionType():
                yield from sent(f"{subject}[]", each.item_type, named)
            case kinds.TupleType():
                yield subject, f"has {len(each.item_types)} items"


def _sent_fields(parent, shape, named):
    for field in shape.fields:
        if (subject := f"{parent}.{field.encode_name}") in DIAGNOSTICS:
            continue
        always = field.required or not shape.cls.__struct_config__.omit_defaults
        when = "" if always else f", left out if {_default(field)}"
        if field.name != field.encode_name:
            yield subject, f"in Python {field.name}"
        yield from sent(subject, field.type, named, when)


def _alternatives(kind):
    if isinstance(kind, kinds.Metadata):
        return _alternatives(kind.type)
    if isinstance(kind, kinds.UnionType):
        return [each for part in kind.types for each in _alternatives(part)]
    return [kind]


def _exported_as(kind):
    """Any other shape goes by its path, so that its class can be renamed."""
    name = kind.cls.__name__ if isinstance(kind, kinds.StructType) else None
    return name if name in rankwire.protocol.__all__ else None


def _default(field):
    if field.default_factory is not msgspec.NODEFAULT:
        return _spelled(field.default_factory())
    if isinstance(field.default, msgspec.Struct):
        return "{}"  # its fields have their own
    return _spelled(field.default)


def _spelled(value):
    return json.dumps(msgspec.to_builtins(value, enc_hook=lambda duration: f"{duration.ms}ms"))
