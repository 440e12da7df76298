"""A database that is set up to lose writes is refused, unless the operator accepts that."""

import re

import pytest

from rankwire.protocol import RankwireError, Status
from rankwire.server import Engine
from rankwire.server.store import StoreError, store_at
from tests.support import refused, standings, until
from tests.support.databases import new_server

CONFIG = {"boards": {"b": {}}, "limits": {"lease": "1s"}}
RELAXED = CONFIG | {"server": {"durability": "relaxed"}}
ACL = ["ACL", "SETUSER", "u", "on", ">pw", "~rankwire:*", "+@all", "-@dangerous", "+info"]

WEAK = [
    ("postgresql", "fsync", "off"),
    ("postgresql", "full_page_writes", "off"),
    ("redis", "appendonly", "no"),
    ("redis", "appendfsync", "everysec"),
    ("redis", "no-appendfsync-on-rewrite", "yes"),
    ("redis", "maxmemory-policy", "allkeys-lru"),
    ("mysql", "sync_binlog", "0"),
    ("mariadb", "innodb_flush_log_at_trx_commit", "2"),
    ("redis+cluster", "appendfsync", "everysec"),
    ("redis+sentinel", "appendfsync", "everysec"),
]


def run(database, commands):
    for command in commands:
        if database.kind.startswith("redis"):
            _last_data_server(database).command(*command.split())
        else:
            database.sql(command)


def _last_data_server(database):
    """Of a cluster, that is its third primary. Under Sentinel, it is the replica."""
    place = {"redis+cluster": -1, "redis+sentinel": -2}.get(database.kind)
    return database.servers[place] if place else database


def weaken(database, name, value):
    if database.kind.startswith("redis"):
        run(database, [f"CONFIG SET {name} {value}"])
    elif database.kind != "postgresql":
        run(database, [f"SET GLOBAL {name} = {value}"])
    else:
        run(database, [f"ALTER SYSTEM SET {name} = {value}", "SELECT pg_reload_conf()"])


def advice(text):
    return re.findall(r"(?m)^    (.+)", text)


@pytest.mark.parametrize(("kind", "name", "value"), WEAK)
async def test_serve_refuses_and_prints_commands_that_work(site, kind, name, value):
    with new_server(kind) as database:
        weaken(database, name, value)
        said = site.run("serve", "--port", 0, "--store", database.url, status=1).stderr
        assert re.search(f"{name}( =)? {value}", said)
        assert 'durability = "relaxed"' in said
        assert (
            "holds no Rankwire data"
            in site.run("restore", database.url, "--check", status=1).stderr
        )

        run(database, advice(said))
        async with site.start("--store", database.url).client() as client:
            status = await client.call(Status())
        assert (status.durability, status.risks) == ("strict", [])
        site.stop()


async def test_relaxed_accepts_the_risk_and_shows_it():
    with new_server("redis", {"appendonly": "no"}) as redis:
        async with Engine(RELAXED, store=store_at(redis.url)) as engine:
            await engine.submit("b", 1, "ada")
            status = await engine.call(Status())
    assert status.durability == "relaxed"
    assert ["appendonly no" in risk for risk in status.risks] == [True]


async def test_settings_that_cannot_be_read_are_worked_out_or_refused():
    with new_server("redis", {"appendonly": "no", "maxmemory-policy": "allkeys-lfu"}) as redis:
        redis.command(*ACL)
        url = redis.url.replace("//", "//u:pw@")
        risks = r"(?s)appendonly no.*allkeys-lfu.*does not say what it has for appendfsync"
        with pytest.raises(StoreError, match=risks) as caught:
            await Engine(CONFIG, store=store_at(url)).start()
        async with Engine(RELAXED, store=store_at(url)) as engine:
            await engine.submit("b", 1, "ada")

        run(redis, advice(str(caught.value)))
        async with Engine(CONFIG, store=store_at(url)) as engine:
            assert (await engine.top("b")).total == 1


async def test_a_redis_that_hides_its_replicas_is_refused():
    with new_server("redis") as redis:
        redis.command(*ACL, "-info", "+config|get")
        url = redis.url.replace("//", "//u:pw@")
        with pytest.raises(StoreError, match="cannot wait for its replicas") as caught:
            await Engine(CONFIG, store=store_at(url)).start()
        run(redis, advice(str(caught.value)))
        async with Engine(CONFIG, store=store_at(url)) as engine:
            assert (await engine.submit("b", 1, "ada")).rank == 1


async def test_a_redis_that_has_just_been_told_to_keep_a_log_loses_nothing():
    with new_server("redis", {"appendonly": "no"}) as redis:
        redis.command("SET", "other", "program")
        run(redis, ["CONFIG SET rdb-key-save-delay 1000000", "CONFIG SET appendonly yes"])
        async with Engine(CONFIG, store=store_at(redis.url)) as engine:
            await engine.submit("b", 1, "ada")
            redis.kill()
            redis.settings["appendonly"] = "yes"
            redis.start()
        async with Engine(CONFIG, store=store_at(redis.url)) as engine:
            assert (await engine.top("b")).total == 1


async def test_a_redis_without_config_is_given_no_commands(tmp_path):
    (file := tmp_path / "redis.conf").write_text('rename-command CONFIG ""')
    with new_server("redis", {"appendonly": "no", "include": str(file)}) as redis:
        engine = Engine(CONFIG, store=store_at(redis.url))
        with pytest.raises(StoreError, match="start it with --appendonly yes") as caught:
            await engine.start()
    assert advice(str(caught.value)) == []


@pytest.mark.parametrize(("kind", "name", "value"), [WEAK[0], WEAK[3]])
async def test_a_setting_that_is_weakened_later_stops_writes(kind, name, value, caplog):
    async def is_writable():
        try:
            return await engine.submit("b", 1, "ada")
        except RankwireError:
            return False

    with new_server(kind) as database:
        async with Engine(CONFIG, store=store_at(database.url)) as engine:
            await engine.submit("b", 1, "ada")
            weaken(database, name, value)
            [record] = await until(
                lambda: [r for r in caplog.records if getattr(r, "event", "") == "weak_durability"]
            )
            with refused("unavailable", "can lose them"):
                await engine.submit("b", 2, "bob")
            assert standings(await engine.top("b")) == [(1, "ada", 1)]

            run(database, re.findall("`(.+?)`", record.getMessage()))
            await until(is_writable)
