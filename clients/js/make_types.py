"""Writes src/types.ts, src/hello.ts and src/ops.js from the op table. Run it with `make docs`."""

import inspect
import json
import sys
import textwrap
from pathlib import Path

import msgspec
from msgspec import inspect as kinds

from rankwire.protocol import ENVELOPE, HTTP_STATUS, OPS, Instant, Op, PlayerId, Score, Welcome

HEAD = "// Generated from the op table by `make docs`. Do not edit.\n"
SCALARS = {
    kinds.StrType: "string",
    kinds.IntType: "number",
    kinds.FloatType: "number",
    kinds.BoolType: "boolean",
    kinds.NoneType: "null",
    kinds.AnyType: "unknown",
}
# What the client's encoder takes in a request, besides the wire's own types.
ALSO_SENT = [(Score, "bigint"), (PlayerId, "bigint"), (Instant, "Date")]


class Shapes:
    """The interfaces met so far. One that is both received and sent keeps its first form."""

    def __init__(self) -> None:
        self.classes: dict[str, type] = {}
        self.declarations: dict[str, str] = {}

    def name(self, cls: type, sent: bool) -> str:
        name = cls.__name__
        if name not in self.classes:
            self.classes[name] = cls
            body = "".join(self.field(cls, each, sent) for each in msgspec.structs.fields(cls))
            self.declarations[name] = f"{comment(cls)}export interface {name} {{\n{body}}}\n"
        if self.classes[name] is not cls:
            raise TypeError(f"two shapes are called {name}; rename one")
        return name

    def field(self, cls: type, field: msgspec.structs.FieldInfo, sent: bool) -> str:
        if field.name in ENVELOPE and cls.__struct_config__.tag is not None:
            return ""
        choices = self.choices(kinds.type_info(field.type), sent)
        optional = not field.required and field.default is not msgspec.UNSET
        if optional and sent:
            choices.append("undefined")
        elif field.default is None and cls.__struct_config__.omit_defaults:
            choices = [each for each in choices if each != "null"]
        return f"  {field.encode_name}{'?' * optional}: {union(choices)};\n"

    def choices(self, kind: kinds.Type, sent: bool) -> list[str]:
        match kind:
            case kinds.Metadata():
                also = [name for alias, name in ALSO_SENT if kinds.type_info(alias) == kind]
                return self.choices(kind.type, sent) + also * sent
            case kinds.UnionType():
                return [choice for each in kind.types for choice in self.choices(each, sent)]
            case kinds.ListType():
                item = union(self.choices(kind.item_type, sent))
                return [f"{'Readonly' * sent}Array<{item}>"]
            case kinds.DictType():
                return [f"{{ [key: string]: {union(self.choices(kind.value_type, sent))} }}"]
            case kinds.LiteralType():
                return [json.dumps(value) for value in kind.values]
            case kinds.StructType():
                return [self.name(kind.cls, sent)]
        return [SCALARS[type(kind)]]


def union(choices: list[str]) -> str:
    return "unknown" if "unknown" in choices else " | ".join(dict.fromkeys(choices))


def comment(cls: type) -> str:
    text = " ".join(inspect.cleandoc(cls.__doc__ or "").split())
    if len(text) <= 92:
        return f"/** {text} */\n" if text else ""
    return "/**\n" + "".join(f" * {line}\n" for line in textwrap.wrap(text, 96)) + " */\n"


def alias(note: str, name: str, values: list[str]) -> str:
    choices = "".join(f'\n  | "{value}"' for value in values)
    return f"/** {note} */\nexport type {name} ={choices};\n"


def types(ops: list[Op]) -> str:
    shapes = Shapes()
    answers = [shapes.name(op.answer, sent=False) for op in ops]
    rows = "".join(
        f'  "{op.name}": {{ fields: {shapes.name(op.request, sent=True)}; answer: {answer} }};\n'
        for op, answer in zip(ops, answers, strict=True)
    )
    return "\n".join(
        [
            HEAD,
            f"/** Every op, by name. */\nexport interface Ops {{\n{rows}}}\n",
            "export type Op = keyof Ops;",
            'export type Fields<O extends Op> = Ops[O]["fields"];',
            'export type Answer<O extends Op> = Ops[O]["answer"];\n',
            alias("The ops that can be watched.", "ReadOp", [op.name for op in ops if op.reads]),
            alias("A newer server may have more.", "ErrorCode", list(HTTP_STATUS)),
            *(text for _, text in sorted(shapes.declarations.items())),
        ]
    )


def hello() -> str:
    """Only the client sees these, so they are not among the package's types."""
    shapes = Shapes()
    shapes.name(Welcome, sent=False)
    return "\n".join([HEAD, *shapes.declarations.values()])


def constant(note: str, name: str, ops: list[Op]) -> str:
    names = "".join(f'  "{op.name}",\n' for op in ops)
    return f"/** {note} */\nexport const {name} = new Set([\n{names}]);\n"


def tables(ops: list[Op]) -> str:
    harmless = [op for op in ops if op.http and not op.writes]
    control = [op for op in ops if not op.http]
    return "\n".join(
        [
            HEAD,
            constant("Safe to repeat. Any other op is sent as a write.", "UNNUMBERED", harmless),
            constant("Only the client itself sends these.", "CONTROL", control),
        ]
    )


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "src"
    ops = list(OPS.values())
    (folder / "types.ts").write_bytes(types([op for op in ops if op.http]).encode())
    (folder / "hello.ts").write_bytes(hello().encode())
    (folder / "ops.js").write_bytes(tables(ops).encode())


if __name__ == "__main__":
    main()
