"""Fills a tenant's directory from data that was stored before there was a directory."""

import asyncio
from collections.abc import Set
from functools import partial

from ..runtime import (
    PLAYER_INDEX_SHARDS,
    Call,
    DataRef,
    Runtime,
    Sighting,
    Sightings,
    StartupAction,
    chunks,
    directory_address,
    partition_of,
    player_index_shard,
    split,
)
from ._directory import FILLS, DirectoryGroup, PlayerDirectory
from ._index import PlayerIndex


class DirectoryFill:
    """After a crash it reads one shard again. That can only raise the counts of names."""

    def __init__(self, runtime: Runtime, directory: PlayerDirectory, index: PlayerIndex) -> None:
        self._host = runtime.host
        self._jobs = runtime.jobs
        self._directory = directory
        self._index = index

    async def take_over(self, partitions: Set[int]) -> list[StartupAction]:
        actions: list[StartupAction] = []
        async for page in self._host.reader.scan(FILLS):
            for tenant in map(bytes.decode, page):
                if (partition := partition_of(address := directory_address(tenant))) in partitions:
                    work = partial(self._fill, tenant)
                    actions.append(partial(self._jobs.kick, address, work, partition, False))
        return actions

    async def _fill(self, tenant: str) -> None:
        step, pacer = self._directory.step(tenant), self._host.traffic.pacer(rests=8)
        [stored] = await self._host.reader.get(FILLS, [tenant.encode()])
        for shard in range(int(stored or PLAYER_INDEX_SHARDS), PLAYER_INDEX_SHARDS):
            space = player_index_shard(tenant.encode(), shard)
            async for page in (await self._host.reader.across_nodes(space)).scan(space):
                for keys in chunks(page, Sightings.most):
                    refs = (DataRef(tenant, *split(key)) for key in keys)
                    found = await asyncio.gather(*map(self._index.sightings, refs))
                    await step(partial(_add, shard, [each for some in found for each in some]))
                    await pacer.rest()
        await step(lambda group, call: group.fill_cell(call).set(None))


def _add(shard: int, sightings: list[Sighting], group: DirectoryGroup, call: Call) -> None:
    progress = group.fill_cell(call)
    group.apply(call, sightings)
    progress.set(b"%d" % shard)
