"""A commit waits for the replicas of a Redis primary, and nobody builds on one that has not."""

import asyncio
import re
import signal

import pytest
import redis

from rankwire.server.store import JournalEntry, NotWritten, StoreError
from rankwire.server.store.redis._deployments import deployment_at
from rankwire.server.store.redis._locator import Locator, Sighting
from rankwire.server.store.rules import _store
from tests.support import ROOT, until
from tests.support.databases import new_server
from tests.support.relay import Relay
from tests.support.stores import contents

A, B, LONG = 1, 2, 60_000


@pytest.fixture
async def pair(cleanup):
    """Gives a primary, a replica, and the link between them."""
    primary = cleanup.enter_context(new_server("redis", {"repl-diskless-sync-delay": "0"}))
    replica = cleanup.enter_context(new_server("redis"))
    link = await cleanup.enter_async_context(Relay.before(primary))
    replica.command("REPLICAOF", "127.0.0.1", link.port)
    primary.command("SET", "other", "program")

    def is_following():
        primary.command("PUBLISH", "news", "")
        return primary.command("INFO", "replication").get("slave0", {}).get("offset")

    await until(is_following, 30)
    return primary, replica, link


async def test_an_unreplicated_commit_is_neither_acknowledged_nor_missed(pair, opened, cleanup):
    primary, replica, link = pair
    serving = primary
    address = await cleanup.enter_async_context(Relay(lambda: serving.port))
    owner, other = await opened(primary.url), await opened(primary.url_via(address.port))
    await owner.join(A, b"", LONG)
    await other.join(B, b"", LONG)
    await owner.claim_as(A, [0])
    await owner.commit([JournalEntry(0, 1, 1, b"both")])
    assert replica.command("LLEN", "rankwire:journal:0") == 1
    assert (await until(lambda: entries_after(other, 0))) == [b"both"]

    link.is_cut = lambda _: True
    commit = asyncio.create_task(owner.commit([JournalEntry(0, 1, 2, b"only the primary")]))
    await until(lambda: primary.command("LLEN", "rankwire:journal:0") == 2)
    assert await entries_after(other, 1) == []
    assert (await other.renew(B, b"", LONG)).loss is None
    assert not commit.done()

    primary.kill()
    with pytest.raises(StoreError) as caught:
        await commit
    assert not isinstance(caught.value, NotWritten)
    replica.command("REPLICAOF", "NO", "ONE")
    serving = replica
    await address.drop_connections()
    await asyncio.gather(other.leave(A), return_exceptions=True)  # may meet a closed connection
    assert (await other.renew(B, b"", LONG)).loss is None
    assert (await other.claim([0]))[0].journal == [b"both"]


async def entries_after(store, seq):
    return (await store.follow({0: seq}))[0].entries


async def test_commits_go_on_when_a_replica_stands_still_and_is_dropped(pair, opened, monkeypatch):
    primary, replica, _ = pair
    monkeypatch.setattr(_store, "_TIMEOUT_MIN_S", 2)
    store = await opened(primary.url, patience_s=0.1)
    await store.claim([0])
    replica.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(StoreError, match="a replica has not confirmed"):
            await store.commit([JournalEntry(0, 1, 1, b"x")])
    finally:
        replica.kill()
    assert await store.claim([0]) == {0: (2, 1, [b"x"])}


def restart_for_a_long_copy(primary, replica):
    replica.kill()
    primary.command("CONFIG", "SET", "repl-diskless-sync", "yes")
    primary.command("CONFIG", "SET", "repl-diskless-sync-delay", 600)
    primary.command("CONFIG", "SET", "repl-backlog-size", 1)
    primary.command("PUBLISH", "news", bytes(10**6))  # more than the backlog keeps
    replica.start()
    return until(lambda: "wait_bgsave" in str(primary.command("INFO", "replication")), 30)


