"""Checks config data against its structs. Each error names the setting, and says how to fix it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
from msgspec import inspect as kinds

from rankwire.protocol import RankwireError, quote, suggest, to_iso, to_ms, to_seconds

from .runtime import Duration, Moment, SettingError

S = TypeVar("S")

_MAY_BE_ZERO = ("limits.push_interval", "auth.leeway", "server.shutdown_delay", "season.grace")
_MAY_BE_SECRET = ("keys", "webhooks", "server.store")
_TOP_LEVEL = ("hooks",)
_UNDER_SERVER = ("store", "host", "port", "advertise", "origins")


class ConfigError(Exception):
    """The config is wrong, or does not fit the stored data."""


def parse(data: Mapping[str, Any], struct: type[S]) -> S:
    _check(data, kinds.type_info(struct), "")
    try:
        return msgspec.convert(data, struct, dec_hook=_convert)
    except msgspec.ValidationError as error:
        raise ConfigError(str(error)) from None


@contextmanager
def in_table(table: str, name: str | None = None) -> Iterator[None]:
    """Turn an error about a setting into a `ConfigError` that names the setting's table."""
    at = table if name is None else below(table, name)
    try:
        yield
    except SettingError as error:
        raise ConfigError(f"{at}{'.' if error.key else ''}{error.key}: {error}") from None
    except RankwireError as error:
        raise ConfigError(f"{at}: {error.message}") from None
    except ValueError as error:
        raise ConfigError(f"hooks: {error}") from None


def spelled(settings: object) -> Any:
    """Convert settings to the values that a config file would have. `parse` reads them back."""

    def spell(value: object) -> str:
        if isinstance(value, Duration):
            return f"{value.ms}ms" if value.ms % 1000 else f"{value.ms // 1000}s"
        return to_iso(value) if isinstance(value, Moment) else str(value)

    return msgspec.to_builtins(settings, enc_hook=spell)


def _convert(kind: type, value: Any) -> Duration | Moment:
    """Raise `ValueError` if the value is not a duration or a time."""
    if kind is Duration:
        return Duration(to_seconds(value))
    try:
        if not isinstance(value, bool):
            return Moment(to_ms(value))
    except RankwireError:
        pass
    raise ValueError("give a date and time with an offset, such as 2027-01-04T00:00:00Z")


def _check(value: Any, kind: kinds.Type, at: str) -> None:
    """Find the mistakes that msgspec would find, but also name the table and suggest a key."""
    if isinstance(kind, kinds.UnionType):
        options = [option for option in kind.types if not isinstance(option, kinds.NoneType)]
        container = kinds.ListType if isinstance(value, list) else kinds.DictType
        fitting = isinstance(value, list | dict) and [o for o in options if type(o) is container]
        if value is not None:
            _check(value, (fitting or options)[-1], at)  # for `int | float`, float accepts both
    elif isinstance(kind, kinds.StructType):
        fields = {field.name: field.type for field in kind.fields}
        for key, item in _expect(value, Mapping, _table_like(at), at).items():
            if key not in fields:
                raise ConfigError(f"{below(at, key)} is not a setting; {_hint(key, fields, at)}")
            _check(item, fields[key], below(at, key))
        for field in kind.fields:
            if field.required and field.name not in value:
                raise ConfigError(f"{at} needs the setting {field.name}")
    elif isinstance(kind, kinds.DictType):
        for key, item in _expect(value, Mapping, "a table", at).items():
            _check(item, kind.value_type, below(at, key))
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
            if at == "limits.lease" and not 1 <= converted <= 600:
                raise ValueError("it must be from 1s to 10m")
        except ValueError as error:
            raise ConfigError(f"{at}: {error}") from None
    elif isinstance(kind, kinds.BoolType):
        _expect(value, bool, "true or false, without quotes", at)
    elif isinstance(kind, kinds.StrType):
        _expect(value, str, "text in quotes", at)
    elif isinstance(kind, kinds.IntType | kinds.FloatType):
        whole = isinstance(kind, kinds.IntType)
        wanted = "a whole number, without quotes" if whole else "a number, without quotes"
        types = int if whole else (int, float)
        _expect(value, () if isinstance(value, bool) else types, wanted, at)
        if kind.ge is not None and not value >= kind.ge:
            raise ConfigError(f"{at} must be at least {kind.ge}")
        if kind.gt is not None and not value > kind.gt:
            raise ConfigError(f"{at} must be more than {kind.gt}")
        if kind.le is not None and not value <= kind.le:
            raise ConfigError(f"{at} must be at most {kind.le}")


def _expect(value: Any, types: Any, wanted: str, at: str) -> Any:
    if not isinstance(value, types):
        shown = "" if at.startswith(_MAY_BE_SECRET) else f", not {quote(value)}"
        raise ConfigError(f"{at} must be {wanted}{shown}")
    return value


def _table_like(at: str) -> str:
    if at.startswith("boards.") and at.endswith(".season"):
        return 'a table, such as { calendar = "weekly" }'
    return f"a table, such as [{at}]"


def _hint(key: Any, fields: Mapping[str, Any], at: str) -> str:
    if at and key in _TOP_LEVEL:
        return "here, that is: move it above the first [table]"
    if not at and key in _UNDER_SERVER:
        return "it belongs under [server]"
    if at == "auth" and key == "jwks_url":
        return "it belongs in an [[auth.providers]] table, with that provider's issuer and audience"
    return suggest(str(key), fields)


def below(at: str, key: Any) -> str:
    shown = key if re.fullmatch(r"[\w-]+", str(key)) else msgspec.json.encode(str(key)).decode()
    return f"{at}.{shown}" if at else str(shown)
