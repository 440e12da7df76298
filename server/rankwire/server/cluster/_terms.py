"""The settings that decide where data is or what it means. All nodes must have the same.

A node may have tables that another lacks, so that nodes can be restarted one at a time. But a name
that both serve must have the same rules on both, whichever tables it matches.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from zlib import crc32

from msgspec import json

from ..runtime import Families
from ._link import VERSION

Digests = Mapping[str, int]

_CONFIG = "config"
_REPLACED = "replaced"
_REPLACED_MAX = 16
_VERSION = "its version of Rankwire"
_REMEDY = "give it the file that the others have, and change that with `rankwire reload`"


class Terms:
    """Each renewal of the lease shows `digests` to the other nodes."""

    def __init__(
        self,
        settings: Mapping[str, object],
        tables: Mapping[str, Mapping[str, object]] = {},
        config: object = None,
    ) -> None:
        """`settings` is by topic, and `tables` has the rules of each kind of table, by its name.

        `config` stands for all the settings that a reload changes on every node at once.
        """
        topics = {_VERSION: VERSION, **settings, _CONFIG: config}
        topics |= {f"{kind}\0{name}": of[name] for kind, of in tables.items() for name in of}
        self.digests = {k: crc32(json.encode(v, order="sorted")) for k, v in topics.items()}
        self.on_conflict: Callable[[int], object] = lambda _: None  # gets the other's `config`
        self._kinds = list(tables)

    @property
    def config(self) -> int:
        return self.digests[_CONFIG]

    def adopt(self, successor: "Terms") -> None:
        """Take a reload's terms. From now on, no node may join with the config of before."""
        replaced = [*_tables(self.digests, _REPLACED).values(), self.config]
        self.digests.clear()
        self.digests.update(successor.digests)
        self._note_replaced(replaced)

    def learn_replaced(self, digests: Digests) -> None:
        """Go on refusing what the others refuse, even when all of them have gone."""
        self._note_replaced([*_tables(self.digests | dict(digests), _REPLACED).values()])

    def _note_replaced(self, configs: list[int]) -> None:
        latest = [each for each in configs if each != self.config][-_REPLACED_MAX:]
        self.digests.update({f"{_REPLACED}\0{each}": each for each in latest})

    def conflict_with(self, address: str, digests: Digests) -> str | None:
        """Return why this node cannot work with the one at `address`, or None if it can."""
        if digests.get(_VERSION, self.digests[_VERSION]) != self.digests[_VERSION]:
            cause = f"the node at {address} differs from this one in {_VERSION}"
            return f"{cause}; give all nodes the same, and stop all of them to change it"
        if digests.get(_CONFIG) == self.config:
            return None
        if topic := next(self._differences(digests), None):
            cause = f"this node differs from the one at {address} in {topic}"
        elif self.config in _tables(digests, _REPLACED).values():
            cause = f"this node has a config that a reload has replaced on the node at {address}"
        else:
            return None
        self.on_conflict(digests.get(_CONFIG, 0))
        return f"{cause}; {_REMEDY}"

    def _differences(self, digests: Digests) -> Iterator[str]:
        for topic, digest in self.digests.items():
            if topic != _CONFIG and "\0" not in topic and digests.get(topic, digest) != digest:
                yield topic
        for kind in self._kinds:
            ours, theirs = _tables(self.digests, kind), _tables(digests, kind)
            here, there = Families(dict.fromkeys(ours)), Families(dict.fromkeys(theirs))
            for name in _test_names(list(ours), list(theirs)):
                own, other = here.table_for(name), there.table_for(name)
                if own is not None and other is not None and ours[own] != theirs[other]:
                    match = "" if own == other else f', which is [{kind}."{other}"] there'
                    yield f'the rules or seasons of [{kind}."{own}"]{match}'


def _tables(digests: Digests, kind: str) -> dict[str, int]:
    prefix = f"{kind}\0"
    return {k.removeprefix(prefix): v for k, v in digests.items() if k.startswith(prefix)}


def _test_names(ours: list[str], theirs: list[str]) -> Iterator[str]:
    """Yield the names of tables, and for two families a name that matches both, if any does."""
    yield from (table for table in ours + theirs if "*" not in table)
    families = ([table.split("*") for table in each if "*" in table] for each in (ours, theirs))
    for one, other in product(*families):
        first, last = max(one[0], other[0], key=len), max(one[-1], other[-1], key=len)
        yield "\0".join([first, *one[1:-1], *other[1:-1], last])  # no table has this character
