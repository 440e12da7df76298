"""Time zones, from the `tzdata` package alone.

`ZoneInfo(name)` prefers the host's files, so two hosts could disagree on when a season ends.
`reset_tzpath` would stop that, but also for the program that embeds the engine.
"""

from functools import cache
from importlib import resources
from zoneinfo import ZoneInfo

from rankwire.protocol import quote, suggest


@cache
def find_zone(name: str) -> ZoneInfo:
    """Raises `ValueError` unless it is an IANA name."""
    if name not in _names():
        nearest = suggest(name, _names())
        remedy = nearest if nearest.endswith("?") else 'give an IANA name, such as "Europe/Berlin"'
        raise ValueError(f"there is no time zone {quote(name)}; {remedy}")
    with resources.files("tzdata").joinpath("zoneinfo", *name.split("/")).open("rb") as file:
        return ZoneInfo.from_file(file, name)


@cache
def _names() -> frozenset[str]:
    return frozenset(resources.files("tzdata").joinpath("zones").read_text("ascii").split())
