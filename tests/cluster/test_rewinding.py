"""A database that goes back in time under running nodes is never served as if it were whole."""

import asyncio
from contextlib import suppress
from itertools import count, islice

import pytest

from rankwire.loadtest.bench._databases import free_port
from rankwire.protocol import RankwireError
from rankwire.server import Engine
from rankwire.server.store import DumpPage, Fenced, JournalEntry, StoreError, store_at
from tests.support import refusal_of, refused, standings, until
from tests.support.databases import new_server
from tests.support.relay import Relay
from tests.support.stores import dump_of

A, B, LONG = 1, 2, 60_000
NODES = count(3)
ADMIN = {"name": "admin", "key": "a-tenants-admin-key", "role": "admin"}
CONFIG = {"boards": {"*": {"operator": "increment"}}, "limits": {"lease": "2s"}, "keys": [ADMIN]}
BOARDS = [f"b{n}" for n in range(8)]


@pytest.fixture
def snapshot(database, tmp_path):
    """`await snapshot()` returns a function that rewinds the database to that moment."""

    async def snapshot():
        await asyncio.to_thread(database.snapshot, tmp_path / "snapshot")
        return lambda: asyncio.to_thread(database.rewind, tmp_path / "snapshot")

    return snapshot


async def has_halted(node):
    response = await (await node.http()).get("/readyz")
    return response.status_code == 503 and "lost data" in response.text


async def score_on_all(node, player):
    client = await node.client()
    await asyncio.gather(*(client.submit(board, 1, player) for board in BOARDS))


async def players_on_all(node):
    client = await node.client()
    return {tuple(each.player for each in (await client.top(board)).entries) for board in BOARDS}


async def test_nodes_refuse_until_an_admin_accepts_the_loss(join, snapshot, caplog):
    one, other = await join(CONFIG), await join(CONFIG)
    await score_on_all(one, "ada")
    rewind = await snapshot()
    await score_on_all(other, "bob")
    await rewind()

    for node in (one, other):
        await until(lambda node=node: has_halted(node))
        http = await node.http()
        for op, fields in {"top": {}, "submit": {"player": "cy", "score": 1}}.items():
            error = (await http.post(f"/v1/{op}", json={"board": "b0", **fields})).json()["error"]
            assert error["code"] == "unavailable"
            assert "gone back in time, and lacks at least" in error["message"]
            assert "store.accept_loss" in error["message"]
    assert "data_lost" in [getattr(record, "event", None) for record in caplog.records]

    denied = await (await one.http(ADMIN["key"])).post("/v1/store.accept_loss", json={})
    assert denied.json()["error"]["code"] == "forbidden"
    assert await has_halted(one)
    accepted = (await (await one.http()).post("/v1/store.accept_loss", json={})).json()["ok"]
    assert accepted["accepted"]
    assert accepted["commits"] >= 8
    await until(lambda: other.runtime.node.out_of_service is None)
    await score_on_all(other, "cy")
    assert await players_on_all(one) == {("ada", "cy")}
    assert not (await (await other.client()).store_accept_loss()).accepted


async def test_a_crash_that_loses_nothing_halts_nobody(join, database):
    node = await join(CONFIG)
    await score_on_all(node, "ada")
    await asyncio.to_thread(database.kill)
    await asyncio.to_thread(database.start)
    await score_on_all(node, "bob")
    assert await players_on_all(node) == {("ada", "bob")}


async def test_a_node_that_has_only_read_knows_what_it_has_seen(join, snapshot):
    writer = await join(CONFIG)
    await score_on_all(writer, "ada")
    rewind = await snapshot()
    await score_on_all(writer, "bob")
    await writer.stop()
    node = await join(CONFIG)
    assert await players_on_all(node) == {("ada", "bob")}
    await rewind()
    await until(lambda: has_halted(node))


async def test_a_database_that_has_lost_everything(join, database):
    node = await join(CONFIG)
    await score_on_all(node, "ada")
    database.empty()
    await until(lambda: has_halted(node))
    assert (await (await node.client()).store_accept_loss()).commits >= 8
    await score_on_all(node, "bob")
    assert await players_on_all(node) == {("bob",)}


async def test_the_loss_outlasts_the_nodes_that_saw_it(join, snapshot, database, site):
    node = await join(CONFIG)
    await score_on_all(node, "ada")
    rewind = await snapshot()
    await score_on_all(node, "bob")
    await rewind()
    await until(lambda: has_halted(node))
    await node.stop()

    with pytest.raises(StoreError, match="gone back in time"):
        await Engine(CONFIG, store=store_at(database.url)).start()
    site.configure('[boards."*"]\noperator = "increment"')
    for command in (["backup", "b", "--store"], ["restore", "--check"], ["check", "--store"]):
        assert "gone back in time" in site.run(*command, database.url, status=1).stderr
    site.env["RANKWIRE_URL"] = f"http://127.0.0.1:{(port := free_port())}"
    server = site.spawn("serve", "--port", port, "--store", database.url)
    while "store.accept_loss" not in await asyncio.to_thread(server.stderr.readline):
        assert server.poll() is None
    assert '"accepted": true' in site.run("call", "store.accept_loss").stdout
    assert "listening on" in server.stdout.readline()
    assert '"bob"' not in (top := site.run("call", "top", '{"board": "b0"}').stdout)
    assert '"ada"' in top


