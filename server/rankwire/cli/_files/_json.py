"""Reads JSON Lines, and finds and reads the rows of one JSON document."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from rankwire.protocol import quote

from .._terminal import CliError
from ._cursor import Cursor, explain
from ._faults import Faults, Place
from ._options import Tell
from ._source import Cell, Misshapen, Row, Source, fold

Route = tuple[str | int, ...]  # the keys and indexes that lead to a field of a row
Keys = tuple[str, ...]  # the keys that lead to the rows, through every item of any array

_SAMPLE_ROWS = 1000
_CANDIDATES_MAX = 100
_DEPTH_MAX = 8


def looks_like_json(path: Path) -> bool:
    with path.open(encoding="utf-8-sig") as file:
        return bool(re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', file.read(4096)))


class Json(Source):
    is_json = True
    hint = "\nIf the rows are elsewhere in the file, give their path with --rows (. is the top)."

    def __init__(self, path: Path, wanted: Sequence[str], rows: str | None, tell: Tell) -> None:
        self._path, self._is_lines = path, _is_json_lines(path)
        with path.open(encoding="utf-8-sig") as file:
            self._keys = None if self._is_lines else _find_rows(Cursor(file), wanted, rows, tell)

        # Any row can bring a new field, so the search goes on while a wanted one is missing.
        routes: dict[str, Route] = {}
        missing, faults = set(map(fold, wanted)), Faults()
        for number, (_, record) in enumerate(self._objects(faults), 1):
            for route in _routes(record):
                if route[0] == "@value" and isinstance(record["@value"], dict):
                    continue  # its fields are the row's own
                name = ".".join(map(str, route))
                if name not in routes and (number <= _SAMPLE_ROWS or fold(name) in missing):
                    routes[name] = route
                    missing.discard(fold(name))
            if number >= _SAMPLE_ROWS and not missing:
                break
        if not routes:
            faults.stop_if_any()
        self.names, self._routes = list(routes), list(routes.values())
        self.header = [name for name, route in routes.items() if len(route) == 1]

    def rows(self, columns: Sequence[int], faults: Faults) -> Iterator[Row]:
        routes = [self._routes[column] for column in columns]
        for place, record in self._objects(faults):
            yield place, [_follow(record, route) for route in routes]

    def _objects(self, faults: Faults) -> Iterator[tuple[Place, dict[str, Any]]]:
        size = self._path.stat().st_size
        with self._path.open("rb") as raw, io.TextIOWrapper(raw, "utf-8-sig") as file:
            values = _lines(file, faults) if self._is_lines else _document(Cursor(file), self._keys)
            for number, (place, value) in enumerate(values):
                if not number % 4096:
                    self.share_done = raw.tell() / size
                if isinstance(value, dict):
                    yield place, value
                else:
                    faults.add(place, f'{quote(value)} is not an object like {{"player": "ada"}}')


def _is_json_lines(path: Path) -> bool:
    """Whether the first line is a whole object, and more lines or the file's name agree."""
    with path.open(encoding="utf-8-sig") as file:
        lines = filter(str.strip, iter(partial(file.readline, 2**22), ""))
        first, second = next(lines, None), next(lines, None)
    try:
        is_whole = first is None or isinstance(json.loads(first), dict)
    except (ValueError, RecursionError):
        return False
    return is_whole and bool(not first or second or path.suffix in (".jsonl", ".ndjson"))


def _lines(file: TextIO, faults: Faults) -> Iterator[tuple[Place, Any]]:
    for number, line in enumerate(file, 1):
        try:  # not with orjson, which would round an id of more than 64 bits
            if not line.isspace():
                yield Place(number), json.loads(line)
        except (ValueError, RecursionError) as error:
            faults.add(Place(number), explain(error))


def _document(cursor: Cursor, keys: Keys | None) -> Iterator[tuple[Place, Any]]:
    """With no `keys`, the document is the only row."""
    if keys is None:
        yield Place(1), cursor.value()
    else:
        previous_line = 0
        for item, key in enumerate(_seek(cursor, keys), 1):
            line, value = cursor.line(), cursor.value()
            if key is not None:
                value = {"@key": key, "@value": value, **(value if isinstance(value, dict) else {})}
            yield Place(line, item if line == previous_line else 0), value
            previous_line = line
    cursor.take("")


