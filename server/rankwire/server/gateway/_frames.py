"""Reads and writes unfragmented websocket messages, which are nearly all of the traffic.

The websockets library handles all other frames. Using its parser for these too would cost the
server about a quarter more CPU for each submit of the benchmark's 200 players.
"""

import struct

TEXT, BINARY = 0x81, 0x82  # the first byte of an unfragmented message
PING = 0x89

_FRAMES_AT_ONCE = 256  # one read can hold 40,000

_to_int = int.from_bytes


def to_frame(payload: bytes, first: int) -> bytes:
    """A server's frames are unmasked, so one frame can be sent to many connections."""
    size = len(payload)
    if size < 126:
        return bytes((first, size)) + payload
    if size < 65536:
        return struct.pack("!BBH", first, 126, size) + payload
    return struct.pack("!BBQ", first, 127, size) + payload


def _unmasked(payload: bytes, mask: bytes) -> bytes:
    size = len(payload)
    return (_to_int(payload) ^ _to_int((mask * (size // 4 + 1))[:size])).to_bytes(size)


class FrameSplitter:
    """Cuts a client's bytes into whole frames, and unmasks the ordinary ones itself.

    It returns all other frames unchanged. Only the library decides which frames are invalid.
    """

    __slots__ = ("_needed", "_ordinary", "_partial", "_size_max", "has_more")

    def __init__(self, ordinary: int, size_max: int) -> None:
        self.has_more = False  # whole frames may be left, so call `split` again with no data
        self._ordinary = ordinary
        self._size_max = size_max
        self._partial = bytearray()
        self._needed = 0  # `_partial` holds no whole frame until it has this length

    @property
    def held_bytes(self) -> int:
        return len(self._partial)

    def clear(self) -> None:
        self._partial, self.has_more = bytearray(), False

    def lone_payload(self, data: bytes) -> bytes | None:
        """Returns the payload if the data is one short, ordinary frame. Otherwise use `split`."""
        size = len(data) - 6
        if 0 < size < 126 and data[1] == 0x80 + size and data[0] == self._ordinary:
            return None if self._partial else _unmasked(data[6:], data[2:6])
        return None

    def split(self, data: bytes) -> list[tuple[bool, bytes]]:
        """Returns (True, payload) for each ordinary frame, and (False, frame) for any other."""
        if self._partial:
            self._partial += data
            if len(self._partial) < self._needed:
                return []
            data = bytes(self._partial)
            self.clear()
        frames: list[tuple[bool, bytes]] = []
        at, end = 0, len(data)
        while at < end:
            stop = at + 2
            if stop <= end:
                size, start = data[at + 1] - 0x80, at + 6
                if size >= 126:
                    start += 2 if size == 126 else 8
                    size = int.from_bytes(data[at + 2 : start - 4]) if start <= end else 0
                if not 0 <= size <= self._size_max:  # it is unmasked or too large, which is fatal
                    return [*frames, (False, data[at:])]
                stop = start + size
            if stop > end:
                self._partial += data[at:]
                self._needed = stop - at
                break
            if data[at] == self._ordinary:
                frames.append((True, _unmasked(data[start:stop], data[start - 4 : start])))
            else:
                frames.append((False, data[at:stop]))
            at = stop
            if at < end and len(frames) == _FRAMES_AT_ONCE:
                self._partial, self._needed, self.has_more = bytearray(data[at:]), 0, True
                break
        return frames
