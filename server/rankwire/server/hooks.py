"""Defines the arguments of hooks, which are a studio's own functions, and calls them safely."""

import inspect
import logging
from collections.abc import Callable, Container, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeVar

from rankwire.protocol import Entry, RankwireError, Role

from .ranking import Ranking, Record, encode_hook_key, without_total

F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger("rankwire")

SUMMARY_ENTRIES = 10
NO_HOOK = "there is no hook"


@dataclass(frozen=True, slots=True, kw_only=True)
class Submission:
    """`validate` gets this for a write to one list. In an `increment`, `score` is the delta."""

    op: str
    role: Role
    tenant: str
    board: str
    season: str
    scope: str
    player: str
    name: str | None
    score: int | float
    subscore: int
    metadata: Any
    ref: str | None
    at: int
    tournament: str | None = None
    league: str | None = None


@dataclass(frozen=True, slots=True)
class Newcomer:
    """A bucket hook gets this for the player who needs a seat."""

    player: str
    skill: int | float | None
    cohort: str | None


@dataclass(frozen=True, slots=True)
class OpenBucket:
    """A bucket hook gets this for each bucket that has room."""

    bucket: int
    seated: int
    size: int


class ClosingList:
    """The `summarize` hook gets this to read the final ranking of one list."""

    def __init__(
        self,
        ranking: Ranking,
        tenant: str,
        board: str,
        season: str,
        scope: str,
        labels: dict[str, str],
    ) -> None:
        self.tenant = tenant
        self.board = board
        self.tournament = labels.get("tournament")
        self.season = season
        self.scope = scope
        self.total = len(ranking)
        self._ranking = ranking

    def top(self, limit: int = SUMMARY_ENTRIES, offset: int = 0) -> list[Entry]:
        start = max(offset, 0)
        return self._ranking.entries(start, start + max(limit, 0))

    def entry(self, player: str | int) -> Entry | None:
        return self._ranking.standing(str(player).encode())[0]


class Rejected(RankwireError):
    """Raise this in `validate` or `verify_result` to refuse. The caller sees the reason."""

    def __init__(self, reason: object) -> None:
        super().__init__("rejected", str(reason)[:1000].encode(errors="replace").decode())


def versioned(version: int | str) -> Callable[[F], F]:
    """Mark a hook whose results are stored. Change the version when its results change."""

    def mark(hook: F) -> F:
        hook.__dict__["rankwire_version"] = str(version)
        return hook

    return mark


def run_validate(hook: Callable[..., Any], submission: Submission, previous: Record | None) -> None:
    run_check("validate", hook, submission, previous and deepcopy(without_total(previous)))


def run_check(name: str, hook: Callable[..., Any], *args: object) -> None:
    """Call a hook that may refuse a write."""
    try:
        verdict = hook(*args)
    except Rejected:
        raise
    except Exception as error:
        raise hook_failed(name, error) from None
    if verdict is False:
        raise Rejected(f"the {name} hook refused this")
    if verdict not in (None, True):
        misuse = TypeError(f"it returned {verdict!r}; to refuse, raise Rejected(reason)")
        raise hook_failed(name, misuse)


class Versioned:
    def __init__(self, hooks: object, name: str) -> None:
        """Raise `ValueError` if the hook is missing, or has no version."""
        hook = find_hook(hooks, name)
        if hook is None:
            raise ValueError(f"{NO_HOOK} {name!r}; define it in the module named by `hooks`")
        if (version := getattr(hook, "rankwire_version", None)) is None:
            raise ValueError(f"the hook {name} needs a version; decorate it with @versioned(1)")
        self.function = hook
        self.label = f"{name}, version {version}"


class SortKey(Versioned):
    def __call__(self, record: Record) -> bytes:
        try:
            return encode_hook_key(self.function(deepcopy(without_total(record))))
        except Exception as error:
            raise hook_failed(self.label, error) from None


class ChooseBucket(Versioned):
    def __call__(
        self, newcomer: Newcomer, offered: Sequence[OpenBucket], numbers: Container[int]
    ) -> int | None:
        """Return the number of the chosen bucket, or None if the hook chose none."""
        try:
            chosen = self.function(newcomer, offered)
            number = chosen.bucket if isinstance(chosen, OpenBucket) else chosen
            if number is not None and (type(number) is not int or number not in numbers):
                raise ValueError(f"it returned {chosen!r}, which is not one of the buckets offered")
        except Exception as error:
            raise hook_failed(self.label, error) from None
        return number


def hook_failed(name: str, error: Exception) -> RankwireError:
    log.error("the hook %s failed", name, exc_info=error)
    return RankwireError("internal", f"the hook {name} failed, so nothing was changed; see the log")


def find_hook(hooks: object, name: str, may_be_async: bool = False) -> Callable[..., Any] | None:
    """Return the hook, if there is one. Raise `ValueError` if it is the wrong kind of object."""
    hook = hooks.get(name) if isinstance(hooks, dict) else getattr(hooks, name, None)
    if hook is not None and not callable(hook):
        raise ValueError(f"the hook {name} must be a function")
    if inspect.iscoroutinefunction(hook) and not may_be_async:
        raise ValueError(f"the hook {name} must be a plain function: it runs between two writes")
    return hook
