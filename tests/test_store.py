"""The contract that every store meets, and what is particular to SQLite."""

import random
import sqlite3
from contextlib import closing

import pytest

from rankwire.server.store import Entry, Fenced, MemoryStore, SqliteStore, StoreError, store_at


@pytest.fixture(params=["memory", "sqlite"])
async def store(request, tmp_path):
    store = MemoryStore() if request.param == "memory" else SqliteStore(tmp_path / "a b?#.db")
    await store.open()
    await store.claim([0, 1])
    yield store
    await store.close()


EPOCHS = {0: 1, 1: 1}


async def reopen(store):
    await store.close()
    await store.open()
    return await store.claim([0, 1])


async def test_a_claim_raises_the_epoch_and_returns_the_journal(store):
    await store.commit([Entry(0, 1, 1, b"a"), Entry(1, 1, 1, b"\0b")])
    await store.commit([Entry(0, 1, 2, b"c")])
    assert await reopen(store) == {0: (2, 2, [b"a", b"c"]), 1: (2, 1, [b"\0b"])}


@pytest.mark.parametrize(
    "stale", [Entry(1, 1, 1, b"x"), Entry(1, 2, 2, b"x"), Entry(7, 1, 1, b"x")]
)
async def test_one_stale_entry_fences_the_whole_commit(store, stale):
    await store.claim([1])
    with pytest.raises(Fenced):
        await store.commit([Entry(0, 1, 1, b"fine"), stale])
    assert [claim.journal for claim in (await reopen(store)).values()] == [[], []]


async def test_a_replaced_owner_can_change_nothing(store):
    await store.claim([1])
    for change in (
        store.fold(EPOCHS, [(b"s", b"k", b"v")]),
        store.clear(EPOCHS, b"s", 1000),
        store.trim(EPOCHS, {0: 1}),
    ):
        with pytest.raises(Fenced):
            await change


async def test_trimming_keeps_later_entries_and_the_numbering(store):
    for seq in range(1, 6):
        await store.commit([Entry(0, 1, seq, bytes([seq]) * 300_000), Entry(1, 1, seq, b"x")])
    while not await store.trim(EPOCHS, {0: 4, 1: 5}):
        pass
    assert await reopen(store) == {0: (2, 5, [b"\5" * 300_000]), 1: (2, 5, [])}


async def test_keys_agree_with_a_dict(store):
    rng, model = random.Random(1), {}
    spaces = [b"s", b"s\0", b"t"]
    keys = [
        b"",
        b"\0",
        b"\0\0",
        b"\xff",
        b"1",
        b"10",
        b" ",
        *(rng.randbytes(2) for _ in range(1500)),
    ]
    keys = sorted(set(keys))
    for size in (1, 3, 3000, 100, 2049, 0):
        picked = rng.sample([(space, key) for space in spaces for key in keys], size)
        rows = [(*pair, rng.choice([None, b"", b"\0", rng.randbytes(9)])) for pair in picked]
        await store.fold(EPOCHS, rows)
        model |= {(space, key): value for space, key, value in rows}
        asked = [*picked, *picked[:2], (b"nowhere", b"")]
        assert await store.get(asked) == [model.get(pair) for pair in asked]

    while not await store.clear(EPOCHS, b"s", 1000):
        pass
    await reopen(store)
    for _ in range(100):
        space, start, limit = (
            rng.choice(spaces),
            rng.choice(keys[:9] + keys[::200]),
            rng.randint(1, 50),
        )
        end = rng.choice([None, rng.choice(keys)])
        live = [] if space == b"s" else [key for key in keys if model.get((space, key)) is not None]
        expected = [key for key in live if start <= key and (end is None or key < end)][:limit]
        found = await store.range(space, start, end, limit)
        assert list(found.items()) == [(key, model[space, key]) for key in expected]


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
        store_at("mysql://user:hunter2@db/x")
    assert "hunter2" not in str(caught.value)
