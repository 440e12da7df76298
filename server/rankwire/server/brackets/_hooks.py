"""The hooks through which a game's own code takes part in a bracket."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from ..hooks import find_hook

log = logging.getLogger("rankwire")

Hook = Callable[..., Any] | None


@dataclass(frozen=True, slots=True)
class Candidate:
    """An entrant, as `seed_bracket` sees them. `rating` is from the bracket's pool, if any."""

    player: str
    name: str | None
    rating: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportedResult:
    """A `bracket.report`, as `verify_result` sees it. `scores` are in the order of `players`."""

    tenant: str
    bracket: str
    match: str
    round: int
    players: list[str]
    room: str | None
    winner: str | None
    scores: list[int | float] | None
    draw: bool
    forfeit: list[str]


class BracketHooks(NamedTuple):
    seed_bracket: Hook
    verify_result: Hook
    assign_room: Hook
    settle_bracket: Hook

    @classmethod
    def find(cls, hooks: object) -> "BracketHooks":
        """Raises `ValueError`."""
        with_io = ("assign_room", "settle_bracket")
        return cls(*(find_hook(hooks, name, may_be_async=name in with_io) for name in cls._fields))


def seed_by_hook(hook: Hook, bracket: str, candidates: Sequence[Candidate]) -> list[str]:
    """A bracket must start, so if the hook fails, the order of registration is used."""
    registered = [each.player for each in candidates]
    try:
        if hook is None:
            raise LookupError("it is no longer among the hooks")
        picks = islice(hook(bracket, list(candidates)), len(registered) + 1)
        order = [each.player if isinstance(each, Candidate) else str(each) for each in picks]
        if sorted(order) != sorted(registered):
            raise ValueError("it must return each entrant once")
    except Exception:
        log.exception("the hook seed_bracket failed; %r is seeded as registered", bracket)
        return registered
    return order
