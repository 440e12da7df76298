"""`Group.send`: how a message gets from one group to another, even across a crash.

A group can commit only to its own partition. So it stores the message in that partition's
*outbox*, in the same commit as the change that caused it. A job then delivers the messages to the
node that owns the destination, and deletes them.

Messages of one type, from one partition to one group, form a queue, and arrive in order. A crash
between delivery and deletion delivers them again. Their ids only ever rise, which lets
`applied_once` skip the repeats.

| Space | Key | Value |
|---|---|---|
| outbox, partition | type of message, destination, id (epoch and serial number) | the message |
"""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Set
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from msgspec import Struct, msgpack

from rankwire.protocol import Problem

from ...store import PARTITIONS, StoreError
from ..basics import Address, Row, int_key, join, partition_of, split
from ..calls import Dispatcher, Procedures
from ..commit import Effects, Journal, Reader
from ._jobs import Jobs

M = TypeVar("M", bound="Message")

OUTBOX_SPACES = [b"outbox\0%d" % partition for partition in range(PARTITIONS)]
_PARTITION_OF = {space: partition for partition, space in enumerate(OUTBOX_SPACES)}
_ID_BYTES = 16
_POLL_S = 0.002
_RETRY_REFUSED_MS = 60_000


class Message(Struct, array_like=True):
    """Subclass it for each type of message. It is stored by position, so add fields at the end."""

    kind: ClassVar[str]  # the stored name of the type


class MessageBatch(NamedTuple, Generic[M]):
    to: Address
    source: int  # the sender's partition
    messages: dict[bytes, M]  # by id, in order


Refusals = dict[bytes, Problem]  # by id


class RefusedMessage(NamedTuple):
    row: Row  # delete this row to discard the message
    message: Any
    problem: Problem


class Receiver(NamedTuple, Generic[M]):
    """How a feature takes one type of message. `deliver` runs on the destination's node.

    Build `deliver` with `applied_once`, unless repeating its work does no harm. If it raises, the
    batch is delivered again, and the queue waits. If it returns refusals, those messages are tried
    again in a minute, and the queue goes on without them.
    """

    message: type[M]
    deliver: Callable[[MessageBatch[M]], Awaitable[Refusals | None]]
    batch_size: int = 64
    # If set, messages wait this long for a full batch, and only `flush` waits for them.
    linger_ms: int = 0


@dataclass(eq=False)
class _Queue:
    partition: int
    prefix: bytes  # all its keys start with this
    waiting: OrderedDict[bytes, None] = field(default_factory=OrderedDict)  # committed ids
    refused: dict[bytes, RefusedMessage] = field(default_factory=dict)
    failure: Exception | None = None  # why the latest delivery failed
    retry: "asyncio.Task[None] | None" = None


def message_key(kind: str, to: Address, epoch: int, serial: int) -> bytes:
    return join(kind, *to, "") + int_key(epoch) + int_key(serial)


