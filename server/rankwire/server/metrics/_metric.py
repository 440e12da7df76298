"""A metric is a group. Each window that someone reads is an actor, which owns a ranking.

A *live* window is stored, and changes in the same commit as each event. Any other window is
*computed*: its load tallies its events. So a request waits for it as for any load, in order and
without delaying other sessions. Later pages come from memory, until a new event outdates it.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack
from itertools import count, cycle

from msgspec import msgpack

from rankwire.protocol import Aggregate, MetricTies, RankwireError

from ..contests import LedgerPage, RankingActor, RankingReplica, ledger_range
from ..ranking import ByPlayer, Change
from ..runtime import (
    KIB,
    Actor,
    Call,
    Cell,
    Group,
    Host,
    LongRead,
    NotReady,
    ReplicaSpec,
    Sighting,
    chunks,
    int_key,
    int_of,
    join,
    past,
    split,
)
from ..schedules import ENDLESS
from ._rules import (
    CheckedEvent,
    Tally,
    Window,
    add,
    new_ranking,
    read_tally,
    rescored,
    resolve_window,
    row_with_event,
    rules_for,
    saturated,
    tally_row,
)
from ._stored import (
    CATALOG,
    MetricHeader,
    MetricHeaderCell,
    MetricQuery,
    MetricSettings,
    MetricSpaces,
    PendingDeletion,
    Rollup,
    WindowKind,
    decode_event,
    encode_event,
    event_key,
)

log = logging.getLogger("rankwire")

_MAINTENANCE = b"maintenance"
_COMPUTED_MAX = 8  # computed windows of one metric in memory
_WATCHED_MAX = 64  # windows that views watch may stay, up to this many
_RECENT_SCOPES_MAX = 1000
_TALLIES_A_PAGE = 128
_LEDGER_PAGES = 8  # in one commit
_ROWS_AT_ONCE_BUSY = 64
_STAGED_BYTES_MAX = 64 * KIB


class Metric(Group):
    def __init__(self, host: Host, tenant: str, name: str, settings: MetricSettings) -> None:
        super().__init__(host, ("metric", tenant, name))
        self.name = name
        self.settings = settings
        self.rules = rules_for(settings.order)
        self.spaces = MetricSpaces(tenant, name)
        self.drafts: dict[bytes, object] = {}  # the rollups that are being written, by space
        self._header_key = Cell.key_of(CATALOG, join(tenant, name))
        self._computed: list[ComputedWindow] = []
        self._serials = count()
        self._recent_times = range(0)
        self._recent_windows: list[tuple[WindowKind, int | None]] = []
        self._recent_spaces: dict[str, list[bytes]] = {}

    def header(self, call: Call) -> MetricHeaderCell:
        header = self.need(call, MetricHeaderCell, self._header_key)
        if not header.is_maintained:
            self.wait_for(call, _MAINTENANCE, MetricMaintenance(self, header).run)
        return header

    def query(
        self, scope: str, window: Window, aggregate: Aggregate, ties: MetricTies | None = None
    ) -> MetricQuery:
        by_time = (ties or self.settings.ties) == "first_event"
        ties = "first_event" if by_time else "player"
        return MetricQuery(scope, window, aggregate, ties)

    # Writing

    def live_windows(self, call: Call, events: Iterable[CheckedEvent]) -> list["StoredWindow"]:
        """Returns a window for each event, scope and declared kind, nested in that order."""
        spaces = []
        for event in events:
            for scope in event.scopes:
                spaces += self._live_spaces(scope, event.at)
        return self.need_all(call, StoredWindow, spaces)

    def record(self, call: Call, event: CheckedEvent) -> bytes:
        """Returns the event's key."""
        writer: _EventWriter | None = self.kept
        if (
            writer is None
            or writer.now_ms != call.now_ms
            or writer.scopes != event.scopes
            or writer.bans_revision != self.moderation.revision
            or event.at not in writer.times
        ):
            header, windows = self.header(call), self.live_windows(call, (event,))
            writer = _EventWriter(self, call, event.scopes, self._recent_times, header, windows)
            self.kept = writer
        key = writer.write(event)
        for computed in self._computed:
            query = computed.query
            if query.scope in event.scopes and query.window.contains(event.at):
                computed.outdated = True
        return key

    def record_even_if_banned(self, call: Call, event: CheckedEvent) -> bytes:
        with ExitStack() as revealed:
            if self.moderation.is_banned(player := event.player.encode()):
                for window in self.live_windows(call, (event,)):
                    revealed.enter_context(window.revealed(player))
            return self.record(call, event)

    def delete(self, call: Call, scope: str | None, source: str | None = None) -> None:
        header = self.header(call)
        if header.value is not None:
            header.state.deletion = PendingDeletion(scope, source)
            header.save()
            prefix = self.spaces.under(scope)
            for actor in list(self.actors.values()):
                is_inside = scope is None or actor.space.startswith(prefix)
                if is_inside and actor is not header and isinstance(actor, RankingActor | Cell):
                    self.forget(actor)
            self.drafts = {k: v for k, v in self.drafts.items() if not k.startswith(prefix)}
            header.is_maintained = False
            self.start_long_task(_MAINTENANCE, MetricMaintenance(self, header).run)

    async def write_page(self, registry: bytes, space: bytes, page: dict[bytes, bytes]) -> None:
        """Write a page of a space that nobody reads yet."""
        self.host.journal.check_writable()
        stage = self.open_stage()
        stage.put(registry, space, b"")
        for player, packed in page.items():
            stage.put(space, player, packed)
        if stage.batch.size_bytes > _STAGED_BYTES_MAX:
            await self.settled()

    def before_edit(self, call: Call) -> None:
        self.header(call)
        for actor in self.actors.values():
            if not actor.ready and not isinstance(actor, RankingActor | Cell):
                raise NotReady(actor)  # a rollup that is being written

    def after_edit(self) -> None:
        for computed in self._computed:
            computed.outdated = True

    def _live_spaces(self, scope: str, at: int) -> list[bytes]:
        """Most events fall in the same windows as the one before."""
        if at not in self._recent_times or len(self._recent_spaces) > _RECENT_SCOPES_MAX:
            settings = self.settings
            around = {n: resolve_window(n, at, settings.timezone) for n in settings.windows}
            starts = [each.start for each in around.values() if each.start is not None]
            ends = [each.end for each in around.values() if each.end is not None]
            self._recent_times = range(max(starts, default=-ENDLESS), min(ends, default=ENDLESS))
            self._recent_windows = [(kind, around[kind[0]].start) for kind in settings.live]
            self._recent_spaces.clear()
        if (spaces := self._recent_spaces.get(scope)) is None:
            spaces = [self.spaces.live(scope, *window) for window in self._recent_windows]
            self._recent_spaces[scope] = spaces
        return spaces

    # Computing

    async def tally(
        self,
        query: MetricQuery,
        arrivals: int,
        saturate: bool = False,
        read: LongRead | None = None,
    ) -> AsyncIterator[dict[bytes, bytes]]:
        """Yields pages of tally rows by player. Only events that arrived before `arrivals` count.

        So the result is that of one moment, however long the reading takes.
        """
        traffic, window, cut_off = self.host.traffic, query.window, int_key(arrivals)
        start = int_key(-ENDLESS if window.start is None else window.start)
        end = int_key(ENDLESS if window.end is None else window.end)
        tallies, pacer = ByPlayer[Tally](), traffic.pacer()
        async for rows in self.host.reader.scan(self.spaces.events(query.scope), start, end, read):
            # The thread shares the GIL with the event loop, so it takes fewer rows if that is busy.
            for some in chunks(rows.items(), _ROWS_AT_ONCE_BUSY if traffic.busy else len(rows)):
                await asyncio.to_thread(_add_rows, tallies, query.aggregate, some, cut_off)
                await pacer.rest()
        while page := tallies.shed(_TALLIES_A_PAGE):
            if saturate:
                page = [(player, saturated(each)) for player, each in page]
            yield {player: tally_row(self.rules, query.ties, each) for player, each in page}
            await pacer.rest()

    def computed(self, call: Call, query: MetricQuery) -> "ComputedWindow":
        arrivals = self.header(call).arrivals
        # A window that the call has waited for was up to date when the call came.
        awaited = call.pins or ()
        usable = (each for each in self._computed if not each.outdated or each.key in awaited)
        computed = next((each for each in usable if each.query == query), None)
        if computed is None:
            computed = ComputedWindow(self, b"computed\0%d" % next(self._serials), query, arrivals)
        if call.view is not None:  # keep it even if blank, or each event would compute it again
            computed.watched, computed.is_named_by_callers = True, False
        try:
            return self.need(call, lambda *_: computed, computed.key)
        except NotReady:
            if computed not in self._computed:
                self._computed.append(computed)
            raise

    def forget(self, actor: Actor) -> None:
        if actor in self._computed:
            self._computed.remove(actor)
        super().forget(actor)

    def make_room(self) -> None:
        """Drop old computed windows, because a new one is about to be ready."""
        count = len(ready := [each for each in self._computed if each.ready])
        for each in ready:
            most = _WATCHED_MAX if each.watched else _COMPUTED_MAX
            if (each.outdated or count >= most) and not self.is_pinned(each):
                self.forget(each)
                count -= 1


