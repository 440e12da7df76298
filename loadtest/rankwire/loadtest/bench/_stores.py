"""The throughput on each store, and how a Redis Cluster shares out its commits."""

import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

from ._databases import (
    Database,
    MariadbServer,
    MissingProgram,
    MysqlServer,
    PostgresServer,
    RedisServer,
)
from ._redis_deployments import RedisCluster, RedisDeployment, RedisSentinel
from ._table import PLAYERS, SERVERS, Row, Scale, compare, figure
from ._testbeds import Rankwire, rankwire
from ._throughput import per_second

_CLUSTER = "a Redis Cluster of three shards"
_SERVERS: dict[str, Callable[[], Database | RedisDeployment]] = {
    "PostgreSQL": PostgresServer,
    "MySQL": MysqlServer,
    "MariaDB": MariadbServer,
    "Redis": RedisServer,
    "Redis with Sentinel and a replica": RedisSentinel,
    _CLUSTER: RedisCluster,
}
_FILES = {"libSQL": "libsql", "Turso": "turso"}

# There are nine contenders, so each gets less time than in other parts.
_ROUNDS_MAX = 2
_CROWDS = [("200 players", PLAYERS, 1 / 4), ("4 servers", SERVERS, 1 / 2)]


async def stores(scale: Scale) -> AsyncIterator[Row]:
    scale = replace(scale, rounds=min(scale.rounds, _ROUNDS_MAX))
    async with AsyncExitStack() as stack:
        databases: dict[str, Database | RedisDeployment] = {}
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        for name in ("MariaDB", _CLUSTER) if scale.is_trial else _SERVERS:
            try:
                stack.enter_context(database := _SERVERS[name]())
                databases[name] = database
            except MissingProgram as error:
                print(f"There is no row for {name}, because {error}", file=sys.stderr)
        urls = {"SQLite": None} | {name: each.url for name, each in databases.items()}
        for name, kind in () if scale.is_trial else _FILES.items():
            urls[name] = f"{kind}:///{folder}/{kind}.db"
        testbeds = {
            name: await stack.enter_async_context(rankwire(scale.board, store=url))
            for name, url in urls.items()
        }
        for who, workload, share in _CROWDS:
            brief = replace(scale, seconds=share * scale.seconds)
            sqlite, *rates = await scale.medians(
                *(partial(per_second, testbed, brief, workload) for testbed in testbeds.values())
            )
            for name, rate in zip([*testbeds][1:], rates, strict=True):
                yield compare(f"{who}, on {name}", "/s", rate, "SQLite", sqlite, "≥", 0.7)
        if isinstance(cluster := databases.get(_CLUSTER), RedisCluster):
            yield await _shares_of_commits(scale, cluster, testbeds[_CLUSTER])


async def _shares_of_commits(scale: Scale, cluster: RedisCluster, testbed: Rankwire) -> Row:
    def entries_on(server: RedisServer) -> int:
        lasts = server.command("KEYS", "rankwire:*}:last")
        return sum(int(seq) for key in lasts for seq in server.command("HVALS", key))

    many = replace(scale.board, name="many", entries=max(1000, scale.of(10_000)), boards=100)
    await testbed.seed(many)
    before = [*map(entries_on, cluster.servers)]
    await testbed.run(many, scale.seconds / 3, PLAYERS)
    gains = [entries_on(each) - had for each, had in zip(cluster.servers, before, strict=True)]
    shares = ", ".join(figure(100 * gain / sum(gains), "%") for gain in gains)
    return Row(f"Each shard's share of the commits, over {many.boards} boards", shares)
