"""What is particular to the stores on libSQL and Turso."""

import pytest

from rankwire.server import Engine
from rankwire.server.store import StoreError, read_backup, store_at
from tests.release.frozen import STORED, Frozen
from tests.release.test_stored import opened_whole, replay

CONFIG = {"boards": {"b": {}}}

pytestmark = pytest.mark.parametrize("scheme", ["libsql", "turso"])


async def test_a_backup_of_an_old_release_is_migrated(scheme, tmp_path):
    old, url = Frozen(STORED / "0.1.0"), f"{scheme}:///{tmp_path}/r.db"
    await store_at(url).load(read_backup(old.unpack("rankwire.backup", tmp_path)))
    async with opened_whole(old, url) as (served, recording):
        await replay(served, recording["play"][:5])


async def test_only_libsql_can_be_read_while_it_serves(scheme, site):
    url = f"{scheme}:///{site.folder}/r.db"
    async with Engine(CONFIG, store=url) as engine:
        await engine.submit("b", 1, "ada")
        with pytest.raises(StoreError, match="another Rankwire server"):
            await store_at(url).open()
        if scheme == "turso":
            assert "stop the server" in site.run("backup", "b", "--store", url, status=1).stderr
        else:
            site.run("backup", "b", "--store", url)
    site.run("backup", "b", "--force", "--store", url)
    assert (
        "part of the store"
        in site.run("backup", "r.db", "--force", "--store", url, status=1).stderr
    )
    site.run("restore", "b", "--store", copy := url.replace("r.db", "copy.db"))
    async with Engine(CONFIG, store=copy) as engine:
        assert (await engine.top("b")).total == 1


async def test_a_file_of_another_kind_is_left_alone(scheme, tmp_path):
    for made_by, opened_by in [("sqlite", scheme), (scheme, "sqlite")]:
        path = tmp_path / f"{made_by}.db"
        async with Engine(CONFIG, store=f"{made_by}:///{path}") as engine:
            await engine.submit("b", 1, "ada")
        with pytest.raises(StoreError):
            await store_at(f"{opened_by}:///{path}").open()
        async with Engine(CONFIG, store=f"{made_by}:///{path}") as engine:
            assert (await engine.top("b")).total == 1


def test_a_hosted_database_is_refused(scheme):
    with pytest.raises(StoreError, match="is a local file") as caught:
        store_at(f"{scheme}://db.example?authToken=hunter2")
    assert "hunter2" not in str(caught.value)
