"""The runtime connects the parts of this package, installs features, and starts and stops."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import AsyncExitStack, suppress
from time import monotonic
from typing import Any, ClassVar, Self

from msgspec import msgpack
from msgspec.structs import asdict

from rankwire.protocol import RankwireError

from ..store import Store, StoreError
from .background import Jobs, Outbox, Receiver, TimerJob, Timers
from .basics import ALL_PARTITIONS, Address, Clock, Limits, Tasks
from .calls import DEFAULT_TENANT, Dispatcher, Mirror, NodeState, Procedures, Route
from .commit import Effects, Journal, Reader
from .groups import (
    ActorCache,
    Group,
    Host,
    IndexHost,
    PlayerData,
    ReceiptLogs,
    ReceiptPlayerData,
    Replica,
    Replicas,
    expire_receipts,
    write_once,
)
from .views import Views

_DRAIN_S = 10
_READS_GRACE_S = 0.5

StartupAction = Callable[[], object]


class Feature:
    """A feature's `_feature.py` subclasses this to declare all that it adds to the server."""

    spaces: ClassVar[Collection[str]] = ()  # the first name of each space that it stores keys in
    replicas: ClassVar[Collection[type[Replica]]] = ()  # of its actors that can be large
    routes: Sequence[Route] = ()
    receivers: Sequence[Receiver[Any]] = ()
    timers: Mapping[str, TimerJob] = {}  # by the kind of group
    player_data: Mapping[str, PlayerData] = {}  # by the kind of group
    mirrors: Sequence[Mirror] = ()

    async def check_config(self) -> list[str]:
        """Describe each setting that would misread stored data. If any, the server won't start."""
        return []

    async def take_over(self, partitions: Set[int]) -> Sequence[StartupAction]:
        """Look for unfinished work in partitions that this node is about to serve.

        The returned actions run, without a pause, at the moment that the node begins to serve.
        After a reload, this is called again for the partitions that the node serves already.
        """
        return ()

    # A reload builds each feature again from the new config. That `successor` never serves.

    def differs(self, successor: Self, address: Address) -> bool:
        """Tell whether the successor has other settings for a group. If so, the group is paused."""
        return False

    async def adopt(self, successor: Self) -> None:
        """Take over the successor's settings."""

    def update(self, group: Group) -> bool:
        """Give a paused group the adopted settings. If no feature does, the group is unloaded."""
        return False


