"""Lists the tables of the config, reads the file, and finds the API keys."""

import codecs
import importlib
import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from rankwire.protocol import cause_of

from .brackets import BracketHooks
from .contests import BoardSettings, Owner, Policy
from .events import Endpoint, Events, WebhookSettings
from .gateway import KEY_LENGTH_MIN, ApiKey, AuthSettings, NetworkPolicy, ServerSettings
from .leagues import Leagues, LeagueSettings
from .metrics import MetricSettings
from .ratings import PoolRules, PoolSettings, pool_as_source
from .runtime import ROOT, TENANT_LENGTH_MAX, Families, Limits, SettingError, check_name
from .settings import ConfigError, in_table, parse
from .tournaments import Tournaments, TournamentSettings, TournamentSpec

# These give data its rules, so a reload changes them on all nodes at once.
SHARED_TABLES = ("boards", "tournaments", "leagues", "metrics", "ratings")

_PATH_LENGTH_MAX = 4096
_KEY_FILE_BYTES_MAX = 4096


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    hooks: str | None = None
    boards: dict[str, BoardSettings] = {}
    tournaments: dict[str, TournamentSettings] = {}
    leagues: dict[str, LeagueSettings] = {}
    metrics: dict[str, MetricSettings] = {}
    ratings: dict[str, PoolSettings] = {}
    webhooks: list[WebhookSettings] = []
    keys: list[ApiKey] = []
    auth: AuthSettings = AuthSettings()
    limits: Limits = msgspec.field(default_factory=Limits)
    server: ServerSettings = ServerSettings()

    def table_of(self, board: str, key: str) -> str | None:
        """Find the `[boards]` table that covers a board. `key` is the setting that names it."""
        check_name("board", board, self.limits.board_length)
        if "*" in board:
            raise SettingError(key, f"there is no board {board!r}; name one, not a family")
        return Families({table: each.names for table, each in self.boards.items()}).table_for(board)

    def board(self, name: str, key: str) -> BoardSettings:
        if (table := self.table_of(name, key)) is None:
            remedy = "declare it in a [boards.NAME] table"
            raise SettingError(key, f"there is no board {name!r}; {remedy}")
        return self.boards[table]


@dataclass(frozen=True)
class Config:
    settings: Settings
    policies: dict[str, Policy]  # by table; a division has an entry under its own name
    tournaments: dict[str, TournamentSpec]
    pools: dict[str, PoolRules]
    bracket_hooks: BracketHooks
    keys: list[ApiKey]  # with `key_env` and `key_file` resolved
    endpoints: list[Endpoint]
    hooks: object
    folder: Path  # of the file

    def snapshot(self) -> "ConfigSnapshot":
        return ConfigSnapshot(msgspec.structs.replace(self.settings, keys=self.keys), self.folder)


@dataclass(frozen=True, repr=False)
class ConfigSnapshot:
    """Lets another process run the same config, whatever the file says by then."""

    settings: Settings
    folder: Path

    def load(self) -> Config:
        return _resolve(self.settings, self.folder, None)


ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None


def load_config(source: ConfigSource, hooks: object = None) -> Config:
    """Load a TOML file or a dict. Without either, every board, metric and pool name is allowed."""
    if source is None:
        source = {"boards": {"*": {}}, "metrics": {"*": {}}, "ratings": {"*": {}}}
    if isinstance(source, Mapping):
        return _resolve(parse(source, Settings), Path.cwd(), hooks)
    with _in_file(path := Path(source)):
        return _resolve(parse(_read(path), Settings), path.resolve().parent, hooks)


def load_settings(path: Path) -> Settings:
    """Read only the file. No hooks are imported, and no environment variable is read."""
    with _in_file(path):
        return parse(_read(path), Settings)


@contextmanager
def _in_file(path: Path) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from error.__cause__


def _read(path: Path) -> dict[str, Any]:
    try:
        data = path.read_bytes()
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except FileNotFoundError:
        raise ConfigError("there is no such file; `rankwire init` writes one") from None
    except OSError as error:
        raise ConfigError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    try:
        return tomllib.loads(re.sub("\r\n?", "\n", text))
    except (ValueError, RecursionError) as error:
        hint = 'text takes straight quotes, as in order = "asc", and so does a name with * or .'
        if invisible := re.search("[\xa0\u2000-\u200b\u202f\u3000]", text):
            hint = f"the file holds {invisible[0]!a}, which only looks like a space; retype it"
        raise ConfigError(f"this is not valid TOML: {cause_of(error)}; {hint}") from None


