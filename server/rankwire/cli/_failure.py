"""Prints the error message when a command fails."""

from rankwire.protocol import RankwireError
from rankwire.server import ConfigError, StoreError

from ._consoles import err
from ._secrets import API_KEY, find_api_key
from ._terminal import CliError, printable


def explain(error: Exception) -> bool:
    """Print an expected error. Return False for a bug, which needs its traceback."""
    if not isinstance(error, CliError | ConfigError | StoreError | RankwireError):
        return False
    lines = f"error: {error}{_hint(error)}".split("\n")
    err.print("\n".join(map(printable, lines)), style="red")
    return True


def _hint(error: Exception) -> str:
    if isinstance(error, RankwireError) and (
        error.code == "unauthenticated" or (error.code == "forbidden" and find_api_key() is None)
    ):
        return f"\nRun this in the server's folder, where its secrets are, or set {API_KEY}."
    return ""
