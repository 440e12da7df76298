"""What the rules do for a database of several shards."""

import asyncio
from collections import Counter

import pytest

from rankwire.server import Engine
from rankwire.server.runtime import partition_of
from rankwire.server.store import (
    FORMAT,
    PARTITIONS,
    DumpPage,
    JournalEntry,
    NotWritten,
    Outdated,
    StoreError,
    store_at,
)
from rankwire.server.store.rules import _copying
from tests.support import refused, until
from tests.support.stores import contents, dump_of

A, LONG = 1, 60_000


@pytest.fixture
def cluster(databases):
    return databases.empty("redis+cluster")


def holder_of(cluster, partition):
    [server] = [each for each in cluster.servers if each.command("KEYS", f"*:journal:{partition}")]
    return server


async def test_journals_and_spaces_are_spread_evenly(cluster, opened):
    store = await opened(cluster.url)
    await store.claim(range(PARTITIONS))
    await store.commit([JournalEntry(p, 1, 1, b"x") for p in range(PARTITIONS)])
    await store.fold({0: 1}, [(b"board %d" % n, b"k", b"v") for n in range(900)])
    for server in cluster.servers:
        assert 21 <= len(server.command("KEYS", "*:journal:*")) <= 22
        assert 250 <= len(server.command("KEYS", "*:values:*")) <= 350
    assert len(Counter(holder_of(cluster, p) for p in range(6))) == 3


async def test_a_commit_that_one_server_refuses_is_uncertain(cluster, opened, cleanup):
    store = await opened(cluster.url)
    await store.claim([0, 1])
    await store.commit([JournalEntry(p, 1, 1, b"a") for p in (0, 1)])
    full = holder_of(cluster, 1)
    cleanup.callback(full.command, "CONFIG", "SET", "maxmemory", 0)
    full.command("CONFIG", "SET", "maxmemory", 1)
    with pytest.raises(NotWritten, match="raise maxmemory"):
        await store.commit([JournalEntry(1, 1, 2, b"b")])
    with pytest.raises(StoreError, match="raise maxmemory") as caught:
        await store.commit([JournalEntry(p, 1, 2, b"b") for p in (0, 1)])
    assert not isinstance(caught.value, NotWritten)
    assert await store.claim([0, 1]) == {0: (2, 2, [b"a", b"b"]), 1: (2, 1, [b"a"])}


async def test_a_dump_never_has_an_effect_without_its_cause(cluster, opened):
    async def commit_in_turns():
        for seq in range(1, 10**9):
            for partition in (0, 1, 2):
                await store.commit([JournalEntry(partition, 1, seq, b"x")])

    store = await opened(cluster.url)
    await store.claim([0, 1, 2])
    committing = asyncio.create_task(commit_in_turns())
    for _ in range(5):
        held = Counter(p for p, _, _ in (await contents(store_at(cluster.url).dump())).journal)
        assert held[0] >= held[1] >= held[2] >= held[0] - 1
    assert not committing.done()
    committing.cancel()
    await asyncio.wait([committing])


async def test_the_pause_of_a_dump_that_has_died_ends(cluster, opened):
    store = await opened(cluster.url)
    await store.claim([0])
    seconds, _ = cluster.servers[0].command("TIME")
    for key in cluster.key_names("*:meta"):
        cluster.command("HSET", key, "paused_until", 1000 * seconds + _copying._PAUSE_MS)
    await store.commit([JournalEntry(0, 1, 1, b"x")])


async def test_the_next_claim_finishes_an_upgrade(cluster, opened, monkeypatch):
    async def crash(_):
        raise ConnectionError

    await store_at(cluster.url).load(dump_of(DumpPage(format=FORMAT - 1)))
    store = await opened(cluster.url, migrate=True)
    await store.claim([0, 1, 2])
    monkeypatch.setattr(store, "_append_staged", crash)
    with pytest.raises(ConnectionError):
        await store.commit_format(FORMAT, [JournalEntry(p, 1, 1, b"%d" % p) for p in (0, 1, 2)])
    with pytest.raises(Outdated, match="has not finished"):
        await contents(store.dump())
    claims = await (await opened(cluster.url)).claim([0, 1, 2])
    assert [claim.journal for claim in claims.values()] == [[b"0"], [b"1"], [b"2"]]


async def test_a_fold_that_one_shard_loses_after_the_trim_is_a_loss(cluster, opened):
    store = await opened(cluster.url)
    await store.join(A, b"", LONG)
    await store.claim_as(A, [0])
    await store.commit([JournalEntry(0, 1, 1, b"x")])
    before = {key: cluster.command("DUMP", key) for key in cluster.key_names()}
    await store.fold({0: 1}, [(b"s", b"k", b"x")])
    await store.trim({0: 1}, {0: 1})

    prefix = cluster.key_names("*:values:s")[0].removesuffix(b"values:s")
    cluster.command("DEL", *cluster.key_names(prefix + b"*"))
    for key in filter(lambda key: key.startswith(prefix), before):
        cluster.command("RESTORE", key, 0, before[key])
    await store.join(A + 1, b"", LONG)
    assert (await store.renew(A + 1, b"", LONG)).loss.commits == 1


async def test_old_nodes_are_forgotten_and_not_missed(databases, opened):
    redis = databases.empty("redis")
    witness, store = await opened(redis.url), await opened(redis.url)
    await witness.join(A, b"", LONG)
    for seq, node in enumerate(range(2, 152), 1):
        await store.join(node, b"", LONG)
        await store.claim_as(node, [0])
        await store.commit([JournalEntry(0, seq, seq, b"x")])
        assert (await store.renew(node, b"", LONG)).loss is None
        await store.leave(node)
        if seq % 70 == 1:
            assert (await witness.renew(A, b"", LONG)).loss is None
    assert redis.command("HLEN", "rankwire:commits") <= 64


async def test_a_node_refuses_writes_for_as_long_as_one_server_is_full(cluster, cleanup):
    """If it took them, each would fail its batch, and unload the other boards in that batch."""

    async def add_to_each(key):
        writes = (engine.increment(board, 1, "ada", key=key + board) for board in boards)
        return await asyncio.gather(*writes, return_exceptions=True)

    config = {"boards": {"*": {}}, "limits": {"store_retry": "50ms"}}
    engine = await cleanup.enter_async_context(Engine(config, store=cluster.url))
    boards = {f"b{n}": partition_of(("board", "default", f"b{n}")) for n in range(12)}
    await add_to_each("first")
    holders = {board: holder_of(cluster, partition) for board, partition in boards.items()}
    [home] = [each for each in cluster.servers if each.command("KEYS", "*:epochs")]
    full = next(each for each in holders.values() if each is not home)
    cleanup.callback(full.command, "CONFIG", "SET", "maxmemory", 0)
    full.command("CONFIG", "SET", "maxmemory", 1)

    for board, error in zip(boards, await add_to_each("second"), strict=True):
        is_saved = (await engine.top(board)).entries[0].score == 2
        assert error.unsure or not is_saved
        with refused("unavailable", "takes no writes"):
            await engine.increment(board, 1, "ada")

    full.command("CONFIG", "SET", "maxmemory", 0)
    await until(lambda: not engine._runtime.journal.read_only)
    assert {answer.score for answer in await add_to_each("second")} == {2}
