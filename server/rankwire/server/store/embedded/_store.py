"""Makes the stores, and keeps a second server away from their files."""

from collections.abc import AsyncIterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from .._contract import DumpPage, StoreError, in_use
from ..rules import DatabaseStore
from ..sqlite import lock
from ._database import EmbeddedDatabase


class EmbeddedStore(DatabaseStore):
    def __init__(self, database: EmbeddedDatabase) -> None:
        super().__init__(database)
        self.path = database.path
        self._unlock = ExitStack()

    async def open(self, migrate: bool = False) -> None:
        await self.close()
        with ExitStack() as held:
            held.callback(lock(self.path).release)
            await super().open(migrate)
            self._unlock = held.pop_all()

    async def close(self) -> None:
        with self._unlock:
            await super().close()

    async def load(self, pages: AsyncIterable[DumpPage]) -> None:
        if self._is_open:
            raise in_use(self)
        with ExitStack() as held:
            held.callback(lock(self.path).release)
            await super().load(pages)


def libsql_store(url: str) -> EmbeddedStore:
    import libsql

    connect = partial(libsql.connect, isolation_level=None)
    return EmbeddedStore(EmbeddedDatabase(_path_in(url), connect, (ValueError, libsql.Error)))


def turso_store(url: str) -> EmbeddedStore:
    import turso

    connect = partial(turso.connect, isolation_level=None)
    return EmbeddedStore(EmbeddedDatabase(_path_in(url), connect, (turso.Error,)))


def _path_in(url: str) -> Path:
    scheme, _, rest = url.partition("://")
    if not rest.startswith("/") or rest == "/":
        raise StoreError(
            f"a {scheme} store is a local file, and cannot be a hosted database; "
            f"give {scheme}:///rankwire.db or {scheme}:////absolute/path.db"
        )
    return Path(rest[1:]).resolve()
