"""The promises, held against a real process on a real file."""

import asyncio
import json
import random
import sqlite3
import sys
from collections import Counter
from contextlib import closing

import pytest

from tests.support import API_KEY, refused, standings, until
from tests.support.wire import Wire

COUNTERS = """
[boards."*"]
operator = "increment"
[limits]
checkpoint_bytes = 20000
store_retry = "20ms"
"""


async def totals(client, board, scope=None):
    page = await client.top(board, limit=1000, scope=scope)
    return Counter({entry.player: entry.score for entry in page.entries})


@pytest.mark.parametrize(("scheme", "kills"), [("sqlite", 10), ("libsql", 2), ("turso", 2)])
async def test_killed_again_and_again_it_loses_and_doubles_nothing(site, scheme, kills):
    site.configure(f'{COUNTERS}[server]\nstore = "{scheme}:///rankwire.db"').start()
    rng = random.Random(1)
    acknowledged = {"a": Counter(), "b": Counter()}
    writes = 0
    running = True

    async def write(client, keyed):
        nonlocal writes
        while running:
            board, player, delta = rng.choice("ab"), f"p{rng.randrange(200)}", rng.randint(1, 9)
            key = str(rng.random()) if keyed else None
            await client.increment(board, delta, player, scopes=["", "DE"], key=key)
            acknowledged[board][player] += delta
            writes += 1

    clients = [site.client(timeout=60), site.client(timeout=60, codec="json")]
    async with clients[0], clients[1], asyncio.TaskGroup() as tasks:
        for n in range(64):
            tasks.create_task(write(clients[n % 2], keyed=n % 8 < 2))
        for _ in range(kills):
            goal = writes + rng.randint(100, 1500)
            await until(lambda goal=goal: writes >= goal, timeout=30)
            site.kill()
            await asyncio.to_thread(site.start)
        running = False

    site.kill()
    async with site.start().client() as client:
        for board, expected in acknowledged.items():
            assert await totals(client, board) == expected
            assert await totals(client, board, "DE") == expected


async def test_what_was_acknowledged_survives_without_any_retry(site):
    site.configure(COUNTERS).start()
    wire = await Wire.open(site.url)
    await wire.ok("hello", token=API_KEY)
    for start in range(0, 5000, 250):
        increment = {"op": "increment", "board": "a", "delta": 1}
        await wire.send([increment | {"id": n, "player": n} for n in range(start, start + 250)])
    acknowledged = [(await wire.receive())["id"] for _ in range(1000)]
    site.kill()

    async with site.start().client() as client:
        found = await client.subset("a", acknowledged)
    assert [entry.score for entry in found.entries] == [1] * 1000


async def test_a_key_outlives_a_kill(site):
    site.configure(COUNTERS).start()
    request = json.dumps({"board": "a", "player": "ada", "delta": 5, "key": "run-81"})
    first = site.run("call", "increment", request).stdout
    site.kill()
    site.start()
    assert site.run("call", "increment", request).stdout == first
    assert "conflict" in site.run("call", "increment", request.replace("5", "6"), status=1).stderr


async def test_sigterm_closes_sockets_and_leaves_one_whole_file(site):
    site.configure(COUNTERS).start()
    wire = await Wire.open(site.url)
    await wire.ok("hello", token=API_KEY)
    await wire.ok("increment", board="a", player="ada", delta=3)

    status, code = await asyncio.gather(asyncio.to_thread(site.stop), wire.close_code())

    assert (status, code, site.log) == (0, 1001, "")
    assert not (site.folder / "rankwire.db-wal").exists()
    with closing(sqlite3.connect(site.folder / "rankwire.db")) as db:
        assert db.execute("SELECT count(*) FROM journal").fetchone() == (0,)
    async with site.start().client() as client:
        assert standings(await client.top("a")) == [(1, "ada", 3)]


def test_a_second_server_is_refused_until_the_first_dies(site):
    site.start()
    (site.folder / "alias.db").symlink_to("rankwire.db")
    for name in ("rankwire.db", "alias.db"):
        second = site.run("serve", "--port", 0, "--store", f"sqlite:///{name}", status=1)
        assert "another Rankwire server is using" in second.stderr
    site.kill()
    assert site.start().server.poll() is None


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit to stand in for a full disk")
async def test_a_full_disk_refuses_writes_serves_reads_and_recovers(site):
    import resource

    site.configure(COUNTERS).start()
    limit, unlimited = resource.RLIMIT_FSIZE, resource.RLIM_INFINITY
    resource.prlimit(site.server.pid, limit, (600_000, unlimited))
    wire = await Wire.open(site.url)
    await wire.ok("hello", token=API_KEY)

    accepted = 0
    big = {"board": "a", "score": 1, "metadata": "x" * 10_000}
    while "ok" in (reply := await wire.request("submit", player=accepted, **big)):
        accepted += 1

    assert accepted > 0
    assert (reply["error"]["code"], reply["error"]["retry"]) == ("unavailable", True)
    assert (await wire.ok("top", board="a", limit=1))["total"] == accepted
    async with site.client(timeout=0.3) as client:
        with refused("unavailable", "disk full"):
            await client.increment("a", 1, "late")
    assert site.run("export", "a", "--format", "jsonl").stdout.count("\n") == accepted

    resource.prlimit(site.server.pid, limit, (unlimited, unlimited))
    async with site.client() as client:
        assert (await client.increment("a", 1, "late")).score == 1
    site.kill()
    async with site.start().client() as client:
        assert (await client.top("a", limit=1)).total == accepted + 1
