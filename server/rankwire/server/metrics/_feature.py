"""Connects metrics to the runtime: finding one by name, its routes, its actions and its keeper."""

from collections.abc import Mapping, Set
from functools import partial
from typing import Any

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, quote, suggest

from ..runtime import (
    Call,
    Caller,
    Families,
    Feature,
    Host,
    Jobs,
    Route,
    StartupAction,
    StepRunner,
    catalog_rows,
    check_name,
    list_names,
    partition_of,
)
from . import _ops
from ._metric import Metric
from ._player_data import MetricPlayerData
from ._settings import MetricSettings
from ._stored import CATALOG, read_header


class Metrics(Feature):
    spaces = ("metrics", "metric", "metric spaces", "metric drafts", "metric imports")

    def __init__(self, host: Host, jobs: Jobs, tables: Mapping[str, MetricSettings]) -> None:
        self._host = host
        self._jobs = jobs
        self._tables = tables
        self._families = Families(dict.fromkeys(tables))
        self.routes = [
            Route(ops.RecordMetric, _ops.record, self._locate),
            Route(ops.ImportMetric, _ops.import_rows, self._locate),
            Route(ops.DeleteMetric, _ops.delete, self._locate),
            Route(ops.MetricTop, _ops.top, self._locate),
            Route(ops.MetricRank, _ops.rank, self._locate),
            Route(ops.MetricAround, _ops.around, self._locate),
            Route(ops.RollUpMetric, _ops.roll_up, self._locate),
            Route(ops.GetRollup, _ops.get_rollup, self._locate),
            Route(ops.ListMetrics, self._list),
        ]
        self.player_data = {"metric": MetricPlayerData(host, self._metric)}

    async def take_over(self, partitions: Set[int]) -> list[StartupAction]:
        """Finish deletions and rebuild windows now, rather than when a request comes."""
        actions: list[StartupAction] = []
        async for (tenant, name), stored in catalog_rows(self._host.reader, CATALOG):
            address, settings = ("metric", tenant, name), self._settings_for(name)
            if settings is None or (partition := partition_of(address)) not in partitions:
                continue
            if (state := read_header(stored)).deletion or not state.fits(settings):
                work, kick = partial(self._make_ready, tenant, name), self._jobs.kick
                actions.append(partial(kick, address, work, partition, awaited=False))
        return actions

    async def _make_ready(self, tenant: str, name: str) -> None:
        step = StepRunner(self._host, tenant, lambda caller: self._metric(caller, name))
        await step(Metric.header)

    def _settings_for(self, name: str) -> MetricSettings | None:
        table = self._families.table_for(name)
        return None if table is None else self._tables[table]

    def _is_visible(self, caller: Caller, name: str) -> bool:
        settings = self._settings_for(name)
        return settings is not None and caller.may_read(name, settings.public)

    def _locate(self, caller: Caller, request: Any) -> Metric:
        return self._metric(caller, request.metric)

    def _metric(self, caller: Caller, name: str) -> Metric:
        metric: Metric | None = self._host.groups.get(("metric", caller.tenant, name))
        if metric is None:
            check_name("metric", name, self._host.limits.board_length)
            if (settings := self._settings_for(name)) is None:
                known = [n for n in self._families.declared if self._is_visible(caller, n)]
                remedy = suggest(name, known) if known else "declare it in a [metrics.NAME] table"
                raise RankwireError(
                    "not_found", f"the config has no metric {quote(name)}; {remedy}"
                )
            metric = Metric(self._host, caller.tenant, name, settings)
        caller.check_read(name, metric.settings.public)
        return metric

    async def _list(self, call: Call, request: ops.ListMetrics) -> ops.MetricCatalog:
        def shows(name: str, stored: bytes | None) -> bool:
            deletion = read_header(stored).deletion if stored else None
            is_gone = deletion is not None and deletion.scope is None
            return not is_gone and self._is_visible(call.caller, name)

        declared = self._families.declared
        names, cursor = await list_names(self._host, call, request, CATALOG, declared, shows)
        found = ((name, self._settings_for(name)) for name in names)
        return ops.MetricCatalog([each.describe(name) for name, each in found if each], cursor)
