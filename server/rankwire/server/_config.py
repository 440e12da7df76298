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
from typing import Annotated, Any

import msgspec
from msgspec import inspect as kinds

from rankwire.protocol._errors import RankwireError, quote, suggest
from rankwire.protocol._time import to_ms, to_seconds

from ._hooks import find_hook
from .boards._policy import Policy
from .boards._settings import BoardSettings
from .events import Endpoint, Handler, Webhook, WebhookSettings
from .gateway import KEY_LENGTH_MIN, ApiKey, AuthSettings
from .metrics._settings import MetricSettings
from .runtime import ROOT, TENANT_LENGTH_MAX, Duration, Limits, Moment, SettingError, check_name

_MAY_BE_ZERO = ("limits.push_interval", "auth.leeway", ".season.grace")


class ConfigError(Exception):
    """The config is wrong, or does not fit the stored data."""


class ServerSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[server]` table: defaults for the flags of `rankwire serve`."""

    store: str = "sqlite:///rankwire.db"
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 7400


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The whole file."""

    hooks: str | None = None
    boards: dict[str, BoardSettings] = {}
    metrics: dict[str, MetricSettings] = {}
    webhooks: list[WebhookSettings] = []
    keys: list[ApiKey] = []
    auth: AuthSettings = AuthSettings()
    limits: Limits = Limits()
    server: ServerSettings = ServerSettings()


@dataclass(frozen=True)
class Config:
    settings: Settings
    policies: dict[str, Policy]
    keys: list[ApiKey]  # with `key_env` resolved
    endpoints: list[Endpoint]


ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None


def load_config(source: ConfigSource, hooks: object = None) -> Config:
    """From a TOML file, or the same as a dict. With neither, any board or metric will do."""
    if source is None:
        source = {"boards": {"*": {}}, "metrics": {"*": {}}}
    if isinstance(source, Mapping):
        return _resolve(_parse(source), Path.cwd(), hooks)
    path = Path(source)
    try:
        return _resolve(_parse(_read(path)), path.resolve().parent, hooks)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from error.__cause__


def load_settings(path: Path) -> Settings:
    """Just what the file says: no hooks are imported, and no environment is read."""
    try:
        return _parse(_read(path))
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
        raise ConfigError(f"this is not valid TOML: {error}; {hint}") from None


def _parse(data: Mapping[str, Any]) -> Settings:
    _check(data, kinds.type_info(Settings), "")
    try:
        return msgspec.convert(data, Settings, dec_hook=_convert)
    except msgspec.ValidationError as error:
        raise ConfigError(str(error)) from None


def _convert(kind: type, value: Any) -> Duration | Moment:
    """Raises `ValueError`."""
    if kind is Duration:
        return Duration(to_seconds(value))
    try:
        if not isinstance(value, bool):
            return Moment(to_ms(value))
    except RankwireError:
        pass
    raise ValueError("give a date and time with an offset, such as 2027-01-04T00:00:00Z")


def _check(value: Any, kind: kinds.Type, at: str) -> None:
    """msgspec would find the same mistakes, but could neither name a board nor suggest a key."""
    if isinstance(kind, kinds.UnionType):
        options = [option for option in kind.types if not isinstance(option, kinds.NoneType)]
        if value is not None:
            _check(value, options[-1], at)  # of `int | float`, the one that takes both
    elif isinstance(kind, kinds.StructType):
        fields = {field.name: field.type for field in kind.fields}
        for key, item in _expect(value, Mapping, _table_like(at), at).items():
            if key not in fields:
                raise ConfigError(f"{_below(at, key)} is not a setting; {_hint(key, fields, at)}")
            _check(item, fields[key], _below(at, key))
        if lacking := [
            each.name for each in kind.fields if each.required and each.name not in value
        ]:
            raise ConfigError(f"{at} needs the setting {lacking[0]}")
    elif isinstance(kind, kinds.DictType):
        for key, item in _expect(value, Mapping, "a table", at).items():
            _check(item, kind.value_type, _below(at, key))
    elif isinstance(kind, kinds.ListType):
        tables = isinstance(kind.item_type, kinds.StructType)
        wanted = f"written as [[{at}]] tables" if tables else 'a list, such as ["a", "b"]'
        for number, item in enumerate(_expect(value, list, wanted, at), 1):
            _check(item, kind.item_type, f"{at}[{number}]")
    elif isinstance(kind, kinds.LiteralType):
        if value not in kind.values:
            choices = [str(choice) for choice in kind.values]
            raise ConfigError(f"{at} cannot be {quote(value)}; {suggest(str(value), choices)}")
    else:
        _check_scalar(value, kind, at)


def _check_scalar(value: Any, kind: kinds.Type, at: str) -> None:
    if isinstance(kind, kinds.CustomType):
        try:
            converted = _convert(kind.cls, value)
            if kind.cls is Duration and converted < 0.001 and not at.endswith(_MAY_BE_ZERO):
                raise ValueError("it must be at least 1ms")
        except ValueError as error:
            raise ConfigError(f"{at}: {error}") from None
    elif isinstance(kind, kinds.BoolType):
        _expect(value, bool, "true or false, without quotes", at)
    elif isinstance(kind, kinds.StrType):
        _expect(value, str, "text in quotes", at)
    elif isinstance(kind, kinds.IntType | kinds.FloatType):
        whole = isinstance(kind, kinds.IntType)
        wanted = "a whole number, without quotes" if whole else "a number, without quotes"
        _expect(
            value, () if isinstance(value, bool) else int if whole else (int, float), wanted, at
        )
        if kind.ge is not None and not value >= kind.ge:
            raise ConfigError(f"{at} must be at least {kind.ge}")
        if kind.gt is not None and not value > kind.gt:
            raise ConfigError(f"{at} must be more than {kind.gt}")
        if kind.le is not None and not value <= kind.le:
            raise ConfigError(f"{at} must be at most {kind.le}")


def _expect(value: Any, types: Any, wanted: str, at: str) -> Any:
    if not isinstance(value, types):
        shown = "" if at.startswith(("keys", "webhooks")) else f", not {quote(value)}"
        raise ConfigError(f"{at} must be {wanted}{shown}")
    return value


def _table_like(at: str) -> str:
    if at.startswith("boards.") and at.endswith(".season"):
        return 'a table, such as { calendar = "weekly" }'
    return f"a table, such as [{at}]"


def _hint(key: Any, fields: Mapping[str, Any], at: str) -> str:
    if at and key in Settings.__struct_fields__:
        return "here, that is: move it above the first [table]"
    if not at and key in ServerSettings.__struct_fields__:
        return "it belongs under [server]"
    return suggest(str(key), fields)


def _below(at: str, key: Any) -> str:
    shown = key if re.fullmatch(r"[\w-]+", str(key)) else msgspec.json.encode(str(key)).decode()
    return f"{at}.{shown}" if at else str(shown)


def _resolve(settings: Settings, folder: Path, hooks: object) -> Config:
    if hooks is None and settings.hooks is not None:
        hooks = _import_hooks(settings.hooks, folder)
    policies = {}
    for table, board in settings.boards.items():
        with _blaming(_below("boards", table)):
            policies[table] = Policy(table, board, settings.limits, hooks)
    for table, metric in settings.metrics.items():
        with _blaming(_below("metrics", table)):
            metric.check(table, settings.limits)
    keys: list[ApiKey] = []
    for number, key in enumerate(settings.keys, 1):
        keys.append(_resolve_key(key, keys, f"keys[{number}]"))
    return Config(settings, policies, keys, _resolve_endpoints(settings.webhooks, hooks))


@contextmanager
def _blaming(table: str) -> Iterator[None]:
    try:
        yield
    except SettingError as error:
        raise ConfigError(f"{table}{'.' if error.key else ''}{error.key}: {error}") from None
    except ValueError as error:
        raise ConfigError(f"hooks: {error}") from None


def _resolve_endpoints(webhooks: list[WebhookSettings], hooks: object) -> list[Endpoint]:
    with _blaming("hooks"):
        hook = find_hook(hooks, "on_event", may_be_async=True)
    endpoints: list[Endpoint] = [] if hook is None else [Handler(hook)]
    for number, settings in enumerate(webhooks, 1):
        with _blaming(f"webhooks[{number}]"):
            webhook = Webhook(settings)
            if any(other.name == webhook.name for other in endpoints):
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


def _resolve_key(key: ApiKey, earlier: list[ApiKey], at: str) -> ApiKey:
    if (key.key is None) == (key.key_env is None):
        raise ConfigError(f"{at} needs either key, or key_env to name an environment variable")
    secret = key.key if key.key_env is None else os.environ.get(key.key_env)
    if secret is None:
        raise ConfigError(f"{at}.key_env: the environment has no {key.key_env}; set it")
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
    return msgspec.structs.replace(key, key=secret)
