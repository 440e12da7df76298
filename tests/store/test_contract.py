"""The contract that every store meets."""

import random

import pytest

from rankwire.server.store import (
    DumpPage,
    Fenced,
    JournalEntry,
    MemoryStore,
    SqliteStore,
    StoreError,
    store_at,
)
from tests.support.stores import contents, dump_of, reopen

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


async def test_a_claim_raises_the_epoch_and_returns_the_journal(store):
    await store.commit([JournalEntry(0, 1, 1, b"a"), JournalEntry(1, 1, 1, b"\0b")])
    await store.commit([JournalEntry(0, 1, 2, b"c")])
    assert await reopen(store) == {0: (2, 2, [b"a", b"c"]), 1: (2, 1, [b"\0b"])}


@pytest.mark.parametrize(
    "stale", [JournalEntry(1, 1, 1, b"x"), JournalEntry(1, 2, 2, b"x"), JournalEntry(7, 1, 1, b"x")]
)
async def test_one_stale_entry_fences_the_whole_commit(store, stale):
    await store.claim([1])
    with pytest.raises(Fenced):
        await store.commit([JournalEntry(0, 1, 1, b"fine"), stale])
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
        await store.commit(
            [JournalEntry(0, 1, seq, bytes([seq]) * 300_000), JournalEntry(1, 1, seq, b"x")]
        )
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
    await target.load(dump_of(DumpPage([(0, 1, 0)]), DumpPage(journal=entries)))
    assert (await reopen(target))[0] == (2, 9000, [effects for _, _, effects in entries])
    while not await target.trim({0: 2}, {0: 8999}):
        pass
    assert await target.trim({0: 2}, {0: 5})
    await target.commit([JournalEntry(0, 2, 9001, b"next")])
    assert (await reopen(target))[0] == (3, 9001, [b"9000", b"next"])


SAMPLE = DumpPage([(0, 5, 2), (1, 1, 0)], [(0, 3, b"c")], [(b"s", b"", b""), (b"t", b"k", b"v")])


async def test_a_dump_carries_everything_to_any_other_store(store, target):
    keys = [(b"s%d" % (n % 3), b"%05d" % n, bytes(n % 200)) for n in range(9000)]
    await store.fold(EPOCHS, keys)
    for seq in (1, 2, 3):
        await store.commit(
            [JournalEntry(0, 1, seq, bytes([seq]) * 700_000), JournalEntry(1, 1, seq, b"x")]
        )
    while not await store.trim(EPOCHS, {0: 1, 1: 3}):
        pass
    await store.claim([1])

    await target.load(store.dump())

    assert (await contents(target.dump())).keys == sorted(keys)
    assert await reopen(target) == {0: (2, 3, [b"\2" * 700_000, b"\3" * 700_000]), 1: (3, 3, [])}
    await target.commit([JournalEntry(0, 2, 4, b"next")])
    assert await target.get([(b"s1", b"00004")]) == [bytes(4)]


async def test_a_dump_shows_one_moment_while_the_owner_carries_on(store):
    await store.fold(EPOCHS, [(b"s", b"old", b"1")])
    await store.commit([JournalEntry(0, 1, 1, b"a")])
    dump = store.dump()
    assert sorted((await anext(dump)).partitions) == [(0, 1, 0), (1, 1, 0)]

    await store.commit([JournalEntry(0, 1, 2, b"b")])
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
        await store.commit([JournalEntry(1, 1, 1, b"mine")])
    await store.close()
    before = await contents(store.dump())
    with pytest.raises(StoreError, match="already holds data"):
        await store.load(dump_of(SAMPLE))
    assert await contents(store.dump()) == before


async def test_a_load_refuses_a_store_in_use(store):
    with pytest.raises(StoreError, match="is using"):
        await store.load(dump_of(SAMPLE))
    await store.commit([JournalEntry(0, 1, 1, b"still mine")])


async def test_a_load_that_is_cut_short_leaves_a_store_fit_only_for_another(target):
    async def cut_short():
        yield DumpPage([(0, 9, 0)], [(0, 1, b"stale")], [(b"stale", b"k", b"v")])
        raise ConnectionError

    with pytest.raises(ConnectionError):
        await target.load(cut_short())
    for use in (target.open(), contents(target.dump())):
        with pytest.raises(StoreError, match="has not finished"):
            await use

    await target.load(dump_of(SAMPLE))
    assert await contents(target.dump()) == SAMPLE._replace(partitions=[(0, 9, 2), (1, 1, 0)])
