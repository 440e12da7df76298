"""Each partition appends the receipts of keyed writes to a log.

One stored row of the log is a *frame*: receipts of one commit, by the digests of their keys. Frames
are numbered in order, so a checkpoint writes few rows, and all of them in one place. A
`ReceiptIndex` finds the frame of a digest, and usually knows without the store that a key is new.
"""

import asyncio
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec import msgpack

from rankwire.protocol import RankwireError

from ...store import StoreError
from ..basics import KIB, Pacer, Row, int_key, int_of, split
from ..commit import Effects
from ._receipt_index import IndexHost, ReceiptIndex, manifest_row

WRITTEN_AT = struct.Struct(">q")  # receipts, and all rows that expire like them, start with this
_AFTER_FRAMES = b"\xff"  # a scan with no end would first count all the frames
_FRAME_BYTES = 8 * KIB  # a repeat reads a whole frame

_encode = msgpack.Encoder().encode
_decode_frame = msgpack.Decoder(dict[bytes, bytes]).decode


def receipts_space(partition: int) -> bytes:
    """Return the space of numbered receipts, and of the rows that point from players to any."""
    return b"receipts\0%d" % partition


def frames_space(partition: int) -> bytes:
    return b"receipts\0%d\0frames" % partition


def about_key(tenant: str, player: str, receipt: bytes) -> bytes:
    return f"about\0{tenant}\0{player}\0".encode() + receipt


def written_at_ms(stored: bytes) -> int:
    at_ms: int = WRITTEN_AT.unpack_from(stored)[0]
    return at_ms


def encode_row(at_ms: int, body: object) -> bytes:
    return WRITTEN_AT.pack(at_ms) + _encode(body)


def decode_frame(stored: bytes) -> dict[bytes, bytes]:
    return _decode_frame(stored[WRITTEN_AT.size :])


class ReceiptLog:
    """Call `open` first. The log takes part in each batch to which it has appended a receipt."""

    def __init__(self, host: IndexHost, partition: int) -> None:
        self.is_open = False
        self.index = ReceiptIndex(host, partition)
        self._host = host
        self._partition = partition
        self._space = frames_space(partition)
        self._opening = asyncio.Lock()
        self._effects: Effects | None = None  # of the open batch, once it has a receipt
        # These describe the frame that is filling. It is in neither the batch nor the index yet.
        self._frame: dict[bytes, bytes] = {}
        self._frame_bytes = 0
        self._newest_at_ms = 0
        self._pointers: dict[bytes, bytes] = {}  # keys from `about_key`, and their groups

    async def open(self) -> None:
        """Read the frames that no segment covers. The segments then load in the background."""
        async with self._opening:
            if self.is_open:
                return
            index, pacer = ReceiptIndex(self._host, self._partition), Pacer()
            await index.load()
            start = int_key(index.end_frame)
            async for page in self._host.reader.scan(self._space, start, _AFTER_FRAMES):
                for key, stored in page.items():
                    index.add(int_of(key), decode_frame(stored), written_at_ms(stored))
                    if pacer.due:
                        await pacer.rest()
            index.raise_horizon(self.index.horizon_ms)  # a sweep may have run meanwhile
            self.index, self.is_open = index, True
            index.start_upkeep()

    def may_hold(self, digest: bytes) -> bool:
        """If this is false, there is no receipt. Otherwise ask `find`."""
        return digest in self._frame or self.index.may_hold(digest)

    def may_have_dropped(self, since_ms: int) -> bool:
        """Whether `find` may miss a receipt that was written at this time or later."""
        return max(since_ms, 0) < self.index.horizon_ms

    def find(self, digest: bytes, read: Callable[[Row], bytes | None]) -> bytes | None:
        """Return the newest receipt, even if it has expired. `read` must show staged rows too."""
        if digest in self._frame:
            return self._frame[digest]
        for number in self.index.frames_with(digest, read):
            stored = read((self._space, int_key(number)))
            if stored is not None and (receipt := decode_frame(stored).get(digest)) is not None:
                return receipt
        return None

    def check_room(self) -> None:
        """Call this before a write changes anything. It raises if no receipt can be added."""
        self._host.journal.check_writable()
        if not self._frame:
            self.index.check_room()

    def append(
        self, digest: bytes, receipt: bytes, at_ms: int, group: bytes, about: Iterable[str]
    ) -> None:
        """Stage a receipt, and a row that points to it for each player that it is about."""
        if self._effects is None:
            self._effects = self._host.journal.effects(self._partition)
            self._host.journal.batch.participants.append(self)
        if about:
            tenant, name = split(group)[1], int_key(self.index.end_frame) + digest
            self._pointers |= {about_key(tenant, player, name): group for player in about}
        if at_ms > self._newest_at_ms:
            self._newest_at_ms = at_ms
        self._frame[digest] = receipt
        self._frame_bytes += len(receipt)
        if self._frame_bytes >= _FRAME_BYTES:
            self._close_frame()

    def _close_frame(self) -> None:
        assert self._effects is not None
        spaces, number, at_ms = self._effects.spaces, self.index.end_frame, self._newest_at_ms
        stored = encode_row(at_ms, self._frame)
        spaces.setdefault(self._space, {})[int_key(number)] = stored
        self._host.journal.batch.size_bytes += len(stored)
        for key, group in self._pointers.items():  # with the frame's time, to last as long as it
            rows = spaces.setdefault(receipts_space(self._partition), {})
            rows[key] = encode_row(at_ms, (group, b""))
        self.index.add(number, self._frame, at_ms)
        self._begin_frame()

    def _begin_frame(self) -> None:
        self._frame, self._frame_bytes, self._newest_at_ms, self._pointers = {}, 0, 0, {}

    def seal(self) -> None:
        if self._frame:
            self._close_frame()
        self._effects = None

    def discard(self) -> None:
        self._begin_frame()
        self._effects = None

    def settle(self, error: RankwireError | None) -> None:
        """The groups hold the answers."""


class ReceiptLogs:
    """Has the log of each partition that has been asked for."""

    def __init__(self, host: IndexHost) -> None:
        self._host = host
        self._logs: dict[int, ReceiptLog] = {}

    def of(self, partition: int) -> ReceiptLog:
        if partition not in self._logs:
            self._logs[partition] = ReceiptLog(self._host, partition)
        return self._logs[partition]

    def expire(self, partition: int) -> None:
        """Begin to drop what has expired from an index, even if no write has opened it."""
        self._host.tasks.spawn(self._expire(partition), partition)

    async def _expire(self, partition: int) -> None:
        with suppress(StoreError):  # the next sweep tries again
            log = self.of(partition)
            if log.is_open or any(await self._host.reader.get(*manifest_row(partition))):
                await log.open()
                log.index.start_upkeep()

    def forget(self, partitions: Iterable[int]) -> None:
        """Another node may write these partitions from now on. Stop their tasks first."""
        for partition in partitions:
            if (log := self._logs.pop(partition, None)) is not None:
                log.index.unload()
