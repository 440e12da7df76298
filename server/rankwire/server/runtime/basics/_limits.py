"""The `[limits]` table of the config, and checks of names against it."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated

from msgspec import Meta, Struct

from rankwire.protocol import RankwireError, cause_of, quote

KIB = 1024
MIB = 1024 * KIB

Count = Annotated[int, Meta(ge=1)]
Length = Annotated[int, Meta(ge=1, le=250)]  # a sort key stores an id's length in one byte
Size = Annotated[int, Meta(ge=KIB, le=256 * MIB)]


class Duration(float):
    """A number of seconds. The config gives it as text, such as "90s"."""

    @property
    def ms(self) -> int:
        return round(self * 1000)


class Moment(int):
    """A time in Unix milliseconds. The config gives it as a date and time with an offset."""


class SettingError(ValueError):
    """One key of a config table is wrong. If `key` is empty, the whole table is wrong."""

    def __init__(self, key: str, complaint: object) -> None:
        super().__init__(cause_of(complaint))
        self.key = key


class Limits(Struct, forbid_unknown_fields=True):
    """All parts of a server share one instance, which a reload changes. So copy no value of it."""

    # Answers
    top_default: Count = 10
    top_max: Count = 1000
    radius_max: Count = 100
    subset_max: Count = 1000
    page_bytes: Size = 512 * KIB

    # Requests
    board_length: Length = 128
    season_length: Length = 64
    scope_length: Length = 64
    player_length: Length = 128
    name_length: Count = 128
    ref_length: Count = 128
    key_length: Count = 256
    scopes_max: Count = 16
    seed_max: Count = 10_000
    metadata_bytes: Annotated[int, Meta(ge=2, le=MIB)] = 16 * KIB
    metadata_depth: Annotated[int, Meta(ge=1, le=64)] = 16

    # What one player or spectator can make the server read and store
    read_rate: Annotated[float, Meta(gt=0, le=1e12)] = 25_000
    read_burst: Count = 1_000_000
    player_bytes: Annotated[int, Meta(ge=KIB)] = 8 * MIB
    player_boards: Annotated[int, Meta(ge=0)] = 1000
    player_lists: Annotated[int, Meta(ge=0)] = 1000

    # Connections
    frame_bytes: Size = MIB
    frame_requests: Count = 1024
    in_flight: Count = 1024
    views: Count = 256
    view_entries: Count = 2500
    rate: Annotated[float, Meta(gt=0, le=1e9)] = 100
    rate_burst: Count = 500
    player_connections: Count = 32
    address_rate: Annotated[float, Meta(gt=0, le=1e9)] = 2000
    address_burst: Count = 10_000
    address_connections: Count = 1000
    address_guests: Count = 100
    connections: Count = 50_000
    buffer_bytes: Annotated[int, Meta(ge=MIB)] = 256 * MIB
    request_timeout: Duration = Duration(10)
    keep_alive: Duration = Duration(620)  # Google Cloud's balancers keep connections for 600 s
    jwks_refresh: Duration = Duration(600)
    jwks_retry: Duration = Duration(10)
    heartbeat: Duration = Duration(20)
    push_interval: Duration = Duration(0.05)

    # Runtime
    mailbox: Count = 16_384
    batch_bytes: Size = 32 * MIB
    checkpoint_bytes: Size = 64 * MIB
    receipt_ttl: Duration = Duration(86_400)
    receipt_index_bytes: Annotated[int, Meta(ge=0)] = 256 * MIB
    event_ttl: Duration = Duration(90 * 86_400)
    events_kept: Count = 1_000_000
    idle_unload: Duration = Duration(600)
    resident_entries: Count = 20_000_000
    resident_actors: Count = 200_000
    standby_entries: Count = 50_000
    concurrent_loads: Count = 2
    store_retry: Duration = Duration(1)
    lease: Duration = Duration(5)


_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MEASURED_AS = dict.fromkeys(("metric", "tournament", "league", "pool", "bracket"), "board") | {
    "cohort": "scope",
    "reason": "scope",
    "match": "key",
    "room": "key",
}


def check_name(field: str, text: str, length_max: int, *, may_be_empty: bool = False) -> None:
    """Refuse a name that is too long, is empty, or has a control character such as NUL."""
    if len(text) > length_max:
        raise too_long(field, text, length_max)
    if not text.isprintable() and _CONTROL.search(text):
        raise RankwireError(
            "bad_request", f"{field} {quote(text)} holds a control character; take it out"
        )
    if not text and not may_be_empty:
        raise RankwireError("bad_request", f"{field} cannot be empty")


def check_scopes(scope: str | None, scopes: list[str] | None, limits: Limits) -> list[str]:
    """Return the scopes that a write names, each of them once."""
    if scopes is None:
        scopes = [scope or ""]
    elif scope is not None:
        raise RankwireError("bad_request", "give `scope` or `scopes`, not both")
    elif not 1 <= len(scopes) <= limits.scopes_max:
        raise RankwireError(
            "bad_request",
            f'`scopes` takes 1 to {limits.scopes_max} scopes; "" is the unscoped list',
        )
    return list(dict.fromkeys(scopes))


def too_long(field: str, text: str, length_max: int) -> RankwireError:
    return RankwireError(
        "bad_request",
        f"{field} has {len(text)} characters and the limit is {length_max}; "
        f"shorten it, or raise limits.{_MEASURED_AS.get(field, field)}_length",
    )


def matcher(pattern: str) -> re.Pattern[str]:
    """Compile a pattern in which `*` matches any text, and other characters match themselves."""
    first, *rest = map(re.escape, pattern.split("*"))
    # Atomic groups take the earliest match of each middle part, so nothing backtracks far.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""))


class Families:
    """Finds the config table for a name. A table whose name has a `*` serves a family of names."""

    def __init__(self, tables: Mapping[str, Collection[str] | None]) -> None:
        """`tables` gives the members of each family that lists them."""
        # The most specific pattern wins: more fixed characters, then a longer fixed start.
        patterns = [(pattern, names) for pattern, names in tables.items() if "*" in pattern]
        patterns.sort(key=lambda each: (-len(each[0].replace("*", "")), -each[0].index("*")))
        self._families = [
            (pattern, matcher(pattern), None if names is None else frozenset(names))
            for pattern, names in patterns
        ]
        self._exact = {name for name in tables if "*" not in name}
        self.declared = sorted(self._exact.union(*(names or () for _, _, names in self._families)))

    def table_for(self, name: str) -> str | None:
        if name in self._exact:
            return name
        for pattern, regex, names in self._families:
            if regex.fullmatch(name) if names is None else name in names:
                return pattern
        return None
