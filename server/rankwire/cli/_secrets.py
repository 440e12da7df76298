"""The root key and the token secret: from the environment, or else from an owner-only file."""

import json
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from ._terminal import CliError

API_KEY = "RANKWIRE_API_KEY"
JWT_SECRET = "RANKWIRE_JWT_SECRET"


def secrets_path() -> Path:
    return Path(os.environ.get("RANKWIRE_SECRETS_FILE") or "rankwire.secrets")


def find_api_key() -> str | None:
    """With none, a command can still read what is public."""
    return find_secret(API_KEY)


def find_secret(name: str) -> str | None:
    if value := os.environ.get(name):
        return value
    path = secrets_path()
    try:
        return str(json.loads(path.read_bytes())[name])
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CliError(f"cannot read {path}: {error.strerror}; set {name} instead") from None
    except (ValueError, LookupError, TypeError):
        raise CliError(
            f"{path} has no {name}; set it, or delete the file for new secrets"
        ) from None


def ensure_secret(name: str) -> str:
    if (value := find_secret(name)) is None:
        _generate(secrets_path())
        return ensure_secret(name)
    return value


def _generate(path: Path) -> None:
    content = {API_KEY: f"rw_{secrets.token_urlsafe(24)}", JWT_SECRET: secrets.token_urlsafe(48)}
    try:
        # A temporary file is owner-only from the start, and a link never replaces another's file.
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=f"{path.name}.") as file:
            file.write(json.dumps(content, indent=2) + "\n")
            file.flush()
            os.fsync(file.fileno())
            with suppress(FileExistsError):
                os.link(file.name, path)
        path.stat()
    except OSError as error:
        raise CliError(
            f"cannot write {path}: {error.strerror}; set {API_KEY} and {JWT_SECRET} instead"
        ) from None
