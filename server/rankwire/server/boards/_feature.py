"""The board feature. It serves the ops on scores for every kind of contest."""

from collections.abc import AsyncIterator, Callable, Mapping, Set
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any, Self

from msgspec.structs import replace

from rankwire import protocol as ops
from rankwire.protocol import RankwireError, contest_named

from ..contests import (
    BOARD_CATALOG,
    RETIRED,
    SPACE_NAMES,
    BoardDeleted,
    BoardEmptied,
    BoardHeader,
    BucketedReplica,
    Contest,
    ContestExporter,
    ListPlayerData,
    Policy,
    RankingReplica,
    Searchable,
    SetScores,
    TableReplica,
    Transferable,
    conflicting_settings,
    imports_space,
    read_retired,
    restore,
    reuse_of_keys,
    season_job,
    stored_boards,
)
from ..runtime import (
    Address,
    Call,
    Caller,
    DataRef,
    Feature,
    Group,
    MessageBatch,
    Reader,
    Receiver,
    Route,
    Runtime,
    Sighting,
    StartupAction,
    StepRunner,
    applied_once,
    catalog_rows,
    kind_and_name,
)
from . import _import, _reads, _standalone, _writes
from ._directory import Directory
from ._registry import BoardRegistry
from ._standalone import StandaloneBoard

_contest_named = attrgetter("request.board", "request.tournament", "request.league")


