"""A bitmap that rules out most new keys, so that a `ReceiptIndex` need not search each segment."""

from collections.abc import Collection
from mmap import ACCESS_COPY, mmap

FRAME_BITS = 24  # the last bits of an entry, which are not from its digest


class Filter:
    """Has a bit for each entry that was added. With its planned number, at most 1 in 8 is set."""

    __slots__ = ("_bits", "_shift", "added", "size_bytes")

    def __init__(self, entries: int) -> None:
        self.added = 0
        self.size_bytes = self.size_for(entries)
        self._shift = 64 - entries.bit_length()  # from an entry to the number of its byte
        # Filling a `bytearray` with zeros would stop the event loop. These come a page at a time.
        self._bits = mmap(-1, self.size_bytes, access=ACCESS_COPY)

    @staticmethod
    def size_for(entries: int) -> int:
        return 1 << entries.bit_length()

    def add(self, entries: Collection[int]) -> None:
        bits, shift = self._bits, self._shift
        for entry in entries:
            bits[entry >> shift] |= 1 << (entry >> FRAME_BITS & 7)
        self.added += len(entries)

    def may_hold(self, entry: int) -> int:
        return self._bits[entry >> self._shift] >> (entry >> FRAME_BITS & 7) & 1
