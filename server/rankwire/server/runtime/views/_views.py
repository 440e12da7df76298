"""Live views: a read op is answered again whenever the data that it read has changed.

A view is one request, shared by all who subscribe to it. Answering it records the spaces that it
depends on. Each such space has a feed, and a commit to the space makes that feed stale. A stale
feed runs its views again as ordinary reads, and pushes the answers that differ. So no feature needs
to know about views, and a push shows only what a read could show. If an answer will change at a
known time, that time has a feed too.

A read may also say which part of a space it shows. It is then left alone by writes to other parts:
see `_spans.py`.
"""

import asyncio
import math
from collections import Counter, deque
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import count, islice
from time import perf_counter
from typing import Any

from rankwire.protocol import RankwireError, Read

from ..basics import SLICE_S
from ..calls import Call, Caller, Dispatcher, Session
from ._snapshots import Snapshot, Watcher
from ._spans import Span, SpanOwner, Spans

_RETRY_S = 0.05  # otherwise refused views would take a whole core if `push_interval` is zero
_SHARE = 0.4  # while writers are busy, a feed takes at most this share of the loop's time
_SLICE_MAX_S = 0.005
_PUSHES_AT_ONCE = 64  # they take about half of a slice
_URGENT_EVERY_S = 0.01  # between rounds
_URGENT_AT_ONCE = 16
_NO_SPACE = b""  # its feed serves the views that read only settings

Source = bytes | int  # a space, or a time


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
        self.is_one_of_many = False  # if true, even small answers count against the read quota
        self.holds = 0  # counts the watchers, including those that are still joining
        self.latest: Snapshot | None = None
        self.published: Snapshot | None = None
        self.feeds: dict[Source, Feed] = {}
        self.feeds_needed = 0  # how many the first answer since the last `prune` needed
        self.asked_at = -math.inf  # when it was last refreshed
        self._views = views

    @cached_property
    def turn(self) -> asyncio.Lock:
        return asyncio.Lock()

    def depend_on(self, source: Source) -> None:
        if source not in self.feeds and self.holds:
            feed = self.feeds[source] = self._views.feed(source)
            feed.views[self] = feed.spans.awake[self] = None

    def narrow(self, call: Call, owner: SpanOwner, span: Span, subject: bytes | None) -> None:
        """Say that the call's answer shows only this span of an actor's state."""
        # Only a refresh counts. A new subscriber's read is not pushed to the other watchers, and
        # the reads that a coroutine makes are only parts of its answer.
        is_refresh = call.session is self.session and call.request is self.request
        if is_refresh and (feed := self.feeds.get(owner.space)) is not None:
            feed.spans.sleep(self, owner, span, subject)

    def expire_at(self, when_ms: int) -> None:
        if self.holds:
            self.depend_on(when_ms)
            self.feeds[when_ms].wake_at(when_ms)

    def learn(self, sources: Iterable[Source]) -> None:
        """Follow the sources that an answer from another node depended on.

        A new source may have changed before we heard of it, so the view runs once more.
        """
        for source in sources:
            if isinstance(source, int):
                self.expire_at(source)
            elif source not in self.feeds and self.holds:
                self.depend_on(source)
                self.feeds[source].make_stale(only=self)

    def prune(self, but: "Feed | None" = None) -> None:
        """Leave the feeds, such as those of old seasons. The next answer joins those it needs."""
        self.feeds_needed = 0
        for source, feed in list(self.feeds.items()):
            if feed is not but:
                del self.feeds[source]
                self._views.leave(source, self)

    def pass_on(self) -> None:
        """Read in the next watcher's name, so that no watcher depends on another's quota."""
        if (watcher := next(iter(self.watchers), None)) is not None:
            self.watchers[watcher] = self.watchers.pop(watcher)
            self.session.caller = watcher.caller

    def observe(self, data: Any) -> Snapshot:
        """Record an answer, from a refresh or from a new subscriber's first read."""
        self.feeds_needed = self.feeds_needed or len(self.feeds)
        if self.latest is None:
            self.latest = self.published = Snapshot(self.id, 1, data)
        elif data != self.latest.data:
            self.latest = Snapshot(self.id, self.latest.seq + 1, data)
        return self.latest

    def send_latest(self, watchers: Iterable[Watcher]) -> None:
        if self.latest is not None:
            self.latest.send_to(watchers)


