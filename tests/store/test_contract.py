"""Rankwire's own stores run the suite that it ships."""

import pytest

from rankwire.server.store import MemoryStore, SqliteStore, store_at
from rankwire.server.store.testing import SharedStoreSuite, StoreSuite
from tests.support.databases import ALL_KINDS


class TestMemory(StoreSuite):
    @pytest.fixture
    def new_store(self):
        return MemoryStore


class TestSqlite(StoreSuite):
    @pytest.fixture
    def new_store(self, tmp_path):
        return lambda: SqliteStore(tmp_path / "a b?#.db")


class TestEmbedded(StoreSuite):
    @pytest.fixture(params=["libsql", "turso"])
    def new_store(self, request, tmp_path):
        return lambda: store_at(f"{request.param}:///{tmp_path}/a b.db")


class TestServers(SharedStoreSuite):
    @pytest.fixture(params=ALL_KINDS)
    def new_store(self, request, databases):
        url = databases.empty(request.param).url
        return lambda: store_at(url)
