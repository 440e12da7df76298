"""A group is a set of actors that commit together, such as the seasons and scopes of one board.

An actor is the only owner of one piece of stored state. Its task loads the state, and then runs
the calls that waited in its mailbox. A call for a loaded actor runs at once, unless its session
has earlier calls waiting.

The mailbox holds *lanes*. A lane is the waiting calls of one session in one group, in order. The
whole lane moves to the actor that its first call needs. So a session's calls never overtake each
other, and a session that waits for an old season delays no other session.

The rules for a handler:

1. It is a plain function, so it runs from start to end without a pause. There are no locks.
2. It first gets every actor that it needs from `need`. If one is not loaded, `need` raises
   `NotReady`, and the handler runs again from the top after the load.
3. Then it validates. Only after that does it change memory and stage the matching effects.

In return, its effects commit together with its receipt. Its answer, even a read's or a refusal, is
held until everything that the handler could have seen is durable.
"""

import asyncio
import logging
import math
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, NoReturn, Self, TypeVar, cast

from msgspec import Raw, msgpack

from rankwire.protocol import LOAD_TEST_TENANTS, RankwireError

from ..background import OUTBOX_SPACES, TIMER_SPACES, Message, Outbox, Timers
from ..basics import (
    Address,
    Clock,
    Limits,
    Pacer,
    Traffic,
    chunks,
    int_key,
    join,
    partition_of,
    player_index_space,
    stored_name,
)
from ..calls import (
    Call,
    Caller,
    Dispatcher,
    LongRead,
    ReadQuota,
    ReadScheduler,
    Route,
    Session,
    Step,
    StorageQuota,
    dropped,
    explain,
)
from ..commit import Journal, Reader
from ._actor_cache import ActorCache
from ._receipt_log import ReceiptLogs
from ._replicas import Replicas, ReplicaSpec
from ._reports import NewAuditEntry, NewEvent, Sighting, Sightings, directory_address

log = logging.getLogger("rankwire")

A = TypeVar("A", bound="Actor")
G = TypeVar("G", bound="Group")
T = TypeVar("T")
Lane = deque[Call]


@dataclass(slots=True)
class Host:
    """What groups and their actors may use of the node that they run on."""

    limits: Limits
    clock: Clock
    started_at_ms: int
    traffic: Traffic
    journal: Journal
    reader: Reader
    read_scheduler: ReadScheduler
    read_quota: ReadQuota
    storage_quota: StorageQuota
    timers: Timers
    outbox: Outbox
    dispatcher: Dispatcher
    actor_cache: ActorCache
    replicas: Replicas
    receipt_logs: ReceiptLogs
    write_once: Callable[["Group", Call], Any]  # runs a write's handler, unless it is a repeat
    groups: dict[Address, Any] = field(default_factory=dict)  # the groups that are in memory


class NotReady(Exception):
    """A handler needs an actor that is still loading. The handler runs again after the load."""

    def __init__(self, actor: "Actor") -> None:
        self.actor = actor


