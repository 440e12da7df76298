"""One server that crashes, on a store that fails."""

import asyncio
from collections import Counter

from rankwire.protocol import RankwireError
from rankwire.server import ManualClock, StoreError
from rankwire.server._engine import _Sink
from rankwire.server.assembly import start_runtime
from rankwire.server.config import load_config
from rankwire.server.runtime import Caller, Session, Subscriptions
from rankwire.server.store import NotWritten, Store
from tests.support.stores import contents


async def all_bytes(store):
    _, journal, keys, _ = await contents(store.dump())
    return b"".join([*(key + value for _, key, value in keys), *(e for _, _, e in journal)])


class Answer(asyncio.Future):
    number = 0


class Service:
    """What the world talks to: one server, or a cluster."""

    jump_step_ms = 1

    async def ask(self, request, may_give_up=False):
        """Until there is a verdict. None if it was given up, having surely not been applied."""
        is_unsure = False
        for _ in range(10_000):
            await self.up()
            [result] = await self.send_all([request])
            if not isinstance(result, RankwireError) or not result.retry:
                return result
            is_unsure |= result.unsure
            if may_give_up and not is_unsure:
                return None
            await asyncio.sleep(0.01)
        raise AssertionError(f"{request} never gets an answer")

    def _subscribe(self, runtime, session, request):
        self.sink = _Sink()
        Subscriptions(runtime.views, session, self.sink).subscribe(request, False, self.sink.begin)


class Disk(Store):
    """Each call takes a while. In a storm, a change may be refused, lost, or not confirmed."""

    def __init__(self, rng, counts, backing):
        self.rng, self.counts, self.fault_rate = rng, counts, 0
        self._store, self._do = backing.store, backing.do

    async def _change(self, change):
        faults = ["refused", "lost", "landed"]
        fault = self.rng.choice(faults) if self.rng.random() < self.fault_rate else None
        self.counts[f"changes {fault or 'made'}"] += 1
        await self._wait()
        if fault == "refused":
            raise NotWritten(fault)
        result = None if fault == "lost" else self._do(change())
        await self._wait()
        if fault:
            raise StoreError(fault)
        return result

    async def _wait(self):
        await asyncio.sleep(self.rng.choice([0, 0, 0.0005, 0.003]))

    async def open(self):
        """The real store stays open through crashes."""

    async def close(self):
        pass

    async def claim(self, partitions):
        return self._do(self._store.claim(partitions))

    async def commit(self, entries):
        await self._change(lambda: self._store.commit(entries))

    async def fold(self, epochs, rows):
        await self._change(lambda: self._store.fold(epochs, rows))

    async def clear(self, epochs, space, limit):
        return self._do(self._store.clear(epochs, space, limit))

    async def trim(self, epochs, through):
        return await self._change(lambda: self._store.trim(epochs, through))

    async def scrub(self):
        return self._do(self._store.scrub())

    async def get(self, keys):
        values = self._do(self._store.get(keys))
        await self._wait()
        return values

    async def range(self, space, start, end, limit):
        return self._do(self._store.range(space, start, end, limit))

    async def data_format(self):
        return self._do(self._store.data_format())

    async def commit_format(self, data_format, entries):
        raise NotImplementedError("the simulation begins with a new store")

    async def open_read_only(self):
        raise NotImplementedError("an engine does not only read")

    def dump(self):
        raise NotImplementedError("an engine does not dump")

    async def load(self, pages):
        raise NotImplementedError("an engine does not load")


class Machine(Service):
    def __init__(self, config, rng, counts: Counter, backing):
        self.rng, self.counts = rng, counts
        self.clock, self.disk = ManualClock("2027-01-04T00:00Z"), Disk(rng, counts, backing)
        self.crash_rate = 0  # for each acknowledgement
        self._config = load_config(config)
        self._is_up = asyncio.Event()
        self._asked = set()
        self._backing, self._watched = backing, None

    async def boot(self):
        self.runtime = await start_runtime(self._config, self.disk, self.clock)
        self.session = Session(Caller("admin", id="root"))
        self._is_up.set()

    def stir(self):
        self.disk.fault_rate = self.rng.choice([0, 0.03, 0.15])
        self.crash_rate = self.rng.choice([0, 0, 0.02])

    async def calm(self):
        self.disk.fault_rate = self.crash_rate = 0
        await self.up()
        await asyncio.sleep(0.5)  # longer than any job waits to be tried again
        await self.runtime.catch_up(None, 60)

    def watch(self, request):
        if self._watched is not self.runtime:
            self._watched = self.runtime
            self._subscribe(self.runtime, self.session, request)

    def contents(self):
        return self._backing.do(all_bytes(self._backing.store))

    async def halt(self):
        self._stop_dead()

    def crash(self):
        if self._is_up.is_set():
            self.counts["crashes"] += 1
            self._booting = asyncio.create_task(self._reboot(self._stop_dead()))

    def _stop_dead(self):
        """No answer gets out from here on, and no task takes another step."""
        self._is_up.clear()
        self.runtime.node.out_of_service = "it has crashed"
        for answer in sorted(self._asked, key=lambda each: each.number):
            if not answer.done():
                answer.set_exception(RankwireError("unavailable", "it has crashed", unsure=True))
        for task in list(self.runtime.tasks):
            task.cancel()
        return self.runtime

    async def _reboot(self, dead):
        while tasks := list(dead.tasks):
            for task in tasks:
                task.cancel()
            await asyncio.sleep(0)
        await self.boot()

    async def up(self):
        while not self._is_up.is_set():
            await self._is_up.wait()

    def send_all(self, requests, session=None):
        """One attempt at each. The machine must be up. An error is a result too."""
        sent = (self._send(request, session) for request in requests)
        return asyncio.gather(*sent, return_exceptions=True)

    def _send(self, request, session):
        answer = Answer()
        answer.number = self.counts["requests"] = self.counts["requests"] + 1
        self._asked.add(answer)
        answer.add_done_callback(self._asked.discard)

        def deliver(asked):
            error = asked.exception()
            if answer.done():
                return
            if error is not None:
                answer.set_exception(error)
                return
            answer.set_result(asked.result())
            if self.rng.random() < self.crash_rate:
                self.crash()

        self.runtime.dispatcher.ask(session or self.session, request).add_done_callback(deliver)
        return answer