class Outbox:
    def __init__(
        self,
        dispatcher: Dispatcher,
        procedures: Procedures,
        jobs: Jobs,
        journal: Journal,
        reader: Reader,
    ) -> None:
        self.receivers: dict[str, Receiver[Any]] = {}  # by the kind of message
        self._node = dispatcher.node
        self._clock = dispatcher.clock
        self._tasks = dispatcher.tasks
        self._jobs = jobs
        self._journal = journal
        self._reader = reader
        self._serials = count()
        self._queues: dict[tuple[int, bytes], _Queue] = {}
        self._deliver = procedures.at_owner(
            "deliver", self._receive, lambda prefix, *_: partition_of(_parse(prefix)[1])
        )

    def key_for(self, partition: int, to: Address, kind: str) -> bytes:
        """Return the key to store a new message under."""
        return message_key(kind, to, self._journal.tail.epochs[partition], next(self._serials))

    def backlog(self, partition: int, to: Address, kind: str) -> int:
        """Count the committed messages that wait for delivery."""
        queue = self._queues.get((partition, join(kind, *to, "")))
        return 0 if queue is None else len(queue.waiting)

    def note_changes(self, effects: Effects, is_committed: bool) -> None:
        """Queue a commit's messages. After a failure any key may exist, so queue all of them."""
        for space in _PARTITION_OF.keys() & effects.spaces.keys():
            if (partition := _PARTITION_OF[space]) in self._node.partitions:
                changes = effects.spaces[space].items()
                self._add(partition, [key for key, value in changes if value or not is_committed])

    async def take_over(self, partitions: Set[int]) -> list[Callable[[], None]]:
        async def find(partition: int) -> Callable[[], None]:
            pages = self._reader.scan(OUTBOX_SPACES[partition])
            return partial(self._add, partition, [key async for page in pages for key in page])

        return await asyncio.gather(*map(find, sorted(partitions)))

    def forget(self, partitions: Set[int]) -> None:
        """Drop the queues of partitions that have left this node. Stop their jobs first."""
        for place in [place for place in self._queues if place[0] in partitions]:
            self._queues.pop(place).waiting.clear()

    def retry_refused(self) -> None:
        for queue in self._queues.values():
            if queue.refused:
                self._retry(queue)

    async def flush(
        self, tenant: str, *kinds: str, to: Address | None = None
    ) -> list[RefusedMessage]:
        """Deliver the messages of these kinds that this node has sent so far, and delete them.

        Returns the messages that were refused, with the reasons. Raises if a delivery fails.
        """
        failures = self._journal.failures
        await self._journal.flush()
        last_ids = {}
        for queue in self._queues.values():
            kind, address = _parse(queue.prefix)
            if kind in kinds and address[1] == tenant and to in (None, address):
                self._retry(queue)
                last_ids[queue] = max(queue.waiting, default=b"")
        for queue, last_id in last_ids.items():
            while queue.waiting and next(iter(queue.waiting)) <= last_id:
                self._node.check_in_service()
                if queue.failure is not None:
                    raise queue.failure
                await asyncio.sleep(_POLL_S)
        await self._journal.flush()
        if self._journal.failures != failures:
            raise StoreError("a commit has failed")
        return [refusal for queue in last_ids for refusal in queue.refused.values()]

    def _queue(self, partition: int, key: bytes) -> _Queue:
        place = partition, key[:-_ID_BYTES]
        if (queue := self._queues.get(place)) is None:
            queue = self._queues[place] = _Queue(*place)
        return queue

    def _add(self, partition: int, keys: list[bytes]) -> None:
        queues: dict[_Queue, None] = {}
        for key in keys:
            queues[queue := self._queue(partition, key)] = None
            queue.waiting[key[-_ID_BYTES:]] = None
        for queue in queues:
            receiver = self._receiver(queue)
            if receiver.linger_ms and len(queue.waiting) < receiver.batch_size:
                self._retry_after(receiver.linger_ms, queue)
            else:
                self._start(queue)

    def _receiver(self, queue: _Queue) -> Receiver[Any]:
        return self.receivers[_parse(queue.prefix)[0]]

    def _start(self, queue: _Queue) -> None:
        kind, to = _parse(queue.prefix)
        name = kind, to[1], to[0], to[2], str(queue.partition)
        drain = partial(self._drain, queue.partition, queue.prefix)
        self._jobs.kick(name, drain, queue.partition, not self._receiver(queue).linger_ms)

    def _retry(self, queue: _Queue) -> None:
        for message_id in sorted(queue.refused, reverse=True):
            queue.waiting[message_id] = None
            queue.waiting.move_to_end(message_id, last=False)
        queue.failure = None
        self._start(queue)

    def _retry_after(self, wait_ms: int, queue: _Queue) -> None:
        if queue.retry is None:
            waiting = self._retry_at(self._clock.now_ms() + wait_ms, queue)
            queue.retry = self._tasks.spawn(waiting, queue.partition)

    async def _retry_at(self, when_ms: int, queue: _Queue) -> None:
        await self._clock.sleep_until(when_ms)
        queue.retry = None
        self._retry(queue)

    async def _drain(self, partition: int, prefix: bytes) -> None:
        if (queue := self._queues.get((partition, prefix))) is None:
            return
        try:
            while queue.waiting:
                await self._deliver_batch(queue)
        except Exception as error:
            queue.failure = error
            raise
        if queue.refused:
            self._retry_after(_RETRY_REFUSED_MS, queue)
        else:
            del self._queues[partition, prefix]
            if queue.retry is not None:
                queue.retry.cancel()

    async def _deliver_batch(self, queue: _Queue) -> None:
        journal, space = self._journal, OUTBOX_SPACES[queue.partition]
        receiver = self._receiver(queue)
        ids = sorted(islice(queue.waiting, receiver.batch_size))
        values = await self._reader.get(space, [queue.prefix + each for each in ids])
        rows = {each: stored for each, stored in zip(ids, values, strict=True) if stored}
        refusals = await self._deliver(queue.prefix, queue.partition, rows) if rows else {}
        if delivered := [queue.prefix + each for each in rows if each not in refusals]:
            journal.check_writable()
            changes = journal.effects(queue.partition).spaces.setdefault(space, {})
            changes.update(dict.fromkeys(delivered))
        for each in ids:
            del queue.waiting[each]
            queue.refused.pop(each, None)
        for each, problem in refusals.items():
            message = msgpack.decode(rows[each], type=receiver.message)
            queue.refused[each] = RefusedMessage((space, queue.prefix + each), message, problem)
        queue.failure = None

    async def _receive(self, prefix: bytes, source: int, rows: dict[bytes, bytes]) -> Refusals:
        kind, to = _parse(prefix)
        receiver = self.receivers[kind]
        decode = msgpack.Decoder(receiver.message).decode
        messages = {each: decode(stored) for each, stored in rows.items()}
        return await receiver.deliver(MessageBatch(to, source, messages)) or {}


def _parse(prefix: bytes) -> tuple[str, Address]:
    kind, group_kind, tenant, name, _ = split(prefix)
    return kind, (group_kind, tenant, name)