class Actor:
    # Set this if `load` only reads and may be slow. It then takes turns, and stops if nobody waits.
    long_read: LongRead | None = None
    is_named_by_callers = False  # if true, callers can create any number of blank ones

    def __init__(self, group: "Group", key: bytes) -> None:
        self.group = group
        self.key = key  # unique in the group
        self.space = key  # where its state is stored
        self.shown = True  # its state appears in answers, so views must follow it
        self.ready = False
        self.used_at_ms = 0
        self.revision = group.moderation.revision  # the last one that it has applied
        self.stage: Stage | None = None  # holds its latest changes
        self._mailbox: list[Lane] = []
        self._task: asyncio.Task[None] | None = None

    async def load(self) -> None:
        """Read the state from the store."""
        raise NotImplementedError

    async def release(self) -> None:
        """Free large state in slices, because freeing it takes O(n) time."""

    def take_image(self) -> Iterator[dict[bytes, bytes]] | None:
        """Give up all rows of `space` as the server stops, in pages for `Reader.image`."""
        return None

    def replica_spec(self) -> ReplicaSpec | None:
        """Describe the copy that a standby should keep of this actor, if it is large."""
        return None

    def adopt(self, replica: Any) -> None:
        """Take the state from a replica with this actor's spec, instead of a `load`."""
        raise NotImplementedError

    def screen(self, player: bytes) -> None:
        """Hide or show a player whose bans have changed."""

    def note_edit(self, space: bytes, key: bytes, old: bytes, new: bytes | None) -> None:
        """A `RowEditor` has staged a change to one of the actor's rows. Apply it in memory too."""
        raise NotImplementedError

    def entries(self) -> int:
        """Return how much the actor counts against `limits.resident_entries`."""
        return 0

    @property
    def is_blank(self) -> bool:
        """Whether the actor has loaded and found nothing stored."""
        return False

    @property
    def is_wanted(self) -> bool:
        """Whether the actor's load should continue."""
        if (read := self.long_read) is None or self.ready or read.calls or any(self._mailbox):
            return True
        # Finish a load that has begun. Otherwise a list that loads slowly would never be served.
        return read.is_reusable and read.has_had_turn

    @property
    def forgotten(self) -> bool:
        return self.group.actors.get(self.key) is not self

    def put(self, space: bytes, key: bytes, value: bytes | None) -> None:
        """Stage a change to the stored state. The caller makes the same change in memory."""
        stage = self.stage
        if stage is None or stage.sealed:
            stage = self.stage = self.group.open_stage()
        stage.put(space, key, value)

    def unload(self) -> bool:
        """Remove the actor from memory. Returns False, and keeps it, if it is still in use."""
        is_busy = self._task is not None or (self.stage is not None and not self.stage.settled)
        if is_busy or self.group.long_tasks or self.group.is_pinned(self):
            return False
        self.group.forget(self)
        return True

    def post(self, lane: Lane) -> None:
        self._mailbox.append(lane)
        self.start()

    def start(self) -> None:
        if self._task is None:
            self._task = self.group.host.dispatcher.tasks.spawn(self._run())

    def stop(self) -> None:
        if self._task is not None:
            self._task.cancel()

    async def _prepare(self) -> None:
        if not self.ready:
            if (stage := self.group.blocks_loads) is not None and not stage.settled:
                await self.group.settled()
            await self._load_or_adopt()
            self.ready = True
            if self.long_read is not None:
                self.long_read.calls.clear()
            if not self.forgotten:
                self.group.host.actor_cache.admit(self)

    async def _load_or_adopt(self) -> None:
        replicas, pacer = self.group.host.replicas, Pacer()
        spec = self.replica_spec() if replicas.offers else None
        if (replica := replicas.take(self.group.partition, spec)) is None:
            await self.load()
            return
        self.adopt(replica)
        for player in list(self.group.moderation.bans):
            self.screen(player)
            if pacer.due:
                await pacer.rest()

    async def _run(self) -> None:
        try:
            while self._mailbox or not self.ready:
                await self._prepare()
                lanes, self._mailbox = self._mailbox, []
                if not any(lanes):  # the callers that asked for it may have left
                    self.group.review_blanks([self.key])
                pacer = Pacer()
                for lane in lanes:
                    if (awaited := self.group.drain(lane, pacer)) is not None:
                        awaited.post(lane)
                    elif lane:
                        self._mailbox.append(lane)
                    if pacer.due:
                        await pacer.rest()
        except Exception as cause:
            self.group.forget(self)
            error = explain(cause)
            is_over_quota = self.long_read is not None and error.code == "rate_limited"
            for lane in self._mailbox:
                (self.group.refuse_first if is_over_quota else self.group.refuse_lane)(lane, error)
        finally:
            self._task = None


class _Coroutine(Actor):
    """Lets calls wait for a coroutine in the way that they wait for a load."""

    result: Any

    def __init__(self, work: Callable[[], Awaitable[Any]], group: "Group", key: bytes) -> None:
        super().__init__(group, key)
        self.shown = False
        self._work = work

    @property
    def is_fresh(self) -> bool:
        """Whether nothing else has run since the coroutine returned."""
        return self._task is asyncio.current_task()

    async def load(self) -> None:
        self.result = await self._work()

    async def _run(self) -> None:
        await super()._run()
        self.group.forget(self)


