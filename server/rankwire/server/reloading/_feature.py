"""Serves `config.reload` and SIGHUP, and keeps the nodes of a cluster on one config.

The owner of the ledger's partition coordinates. Every node finishes a step before any takes the
next one:

1. Read the own file, and check it against the stored data. The files must agree.
2. Pause the groups whose settings differ, and check again, now that their data cannot change.
3. The coordinator commits the attempt in the ledger.
4. Apply the config, and then resume.

A paused node that hears nothing more asks the ledger. A node that joins ends the running attempt
first, and then compares its terms. A node that was out of service meanwhile reads its file again.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Literal

from msgspec import Struct
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rankwire.protocol import ConfigChange, RankwireError, ReloadConfig, Reloaded

from ..assembly import Assembly
from ..config import SHARED_TABLES
from ..gateway import Gateway
from ..runtime import ROOT, Call, Feature, Route, explain
from ..settings import ConfigError
from ..store import StoreError
from ._changes import ConfigReader, Loaded, describe
from ._ledger import SPACE, Ledger, ledger_partition
from ._steps import NodeReload

log = logging.getLogger("rankwire")

_TRIES = 3
_PAUSE_LEASES_MAX = 2  # a step may wait one lease for a node that has died
_PAUSE_MIN_S = 5

Step = Literal["begin_pause", "complete_pause", "check", "apply", "resume"]
_BEFORE_COMMIT: tuple[Step, ...] = ("begin_pause", "complete_pause", "check")


class _Report(Struct):
    """Says what one node has found in its file."""

    address: str
    refusal: str | None = None
    changes: list[ConfigChange] = []
    needs_restart: list[str] = []
    before: dict[str, bytes] = {}  # digests, by kind of table
    after: dict[str, bytes] = {}
    config: int = 0  # as in `Terms`


@dataclass
class _Attempt:
    number: int
    reload: NodeReload
    watchdog: "asyncio.Task[None] | None" = None


class Reloader(Feature, Collector):
    spaces = (SPACE.decode(),)

    def __init__(
        self,
        assembly: Assembly,
        gateway: Gateway,
        loaded: Loaded,
        read: ConfigReader | None,
        address: str,
    ) -> None:
        self.on_applied: Callable[[Loaded], None] = lambda _: None
        self._outcomes = {"applied": 0, "failed": 0}
        self._has_failed = False
        self._assembly = assembly
        self._runtime = runtime = assembly.runtime
        self._gateway = gateway
        self._loaded = loaded
        self._read = read
        self._address = address
        self._ledger = Ledger(runtime)
        self._attempt: _Attempt | None = None
        self._last_committed: int | None = None  # None until this node has joined
        self._audits = count()
        self._stepping = asyncio.Lock()
        self._coordinating = asyncio.Lock()
        procedures = runtime.procedures
        self._reload_all = procedures.at_owner("reload", self._coordinate, ledger_partition)
        self._admit = procedures.at_owner("admit a node", self._admit_node, ledger_partition)
        self._prepare_all = procedures.everywhere("prepare a reload", self._prepare)
        self._step_all = procedures.everywhere("take a step of a reload", self._step)
        self.routes = [Route(ReloadConfig, self._handle)]
        assembly.terms.on_conflict = self._note_conflict
        gateway.metrics.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        meaning = "Reloads that this node was asked for."
        reloads = CounterMetricFamily("rankwire_reloads", meaning, labels=["outcome"])
        for outcome, number in self._outcomes.items():
            reloads.add_metric([outcome], number)
        yield reloads
        meaning = "1 from a reload that failed on this node until the next one."
        yield GaugeMetricFamily("rankwire_reload_failed", meaning, self._has_failed)
        meaning = "A checksum of the tables that all nodes should share."
        yield GaugeMetricFamily("rankwire_config_checksum", meaning, self._assembly.terms.config)

    async def _handle(self, call: Call, request: ReloadConfig) -> Reloaded:
        if call.caller.id != ROOT:
            raise RankwireError("forbidden", "the config is every tenant's; use RANKWIRE_API_KEY")
        return await self.reload(call.caller.name or ROOT, on_all_nodes=True)

    def signal(self, on_all_nodes: bool = False) -> "asyncio.Task[None] | None":
        """Reload in the background, and log the outcome. Signals that come meanwhile take turns."""

        async def reload() -> None:
            with suppress(RankwireError):
                await self.reload("SIGHUP", on_all_nodes)

        return None if self._runtime.is_closing else self._runtime.tasks.spawn(reload())

    async def reload(self, by: str, on_all_nodes: bool) -> Reloaded:
        """Without `on_all_nodes`, the other nodes take part only if a shared table has changed."""
        runtime = self._runtime
        try:
            with _refusals():
                is_cluster = runtime.node.cluster is not None
                here = None if is_cluster and on_all_nodes else await self._reload_alone()
                answer = here or await self._reload_all(by)
        except RankwireError as error:
            cause = error.message if error.code == "conflict" else f"reloading failed: {error}"
            log.error("%s", cause, extra={"event": "reload_failed"})
            self._outcomes["failed"] += 1
            self._has_failed = True
            raise
        self._outcomes["applied"] += 1
        self._has_failed = False
        if here is None and not answer.changes:
            _log(answer.changes, answer.needs_restart)
        if here is not None and here.changes:  # as a job, because the store may be away
            job = "audit a reload", "", str(next(self._audits))
            runtime.jobs.kick(job, partial(self._ledger.audit, by, here))
        if answer.changes:
            await runtime.catch_up(None)
        return answer

    # One node by itself

    async def _begin(self) -> NodeReload:
        if self._read is None:
            raise ConfigError("this server has no config file; start one with `rankwire serve`")
        loaded, stale = await asyncio.to_thread(self._loaded.read_again, self._read)
        return NodeReload(self._assembly, self._gateway, self._loaded, loaded, stale)

    async def _apply(self, reload: NodeReload) -> None:
        self._loaded = reload.new
        self.on_applied(reload.new)
        await reload.apply()

    async def _reload_alone(self) -> Reloaded | None:
        """Return None if the change needs all nodes."""
        async with self._stepping:
            reload = await self._begin()
            if self._runtime.node.cluster is not None and (reload.is_shared or self._attempt):
                return None
            await reload.prepare()
            try:
                for step in _BEFORE_COMMIT:
                    await getattr(reload, step)()
                await self._apply(reload)
            finally:
                await reload.resume()
        _log(reload.changes, reload.needs_restart)
        return Reloaded(reload.changes, reload.needs_restart, [self._address])

    # The coordinator

    async def _coordinate(self, by: str) -> Reloaded:
        async with self._coordinating:
            for _ in range(_TRIES):
                if (answer := await self._try_on_all_nodes(by)) is not None:
                    return answer
        raise RankwireError("unavailable", "nodes kept joining or stalling; try again")

    async def _try_on_all_nodes(self, by: str) -> Reloaded | None:
        """Return None if a node has abandoned the attempt."""
        number = await self._ledger.begin()
        try:
            reports = sorted(await self._prepare_all(number), key=lambda each: each.address)
            _check_agreement(reports)
            if (answer := _merged(reports)).changes:
                for step in _BEFORE_COMMIT:
                    if not all(await self._step_all(number, step)):
                        return None
                if not await self._ledger.commit(number, reports[0].config, by, answer):
                    return None
                with suppress(RankwireError):  # a node that misses this asks the ledger
                    await self._step_all(number, "apply")
        finally:
            with suppress(RankwireError):
                await self._step_all(number, "resume")
        return answer

    # Each node of a cluster

    async def _prepare(self, number: int) -> _Report:
        async with self._stepping:
            await self._end_attempt()
            try:
                reload = await self._begin()
                await reload.prepare()
            except ConfigError as error:
                self._has_failed = True
                return _Report(self._address, str(error))
            self._has_failed = False  # if this attempt fails too, the node that was asked says so
            self._attempt = _Attempt(number, reload)
        digests = reload.old.digests(), reload.new.digests(), reload.terms.config
        return _Report(self._address, None, reload.changes, reload.needs_restart, *digests)

    async def _step(self, number: int, step: Step) -> bool:
        """Return False if this node is not part of the attempt. A step may be repeated."""
        async with self._stepping:
            if (attempt := self._attempt) is None or attempt.number != number:
                return False
            if step == "resume":
                await self._end_attempt()
            elif step == "apply":
                await self._apply_committed(attempt)
            else:
                if attempt.watchdog is None:
                    attempt.watchdog = self._runtime.tasks.spawn(self._watch(attempt))
                with _refusals():
                    await getattr(attempt.reload, step)()
            return True

    async def _apply_committed(self, attempt: _Attempt) -> None:
        self._last_committed = attempt.number
        await self._apply(attempt.reload)

    async def _end_attempt(self) -> None:
        """If this raises, the outcome is still unknown, and the groups stay paused."""
        if (attempt := self._attempt) is None:
            return
        reload, is_in_doubt = attempt.reload, attempt.watchdog is not None
        if is_in_doubt and not reload.is_applied and await self._ledger.settle(attempt.number):
            await self._apply_committed(attempt)
        await self._resume(attempt)

    async def _resume(self, attempt: _Attempt) -> None:
        self._attempt = None
        if attempt.watchdog is not None and attempt.watchdog is not asyncio.current_task():
            attempt.watchdog.cancel()
        await attempt.reload.resume()
        if attempt.reload.is_applied:
            _log(attempt.reload.changes, attempt.reload.needs_restart)

    async def _watch(self, attempt: _Attempt) -> None:
        limits = self._runtime.limits
        await asyncio.sleep(max(_PAUSE_MIN_S, _PAUSE_LEASES_MAX * limits.lease))
        while self._attempt is attempt:
            try:
                async with self._stepping:
                    await self._end_attempt()
            except (RankwireError, StoreError):
                attempt.reload.pause.stop_holding()
                await asyncio.sleep(limits.store_retry)

    # Joining, as a `Mirror`

    async def load(self) -> None:
        if self._runtime.node.cluster is None:
            return
        terms, is_first = self._assembly.terms, bool(self._runtime.journal.tail.epochs)
        if not is_first:
            address, digests = await self._admit()
            if (conflict := terms.conflict_with(address, digests)) is not None:
                raise RankwireError("unavailable", conflict)
            terms.learn_replaced(digests)
        reloads = await self._ledger.read()
        has_missed = self._last_committed is not None and self._last_committed < reloads.committed
        if has_missed and not await self._catch_up(reloads.config):
            cause = "the other nodes have reloaded their config while this one was out of service"
            raise RankwireError("unavailable", f"{cause}; give it the same file, or restart it")
        self._last_committed = reloads.committed

    def review(self) -> None:
        """A node that serves takes part in every reload, so it has missed none."""

    async def _admit_node(self) -> tuple[str, dict[str, int]]:
        """A later attempt includes the node that joins. So it needs the outcome of this one."""
        async with self._stepping:
            await self._end_attempt()
            return self._address, self._assembly.terms.digests

    def _note_conflict(self, config: int) -> None:
        is_rejoining = self._last_committed is not None and self._runtime.node.out_of_service
        if is_rejoining and not self._stepping.locked():
            self._runtime.tasks.spawn(self._catch_up(config))

    async def _catch_up(self, config: int) -> bool:
        """Apply the file if it has the others' config. They have checked it already."""
        async with self._stepping:
            if (attempt := self._attempt) and attempt.reload.terms.config == config:
                if not self._runtime.node.partitions:
                    await self._apply(attempt.reload)
                    await self._resume(attempt)
                return attempt.reload.is_applied
            try:
                reload = await self._begin()
            except ConfigError:
                return False
            if reload.terms.config != config or self._runtime.node.partitions:
                return False
            await self._apply(reload)
            if self._attempt is not None:
                await self._resume(self._attempt)
            await reload.resume()
        if reload.changes:
            _log(reload.changes, reload.needs_restart)
        return True


