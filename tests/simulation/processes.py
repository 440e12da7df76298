"""Several processes on one event loop, in a time that passes only by waiting.

Every callback belongs to the process in whose context it was scheduled. So a process can be paused
or killed at any point, and can have a clock that runs at its own speed.
"""

import asyncio
import contextvars
import selectors
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from unittest.mock import patch

_PROCESS = contextvars.ContextVar("process", default=None)
current_process = _PROCESS.get


class Process:
    def __init__(self, name, speed, began_s):
        self.name = name
        self.context = contextvars.Context()
        self.context.run(_PROCESS.set, self)
        self.speed, self.began_s = speed, began_s
        self.is_paused = self.is_dead = False
        self.tasks, self.held = {}, []

    def __str__(self):
        return self.name

    def soon(self, callback, *args):
        asyncio.get_running_loop().call_soon(callback, *args, context=self.context)

    def spawn(self, work):
        return self.context.copy().run(asyncio.create_task, work)

    def resume(self):
        self.is_paused, held, self.held = False, self.held, []
        for callback in held:
            self.soon(callback.resume)

    async def kill(self):
        """What its tasks do as they end reaches nobody, because its sockets check `is_dead`."""
        self.is_dead = True
        self.resume()
        while self.tasks:
            for task in list(self.tasks):
                task.cancel()
            await asyncio.sleep(0.001)


class _Callback:
    __slots__ = ("args", "function", "handle")

    def __init__(self, function, args):
        self.function, self.args = function, args

    def __call__(self):
        if (process := current_process()) is not None and process.is_paused:
            process.held.append(self)
        else:
            self.handle = None  # or only the garbage collector could free it
            self.function(*self.args)

    def resume(self):
        if not self.handle.cancelled():
            self()


class _Task(asyncio.Task):
    """Hashes by age and not by address, so that sets of tasks have the same order in each run."""

    def __init__(self, work, *, loop, **options):
        self.number = next(loop.task_numbers)
        super().__init__(work, loop=loop, **options)
        if (process := current_process()) is not None:
            process.tasks[self] = None
            self.add_done_callback(process.tasks.pop, context=contextvars.Context())

    def __hash__(self):
        return self.number


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now, self.task_numbers, loop = 0.0, count(), self

        class Skipper(selectors.SelectSelector):
            def select(self, timeout=None):
                assert timeout is not None, "every task is waiting for another"
                loop.now += timeout + 1e-6
                return []

        super().__init__(Skipper())
        self.set_task_factory(lambda loop, work, **options: _Task(work, loop=loop, **options))

    def time(self):
        return self.now

    def monotonic(self):
        process = current_process()
        return self.now if process is None else process.began_s + process.speed * self.now

    def call_soon(self, function, *args, context=None):
        callback = _Callback(function, args)
        callback.handle = super().call_soon(callback, context=context)
        return callback.handle

    def call_at(self, when, function, *args, context=None):
        callback = _Callback(function, args)
        callback.handle = super().call_at(when, callback, context=context)
        return callback.handle

    def run_in_executor(self, executor, work, *args):
        (done := self.create_future()).set_result(work(*args))
        return done


@contextmanager
def virtual_time(loop):
    """Slices of work end after so many looks at the stopwatch."""
    looks = count()
    clocks = {"monotonic": loop.monotonic, "perf_counter": lambda: loop.now + next(looks) * 5e-5}
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            for clock, stand_in in clocks.items() if name.startswith("rankwire.server") else ():
                if getattr(module, clock, None) is getattr(time, clock):
                    stack.enter_context(patch.object(module, clock, stand_in))
        stack.enter_context(patch("rankwire.server.runtime.commit._tail.return_free_memory", int))
        yield
