"""Sends the script's operations to the primaries of their shards, and waits for replicas.

An operation is sent again only if it has certainly not run: its slot has moved or is moving, its
server is no longer a primary, or no connection could be made.

**Replicas.** Any replica that is up may be the one that is promoted, so a write waits for all of
them. Sentinel or the cluster says which are up. The primary alone cannot say that, because it is
also without replicas when it has been cut off and replaced. A replica that they take for down may
still follow the primary, on its side of a split network. Its confirmation counts for nothing.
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
from ._deployments import CLUSTER_REMEDY, Cluster, Deployment, Replicas
from ._driver import Command, RedisDriver, explain, pipeline
from ._locator import Locator, Sighting
from ._settings import read_info

_SCRIPT = (files(__package__) / "script.lua").read_bytes()
_SCRIPT_SHA = sha1(_SCRIPT, usedforsecurity=False).hexdigest()

# A MovedError is an AskError too.
_SLOT_ELSEWHERE = exceptions.AskError, exceptions.TryAgainError, exceptions.ClusterDownError
_NOT_PRIMARY = exceptions.ReadOnlyError, exceptions.MasterDownError, exceptions.BusyLoadingError

_RETRY_S = 0.02
_WAIT_MS = 100

_REPLICA = re.compile(rb"ip=([^,]*),port=(\d+),state=(\w+),offset=(\d+)")
_OFFSET = re.compile(rb"master_repl_offset:(\d+)")
_LOST = Replicas(up=[("", 0)])  # a former primary's data can never be taken for settled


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


class _Links(NamedTuple):
    """What a primary's `INFO` says about its replicas."""

    offset: int  # how much it has written
    linked: list[tuple[Address, int]]  # those that follow it, and how much each has confirmed
    copying: int  # how many are still copying its data


class Router:
    def __init__(
        self, deployment: Deployment, sighting: Sighting, connections: int, timeout_s: float
    ) -> None:
        self._deployment = deployment
        self._url = deployment.url
        self._connections = connections
        self._timeout_s = timeout_s
        self._pools: dict[Address, Pool[Connection]] = {}
        self.locator = Locator(deployment, sighting)
        self._excused: dict[Address, int] = {}  # by primary
        self._is_closed = False

    async def close(self) -> None:
        self._is_closed = True
        for pool in [*self._pools.values()]:
            await pool.close()
        await self.locator.close()

    def pool(self, address: Address) -> Pool[Connection]:
        if self._is_closed:
            raise NotWritten(f"{self._url} is not open")
        if address not in self._pools:
            driver = RedisDriver(self._url, address, self._deployment.options)
            self._pools[address] = Pool(driver, self._url, self._connections, self._timeout_s)
        return self._pools[address]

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
            is_stale = True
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
            primaries = (await self.locator.topology(is_stale)).primaries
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
            links = _links_in(values.pop() if asks else b"")
            is_settled = not asks or not self._replicas_due(server, links)
            if not is_settled and not all(isinstance(each, Exception) for each in values):
                if replication is Replication.AWAIT:
                    is_settled = await self._await_replicas(connection, server, links, patience_s)
                    if not is_settled:
                        return [self._unreplicated()] * len(calls)
                elif replication is Replication.SETTLE:
                    touch = self._command(Call(calls[0].shard, "touch", (), [b"meta"]))
                    if not isinstance((await _evaluate(connection, [touch]))[0], Exception):
                        is_settled = await self._await_replicas(connection, server, links, 0)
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
        self, connection: Connection, server: Address, links: _Links, patience_s: float
    ) -> bool:
        """Returns whether all replicas that are up have the connection's writes."""
        deadline, written = monotonic() + patience_s, links.offset
        due, doubtful = self._replicas_due(server, links), 0
        while True:
            waiting: list[Command] = [("WAIT", due + doubtful, _WAIT_MS), ("INFO", "replication")]
            have, info = await pipeline(connection, waiting)
            if isinstance(have, Exception) or not self._is_primary(server):
                return False
            links, down = _links_in(info), self._believed(server).down
            confirmed = [each for each, offset in links.linked if offset >= written]
            doubtful = sum(each in down for each in confirmed)
            if any(each in down for each, _ in links.linked):  # WAIT may have counted those
                have = min(have, len(confirmed) - doubtful)
            if have >= (due := self._replicas_due(server, links)):
                return True
            if monotonic() >= deadline:
                return False
            with suppress(NotWritten):
                await self.locator.topology(is_stale=True)
            await self._excuse_replicas(server, links.copying)

    def _replicas_due(self, server: Address, links: _Links) -> int:
        if not links.copying:
            self._excused.pop(server, None)
        up, down = self._believed(server)
        return max(0, len(up) - self._excused.get(server, 0), len(links.linked) - len(down))

    async def _excuse_replicas(self, server: Address, copying: int) -> None:
        """A replica that is copying all the data is not waited for, unless it could be promoted."""
        excused = 0
        for replica in self._believed(server).up if copying else ():
            with suppress(StoreError):
                info = await read_info(self.locator.pool(replica, self._deployment.options))
                is_linked = info.get("master_link_status") != "down"
                excused += not (is_linked or self._deployment.may_promote(info))
        self._excused[server] = excused

    def _believed(self, server: Address) -> Replicas:
        if not self._is_primary(server):
            return _LOST
        return self.locator.latest.replicas.get(server, Replicas())

    def _is_primary(self, server: Address) -> bool:
        return server in self.locator.latest.primaries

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


def _links_in(info: bytes | Exception) -> _Links:
    text = info if isinstance(info, bytes) else b""
    replicas, written = _REPLICA.findall(text), _OFFSET.search(text)
    linked = [
        ((ip.decode(), int(port)), int(offset))
        for ip, port, state, offset in replicas
        if state == b"online" and offset != b"0"
    ]
    return _Links(int(written[1]) if written else 0, linked, len(replicas) - len(linked))


def _gravity(error: StoreError) -> int:
    """Returns 0 if the call can be sent again, 1 if it was refused, and 2 if it may have run."""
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
