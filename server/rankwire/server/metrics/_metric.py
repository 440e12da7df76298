"""A metric is a group. Each window of it that someone asks about is an actor that owns a ranking.

A *live* window is stored, and changes in the commit that stores an event. Any other is *computed*:
loading it means tallying its events. So a request waits for a computation as it would for a load,
in order and holding up nobody else, and further pages come from memory until an event outdates it.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial
from itertools import count, cycle

from rankwire.protocol import Aggregate, DeleteMetric, Done, MetricTies, RankwireError

from ..contests import RankingActor
from ..ranking import Change
from ..runtime import KIB, Actor, Call, Cell, Group, Host, LongRead, NotReady, join
from ..schedules import ENDLESS
from ._rules import Occurrence, Window, add_event, new_ranking, resolve_window, rules_for
from ._settings import Kind, MetricSettings
from ._spaces import CATALOG, Deletion, MetricHeaderCell, Spaces
from ._tallying import Question, encode_event, event_key, tally

_MAINTENANCE = b"maintenance"
_COMPUTED_MAX = 8  # of one metric, in memory
_WATCHED_MAX = 64  # those that views keep asking for stay, up to this many
_RECENT_SCOPES_MAX = 1000
_STAGED_BYTES_MAX = 64 * KIB


class Metric(Group):
    def __init__(
        self,
        host: Host,
        tenant: str,
        name: str,
        settings: MetricSettings,
        maintain: Callable[["Metric", MetricHeaderCell], Awaitable[None]],
    ) -> None:
        super().__init__(host, ("metric", tenant, name))
        self.name = name
        self.settings = settings
        self.rules = rules_for(settings.order)
        self.spaces = Spaces(tenant, name)
        self.drafts: set[bytes] = set()  # the spaces of the rollups that are being written
        self._maintain = maintain
        self._header_key = Cell.key_of(CATALOG, join(tenant, name))
        self._computed: list[Computed] = []
        self._serials = count()
        self._aggregates = [aggregate for _, aggregate in settings.live]
        self._recent_times = range(0)
        self._recent_windows: list[tuple[Kind, int | None]] = []
        self._recent_spaces: dict[str, list[bytes]] = {}

    def header(self, call: Call) -> MetricHeaderCell:
        header = self.need(call, MetricHeaderCell, self._header_key)
        if not header.is_maintained:
            self.wait_for(call, _MAINTENANCE, partial(self._maintain, self, header))
        return header

    def question(
        self, scope: str, window: Window, aggregate: Aggregate, ties: MetricTies | None = None
    ) -> Question:
        by_time = (ties or self.settings.ties) == "first_event"
        ties = "first_event" if by_time else "player"
        return Question(scope, window, aggregate, ties, self.settings.order)

    # Writing

    def live_windows(self, call: Call, events: Iterable[Occurrence]) -> "list[Stored]":
        """For each event, scope and declared kind, in that order."""
        spaces = []
        for event in events:
            for scope in event.scopes:
                spaces += self._live_spaces(scope, event.at)
        return self.need_all(call, Stored, spaces)

    def record(self, call: Call, event: Occurrence) -> None:
        header, windows = self.header(call), self.live_windows(call, (event,))
        player, rules, ties = event.player.encode(), self.rules, self.settings.ties
        plans, is_new = [], not windows
        for window, aggregate in zip(windows, cycle(self._aggregates)):
            add_event(rules, ties, aggregate, change := window.ranking.begin(player, Change), event)
            plans.append((window, change))

        spaces = self.spaces
        for window, change in plans:
            if change.old is None:
                is_new = True
                if not window.ranking:
                    window.put(spaces.register, window.space, b"")
            window.ranking.apply_unranked(change)
            window.put(window.space, player, change.new)
        key = event_key(event.at, header.next_arrival())
        row = encode_event((event.player, event.value, event.name))
        for scope in event.scopes:
            events, by_player = spaces.of_events(scope)
            header.put(events, key, row)
            header.put(by_player, b"%b\0%b" % (player, key), b"")
            if is_new:  # or an earlier event of theirs has done this
                header.put(spaces.register, events, b"")
                header.put(spaces.register, by_player, b"")
                self.index_player(player, scope)
        for computed in self._computed:
            question = computed.question
            if question.scope in event.scopes and question.window.contains(event.at):
                computed.outdated = True

    def delete(self, call: Call, request: DeleteMetric) -> Done:
        header = self.header(call)
        if header.value is not None:
            header.state.deletion = Deletion(request.scope)
            header.save()
            for actor in list(self.actors.values()):
                is_inside = actor.space.startswith(self.spaces.under(request.scope))
                if (
                    isinstance(actor, RankingActor | Cell)
                    and actor is not header
                    and (is_inside or request.scope is None)
                ):
                    self.forget(actor)
            self.drafts -= {
                each for each in self.drafts if each.startswith(self.spaces.under(request.scope))
            }
            header.is_maintained = False
            self.start_long_task(_MAINTENANCE, partial(self._maintain, self, header))
        return Done()

    async def write_page(self, register: bytes, space: bytes, page: dict[bytes, bytes]) -> None:
        """For an actor that fills a space which nobody reads yet."""
        self.host.journal.check_writable()
        stage = self.open_stage()
        stage.put(register, space, b"")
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

    def computed(self, call: Call, question: Question) -> "Computed":
        arrivals = self.header(call).arrivals
        # One that the call has waited for was up to date when the call came.
        awaited = call.pins or ()
        usable = (each for each in self._computed if not each.outdated or each.key in awaited)
        computed = next((each for each in usable if each.question == question), None)
        if computed is None:
            computed = Computed(self, b"computed\0%d" % next(self._serials), question, arrivals)
        if call.view is not None:  # it stays even if blank, or every event would compute it again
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
        """For a computed window that is about to be ready."""
        count = len(ready := [each for each in self._computed if each.ready])
        for each in ready:
            most = _WATCHED_MAX if each.watched else _COMPUTED_MAX
            if (each.outdated or count >= most) and not self.is_pinned(each):
                self.forget(each)
                count -= 1


class Stored(RankingActor):
    """A live window, or a rollup."""

    def __init__(self, metric: Metric, key: bytes) -> None:
        super().__init__(metric, key, new_ranking(metric.rules))


class Computed(RankingActor):
    def __init__(self, metric: Metric, key: bytes, question: Question, arrivals: int) -> None:
        super().__init__(metric, key, new_ranking(metric.rules))
        self.space = metric.spaces.events(question.scope)
        self.long_read = LongRead(metric.host.read_quota)
        self.question = question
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
        host, read = self.group.host, self.long_read
        try:
            async for page in tally(host, self.space, self.question, self._arrivals, read=read):
                yield page
        except RankwireError as error:  # raised here, it would refuse the calls behind it too
            if error.retry:  # but this is no answer to keep for other callers
                raise
            self.refusal = error.with_traceback(None)
