"""What the database servers add to the contract: a network on the way, and their own limits."""

import asyncio
import re
import sys

import pytest

from rankwire.loadtest.bench._databases import free_port
from rankwire.server.store import (
    DumpPage,
    Fenced,
    JournalEntry,
    NotWritten,
    Outdated,
    StoreError,
    store_at,
)
from rankwire.server.store.rules import _store
from tests.release.frozen import NATIVE, STORED, Frozen
from tests.support import until
from tests.support.certificates import write_certificate
from tests.support.databases import new_server
from tests.support.relay import Relay
from tests.support.stores import contents, dump_of

A, B, LONG = 2**63 - 1, 2**63 - 2, 60_000


@pytest.fixture
async def store(database, opened):
    return await opened(database.url)


@pytest.fixture
async def relay(database, cleanup):
    return await cleanup.enter_async_context(Relay.before(database))


async def test_a_node_frozen_within_a_commit_holds_up_nobody(database, store, relay, opened):
    frozen = await opened(database.url_via(relay.port))
    await frozen.join(A, b"", LONG)
    await frozen.claim_as(A, [0])
    await frozen.renew(A, b"", 500)
    await store.join(B, b"", LONG)
    relay.stall_within = b"frozen"
    commit = asyncio.create_task(frozen.commit([JournalEntry(0, 1, 1, b"frozen")]))
    await relay.stalled.wait()

    claim = (await until(lambda: store.claim_as(B, [0])))[0]
    await store.commit([JournalEntry(0, 2, claim.seq + 1, b"next")])
    relay.go_on.set()
    [outcome] = await asyncio.gather(commit, return_exceptions=True)
    assert claim.journal == ([] if isinstance(outcome, Fenced) else [b"frozen"])
    assert (await store.claim([0]))[0].journal == [*claim.journal, b"next"]


async def test_a_fold_that_was_given_up_cannot_undo_a_later_one(database, relay, opened):
    store = await opened(database.url_via(relay.port))
    await store.claim([0])
    relay.slow_down = b"older"
    late = asyncio.create_task(store.fold({0: 1}, [(b"s", b"k", b"older")]))
    given_up = asyncio.create_task(store.fold({0: 1}, []))  # in its stead, so it can be awaited
    await asyncio.sleep(0)
    given_up.cancel()
    await asyncio.wait([given_up])
    await store.fold({0: 1}, [(b"s", b"k", b"newer")])
    await asyncio.gather(late, return_exceptions=True)
    assert await store.get([(b"s", b"k")]) == [b"newer"]


async def test_a_lost_reply_is_uncertain_and_a_claim_settles_it(database, relay, opened):
    store = await opened(database.url_via(relay.port))
    await store.claim([0])
    relay.lose_reply_to = b"unheard"
    with pytest.raises(StoreError) as caught:
        await store.commit([JournalEntry(0, 1, 1, b"unheard")])
    assert not isinstance(caught.value, NotWritten)
    assert await store.claim([0]) == {0: (2, 1, [b"unheard"])}


async def test_calls_end_on_a_silent_network(database, relay, opened, monkeypatch):
    monkeypatch.setattr(_store, "_TIMEOUT_MIN_S", 1.5)
    store = await opened(database.url_via(relay.port), patience_s=0.1)
    await store.claim([0])
    await store.join(A, b"", LONG)
    relay.is_cut = lambda _: True
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(store.renew(A, b"", LONG), 0.05)
    calls = store.commit([JournalEntry(0, 1, 1, b"x")]), store.follow({0: 0})
    commit, get = await asyncio.gather(*calls, return_exceptions=True)
    assert isinstance(commit, StoreError)
    assert isinstance(get, StoreError)
    relay.is_cut = lambda _: False
    assert (await store.renew(A, b"a", LONG)).members == {A: b"a"}
    relay.is_cut = lambda _: True
    await store.close()


async def test_it_outlives_a_crash_of_the_database(database, store):
    await store.claim([0])
    await store.commit([JournalEntry(0, 1, 1, b"a")])
    await asyncio.to_thread(database.kill)
    with pytest.raises(StoreError, match="is running there"):
        await store.get([(b"s", b"k")])
    await asyncio.to_thread(database.start)
    await store.commit([JournalEntry(0, 1, 2, b"b")])
    assert await store.claim([0]) == {0: (2, 2, [b"a", b"b"])}


