"""Sends the script's operations to the primaries of their shards, and waits for replicas.

An operation is sent again only if it has certainly not run: its slot has moved or is moving, its
server is no longer a primary, or no connection could be made.

**Replicas.** Any replica that is up may be the one that is promoted, so a write waits for all of
them. Sentinel or the cluster says which are up. The primary alone cannot say that, because it is
also without replicas when it has been cut off and replaced.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from hashlib import sha1
from importlib.resources import files
from time import monotonic
from typing import Any, NamedTuple

import msgpack
from redis import exceptions
from redis.asyncio.connection import Connection

from .._connections import Address, Pool, Unreachable
from .._contract import NotWritten, StoreError
from ._deployments import CLUSTER_REMEDY, Cluster, Deployment, Replicas, Topology
from ._driver import Command, RedisDriver, explain, pipeline

_SCRIPT = (files(__package__) / "script.lua").read_bytes()
_SCRIPT_SHA = sha1(_SCRIPT, usedforsecurity=False).hexdigest()

# A MovedError is an AskError too.
_SLOT_ELSEWHERE = exceptions.AskError, exceptions.TryAgainError, exceptions.ClusterDownError
_NOT_PRIMARY = exceptions.ReadOnlyError, exceptions.MasterDownError, exceptions.BusyLoadingError

_TOPOLOGY_AGE_S = 1
_GUIDE_TIMEOUT_S = 2
_RETRY_S = 0.02
_WAIT_MS = 100


class Call(NamedTuple):
    shard: int
    operation: str
    arguments: Sequence[object]
    keys: Sequence[bytes]  # without the shard's prefix
    entries: Sequence[bytes] = ()  # these are large, so they do not pass through msgpack


class Replication(Enum):
    """What a call needs to know about the replicas."""

    IGNORE = auto()
    NOTE = auto()  # whether there are any
    SETTLE = auto()  # whether they have what it has read, after a brief wait
    AWAIT = auto()  # that they have what it has written


class Reply(NamedTuple):
    value: Any
    is_settled: bool


class Router:
    def __init__(self, deployment: Deployment, connections: int, timeout_s: float) -> None:
        self._deployment = deployment
        self._url = deployment.url
        self._connections = connections
        self._timeout_s = timeout_s
        self._pools: dict[Address, Pool[Connection]] = {}
        self._guide_pools: dict[Address, Pool[Connection]] = {}
        self._guides = [*deployment.addresses]
        self._topology: Topology | None = None
        self._located_at = 0.0
        self._locating: asyncio.Task[Topology] | None = None
        self._is_closed = False

    async def close(self) -> None:
        self._is_closed = True
        for pool in [*self._pools.values(), *self._guide_pools.values()]:
            await pool.close()
        if self._locating is not None:
            await asyncio.wait([self._locating])

    def pool(self, address: Address) -> Pool[Connection]:
        self._check_open()
        if address not in self._pools:
            driver = RedisDriver(self._url, address, self._deployment.options)
            self._pools[address] = Pool(driver, self._url, self._connections, self._timeout_s)
        return self._pools[address]

    async def topology(self, is_stale: bool = False) -> Topology:
        """Looks again now and then, but waits for that only if the last answer has failed."""
        if self._topology is None or is_stale:
            return await asyncio.shield(self._start_locating())
        if self._deployment.has_guides and monotonic() > self._located_at + _TOPOLOGY_AGE_S:
            self._start_locating()
        return self._topology

    async def run(
        self,
        calls: Sequence[Call],
        replication: Replication = Replication.IGNORE,
        extra_s: float = 0,
    ) -> list[Reply]:
        """Raises `NotWritten` only if none of the calls has run."""
        replies: dict[int, Reply] = {}
        deadline, is_stale = monotonic() + self._timeout_s, False
        while pending := [n for n in range(len(calls)) if n not in replies]:
            outcomes = await self._attempt(
                [calls[n] for n in pending], is_stale, replication, extra_s
            )
            errors = []
            for n, outcome in zip(pending, outcomes, strict=True):
                if isinstance(outcome, StoreError):
                    errors.append(outcome)
                else:
                    replies[n] = outcome
            if not errors:
                break
            self._located_at, is_stale = 0, True
            worst = max(errors, key=_gravity)
            if not (
                _gravity(worst) == 0 and self._deployment.has_guides and monotonic() < deadline
            ):
                raise StoreError(*worst.args) if replies and _gravity(worst) < 2 else worst
            await asyncio.sleep(_RETRY_S)
        return [replies[n] for n in range(len(calls))]

    async def _attempt(
        self, calls: Sequence[Call], is_stale: bool, replication: Replication, extra_s: float
    ) -> list[Reply | StoreError]:
        try:
            primaries = (await self.topology(is_stale)).primaries
        except NotWritten as error:
            return [error] * len(calls)
        by_server = defaultdict[Address, list[Call]](list)
        for call in calls:
            by_server[primaries[call.shard]].append(call)
        sends = [self._send(*each, replication, extra_s) for each in by_server.items()]
        sent = [await sends[0]] if len(sends) == 1 else await asyncio.gather(*sends)
        outcomes = dict(zip(by_server, map(iter, sent), strict=True))
        return [next(outcomes[primaries[call.shard]]) for call in calls]

    async def _send(
        self, server: Address, calls: Sequence[Call], replication: Replication, extra_s: float
    ) -> Sequence[Reply | StoreError]:
        async def exchange(connection: Connection) -> list[Reply | StoreError]:
            asks = [] if replication is Replication.IGNORE else [("INFO", "replication")]
            values = await _evaluate(connection, [*map(self._command, calls), *asks])
            is_settled = not asks or not self._replicas_due(server, values.pop())
            if not is_settled and not all(isinstance(each, Exception) for each in values):
                if replication is Replication.AWAIT:
                    is_settled = await self._await_replicas(connection, server, patience_s)
                    if not is_settled:
                        return [self._unreplicated()] * len(calls)
                elif replication is Replication.SETTLE:
                    touch = self._command(Call(calls[0].shard, "touch", (), [b"meta"]))
                    if not isinstance((await _evaluate(connection, [touch]))[0], Exception):
                        is_settled = await self._await_replicas(connection, server, 0)
            return [
                self._explain(each) if isinstance(each, Exception) else Reply(each, is_settled)
                for each in values
            ]

        patience_s = 0.8 * self._timeout_s + extra_s  # so that the error names the replicas
        try:
            return await self.pool(server).run(exchange, extra_s)
        except StoreError as error:
            return [error] * len(calls)

    async def _await_replicas(
        self, connection: Connection, server: Address, patience_s: float
    ) -> bool:
        """Returns whether all replicas that are up have the connection's writes."""
        deadline, have = monotonic() + patience_s, 0
        due = max(1, len(self._believed(server).up))
        while True:
            waiting: list[Command] = [("WAIT", due, _WAIT_MS), ("INFO", "replication")]
            have, info = await pipeline(connection, waiting)
            if isinstance(have, Exception) or not self._is_primary(server):
                return False
            if have >= (due := self._replicas_due(server, info)):
                return True
            if monotonic() >= deadline:
                return False
            with suppress(NotWritten):
                await self.topology(is_stale=True)

    def _replicas_due(self, server: Address, info: bytes | Exception) -> int:
        """A replica that is still copying the data set cannot be promoted, so it does not count."""
        states = _REPLICA.findall(info) if isinstance(info, bytes) else []
        copying = sum(state != b"online" or offset == b"0" for state, offset in states)
        believed = self._believed(server)
        return max(0, max(len(believed.up), len(states) - believed.down) - copying)

    def _believed(self, server: Address) -> Replicas:
        assert self._topology is not None
        return self._topology.replicas.get(
            server, Replicas() if self._is_primary(server) else _LOST
        )

    def _is_primary(self, server: Address) -> bool:
        return self._topology is not None and server in self._topology.primaries

    def _command(self, call: Call) -> Command:
        prefix = self._deployment.prefixes[call.shard]
        keys = [prefix + key for key in call.keys]
        packed = msgpack.packb(call.arguments, use_bin_type=False)  # Lua knows no other strings
        return (
            "EVALSHA",
            _SCRIPT_SHA,
            len(keys),
            *keys,
            call.operation,
            prefix,
            packed,
            *call.entries,
        )

    def _explain(self, error: Exception) -> StoreError:
        url, has_guides = self._url, self._deployment.has_guides
        if isinstance(error, _NOT_PRIMARY) or str(error).startswith("UNWRITTEN READONLY"):
            if has_guides:
                return Unreachable(f"{url} has no primary that is ready; see its servers' logs")
        elif isinstance(error, _SLOT_ELSEWHERE) or "same slot" in str(error):
            if isinstance(self._deployment, Cluster):
                return Unreachable(f"{url} is down, or still moves a slot; {CLUSTER_REMEDY}")
            return NotWritten(f"{url} is a cluster; begin the URL with redis+cluster://")
        return explain(url, error)

    def _unreplicated(self) -> StoreError:
        return StoreError(
            f"{self._url}: a replica has not confirmed a change; "
            "check the replicas, and that the user may run WAIT"
        )

    def _check_open(self) -> None:
        if self._is_closed:
            raise NotWritten(f"{self._url} is not open")

    def _start_locating(self) -> "asyncio.Task[Topology]":
        if self._locating is None or self._locating.done():
            self._located_at = monotonic()
            self._locating = asyncio.create_task(self._locate())
            # Retrieve any error, because nobody may be waiting for it.
            self._locating.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._locating

    async def _locate(self) -> Topology:
        """Asks one guide after another. One that has failed is asked last from then on."""
        errors = []
        for guide in [*self._guides]:
            self._check_open()
            if guide not in self._guide_pools:
                driver = RedisDriver(self._url, guide, self._deployment.guide_options)
                self._guide_pools[guide] = Pool(driver, self._url, 1, _GUIDE_TIMEOUT_S)
            try:
                self._topology = await self._deployment.locate(guide, self._guide_pools[guide])
            except StoreError as error:
                errors.append(error)
                self._guides.append(self._guides.pop(self._guides.index(guide)))
                continue
            known = {*self._deployment.addresses, *self._topology.guides}
            self._guides = [*dict.fromkeys(g for g in [*self._guides, *known] if g in known)]
            return self._topology
        worst = max(errors, key=_gravity)
        is_passing = self._topology is not None and all(_gravity(each) != 1 for each in errors)
        raise (Unreachable if is_passing else NotWritten)(*worst.args)


_REPLICA = re.compile(rb"state=(\w+),offset=(\d+)")
_LOST = Replicas(up=[("", 0)])  # a former primary's data can never be taken for settled


def _gravity(error: StoreError) -> int:
    return 0 if isinstance(error, Unreachable) else 1 if isinstance(error, NotWritten) else 2


async def _evaluate(connection: Connection, commands: Sequence[Command]) -> list[Any]:
    replies = await pipeline(connection, commands)
    unknown = [n for n, each in enumerate(replies) if isinstance(each, exceptions.NoScriptError)]
    if unknown:  # those have not run, so this repeats nothing
        loading: Command = ("SCRIPT", "LOAD", _SCRIPT)
        _, *again = await pipeline(connection, [loading, *(commands[n] for n in unknown)])
        for n, reply in zip(unknown, again, strict=True):
            replies[n] = reply
    return replies
