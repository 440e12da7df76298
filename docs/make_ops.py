"""Prints docs/ops.md from the op table. Run it with `make docs`."""

import inspect
import json
import sys

import msgspec
from msgspec import inspect as kinds

from rankwire.protocol import ENVELOPE, OPS

HEAD = """\
# Ops

This page lists every *op* (operation) with its fields. To try one, give its name and its fields:

```sh
rankwire call top '{"board": "arcade", "limit": 3}'
```

- [The protocol](protocol.md) explains how to send ops, and each feature's page explains its ops.
- A field marked `?` is optional in a request. In an answer, it is left out when it is empty.
- Every write also takes a [`key`](protocol.md#retrying-a-write), which makes it safe to repeat.
- The [roles](access.md#roles) are spectator, player, server and admin. Each role may also call the
  ops of the roles before it.

`make docs` generates this page. A running server has the same information at `/openapi.json`.
"""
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
        if field.name not in {*ENVELOPE, "key"}:
            optional = not field.required and field.default is not msgspec.UNSET
            kind = describe(kinds.type_info(field.type), shapes, optional)
            lines.append(f"- `{field.encode_name}{'?' * optional}`: {kind}")
    return lines or ["No fields."]


def main() -> None:
    lines, shapes = [HEAD], {}
    for op in OPS.values():
        facts = [f"Role: {op.role}."]
        facts += ["It is a write."] * op.writes + ["You can watch it."] * op.reads
        facts += ["It is only for the websocket."] * (not op.http)
        facts.append(f"Answer: {describe(kinds.type_info(op.answer), shapes)}.")
        facts += [f"Request class: `{op.request.__name__}`."] * op.http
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
