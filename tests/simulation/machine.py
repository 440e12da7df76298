"""A server that crashes, on a store that fails, in a time that passes only by waiting."""

import asyncio
import selectors
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import count
from unittest.mock import patch

from rankwire.protocol import RankwireError
from rankwire.server import ManualClock, StoreError
from rankwire.server.assembly import start_runtime
from rankwire.server.config import load_config
from rankwire.server.runtime import Caller, Session
from rankwire.server.store import NotWritten, Store
from tests.support.stores import contents


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now, loop = 0.0, self

        class Skipper(selectors.SelectSelector):
            def select(self, timeout=None):
                assert timeout is not None, "every task is waiting for another"
                loop.now += timeout + 1e-6
                return []

        super().__init__(Skipper())

    def time(self):
        return self.now

    def run_in_executor(self, executor, work, *args):
        (done := self.create_future()).set_result(work(*args))
        return done


@contextmanager
def virtual_time(loop):
    """Slices of work end after so many looks at the stopwatch."""
    looks = count()
    with ExitStack() as stack:
        for module in ("basics._pacing", "views._views"):
            stopwatch = lambda: loop.now + next(looks) * 5e-5  # noqa: E731
            stack.enter_context(patch(f"rankwire.server.runtime.{module}.perf_counter", stopwatch))
        stack.enter_context(patch("rankwire.server.runtime.commit._tail.return_free_memory", int))
        yield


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

    def contents(self):
        _, journal, keys, _ = self._do(contents(self._store.dump()))
        return b"".join([*(key + value for _, key, value in keys), *(e for _, _, e in journal)])


class Machine:
    def __init__(self, config, rng, counts: Counter, backing):
        self.rng, self.counts = rng, counts
        self.clock, self.disk = ManualClock("2027-01-04T00:00Z"), Disk(rng, counts, backing)
        self.crash_rate = 0  # for each acknowledgement
        self._config = load_config(config)
        self._is_up = asyncio.Event()
        self._asked = set()
        self.lives = 0

    async def boot(self):
        self.runtime = await start_runtime(self._config, self.disk, self.clock)
        self.session = Session(Caller("admin", id="root"))
        self.lives += 1
        self._is_up.set()

    def crash(self):
        if self._is_up.is_set():
            self.counts["crashes"] += 1
            self._booting = asyncio.create_task(self._reboot(self.halt()))

    def halt(self):
        """No answer gets out from here on, and no task takes another step."""
        self._is_up.clear()
        self.runtime.node.out_of_service = "it has crashed"
        for answer in sorted(self._asked, key=lambda each: each.number):
            if not answer.done():
                answer.set_exception(RankwireError("unavailable", "it has crashed", unsure=True))
        for task in sorted(self.runtime.tasks, key=lambda task: int(task.get_name()[5:])):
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

    def send(self, request, session=None):
        """One attempt. The machine must be up."""
        answer = _Answer()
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

    async def ask(self, request, may_give_up=False):
        """Until there is a verdict. None if it was given up, having surely not been applied."""
        is_unsure = False
        for _ in range(10_000):
            await self.up()
            try:
                return await self.send(request)
            except RankwireError as error:
                if not error.retry:
                    return error
                is_unsure |= error.unsure
                if may_give_up and not is_unsure:
                    return None
                await asyncio.sleep(0.01)
        raise AssertionError(f"{request} never gets an answer")


class _Answer(asyncio.Future):
    number = 0
