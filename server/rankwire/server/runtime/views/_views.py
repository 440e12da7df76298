"""Live views: any read op, answered again whenever what it read has changed.

A view is one question, shared by all who ask it. Answering it records which spaces it depends on.
Each such space has a feed, which a commit to the space makes stale. A stale feed asks all its views
again, the way any read is asked, and pushes the answers that differ. So no feature has to know
about views, and a push can show nothing that a read could not. An answer that time alone will
change says when, and that instant has a feed too.
"""

import asyncio
from collections import Counter, deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from time import perf_counter
from typing import Any, Protocol

from rankwire.protocol import Push, RankwireError, Read, make_diff

from ..basics import SLICE_S
from ..calls import Call, Caller, Dispatcher, Session

_SHARE = 0.4  # of the loop's time, which is what a feed takes at most from busy writers
_SLICE_MAX_S = 0.005
_NO_SPACE = b""  # its feed serves the views that read only settings

Source = bytes | int  # a space, or an instant


@dataclass(slots=True)
class Update:
    """A push, and its encodings: each is made by the first watcher that needs it."""

    push: Push
    encoded: dict[Any, bytes] = field(default_factory=dict)


class Snapshot:
    """One answer of a view."""

    __slots__ = ("_updates", "data", "seq", "view_id")

    def __init__(self, view_id: str, seq: int, data: Any) -> None:
        self.view_id = view_id
        self.seq = seq
        self.data = data
        self._updates: dict[tuple[int, bool] | None, Update | None] = {}

    def update_from(self, base: "Snapshot", diff: bool) -> Update | None:
        """What to send a watcher who has `base`; None if that is the same answer."""
        key = (base.seq, diff)
        if key not in self._updates:
            self._updates[key] = self._make_update(base, diff)
        return self._updates[key]

    def drop_updates(self) -> None:
        """Once all who were ready have had theirs: it takes less time now than when it is cold."""
        self._updates.clear()

    def _make_update(self, base: "Snapshot", diff: bool) -> Update | None:
        if base.seq != self.seq - 1 and base.data == self.data:
            return None
        if diff and (change := make_diff(base.data, self.data)):
            return Update(Push(self.view_id, self.seq, change[0], base.seq, change[1]))
        if None not in self._updates:
            self._updates[None] = Update(Push(self.view_id, self.seq, self.data))
        return self._updates[None]


class Watcher(Protocol):
    @property
    def caller(self) -> Caller: ...

    def catch_up(self) -> None:
        """The view has a newer answer."""

    def end(self, error: RankwireError) -> None:
        """The view is over."""

    def review(self) -> None:
        """What its caller may read has changed."""


class View:
    def __init__(
        self, views: "Views", key: Hashable, view_id: str, caller: Caller, request: Read[Any]
    ) -> None:
        self.id = view_id
        self.key = key
        self.request = request
        self.session = Session(caller)
        self.watchers: dict[Watcher, None] = {}
        self.opener = caller.payer
        self.is_one_of_many = False  # then even small answers count against the read quota
        self.holds = 0  # watchers, and those on their way
        self.latest: Snapshot | None = None
        self.published: Snapshot | None = None
        self.feeds: dict[Source, Feed] = {}
        self.feeds_needed = 0  # by its first answer, or the first since it was pruned
        self._views = views

    @cached_property
    def turn(self) -> asyncio.Lock:
        return asyncio.Lock()

    def depend_on(self, source: Source) -> None:
        if source not in self.feeds and self.holds:
            self.feeds[source] = self._views.feed(source)
            self.feeds[source].views[self] = None

    def expire_at(self, when_ms: int) -> None:
        if self.holds:
            self.depend_on(when_ms)
            self.feeds[when_ms].wake_at(when_ms)

    def learn(self, sources: Iterable[Source]) -> None:
        """What an answer from another node depended on. We hear that late, so a change to a new
        source may have been missed, and the view is asked once more."""
        for source in sources:
            if isinstance(source, int):
                self.expire_at(source)
            elif source not in self.feeds and self.holds:
                self.depend_on(source)
                self.feeds[source].make_stale(only=self)

    def prune(self, but: "Feed | None" = None) -> None:
        """Leave the feeds, those of old seasons among them. The next answer joins its own."""
        self.feeds_needed = 0
        for source, feed in list(self.feeds.items()):
            if feed is not but:
                del self.feeds[source]
                self._views.leave(source, self)

    def pass_on(self) -> None:
        """Ask as the next watcher from now on, so that none depends on another's quota."""
        if (watcher := next(iter(self.watchers), None)) is not None:
            self.watchers[watcher] = self.watchers.pop(watcher)
            self.session.caller = watcher.caller

    def observe(self, data: Any) -> Snapshot:
        """Take note of an answer, whoever asked for it."""
        self.feeds_needed = self.feeds_needed or len(self.feeds)
        if self.latest is None:
            self.latest = self.published = Snapshot(self.id, 1, data)
        elif data != self.latest.data:
            self.latest = Snapshot(self.id, self.latest.seq + 1, data)
        return self.latest


