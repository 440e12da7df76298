"""Output for people. Whatever came from a player or a file stays text."""

import re
import unicodedata

import msgspec

from rankwire.protocol import to_seconds

_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_STEERING = re.compile(f"[\x7f-\x9f\u2028\u2029{''.join(_REORDERING)}]")


class CliError(Exception):
    """Ends the command with this message, which names the cause and the remedy, and status 1."""


def seconds_in(flag: str, duration: str) -> float:
    try:
        return to_seconds(duration)
    except ValueError as error:
        raise CliError(f"{flag}: {error}") from None


def printable(text: str) -> str:
    """`text` with whatever could steer a terminal spelled out as an escape."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if char in _REORDERING or unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp")
        else char
        for char in text
    )


def print_json(answer: object, indent: int = -1) -> None:
    """JSON already escapes the C0 controls; this escapes the rest of what `printable` would."""
    text = msgspec.json.format(msgspec.json.encode(answer), indent=indent).decode()
    print(_STEERING.sub(lambda found: f"\\u{ord(found[0]):04x}", text), flush=True)
