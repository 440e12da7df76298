"""Commands, their flags, and the environment that they read."""

import os
import re
from enum import Enum
from pathlib import Path
from typing import get_type_hints
from unittest.mock import patch

import typer

import rankwire.cli
from rankwire.cli._secrets import API_KEY, JWT_SECRET, find_previous

from .python import alternatives


def facts():
    group = typer.main.get_command(rankwire.cli.build_app())
    yield from _command("command rankwire", group)
    for name, command in group.commands.items():
        yield from _command(f"command {name}", command)
    for source in Path(rankwire.cli.__file__).parent.rglob("*.py"):
        for name in re.findall(r'"(RANKWIRE_[A-Z_]+)"', source.read_text("utf-8")):
            yield f"environment {name}", "is read"
    for name in (API_KEY, JWT_SECRET):
        with patch.dict(os.environ, {name: "new", f"{name}_PREVIOUS": "old"}):
            if find_previous(name) == "old":
                yield f"environment {name}_PREVIOUS", "is read"


def _command(command_subject, command):
    yield command_subject, "exists"
    hints, position = get_type_hints(command.callback), 0
    for each in command.params:
        if each.param_type_name == "argument":
            names = [f"#{(position := position + 1)}"]
        else:
            names = [] if each.hidden else each.opts + each.secondary_opts
        for name in names:
            subject = f"{command_subject} {name}"
            default = each.default.value if isinstance(each.default, Enum) else each.default
            yield subject, "required" if each.required else f"default {default}"
            yield from ((subject, f"takes {kind}") for kind in _kinds(hints[each.name]))
            if each.envvar:
                yield subject, f"defaults to ${each.envvar}"


def _kinds(hint):
    for each in getattr(hint, "__args__", [hint]):
        if isinstance(each, type) and issubclass(each, Enum):
            return [repr(choice.value) for choice in each]
    return [kind for kind in alternatives(hint) if kind != "None"]
