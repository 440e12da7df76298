"""A conversion reads and changes the store through `StoredRows`."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from itertools import count

from msgspec import msgpack

from ..boards import BoardRegistry
from ..config import Config
from ..runtime import (
    OUTBOX_SPACES,
    Address,
    Effects,
    Message,
    after,
    decode_entry,
    encode_effects,
    message_key,
)
from ..store import Claim, Store

_PAGE_ROWS = 1024


class StoredRows:
    """All rows of a store that nobody is writing to. Reads show the changes made so far.

    The changes of a step wait in memory for its one commit, so a step must not rewrite every score.
    """

    def __init__(self, store: Store, claims: Mapping[int, Claim]) -> None:
        self._store = store
        self._unfolded = Effects()  # the journal, and then our own changes
        self._changes = defaultdict[int, Effects](Effects)
        self._serials = count()
        self._epochs = {partition: claim.epoch for partition, claim in claims.items()}
        for partition, claim in claims.items():
            for entry in claim.journal:
                self._unfolded.absorb(decode_entry(partition, entry))

    async def get(self, space: bytes, key: bytes) -> bytes | None:
        [folded] = await self._store.get([(space, key)])
        return self._unfolded.over(space, key, folded)

    async def scan(self, space: bytes) -> AsyncIterator[tuple[bytes, bytes]]:
        """Yields each key and value that the space had when the scan began, in no fixed order."""
        unfolded, start = dict(self._unfolded.spaces.get(space, {})), b""
        if space not in self._unfolded.cleared:
            while page := await self._store.range(space, start, None, _PAGE_ROWS):
                for key, stored in page.items():
                    if key not in unfolded:
                        yield key, stored
                start = after(key)
        for key, value in unfolded.items():
            if value is not None:
                yield key, value

    def put(self, partition: int, space: bytes, key: bytes, value: bytes | None) -> None:
        """Sets a row, or deletes it with None. Name the partition of the group that owns it."""
        for effects in (self._unfolded, self._changes[partition]):
            effects.spaces.setdefault(space, {})[key] = value

    def send(self, partition: int, to: Address, message: Message) -> None:
        """Like `Group.send`. The server starts in a later epoch, so its ids are higher."""
        key = message_key(message.kind, to, self._epochs.get(partition, 0), next(self._serials))
        self.put(partition, OUTBOX_SPACES[partition], key, msgpack.encode(message))

    def entries(self) -> dict[int, bytes]:
        """Returns the changes, as one journal entry for each partition."""
        return {partition: encode_effects(effects) for partition, effects in self._changes.items()}


# The registry knows the config only. Nothing has been loaded into it from the store yet.
Conversion = Callable[[StoredRows, Config, BoardRegistry], Awaitable[None]]
