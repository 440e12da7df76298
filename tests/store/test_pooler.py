"""Rankwire keeps no session state in PostgreSQL, so it can share a pooler with other programs."""

import asyncio
import os
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest

from rankwire.loadtest.bench._databases import free_port
from rankwire.server import Engine
from rankwire.server.store import store_at
from tests.support import missing, until
from tests.support.databases import new_server
from tests.support.stores import contents

CONFIG = {"boards": {"*": {"operator": "increment"}}}

SESSION_STATE = """
    SELECT name FROM pg_settings WHERE source = 'session'
    UNION ALL SELECT name FROM pg_prepared_statements
    UNION ALL SELECT name FROM pg_cursors
    UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory'
"""


@pytest.fixture
async def pooled(cleanup):
    """`pooled(size)` starts a PgBouncer in transaction mode, with that many server connections."""
    if not (program := shutil.which("pgbouncer", path=f"{os.defpath}:/usr/sbin")):
        missing("pgbouncer")

    async def pooled(size, **settings):
        database, port = cleanup.enter_context(new_server("postgresql", settings)), free_port()
        (ini := database.folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={database.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {size}\n"
            "server_round_robin = 1\n"
        )
        user = ["--user", "postgres"] if os.geteuid() == 0 else []
        process = cleanup.enter_context(subprocess.Popen([program, "--quiet", *user, ini]))
        cleanup.callback(process.kill)

        def is_listening():
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        await until(is_listening)
        database.port = port  # so that `url` and `sql` go through the pooler
        return database

    return pooled


async def play(url, erased):
    async with Engine(CONFIG, store=store_at(url)) as engine:
        await asyncio.gather(*(engine.submit(f"b{n % 8}", 1, f"p{n % 5}") for n in range(200)))
        await engine.submit("b3", 1, erased)
        await engine.player_erase(erased)
        return {entry.player: entry.score for entry in (await engine.top("b3")).entries}


@pytest.mark.parametrize(
    "settings", [{}, {"default_transaction_isolation": "serializable", "synchronous_commit": "off"}]
)
async def test_it_works_while_its_sessions_change_under_it(pooled, settings):
    database = await pooled(3, **settings)
    await play(database.url, "ada")
    assert await play(database.url, "bob") == {f"p{n}": 10 for n in range(5)}
    assert (await contents(store_at(database.url).dump())).keys


async def test_it_leaves_nothing_to_the_poolers_other_clients(pooled):
    database = await pooled(1)
    await play(database.url, "ada")
    await contents(store_at(database.url).dump())
    assert set(database.sql(SESSION_STATE)) <= {"application_name"}  # PgBouncer's own doing
    assert database.sql("SHOW enable_seqscan") == ["on"]
