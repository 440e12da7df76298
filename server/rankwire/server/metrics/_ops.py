"""The handlers of the metric ops."""

from dataclasses import dataclass
from functools import partial

from msgspec import msgpack

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, page_size, to_ms

from ..contests import NameTables, ProgressCell, Trace, import_once, require_admin
from ..ranking import Ranking
from ..runtime import Call, Cell, check_name, check_scopes, join, player_key, too_long
from ._metric import Metric, StoredWindow
from ._rules import CheckedEvent, check_time, check_value, resolve_window
from ._stored import MetricHeaderCell, MetricQuery, Rollup

WindowRequest = (
    ops.MetricTop
    | ops.MetricRank
    | ops.MetricAround
    | ops.RollUpMetric
    | ops.GetRollup
    | ops.SearchPlayers
)


def record(metric: Metric, call: Call, request: ops.RecordMetric) -> ops.Recorded:
    scopes = check_scopes(request.scope, request.scopes, metric.host.limits)
    event = _check(metric, call, request, scopes)
    metric.record(call, event)
    return ops.Recorded(event.at)


def import_rows(metric: Metric, call: Call, request: ops.ImportMetric) -> ops.Imported:
    def check(row: ops.ImportRow) -> CheckedEvent:
        if row.fresh:
            raise RankwireError("bad_request", "an event replaces nothing; leave out `fresh`")
        if row.subscore or row.metadata is not None:
            raise RankwireError(
                "bad_request", "an event has no subscore and no metadata; leave them out"
            )
        return _check(metric, call, row, [row.scope], request.banned)

    record = metric.record_even_if_banned if request.banned else metric.record

    def apply(event: CheckedEvent) -> Trace:
        return event.scopes[0], record(call, event)

    if request.banned:
        require_admin(call, "importing the events of banned players")
    place, load = (imports_space(metric, call), request.source), partial(metric.live_windows, call)
    return import_once(metric, call, request, place, check, load, apply)


def imports_space(metric: Metric, call: Call) -> bytes:
    metric.header(call)
    return metric.spaces.imports


def delete(metric: Metric, call: Call, request: ops.DeleteMetric) -> ops.Done:
    _check_scope(metric, request.scope)
    if (source := request.source) is not None:
        if request.scope is not None:
            raise RankwireError("bad_request", "give `scope` or `source`, not both")
        key = Cell.key_of(imports_space(metric, call), source.encode())
        progress = metric.need(call, ProgressCell, key).state
        if not 0 < progress.done == progress.traced:
            cause = f"{metric.name} does not know which events came from this source"
            raise RankwireError("not_found", f"{cause}; only an import with a `file` is traced")
    metric.delete(call, request.scope, source)
    return ops.Done()


def top(metric: Metric, call: Call, request: ops.MetricTop) -> ops.MetricPage:
    query, limits = _query(metric, call, request), metric.host.limits
    size = page_size(request.limit, limits.top_max, limits.top_default)
    ranking = _ranking(metric, call, request, query)
    entries = ranking.entries(request.offset, request.offset + size)
    return ops.MetricPage(entries, len(ranking), query.window.start, query.window.end)


def rank(metric: Metric, call: Call, request: ops.MetricRank) -> ops.MetricStanding:
    player = player_key(call, request.player, metric.host.limits)
    query = _query(metric, call, request)
    ranking, window = _ranking(metric, call, request, query), query.window
    entry, percentile = ranking.standing(player)
    return ops.MetricStanding(entry, len(ranking), percentile, window.start, window.end)


def around(metric: Metric, call: Call, request: ops.MetricAround) -> ops.MetricNeighbours:
    player = player_key(call, request.player, metric.host.limits)
    query = _query(metric, call, request)
    ranking, window = _ranking(metric, call, request, query), query.window
    limits = metric.host.limits
    radius = min(request.radius, limits.radius_max)
    entries, rank, _ = ranking.neighbours(player, radius, limits.page_bytes)
    return ops.MetricNeighbours(entries, rank, len(ranking), window.start, window.end)


def name_tables(metric: Metric, call: Call, request: ops.SearchPlayers) -> NameTables:
    return {None: _ranking(metric, call, request, _query(metric, call, request))}


def _check(
    metric: Metric,
    call: Call,
    sent: ops.RecordMetric | ops.ImportRow,
    scopes: list[str],
    even_if_banned: bool = False,
) -> CheckedEvent:
    player, name = str(sent.player), sent.name
    value = sent.value if isinstance(sent, ops.RecordMetric) else sent.score
    limits = metric.host.limits
    check_name("player", player, limits.player_length)
    if name is not None and len(name) > limits.name_length:
        raise too_long("name", name, limits.name_length)
    for scope in scopes:
        if scope:
            check_name("scope", scope, limits.scope_length)
    at_ms = (call.made_at_ms or call.now_ms) if sent.at is None else check_time(to_ms(sent.at))
    if even_if_banned:
        metric.moderation.check_exists(player.encode())
        name = metric.moderation.names.get(player.encode(), name)
    elif not metric.moderation.is_empty:
        name = metric.moderation.admit(player.encode(), name)
    return CheckedEvent(player, check_value(value), at_ms, name or None, scopes)