def _resolve(settings: Settings, folder: Path, hooks: object) -> Config:
    if hooks is None and settings.hooks is not None:
        hooks = _import_hooks(settings.hooks, folder)
    limits, pools = settings.limits, {}
    for table, pool in settings.ratings.items():
        with in_table("ratings", table):
            check_name("pool", table, limits.board_length)
            pools[table] = PoolRules(table, pool, hooks)
    policies = _resolve_boards(settings, hooks)
    pool_of = {pool.board: name for name, pool in settings.ratings.items() if pool.board}
    tournaments = Tournaments.resolve(settings.tournaments, settings.board, pool_of, limits)
    for table, metric in settings.metrics.items():
        with in_table("metrics", table):
            metric.check(table, limits)
    settings, keys = _resolve_access(settings, folder)
    with in_table("hooks"):
        bracket_hooks = BracketHooks.find(hooks)
    endpoints = Events.resolve(settings.webhooks, hooks, reserved_names=BracketHooks._fields)
    return Config(
        settings, policies, tournaments, pools, bracket_hooks, keys, endpoints, hooks, folder
    )


def _resolve_access(settings: Settings, folder: Path) -> tuple[Settings, list[ApiKey]]:
    """Check the access settings, and find the keys. File names are relative to `folder`."""
    auth, server = settings.auth, settings.server
    with in_table("auth"):
        auth.check(settings.limits)
    for number, provider in enumerate(auth.providers):
        with in_table(f"auth.providers[{number + 1}]"):
            provider.check(auth.providers[:number])
    with in_table("server"):
        NetworkPolicy(server)
        if server.tls_key is not None and server.tls_cert is None:
            raise SettingError("tls_key", "it needs tls_cert, the certificate that goes with it")
        files = {"tls_cert": server.tls_cert, "tls_key": server.tls_key}
        for setting, name in files.items():
            if name is not None:
                check_name(setting, name, _PATH_LENGTH_MAX)
                server = msgspec.structs.replace(server, **{setting: str(folder / name)})
    keys: list[ApiKey] = []
    for number, key in enumerate(settings.keys, 1):
        with in_table(at := f"keys[{number}]"):
            keys.append(_resolve_key(key, keys, folder, at))
    return msgspec.structs.replace(settings, server=server), keys


def _resolve_boards(settings: Settings, hooks: object) -> dict[str, Policy]:
    divisions, league_of = Leagues.resolve(settings.leagues, settings.board, settings.limits)
    boards, pool_of = settings.boards | divisions, dict[str, str]()
    for name, pool in settings.ratings.items():
        if (shown_on := pool.board) is not None:
            with in_table("ratings", name):
                if other_owner := league_of.get(shown_on) or pool_of.get(shown_on):
                    raise SettingError("board", f"{shown_on!r} belongs to {other_owner!r} already")
                table = settings.table_of(shown_on, "board")
                declared = settings.boards[table] if table else None
                boards[shown_on] = pool.for_board(declared, is_its_own=table == shown_on)
                pool_of[shown_on] = name

    policies = {}
    for table, board in boards.items():
        if board.names and league_of.keys() | pool_of.keys() >= set(board.names):
            continue  # every board of this family already has its own policy
        with in_table("boards", table):
            in_league, of_pool = league_of.get(table), pool_of.get(table)
            owners = (
                None if in_league is None else Owner("league", in_league),
                None if of_pool is None else pool_as_source(of_pool),
            )
            policies[table] = Policy(table, board, settings.limits, hooks, *owners)
    return policies


def _import_hooks(module: str, folder: Path) -> object:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(module.removesuffix(".py"))
    except Exception as error:
        raise ConfigError(
            f"hooks: importing {module!r} failed with {error!r}; "
            "name an installed module, or a .py file beside the config"
        ) from error


def _find_secret(key: ApiKey, folder: Path, at: str) -> str:
    match key.key, key.key_env, key.key_file:
        case str(secret), None, None:
            return secret
        case None, str(variable), None:
            if (found := os.environ.get(variable)) is None:
                raise ConfigError(f"{at}.key_env: the environment has no {variable}; set it")
            return found
        case None, None, str(name):
            try:
                with (folder / name).open(encoding="utf-8-sig") as file:
                    return file.read(_KEY_FILE_BYTES_MAX).strip()
            except (OSError, ValueError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                raise ConfigError(
                    f"{at}.key_file: cannot read {name!r}: {cause}; name a file with just the key"
                ) from None
    choices = "either key, or key_env to name an environment variable, or key_file"
    raise ConfigError(f"{at} needs {choices}")


def _resolve_key(key: ApiKey, earlier: list[ApiKey], folder: Path, at: str) -> ApiKey:
    secret = _find_secret(key, folder, at)
    if len(secret) < KEY_LENGTH_MIN:
        raise ConfigError(f"{at}: a key needs at least {KEY_LENGTH_MIN} characters; make it random")
    if any(other.key == secret for other in earlier):
        raise ConfigError(f"{at} has the same key as an earlier one; give each its own")
    if key.name == ROOT:
        raise ConfigError(f"{at}.name: {ROOT!r} is the name of RANKWIRE_API_KEY; choose another")
    check_name("tenant", key.tenant, TENANT_LENGTH_MAX)
    check_name("name", key.name or "", TENANT_LENGTH_MAX, may_be_empty=True)
    return msgspec.structs.replace(key, key=secret, key_env=None, key_file=None)
