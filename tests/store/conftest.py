import pytest

from rankwire.server.store import store_at


@pytest.fixture
def opened(cleanup):
    async def opened(url, patience_s=4, migrate=False):
        store = store_at(url)
        store.patience_s = patience_s
        cleanup.push_async_callback(store.close)
        await store.open(migrate)
        return store

    return opened