def _seek(cursor: Cursor, keys: Keys) -> Iterator[str | None]:
    """Stop at each child of what `keys` lead to, as `Cursor.children` does."""
    if cursor.peek() not in ("[", "{"):
        cursor.value()
        return
    for key in cursor.children():
        if not keys:
            yield key
        elif key is None or key == keys[0]:
            yield from _seek(cursor, keys if key is None else keys[1:])
        else:
            for _ in _outline(cursor):  # which passes over a value of any size
                pass


def _outline(
    cursor: Cursor, route: tuple[str | None, ...] = ()
) -> Iterator[tuple[str | None, ...]]:
    """Read a value, and yield the routes into its first children. None stands for an index."""
    if cursor.peek() not in ("[", "{") or len(route) > _DEPTH_MAX:
        cursor.value()
        return
    if cursor.peek() == "[":
        yield *route, None
    for number, key in enumerate(cursor.children()):
        if number >= _SAMPLE_ROWS:
            cursor.value()
            continue
        if key is not None:
            yield *route, key
        yield from _outline(cursor, (*route, key))


def _find_rows(cursor: Cursor, wanted: Sequence[str], asked: str | None, tell: Tell) -> Keys | None:
    """Choose the array, or for @key the object, whose children have the most wanted fields."""
    if asked == ".":
        return ()
    keyed, is_array = "@key" in wanted, cursor.peek() == "["
    fields = {fold(name) for column in wanted for name in (column, column.partition(".")[0])}
    found: dict[Keys, set[str]] = {}  # the wanted fields of each candidate
    own: set[str] = set()  # and those of the document itself
    last_array: Keys | None = None
    for *outer, last in _outline(cursor):
        keys = tuple(key for key in outer if key is not None)
        if asked == ".".join(keys):
            return keys
        if last is None:
            last_array = keys
        elif not outer:
            own |= {fold(last)} & fields
        elif (outer[-1] is not None) == keyed:
            holder, hits = keys[:-1] if keyed else keys, {fold(last)} & fields
            if holder in found or len(found) < (_CANDIDATES_MAX if hits else 10):
                found.setdefault(holder, set()).update(hits)
        if is_array and not asked and _has_all(found.get((), set()), wanted):
            return ()  # the usual case, which need not wait for the end of a long file
    if asked:
        raise CliError(f"there are no rows under {quote(asked)}; try --rows {_list([*found])}")

    most = max(map(len, found.values()), default=0)
    if (keyed or is_array) and not most:
        return ()
    if not keyed and (not found or len(own) > most):
        return None if own else last_array  # the only row, or none as in {"rows": []}
    best = [keys for keys in found if len(found[keys]) == most]
    best = [keys for keys in best if not any(keys[:n] in best for n in range(len(keys)))]
    if len(best) > 1:
        raise CliError(f"the rows could be under {_list(best)}; choose with --rows")
    if len(found) > 1:
        tell(f"Reading the rows under {_list(best)} (--rows overrules).")
    return best[0]


def _has_all(fields: set[str], wanted: Sequence[str]) -> bool:
    return all({fold(column), fold(column.partition(".")[0])} & fields for column in wanted)


def _list(candidates: list[Keys]) -> str:
    return " or ".join(quote(".".join(keys) or ".") for keys in candidates[:10] or [()])


def _routes(value: Any, route: Route = ()) -> Iterator[Route]:
    if isinstance(value, dict | list) and len(route) < _DEPTH_MAX:
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield *route, step
            yield from _routes(inner, (*route, step))


def _follow(value: Any, route: Route) -> Cell:
    for step in route:
        shape: type[Any] = dict if type(step) is str else list
        if type(value) is not shape:
            return None if value in (None, "", [], {}) else Misshapen(value)
        try:
            value = value[step]
        except LookupError:
            return None
    return value
