"""The handlers of the metric ops."""

from functools import partial

from rankwire import protocol as ops
from rankwire.protocol import (
    Done,
    Imported,
    ImportRow,
    Instant,
    PlayerId,
    RankwireError,
    page_size,
    to_ms,
)

from ..contests import import_once
from ..ranking import Ranking
from ..runtime import Call, Cell, check_name, check_scopes, player_key, too_long
from ._metric import Metric, Stored
from ._rollups import find_rollup, roll_up
from ._rules import Occurrence, check_time, check_value, resolve_window
from ._tallying import Question

Asking = ops.MetricTop | ops.MetricRank | ops.MetricAround | ops.RollUpMetric | ops.GetRollup


def record(metric: Metric, call: Call, request: ops.RecordMetric) -> ops.Recorded:
    scopes = check_scopes(request.scope, request.scopes, metric.host.limits)
    event = _check(metric, call, request.player, request.value, request.at, request.name, scopes)
    metric.record(call, event)
    return ops.Recorded(event.at)


def import_rows(metric: Metric, call: Call, request: ops.ImportMetric) -> Imported:
    def check(row: ImportRow) -> Occurrence:
        if row.subscore or row.metadata is not None:
            raise RankwireError(
                "bad_request", "an event has no subscore and no metadata; leave them out"
            )
        return _check(metric, call, row.player, row.score, row.at, row.name, [row.scope])

    metric.header(call)
    load, apply = partial(metric.live_windows, call), partial(metric.record, call)
    progress = Cell.key_of(metric.spaces.imports, request.source.encode())
    return import_once(metric, call, request, progress, check, load, apply)


def delete(metric: Metric, call: Call, request: ops.DeleteMetric) -> Done:
    _check_scope(metric, request.scope)
    return metric.delete(call, request)


def top(metric: Metric, call: Call, request: ops.MetricTop) -> ops.MetricPage:
    question = _question(metric, call, request)
    limits = metric.host.limits
    size = page_size(request.limit, limits.top_max, limits.top_default)
    ranking = _ranking(metric, call, request, question)
    entries = ranking.entries(request.offset, request.offset + size)
    return ops.MetricPage(entries, len(ranking), question.window.start, question.window.end)


def rank(metric: Metric, call: Call, request: ops.MetricRank) -> ops.MetricStanding:
    player = player_key(call, request.player, metric.host.limits)
    question = _question(metric, call, request)
    ranking, window = _ranking(metric, call, request, question), question.window
    entry, percentile = ranking.standing(player)
    return ops.MetricStanding(entry, len(ranking), percentile, window.start, window.end)


def around(metric: Metric, call: Call, request: ops.MetricAround) -> ops.MetricNeighbours:
    player = player_key(call, request.player, metric.host.limits)
    question = _question(metric, call, request)
    ranking, window = _ranking(metric, call, request, question), question.window
    limits = metric.host.limits
    radius = min(request.radius, limits.radius_max)
    entries, rank, _ = ranking.neighbours(player, radius, limits.page_bytes)
    return ops.MetricNeighbours(entries, rank, len(ranking), window.start, window.end)


def rollup(metric: Metric, call: Call, request: ops.RollUpMetric) -> ops.RolledUp:
    return roll_up(metric, call, _question(metric, call, request))


def get_rollup(metric: Metric, call: Call, request: ops.GetRollup) -> ops.RollupPage:
    question = _question(metric, call, request)
    limits = metric.host.limits
    size = page_size(request.limit, limits.top_max, limits.top_default)
    found, source = find_rollup(metric, call, question)
    entries = source.ranking.entries(request.offset, request.offset + size)
    return ops.RollupPage(
        entries, found.total, question.window.start, question.window.end, found.at
    )


def _check(
    metric: Metric,
    call: Call,
    player: PlayerId,
    value: object,
    at: Instant | None,
    name: str | None,
    scopes: list[str],
) -> Occurrence:
    limits = metric.host.limits
    check_name("player", str(player), limits.player_length)
    if name is not None and len(name) > limits.name_length:
        raise too_long("name", name, limits.name_length)
    for scope in scopes:
        _check_scope(metric, scope)
    at_ms = call.now_ms if at is None else check_time(to_ms(at))
    if not metric.moderation.is_empty:
        name = metric.moderation.admit(str(player).encode(), name)
    return Occurrence(str(player), check_value(value), at_ms, name or None, scopes)


def _check_scope(metric: Metric, scope: str | None) -> None:
    if scope:
        check_name("scope", scope, metric.host.limits.scope_length)


def _question(metric: Metric, call: Call, request: Asking) -> Question:
    _check_scope(metric, request.scope)
    now_ms = call.now_ms if request.now is None else to_ms(request.now)
    window = resolve_window(request.window, now_ms, metric.settings.timezone)
    moves_on = request.now is None and isinstance(request.window, str)
    if call.view is not None and moves_on and window.end is not None:
        call.view.expire_at(window.end)
    return metric.question(request.scope or "", window, request.aggregate, request.ties)


def _ranking(metric: Metric, call: Call, request: Asking, question: Question) -> Ranking:
    settings, name = metric.settings, request.window
    is_declared = name in settings.windows and question.aggregate in settings.aggregates
    same_ties = (question.ties == "first_event") == (settings.ties == "first_event")
    if isinstance(name, str) and is_declared and same_ties:
        metric.header(call)
        space = metric.spaces.live(
            question.scope, (name, question.aggregate), question.window.start
        )
        return metric.need(call, Stored, space).ranking
    computed = metric.computed(call, question)
    if computed.refusal is not None:
        raise computed.refusal
    return computed.ranking