class _EventWriter:
    """Stores events that have the same scopes and fall in the same live windows.

    It serves only calls with the same time, because it does not mark its actors as used.
    """

    def __init__(
        self,
        metric: Metric,
        call: Call,
        scopes: list[str],
        times: range,
        header: MetricHeaderCell,
        windows: list["StoredWindow"],
    ) -> None:
        self.now_ms = call.now_ms
        self.scopes = scopes
        self.times = times
        self.bans_revision = metric.moderation.revision
        self._metric = metric
        self._header = header
        self._windows = list(zip(windows, cycle(metric.settings.aggregates)))
        self._spaces = [(scope, *metric.spaces.of_events(scope)) for scope in scopes]

    def write(self, event: CheckedEvent) -> bytes:
        metric, header, player = self._metric, self._header, event.player.encode()
        registry, is_new = metric.spaces.registry, not self._windows
        plans = self._plan(player, event)
        for window, change in plans:
            if change.old is None:
                is_new = True
                if not window.ranking:
                    window.put(registry, window.space, b"")
            window.ranking.apply_unranked(change)
            window.put(window.space, player, change.new)
        if is_new or (event.name and event.name != read_tally(plans[0][1].old or b"").name):
            metric.see(Sighting(event.player, event.at, event.name))
        key = event_key(event.at, header.next_arrival())
        row = encode_event((event.player, event.value, event.name))
        for scope, events, by_player in self._spaces:
            header.put(events, key, row)
            header.put(by_player, player + b"\0" + key, b"")
            if is_new:  # otherwise, an earlier event of this player has done this
                header.put(registry, events, b"")
                header.put(registry, by_player, b"")
                metric.index_player(player, scope)
        return key

    def _plan(self, player: bytes, event: CheckedEvent) -> list[tuple["StoredWindow", Change]]:
        """Windows that hold the same events of a player have the same row, so they share one."""
        plans, ties = [], self._metric.settings.ties
        latest: dict[Aggregate, Change] = {}
        for window, aggregate in self._windows:
            row, change = window.ranking.row_of(player), latest.get(aggregate)
            if change is None or change.old != row:
                new = row_with_event(window.ranking, ties, aggregate, row, event)
                change = latest[aggregate] = Change(player, row, new)
            plans.append((window, change))
        return plans


