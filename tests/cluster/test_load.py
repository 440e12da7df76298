import asyncio

from rankwire.protocol import Status
from rankwire.server.cluster import _load
from rankwire.server.runtime import partition_of
from tests.cluster.conftest import board_on, on_one_database
from tests.support import until

CONFIG = {"boards": {"*": {"operator": "increment"}}, "limits": {"lease": "2s"}}


@on_one_database
async def test_two_busy_boards_of_one_node_end_up_on_two(join, monkeypatch):
    monkeypatch.setattr(_load, "_CALLS_A_SECOND", 1)  # so that a slow machine is busy enough
    first, second = await join(CONFIG), await join(CONFIG)
    by_partition = {
        partition_of(("board", "default", b)): b for b in (board_on(first, p) for p in "abcd")
    }
    busy = dict([*by_partition.items()][:2])
    client, rounds = await first.client(), 0

    async def are_parted():
        nonlocal rounds
        rounds += 1
        await asyncio.gather(*(client.increment(board, 1, "ada") for board in busy.values()))
        nodes = (await client.call(Status(brief=True))).nodes
        return all(node.load > node.partitions + 3 for node in nodes)

    await until(are_parted, 60)
    assert len(busy.keys() & first.runtime.node.partitions) == 1
    assert len(busy.keys() & second.runtime.node.partitions) == 1
    for board in busy.values():
        assert (await client.rank(board, "ada")).entry.score == rounds
