"""What is particular to MySQL and MariaDB."""

import asyncio

import pytest

from rankwire.server.store import Fenced, JournalEntry, StoreError, Write, store_at
from rankwire.server.store.mysql._database import Mysql
from tests.support.certificates import write_certificate
from tests.support.databases import new_server
from tests.support.relay import Relay

pytestmark = pytest.mark.parametrize("database", ["mysql", "mariadb"], indirect=True)


async def test_a_node_that_freezes_as_it_is_refused_keeps_no_lock(database, opened, cleanup):
    relay = await cleanup.enter_async_context(Relay.before(database))
    frozen, other = await opened(database.url_via(relay.port)), await opened(database.url)
    await frozen.claim([0])
    await other.claim([0])
    relay.stall_within = b"ROLLBACK"
    commit = asyncio.create_task(frozen.commit([JournalEntry(0, 1, 1, b"stale")]))
    await relay.stalled.wait()
    assert await other.claim([0]) == {0: (3, 0, [])}
    relay.go_on.set()
    with pytest.raises(StoreError):
        await commit


async def test_a_refusal_leaves_the_connection_as_it_was(database, opened):
    store = await opened(database.url)
    await store.claim([0])
    with pytest.raises(Fenced):
        await store.commit([JournalEntry(0, 9, 1, b"x")])
    assert database.sql("SELECT COUNT(*) FROM information_schema.innodb_trx") == [(0,)]


async def test_a_write_returns_the_sum_of_its_addition(database):
    async with Mysql(database.url).session(1, 30) as session:
        await session.set_up(0)
        adding = Write(cells={"k": {"other": "text"}}, add=("k", "sum", 7))
        assert [await session.write([adding]) for _ in range(3)] == [[7], [14], [21]]
        assert (await session.read([0], ["k"]))[0].of("k") == {"other": "text", "sum": "21"}
        assert await session.write([Write(cells={"k": {"other": None}})]) == [0]


async def test_a_table_outside_innodb_is_unsafe(database, opened):
    store = await opened(database.url)
    database.sql("ALTER TABLE rankwire_journal ENGINE = MyISAM")
    [unsafe] = await store.unsafe_settings()
    assert "rankwire_journal in MyISAM" in unsafe.risk
    database.sql(*unsafe.commands)
    assert await store.unsafe_settings() == []


async def test_a_small_packet_limit_is_refused(database, opened, cleanup):
    [(before,)] = database.sql("SELECT @@global.max_allowed_packet")
    cleanup.callback(database.sql, f"SET GLOBAL max_allowed_packet = {before}")
    database.sql("SET GLOBAL max_allowed_packet = 4194304")
    with pytest.raises(StoreError, match="raise it to 16M"):
        await opened(database.url)


async def test_the_defaults_of_the_server_change_nothing(database, opened, cleanup):
    odd = {"sql_mode": "'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'", "sql_select_limit": 1, "autocommit": 0}
    for name, value in odd.items():
        cleanup.callback(database.sql, f"SET GLOBAL {name} = DEFAULT")
        database.sql(f"SET GLOBAL {name} = {value}")
    store, rows = await opened(database.url), {b"'\\": b"\\'); --", b"\xbf'": b'"\0'}
    await store.claim([0])
    await store.fold({0: 1}, [(b"s", *row) for row in rows.items()])
    assert await store.range(b"s", b"", None, 9) == rows


async def test_tls_checks_the_certificate_and_the_name(database, tmp_path, opened):
    with pytest.raises(StoreError, match="ssl options"):  # it never falls back to plain text
        await opened(f"{database.url}?sslmode=verify-full")
    write_certificate(tmp_path)
    files = {f"ssl-{name}": str(tmp_path / f"{name}.pem") for name in ("cert", "key")}
    with new_server(database.kind, files) as server:
        server.sql("ALTER USER rankwire REQUIRE SSL")
        named, root = (
            server.url.replace("127.0.0.1", "localhost"),
            f"sslrootcert={files['ssl-cert']}",
        )
        for unverified in (f"{server.url}?sslmode=verify-full", f"{named}?{root}"):
            with pytest.raises(StoreError, match=r"certificate verify failed.*ssl options"):
                await opened(unverified)
        for url in (
            f"{server.url}?{root}",
            f"{named}?{root}&sslmode=verify-ca",
            f"{named}?sslmode=require",
        ):
            await (store := store_at(url)).open()
            await store.close()
