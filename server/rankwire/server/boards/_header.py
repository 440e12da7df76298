"""A board's entry in the catalog, which is also the gate to its lists.

Deleting a board is one small commit that marks this entry. The data is purged afterwards, in
bounded steps that can be repeated. No list loads until the header is ready, and a marked header is
not ready until the purge is over, so a crash halfway shows nothing and loses nothing.
"""

import msgspec

from ..runtime import Cell, Group
from ._spaces import BoardHeader, index_space, join, read_header, refs_space, split


class Header(Cell):
    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.shown = False
        self._tenant, self._board = split(self.name)

    def get(self) -> BoardHeader | None:
        return read_header(self.value)

    def save(self, header: BoardHeader) -> None:
        self.set(msgspec.msgpack.encode(header))

    async def load(self) -> None:
        await super().load()
        if (header := self.get()) is not None and header.deleted:
            await self.group.settled()
            await self._purge()

    async def _purge(self) -> None:
        lists = join("lists", self._tenant, self._board)
        start: bytes | None = b""
        while start is not None:
            page, start = await self.group.runtime.reader.range(lists, start, None, 256)
            for season_and_scope in page:
                await self._purge_list(season_and_scope)
        self._clear(lists, join("imports", self._tenant, self._board))
        self.set(None)
        await self.group.settled()

    async def _purge_list(self, season_and_scope: bytes) -> None:
        runtime = self.group.runtime
        space = join("list", self._tenant, self._board, "") + season_and_scope
        index_suffix = join("", self._board, "") + season_and_scope
        async for players in runtime.reader.scan(space):
            runtime.journal.check_writable()
            for player in filter(None, players):
                self.put(index_space(self._tenant, player), player + index_suffix, None)
            await self.group.settled()
        self._clear(space, refs_space(space))

    def _clear(self, *spaces: bytes) -> None:
        self.group.runtime.journal.check_writable()
        for space in spaces:
            self.group.open_stage().effects.clear(space)
