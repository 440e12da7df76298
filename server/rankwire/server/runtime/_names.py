"""Checking the names in a request against the limits."""

import re

from rankwire.protocol._errors import RankwireError, quote

from ._call import Call
from ._limits import Limits

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MEASURED_AS = dict.fromkeys(("metric", "tournament", "league", "pool", "bracket"), "board") | {
    "cohort": "scope",
    "reason": "scope",
    "match": "key",
    "room": "key",
}


def check_name(field: str, text: str, length_max: int, *, may_be_empty: bool = False) -> None:
    """For whatever names a thing. Having no NUL, names can be joined with it into keys."""
    if len(text) > length_max:
        raise too_long(field, text, length_max)
    if not text.isprintable() and _CONTROL.search(text):
        raise RankwireError(
            "bad_request", f"{field} {quote(text)} holds a control character; take it out"
        )
    if not text and not may_be_empty:
        raise RankwireError("bad_request", f"{field} cannot be empty")


def player_key(call: Call, named: str | int | None, limits: Limits) -> bytes:
    player = call.caller.player(named)
    check_name("player", player, limits.player_length)
    return player.encode()


def check_scopes(scope: str | None, scopes: list[str] | None, limits: Limits) -> list[str]:
    """The distinct scopes that a write is for."""
    if scopes is None:
        scopes = [scope or ""]
    elif scope is not None:
        raise RankwireError("bad_request", "give `scope` or `scopes`, not both")
    elif not 1 <= len(scopes) <= limits.scopes_max:
        raise RankwireError(
            "bad_request",
            f'`scopes` takes 1 to {limits.scopes_max} scopes; "" is the unscoped list',
        )
    return list(dict.fromkeys(scopes))  # a scope named twice is still written once


def too_long(field: str, text: str, length_max: int) -> RankwireError:
    return RankwireError(
        "bad_request",
        f"{field} has {len(text)} characters and the limit is {length_max}; "
        f"shorten it, or raise limits.{_MEASURED_AS.get(field, field)}_length",
    )
