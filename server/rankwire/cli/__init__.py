"""The `rankwire` command. Its flags are public; this package is not."""

import gc
import io
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

# Each is a function in a module of this package. Only the one that is asked for is imported.
_COMMANDS = {
    "serve": ("._serve", "serve"),
    "demo": ("._demo", "demo"),
    "init": ("._setup", "init"),
    "check": ("._setup", "check"),
    "reload": ("._remote", "reload"),
    "token": ("._setup", "token"),
    "top": ("._top", "top"),
    "call": ("._remote", "call"),
    "import": ("._transfer", "import_file"),
    "export": ("._transfer", "export"),
    "backup": ("._backup", "backup"),
    "restore": ("._backup", "restore"),
    "loadtest": ("._loadtest", "loadtest"),
}


def build_app(commands: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in commands:
        module, function = _COMMANDS[name]
        app.command(name)(getattr(import_module(module, __name__), function))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rankwire {version('rankwire')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A self-hosted realtime leaderboard server."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not crash an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.disable()  # imports make many objects and no garbage; collecting is a fifth of their time
    try:
        app = build_app(_COMMANDS.keys() & sys.argv[1:2] or _COMMANDS)
        gc.freeze()
        gc.enable()
        app(prog_name="rankwire")
    except KeyboardInterrupt:  # during the imports; later, typer does the same
        sys.exit(130)
    except BrokenPipeError:  # piped into `head`; the last flush must not complain either
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        from ._failure import explain

        if not explain(error):
            raise
        sys.exit(1)
