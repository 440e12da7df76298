"""Connects metrics to the runtime: their routes, their work at startup and their player data."""

from collections.abc import AsyncIterator, Callable, Mapping, Set
from functools import partial
from typing import Any, Self

from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, quote, suggest

from ..contests import Searchable, Transferable
from ..ranking import StoredRecord
from ..runtime import (
    Address,
    Call,
    Caller,
    DataRef,
    ExportItem,
    Families,
    Feature,
    Host,
    Jobs,
    PlayerData,
    Route,
    Row,
    RowEditor,
    Sighting,
    StartupAction,
    StepRunner,
    catalog_rows,
    check_name,
    int_of,
    list_names,
    list_scopes,
    partition_of,
    past,
    under,
)
from . import _ops
from ._export import MetricExporter
from ._metric import Metric, WindowReplica
from ._rules import read_tally
from ._stored import CATALOG, MetricSettings, MetricSpaces, decode_event, encode_event, read_header


class Metrics(Feature):
    spaces = ("metrics", "metric", "metric spaces", "metric drafts", "metric imports")
    replicas = (WindowReplica,)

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
        self.scopes_route = Route(ops.ListScopes, self._list_scopes, home=self._locate)
        self.searchable = Searchable(self._locate, _ops.name_tables)
        self.transferable = Transferable(self._locate, _ops.imports_space, MetricExporter)
        self.player_data = {"metric": _MetricPlayerData(host, self._metric)}

    async def take_over(self, partitions: Set[int]) -> list[StartupAction]:
        """Finish deletions and rebuild windows now, rather than when a request comes."""
        actions: list[StartupAction] = []
        async for (tenant, name), stored in catalog_rows(self._host.reader, CATALOG):
            address, settings = ("metric", tenant, name), self._settings_for(name)
            if settings is None or (partition := partition_of(address)) not in partitions:
                continue
            if (state := read_header(stored)).deletion or not state.fits(settings):
                work = partial(self._bring_up_to_date, tenant, name)
                actions.append(partial(self._jobs.kick, address, work, partition, awaited=False))
        return actions

    async def _bring_up_to_date(self, tenant: str, name: str) -> None:
        if self._settings_for(name) is not None:  # a reload may have removed it
            await StepRunner(self._host, tenant, partial(self._metric, name=name))(Metric.header)

    def differs(self, successor: Self, address: Address) -> bool:
        kind, _, name = address
        return kind == "metric" and self._settings_for(name) != successor._settings_for(name)

    async def adopt(self, successor: Self) -> None:
        self._tables, self._families = successor._tables, successor._families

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
                cause = f"the config has no metric {quote(name)}"
                raise RankwireError("not_found", f"{cause}; {remedy}")
            metric = Metric(self._host, caller.tenant, name, settings)
        caller.check_read(name, metric.settings.public)
        return metric

    async def _list_scopes(self, call: Call, request: ops.ListScopes) -> ops.Scopes:
        def spaces_of(metric: Metric, call: Call) -> MetricSpaces:
            metric.header(call)  # which waits for a deletion
            return metric.spaces

        spaces = await self._host.dispatcher.look(call, self._locate, spaces_of)
        return await list_scopes(self._host, call, spaces.registry, spaces.root)

    async def _list(self, call: Call, request: ops.ListMetrics) -> ops.MetricCatalog:
        def shows(name: str, stored: bytes | None) -> bool:
            deletion = read_header(stored).deletion if stored else None
            is_gone = deletion is not None and deletion.is_total
            return not is_gone and self._is_visible(call.caller, name)

        declared = self._families.declared
        names, cursor = await list_names(self._host, call, request, CATALOG, declared, shows)
        found = ((name, self._settings_for(name)) for name in names)
        return ops.MetricCatalog([each.describe(name) for name, each in found if each], cursor)


class _MetricPlayerData(PlayerData):
    """One scope of a metric stores a player's events, and tallies in windows and rollups."""

    def __init__(self, host: Host, find: Callable[[Caller, str], Metric]) -> None:
        self._host = host
        self._find = find

    async def export(self, ref: DataRef, start: bytes) -> AsyncIterator[ExportItem | bytes]:
        reader, where = self._host.reader, {"metric": ref.name, "scope": ref.scope}
        if not start:
            async for tally in self._export_tallies(ref):
                yield "metric_tallies", where | tally
        async for events, pointers in self._events(ref, start):
            found = zip(events, pointers, await reader.get_each(events), strict=True)
            for (_, key), (_, bookmark), stored in found:
                if stored is not None:
                    _, value, name = decode_event(stored)
                    yield bookmark
                    yield "metric_events", where | {"at": int_of(key), "value": value, "name": name}

    async def _export_tallies(self, ref: DataRef) -> AsyncIterator[dict[str, Any]]:
        reader = self._host.reader
        async for rows in self._tallies(ref):
            for (space, _), packed in zip(rows, await reader.get_each(rows), strict=True):
                if packed is not None:
                    _, kind, *rest = MetricSpaces(ref.tenant, ref.name).parts(space)
                    tally, window = read_tally(packed), " ".join(rest if kind == "live" else [kind])
                    fields = {"window": window.removesuffix(" None"), "score": tally.score}
                    yield fields | {"events": tally.submits, "name": tally.name}

    async def sightings(self, ref: DataRef) -> list[Sighting]:
        first, latest = list[Sighting](), dict[str | None, int]()
        async for events, _ in self._events(ref):
            for (_, key), row in zip(events, await self._host.reader.get_each(events), strict=True):
                if row is not None:
                    first = first or [Sighting(ref.player, int_of(key))]
                    latest[decode_event(row)[2]] = int_of(key)
        return first + [Sighting(ref.player, at, name) for name, at in latest.items()]

    async def rename(self, ref: DataRef, name: str) -> None:
        editor = RowEditor(self._host, ref.address, self._find)
        async for events, _ in self._events(ref):
            await editor.edit(events, lambda old: encode_event((*decode_event(old)[:2], name)))
        await editor.wait()  # a rollup may have read the events before they changed
        async for rows in self._tallies(ref):
            await editor.edit(
                rows, lambda old: StoredRecord(old).with_record(replace(read_tally(old), name=name))
            )

    async def erase(self, ref: DataRef) -> None:
        editor = RowEditor(self._host, ref.address, self._find)
        async for events, pointers in self._events(ref):
            await editor.delete(events + pointers)
        await editor.wait()
        async for rows in self._tallies(ref):
            await editor.delete(rows)

    async def _events(
        self, ref: DataRef, start: bytes = b""
    ) -> AsyncIterator[tuple[list[Row], list[Row]]]:
        """Yields pages of the player's event rows, each with the index rows that point to them."""
        spaces, (prefix, end) = MetricSpaces(ref.tenant, ref.name), under(ref.key)
        events, by_player = spaces.of_events(ref.scope)
        async for keys in self._host.reader.pages(by_player, max(prefix, start), end):
            yield [(events, key[len(prefix) :]) for key in keys], [(by_player, key) for key in keys]

    async def _tallies(self, ref: DataRef) -> AsyncIterator[list[Row]]:
        """Yields pages of the rows in which the player could have a tally."""
        spaces = MetricSpaces(ref.tenant, ref.name)
        prefix = spaces.under(ref.scope)
        for registry in (spaces.drafts, spaces.registry):  # a draft moves from one to the other
            async for page in self._host.reader.pages(registry, prefix, past(prefix)):
                tallies = (each for each in page if spaces.parts(each)[1] in ("live", "rollup"))
                yield [(space, ref.key) for space in tallies]
