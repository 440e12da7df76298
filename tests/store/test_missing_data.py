"""Data that has gone from a store is damage: loading, checking and backing up each notice it."""

import sqlite3
from contextlib import closing, suppress

import httpx
import pytest

from rankwire.loadtest.bench._databases import free_port
from rankwire.server import Engine
from rankwire.server.store import Damaged, JournalEntry, StoreError, store_at
from tests.support import API_KEY, refusal_of, standings, until
from tests.support.databases import ALL_KINDS
from tests.support.stores import contents

CONFIG = {"boards": {"*": {}}, "limits": {"lease": "1s"}}
ROOT = {"authorization": f"Bearer {API_KEY}"}
BOARDS = ["kept", "spoilt"]
PLAYERS = [(rank, f"p{9 - rank}", 9 - rank) for rank in range(1, 10)]


class Place:
    """A store of any kind, and a way to delete from it behind Rankwire's back."""

    def __init__(self, kind, databases, folder):
        self.kind, self.file = kind, folder / "r.db"
        self.database = None if kind == "sqlite" else databases.empty(kind)
        self.url = self.database.url if self.database else f"sqlite:///{self.file}"

    def engine(self):
        return Engine(CONFIG, store=store_at(self.url))

    async def fill(self):
        async with self.engine() as engine:
            for board in BOARDS:
                for _, player, score in PLAYERS:
                    await engine.submit(board, score, player)
        keys = (await contents(store_at(self.url).dump())).keys
        [self.space] = {space for space, key, _ in keys if b"spoilt" in space and key == b"p3"}
        return self

    def delete(self, key=None):
        """One of the records of the board `spoilt`, or all of them."""
        if self.kind == "sqlite":
            with closing(sqlite3.connect(self.file, isolation_level=None)) as db:
                statement = "DELETE FROM keys WHERE space = ? AND key = ifnull(?, key)"
                assert db.execute(statement, (self.space, key)).rowcount
        elif self.kind == "postgresql":
            which = f"AND key = '\\x{key.hex()}'" if key else ""
            space = f"space = '\\x{self.space.hex()}'"
            assert self.database.sql(f"DELETE FROM rankwire.keys WHERE {space} {which} RETURNING 1")
        elif self.kind in ("mysql", "mariadb"):
            which = f"AND key_tag = x'{key.hex()}'" if key else ""
            where = f"WHERE space_tag = x'{self.space.hex()}' {which}"
            deleting = f"DELETE FROM rankwire_keys {where}", "SELECT ROW_COUNT()"
            assert self.database.sql(*deleting) != [(0,)]
        else:
            ends = b":keys:" + self.space, b":values:" + self.space
            keys, values = (name for name in self.database.key_names() if name.endswith(ends))
            assert self.database.command(*(("HDEL", values, key) if key else ("DEL", keys, values)))


@pytest.fixture(params=["sqlite", *ALL_KINDS])
async def place(request, databases, tmp_path):
    return await Place(request.param, databases, tmp_path).fill()


@pytest.mark.parametrize("key", [b"p3", None], ids=["one record", "a whole list"])
async def test_checking_and_backing_up_notice(place, site, key):
    site.run("restore", place.url, "--check")
    place.delete(key)
    site.configure('[boards."*"]')
    for command in (["backup", "b", "--store"], ["restore", "--check"], ["check", "--store"]):
        said = site.run(*command, place.url, status=1).stderr
        assert "is damaged" in said
        assert "spoilt" in said
    assert not [*site.folder.glob("b*")]


