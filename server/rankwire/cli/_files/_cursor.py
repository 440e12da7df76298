"""Steps through one JSON document of any size. The `json` module decodes each value.

ijson does this too, but it gives no line numbers, refuses the NaN that Python writes, changes half
of a surrogate pair into `?`, and crashes the process on a very long integer.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from .._terminal import CliError

_CHUNK_LENGTH = 2**16
_VALUE_LENGTH_MAX = 2**24
_SPACE = re.compile(r"\s*")
_decode_at = json.JSONDecoder().raw_decode


class Cursor:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at = file, "", 0
        self._line, self._counted_to = 1, 0

    def line(self) -> int:
        self._line += self._text.count("\n", self._counted_to, self._at)
        self._counted_to = self._at
        return self._line

    def peek(self) -> str:
        """Move to the next character that is not a space, and return it; "" at the end."""
        while space := _SPACE.match(self._text, self._at):
            self._at = space.end()
            # With a chunk in hand, no number is cut in two.
            if len(self._text) - self._at >= _CHUNK_LENGTH or not self._read(_CHUNK_LENGTH):
                break
        return self._text[self._at : self._at + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, self._at = _decode_at(self._text, self._at)
                return value
            except (ValueError, RecursionError) as error:
                held = len(self._text) - self._at
                if held > _VALUE_LENGTH_MAX or not self._read(held):
                    self._at = getattr(error, "pos", self._at)
                    raise CliError(f"line {self.line()}: {explain(error)}") from None

    def children(self) -> Iterator[str | None]:
        """Yield each key of an object, or None for each item. The caller must read the value."""
        closer = "]" if self.take("[", "{") == "[" else "}"
        separator = self.take(closer) if self.peek() == closer else ","
        while separator == ",":
            key = None
            if closer == "}":
                key = self.value() if self.peek() == '"' else self.take('"')
                self.take(":")
            self.peek()
            yield key
            separator = self.take(",", closer)

    def take(self, *expected: str) -> str:
        if (found := self.peek()) not in expected:
            cause = f"Expecting {' or '.join(each or 'the end' for each in expected)}"
            error = json.JSONDecodeError(cause, self._text, self._at)
            raise CliError(f"line {self.line()}: {explain(error)}")
        self._at += len(found)
        return found

    def _read(self, length: int) -> bool:
        if more := self._file.read(length):
            self.line()
            self._text, self._at, self._counted_to = self._text[self._at :] + more, 0, 0
        return bool(more)


def explain(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "a value is too long or too deeply nested to read"
    near = error.doc[error.pos : error.pos + 20].partition("\n")[0]
    return (
        f"this is not valid JSON ({error.msg}: {near!r}); "
        "look for a stray comma, a comment or an unclosed quote or bracket"
    )