def _add_rows(
    tallies: ByPlayer[Tally], aggregate: Aggregate, rows: list[tuple[bytes, bytes]], cut_off: bytes
) -> None:
    for key, stored in rows:
        if key[8:] < cut_off:
            player, value, name = decode_event(stored)
            earlier = tallies.get(encoded := player.encode())
            put = tallies.add if earlier is None else tallies.replace
            put(encoded, add(aggregate, earlier, player, value, int_of(key), name))


class StoredWindow(RankingActor):
    """A live window, or a rollup."""

    def __init__(self, metric: Metric, key: bytes) -> None:
        super().__init__(metric, key, new_ranking(metric.rules))

    def replica_spec(self) -> ReplicaSpec:
        return WindowReplica.spec_for(self.ranking.rules, self.space)


class WindowReplica(RankingReplica):
    kind = "window"
    record = Tally


class ComputedWindow(RankingActor):
    def __init__(self, metric: Metric, key: bytes, query: MetricQuery, arrivals: int) -> None:
        super().__init__(metric, key, new_ranking(metric.rules))
        self.space = metric.spaces.events(query.scope)
        self.long_read = LongRead(metric.host.read_quota)
        self.query = query
        self.outdated = False
        self.watched = False
        self.refusal: RankwireError | None = None
        self._arrivals = arrivals
        self._metric = metric

    @property
    def is_blank(self) -> bool:
        return self.refusal is None and super().is_blank

    async def load(self) -> None:
        await super().load()
        if self.watched or not self.is_blank:
            self._metric.make_room()

    async def pages(self) -> AsyncIterator[dict[bytes, bytes]]:
        await self.group.settled()
        try:
            async for page in self._metric.tally(self.query, self._arrivals, read=self.long_read):
                yield page
        except RankwireError as error:  # raising it here would refuse the calls behind this one too
            if error.retry:  # a passing error must not be kept for other callers
                raise
            self.refusal = error.with_traceback(None)


