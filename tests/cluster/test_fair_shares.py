"""One client hurts only itself, also when another node owns what it asks for."""

import asyncio

from tests.support import refused, token, until

CONFIG = {
    "boards": {"level-*": {"submit": "player"}},
    "metrics": {"m": {"public": True, "windows": []}},
    "limits": {"player_boards": 6, "concurrent_loads": 1, "read_burst": 500, "read_rate": 0.001},
}


def range_to(end):
    return {"op": "metric.top", "metric": "m", "window": {"start": 0, "end": 2**42 + end}}


async def test_the_owner_drops_and_charges_the_reads_of_another_nodes_clients(join):
    nodes = [await join(CONFIG), await join(CONFIG)]
    admin = await nodes[0].client()
    await asyncio.gather(*(admin.metric_record("m", n, 1) for n in range(600)))
    partition = next(
        g for n in nodes for g in n.runtime.host.groups.values() if g.address[2] == "m"
    )
    nodes.sort(key=lambda node: partition.partition in node.runtime.node.partitions)
    entrance, turns = nodes[0], nodes[1].runtime.host.read_scheduler

    blocker = turns.for_a_job()
    blocker.caller = type(blocker.caller)("player", id="blocker")
    with blocker.queued_in(turns.ranges):
        await blocker.spend(1000)
        wire = await entrance.wire(None)
        await wire.send([{"id": n, **range_to(n)} for n in range(5)])
        await until(lambda: turns.ranges._waiting)
        await wire.socket.close()
        await until(
            lambda: not turns.ranges._waiting and not entrance.runtime.node.cluster.is_forwarding
        )

    for credential in (None, token()):
        wire = await entrance.wire(credential)
        assert (await wire.ok(**range_to(10 + bool(credential))))["total"] == 600
        assert (await wire.error(**range_to(20)))["code"] == "rate_limited"


async def test_what_a_player_has_founded_is_counted_over_all_nodes(join):
    nodes = [await join(CONFIG), await join(CONFIG)]
    clients = [await node.client(token()) for node in nodes]
    for n in range(6):
        await clients[n % 2].submit(f"level-{n}", 1)
    for n in range(6, 14):
        with refused("full"):
            await clients[n % 2].submit(f"level-{n}", 1)
    await (await nodes[0].client(token("bo"))).submit("level-0", 1)
    await clients[1].submit("level-6", 1)
