"""Reading the config. Every complaint names its key and says what would do."""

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

from rankwire.protocol import RankwireError, cause_of

from .brackets import BracketHooks
from .contests import BoardSettings, Owner, Policy
from .events import Endpoint, Handler, Webhook, WebhookSettings
from .gateway import KEY_LENGTH_MIN, ApiKey, AuthSettings, NetworkPolicy, ServerSettings
from .hooks import find_hook
from .leagues import LeagueSettings
from .metrics import MetricSettings
from .ratings import PoolRules, PoolSettings, pool_as_source
from .runtime import ROOT, TENANT_LENGTH_MAX, Families, Limits, SettingError, check_name
from .settings import ConfigError, below, parse
from .tournaments import Terms, TournamentSettings

_PATH_LENGTH_MAX = 4096
_KEY_FILE_BYTES_MAX = 4096


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The whole file."""

    hooks: str | None = None
    boards: dict[str, BoardSettings] = {}
    tournaments: dict[str, TournamentSettings] = {}
    leagues: dict[str, LeagueSettings] = {}
    metrics: dict[str, MetricSettings] = {}
    ratings: dict[str, PoolSettings] = {}
    webhooks: list[WebhookSettings] = []
    keys: list[ApiKey] = []
    auth: AuthSettings = AuthSettings()
    limits: Limits = Limits()
    server: ServerSettings = ServerSettings()


@dataclass(frozen=True)
class Config:
    settings: Settings
    policies: dict[str, Policy]  # by table, and for each division by its name
    tournaments: dict[str, Terms]
    pools: dict[str, PoolRules]
    bracket_hooks: BracketHooks
    keys: list[ApiKey]  # with `key_env` and `key_file` resolved
    endpoints: list[Endpoint]
    hooks: object


ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None


def load_config(source: ConfigSource, hooks: object = None) -> Config:
    """From a TOML file, or the same as a dict. With neither, any board, metric or pool will do."""
    if source is None:
        source = {"boards": {"*": {}}, "metrics": {"*": {}}, "ratings": {"*": {}}}
    if isinstance(source, Mapping):
        return _resolve(parse(source, Settings), Path.cwd(), hooks)
    path = Path(source)
    try:
        return _resolve(parse(_read(path), Settings), path.resolve().parent, hooks)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from error.__cause__


def load_settings(path: Path) -> Settings:
    """Just what the file says: no hooks are imported, and no environment is read."""
    try:
        return parse(_read(path), Settings)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def load_access(path: Path | None) -> tuple[Settings, list[ApiKey]]:
    """What a running server reads again. Hooks are left alone."""
    if path is None:
        return load_config(None).settings, []
    settings = load_settings(path)
    try:
        return _resolve_access(settings, path.resolve().parent)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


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
    pools = {table: _resolve_pool(table, settings, hooks) for table in settings.ratings}
    policies = _resolve_boards(settings, hooks)
    tournaments = {name: _resolve_tournament(name, settings) for name in settings.tournaments}
    for table, metric in settings.metrics.items():
        with _blaming(below("metrics", table)):
            metric.check(table, settings.limits)
    settings, keys = _resolve_access(settings, folder)
    with _blaming("hooks"):
        bracket_hooks = BracketHooks.find(hooks)
    endpoints = _resolve_endpoints(settings.webhooks, hooks)
    return Config(settings, policies, tournaments, pools, bracket_hooks, keys, endpoints, hooks)


def _resolve_access(settings: Settings, folder: Path) -> tuple[Settings, list[ApiKey]]:
    """The keys, and the settings with their files taken as relative to `folder`."""
    auth, server = settings.auth, settings.server
    with _blaming("auth"):
        auth.check(settings.limits)
    for number, provider in enumerate(auth.providers):
        with _blaming(f"auth.providers[{number + 1}]"):
            provider.check(auth.providers[:number])
    with _blaming("server"):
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
        keys.append(_resolve_key(key, keys, folder, f"keys[{number}]"))
    return msgspec.structs.replace(settings, server=server), keys


def _resolve_boards(settings: Settings, hooks: object) -> dict[str, Policy]:
    boards, league_of = dict(settings.boards), dict[str, str]()
    for name, league in settings.leagues.items():
        with _blaming(below("leagues", name)):
            check_name("league", name, settings.limits.board_length)
            league.check(settings.limits)
            for division in league.divisions:
                board = settings.boards[_table_for(division, settings, "divisions")]
                if (other := league_of.setdefault(division, name)) != name:
                    raise SettingError(
                        "divisions", f"{division!r} is in {other!r}; a board has one league"
                    )
                if board.season is not None:
                    raise SettingError(
                        "divisions", f"{division!r} has a `season`; the league's is the only one"
                    )
                boards[division] = league.for_division(board)
    pool_of: dict[str, str] = {}
    for name, pool in settings.ratings.items():
        if (shown_on := pool.board) is not None:
            with _blaming(below("ratings", name)):
                if other_owner := league_of.get(shown_on) or pool_of.get(shown_on):
                    raise SettingError("board", f"{shown_on!r} belongs to {other_owner!r} already")
                table = _find_table(shown_on, settings, "board")
                declared = settings.boards[table] if table else None
                boards[shown_on] = pool.for_board(declared, is_its_own=table == shown_on)
                pool_of[shown_on] = name

    policies = {}
    for table, board in boards.items():
        if board.names and league_of.keys() | pool_of.keys() >= set(board.names):
            continue  # each of its members has got a policy of its own
        with _blaming(below("boards", table)):
            in_league, of_pool = league_of.get(table), pool_of.get(table)
            owners = (
                None if in_league is None else Owner("league", in_league),
                None if of_pool is None else pool_as_source(of_pool),
            )
            policies[table] = Policy(table, board, settings.limits, hooks, *owners)
    return policies


def _resolve_pool(table: str, settings: Settings, hooks: object) -> PoolRules:
    with _blaming(below("ratings", table)):
        check_name("pool", table, settings.limits.board_length)
        return PoolRules(table, settings.ratings[table], hooks)


def _resolve_tournament(name: str, settings: Settings) -> Terms:
    with _blaming(below("tournaments", name)):
        check_name("tournament", name, settings.limits.board_length)
        tournament = settings.tournaments[name]
        for pool, each in settings.ratings.items():
            if each.board == tournament.board:
                cause = f"{each.board!r} shows the ratings of {pool!r}, and takes no scores"
                raise SettingError("board", f"{cause}; choose another")
        board = settings.boards[_table_for(tournament.board, settings, "board")]
        terms = tournament.terms(board.public)
        terms.check(settings.limits)
    return terms


def _find_table(board: str, settings: Settings, key: str) -> str | None:
    check_name("board", board, settings.limits.board_length)
    if "*" in board:
        raise SettingError(key, f"there is no board {board!r}; name one, not a family")
    return Families({table: each.names for table, each in settings.boards.items()}).table_for(board)


def _table_for(board: str, settings: Settings, key: str) -> str:
    if (table := _find_table(board, settings, key)) is None:
        raise SettingError(key, f"there is no board {board!r}; declare it in a [boards.NAME] table")
    return table


@contextmanager
def _blaming(table: str) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise ConfigError(f"{table}{'.' if error.key else ''}{error.key}: {error}") from None
    except RankwireError as error:
        raise ConfigError(f"{table}: {error.message}") from None
    except ValueError as error:
        raise ConfigError(f"hooks: {error}") from None


def _resolve_endpoints(webhooks: list[WebhookSettings], hooks: object) -> list[Endpoint]:
    with _blaming("hooks"):
        hook = find_hook(hooks, "on_event", may_be_async=True)
    endpoints: list[Endpoint] = [] if hook is None else [Handler("on_event", hook)]
    for number, settings in enumerate(webhooks, 1):
        with _blaming(f"webhooks[{number}]"):
            webhook = Webhook(settings)
            if webhook.name in (*BracketHooks._fields, *(other.name for other in endpoints)):
                raise SettingError(
                    "name", f"{webhook.name!r} is taken; give each a name of its own"
                )
        endpoints.append(webhook)
    return endpoints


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
    raise ConfigError(
        f"{at} needs either key, or key_env to name an environment variable, or key_file"
    )


def _resolve_key(key: ApiKey, earlier: list[ApiKey], folder: Path, at: str) -> ApiKey:
    secret = _find_secret(key, folder, at)
    if len(secret) < KEY_LENGTH_MIN:
        raise ConfigError(f"{at}: a key needs at least {KEY_LENGTH_MIN} characters; make it random")
    if any(other.key == secret for other in earlier):
        raise ConfigError(f"{at} has the same key as an earlier one; give each its own")
    if key.name == ROOT:
        raise ConfigError(f"{at}.name: {ROOT!r} is the name of RANKWIRE_API_KEY; choose another")
    try:
        check_name("tenant", key.tenant, TENANT_LENGTH_MAX)
        check_name("name", key.name or "", TENANT_LENGTH_MAX, may_be_empty=True)
    except RankwireError as error:
        raise ConfigError(f"{at}: {error.message}") from None
    return msgspec.structs.replace(key, key=secret, key_env=None, key_file=None)
