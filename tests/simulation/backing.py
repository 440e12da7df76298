"""A real store for one episode. Its calls take no simulated time, so a seed still replays."""

import asyncio
import threading

from rankwire.server.store import MemoryStore, store_at
from tests.support.stores import contents


def at_once(call):
    try:
        call.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("a memory store never waits")


class Backing:
    """Refuses a store that holds data, and leaves it empty again."""

    def __init__(self, url):
        self.store = store_at(url)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.do(self.store.open())
        _, journal, keys, _ = self.do(contents(self.store.dump()))
        if journal or keys:
            raise SystemExit("the simulation needs an empty store, and this one holds data")
        return self

    def __exit__(self, failure, *_):
        if failure is None:
            self.do(self._empty())
        self.do(self.store.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def do(self, call):
        if not isinstance(self.store, MemoryStore):
            return asyncio.run_coroutine_threadsafe(call, self._loop).result()
        return at_once(call)

    async def _empty(self):
        partitions, _, keys, _ = await contents(self.store.dump())
        claims = await self.store.claim([partition for partition, _, _ in partitions])
        epochs = {partition: claim.epoch for partition, claim in claims.items()}
        await self.store.fold(epochs, [(space, key, None) for space, key, _ in keys])
        while not await self.store.trim(epochs, {p: claim.seq for p, claim in claims.items()}):
            pass