@pytest.mark.parametrize("key", [b"p3", None], ids=["one record", "a whole list"])
async def test_a_board_is_not_served_short_until_the_loss_is_accepted(place, site, key):
    place.delete(key)
    site.configure('[boards."*"]\n[limits]\nlease = "1s"')
    site.port = free_port()
    site.env["RANKWIRE_URL"] = site.url
    with (site.folder / "server.log").open("w") as log:
        site.spawn("serve", "--port", site.port, "--store", place.url, stderr=log)

    async with httpx.AsyncClient(base_url=f"{site.url}/v1", headers=ROOT, trust_env=False) as http:

        async def is_refused():
            with suppress(httpx.TransportError):
                reply = (await http.post("top", json={"board": "spoilt"})).json()
                assert reply["error"]["code"] == "unavailable"
                return "is damaged" in site.log or "has lost data" in site.log

        await until(is_refused, 30)
        reply = await http.post("store.accept_loss", json={})
        assert reply.is_success, reply.text
        assert "spoilt" in reply.text

    async with site.client() as client:
        assert standings(await client.top("kept")) == PLAYERS
        assert (await client.top("spoilt")).total == (8 if key else 0)
        await client.submit("spoilt", 3, "p3")
        assert not (await client.store_accept_loss()).accepted
    site.run("backup", "b", "--store", place.url)


async def test_every_gap_is_named(place):
    place.delete()
    place.space = place.space.replace(b"spoilt", b"kept")
    place.delete(b"p3")
    with pytest.raises(Damaged, match=r"kept.*; .*spoilt"):
        await contents(store_at(place.url).dump())


async def test_whichever_key_redis_evicts_is_missed_or_was_not_needed(databases, tmp_path):
    place = await Place("redis", databases, tmp_path).fill()
    redis, store = place.database, store_at(place.url)
    await store.open()
    claim = (await store.claim([5]))[5]
    await store.commit([JournalEntry(5, claim.epoch, claim.seq + 1, b"not yet folded")])
    await store.close()
    whole, missed = await contents(store.dump()), set()
    for key in redis.command("KEYS", "*"):
        value = redis.command("DUMP", key)
        redis.command("DEL", key)
        try:
            left = await contents(store.dump())
        except Damaged:
            missed.add(key.split(b":")[1])
        else:
            assert (left.journal, left.keys) == (whole.journal, whole.keys), key
        redis.command("RESTORE", key, 0, value, "REPLACE")
    assert {b"keys", b"values", b"journal", b"spaces"} <= missed


async def test_an_eviction_under_a_running_node_is_found_without_a_read(databases, tmp_path):
    place = await Place("redis", databases, tmp_path).fill()
    async with place.engine() as engine:
        await engine.top("kept")
        place.delete()

        error = await until(lambda: refusal_of(engine.top("kept"), "lost data"))
        assert "spoilt" not in error.message  # it may be another tenant's


@pytest.mark.parametrize("kind", ["sqlite", *ALL_KINDS])
async def test_the_end_of_a_journal_is_missed(kind, databases, tmp_path):
    place = Place(kind, databases, tmp_path)
    store = store_at(place.url)
    await store.open()
    await store.claim([0])
    await store.commit([JournalEntry(0, 1, 1, b"first")])
    await store.commit([JournalEntry(0, 1, 2, b"last")])
    await store.close()
    if kind == "sqlite":
        with closing(sqlite3.connect(place.file, isolation_level=None)) as db:
            db.execute("DELETE FROM journal WHERE seq = 2")
    elif kind == "postgresql":
        place.database.sql("DELETE FROM rankwire.journal WHERE seq = 2")
    elif kind in ("mysql", "mariadb"):
        place.database.sql("DELETE FROM rankwire_journal WHERE seq = 2")
    else:
        place.database.command("RPOP", *place.database.key_names("*:journal:0"))

    with pytest.raises(Damaged, match="journal"):
        await contents(store.dump())
    with pytest.raises(StoreError, match="journal"):
        await place.engine().start()
    if kind != "sqlite":
        await store.open()
        assert "journal" in (await store.accept_loss()).missing
        assert (await store.claim([0]))[0][1:] == (1, [b"first"])
        await store.close()


async def test_a_server_of_a_cluster_that_comes_back_empty_is_missed(databases, tmp_path):
    for emptied in (0, 1):  # the first has the leases and the epochs
        place = await Place("redis+cluster", databases, tmp_path).fill()
        place.database.servers[emptied].command("FLUSHALL")
        with pytest.raises(StoreError, match="lost data"):
            await place.engine().start()

        await (store := store_at(place.url)).open()
        assert (await store.accept_loss()).missing
        await store.close()
        async with place.engine() as engine:
            assert (await engine.submit("new", 1, "ada")).rank == 1
        await contents(store.dump())
