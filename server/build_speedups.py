"""Builds the optional C extension, for a wheel or for an editable install."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension
from setuptools.command.build_ext import build_ext

PACKAGE = "rankwire/server/ranking"
SOURCES = Path(__file__).parent / PACKAGE / "speedups"


def compile_speedups(folder: Path, *flags: str) -> Path | None:
    """Return the extension's file, in a folder below `folder`, or None if the build fails."""
    name = f"{PACKAGE}/_speedups".replace("/", ".")
    sources = sorted(map(str, SOURCES.glob("*.c")))
    extension = Extension(
        name, sources, extra_compile_args=[*flags], extra_link_args=[*flags], optional=True
    )
    command = build_ext(Distribution({"ext_modules": [extension]}))
    command.build_lib = command.build_temp = str(folder)
    command.ensure_finalized()
    command.run()
    built = Path(command.get_ext_fullpath(name))
    return built if built.exists() else None


class BuildSpeedups(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = Path(tempfile.mkdtemp())
        built = compile_speedups(self._folder)
        if built is None:
            print("The C extension was not built, so ranking will run in Python.", file=sys.stderr)
        elif version == "editable":
            # A running server has the old file mapped, so it must not be overwritten in place.
            (SOURCES.parent / built.name).unlink(missing_ok=True)
            shutil.copy(built, SOURCES.parent)
        else:
            build_data["force_include"][str(built)] = f"{PACKAGE}/{built.name}"
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._folder)
