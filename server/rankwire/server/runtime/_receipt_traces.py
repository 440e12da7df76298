"""The receipts that hold something of one player. See `_receipts.py` for their traces."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from msgspec import Raw, msgpack

from rankwire.protocol._people import redacted

from ..store import StoreError
from ._keys import split
from ._receipts import (
    ERASED,
    WRITTEN_AT,
    Numbered,
    Window,
    about_key,
    decode_keyed,
    decode_window,
    receipts_space,
    slot_keys,
)
from ._traces import Finding, Trace

if TYPE_CHECKING:
    from ._runtime import Runtime


class ReceiptKeeper:
    """Its traces are not stored. There is one for each partition, named by the number."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime

    async def export(self, trace: Trace, start: bytes) -> AsyncIterator[Finding | bytes]:
        async for partition, row, name, _, writer in self._find(trace, start):
            yield row
            keys = slot_keys(name) if writer else [name]
            for stored in filter(
                None, await self._runtime.reader.get(receipts_space(partition), keys)
            ):
                for answer in _answers_about(trace.player, stored[WRITTEN_AT.size :], bool(writer)):
                    own = redacted(msgpack.decode(answer), lambda other: other != trace.player)
                    yield "receipts", {"at": WRITTEN_AT.unpack_from(stored)[0], "answer": own}

    async def rename(self, trace: Trace, name: str) -> None:
        """A repeat gets the very same answer."""

    async def erase(self, trace: Trace) -> None:
        """A repeat of those writes is then `erased`, and still does nothing."""
        runtime, player, failures = self._runtime, trace.player, self._runtime.journal.failures
        is_staged = False
        async for partition, row, name, address, writer in self._find(trace):
            space, keys = receipts_space(partition), slot_keys(name) if writer else [name]
            values = await runtime.reader.get(space, keys, partition)
            runtime.journal.check_writable()
            changes = runtime.journal.effects(partition).spaces.setdefault(space, {})
            changes[row] = None
            for key, stored in zip(keys, values, strict=True):
                if stored is not None:
                    changes[key] = (_window_without if writer else _keyed_without)(player, stored)
            if (group := runtime.groups.get(tuple(split(address)))) is not None:
                _forget(group, player, name, writer, changes.get(name))
            is_staged = True
        if is_staged:
            await runtime.journal.flush()
            if runtime.journal.failures != failures:
                raise StoreError("a commit has failed")

    async def _find(
        self, trace: Trace, start: bytes = b""
    ) -> AsyncIterator[tuple[int, bytes, bytes, bytes, bytes]]:
        """The partition, the trace's key, the receipt's name, its group, and any window's key."""
        partition, prefix = int(trace.name), about_key(trace.tenant, trace.player, b"")
        pages = self._runtime.reader.rows(
            receipts_space(partition), max(prefix, start), prefix[:-1] + b"\1"
        )
        async for page in pages:
            for key, stored in page.items():
                address, writer = msgpack.decode(stored[WRITTEN_AT.size :])
                yield partition, key, key.removeprefix(prefix), address, writer


def _answers_about(player: str, stored: bytes, is_window: bool) -> list[Raw]:
    if not is_window:
        _, answer, about = decode_keyed(stored)
        return [answer] if player in about else []
    return [answer for _, answer, _, about in decode_window(stored)[1].values() if player in about]


def _keyed_without(player: str, stored: bytes) -> bytes:
    fingerprint, _, about = decode_keyed(stored[WRITTEN_AT.size :])
    blanked = stored[: WRITTEN_AT.size] + msgpack.encode((fingerprint, ERASED, ()))
    return blanked if player in about else stored  # it may have expired, and its key be in use anew


def _window_without(player: str, stored: bytes) -> bytes:
    mark, receipts = decode_window(stored[WRITTEN_AT.size :])
    _blank(player, receipts)
    return stored[: WRITTEN_AT.size] + msgpack.encode((mark, receipts))


def _blank(player: str, receipts: dict[int, Numbered]) -> None:
    for seq, (fingerprint, _, _, about) in receipts.items():
        if player in about:
            receipts[seq] = fingerprint, ERASED, True, ()


def _forget(group: Any, player: str, name: bytes, writer: bytes, blanked: bytes | None) -> None:
    if isinstance(window := group.actors.get(writer), Window):
        for receipts in window.receipts():
            _blank(player, receipts)
    elif not writer and group.keyed_receipts is not None:
        group.keyed_receipts.note_edit(b"", name, b"", blanked)
