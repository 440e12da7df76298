"""These tables find a value by its player."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Generic, TypeVar

V = TypeVar("V")

_SHARDS = 128
_SPLIT_AT = 20_000


class ByPlayer(Generic[V]):
    """A dict by player, which splits into shards when it is large. Iterating gives the values.

    A dict grows by copying itself, which stops the event loop for 50 ms at a million players.
    Shards grow one at a time. The hash's high bits pick the shard, because a dict uses the low
    ones.
    """

    __slots__ = ("_mask", "_shards", "size")

    def __init__(self) -> None:
        self.size = 0
        self._shards: list[dict[bytes, V]] = [{}]
        self._mask = 0

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[V]:
        return chain.from_iterable(shard.values() for shard in self._shards)

    def players(self) -> Iterator[bytes]:
        return chain.from_iterable(self._shards)

    def get(self, player: bytes) -> V | None:
        return self._shards[hash(player) >> 24 & self._mask].get(player)

    def replace(self, player: bytes, record: V) -> None:
        """`player` must be present."""
        self._shards[hash(player) >> 24 & self._mask][player] = record

    def add(self, player: bytes, record: V) -> None:
        """`player` must be absent."""
        self._shards[hash(player) >> 24 & self._mask][player] = record
        self.size += 1
        if self.size > _SPLIT_AT and not self._mask:
            self._split()

    def remove(self, player: bytes) -> None:
        """`player` must be present."""
        del self._shards[hash(player) >> 24 & self._mask][player]
        self.size -= 1

    def set(self, player: bytes, record: V | None) -> None:
        """Add, replace or, for None, remove. The C twin does not have this."""
        if record is not None:
            (self.add if self.get(player) is None else self.replace)(player, record)
        elif self.get(player) is not None:
            self.remove(player)

    def update(self, records: Mapping[bytes, V]) -> None:
        shards, mask = self._shards, self._mask
        for player, record in records.items():
            shards[hash(player) >> 24 & mask][player] = record
        self.size = sum(map(len, shards))
        if self.size > _SPLIT_AT and not mask:
            self._split()

    def shed(self, count: int = 1000) -> list[tuple[bytes, V]]:
        """Remove and return some players with their records. Return [] only when empty."""
        shard = next(filter(None, self._shards), {})
        taken = [shard.popitem() for _ in range(min(count, len(shard)))]
        self.size -= len(taken)
        return taken

    def _split(self) -> None:
        [whole] = self._shards
        self._shards, self._mask = [{} for _ in range(_SHARDS)], _SHARDS - 1
        self.update(whole)
