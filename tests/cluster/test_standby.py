"""A large actor has a replica on another node, which takes over without loading it."""

import asyncio
from contextlib import suppress

import pytest

from rankwire.protocol import Import, ImportRow, RankwireError, Status
from rankwire.server.runtime import Replica
from rankwire.server.runtime.groups import Replicas
from tests.cluster.conftest import board_on, on_one_database
from tests.cluster.test_features import NAMES, everything
from tests.support import standings, until
from tests.support.world import CONFIG, live_in

ALL_LARGE = {"limits": {"standby_entries": 1, "lease": "2s"}}


@pytest.fixture
def adopted(monkeypatch):
    """Collects the replicas that actors have taken in place of a load."""
    adopted, take = [], Replicas.take

    def noting(*args):
        adopted.append(replica := take(*args))
        return replica

    monkeypatch.setattr(Replicas, "take", noting)
    return lambda: [each for each in adopted if each is not None]


async def all_warm(client, at_least=1):
    async def is_warm():
        with suppress(RankwireError):
            nodes = (await client.call(Status(brief=True))).nodes
            if sum(n.large for n in nodes) >= at_least and not any(n.cold for n in nodes):
                return True
        return await asyncio.sleep(0.05, False)

    await until(is_warm, 30)


def kinds_of(base):
    return {each.kind for kind in base.__subclasses__() for each in (kind, *kind.__subclasses__())}


@on_one_database
async def test_every_kind_of_replica_reads_as_a_load_would(join, start, adopted):
    first, alone = await join(CONFIG | ALL_LARGE), await start(**CONFIG)
    second = await join(CONFIG | ALL_LARGE)
    client = await second.client()
    for api in (alone, client):
        await live_in(api, NAMES)
        await api.submit("weekly", 5, "k1")
        await everything(api)
    await all_warm(client)
    for api in (alone, client):
        await api.submit("weekly", 7, "victim-4711")
        await api.player_ban("k3", "b")
        await api.player_rename("k2", "Kay")
        await api.player_erase("victim-4711")

    third = await join(CONFIG | ALL_LARGE)
    await first.stop()
    await second.stop()
    client = await third.client()
    for api in (alone, client):
        await api.submit("weekly", 9, "new")
        await api.rating_match("p", "later", [["k1"], ["k2"]], [1, 2])
        await api.player_unban("k3")

    async def is_published():
        return await client.top("skill") == await alone.top("skill")

    await alone.events_list()  # which waits for the jobs that are due
    await until(is_published, 30)
    assert await everything(client) == await everything(alone)
    for player in ("k1", "new"):
        assert await client.around("weekly", player) == await alone.around("weekly", player)
    assert {replica.kind for replica in adopted()} == kinds_of(Replica)


@on_one_database
async def test_a_replica_starts_again_after_its_board_is_reset(join, adopted):
    config = {"boards": {"*": {}}} | ALL_LARGE
    owner, standby = await join(config), await join(config)
    board, client = board_on(owner), await standby.client()
    await client.submit(board, 1, "ada")
    await all_warm(client)
    await client.board_reset(board)
    await client.submit(board, 2, "bo")
    await owner.runtime.journal.tail.checkpoint()

    def has_new_replica():
        warm = (f for f in standby.runtime.node.cluster.standby._followed.values() if f.is_warm)
        return any(b"bo" in copy.replica.ranking for each in warm for copy in each.copies.values())

    await until(has_new_replica, 30)
    await owner.stop()
    assert standings(await client.top(board)) == [(1, "bo", 2)]
    assert [replica.entries() for replica in adopted()] == [1]


@on_one_database
async def test_a_row_that_is_erased_after_the_takeover_does_not_come_back(join):
    config = {"boards": {"*": {}}} | ALL_LARGE
    owner, standby = await join(config), await join(config)
    board, client = board_on(owner), await standby.client()
    for player in ("ada", "bo"):
        await client.submit(board, 1, player)
    await owner.stop()
    await until(lambda: standby.runtime.host.replicas.offers)
    await client.player_erase("ada")
    assert standings(await client.top(board)) == [(1, "bo", 1)]


@on_one_database
async def test_a_standby_keeps_within_resident_entries(join):
    config = {"boards": {"*": {}}}
    owner = await join(config | ALL_LARGE)
    small = await join(config | {"limits": ALL_LARGE["limits"] | {"resident_entries": 2}})
    board, client = board_on(owner), await small.client()
    await client.call(Import(board, "seed", 0, [ImportRow(n, n) for n in range(3)]))
    cluster = small.runtime.node.cluster
    await until(lambda: cluster.standby._followed and any(n.cold for n in cluster.describe()))
    assert cluster.standby.entries == 0
    await owner.stop()
    assert (await client.top(board)).total == 3


async def test_the_standby_of_a_killed_node_has_every_score(cluster):
    """Checkpoints trim the journal all the time, while the standby follows it."""
    limits = 'lease = "2s"\nstandby_entries = 500\ncheckpoint_bytes = 20000'
    nodes = await cluster(f'[boards.big]\n[server]\nlog_level = "info"\n[limits]\n{limits}')
    async with nodes[0].client(timeout=40) as client:
        for start in range(0, 3072, 256):
            rows = [ImportRow(start + n, start + n) for n in range(256)]
            await client.call(Import("big", "seed", start, rows))
            if start == 512:
                await all_warm(client)
        [address] = [n.address for n in (await nodes[0].status()).nodes if n.large]
    [owner] = [node for node in nodes if node.address == address]
    owner.kill()
    others = [node for node in nodes if node is not owner]
    async with others[0].client(timeout=40) as client:
        answer = await client.submit("big", 3000.5, "ada")
        assert (answer.rank, answer.total) == (72, 3073)
        await all_warm(client)  # the new owner has a standby again
    assert sum("a standby had 3,072 entries ready" in node.log for node in others) == 1


@on_one_database
async def test_a_replica_does_not_outlive_a_reload_that_moves_its_board(cluster):
    """In a league, the board's scores go through the journal of another partition."""
    alone = '[limits]\nlease = "2s"\nstandby_entries = 2\n[boards.gold]\n[boards.iron]\n'
    nodes = await cluster(alone)

    async def reload(client, toml):
        for node in nodes:
            node.configure(toml)
        await client.config_reload()

    async with nodes[0].client(timeout=40) as client:
        for player in ("ada", "bo"):
            await client.submit("gold", 1, player)
        await all_warm(client)
        [address] = [n.address for n in (await nodes[0].status()).nodes if n.large]
        await reload(client, alone + '[leagues.ladder]\ndivisions = ["iron", "gold"]')
        assert (await client.record_delete("gold", "ada", season="")).removed
        await reload(client, alone)
        await client.submit("gold", 1, "cy")
        await all_warm(client)
    next(node for node in nodes if node.address == address).kill()
    async with next(n for n in nodes if n.address != address).client(timeout=40) as client:
        assert (await client.top("gold")).total == 2