@pytest.mark.parametrize("database", ["postgresql", "redis", "redis+cluster"], indirect=True)
async def test_a_backup_puts_off_scrubbing(store):
    await anext(dump := store.dump())
    assert not await store.scrub()
    await contents(dump)
    await until(store.scrub)


async def test_a_newer_format_is_refused(database, store):
    database.set_layout(99)
    for use in (store.open(), contents(store.dump()), store.load(dump_of())):
        with pytest.raises(StoreError, match="format 99"):
            await use


async def test_a_redis_that_is_full(opened):
    with new_server("redis") as server:
        server.command(
            *["ACL", "SETUSER", "u", "on", ">pw", "~rankwire:*", "+@all", "-@dangerous", "+info"]
        )
        store = await opened(server.url.replace("//", "//u:pw@"))
        await store.join(A, b"", LONG)
        server.command("CONFIG", "SET", "maxmemory", 1)
        await store.claim_as(A, [0, 1])
        with pytest.raises(NotWritten, match="raise maxmemory"):
            await store.commit([JournalEntry(0, 1, 1, b"a"), JournalEntry(1, 1, 1, b"b")])
        assert (await store.renew(A, b"", LONG)).owners == {0: A, 1: A}
        assert await store.claim([0, 1]) == {0: (2, 0, []), 1: (2, 0, [])}


async def test_a_cluster_under_a_plain_url_is_refused(opened):
    with (
        new_server("redis", {"cluster-enabled": "yes", "cluster-port": str(free_port())}) as server,
        pytest.raises(StoreError, match=r"redis\+cluster://"),
    ):
        await opened(server.url)


@pytest.mark.parametrize("database", ["postgresql", "redis", "mysql", "mariadb"], indirect=True)
async def test_mistakes_name_the_remedy_and_never_the_password(database, opened):
    scheme, place = database.kind, f"127.0.0.1:{database.port}"
    mistakes = {
        f"{scheme}://nobody:hunter2@{place}/0": "check the user and the password",
        f"{scheme}://u:1/hunter2@{place}/0": "percent-encoded",
        f"{scheme}://u:x@hunter2@{place}/0": "percent-encoded",
        f"{scheme}://u:hunter2@[no]:1/0": "write it like",
        f"{scheme}:/u:hunter2@{place}/0": "give sqlite:///",
    }
    if scheme == "redis":
        mistakes[f"redis://{place}/99"] = "correct the database's number"
        mistakes[f"redis+cluster://{place}"] = "begin the URL with redis://"
        mistakes[f"redis+sentinel://{place}/game"] = "name the sentinels"
        mistakes[f"redis+sentinel://:hunter2@{place}"] = "write it like"
    elif scheme != "postgresql":
        mistakes[f"{scheme}://nobody:hunter2@{place}/game"] = mistakes.pop(next(iter(mistakes)))
        mistakes[f"{scheme}://admin@{place}/typo"] = "CREATE DATABASE"
        mistakes[f"{scheme}://u:hunter2@{place}"] = "write it like"
        mistakes[f"{scheme}://u:hunter2@{place}/game?charset=utf8"] = "takes only these"
        mistakes[database.url.replace("/game", "/mysql")] = "give the user CREATE"
        mistakes[f"{database.url}?sslrootcert=no-such.pem"] = "the URL's ssl options"
    else:
        database.sql("DROP ROLE IF EXISTS guest", "CREATE ROLE guest LOGIN")
        mistakes[f"postgres://guest:hunter2@{place}/postgres"] = "give the user CREATE"
        mistakes[f"postgres://guest@{place}/typo?password=hunter2"] = "createdb"
        for tls in ("require", "verify-full&sslrootcert=no-such.pem"):
            mistakes[f"postgres://guest@{place}/postgres?sslmode={tls}"] = "the URL's ssl options"
    for url, remedy in mistakes.items():
        with pytest.raises(StoreError, match=remedy) as caught:
            await opened(url)
        assert "hunter2" not in str(caught.value)


