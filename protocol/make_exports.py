"""Writes the parts of `rankwire.protocol` that repeat what its modules define. `make docs` runs it.

These are `__init__.py` and the class `Methods`. Type checkers must find both in the source, so
they cannot be built at run time. This script parses the modules and does not import them, so it
also works while the generated parts are out of date.
"""

import ast
import keyword
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

PACKAGE = Path(__file__).parent / "rankwire/protocol"
HEAD = '''\
"""Requests, answers, errors and codecs: what the server and its clients have in common.

Programs may rely only on the names that the manual shows. See docs/compatibility.md.
"""

# `make docs` generates this file. It exports each name of a module that has no leading underscore.
# ruff: noqa: I001, RUF022
# fmt: off
'''
METHODS_MARK = "    # `make docs` generates the rest of this file.\n"


def public_names(module: ast.Module) -> Iterator[str]:
    for node in module.body:
        match node:
            case ast.Assign(value=ast.Call(func=ast.Name("TypeVar" | "ParamSpec"))):
                continue
            case (
                ast.ClassDef(name=name)
                | ast.FunctionDef(name=name)
                | ast.Assign(targets=[ast.Name(name)])
                | ast.AnnAssign(target=ast.Name(name))
            ) if not name.startswith("_"):
                yield name


def method_lines(module: ast.Module, module_name: str) -> Iterator[str]:
    """One line for each op. The client itself sends the `Control` ops, so they have no method."""
    for node in module.body:
        if isinstance(node, ast.ClassDef):
            tags = [ast.literal_eval(each.value) for each in node.keywords if each.arg == "tag"]
            if tags and not ast.unparse(node.bases[0]).startswith("Control["):
                name = tags[0].replace(".", "_") + "_" * keyword.iskeyword(tags[0])
                yield f"    {name} = _Method({module_name}.{node.name})\n"


def wrapped(items: Iterable[str]) -> str:
    text = textwrap.fill(", ".join(items) + ",", 96)
    return f"\n{textwrap.indent(text, '    ')}\n"


def generate() -> dict[Path, str]:
    """Return the text that each generated file should have."""
    imports, methods = "", ""
    module_of: dict[str, str] = {}
    for path in sorted(PACKAGE.glob("_[a-z]*.py")):
        module = ast.parse(path.read_text("utf-8"))
        names = sorted(public_names(module))
        for name in names:
            if module_of.setdefault(name, path.name) != path.name:
                raise SystemExit(f"{path.name} and {module_of[name]} both define {name}")
        imports += f"from .{path.stem} import ({wrapped(names)})\n"
        methods += "".join(method_lines(module, path.stem))
    exports = wrapped(f'"{name}"' for name in sorted(module_of))
    by_hand, _ = (PACKAGE / "_methods.py").read_text("utf-8").split(METHODS_MARK)
    return {
        PACKAGE / "__init__.py": f"{HEAD}{imports}\n__all__ = [{exports}]\n",
        PACKAGE / "_methods.py": by_hand + METHODS_MARK + methods,
    }


if __name__ == "__main__":
    for file, source in generate().items():
        file.write_bytes(source.encode())
