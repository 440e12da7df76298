"""The messages in which any group reports to its tenant's logs and directory of players."""

from typing import Any, ClassVar

from msgspec import Raw, Struct

from ..background import Message
from ..basics import Address


class NewEvent(Message):
    kind = "event"

    type: str
    at: int
    data: Raw  # msgpack, which is passed on as it is


class NewAuditEntry(Message):
    kind = "audit"

    at: int
    by: str
    request: Any


class Sighting(Struct, array_like=True, omit_defaults=True, gc=False):
    player: str
    at: int | None  # when they played, if they did
    name: str | None = None  # one more place shows this name
    replaces: str | None = None  # one place fewer shows this one


class Sightings(Message):
    kind = "sightings"
    most: ClassVar[int] = 128

    sightings: list[Sighting]


def directory_address(tenant: str) -> Address:
    return "directory", tenant, ""