class MetricMaintenance:
    """The long task that makes a metric's stored data match its header and the config.

    Every request waits for it. Each step can be repeated, so a crash half way loses nothing.
    """

    def __init__(self, metric: Metric, header: MetricHeaderCell) -> None:
        self._metric = metric
        self._header = header
        self._host = metric.host
        self._spaces = metric.spaces

    async def run(self) -> None:
        header, settings = self._header, self._metric.settings
        if (deletion := header.state.deletion) is not None:
            scope, source = deletion.scope, deletion.source
            await (self._delete(scope) if source is None else self._delete_import(source))
        if header.value is None:
            header.state = MetricHeader(settings.basis, set(settings.live))
        elif not header.state.fits(settings):
            await self._rebuild(settings)
        # A crash or a refusal can leave the draft of a rollup behind.
        async for rows in self._host.reader.pages(drafts := self._spaces.drafts):
            if not self._host.journal.read_only:
                await self._drop(drafts, [each for each in rows if each not in self._metric.drafts])
        header.arrivals, header.is_maintained = header.state.arrivals_reserved, True

    async def _delete(self, scope: str | None) -> None:
        spaces, prefix = self._spaces, self._spaces.under(scope)
        async for rows in self._host.reader.pages(spaces.registry, prefix, past(prefix)):
            await self._drop(spaces.registry, list(rows))
        self._host.journal.check_writable()
        if scope is None:
            self._metric.clear(spaces.imports)
            self._header.set(None)
        else:
            self._header.state.deletion = None
            self._header.save()
        await self._metric.settled()

    async def _delete_import(self, source: str) -> None:
        """Afterwards no live window is up to date, so `run` builds them all again."""
        reader, spaces, header = self._host.reader, self._spaces, self._header
        async for pages in reader.pages(spaces.imports, *ledger_range(source), _LEDGER_PAGES):
            stored = (msgpack.decode(page, type=LedgerPage) for page in pages.values())
            traces = [(spaces.of_events(scope), key) for e in stored for scope, key in e.traces]
            rows = await reader.get_each([(events, key) for (events, _), key in traces])
            self._host.journal.check_writable()
            for ((events, by_player), key), row in zip(traces, rows, strict=True):
                if row is not None:
                    header.put(events, key, None)
                    header.put(by_player, decode_event(row)[0].encode() + b"\0" + key, None)
            for key in pages:
                header.put(spaces.imports, key, None)
            await self._metric.settled()
        self._host.journal.check_writable()
        header.put(spaces.imports, source.encode(), None)
        header.state.deletion, header.state.live = None, set()
        header.save()
        await self._metric.settled()

    async def _rebuild(self, settings: MetricSettings) -> None:
        reader, spaces, state = self._host.reader, self._spaces, self._header.state
        log.warning("working out the windows of the metric %r from its events", self._metric.name)
        kept = state.live & set(settings.live) if state.basis == settings.basis else set()
        kept = {kind for kind in kept if kind[1] not in state.outdated}
        await self._save_header(live=kept, outdated=state.outdated)
        async for rows in reader.pages(spaces.registry):
            live = [(space, spaces.parts(space)) for space in rows]
            stale = [s for s, parts in live if parts[1] == "live" and tuple(parts[2:4]) not in kept]
            await self._drop(spaces.registry, stale)
        async for rows in reader.pages(spaces.registry):
            for scope, holds, *_ in map(spaces.parts, rows):
                if holds == "events":
                    for kind in set(settings.live) - kept:
                        await self._build_windows(scope, kind)
                elif holds == "rollups":
                    for aggregate in state.outdated:
                        await self._recompute_rollups(scope, aggregate)
        await self._save_header(live=set(settings.live), outdated=set())

    async def _build_windows(self, scope: str, kind: WindowKind) -> None:
        """Build every window of one kind that has an event."""
        metric, spaces, arrivals = self._metric, self._spaces, self._header.state.arrivals_reserved
        events, start = spaces.events(scope), b""
        while first := await anext(self._host.reader.pages(events, start, None, 1), None):
            window = resolve_window(kind[0], int_of(min(first)), metric.settings.timezone)
            space = spaces.live(scope, kind, window.start)
            query = metric.query(scope, window, kind[1])
            # The events were accepted, so a sum that overflows must not block the metric.
            async for page in metric.tally(query, arrivals, saturate=True):
                await metric.write_page(spaces.registry, space, page)
            if window.end is None:
                return
            start = int_key(window.end)

    async def _recompute_rollups(self, scope: str, aggregate: Aggregate) -> None:
        """Tally each rollup again, from the events that had arrived when it was made."""
        async for pointers in self._host.reader.pages(self._spaces.rollups(scope)):
            for name, stored in pointers.items():
                *bounds, made_with = split(name)
                if made_with == aggregate:
                    window = Window(*(None if each == "None" else int(each) for each in bounds))
                    query = self._metric.query(scope, window, aggregate)
                    await self._recompute(query, msgpack.decode(stored, type=Rollup).arrival)

    async def _recompute(self, query: MetricQuery, arrival: int) -> None:
        space = self._spaces.rollup(query.scope, arrival)
        async for page in self._metric.tally(query, arrival, saturate=True):
            stored = zip(page, await self._host.reader.get(space, list(page)), strict=True)
            rows = {player: rescored(old, page[player]) for player, old in stored if old}
            await self._metric.write_page(self._spaces.registry, space, rows)

    async def _save_header(self, live: set[WindowKind], outdated: set[Aggregate]) -> None:
        self._host.journal.check_writable()
        state = self._header.state
        state.basis, state.live, state.outdated = self._metric.settings.basis, live, outdated
        self._header.save()
        await self._metric.settled()

    async def _drop(self, registry: bytes, spaces: list[bytes]) -> None:
        self._host.journal.check_writable()
        self._metric.clear(*spaces)
        for space in spaces:
            self._header.put(registry, space, None)
        await self._metric.settled()
