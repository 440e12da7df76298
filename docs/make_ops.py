"""Prints docs/ops.md from the op table. Run it with `make docs`."""

import inspect
import json
import sys

import msgspec
from msgspec import inspect as kinds

from rankwire.protocol import OPS

HEAD = """\
# Ops

Generated from the op table by `make docs`. [protocol.md](protocol.md) says how requests travel, and
each feature's page what its ops do. A running server has the same at `/openapi.json`.

A field marked `?` is optional in a request, and left out of an answer when it is empty. Every write
also takes `key`. A role may call its own ops and those of the roles before it: spectator, player,
server, admin.
"""
ENVELOPE = {"id", "key", "seq", "ack"}
SCALARS = {
    kinds.StrType: "text",
    kinds.IntType: "integer",
    kinds.FloatType: "number",
    kinds.BoolType: "boolean",
    kinds.NoneType: "null",
    kinds.AnyType: "any",
}


def describe(kind: kinds.Type, shapes: dict[str, type], optional: bool = False) -> str:
    match kind:
        case kinds.Metadata():
            return describe(kind.type, shapes)
        case kinds.UnionType():
            # Lists come last, so that an "or" after "list of" is always about the items.
            ordered = sorted(kind.types, key=lambda each: isinstance(each, kinds.ListType))
            names = dict.fromkeys(describe(each, shapes) for each in ordered)
            return " or ".join(name for name in names if not (optional and name == "null"))
        case kinds.ListType():
            return f"list of {describe(kind.item_type, shapes)}"
        case kinds.DictType():
            return "object"
        case kinds.LiteralType():
            return " or ".join(json.dumps(value) for value in kind.values)
        case kinds.StructType():
            shapes.setdefault(kind.cls.__name__, kind.cls)
            return f"[{kind.cls.__name__}](#{kind.cls.__name__.lower()})"
    return SCALARS[type(kind)]


def fields(cls: type, shapes: dict[str, type]) -> list[str]:
    lines = []
    for field in msgspec.structs.fields(cls):
        if field.name not in ENVELOPE:
            optional = not field.required and field.default is not msgspec.UNSET
            kind = describe(kinds.type_info(field.type), shapes, optional)
            lines.append(f"- `{field.encode_name}{'?' * optional}`: {kind}")
    return lines or ["No fields."]


def main() -> None:
    lines, shapes = [HEAD], {}
    for op in OPS.values():
        facts = [f"Role: {op.role}."]
        facts += ["A write."] * op.writes + ["Can be subscribed to."] * op.reads
        facts += ["Websocket only."] * (not op.http)
        facts.append(f"Answer: {describe(kinds.type_info(op.answer), shapes)}.")
        lines += [f"## `{op.name}`", "", op.summary, "", " ".join(facts), ""]
        lines += [*fields(op.request, shapes), ""]
    lines += ["## Shapes", ""]
    done: set[str] = set()
    while pending := [name for name in shapes if name not in done]:
        done.add(name := pending[0])
        note = inspect.cleandoc(shapes[name].__doc__ or "")
        lines += [
            f"### {name}",
            "",
            *([note, ""] if note else []),
            *fields(shapes[name], shapes),
            "",
        ]
    sys.stdout.buffer.write("\n".join(lines).encode())


if __name__ == "__main__":
    main()