async def test_a_redis_that_restarts_without_its_data(clock):
    with new_server("redis", {"appendonly": "no"}) as redis:
        config = CONFIG | {"server": {"durability": "relaxed"}}
        async with Engine(config, store=store_at(redis.url), clock=clock) as engine:
            await engine.submit("b0", 1, "ada")
            await asyncio.to_thread(redis.kill)
            await asyncio.to_thread(redis.start)
            await until(lambda: refusal_of(engine.top("b0"), "gone back in time"))
            assert (await engine.store_accept_loss()).accepted
            await engine.submit("b0", 1, "bob")
            assert standings(await engine.top("b0")) == [(1, "bob", 1)]


@pytest.mark.parametrize(("remedy", "left"), [("accept", ["ada"]), ("fail back", ["ada", "bob"])])
async def test_a_failover_to_a_replica_that_was_behind(cleanup, clock, remedy, left):
    primary = cleanup.enter_context(new_server("redis", {"repl-diskless-sync-delay": "0"}))
    replica = cleanup.enter_context(new_server("redis"))
    replica.command("REPLICAOF", "127.0.0.1", primary.port)
    serving = primary
    relay = await cleanup.enter_async_context(Relay(lambda: serving.port))
    async with Engine(CONFIG, store=store_at(primary.url_via(relay.port)), clock=clock) as engine:
        await engine.submit("b0", 1, "ada")
        counts = ("HGETALL", "rankwire:commits")
        await until(lambda: replica.command(*counts) == primary.command(*counts))
        replica.command("REPLICAOF", "NO", "ONE")
        await engine.submit("b0", 1, "bob")
        serving = replica
        await relay.drop_connections()

        with refused("unavailable"):
            await engine.submit("b0", 1, "cy")
        await until(lambda: refusal_of(engine.top("b0"), "lacks at least 1 acknowledged commit "))
        if remedy == "accept":
            await engine.store_accept_loss()
        else:
            serving = primary
            await relay.drop_connections()

        async def served():
            with suppress(RankwireError):
                return await engine.top("b0")

        assert [entry.player for entry in (await until(served, 30)).entries] == left


@pytest.fixture
def joined(database, cleanup):
    async def joined(node):
        store = store_at(database.url)
        cleanup.push_async_callback(store.close)
        await store.open()
        await store.join(node, b"", LONG)
        return store

    return joined


async def test_a_node_tells_of_the_lost_commits_of_one_that_has_died(joined, snapshot):
    dead, witness = await joined(A), await joined(B)
    await dead.claim_as(A, [0])
    rewind = await snapshot()
    await dead.commit([JournalEntry(0, 1, 1, b"x")])
    assert (await witness.renew(B, b"", LONG)).loss is None
    await dead.close()
    await rewind()
    assert (await witness.renew(B, b"", LONG)).loss.commits == 1


async def test_lost_folds_are_no_loss_but_nothing_builds_on_them(joined, snapshot):
    store = await joined(A)
    await store.claim_as(A, [0])
    await store.commit([JournalEntry(0, 1, 1, b"x")])
    rewind = await snapshot()
    await store.fold({0: 1}, [(b"s", b"k", b"x")])
    await rewind()
    for call in (store.trim({0: 1}, {0: 1}), store.get([(b"s", b"k")]), store.renew(A, b"", LONG)):
        with pytest.raises(Fenced, match="gone back in time"):
            await call

    await store.leave(A)
    await store.join(B, b"", LONG)
    assert (await store.renew(B, b"", LONG)).loss is None
    assert (await store.claim_as(B, [0]))[0].journal == [b"x"]


async def test_what_came_with_a_restore_is_missed_too(database, joined, snapshot):
    await (empty := store_at(database.url)).open()
    await empty.close()
    rewind = await snapshot()
    await store_at(database.url).load(dump_of(DumpPage([(0, 1, 7)], [(0, 8, b"x")])))
    store = await joined(A)
    assert (await store.renew(A, b"", LONG)).loss is None
    await rewind()
    await store.join(B, b"", LONG)
    assert (await store.renew(B, b"", LONG)).loss.commits == 8


async def test_a_halted_node_remembers_however_often_it_joins_again(joined, snapshot):
    store = await joined(A)
    await store.claim_as(A, [0])
    rewind = await snapshot()
    await store.commit([JournalEntry(0, 1, 1, b"x")])
    for _ in range(2):  # the second also loses the record of the first
        await rewind()
        for node in islice(NODES, 150):
            await store.join(node, b"", LONG)
            assert (await store.renew(node, b"", LONG)).loss.commits == 1
            await store.leave(node)
