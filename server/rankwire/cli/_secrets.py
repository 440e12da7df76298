"""The root key and the token secret: from the environment, or else from an owner-only file."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import filelock
import orjson

from ._terminal import CliError

API_KEY = "RANKWIRE_API_KEY"
JWT_SECRET = "RANKWIRE_JWT_SECRET"


def secrets_path() -> Path:
    return Path(os.environ.get("RANKWIRE_SECRETS_FILE") or "rankwire.secrets")


def find_api_key() -> str | None:
    """Return the API key, if there is one. Without it, a command can read only public data."""
    return find_secret(API_KEY)


def find_secret(name: str) -> str | None:
    return os.environ.get(name) or _from_file(name, required=True)


def find_previous(name: str) -> str | None:
    """Return the secret that `name` replaces. It is in the same place, or in the environment."""
    previous = f"{name}_PREVIOUS"
    if os.environ.get(previous) or os.environ.get(name):
        return os.environ.get(previous) or None
    return _from_file(previous, required=False) or None


def _from_file(name: str, required: bool) -> str | None:
    path = secrets_path()
    try:
        content = orjson.loads(path.read_text("utf-8-sig"))
        value = content[name] if required else content.get(name)
        if not isinstance(value, str) and (required or value is not None):
            raise LookupError(name)
        return value
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CliError(f"cannot read {path}: {error.strerror}; set {name} instead") from None
    except ValueError as error:
        raise CliError(f"{path} is not valid JSON: {error}; fix it") from None
    except (LookupError, TypeError, AttributeError):
        raise CliError(
            f"{path} has no {name}; set it, or delete the file for new secrets"
        ) from None


def ensure_secret(name: str) -> str:
    if (value := find_secret(name)) is None:
        _generate(secrets_path())
        return ensure_secret(name)
    return value


def _generate(path: Path) -> None:
    """Create the secrets file. If several servers start at once, only the first one writes it."""
    lock = Path(f"{path}.lock")
    try:
        path.parent.stat()  # or the lock would make a mistyped folder
        with filelock.FileLock(lock):
            if not os.path.lexists(path):
                _write_new_secrets(path)
        path.stat()
    except OSError as error:
        raise CliError(
            f"cannot write {path}: {error.strerror}; set {API_KEY} and {JWT_SECRET} instead"
        ) from None
    with suppress(OSError):  # now that the file exists, it guards nothing
        lock.unlink()


def _write_new_secrets(path: Path) -> None:
    """Only the owner can ever read the file. It gets its name when it is complete."""
    content = {API_KEY: f"rw_{secrets.token_urlsafe(24)}", JWT_SECRET: secrets.token_urlsafe(48)}
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(orjson.dumps(content, option=orjson.OPT_INDENT_2) + b"\n")
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