async def test_sentinel_could_promote_a_copying_replica_so_commits_wait(opened, monkeypatch):
    monkeypatch.setattr(_store, "_TIMEOUT_MIN_S", 2)
    with new_server("redis+sentinel") as watched:
        primary, replica, _ = watched.servers
        store = await opened(watched.url, patience_s=0.1)
        await store.claim([0])
        await restart_for_a_long_copy(primary, replica)
        with pytest.raises(StoreError, match="a replica has not confirmed"):
            await store.commit([JournalEntry(0, 1, 1, b"x")])
        replica.command("CONFIG", "SET", "replica-priority", 0)
        await store.commit([JournalEntry(0, 1, 2, b"y")])


async def test_a_replica_that_sentinel_cannot_reach_confirms_nothing(opened, monkeypatch):
    """The network splits, and the other replica is on Sentinel's side, so it would be promoted."""
    monkeypatch.setattr(_store, "_TIMEOUT_MIN_S", 2)
    with new_server("redis+sentinel", replicas=2, down_after_ms=3000) as watched:
        _, hidden, promotable, sentinel = watched.servers
        hidden.command("CONFIG", "SET", "requirepass", "unknown to Sentinel")
        with redis.Redis("127.0.0.1", hidden.port, password="unknown to Sentinel") as client:
            client.client_kill_filter(_type="normal")
        await until(lambda: "s_down" in str(sentinel.command("SENTINEL", "REPLICAS", "game")), 30)
        store = await opened(watched.url, patience_s=0.1)
        await store.claim([0])
        await store.commit([JournalEntry(0, 1, 1, b"x")])
        promotable.command("CONFIG", "SET", "masterauth", "wrong")
        promotable.command("CLIENT", "KILL", "TYPE", "master")
        with pytest.raises(StoreError, match="a replica has not confirmed"):
            await store.commit([JournalEntry(0, 1, 2, b"y")])


async def test_a_primary_that_the_cluster_has_given_up_still_needs_its_replica(cleanup):
    settings = {"cluster-node-timeout": "1000", "cluster-replica-no-failover": "yes"}
    with new_server("redis+cluster", settings, replicas=1) as cluster:
        primary, replica = cluster.servers[1], cluster.servers[4]
        primary.kill()
        guide = cluster.servers[0]
        await until(lambda: re.search(rb"master,fail[, ]", guide.command("CLUSTER", "NODES")), 30)
        locator = Locator(deployment_at(cluster.url), Sighting())
        cleanup.push_async_callback(locator.close)
        replicas = (await locator.topology()).replicas["127.0.0.1", primary.port]
        assert replicas.up == [("127.0.0.1", replica.port)]


async def test_a_cluster_cannot_promote_a_restarted_replica_so_commits_go_on(opened):
    with new_server("redis+cluster", shards=1, replicas=1) as cluster:
        store = await opened(cluster.url)
        await store.claim([0])
        await restart_for_a_long_copy(*cluster.servers)
        await store.commit([JournalEntry(0, 1, 1, b"x")])


@pytest.mark.parametrize("database", ["redis+sentinel", "redis+cluster"], indirect=True)
async def test_the_rights_in_the_manual_are_enough(database, opened, cleanup):
    [rights] = re.findall(r"needs the ACL `(.+?)`", (ROOT / "docs/stores.md").read_text("utf-8"))
    url = database.url.replace("//", "//u:hunter2@")
    for server in database.servers:
        if server is getattr(database, "sentinel", None):
            asks = (
                f"+sentinel|{each}" for each in ("get-master-addr-by-name", "replicas", "ckquorum")
            )
            server.command("ACL", "SETUSER", "u", "on", ">other", *asks)
            url += "?sentinel_username=u&sentinel_password=other"
        else:
            server.command("ACL", "SETUSER", "u", "on", ">hunter2", *rights.split())
        cleanup.callback(server.command, "ACL", "DELUSER", "u")
    store = await opened(url)
    await store.claim([0])
    await store.commit([JournalEntry(0, 1, 1, b"x")])
    assert await store.unsafe_settings() == []
    assert (await contents(store.dump())).journal == [(0, 1, b"x")]
    assert not re.search("hunter2|other", str(store))
    with pytest.raises(StoreError, match="check the user and the password"):
        await opened(url.replace("hunter2", "wrong"), patience_s=0.1)
