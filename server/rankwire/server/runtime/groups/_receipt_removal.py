"""Receipts leave the store when they expire. Until then, they are part of their players' data."""

import logging
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple, cast

from msgspec import Raw, msgpack

from rankwire.protocol import redacted

from ...store import StoreError
from ..basics import Address, int_key, int_of, split
from ._actors import Cell
from ._group import Host
from ._player_data import DataRef, ExportItem, PlayerData
from ._receipt_index import horizon_row
from ._receipt_log import (
    WRITTEN_AT,
    about_key,
    decode_frame,
    encode_row,
    frames_space,
    receipts_space,
    written_at_ms,
)
from ._receipts import ERASED, ClientReceipts, Numbered, decode_keyed, decode_window, slot_keys

log = logging.getLogger("rankwire")

_SWEEP_PAGE_ROWS = 512
_SWEEP_PAGE_FRAMES = 32
_SWEEPS_PER_TTL = 12
_FIRST_SWEEP_MS = 60_000  # early, so that a server which restarts often still sweeps


async def expire_receipts(host: Host) -> None:
    clock, ttl_ms = host.clock, host.limits.receipt_ttl.ms
    period_ms = max(1000, ttl_ms // _SWEEPS_PER_TTL)
    due_ms = clock.now_ms() + min(period_ms, _FIRST_SWEEP_MS)
    while True:
        await clock.sleep_until(due_ms)
        due_ms = clock.now_ms() + period_ms
        try:
            for partition in sorted(host.dispatcher.node.partitions):
                since_ms = clock.now_ms() - ttl_ms
                await _sweep(host, partition, frames_space(partition), since_ms)
                await _sweep(host, partition, receipts_space(partition), since_ms)
                if partition in host.dispatcher.node.partitions:
                    host.receipt_logs.expire(partition)
        except StoreError as error:
            log.warning("old receipts stay until the next sweep: %s", error)


async def _sweep(host: Host, partition: int, space: bytes, since_ms: int) -> None:
    """Delete the rows that were written before `since_ms`."""
    journal, is_log = host.journal, space == frames_space(partition)
    pacer, reader = host.traffic.pacer(), await host.reader.of_checkpoint(space, is_new=False)
    page_rows = _SWEEP_PAGE_FRAMES if is_log else _SWEEP_PAGE_ROWS
    async for page in reader.pages(space, page_rows=page_rows):
        if old := {key: each for key, each in page.items() if written_at_ms(each) < since_ms}:
            rows = [(space, key) for key in old]
            # An erasure finds a frame by the rows that point to it, so it must not outlast them.
            rows += {(frames_space(partition), key) for key in _frames_pointed_to(old)}
            # A newer write may have reused a key since the checkpoint, so read the keys again.
            epoch = journal.tail.epochs.get(partition)
            *current, horizon = await host.reader.get_each(
                [*rows, horizon_row(partition)], partition
            )
            is_held = partition in host.dispatcher.node.partitions
            if journal.read_only or not is_held or epoch != journal.tail.epochs[partition]:
                return
            spaces = journal.effects(partition).spaces
            for (its_space, key), stored in zip(rows, current, strict=True):
                if stored is not None and written_at_ms(stored) < since_ms:
                    spaces.setdefault(its_space, {})[key] = None
                    if its_space == frames_space(partition):
                        _raise_horizon(host, partition, horizon, written_at_ms(stored) + 1)
        elif is_log and max(map(written_at_ms, page.values())) <= host.clock.now_ms():
            return  # frames are nearly in order of time, so a later sweep gets the rest
        await pacer.rest()


def _raise_horizon(host: Host, partition: int, stored: bytes | None, to_ms: int) -> None:
    index, (space, key) = host.receipt_logs.of(partition).index, horizon_row(partition)
    index.raise_horizon(max(to_ms, 0 if stored is None else int_of(stored)))
    host.journal.effects(partition).spaces.setdefault(space, {})[key] = int_key(index.horizon_ms)


def _frames_pointed_to(rows: dict[bytes, bytes]) -> Iterator[bytes]:
    for key, stored in rows.items():
        if key.startswith(b"about\0") and not msgpack.decode(stored[WRITTEN_AT.size :])[1]:
            yield key.split(b"\0", 3)[3][:8]


class _Pointer(NamedTuple):
    """Says where receipts about a player are: in a client's slots, or in a frame."""

    row: bytes  # its own key
    group: Address
    space: bytes
    keys: list[bytes]
    writer: bytes = b""  # for slots
    digest: bytes = b""  # for a frame


class ReceiptPlayerData(PlayerData):
    """Handles receipts. They are not in the player index, so each `DataRef` names a partition."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def partition(self, ref: DataRef) -> int:
        return int(ref.name)

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem | bytes]:
        async for pointer in self._pointers(ref, start):
            yield pointer.row
            for stored in filter(None, await self._host.reader.get(pointer.space, pointer.keys)):
                for at_ms, answer in _answers_about(ref.player, stored, pointer):
                    own = redacted(msgpack.decode(answer), lambda other: other != ref.player)
                    yield "receipts", {"at": at_ms, "answer": own}

    async def erase(self, ref: DataRef) -> None:
        """Blank the answers. A repeat of such a write gets `erased`, and still changes nothing."""
        host, player, failures = self._host, ref.player, self._host.journal.failures
        partition, is_staged = self.partition(ref), False
        async for pointer in self._pointers(ref):
            values = await host.reader.get(pointer.space, pointer.keys, partition)
            host.journal.check_writable()
            spaces, group = host.journal.effects(partition).spaces, host.groups.get(pointer.group)
            spaces.setdefault(receipts_space(partition), {})[pointer.row] = None
            for key, stored in zip(pointer.keys, values, strict=True):
                if stored is not None:
                    new = _without(player, stored, pointer)
                    spaces.setdefault(pointer.space, {})[key] = new
                    if group is not None and group.keyed_receipts is not None:
                        cached_as = Cell.key_of(pointer.space, key)
                        group.keyed_receipts.note_edit(b"", cached_as, stored, new)
            if group and isinstance(window := group.actors.get(pointer.writer), ClientReceipts):
                for receipts in window.receipts():
                    _blank(player, receipts)
            is_staged = True
        if is_staged:
            await host.journal.flush()
            if host.journal.failures != failures:
                raise StoreError("a commit has failed")

    async def _pointers(self, ref: DataRef, start: bytes = b"") -> AsyncIterator[_Pointer]:
        space, frames = receipts_space(self.partition(ref)), frames_space(self.partition(ref))
        prefix = about_key(ref.tenant, ref.player, b"")
        async for page in self._host.reader.pages(space, max(prefix, start), prefix[:-1] + b"\1"):
            for row, stored in page.items():
                address, writer = msgpack.decode(stored[WRITTEN_AT.size :])
                group, name = cast(Address, tuple(split(address))), row.removeprefix(prefix)
                if writer:
                    yield _Pointer(row, group, space, slot_keys(name), writer=writer)
                else:
                    yield _Pointer(row, group, frames, [name[:8]], digest=name[8:])


def _answers_about(player: str, stored: bytes, pointer: _Pointer) -> list[tuple[int, Raw]]:
    if pointer.writer:
        receipts = decode_window(stored[WRITTEN_AT.size :])[1].values()
        return [(written_at_ms(stored), each) for _, each, _, about in receipts if player in about]
    if (receipt := decode_frame(stored).get(pointer.digest)) is None:
        return []  # the frame has expired, and its number has been used again
    _, answer, about = decode_keyed(receipt[WRITTEN_AT.size :])
    return [(written_at_ms(receipt), answer)] if player in about else []


def _without(player: str, stored: bytes, pointer: _Pointer) -> bytes:
    if pointer.writer:
        mark, receipts = decode_window(stored[WRITTEN_AT.size :])
        _blank(player, receipts)
        return encode_row(written_at_ms(stored), (mark, receipts))
    frame = decode_frame(stored)
    if (receipt := frame.get(pointer.digest)) is not None:
        fingerprint, _, about = decode_keyed(receipt[WRITTEN_AT.size :])
        if player in about:
            frame[pointer.digest] = encode_row(written_at_ms(receipt), (fingerprint, ERASED, ()))
    return encode_row(written_at_ms(stored), frame)


def _blank(player: str, receipts: dict[int, Numbered]) -> None:
    for seq, (fingerprint, _, _, about) in receipts.items():
        if player in about:
            receipts[seq] = fingerprint, ERASED, True, ()
