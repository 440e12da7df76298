"""Keeps a session's knowledge of where the primaries are."""

import asyncio
from collections.abc import Mapping
from time import monotonic
from typing import Any

from redis.asyncio.connection import Connection

from .._connections import Address, Pool, Unreachable
from .._contract import NotWritten, StoreError
from ._deployments import Deployment, Topology
from ._driver import RedisDriver

_AGE_S = 1
_QUESTION_TIMEOUT_S = 2


class Sighting:
    """The latest topology that any session of a store has found.

    They share it, so that none reads from a former primary once another has written to the new one.
    """

    def __init__(self) -> None:
        self.topology = Topology(())
        self.asked_at = 0.0


class Locator:
    def __init__(self, deployment: Deployment, sighting: Sighting) -> None:
        self._deployment = deployment
        self._sighting = sighting
        self._guides = [*deployment.addresses]
        self._pools: dict[Address, Pool[Connection]] = {}
        self._has_located = False
        self._locating: asyncio.Task[None] | None = None
        self._tried_at = 0.0
        self._is_closed = False

    @property
    def latest(self) -> Topology:
        return self._sighting.topology

    async def topology(self, is_stale: bool = False) -> Topology:
        """Looks again now and then, but waits for that only if the last answer has failed."""
        if is_stale or not self._has_located:
            await asyncio.shield(self._start_locating())
        elif monotonic() > max(self._sighting.asked_at, self._tried_at) + _AGE_S:
            self._start_locating()
        return self.latest

    def pool(self, address: Address, options: Mapping[str, Any]) -> Pool[Connection]:
        """Returns a pool for a question that must not take long."""
        url = self._deployment.url
        if self._is_closed:
            raise NotWritten(f"{url} is not open")
        if address not in self._pools:
            self._pools[address] = Pool(
                RedisDriver(url, address, options), url, 1, _QUESTION_TIMEOUT_S
            )
        return self._pools[address]

    async def close(self) -> None:
        self._is_closed = True
        for pool in [*self._pools.values()]:
            await pool.close()
        if self._locating is not None:
            await asyncio.wait([self._locating])

    def _start_locating(self) -> "asyncio.Task[None]":
        if self._locating is None or self._locating.done():
            self._tried_at = monotonic()
            self._locating = asyncio.create_task(self._locate())
            # Retrieve any error, because nobody may be waiting for it.
            self._locating.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._locating

    async def _locate(self) -> None:
        """Asks one guide after another. One that has failed is asked last from then on."""
        deployment, sighting, errors = self._deployment, self._sighting, []
        for guide in [*self._guides]:
            asked_at, pool = monotonic(), self.pool(guide, deployment.guide_options)
            try:
                topology = await deployment.locate(guide, pool)
            except StoreError as error:
                errors.append(error)
                self._guides.append(self._guides.pop(self._guides.index(guide)))
                continue
            if asked_at > sighting.asked_at:
                sighting.topology, sighting.asked_at = topology, asked_at
            known = {*deployment.addresses, *topology.guides}
            self._guides = [*dict.fromkeys(g for g in [*self._guides, *known] if g in known)]
            self._has_located = True
            return
        # A refusal, such as that of a password, says more than a guide that is away.
        refusals = [each for each in errors if type(each) is NotWritten]
        is_passing = sighting.asked_at and not refusals
        raise (Unreachable if is_passing else NotWritten)(*[*refusals, *errors][0].args)
