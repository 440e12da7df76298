"""Reads JSON Lines, and the rows of one JSON document, without holding either in memory."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import ijson

from rankwire.protocol import quote

from .._terminal import CliError, printable
from ._faults import Faults, Place
from ._options import Tell
from ._source import Cell, Row, Source, fold

Route = tuple[str | int, ...]  # the keys and indexes that lead to a value
Records = Callable[[BinaryIO, Faults], Iterator[tuple[Place, Any]]]

_SAMPLE_ROWS = 1000
_CANDIDATES_MAX = 100
_PATH_DEPTH_MAX = 8
_DEPTH_MAX = 200  # ijson needs memory in proportion to the square of the depth
_ITEM = 0  # in the route to the rows, it stands for every item of an array


def looks_like_json(path: Path) -> bool:
    with path.open(encoding="utf-8-sig") as file:
        return bool(re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', file.read(4096)))


class Json(Source):
    is_json = True

    def __init__(self, path: Path, wanted: Sequence[str], rows: str | None, tell: Tell) -> None:
        self._path = path
        with self._open() as file:
            self._records = _lines if _is_json_lines(path) else _find_rows(file, wanted, rows, tell)

        # Any record can bring a new field, so the search goes on while a wanted one is missing.
        routes: dict[str, Route] = {}
        missing = set(map(fold, wanted))
        faults = Faults()
        for number, (_, record) in enumerate(self._objects(faults), 1):
            for route in _routes(record):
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
        with self._open() as file:
            for number, (place, value) in enumerate(self._records(file, faults)):
                if not number % 4096:
                    self.share_done = file.tell() / size
                if isinstance(value, dict):
                    yield place, value
                else:
                    faults.add(place, f'{quote(value)} is not an object like {{"player": "ada"}}')

    def _open(self) -> BinaryIO:
        file = self._path.open("rb")
        if file.read(3) != codecs.BOM_UTF8:
            file.seek(0)
        return file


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


def _lines(file: BinaryIO, faults: Faults) -> Iterator[tuple[Place, Any]]:
    with io.TextIOWrapper(file, encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            try:  # not with orjson, which would round an id of more than 64 bits
                if not line.isspace():
                    yield Place(number), json.loads(line)
            except json.JSONDecodeError as error:
                faults.add(Place(number), _not_json(f"{error.msg} at column {error.pos + 1}"))
            except (ValueError, RecursionError):
                faults.add(Place(number), "a value is too long or too deeply nested to read")


def _not_json(cause: str) -> str:
    return (
        f"this is not valid JSON ({cause}); "
        "look for a stray comma, a comment or an unclosed quote or bracket"
    )


def _find_rows(file: BinaryIO, wanted: Sequence[str], asked: str | None, tell: Tell) -> Records:
    """Choose the array, or for @key the object, whose members have the most wanted fields."""
    keyed = "@key" in wanted
    fields = {fold(name) for column in wanted for name in (column, column.partition(".")[0])}
    found: dict[Route, set[str]] = {}  # the wanted fields that each candidate's members have
    own: set[str] = set()
    chosen: Records | None = None
    last_array: Route | None = None
    for route in _outline(file):
        is_item, holder = route[-1] == _ITEM, route[:-2]
        if not chosen and (asked == _dotted(route[:-1]) if asked else route == (_ITEM,)):
            chosen = partial(_items if is_item else _members, _prefix(route[:-1]))
        hits = {fold(str(route[-1]))} & fields
        has_room = holder in found or len(found) < (_CANDIDATES_MAX if hits else 10)
        if is_item:
            last_array = route[:-1]
        elif len(route) == 1:
            own |= hits
        elif (route[-2] != _ITEM) == keyed and has_room:
            found.setdefault(holder, set()).update(hits)
    if chosen:
        return chosen
    if asked:
        choices = " or ".join(map(quote, map(_dotted, islice(found, 10)))) or "'.'"
        raise CliError(f"there are no rows under {quote(asked)}; --rows could be {choices}")

    if last_array and not (found or own):  # as in {"rows": []}
        found[last_array] = set()
    most = max(map(len, found.values()), default=0)
    if keyed and not most:
        return partial(_members, "")
    if not keyed and (not found or len(own) > most):  # the document is the only row
        return lambda file, _: ((Place(0, 1), value) for value in ijson.items(file, ""))
    best = [route for route in found if len(found[route]) == most]
    best = [route for route in best if not any(route[:n] in best for n in range(len(route)))]
    if len(best) > 1:
        choices = " or ".join(map(quote, map(_dotted, best[:10])))
        raise CliError(f"the rows could be under {choices}; choose with --rows")
    if len(found) > 1:
        tell(f"Reading the rows under {quote(_dotted(best[0]))} (--rows overrules).")
    return partial(_members if keyed else _items, _prefix(best[0]))


def _outline(file: BinaryIO) -> Iterator[Route]:
    """Check the whole document, and yield the routes into it, leaving out most repeats."""
    route: list[str | int] = []
    seen: set[Route] = set()
    try:
        for event, key in ijson.basic_parse(file):
            if event == "map_key":
                route[-1] = key
            elif event == "start_array":
                route.append(_ITEM)
            else:
                if event == "start_map":
                    route.append("")
                elif event in ("end_map", "end_array"):
                    route.pop()
                continue
            if (step := tuple(route)) not in seen:
                if len(step) > _DEPTH_MAX:
                    raise CliError("the file is too deeply nested to read")
                if len(seen) < 10_000:
                    seen.add(step)
                yield step
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        cause = " ".join(str(error).partition("(right here)")[0].split())
        raise CliError(_not_json(printable(cause[:200]))) from None


def _dotted(route: Sequence[str | int]) -> str:
    return ".".join(str(step) for step in route if step != _ITEM) or "."


def _prefix(route: Sequence[str | int]) -> str:
    return ".".join("item" if step == _ITEM else str(step) for step in route)


def _items(prefix: str, file: BinaryIO, _: Faults) -> Iterator[tuple[Place, Any]]:
    for number, item in enumerate(ijson.items(file, f"{prefix}.item" if prefix else "item"), 1):
        yield Place(0, number), item


def _members(prefix: str, file: BinaryIO, _: Faults) -> Iterator[tuple[Place, Any]]:
    for number, (key, value) in enumerate(ijson.kvitems(file, prefix), 1):
        fields = value if isinstance(value, dict) else {"@value": value}
        yield Place(0, number), {"@key": key, **fields}


def _routes(value: Any, route: Route = ()) -> Iterator[Route]:
    if isinstance(value, dict | list) and len(route) < _PATH_DEPTH_MAX:
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*route, step)
            yield from _routes(inner, (*route, step))


def _follow(value: Any, route: Route) -> Cell:
    for step in route:
        try:
            value = None if isinstance(value, str) else value[step]
        except (LookupError, TypeError):
            return None
    return value
