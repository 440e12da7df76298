"""A worker's way to the store that the supervisor holds. `_store_holder.py` answers its calls."""

from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from itertools import count
from typing import Any, cast

from ..store import (
    Claim,
    Epochs,
    JournalEntry,
    JournalPage,
    Loss,
    Membership,
    Row,
    SharedStore,
    UnsafeSetting,
)
from ._channel import Channel


class HeldStore(SharedStore):
    leases_expire = False

    def __init__(self, supervisor: Channel, name: str) -> None:
        self._call = supervisor.call
        self._notify = supervisor.notify
        self._name = name
        self._readers = count()

    def __str__(self) -> str:
        return self._name

    async def open(self, migrate: bool = False) -> None:
        """The supervisor opens the store before it starts a worker."""

    async def close(self) -> None:
        """The supervisor closes it after the last one has ended."""

    async def unsafe_settings(self) -> list[UnsafeSetting]:
        return []

    async def patrol(self, after: bytes) -> bytes:
        return b""

    async def join(self, node: int, about: bytes, ttl_ms: int) -> None:
        await self._call("join", node, about)

    async def renew(self, node: int, about: bytes, ttl_ms: int) -> Membership:
        return cast(Membership, await self._call("renew", node, about))

    async def claim_as(self, node: int, partitions: Iterable[int]) -> dict[int, Claim]:
        return cast(dict[int, Claim], await self._call("claim_as", node, list(partitions)))

    async def release(self, node: int, partitions: Iterable[int]) -> None:
        await self._call("release", node, list(partitions))

    async def leave(self, node: int) -> None:
        await self._call("leave", node)

    async def follow(self, after: Mapping[int, int]) -> dict[int, JournalPage]:
        return cast(dict[int, JournalPage], await self._call("follow", after))

    async def commit(self, entries: Sequence[JournalEntry]) -> None:
        await self._call("commit", entries)

    async def commit_format(self, data_format: int, entries: Sequence[JournalEntry]) -> None:
        await self._call("commit_format", data_format, entries)

    async def fold(self, epochs: Epochs, rows: Sequence[Row]) -> None:
        await self._call("fold", epochs, rows)

    async def clear(self, epochs: Epochs, space: bytes, limit: int) -> bool:
        return cast(bool, await self._call("clear", epochs, space, limit))

    async def trim(self, epochs: Epochs, through: Mapping[int, int]) -> bool:
        return cast(bool, await self._call("trim", epochs, through))

    async def data_format(self) -> int:
        return cast(int, await self._call("ask_store", "data_format"))

    async def scrub(self) -> bool:
        return cast(bool, await self._call("ask_store", "scrub"))

    async def get(self, keys: Sequence[tuple[bytes, bytes]]) -> list[bytes | None]:
        return cast(list[bytes | None], await self._call("ask_store", "get", keys))

    async def range(
        self, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes]:
        return cast(
            dict[bytes, bytes], await self._call("ask_store", "range", space, start, end, limit)
        )

    async def verify(self, spaces: Sequence[bytes], limit: int | None) -> None:
        await self._call("ask_store", "verify", spaces, limit)

    async def accept_loss(self) -> Loss | None:
        return cast(Loss | None, await self._call("ask_store", "accept_loss"))

    async def save_image(self, space: bytes, pages: Iterable[bytes]) -> None:
        for page in pages:
            await self._call("add_image_page", space, page)
        await self._call("save_image", space)

    async def read_image(self, space: bytes) -> AsyncGenerator[bytes, None]:
        reader = next(self._readers)
        try:
            while (page := await self._call("next_image_page", reader, space)) is not None:
                yield page
        finally:
            self._notify("forget_image", reader)

    def _not_for_a_worker(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("a node that serves never calls this")

    claim = open_read_only = dump = load = _not_for_a_worker