def test_a_missing_driver_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncpg", None)
    for module in ("postgres", "postgres._database", "postgres._driver"):
        monkeypatch.delitem(sys.modules, f"rankwire.server.store.{module}", raising=False)
    with pytest.raises(StoreError, match=r"rankwire\[postgresql\]"):
        store_at("postgresql://127.0.0.1/x")


@pytest.fixture(params=["postgresql", "redis"])
def outdated(request, databases):
    database = databases.empty(request.param)
    name, _, load = NATIVE[database.kind]
    load(database, Frozen(STORED / "0.1.0").read(name))
    return database


async def test_nodes_that_start_together_change_the_layout_once(outdated):
    before = await contents(store_at(outdated.url).dump())
    stores = [store_at(outdated.url) for _ in range(4)]
    await asyncio.gather(*(store.open(migrate=True) for store in stores))
    await asyncio.gather(*(store.close() for store in stores))
    assert await contents(store_at(outdated.url).dump()) == before


async def test_a_store_is_not_migrated_under_an_older_node(outdated, opened):
    if outdated.kind == "redis":
        outdated.command("ZADD", "rankwire:ends", 2**50, A)
    else:
        outdated.sql(f"CALL rankwire.enter({A}, '', {LONG})")
    with pytest.raises(StoreError, match="stop all nodes"):
        await store_at(outdated.url).open(migrate=True)
    with pytest.raises(Outdated):
        await opened(outdated.url)


async def test_redis_scripts_touch_only_the_keys_that_they_declare(databases, opened, cleanup):
    database = databases.empty("redis")
    monitor = cleanup.enter_context(cleanup.enter_context(database.client()).monitor())
    store = store_at(database.url)
    await store.load(dump_of(DumpPage([(0, 1, 0)], [(0, 1, b"x")], [(b"s", b"k", b"v")])))
    store = await opened(database.url)
    await store.join(A, b"", LONG)
    await store.claim_as(A, [0, 1])
    await store.commit([JournalEntry(0, 2, 2, b"y"), JournalEntry(1, 1, 1, b"z")])
    await store.fold({0: 2}, [(b"s", b"k", None), (b"t", b"k", b"v"), (b"u", b"k", b"v")])
    await store.trim({0: 2}, {0: 1})
    await store.clear({0: 2}, b"u", 10)
    await store.get([(b"t", b"k")])
    await store.range(b"t", b"", None, 10)
    await store.renew(A, b"", LONG)
    await store.patrol(b"")
    await contents(store.dump())
    await store.scrub()
    database.command("DEL", "rankwire:keys:t")
    assert await store.accept_loss()
    await store.release(A, [0])
    await store.leave(A)
    database.command("ECHO", "done")

    declared, touched = set(), set()
    while (seen := monitor.next_command())["command"] != "ECHO done":
        keys = set(re.findall(r"rankwire:\S+", seen["command"]))
        if seen["client_type"] == "lua":
            assert keys <= declared, seen["command"]
            touched |= keys
        elif seen["command"].startswith("EVAL"):
            declared = keys
    assert {"rankwire:journal:1", "rankwire:values:u", "rankwire:losses"} <= touched


async def test_tls_to_redis_checks_the_certificate_and_the_name(tmp_path, opened):
    write_certificate(tmp_path)
    port, ca = free_port(), f"ssl_ca_certs={tmp_path / 'cert.pem'}"
    files = {f"tls-{name}-file": str(tmp_path / f"{name}.pem") for name in ("cert", "key")}
    with new_server("redis", {"tls-port": str(port), "tls-auth-clients": "no", **files}):
        for unverified in (f"127.0.0.1:{port}/0", f"localhost:{port}/0?{ca}"):
            with pytest.raises(StoreError, match=r"certificate verify failed.*ssl_ options"):
                await opened(f"rediss://{unverified}")
        await opened(f"rediss://127.0.0.1:{port}/0?{ca}")
        await opened(f"rediss://localhost:{port}/0?{ca}&ssl_check_hostname=false")
        await opened(f"rediss://localhost:{port}/0?ssl_cert_reqs=none")