def _merged(reports: list[_Report]) -> Reloaded:
    changes = {describe(change): change for each in reports for change in each.changes}
    stale = {setting: None for each in reports for setting in each.needs_restart}
    return Reloaded([*changes.values()], [*stale], [each.address for each in reports])


def _check_agreement(reports: list[_Report]) -> None:
    """Nodes may go on differing in a table that is not shared, if they did so before."""
    is_unanimous = len({each.refusal for each in reports}) == 1
    for report in reports:
        if report.refusal is not None:
            where = "" if is_unanimous else f"on the node at {report.address}: "
            raise _refused(where + report.refusal)
    for kind in reports[0].after:
        if kind not in SHARED_TABLES and len({each.before[kind] for each in reports}) > 1:
            continue
        by_digest: dict[bytes, list[str]] = {}
        for report in reports:
            by_digest.setdefault(report.after[kind], []).append(report.address)
        if len(by_digest) > 1:
            *_, most = sides = sorted(by_digest.values(), key=len)
            others = ", ".join(address for side in sides[:-1] for address in side)
            raise _refused(
                f"the file of {others} differs in [{kind}] from that of {', '.join(most)}; "
                "reload again when all nodes have the same"
            )


def _refused(reason: object) -> RankwireError:
    return RankwireError("conflict", f"nothing was reloaded: {reason}")


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise _refused(error) from None
    except StoreError as error:
        raise explain(error) from None


def _log(changes: list[ConfigChange], needs_restart: list[str]) -> None:
    changed = "; ".join(map(describe, changes)) or "nothing has changed"
    stale = f". These need a restart: {', '.join(needs_restart)}" if needs_restart else ""
    log.warning("reloaded the config: %s%s", changed, stale, extra={"event": "reloaded"})