class Runtime:
    def __init__(
        self, store: Store, clock: Clock, limits: Limits, reader: Reader | None = None
    ) -> None:
        """With another runtime's `reader`, it can check a config against that one's data."""
        self.store = store
        self.clock = clock
        self.limits = limits
        self.is_closing = False
        self.resources = AsyncExitStack()  # these are released last
        self.features: list[Feature] = []
        self.spaces = {"outbox", "inbox", "timers", "receipts", "players"}
        self.player_data: dict[str, PlayerData] = {}
        self.mirrors: list[Mirror] = []
        self.observers: list[Callable[[Effects, bool], None]] = []  # with whether it committed
        self.tenants = {DEFAULT_TENANT}  # the tenants that the config names

        self.node = node = NodeState()
        self.tasks = tasks = Tasks()
        self.procedures = procedures = Procedures(node)
        self.dispatcher = dispatcher = Dispatcher(node, clock, limits, tasks)
        traffic, scheduler = dispatcher.traffic, dispatcher.read_scheduler
        self.journal = journal = Journal(store, limits, traffic, self._on_change, self._on_fenced)
        reader = reader or Reader(store, journal, scheduler, traffic, node, procedures)
        self.reader = reader
        self.jobs = jobs = Jobs(node, tasks, limits)
        self.views = Views(dispatcher)
        actor_cache = ActorCache(dispatcher)
        self.host = Host(
            limits=limits,
            clock=clock,
            started_at_ms=clock.now_ms(),
            traffic=traffic,
            journal=journal,
            reader=reader,
            read_scheduler=scheduler,
            read_quota=dispatcher.read_quota,
            storage_quota=dispatcher.storage_quota,
            timers=Timers(node, clock, tasks, jobs, reader),
            outbox=Outbox(dispatcher, procedures, jobs, journal, reader),
            dispatcher=dispatcher,
            actor_cache=actor_cache,
            replicas=Replicas(actor_cache, clock, traffic),
            receipt_logs=ReceiptLogs(IndexHost(limits, clock, tasks, journal, reader)),
            write_once=write_once,
        )
        self.player_data["receipts"] = ReceiptPlayerData(self.host)
        self._loops: list[asyncio.Task[None]] = []
        self._sweeps: list[asyncio.Task[None]] = []
        self._reloads = 0
        self._catch_up = procedures.at_each_owner("catch up", self.catch_up_here)

    def install(self, feature: Feature) -> None:
        if taken := self.spaces.intersection(feature.spaces):
            raise ValueError(f"two features store keys in the space {min(taken)!r}")
        self.features.append(feature)
        self.spaces.update(feature.spaces)
        self.add_routes(feature.routes)
        self.host.outbox.receivers |= {each.message.kind: each for each in feature.receivers}
        self.host.replicas.kinds |= {each.kind: each for each in feature.replicas}
        self.host.timers.handlers |= feature.timers
        self.player_data |= feature.player_data
        self.mirrors += feature.mirrors

    def add_routes(self, routes: Iterable[Route]) -> None:
        self.dispatcher.routes.update({route.request: route for route in routes})

    # Reloading

    def differs(self, successor: "Runtime", address: Address) -> bool:
        pairs = zip(self.features, successor.features, strict=False)
        return any(feature.differs(new, address) for feature, new in pairs)

    async def adopt(self, successor: "Runtime") -> None:
        """Take over the settings of a runtime that was built from a new config."""
        if successor.limits != self.limits:
            for name, value in asdict(successor.limits).items():
                setattr(self.limits, name, value)
            self.dispatcher.follow_limits()
            if self.node.out_of_service is None:
                self._start_sweeps()
        self.tenants = successor.tenants
        self.host.started_at_ms = self.clock.now_ms()
        for feature, new in zip(self.features, successor.features, strict=False):
            await feature.adopt(new)
        self._reloads += 1

    async def find_new_work(self) -> None:
        """Start the work that a start with the adopted settings would have found."""
        self.host.outbox.retry_refused()
        await self.host.timers.find_dropped()
        for feature in self.features:
            for action in await feature.take_over(set(self.node.partitions)):
                action()

    # Partitions

    async def prepare(self, partitions: Set[int]) -> list[StartupAction]:
        """Find the unfinished work in partitions that the journal has claimed."""
        reloads = self._reloads
        actions: list[StartupAction] = [
            *await self.host.timers.take_over(partitions),
            *await self.host.outbox.take_over(partitions),
        ]
        for feature in self.features:
            actions += await feature.take_over(partitions)
        return actions if reloads == self._reloads else await self.prepare(partitions)

    def serve(self, partitions: Set[int], actions: Iterable[StartupAction]) -> None:
        """Begin to run the groups and jobs of partitions, with the result of `prepare`."""
        self.node.partitions |= partitions
        for action in actions:
            action()

    async def release(self, partitions: Set[int], reason: str) -> None:
        """Stop serving partitions. Staged changes still commit, and waiting calls are refused."""
        self.node.partitions -= partitions
        self._refuse_waiting(partitions, reason)
        await self.tasks.stop(lambda partition: partition in partitions)
        self.host.timers.forget(partitions)
        self.host.outbox.forget(partitions)
        self.host.receipt_logs.forget(partitions)
        self.host.replicas.forget(partitions)

    def has_calls_in(self, partitions: Set[int]) -> bool:
        groups = self.host.groups.values()
        return any(group.pending and group.partition in partitions for group in groups)

    # Starting and stopping

    async def start(self) -> None:
        """Begin to serve the partitions that the journal has claimed."""
        partitions, host = set(self.journal.tail.epochs), self.host
        actions = await self.prepare(partitions)
        self._loops = [*map(self.tasks.spawn, (host.journal.run(), host.journal.tail.run()))]
        self._start_sweeps()
        self.node.out_of_service = None
        self.serve(partitions, actions)

    def _start_sweeps(self) -> None:
        """Their periods follow from the limits, so they start again when those change."""
        for task in self._sweeps:
            task.cancel()
        sweeps = self.host.actor_cache.run(), expire_receipts(self.host)
        self._sweeps = [*map(self.tasks.spawn, sweeps)]

    async def step_down(self, reason: str) -> None:
        """Drop every partition at once. Views stay open, and `start` may be called again."""
        self.node.out_of_service, self.dispatcher.is_draining = reason, False
        for task in (loops := self._loops + self._sweeps):
            task.cancel()
        await self.release(ALL_PARTITIONS, reason)
        await asyncio.gather(*loops, return_exceptions=True)
        await self.journal.reset()

    async def catch_up(self, tenant: str | None, patience_s: float = 1) -> None:
        """Wait briefly for background work that is due. A `tenant` of None means every tenant."""
        with suppress(RankwireError, TimeoutError):
            async with asyncio.timeout(patience_s):
                await self._catch_up(tenant, patience_s)

    async def catch_up_here(self, tenant: str | None, patience_s: float) -> None:
        self.host.timers.fire_due()
        await self.jobs.finish(tenant, patience_s)

    async def drain(self, reads_grace_s: float = _READS_GRACE_S) -> None:
        """Refuse new calls, and give the accepted ones time to finish.

        Reads get less time, because a client can repeat them on another node.
        """
        self.is_closing = True
        self.dispatcher.is_draining |= self.node.out_of_service is None
        self.node.out_of_service = "the server is shutting down"
        began = monotonic()
        while self._has_calls() and (waited_s := monotonic() - began) < _DRAIN_S:
            if waited_s > reads_grace_s:
                self.dispatcher.waiting_reads.drop_all()
            await asyncio.sleep(0.002)

    async def close(self) -> None:
        await self.drain(reads_grace_s=_DRAIN_S)  # an engine's callers cannot try another node
        images = self._take_images()
        self._refuse_everything("the server is shutting down")
        await self.tasks.stop(lambda _: True)
        self.journal.abandon()
        async with AsyncExitStack() as last, self.resources:
            last.push_async_callback(self.tasks.stop, lambda _: True)  # other nodes may start more
            # The checkpoint and the images only make the next start quicker.
            if self.journal.certain and await self.journal.tail.checkpoint():
                with suppress(StoreError):
                    for space, pages in images.items():
                        await self.store.save_image(space, map(msgpack.encode, pages))

    def _take_images(self) -> dict[bytes, Iterator[dict[bytes, bytes]]]:
        """A group with nothing staged holds exactly what has been committed."""
        return {
            actor.space: pages
            for group in self.host.groups.values()
            if group.stage is None
            for actor in group.actors.values()
            if actor.ready and (pages := actor.take_image()) is not None
        }

    def _has_calls(self) -> bool:
        cluster = self.node.cluster
        is_forwarding = cluster is not None and cluster.is_forwarding
        is_busy = self.dispatcher.coroutines > 0 or self.dispatcher.holds is not None
        return is_busy or is_forwarding or self.has_calls_in(ALL_PARTITIONS)

    def _on_change(self, effects: Effects, is_committed: bool) -> None:
        self.host.timers.note_changes(effects)
        self.host.outbox.note_changes(effects, is_committed)
        if self.host.replicas.offers:
            self.host.replicas.note_changes(effects)
        for observe in self.observers:
            observe(effects, is_committed)
        for spaces in (effects.spaces, effects.cleared):
            self.views.note_changes(spaces)
            if self.node.cluster is not None:
                self.node.cluster.note_changes(spaces)

    def _on_fenced(self) -> None:
        self._refuse_everything("another server has taken over this store")
        if self.node.cluster is not None:
            self.node.cluster.note_fenced()

    def _refuse_everything(self, reason: str) -> None:
        self.node.out_of_service, self.dispatcher.is_draining = reason, False
        self._refuse_waiting(ALL_PARTITIONS, reason)

    def _refuse_waiting(self, partitions: Set[int], reason: str) -> None:
        for group in list(self.host.groups.values()):
            if group.partition in partitions:
                for call in group.reset():
                    error = RankwireError("unavailable", reason)
                    call.session.note_refusal(call.request, error)
                    group.answer(call, error)