class Group:
    checks_rights = False  # true if the rights are stored in the group, so its handlers check them

    def __init__(self, host: Host, address: Address) -> None:
        self.host = host
        self.address = address
        self.tenant = address[1]
        self.key = join(*address)
        self.partition = partition_of(address)
        self.actors: dict[bytes, Any] = {}
        self.lanes: dict[Session, Lane] = {}
        self.long_tasks: dict[bytes, Actor] = {}  # the running ones, by name
        self.keyed_receipts: Any = None  # this actor does not keep the group in memory
        self.kept: Any = None  # a write leaves this for the next, until another op writes
        self.pending = 0  # calls received and not yet answered
        self.stage: Stage | None = None  # the newest stage, until it is settled
        self.blocks_loads: Stage | None = None  # see `stage_for_loads`
        self.moderation = host.dispatcher.moderation.of(self.tenant)
        self._kept_for: Route | None = None
        self._maybe_blank: set[bytes] | None = None  # the actors that `_forget_blanks` will check
        self._reviews_when_idle = False

    def need(self, call: Call, kind: Callable[[Any, bytes], A], key: bytes) -> A:
        """Return the actor `key`. If it is not loaded, start the load and raise `NotReady`."""
        actor: A | None = self.actors.get(key)
        if actor is None:
            actor = self.actors[key] = kind(self, key)
            actor.start()
        actor.used_at_ms = call.now_ms
        if call.pins is not None:
            call.pins.add(key)
        if call.view is not None and actor.shown:
            call.view.depend_on(actor.space)
        if not actor.ready:
            call.pins = call.pins or {key}
            if actor.long_read is not None:
                actor.long_read.join(call)
            raise NotReady(actor)
        if actor.revision != self.moderation.revision:
            self.apply_bans(call, actor)
        return actor

    def apply_bans(self, call: Call, actor: Actor) -> None:
        """Bring an actor up to date with the bans. Override this if some must stay as they are."""
        for player in self.moderation.changed_since(actor.revision):
            actor.screen(player)
        actor.revision = self.moderation.revision

    def need_all(
        self, call: Call, kind: Callable[[Any, bytes], A], keys: Collection[bytes]
    ) -> list[A]:
        """Like `need` for several actors. The missing ones load at the same time."""
        actors, last = [], None
        for key in keys:
            try:
                actors.append(self.need(call, kind, key))
            except NotReady as wait:
                last = wait.actor
        if last is not None:
            raise NotReady(last)  # when the last one has loaded, the others usually have too
        return actors

    def fetch(self, call: Call, work: Callable[[], Awaitable[T]]) -> T:
        """Return the result of a coroutine, such as a read of rows that no actor holds.

        Like `need`, this raises first. The handler runs again as soon as the result is there. If
        the handler then waits for anything else, the result is dropped and `work` runs again.
        The second run must ask for the same work, since it gets the result of the first.
        """
        key = b"fetch\0%d" % id(call.session)  # only the first call of a lane can be waiting
        done: _Coroutine | None = self.actors.get(key)
        if done is not None and done.ready:
            self.forget(done)
            if done.is_fresh and key in (call.pins or ()):
                return cast(T, done.result)
        return cast(T, self.need(call, partial(_Coroutine, work), key).result)

    def start_long_task(self, name: bytes, work: Callable[[], Awaitable[object]]) -> Actor:
        """Start work that takes many commits, unless a task of that name is running.

        The task itself is not stored. Stored state must show that the work is due, so that a
        handler or a timer starts it again after a crash. No actor of the group is unloaded while it
        runs. If it fails, the calls that wait for it are refused.
        """

        async def run() -> None:
            try:
                await self.settled()
                await work()
            finally:
                self.forget(task)

        if name in self.long_tasks:
            return self.long_tasks[name]
        task = self.long_tasks[name] = self.actors[name] = _Coroutine(run, self, name)
        task.start()
        return task

    def wait_for(self, call: Call, name: bytes, work: Callable[[], Awaitable[object]]) -> NoReturn:
        """Start a long task, and run the handler again from the top when the task has ended."""
        call.pins = {name, *(call.pins or ())}
        raise NotReady(self.start_long_task(name, work))

    def steps(self) -> "StepRunner[Self]":
        """Return a runner with which a long task runs handlers in this group."""
        return StepRunner(self.host, self.tenant, lambda _: self)

    def open_stage(self) -> "Stage":
        if self.stage is None or self.stage.sealed:
            self.stage = Stage(self)
        return self.stage

    def stage_for_loads(self) -> "Stage":
        """Return the stage for changes that no actor has in memory. Loads wait for its commit."""
        self.blocks_loads = self.open_stage()
        return self.blocks_loads

    def index_player(self, player: bytes, scope: str = "") -> None:
        """Record in the player index that this group has data of a player. See `PlayerData`."""
        self.open_stage().put(*self._player_index_row(player, scope), b"")

    def unindex_player(self, player: bytes) -> None:
        self.open_stage().put(*self._player_index_row(player, ""), None)

    def _player_index_row(self, player: bytes, scope: str) -> tuple[bytes, bytes]:
        kind, tenant, name = self.address
        key = b"%b\0%b" % (player, join(stored_name(kind, name), "", scope))
        return player_index_space(tenant.encode(), player), key

    def see(self, sighting: Sighting) -> None:
        """Tell the directory of a player who is new here, or whose name here has changed."""
        if not self.tenant.startswith(LOAD_TEST_TENANTS):
            self.open_stage().sightings.append(sighting)

    def audit(self, call: Call, shown: Any = None) -> None:
        """Add the request to the tenant's audit log, unless it is a game server's routine work."""
        request = shown or call.request
        is_routine = call.caller.role != "admin" and getattr(request, "reason", None) is None
        if not is_routine and not self.tenant.startswith(LOAD_TEST_TENANTS):
            by = call.caller.name or call.caller.id  # a console session has its user's name
            self.send(("audit", self.tenant, ""), NewAuditEntry(call.now_ms, by, request))

    def owner_of(self, space: bytes) -> Actor | None:
        """Return the actor that holds the rows of a space, if that actor is in memory."""
        return self.actors.get(space)

    def before_edit(self, call: Call) -> None:
        """Override this to wait, as a handler does, for long tasks that an edit would disturb."""

    def after_edit(self) -> None:
        """Override this to drop values computed from rows that a `RowEditor` may have changed."""

    def clear(self, *spaces: bytes) -> None:
        """Stage the deletion of whole spaces. The caller must `forget` their actors."""
        for space in spaces:
            self.open_stage().effects.clear(space)

    def set_timer(self, due_ms: int | None) -> None:
        """Stage the time at which the group's job runs next. None clears the timer."""
        due = None if due_ms is None else int_key(due_ms)
        self.open_stage().put(TIMER_SPACES[self.partition], self.key, due)

    def run_job(self) -> None:
        self.host.timers.fire(self.key, self.partition)

    def send(self, to: Address, message: Message) -> None:
        """Stage a message for another group. It is delivered if, and only if, this commits."""
        stored = msgpack.encode(message)
        key = self.host.outbox.key_for(self.partition, to, message.kind)
        self.open_stage().put(OUTBOX_SPACES[self.partition], key, stored)

    def emit(self, call: Call, kind: str, data: object) -> None:
        """Add an event to the tenant's event log."""
        event = NewEvent(kind, call.now_ms, Raw(msgpack.encode(data)))
        self.send(("events", self.tenant, ""), event)

    async def settled(self) -> None:
        """Wait until the staged changes are durable. A failed commit stops the waiting actor."""
        if self.stage is not None:
            self.stage.committed = self.stage.committed or asyncio.Event()
            await self.stage.committed.wait()

    def receive(self, call: Call) -> None:
        # A job's steps are always accepted, because the calls in the mailbox may be waiting for it.
        if self.pending >= self.host.limits.mailbox and call.route.request is not Step:
            raise RankwireError("overloaded", "too many requests are waiting here; try again")
        if not self.pending:
            self.host.groups[self.address] = self
        self.pending += 1
        if self.lanes and (lane := self.lanes.get(call.session)):
            lane.append(call)
        elif (waiting := self._attempt(call.route, (call,))) is not None:
            self._open_lane(*waiting)
        else:
            return
        if call.route.only_reads:
            drop = partial(self.drop_reads, call.session)
            self.host.dispatcher.waiting_reads.note(call.session, self, drop)

    def receive_run(self, calls: list[Call]) -> list[Call]:
        """Receive writes of one op, until one of them has to wait. Returns the ones after it."""
        if self.lanes or self.pending + len(calls) > self.host.limits.mailbox:
            return calls
        self.host.groups[self.address] = self
        self.pending += len(calls)
        if (waiting := self._attempt(calls[0].route, rest := iter(calls))) is None:
            return []
        self._open_lane(*waiting)
        self.pending -= len(left := list(rest))
        return left

    def _open_lane(self, call: Call, awaited: Actor) -> None:
        lane = self.lanes[call.session] = Lane([call])
        awaited.post(lane)

    def drop_reads(self, session: Session) -> None:
        """Refuse a session's waiting reads, and stop the loads that only they were waiting for."""
        lane = self.lanes.get(session) or Lane()
        if not (reads := [call for call in lane if call.route.only_reads]):
            return
        writes = Lane(call for call in lane if not call.route.only_reads)
        lane.clear()  # the empty lane stays in an actor's mailbox
        self._close_lane(session)
        if writes:
            self.lanes[session] = writes
            if (awaited := self.drain(writes, Pacer(math.inf))) is not None:
                awaited.post(writes)
        for call in reads:
            for actor in filter(None, map(self.actors.get, call.pins or ())):
                if actor.long_read is not None:
                    actor.long_read.leave(call)
                if not actor.is_wanted:
                    actor.stop()
                    self.forget(actor)
            self.answer(call, dropped())

    def drain(self, lane: Lane, pacer: Pacer) -> Actor | None:
        """Run a lane's calls for one slice. If a call must wait for an actor, return the actor."""
        while lane:
            call = lane[0]
            if (waiting := self._attempt(call.route, (call,))) is not None:
                return waiting[1]
            lane.popleft()
            if not lane:
                self._close_lane(call.session)
            elif pacer.due:
                break
        return None

    def _attempt(self, route: Route, calls: Iterable[Call]) -> tuple[Call, Actor] | None:
        """Run calls of one route. If one must wait for an actor, stop there and return both."""
        moderation, writes, write_once = self.moderation, route.op.writes, self.host.write_once
        if writes and route is not self._kept_for:
            self.kept, self._kept_for = None, route
        for call in calls:
            try:
                if not moderation.is_empty:
                    if moderation.lapses_at <= call.now_ms:
                        moderation.lapse(call.now_ms)
                    if moderation.erased:
                        moderation.check_call(call)
                if writes:
                    result = write_once(self, call)
                else:
                    result = route.handle(self, call, call.request)
            except NotReady as wait:
                call.pins = call.pins or {wait.actor.key}
                return call, wait.actor
            except RankwireError as error:
                result = error.with_traceback(None)
                call.session.note_refusal(call.request, error)
            except Exception as bug:
                result = explain(bug)
                if writes and not self.host.journal.read_only:
                    self.open_stage().batch.spoiled = True
                    self.answer(call, result)
                    continue
            if self.stage is None:
                self.answer_all(((call, result),))
            else:
                self.stage.held.append((call, result))
        return None

    def answer(self, call: Call, result: Any) -> None:
        self.answer_all(((call, result),))

    def answer_all(self, answers: Iterable[tuple[Call, Any]]) -> None:
        for call, result in answers:
            self.pending -= 1
            if call.pins is not None and (
                call.route.only_reads or isinstance(result, RankwireError)
            ):
                self.review_blanks(call.pins)
            if not self.pending:
                if self._reviews_when_idle:
                    self.review_blanks(())
                self.retire_if_empty()
            try:
                call.done(call, result)
            except Exception:  # the other calls in the batch or mailbox must still be answered
                log.exception("delivering an answer failed")

    def refuse_lane(self, lane: Lane, error: RankwireError) -> None:
        if lane:
            self._close_lane(lane[0].session)
        while lane:
            call = lane.popleft()
            call.session.note_refusal(call.request, error)
            self.answer(call, error)

    def refuse_first(self, lane: Lane, error: RankwireError) -> None:
        """Refuse only the first call of a lane, and run the calls behind it."""
        if lane:
            call = lane.popleft()
            if not lane:
                self._close_lane(call.session)
            self.answer(call, error)
            if (awaited := self.drain(lane, Pacer(math.inf))) is not None:
                awaited.post(lane)

    def is_pinned(self, actor: Actor) -> bool:
        return any(actor.key in (lane[0].pins or ()) for lane in self.lanes.values())

    def forget(self, actor: Actor) -> None:
        self.kept = None
        if actor is self.keyed_receipts:
            self.keyed_receipts = None
        elif self.actors.get(actor.key) is actor:
            del self.actors[actor.key]
            self.long_tasks.pop(actor.key, None)
            self.host.actor_cache.remove(actor)
        self.retire_if_empty()

    def reset(self) -> list[Call]:
        """Drop the group's state from memory. Returns the waiting calls, for you to answer."""
        waiting = [call for lane in self.lanes.values() for call in lane]
        for session, lane in list(self.lanes.items()):
            lane.clear()
            self._close_lane(session)
        self.stage = None
        for actor in [*self.actors.values(), self.keyed_receipts]:
            if actor is not None:
                actor.stop()
                self.forget(actor)
        return waiting

    def _close_lane(self, session: Session) -> None:
        del self.lanes[session]
        self.host.dispatcher.waiting_reads.forget(session, self)

    def review_blanks(self, keys: Collection[bytes]) -> None:
        """Forget these actors soon if they are blank, so that invented names use no memory."""
        if self._maybe_blank is None:  # wait a turn, so that this turn's calls can still use them
            self._maybe_blank = set()
            asyncio.get_running_loop().call_soon(self._forget_blanks)
        self._maybe_blank.update(keys)

    def _forget_blanks(self) -> None:
        keys, self._maybe_blank = self._maybe_blank or (), None
        self._reviews_when_idle = self.pending > 0
        for actor in filter(None, map(self.actors.get, keys)):
            if actor.is_named_by_callers and _holds_nothing(actor) and not self.is_pinned(actor):
                self.forget(actor)
        if not self.pending and all(map(_holds_nothing, self.actors.values())):
            for actor in list(self.actors.values()):
                self.forget(actor)

    def retire_if_empty(self) -> None:
        if not self.pending and not self.actors and self.host.groups.get(self.address) is self:
            del self.host.groups[self.address]


