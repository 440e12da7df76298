"""The settings that decide where data is or what it means. All nodes must have the same."""

from collections.abc import Mapping
from zlib import crc32

from msgspec import json

from ._link import VERSION


class Terms:
    def __init__(self, settings: Mapping[str, object]) -> None:
        """`settings` is by topic. Each renewal of the lease shows `digests` to the other nodes."""
        settings = {"its version of Rankwire": VERSION, **settings}
        self.digests = {k: crc32(json.encode(v, order="sorted")) for k, v in settings.items()}

    def conflict_with(self, address: str, digests: Mapping[str, int]) -> str | None:
        """Return why this node cannot work with the one at `address`, or None if it can."""
        for topic, digest in self.digests.items():
            if digests.get(topic, digest) != digest:
                cause = f"the node at {address} differs from this one in {topic}"
                return f"{cause}; give all nodes the same, and stop all of them to change it"
        return None
