"""Safe output. Text from a player or a file must not be able to control the terminal."""

import codecs
import json
import re
import sys
import unicodedata

import msgspec
import orjson

from rankwire.protocol import to_seconds

_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_STEERING = re.compile(f"[\x7f-\x9f\u2028\u2029{''.join(_REORDERING)}]")
_NOT_ASCII = re.compile("[^\x00-\x7e]")


class CliError(Exception):
    """Ends the command with this message, which names the cause and the remedy, and status 1."""


def seconds_in(flag: str, duration: str) -> float:
    try:
        return to_seconds(duration)
    except ValueError as error:
        raise CliError(f"{flag}: {error}") from None


def printable(text: str) -> str:
    """Return `text` with its control characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if char in _REORDERING or unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp")
        else char
        for char in text
    )


def print_json(answer: object, *, indented: bool = False) -> None:
    """Print JSON, escaping each character that `printable` would escape, or the output lacks."""
    option = orjson.OPT_INDENT_2 if indented else None
    text = orjson.dumps(msgspec.to_builtins(answer), option=option).decode()
    escaped = _STEERING if codecs.lookup(sys.stdout.encoding).name == "utf-8" else _NOT_ASCII
    print(escaped.sub(lambda found: json.dumps(found[0])[1:-1], text), flush=True)
