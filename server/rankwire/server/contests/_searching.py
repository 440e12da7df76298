"""What a feature gives `player.search`, so that it can search the feature's rankings."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from rankwire.protocol import Entry, SearchPlayers

from ..runtime import Call, Caller, Group


class NameTable(Protocol):
    """Holds players with their names, and no banned ones. A `Ranking` is one."""

    def __len__(self) -> int: ...

    def __contains__(self, player: bytes) -> bool: ...

    def name_of(self, player: bytes) -> str | None: ...

    def entry_of(self, player: bytes) -> Entry | None: ...

    def names(self) -> Iterator[tuple[bytes, str | None]]:
        """Return each player and their name, as they are now. Changes may follow meanwhile."""


NameTables = dict[str | None, NameTable]  # by division, or else under None


class Searchable(NamedTuple):
    locate: Callable[[Caller, SearchPlayers], Group]  # checks the rights, and returns the group
    tables: Callable[[Any, Call, SearchPlayers], NameTables]  # a handler in that group