class Boards(Feature):
    spaces = SPACE_NAMES
    replicas = (RankingReplica, BucketedReplica, TableReplica)

    def __init__(
        self,
        runtime: Runtime,
        registry: BoardRegistry,
        other_kinds: Mapping[str, Callable[[Caller, str], Contest]],
        metric_scopes: Route,
    ) -> None:
        host = runtime.host
        self._runtime = runtime
        self._registry = registry
        self._metric_scopes = metric_scopes
        self._directory = directory = Directory(host, registry, other_kinds)
        to_contest, by_name = directory.to_contest, directory.to_any_name
        self.routes = [
            Route(ops.Submit, _writes.submit, to_contest, run_key=_contest_named),
            Route(ops.Increment, _writes.increment, to_contest, run_key=_contest_named),
            Route(ops.SeedBuckets, _writes.seed, to_contest),
            Route(ops.Import, _import.import_rows, to_contest),
            Route(ops.Restore, restore, to_contest),
            Route(ops.SetRecord, _writes.set_record, to_contest),
            Route(ops.DeleteRecord, _writes.delete_record, to_contest),
            Route(ops.PreviewRecord, _writes.preview_record, to_contest, only_reads=True),
            Route(ops.Top, _reads.top, directory.to_ranking),
            Route(ops.Rank, _reads.rank, directory.to_ranking),
            Route(ops.Around, _reads.around, directory.to_ranking),
            Route(ops.Subset, _reads.subset, to_contest),
            Route(ops.Season, _reads.season_info, to_contest),
            Route(ops.Boards, partial(_reads.boards, directory)),
            Route(ops.PlayerRecords, partial(_reads.player_records, directory)),
            Route(ops.PlayerRefs, partial(_reads.player_refs, directory), home=to_contest),
            Route(ops.ListScopes, self._list_scopes, home=self._scopes_home),
            Route(ops.History, partial(_reads.history, runtime, directory), home=to_contest),
            Route(ops.Export, partial(_reads.export, directory), home=to_contest, only_reads=True),
            Route(ops.DefineBoard, partial(_standalone.define, registry), by_name, self._announce),
            Route(ops.DeleteBoard, partial(_standalone.delete, registry), by_name, self._deleted),
            Route(ops.ResetBoard, _standalone.reset, directory.to_standalone, self._flush_messages),
            Route(ops.RollSeason, _standalone.roll, directory.to_standalone),
        ]
        self.searchable = Searchable(to_contest, _reads.name_tables)
        self.transferable = Transferable(to_contest, imports_space, ContestExporter)
        self.receivers = [Receiver(SetScores, self._receive_scores, batch_size=32)]
        self.timers = {"board": season_job(host, directory.contest)}
        self.player_data = {"board": _BoardPlayerData(directory)}
        self.mirrors = [registry.definitions]

    async def check_config(self) -> list[str]:
        registry, reader = self._registry, self._runtime.reader
        complaints: dict[tuple[str, str], str] = {}  # one is enough for each table and setting
        catalog = await reader.across_nodes(BOARD_CATALOG)
        async for tenant, name, header, policy in self._stored(catalog):
            if policy is not None and not header.deleted:
                for setting, complaint in conflicting_settings(header, policy):
                    complaint = f"the board {name!r} (tenant {tenant!r}) has {complaint}"
                    complaints.setdefault((policy.table, setting), complaint)
        retired = await reader.across_nodes(RETIRED)
        async for (tenant, name), stored in catalog_rows(retired, RETIRED):
            policy = registry.policy_for(tenant, name)
            if policy is not None and (reuse := reuse_of_keys(read_retired(stored), policy)):
                complaint = f"the board {name!r} (tenant {tenant!r}) {reuse}"
                complaints.setdefault((policy.table, "season"), complaint)
        return [*registry.definitions.config_errors.values(), *complaints.values()]

    def differs(self, successor: Self, address: Address) -> bool:
        kind, tenant, name = address
        return kind == "board" and self._registry.differs(successor._registry, tenant, name)

    async def adopt(self, successor: Self) -> None:
        self._registry.adopt(successor._registry)

    def update(self, group: Group) -> bool:
        if not isinstance(group, StandaloneBoard):
            return False
        return group.update(self._registry.policy_for(group.tenant, group.name))

    async def take_over(self, partitions: Set[int]) -> list[StartupAction]:
        """Find the work that no timer knows of: unfinished purges, and changed settings."""
        registry, runtime = self._registry, self._runtime
        await registry.definitions.take_over(partitions - runtime.node.partitions)
        actions: list[StartupAction] = []
        changed: list[tuple[str, str]] = []
        async for tenant, name, header, policy in self._stored(runtime.reader):
            if (partition := registry.partition_of(tenant, name)) not in partitions:
                continue
            if policy is None and header.deleted:
                find = partial(self._directory.standalone_or_vacant, board=name)
                purge = partial(StepRunner(runtime.host, tenant, find), StandaloneBoard.before_edit)
                job = "purge", tenant, name
                actions.append(partial(runtime.jobs.kick, job, purge, partition))
            elif policy is not None:
                has_work = header.deleted or header.schedule != policy.schedule_label
                has_new_rewards = header.rewards_crc != policy.season_rules.rewards_crc
                has_work |= bool(header.schedules) and has_new_rewards
                if has_work or policy.season.delete_after is not None:
                    changed.append((tenant, name))
        return [*actions, lambda: runtime.tasks.spawn(self._run_jobs(changed))]

    async def _stored(
        self, reader: Reader
    ) -> AsyncIterator[tuple[str, str, BoardHeader, Policy | None]]:
        """Yield the stored boards. One that the config dropped keeps its data, with no policy."""
        async for tenant, name, header in stored_boards(reader):
            if kind_and_name(name)[0] == "board":
                yield tenant, name, header, self._registry.policy_for(tenant, name)

    async def _run_jobs(self, boards: list[tuple[str, str]]) -> None:
        for tenant, name in boards:
            with suppress(RankwireError):  # it has been deleted or redefined meanwhile
                self._directory.contest(Caller("admin", tenant), name).run_job()
            await self._runtime.catch_up_here(tenant, patience_s=1)

    def _scopes_home(self, caller: Caller, request: ops.ListScopes) -> Any:
        home = self._metric_scopes.home if _names_metric(request) else self._directory.to_contest
        assert home is not None
        return home(caller, request)

    async def _list_scopes(self, call: Call, request: ops.ListScopes) -> object:
        if _names_metric(request):
            return await self._metric_scopes.handle(call, request)
        return await _reads.scopes(self._directory, call, request)

    async def _receive_scores(self, batch: MessageBatch[SetScores]) -> None:
        _, tenant, name = batch.to
        if (policy := self._registry.policy_for(tenant, name)) and policy.source:
            host, find = self._runtime.host, self._directory.standalone
            await applied_once(host, find, _standalone.set_scores, step_size=1)(batch)

    async def _announce(self, call: Call) -> None:
        """Tell the live views and the other nodes that a board's settings have changed."""
        await self._runtime.views.refresh(call.caller.tenant, review=True)
        await self._registry.definitions.announce()

    async def _deleted(self, call: Call) -> None:
        await self._announce(call)
        await self._flush_messages(call)

    async def _flush_messages(self, call: Call) -> None:
        kinds = BoardEmptied.kind, BoardDeleted.kind
        await self._runtime.host.outbox.flush(call.caller.tenant, *kinds)


def _names_metric(request: ops.ListScopes) -> bool:
    if request.metric is not None and (request.board or contest_named(request)):
        raise RankwireError("bad_request", "give `board` or `metric`, not both")
    return request.metric is not None


class _BoardPlayerData(ListPlayerData):
    def __init__(self, directory: Directory) -> None:
        super().__init__(directory.host, directory.contest)
        self._registry = directory.registry

    def partition(self, ref: DataRef) -> int:
        return self._registry.partition_of(ref.tenant, ref.name)

    async def sightings(self, ref: DataRef) -> list[Sighting]:
        """A pool's board also changes when a rating decays, so its times say nothing."""
        found, policy = (
            await super().sightings(ref),
            self._registry.policy_for(ref.tenant, ref.name),
        )
        return [replace(each, at=None) for each in found] if policy and policy.source else found
