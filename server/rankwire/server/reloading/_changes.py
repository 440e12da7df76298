"""Compares two configs. Only names and digests leave this module, so no secret is ever shown."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as replace_field
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from msgspec import json
from msgspec.structs import replace

from rankwire.protocol import ConfigChange

from ..config import SHARED_TABLES, Config, Settings
from ..gateway import AccessConfig, Secrets, access_config
from ..hooks import NO_HOOK
from ..settings import ConfigError, below, spelled

ConfigReader = Callable[[object], tuple[Config, Secrets]]  # gets the hooks that are in use

_FIXED_IN_SERVER = ("store", "durability", "host", "port", "workers", "advertise", "log_format")
_COMPARED = (*SHARED_TABLES, "webhooks", "keys", "auth", "limits")  # between nodes


@dataclass(frozen=True, repr=False)
class Loaded:
    """Holds a config with its secrets and its certificate, as they were read at one time."""

    config: Config
    secrets: Secrets
    access: AccessConfig
    outline: dict[str, dict[str, Any]]  # by kind of table, the values by the name that is shown
    hooks_code: bytes | None

    @classmethod
    def of(cls, config: Config, secrets: Secrets) -> Self:
        access = access_config(config.settings.server, config.settings.auth, config.keys, secrets)
        code = _contents(getattr(config.hooks, "__file__", None))
        return cls(config, secrets, access, _outline(config, secrets), code)

    def read_again(self, read: ConfigReader) -> tuple[Self, list[str]]:
        """Return the config to run, and the changed settings that need a restart."""
        running = self.config
        try:
            config, secrets = read({} if running.hooks is None else running.hooks)
        except ConfigError as error:
            if NO_HOOK not in str(error):
                raise
            raise ConfigError(f"{error}. A hook that is new needs a restart") from None
        old, new = running.settings, config.settings
        if _declares_any(old) and not _declares_any(new):
            raise ConfigError(
                "the file declares no board, metric or pool, as if it were still being written; "
                "reload when it is whole, or restart the server to serve none"
            )
        fixed = [key for key in _FIXED_IN_SERVER if _differ(old.server, new.server, key)]
        if (old.server.tls_cert is None) != (new.server.tls_cert is None):
            fixed += [k for k in ("tls_cert", "tls_key") if _differ(old.server, new.server, k)]
        kept = replace(
            new,
            hooks=old.hooks,
            limits=replace(new.limits, lease=old.limits.lease),
            server=replace(new.server, **{key: getattr(old.server, key) for key in fixed}),
        )
        loaded = self.of(replace_field(config, settings=kept, hooks=running.hooks), secrets)
        stale = [f"server.{key}" for key in fixed]
        stale += ["limits.lease"] * (old.limits.lease != new.limits.lease)
        stale += ["hooks"] * (old.hooks != new.hooks or self.hooks_code != loaded.hooks_code)
        return replace_field(loaded, hooks_code=self.hooks_code), stale

    def changes_to(self, new: Self) -> list[ConfigChange]:
        return [
            change
            for kind, before in self.outline.items()
            for change in _changes(before, new.outline[kind])
        ]

    def digests(self) -> dict[str, bytes]:
        """Return a digest of each kind of table that nodes compare."""
        return {kind: sha256(_encode(self.outline[kind])).digest() for kind in _COMPARED}


def describe(change: ConfigChange) -> str:
    keys = f" ({', '.join(change.keys)})" if change.keys else ""
    return f"{change.change} {change.setting}{keys}"


def _declares_any(settings: Settings) -> bool:
    return any(getattr(settings, table) for table in SHARED_TABLES)


def _differ(old: object, new: object, key: str) -> bool:
    return bool(getattr(old, key) != getattr(new, key))


def _outline(config: Config, secrets: Secrets) -> dict[str, dict[str, Any]]:
    settings, server = spelled(config.settings), config.settings.server
    outline = {
        kind: {below(kind, name): value for name, value in settings[kind].items()}
        for kind in (*SHARED_TABLES, "auth", "limits", "server")
    }
    outline["webhooks"] = _by_name("webhooks", settings["webhooks"])
    outline["keys"] = _by_name("keys", spelled(config.keys))
    outline["files"] = {
        "RANKWIRE_API_KEY": secrets.api_key,
        "RANKWIRE_API_KEY_PREVIOUS": secrets.previous_api_key,
        "RANKWIRE_JWT_SECRET": secrets.jwt_secret,
        "RANKWIRE_JWT_SECRET_PREVIOUS": secrets.previous_jwt_secret,
        "the certificate": _contents(server.tls_cert),
    }
    return outline


def _by_name(kind: str, tables: list[dict[str, Any]]) -> dict[str, Any]:
    """A table goes by its number if it has no name of its own. A URL may hold a secret."""
    named: dict[str, Any] = {}
    for number, table in enumerate(tables, 1):
        name = table["name"] and below(kind, table["name"])
        named[name if name and name not in named else f"{kind}[{number}]"] = table
    return named


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[ConfigChange]:
    for setting in {**old, **new}:
        before, after = old.get(setting), new.get(setting)
        if _encode(before) == _encode(after):
            continue
        if before is None or after is None:
            yield ConfigChange(setting, "added" if before is None else "removed", [])
        else:
            keys = after if isinstance(after, dict) else ()
            changed = [key for key in keys if _encode(before[key]) != _encode(after[key])]
            yield ConfigChange(setting, "changed", changed)


def _encode(value: object) -> bytes:
    return json.encode(value, order="sorted")


def _contents(path: str | None) -> bytes | None:
    with suppress(OSError):
        return None if path is None else Path(path).read_bytes()
    return None
