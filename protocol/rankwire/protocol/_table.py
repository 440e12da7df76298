"""The op table, from which dispatch, validation, HTTP routes and the reference are all derived."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from . import (
    _boards,
    _brackets,
    _events,
    _leagues,
    _metrics,
    _players,
    _ratings,
    _seasons,
    _session,
    _snapshots,
    _tournaments,
    _transfer,
)
from ._people import can_name_players
from ._requests import Control, Read, Request, Role, Write


@dataclass(frozen=True, slots=True)
class Op:
    name: str
    role: Role
    request: type[Request[Any]]
    answer: Any
    summary: str
    reads: bool
    writes: bool
    http: bool
    names_players: bool  # its answer can


def describe(cls: type[Request[Any]]) -> Op:
    answer = get_args(vars(cls)["__orig_bases__"][0])[0]
    return Op(
        name=str(cls.__struct_config__.tag),
        role=cls.role,
        request=cls,
        answer=answer,
        summary=inspect.cleandoc(cls.__doc__ or ""),
        reads=issubclass(cls, Read),
        writes=issubclass(cls, Write),
        names_players=can_name_players(answer),
        http=not issubclass(cls, Control),
    )


def _defined_in(*modules: Any) -> Iterator[Op]:
    for module in modules:
        for cls in vars(module).values():
            if getattr(cls, "__module__", None) != module.__name__:
                continue
            if (
                isinstance(cls, type)
                and issubclass(cls, Request)
                and cls.__struct_config__.tag != cls.__name__
            ):
                yield describe(cls)


OPS: dict[str, Op] = {
    op.name: op
    for op in _defined_in(
        _boards,
        _transfer,
        _snapshots,
        _seasons,
        _tournaments,
        _leagues,
        _metrics,
        _ratings,
        _brackets,
        _players,
        _events,
        _session,
    )
}
OP_OF: dict[type[Request[Any]], Op] = {op.request: op for op in OPS.values()}
