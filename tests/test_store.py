"""The contract that every store meets, and what is particular to SQLite."""

import random
import sqlite3
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from rankwire.server.store import (
    Entry,
    Fenced,
    MemoryStore,
    Page,
    SqliteStore,
    StoreError,
    store_at,
)
from rankwire.server.store._sqlite_file import file_uri
from tests.support.stores import contents, dump_of

STORES = ["memory", "sqlite", "postgresql", "redis"]
EPOCHS = {0: 1, 1: 1}


def new_store(kind, databases, path, name):
    if kind in ("memory", "sqlite"):
        return MemoryStore() if kind == "memory" else SqliteStore(path)
    return store_at(databases.empty(kind, name).url)


@pytest.fixture(params=STORES)
async def store(request, databases, tmp_path):
    store = new_store(request.param, databases, tmp_path / "a b?#.db", "first")
    await store.open()
    await store.claim([0, 1])
    yield store
    await store.close()


@pytest.fixture(params=STORES)
async def target(request, databases, tmp_path):
    """A store that has never been opened."""
    target = new_store(request.param, databases, tmp_path / "target.db", "second")
    yield target
    await target.close()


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


async def test_spaces_and_keys_may_be_long_and_differ_only_at_the_end(store):
    rng = random.Random(1)
    stem = rng.randbytes(9000)  # which does not compress
    ends = [b"", b"\0", b"a", b"b", b"c", b"\xff"]
    keys = sorted({stem[:size] + end for size in (1023, 1024, 2700, 9000) for end in ends})
    spaces = [stem + b"1", stem + b"2", stem[:1024]]
    rows = [(space, key, rng.randbytes(4)) for space in spaces for key in keys]
    await store.fold(EPOCHS, rng.sample(rows, len(rows)))
    await store.fold(EPOCHS, [(spaces[0], keys[-3], None)])
    assert await store.clear(EPOCHS, spaces[1], 1000)

    kept = [row for row in rows if row[0] != spaces[1] and row[:2] != (spaces[0], keys[-3])]
    assert await store.get([row[:2] for row in rows]) == [r[2] if r in kept else None for r in rows]
    assert (await contents(store.dump())).keys == sorted(kept)
    for start in keys:
        for end in (None, rng.choice(keys)):
            found = await store.range(spaces[0], start, end, 3)
            inside = [r[1:] for r in kept if r[0] == spaces[0] and start <= r[1] < (end or b"\xff")]
            assert list(found.items()) == inside[:3]


async def test_a_long_journal_is_claimed_and_trimmed_whole(target):
    entries = [(0, seq, b"%d" % seq) for seq in range(1, 9001)]
    await target.load(dump_of(Page([(0, 1, 0)]), Page(journal=entries)))
    assert (await reopen(target))[0] == (2, 9000, [effects for _, _, effects in entries])
    while not await target.trim({0: 2}, {0: 8999}):
        pass
    assert await target.trim({0: 2}, {0: 5})
    await target.commit([Entry(0, 2, 9001, b"next")])
    assert (await reopen(target))[0] == (3, 9001, [b"9000", b"next"])


SAMPLE = Page([(0, 5, 2), (1, 1, 0)], [(0, 3, b"c")], [(b"s", b"", b""), (b"t", b"k", b"v")])


async def test_a_dump_carries_everything_to_any_other_store(store, target):
    keys = [(b"s%d" % (n % 3), b"%05d" % n, bytes(n % 200)) for n in range(9000)]
    await store.fold(EPOCHS, keys)
    for seq in (1, 2, 3):
        await store.commit([Entry(0, 1, seq, bytes([seq]) * 700_000), Entry(1, 1, seq, b"x")])
    while not await store.trim(EPOCHS, {0: 1, 1: 3}):
        pass
    await store.claim([1])

    await target.load(store.dump())

    assert (await contents(target.dump())).keys == sorted(keys)
    assert await reopen(target) == {0: (2, 3, [b"\2" * 700_000, b"\3" * 700_000]), 1: (3, 3, [])}
    await target.commit([Entry(0, 2, 4, b"next")])
    assert await target.get([(b"s1", b"00004")]) == [bytes(4)]


async def test_a_dump_shows_one_moment_while_the_owner_carries_on(store):
    await store.fold(EPOCHS, [(b"s", b"old", b"1")])
    await store.commit([Entry(0, 1, 1, b"a")])
    dump = store.dump()
    assert sorted((await anext(dump)).partitions) == [(0, 1, 0), (1, 1, 0)]

    await store.commit([Entry(0, 1, 2, b"b")])
    await store.fold(EPOCHS, [(b"s", b"old", None), (b"s", b"new", b"2")])
    await store.trim(EPOCHS, {0: 2})
    await store.scrub()

    if str(store).startswith("redis:"):  # a later moment, with all entries since the first
        moment = [], [(0, 1, b"a"), (0, 2, b"b")], [(b"s", b"new", b"2")]
    else:
        moment = [], [(0, 1, b"a")], [(b"s", b"old", b"1")]
    assert (await contents(dump))[:3] == moment
    assert (await reopen(store))[0] == (2, 2, [])


async def test_a_load_lowers_no_epoch(target):
    await target.open()
    for _ in range(3):
        await target.claim([0, 1, 2])
    await target.close()
    await target.load(dump_of(SAMPLE))
    assert (await contents(target.dump())).partitions == [(0, 5, 2), (1, 3, 0), (2, 3, 0)]


@pytest.mark.parametrize("held", ["a key", "an entry"])
async def test_a_load_refuses_a_store_with_data(store, held):
    if held == "a key":
        await store.fold(EPOCHS, [(b"s", b"k", b"mine")])
    else:
        await store.commit([Entry(1, 1, 1, b"mine")])
    await store.close()
    before = await contents(store.dump())
    with pytest.raises(StoreError, match="already holds data"):
        await store.load(dump_of(SAMPLE))
    assert await contents(store.dump()) == before


async def test_a_load_refuses_a_store_in_use(store):
    with pytest.raises(StoreError, match="is using"):
        await store.load(dump_of(SAMPLE))
    await store.commit([Entry(0, 1, 1, b"still mine")])


async def test_a_load_that_is_cut_short_leaves_a_store_fit_only_for_another(target):
    async def cut_short():
        yield Page([(0, 9, 0)], [(0, 1, b"stale")], [(b"stale", b"k", b"v")])
        raise ConnectionError

    with pytest.raises(ConnectionError):
        await target.load(cut_short())
    for use in (target.open(), contents(target.dump())):
        with pytest.raises(StoreError, match="has not finished"):
            await use

    await target.load(dump_of(SAMPLE))
    assert await contents(target.dump()) == SAMPLE._replace(partitions=[(0, 9, 2), (1, 1, 0)])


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