def _check_scope(metric: Metric, scope: str | None) -> None:
    if scope:
        check_name("scope", scope, metric.host.limits.scope_length)


def _query(metric: Metric, call: Call, request: WindowRequest) -> MetricQuery:
    _check_scope(metric, request.scope)
    now = call.now_ms if request.now is None else request.now
    window = resolve_window(request.window, now, metric.settings.timezone)
    moves_on = request.now is None and isinstance(request.window, str)
    if call.view is not None and moves_on and window.end is not None:
        call.view.expire_at(window.end)
    return metric.query(request.scope or "", window, request.aggregate, request.ties)


def _ranking(metric: Metric, call: Call, request: WindowRequest, query: MetricQuery) -> Ranking:
    settings, name = metric.settings, request.window
    is_declared = name in settings.windows and query.aggregate in settings.aggregates
    same_ties = (query.ties == "first_event") == (settings.ties == "first_event")
    if isinstance(name, str) and is_declared and same_ties:
        metric.header(call)
        space = metric.spaces.live(query.scope, (name, query.aggregate), query.window.start)
        return metric.need(call, StoredWindow, space).ranking
    computed = metric.computed(call, query)
    if computed.refusal is not None:
        raise computed.refusal
    return computed.ranking


@dataclass(eq=False)
class _RollupDraft:
    """A rollup that is being written, in a space that nobody reads yet."""

    rollup: Rollup
    space: bytes
    refusal: RankwireError | None = None


async def _write_draft(
    metric: Metric, header: MetricHeaderCell, query: MetricQuery, now_ms: int
) -> _RollupDraft | None:
    """Returns None if a deletion got in the way."""
    if not header.is_maintained:
        return None
    arrival, spaces = header.next_arrival(), metric.spaces
    draft = _RollupDraft(Rollup(arrival, 0, now_ms), space := spaces.rollup(query.scope, arrival))
    metric.drafts[space] = draft
    try:
        await metric.settled()
        async for page in metric.tally(query, arrival):
            if metric.drafts.get(space) is not draft:
                break
            await metric.write_page(spaces.drafts, space, page)
            draft.rollup.total += len(page)
    except RankwireError as error:  # raising it here would refuse the calls behind this one too
        draft.refusal = error.with_traceback(None)
    finally:
        # After a deletion, the arrivals count from 0 again, so a newer draft may have this space.
        if is_current := metric.drafts.get(space) is draft:
            del metric.drafts[space]
    return draft if is_current else None


def roll_up(metric: Metric, call: Call, request: ops.RollUpMetric) -> ops.RolledUp:
    """Write the rollup in pages to a space of its own. Then one commit points to that space."""
    query, spaces = _query(metric, call, request), metric.spaces
    header, pointer = metric.header(call), _pointer(metric, call, query)
    write = partial(_write_draft, metric, header, query, call.now_ms)
    while (draft := metric.fetch(call, write)) is None:
        pass
    pointer.put(spaces.drafts, draft.space, None)
    if draft.refusal is not None:
        metric.clear(draft.space)
        raise draft.refusal
    kept, dropped = draft.rollup, _read(pointer)
    if dropped is not None and dropped.arrival > kept.arrival:  # a later call has finished first
        kept, dropped = dropped, kept
    if dropped is not None:
        metric.clear(space := spaces.rollup(query.scope, dropped.arrival))
        pointer.put(spaces.registry, space, None)
        if (loaded := metric.actors.get(space)) is not None:
            metric.forget(loaded)
    pointer.set(msgpack.encode(kept))
    pointer.put(spaces.registry, pointer.space, b"")
    pointer.put(spaces.registry, spaces.rollup(query.scope, kept.arrival), b"")
    return ops.RolledUp(kept.total, query.window.start, query.window.end, kept.at)


def get_rollup(metric: Metric, call: Call, request: ops.GetRollup) -> ops.RollupPage:
    query, limits = _query(metric, call, request), metric.host.limits
    size = page_size(request.limit, limits.top_max, limits.top_default)
    metric.header(call)
    if (rollup := _read(_pointer(metric, call, query))) is None:
        cause = f"{metric.name} has no rollup of this window, aggregate and scope"
        raise RankwireError("not_found", f"{cause}; make one with metric.rollup")
    space = metric.spaces.rollup(query.scope, rollup.arrival)
    ranking = metric.need(call, StoredWindow, space).ranking
    entries, window = ranking.entries(request.offset, request.offset + size), query.window
    return ops.RollupPage(entries, rollup.total, window.start, window.end, rollup.at)


def _pointer(metric: Metric, call: Call, query: MetricQuery) -> Cell:
    name = join(str(query.window.start), str(query.window.end), query.aggregate)
    return metric.need(call, Cell, Cell.key_of(metric.spaces.rollups(query.scope), name))


def _read(pointer: Cell) -> Rollup | None:
    return None if pointer.value is None else msgpack.decode(pointer.value, type=Rollup)
