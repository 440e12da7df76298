"""A message reaches its group once and in order, whatever happens to the commits on its way."""

import asyncio
from contextlib import suppress
from datetime import timedelta

import pytest

from rankwire.protocol import Problem, RankwireError
from rankwire.server.runtime import (
    ALL_PARTITIONS,
    Cell,
    Duration,
    Feature,
    Group,
    Limits,
    Message,
    MessageBatch,
    Receiver,
    Runtime,
    StateCell,
    StepRunner,
    applied_once,
    partition_of,
)
from rankwire.server.store import StoreError
from tests.support import turns, until


class Note(Message):
    kind = "note"

    text: str


class Notes(StateCell[list[str]]):
    shape = list[str]


class Notebook(Feature):
    """The group "from" sends notes, and the group "to" stores each one that it receives."""

    spaces = ("notes",)

    def __init__(self, runtime, step_size):
        self.runtime = runtime
        self.host = runtime.host
        self.unwanted = set()
        self._apply = applied_once(self.host, self._find, self._store, step_size)
        self.receivers = [Receiver(Note, self._deliver, batch_size=2)]

    async def send(self, *texts):
        def send(group, call):
            self._cell(group, call)
            for text in texts:
                group.send(("notebook", "default", "to"), Note(text))
            self._store(group, call, [Note(text) for text in texts])

        await self._steps("from")(send)

    async def notes(self, name):
        return await self._steps(name)(lambda group, call: list(self._cell(group, call).state))

    async def flush(self):
        return await self.host.outbox.flush("default", Note.kind)

    async def _deliver(self, batch):
        unwanted = {key for key, note in batch.messages.items() if note.text in self.unwanted}
        if wanted := {key: note for key, note in batch.messages.items() if key not in unwanted}:
            await self._apply(batch._replace(messages=wanted))
        return dict.fromkeys(unwanted, Problem("rejected", "it is not wanted", False))

    def _store(self, group, call, notes):
        cell = self._cell(group, call)
        cell.state += [note.text for note in notes]
        cell.save()

    def _cell(self, group, call):
        return group.need(call, Notes, Cell.key_of(b"notes", group.key))

    def _find(self, caller, name):
        address = "notebook", caller.tenant, name
        return self.host.groups.get(address) or Group(self.host, address)

    def _steps(self, name):
        return StepRunner(self.host, "default", lambda caller: self._find(caller, name))


@pytest.fixture(params=[None, 1], ids=["whole", "in steps"])
def start(store, clock, cleanup, request):
    async def start():
        runtime = Runtime(store, clock, Limits(store_retry=Duration(0.001)))
        runtime.install(notebook := Notebook(runtime, request.param))
        await runtime.journal.claim(sorted(ALL_PARTITIONS))
        await runtime.start()
        cleanup.push_async_callback(runtime.close)
        return notebook

    return start


async def send_six(notebook):
    with suppress(RankwireError, StoreError):
        await notebook.send("a", "b", "c")
        await notebook.send("d", "e", "f")
        await notebook.flush()


@pytest.mark.parametrize("commits", range(7))
async def test_messages_arrive_once_and_in_order_after_a_crash(start, store, commits):
    crashing = await start()
    store.commits_left = commits
    await send_six(crashing)
    await crashing.runtime.step_down("it has crashed")
    store.commits_left = None

    notebook = await start()
    await notebook.send("z")
    await notebook.flush()
    sent = await notebook.notes("from")
    assert sent == [*"abcdef"[: 3 * min(commits, 2)], "z"]
    assert await notebook.notes("to") == sent
    await notebook.runtime.journal.tail.checkpoint()
    assert store.keys_in(b"outbox") == 0


@pytest.mark.parametrize("fault", ["refused", "lost", "landed"])
@pytest.mark.parametrize("commits", range(5))
async def test_messages_arrive_once_and_in_order_after_a_failed_commit(
    start, store, commits, fault
):
    notebook = await start()
    store.faults = [None] * commits + [fault]
    await send_six(notebook)
    assert notebook.runtime.journal.failures == 1

    await notebook.send("z")
    await notebook.flush()
    assert await notebook.notes("to") == await notebook.notes("from")


async def test_a_step_does_not_overtake_one_that_waits(start):
    notebook, may_load, seen = await start(), asyncio.Event(), []
    await notebook.send("loads the inbox")
    await notebook.flush()

    def handle(group, call, notes):
        if notes == [Note("slow")] and not may_load.is_set():
            group.wait_for(call, b"load", may_load.wait)
        seen.extend(notes)

    source, notes = partition_of(("notebook", "default", "from")), [Note("slow"), Note("fast")]
    messages = {b"\xff1": notes[0], b"\xff2": notes[1]}
    deliver = applied_once(notebook.host, notebook._find, handle, step_size=1)
    batch = MessageBatch(("notebook", "default", "to"), source, messages)
    delivery = asyncio.ensure_future(deliver(batch))
    await turns()
    assert seen == []
    may_load.set()
    await delivery
    assert seen == notes


async def test_a_refused_message_does_not_hold_up_the_queue(start, clock):
    notebook = await start()
    notebook.unwanted.add("a")
    await notebook.send("a", "b", "c")
    [refusal] = await notebook.flush()
    assert (refusal.message, refusal.problem.code) == (Note("a"), "rejected")
    assert await notebook.notes("to") == ["b", "c"]

    retried = []

    async def accept(batch):
        retried.extend(batch.messages.values())

    notebook.host.outbox.receivers[Note.kind] = Receiver(Note, accept)
    clock.advance(timedelta(minutes=1))
    assert await until(lambda: retried) == [Note("a")]
    assert await notebook.flush() == []
