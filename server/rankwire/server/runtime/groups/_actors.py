"""Actors that features build on: a single value, and a cache of a large space."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Generic, TypeVar

import msgspec

from rankwire.protocol import RankwireError

from ..background import Message, MessageBatch
from ..basics import Row, chunks, join
from ..calls import Call, Caller
from ._group import Actor, Group, Host, NotReady, StepRunner

log = logging.getLogger("rankwire")

S = TypeVar("S")
G = TypeVar("G", bound=Group)
M = TypeVar("M", bound=Message)


class Cell(Actor):
    """Owns a single stored value. Its key is `Cell.key_of(space, name)`."""

    is_named_by_callers = True

    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self.space, self.name = self.row_of(key)
        self.value: bytes | None = None

    @staticmethod
    def key_of(space: bytes, name: bytes) -> bytes:
        return space + b"\xff" + name

    @staticmethod
    def row_of(key: bytes) -> Row:
        space, _, name = key.partition(b"\xff")
        return space, name

    @staticmethod
    def overwrite(group: Group, call: Call, values: Mapping[bytes, bytes | None]) -> None:
        """Set cells by key, without loading them. It waits only for a load that has begun."""
        cells = {key: group.need(call, Cell, key) for key in values if key in group.actors}
        for key, value in values.items():
            if key in cells:
                cells[key].set(value)
            else:  # a later load sees this, because it reads staged changes too
                group.open_stage().put(*Cell.row_of(key), value)

    async def load(self) -> None:
        reader = self.group.host.reader
        [self.value] = await reader.get(self.space, [self.name], self.group.partition)

    @property
    def is_blank(self) -> bool:
        return self.value is None

    def set(self, value: bytes | None) -> None:
        self.value = value
        self.put(self.space, self.name, value)

    def note_edit(self, space: bytes, key: bytes, old: bytes, new: bytes | None) -> None:
        self.value = new


class StateCell(Cell, Generic[S]):
    """Holds a struct, with its defaults if nothing is stored. Change `state`, then call `save`."""

    is_named_by_callers = False
    shape: type[S]
    state: S

    async def load(self) -> None:
        await super().load()
        stored = self.value
        self.state = msgspec.msgpack.decode(stored, type=self.shape) if stored else self.shape()

    def save(self) -> None:
        self.set(msgspec.msgpack.encode(self.state))


class KeyCache(Actor):
    """Caches keys of a large space. A miss loads what waiting calls need, and drops the rest."""

    def __init__(self, group: Group, key: bytes) -> None:
        super().__init__(group, key)
        self._found: dict[bytes, bytes | None] = {}  # every change updates this too
        self._missed: dict[Call, list[bytes]] = {}
        self._is_behind = False

    def foresee(self, calls: Iterable[Call]) -> set[bytes]:
        """Return the keys that these calls are likely to ask for."""
        raise NotImplementedError

    def get(self, call: Call, key: bytes) -> bytes | None:
        """Return a key's value. Like `Group.need`, this may make the handler wait and restart."""
        if key not in self._found:
            self._missed.setdefault(call, []).append(key)
            self._is_behind = True
            raise NotReady(self)
        return self._found[key]

    def set(self, key: bytes, value: bytes | None) -> None:
        self._found[key] = value
        self.put(self.space, key, value)

    def note_edit(self, space: bytes, key: bytes, old: bytes, new: bytes | None) -> None:
        if key in self._found:
            self._found[key] = new

    async def load(self) -> None:
        pass

    async def read(self, keys: list[bytes]) -> list[bytes | None]:
        return await self.group.host.reader.get(self.space, keys, self.group.partition)

    async def _prepare(self) -> None:
        await super()._prepare()
        if not self._is_behind:
            return  # no key is missing: the lanes have only paused between slices
        self._is_behind = False
        lanes = self.group.lanes.values()
        self._missed = {lane[0]: self._missed[lane[0]] for lane in lanes if lane[0] in self._missed}
        keys = self.foresee(chain.from_iterable(lanes)).union(*self._missed.values())
        self._found = {key: self._found[key] for key in keys & self._found.keys()}
        unknown = list(keys - self._found.keys())
        values = await self.read(unknown)
        self._found.update(zip(unknown, values, strict=True))


class _Inbox(StateCell[dict[int, bytes]]):
    """Stores the id of the last applied message, for each partition that has sent any."""

    shape = dict[int, bytes]


def applied_once(
    host: Host,
    find: Callable[[Caller, str], G],
    handle: Callable[[G, Call, list[M]], object],
    step_size: int | None = None,
) -> Callable[[MessageBatch[M]], Awaitable[None]]:
    """Make a `Receiver.deliver` from a handler. The handler sees each message exactly once.

    With `step_size`, it gets that many at a time, and other work runs in between. The steps do not
    wait for each other's commits. Messages for a group that no longer exists are dropped.
    """

    def apply(batch: MessageBatch[M], ids: list[bytes], after: bytes, group: G, call: Call) -> bool:
        """Returns False, and does nothing, unless the message `after` has been applied."""
        name = join(batch.messages[ids[0]].kind, *batch.to)
        inbox = group.need(call, _Inbox, Cell.key_of(b"inbox", name))
        if (seen := inbox.state.get(batch.source, b"")) < after:
            return False
        if new := [batch.messages[each] for each in ids if each > seen]:
            handle(group, call, new)
            inbox.state[batch.source] = ids[-1]
            inbox.save()
        return True

    async def apply_all(batch: MessageBatch[M]) -> bool:
        _, tenant, name = batch.to
        step, after = StepRunner(host, tenant, lambda caller: find(caller, name)), b""
        steps: list[asyncio.Future[bool]] = []
        try:
            for ids in chunks(batch.messages, step_size or len(batch.messages)):
                if steps:
                    await asyncio.sleep(0)
                steps.append(asyncio.ensure_future(step(partial(apply, batch, ids, after))))
                after = ids[-1]
            return all([await each for each in steps])
        finally:
            for each in steps:
                each.cancel()  # otherwise asyncio logs the errors after the first

    async def deliver(batch: MessageBatch[M]) -> None:
        try:
            while not await apply_all(batch):
                pass  # a step has overtaken one that was waiting for a load
        except RankwireError as error:
            if error.code != "not_found":
                raise
            log.warning("messages for %r are dropped: %s", batch.to, error)

    return deliver