class _RoundPacer:
    """Paces a round of refreshes. The more time other tasks took, the longer the next slice is."""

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
        self.spans = Spans[View]()
        self.dispatcher = dispatcher
        self._stale = self._changed = self._was_refused = False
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
        self._start()

    def note_commit(self) -> None:
        self._changed = True
        self._start()

    def wake_at(self, when_ms: int) -> None:
        if self._alarm is None:
            self._alarm = self.dispatcher.tasks.spawn(self._wake(when_ms))

    def close(self) -> None:
        self.spans.disown()
        if self._alarm is not None:
            self._alarm.cancel()

    def _start(self) -> None:
        if self._task is None:
            self._task = self.dispatcher.tasks.spawn(self._run())

    async def _wake(self, when_ms: int) -> None:
        await self.dispatcher.clock.sleep_until(when_ms)
        self._alarm = None
        self.make_stale()

    async def _run(self) -> None:
        try:
            while self._stale or self._changed or self._doubted:
                started, pacer = perf_counter(), _RoundPacer()
                await self._refresh(await self._take_due(pacer), pacer)
                await pacer.rest()
                interval_s: float = self.dispatcher.limits.push_interval
                if self._was_refused:
                    interval_s, self._was_refused = max(interval_s, _RETRY_S), False
                await asyncio.sleep(started + interval_s - perf_counter())
                # Rest for as long as the work took, counting the time spent waiting for others.
                await self._rest(until=started + 2 * pacer.worked_s)
        finally:
            self._task = None

    async def _rest(self, until: float) -> None:
        """Meanwhile, answer a few of the views whose own subjects are written."""
        interval_s = self.dispatcher.limits.push_interval
        while (now := perf_counter()) < until:
            due = (view for view in self.spans.urgent if now - view.asked_at >= interval_s)
            await self._refresh(list(islice(due, _URGENT_AT_ONCE)), _RoundPacer())
            await asyncio.sleep(min(_URGENT_EVERY_S, until - perf_counter()))

    async def _take_due(self, pacer: _RoundPacer) -> list[View]:
        is_stale, is_changed, due = self._stale, self._changed, self._doubted
        self._stale, self._changed, self._doubted = False, False, {}
        if is_stale:
            due |= self.views
        elif is_changed:
            for _ in self.spans.wake():
                if perf_counter() > pacer.until:
                    await pacer.rest()
            due |= self.spans.awake
        return list(due)

    async def _refresh(self, views: list[View], pacer: _RoundPacer) -> None:
        """In a long round, every second turn goes to a view whose own subject has been written."""
        urgent, interval_s = self.spans.urgent, self.dispatcher.limits.push_interval
        now = began = perf_counter()
        for view in views:
            if view.asked_at < began or now - view.asked_at >= interval_s:
                self._ask(view, now)
            if urgent:
                early = next(iter(urgent))
                if now - early.asked_at >= interval_s:
                    self._ask(early, now)
                else:
                    urgent.move_to_end(early)
            if (now := perf_counter()) > pacer.until:
                await pacer.rest()
                await self._publish(pacer)
                now = perf_counter()
        await self._publish(pacer)
        while self._asked:
            self._arrived.clear()
            await pacer.rest(until=self._arrived)
            await self._publish(pacer)

    def _ask(self, view: View, now: float) -> None:
        self.spans.urgent.pop(view, None)
        if not view.holds:
            return
        if len(view.feeds) > 2 * view.feeds_needed > 0 and view in self.views:
            view.prune(but=self)
        view.asked_at = now
        self._asked += 1
        session, route = view.session, self.dispatcher.routes[type(view.request)]
        call = Call(session, session.caller, view.request, route, self._on_answer, view)
        self.dispatcher.dispatch_read(call, view.is_one_of_many)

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
                    watchers = list(view.watchers)
                    for start in range(0, len(watchers), _PUSHES_AT_ONCE):
                        view.send_latest(watchers[start : start + _PUSHES_AT_ONCE])
                        if perf_counter() > pacer.until:
                            await pacer.rest()
                    snapshot.drop_updates()
            elif result.retry:
                if result.code == "rate_limited":
                    view.pass_on()
                self._doubted[view], self._was_refused = None, True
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
        feed.spans.forget(view)
        if not feed.views:
            feed.close()
            del self._feeds[source]
            self._tell_other_nodes(source, is_watched=False)

    @property
    def spaces(self) -> list[bytes]:
        return [source for source in self._feeds if isinstance(source, bytes)]

    async def refresh(self, tenant: str | None, review: bool = False) -> None:
        """Answer the views of a tenant, or of all, again. `review` also checks watchers' rights."""
        pacer = self.dispatcher.traffic.pacer()
        for view in list(self._views.values()):
            if tenant in (None, view.session.caller.tenant):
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
                    feed.note_commit()

    def _tell_other_nodes(self, source: Source, is_watched: bool) -> None:
        if self.dispatcher.node.cluster is not None and isinstance(source, bytes):
            self.dispatcher.node.cluster.watch(source, is_watched)
