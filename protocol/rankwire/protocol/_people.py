"""Finds and removes player ids in requests, answers and events.

This works because they all keep player ids in the same few field names, which are listed here.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, get_args, get_type_hints

from msgspec import Struct

# These hold an id, or lists of ids and of objects that have a `player`.
_NAMING = frozenset(
    {"player", "players", "teams", "entrants", "winner", "forfeit", "champion"}
    | {"no_shows", "not_checked_in"}
)
_NESTING = frozenset({"entry", "entries", "moves", "grants", "standings", "result", "original"})

_BY_PLAYER = "scores"  # its keys, if it is an object
_FIELDS = _NAMING | _NESTING | {_BY_PLAYER}


def named_in(value: Any, is_id: bool = False) -> Iterator[str]:
    if isinstance(value, str | int):
        if is_id and not isinstance(value, bool):
            yield str(value)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from named_in(item, is_id)
    elif isinstance(value, Struct):
        for field in _fields_of(type(value)):
            yield from _named_by(field, getattr(value, field))
    elif isinstance(value, dict):
        for field, item in value.items():
            if field == "player" and type(item) is str:  # by far the commonest
                yield item
            elif field in _FIELDS:
                yield from _named_by(field, item)


def _named_by(field: str, item: Any) -> Iterable[str]:
    if field == _BY_PLAYER:
        return item if isinstance(item, dict) else ()
    return named_in(item, field in _NAMING)


def redacted(value: Any, drops: Callable[[str], bool], is_id: bool = False) -> Any:
    """Copy plain data without the players for whom `drops` is true.

    Their items are removed from lists, and their other ids become None.
    """
    if isinstance(value, str | int):
        return None if any(map(drops, named_in(value, is_id))) else value
    if isinstance(value, list):
        items = (redacted(item, drops, is_id) for item in value if not _is_of(item, drops))
        return [item for item in items if item is not None]
    if not isinstance(value, dict):
        return value
    if isinstance(scores := value.get(_BY_PLAYER), dict):
        value = value | {_BY_PLAYER: {key: each for key, each in scores.items() if not drops(key)}}
    return value | {
        field: None if _is_of(item, drops) else redacted(item, drops, field in _NAMING)
        for field, item in value.items()
        if field in _NAMING or field in _NESTING
    }


def can_name_players(shape: Any) -> bool:
    if not (isinstance(shape, type) and issubclass(shape, Struct)):
        return any(map(can_name_players, get_args(shape)))
    hints = get_type_hints(shape)
    return any(field in _NAMING or can_name_players(hints[field]) for field in _fields_of(shape))


def _is_of(item: object, drops: Callable[[str], bool]) -> bool:
    return isinstance(item, dict) and isinstance(item.get("player"), str) and drops(item["player"])


@cache
def _fields_of(shape: type[Struct]) -> tuple[str, ...]:
    """Return the fields that can hold player ids. A count, such as `entrants`, holds none."""
    fields = (each for each in shape.__struct_fields__ if each in _FIELDS)
    hints = get_type_hints(shape)
    return tuple(field for field in fields if hints[field] is not int)