def _holds_nothing(actor: Actor) -> bool:
    return actor.ready and actor.stage is None and actor.is_blank


class Stage:
    """One group's part in one batch: its effects, and the answers that wait for them."""

    __slots__ = (
        *("batch", "committed", "effects", "group", "held"),
        *("on_seal", "sealed", "settled", "sightings"),
    )

    def __init__(self, group: Group) -> None:
        journal = group.host.journal
        self.group = group
        self.batch = journal.batch
        self.effects = journal.effects(group.partition)
        self.held: list[tuple[Call, Any]] = []
        self.on_seal: list[Callable[[Stage], None]] = []  # for work done once for each batch
        self.sightings: list[Sighting] = []
        self.committed: asyncio.Event | None = None
        self.sealed = False
        self.settled = False
        self.batch.participants.append(self)

    def put(self, space: bytes, key: bytes, value: bytes | None) -> None:
        changes = self.effects.spaces.get(space)
        if changes is None:
            self.effects.spaces[space] = {key: value}
        else:
            changes[key] = value
        self.batch.size_bytes += len(value or key)

    def seal(self) -> None:
        for add_effects in self.on_seal:
            add_effects(self)
        if self.sightings:
            for some in chunks(self.sightings, Sightings.most):
                self.group.send(directory_address(self.group.tenant), Sightings(some))
        self.sealed = True

    def discard(self) -> None:
        self.sealed = True
        self.held += [(call, None) for call in self.group.reset()]

    def settle(self, error: RankwireError | None) -> None:
        group, held = self.group, self.held
        self.settled = True
        # Idle actors still point here.
        del self.batch, self.effects, self.held, self.on_seal, self.sightings
        if group.stage is self:
            group.stage = None
        if error is None:
            if self.committed is not None:
                self.committed.set()
            group.answer_all(held)
            return
        for call, _ in held:
            if call.route.op.writes:
                call.session.note_refusal(call.request, error)
                group.answer(call, error)
            else:  # run a read again, so that it is answered from durable state
                group.pending -= 1
                group.host.dispatcher.dispatch(call)


class StepRunner(Generic[G]):
    """Lets a job run handlers in a group, which must be on this node.

    `await step(handle)` runs `handle` as a write, and returns when its changes are durable.
    """

    def __init__(self, host: Host, tenant: str, locate: Callable[[Caller], G]) -> None:
        self.host = host
        self.tenant = tenant
        self.locate = locate

    def __call__(self, handle: Callable[[G, Call], T]) -> Awaitable[T]:
        route = Route(
            Step,
            lambda group, call, _: handle(group, call),
            lambda by, _: self.locate(by),
            stays_here=True,
        )
        return self.host.dispatcher.ask(Session(Caller("admin", self.tenant)), Step(), None, route)
