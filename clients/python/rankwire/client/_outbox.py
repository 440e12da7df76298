"""What a program sees of its outbox."""

import json
from base64 import urlsafe_b64decode
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Any

from rankwire.protocol import RankwireError

from ._storage import Storage

_API_KEY = "key"


@dataclass(frozen=True)
class PendingWrite:
    """A write in the outbox. `made_at` is in Unix milliseconds, by this machine's clock."""

    id: str
    op: str
    fields: dict[str, Any]
    made_at: int


@dataclass(frozen=True)
class Outcome:
    """The answer to a write from the outbox, or the error that finally refused it."""

    write: PendingWrite
    answer: Any = None
    error: RankwireError | None = None


@dataclass(frozen=True)
class Outbox:
    """Says where and how a client keeps its writes until they are answered.

    `storage` is a folder or a `Storage`. `owner` says whose writes they are, and is otherwise the
    player that the token names. At most `limit` writes may wait. `on_outcome` hears of each write
    that no call waits for. Without it, refusals are logged.
    """

    storage: Storage | str | PathLike[str]
    _: KW_ONLY
    owner: str | None = None
    limit: int = 1000
    on_outcome: Callable[[Outcome], object] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.storage, str | PathLike) or hasattr(self.storage, "update")):
            raise RankwireError("bad_request", "an outbox needs a folder, or a `Storage`")
        if self.limit < 1:
            raise RankwireError("bad_request", "the `limit` of an outbox is 1 or more")


def owner_of(token: str | None) -> str:
    """Return "" for a spectator. The server verifies the token before anything is sent."""
    if not token:
        return ""
    try:
        _, payload, _ = token.split(".")
        claims = dict(json.loads(urlsafe_b64decode(payload + "==")))
    except (ValueError, TypeError):
        return _API_KEY
    if "spectate" in claims:
        return ""
    return json.dumps([claims.get("iss"), claims.get("tenant"), claims.get("sub")])
