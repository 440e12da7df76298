"""What is particular to the SQLite store."""

import asyncio
import random
import sqlite3
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from rankwire.server.store import (
    Damaged,
    SqliteStore,
    StoreError,
    store_at,
)
from rankwire.server.store.sqlite._file import file_uri
from tests.support.stores import reopen


async def test_scrubbing_leaves_no_copy_of_a_deleted_row_and_harms_no_other(tmp_path):
    store, rng = SqliteStore(tmp_path / "rankwire.db"), random.Random(1)
    keys, rows = [rng.randbytes(8).hex().encode() for _ in range(4000)], {}

    def copies(of):
        data = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        return [key for key in of if key in data]

    await reopen(store)
    for _ in range(20):  # rows that grow and shrink make SQLite rearrange its pages
        rows |= (some := {key: b"v" * rng.randrange(400) for key in rng.sample(keys, 1000)})
        await store.fold({0: 1}, [(b"s", *row) for row in sorted(some.items())])
    await store.fold({0: 1}, [(b"s", key, None) for key in keys[:400]])
    await store.close()
    assert copies(keys[:400]), "secure_delete alone has been enough, so this shows nothing"

    await reopen(store)
    assert await store.range(b"s", b"", None, 5000)
    assert await store.scrub()
    await store.fold({0: 2}, [(b"s", key, rows[key]) for key in keys[400:] if key in rows])
    assert await store.get([(b"s", key) for key in keys[400:]]) == [*map(rows.get, keys[400:])]
    await store.close()
    assert copies(keys[:400]) == []


async def test_scrubbing_spares_the_pointer_maps_of_a_file_with_auto_vacuum(tmp_path):
    store = SqliteStore(tmp_path / "rankwire.db")
    await reopen(store)
    await store.close()
    with closing(sqlite3.connect(store.path)) as db:
        db.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")

    await reopen(store)
    for value in (bytes(8_000_000), None):  # so that the maps list free pages
        await store.fold({0: 2}, [(b"s", b"k", value)])
    assert await store.scrub()
    await store.close()
    with closing(sqlite3.connect(store.path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_an_old_sqlite_reads_zero_bytes_and_an_older_one_is_refused(tmp_path, monkeypatch):
    store, rows = SqliteStore(tmp_path / "rankwire.db"), {b"": b"", b"\0": b"a\0 b", b"k": b""}
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    await reopen(store)
    await store.fold({0: 1}, [(b"s", *row) for row in rows.items()])
    assert await store.range(b"s", b"", None, 9) == rows
    assert await store.range(b"t", b"", None, 9) == {}
    await store.close()

    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(StoreError, match=r"3\.32 or later"):
        await store.open()


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE theirs (x)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (newer, "format 99.*upgrade Rankwire"),
        (foreign, "other program's database"),
        (lambda path: path.write_text("player,score\n" * 99), "not a database"),
    ],
)
async def test_a_file_that_is_not_ours_is_refused_untouched(tmp_path, spoil, cause):
    store = SqliteStore(tmp_path / "rankwire.db")
    await store.open()
    await store.close()
    spoil(store.path)
    before = store.path.read_bytes()
    for _ in range(2):  # the second time shows that the lock was released
        with pytest.raises(StoreError, match=cause):
            await store.open()
    assert store.path.read_bytes() == before


async def test_reads_that_share_a_trip_fail_and_are_cancelled_one_by_one(tmp_path):
    store, spaces = SqliteStore(path := tmp_path / "r.db"), [b"space-%d" % n for n in range(5)]
    await reopen(store)
    await store.fold({0: 1}, [(space, b"key", b"value of " + space) for space in spaces])
    await store.close()
    path.write_bytes(path.read_bytes().replace(b"value of space-0", b"value of space-?"))
    await store.open()
    damaged, cancelled, *sound = (asyncio.create_task(store.get([(s, b"key")])) for s in spaces)
    await asyncio.sleep(0)
    cancelled.cancel()
    assert await asyncio.gather(*sound) == [[b"value of " + space] for space in spaces[2:]]
    with pytest.raises(Damaged):
        await damaged
    await store.close()


async def test_sqlite_syncs_every_commit(tmp_path):
    store = SqliteStore(tmp_path / "rankwire.db")
    await store.open()
    synchronous = await store._writer.run(lambda db: db.execute("PRAGMA synchronous").fetchone())
    await store.close()
    assert synchronous == (2,)  # FULL


async def test_store_urls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert store_at("sqlite:///a.db").path == tmp_path / "a.db"
    assert store_at(f"sqlite:///{tmp_path}/b.db").path == tmp_path / "b.db"
    with pytest.raises(StoreError, match="does not exist"):
        await store_at("sqlite:///no/such/folder.db").open()
    with pytest.raises(StoreError, match="give sqlite:///") as caught:
        store_at("mssql://user:hunter2@db/x")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db"),
        (PureWindowsPath(r"C:\data\r.db"), "file:///C:/data/r.db"),
        (PurePosixPath("/srv/50%?#.db"), "file:///srv/50%25%3F%23.db"),
    ],
)
def test_the_uri_of_a_sqlite_file_names_no_host(path, uri):
    assert file_uri(path) == uri
