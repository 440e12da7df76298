"""Reads JSON and JSON Lines, and keeps the line on which each record starts.

This uses the standard parser. orjson would silently round an integer of more than 64 bits, such as
a long player id, and it cannot say where a value starts.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from rankwire.protocol import quote

from .._terminal import CliError
from ._table import EXPORT_COLUMNS, Faults, Place, Table, matches

_LOOKS_LIKE_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\]])')
_PUNCTUATION = re.compile(r"[\s,:]*")
_UNREADABLE = (ValueError, RecursionError)

_decode_at = json.JSONDecoder().raw_decode


def looks_like_json(text: str) -> bool:
    return bool(_LOOKS_LIKE_JSON.match(text))


def read_json(text: str, wanted: Sequence[str]) -> Table:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    faults = Faults()
    records: dict[Place, dict[str, Any]] = {}
    for place, value in _values(text, wanted or EXPORT_COLUMNS, faults):
        if isinstance(value, dict):
            records[place] = value
        else:
            faults.add(place, f'{quote(value)} is not an object such as {{"player": "ada"}}')
    header = list({key: None for record in records.values() for key in record})
    rows: list[Sequence[Any]] = [tuple(map(record.get, header)) for record in records.values()]
    return Table(header, rows=rows, places=list(records), faults=faults)


def _values(text: str, wanted: Sequence[str], faults: Faults) -> Iterator[tuple[Place, Any]]:
    try:
        document = json.loads(text)
    except _UNREADABLE as error:
        if _is_json_lines(text):
            return _lines(text, faults)
        line = f"line {error.lineno}" if isinstance(error, json.JSONDecodeError) else "the file"
        raise CliError(f"{line}: {_explain(error)}") from None

    start = len(text) - len(text.lstrip())
    if isinstance(document, list):
        return _items(text, start)
    if isinstance(document, dict) and (key := _key_of_rows(document, wanted)) is not None:
        members = list(_children(text, start))  # keys and values in turn
        starts = {name: at for (_, name), (at, _) in zip(members[::2], members[1::2], strict=True)}
        return _items(text, starts[key])
    return iter([(Place(1 + text.count("\n", 0, start)), document)])


def _is_json_lines(text: str) -> bool:
    """Whether either of the first two lines is a whole object, and not an item of an array."""
    first_two = [line.rstrip() for line in re.split(r"\n\s*\n|\n", text.lstrip(), maxsplit=2)[:2]]
    whole = any(line.startswith("{") and line.endswith("}") for line in first_two)
    return whole and not first_two[0].endswith("[")


def _lines(text: str, faults: Faults) -> Iterator[tuple[Place, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield Place(number), json.loads(line)
            except _UNREADABLE as error:
                faults.add(Place(number), _explain(error))


def _key_of_rows(document: dict[str, Any], wanted: Sequence[str]) -> str | None:
    """The member that holds the rows; None if the object is itself the only row."""
    fits = {
        key: matches(value[0], wanted) if value else 0
        for key, value in document.items()
        if isinstance(value, list) and all(isinstance(item, dict) for item in value)
    }
    if not fits or matches(document, wanted) > max(fits.values()):
        return None
    best = [key for key, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        raise CliError(
            f"the rows could be under {' or '.join(map(quote, best))}; "
            "save the array to import as a file of its own"
        )
    return best[0]


def _items(text: str, start: int) -> Iterator[tuple[Place, Any]]:
    children = list(_children(text, start))
    lines, line, counted = [], 1, 0
    for offset, _ in children:
        line += text.count("\n", counted, offset)
        counted = offset
        lines.append(line)
    crowded = len(set(lines)) < len(lines)
    for item, (line, (_, value)) in enumerate(zip(lines, children, strict=True), 1):
        yield Place(line, item if crowded else 0), value


def _children(text: str, start: int) -> Iterator[tuple[int, Any]]:
    """The offset and value of all that is directly inside the valid array or object at `start`."""
    offset = start + 1
    while gap := _PUNCTUATION.match(text, offset):
        if text[gap.end()] in "]}":
            return
        value, offset = _decode_at(text, gap.end())
        yield gap.end(), value


def _explain(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "a value is too long or too deeply nested to read"
    near = error.doc[error.pos : error.pos + 20].partition("\n")[0]
    return (
        f"this is not valid JSON at column {error.colno} ({error.msg}: {quote(near)}); "
        "look for a stray comma, a comment or an unclosed quote or bracket"
    )