class _RoundPacer:
    """Paces a round. Each slice is in proportion to what the others took since the one before."""

    def __init__(self) -> None:
        self.worked_s = 0.0
        self._since = perf_counter()
        self.until = self._since + SLICE_S

    async def rest(self, until: asyncio.Event | None = None) -> None:
        paused = perf_counter()
        self.worked_s += paused - self._since
        await (asyncio.sleep(0) if until is None else until.wait())
        self._since = perf_counter()
        earned_s = (self._since - paused) * _SHARE / (1 - _SHARE)
        self.until = self._since + min(max(earned_s, SLICE_S), _SLICE_MAX_S)


class Feed:
    """The views that depend on one source."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.views: dict[View, None] = {}
        self.dispatcher = dispatcher
        self._stale = False
        self._doubted: dict[View, None] = {}
        self._task: asyncio.Task[None] | None = None
        self._alarm: asyncio.Task[None] | None = None
        self._asked = 0
        self._answered: deque[tuple[View, Any]] = deque()
        self._arrived = asyncio.Event()

    def make_stale(self, only: View | None = None) -> None:
        if only is None:
            self._stale = True
        else:
            self._doubted[only] = None
        if self._task is None:
            self._task = self.dispatcher.tasks.spawn(self._run())

    def wake_at(self, when_ms: int) -> None:
        if self._alarm is None:
            self._alarm = self.dispatcher.tasks.spawn(self._wake(when_ms))

    def close(self) -> None:
        if self._alarm is not None:
            self._alarm.cancel()

    async def _wake(self, when_ms: int) -> None:
        await self.dispatcher.clock.sleep_until(when_ms)
        self._alarm = None
        self.make_stale()

    async def _run(self) -> None:
        try:
            while self._stale or self._doubted:
                views = list(self._doubted | self.views if self._stale else self._doubted)
                self._stale, self._doubted = False, {}
                started, pacer = perf_counter(), _RoundPacer()
                await self._refresh(views, pacer)
                await pacer.rest()
                # Resting as long as it worked matters only when nobody else made it wait.
                period_s = max(self.dispatcher.limits.push_interval, 2 * pacer.worked_s)
                await asyncio.sleep(started + period_s - perf_counter())
        finally:
            self._task = None

    async def _refresh(self, views: list[View], pacer: _RoundPacer) -> None:
        dispatcher = self.dispatcher
        for view in views:
            if not view.holds:
                continue
            session, route = view.session, dispatcher.routes[type(view.request)]
            if len(view.feeds) > 2 * view.feeds_needed > 0 and view in self.views:
                view.prune(but=self)
            self._asked += 1
            call = Call(session, session.caller, view.request, route, self._on_answer, view)
            try:
                dispatcher.read_quota.meter(call, view.is_one_of_many)
            except RankwireError as error:
                self._on_answer(call, error)
            else:
                dispatcher.dispatch(call)
            if perf_counter() > pacer.until:
                await pacer.rest()
                await self._publish(pacer)
        await self._publish(pacer)
        while self._asked:
            self._arrived.clear()
            await pacer.rest(until=self._arrived)
            await self._publish(pacer)

    def _on_answer(self, call: Call, result: Any) -> None:
        assert isinstance(call.view, View)
        if not isinstance(result, RankwireError):
            call.view.observe(result)
        self._asked -= 1
        self._answered.append((call.view, result))
        self._arrived.set()

    async def _publish(self, pacer: _RoundPacer) -> None:
        while self._answered:
            view, result = self._answered.popleft()
            if not isinstance(result, RankwireError):
                if (snapshot := view.latest) is not view.published and snapshot is not None:
                    view.published = snapshot
                    for watcher in list(view.watchers):
                        watcher.catch_up()
                        if perf_counter() > pacer.until:
                            await pacer.rest()
                    snapshot.drop_updates()
            elif result.retry:
                if result.code == "rate_limited":
                    view.pass_on()
                self._doubted[view] = None
            else:
                for watcher in list(view.watchers):
                    watcher.end(result)


class Views:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self._views: dict[Hashable, View] = {}
        self._feeds: dict[Source, Feed] = {}
        self._opened = Counter[Hashable]()  # by payer
        self._ids = count(1)

    def __len__(self) -> int:
        return len(self._views)

    def hold(self, key: Hashable, caller: Caller, request: Read[Any]) -> View:
        view = self._views.get(key)
        if view is None:
            view = self._views[key] = View(self, key, f"v{next(self._ids)}", caller, request)
            self._opened[view.opener] += 1
            view.is_one_of_many = self._opened[view.opener] > self.dispatcher.limits.views
        view.holds += 1
        return view

    def let_go(self, view: View) -> None:
        view.holds -= 1
        if view.holds:
            return
        del self._views[view.key]
        self._opened[view.opener] -= 1
        if not self._opened[view.opener]:
            del self._opened[view.opener]
        self.dispatcher.waiting_reads.abandon(view.session)
        view.prune()

    def feed(self, source: Source) -> Feed:
        if source not in self._feeds:
            self._feeds[source] = Feed(self.dispatcher)
            self._tell_other_nodes(source, is_watched=True)
        return self._feeds[source]

    def leave(self, source: Source, view: View) -> None:
        feed = self._feeds[source]
        del feed.views[view]
        if not feed.views:
            feed.close()
            del self._feeds[source]
            self._tell_other_nodes(source, is_watched=False)

    @property
    def spaces(self) -> list[bytes]:
        """All that any view depends on."""
        return [source for source in self._feeds if isinstance(source, bytes)]

    async def refresh(self, tenant: str, review: bool = False) -> None:
        """For a change that no feed stands for, such as a ban, or with `review` one of rights."""
        pacer = self.dispatcher.traffic.pacer()
        for view in list(self._views.values()):
            if view.session.caller.tenant == tenant:
                for watcher in list(view.watchers) if review else ():
                    watcher.review()
                if not view.feeds:
                    view.depend_on(_NO_SPACE)
                if (feed := next(iter(view.feeds.values()), None)) is not None:
                    feed.make_stale()
            if pacer.due:
                await pacer.rest()

    def note_changes(self, spaces: Iterable[bytes]) -> None:
        if self._feeds:
            for space in spaces:
                if (feed := self._feeds.get(space)) is not None:
                    feed.make_stale()

    def _tell_other_nodes(self, source: Source, is_watched: bool) -> None:
        if self.dispatcher.node.cluster is not None and isinstance(source, bytes):
            self.dispatcher.node.cluster.watch(source, is_watched)
