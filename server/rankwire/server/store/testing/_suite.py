"""The tests for a `Store`."""

import random
from collections.abc import AsyncIterator, Callable

import pytest
import pytest_asyncio

from .._contract import (
    FORMAT,
    PARTITIONS,
    Claim,
    DumpPage,
    Fenced,
    JournalEntry,
    Outdated,
    Store,
    StoreError,
)
from .._memory import MemoryStore
from ._tools import contents, dump_of, reopen

EPOCHS = {0: 1, 1: 1}
SAMPLE = DumpPage([(0, 5, 2), (1, 1, 0)], [(0, 3, b"c")], [(b"s", b"", b""), (b"t", b"k", b"v")])


@pytest.mark.asyncio
class StoreSuite:
    """Subclass it with a name that begins with `Test`, and define the fixture `new_store`.

    That fixture empties the database, and gives a function that makes an unopened store on it.
    """

    @pytest_asyncio.fixture
    async def target(self, new_store: Callable[[], Store]) -> AsyncIterator[Store]:
        """A store that has never been opened."""
        yield (target := new_store())
        await target.close()

    @pytest_asyncio.fixture
    async def store(self, target: Store) -> Store:
        await target.open()
        await target.claim([0, 1])
        return target

    async def test_a_claim_raises_the_epoch_and_returns_the_journal(self, store: Store) -> None:
        await store.commit([JournalEntry(0, 1, 1, b"a"), JournalEntry(1, 1, 1, b"\0b")])
        await store.commit([JournalEntry(0, 1, 2, b"c")])
        assert await reopen(store) == {0: Claim(2, 2, [b"a", b"c"]), 1: Claim(2, 1, [b"\0b"])}

    @pytest.mark.parametrize(
        "stale",
        [JournalEntry(1, 1, 1, b"x"), JournalEntry(1, 2, 2, b"x"), JournalEntry(7, 1, 1, b"x")],
    )
    async def test_a_stale_entry_is_fenced(self, store: Store, stale: JournalEntry) -> None:
        await store.claim([1])
        with pytest.raises(Fenced):
            await store.commit([JournalEntry(0, 1, 1, b"fine"), stale])
        claims = await reopen(store)
        assert claims[0].journal in ([], [b"fine"])
        assert claims[1].journal == []

    async def test_a_replaced_owner_can_change_nothing(self, store: Store) -> None:
        await store.claim([1])
        for change in (
            store.fold(EPOCHS, [(b"s", b"k", b"v")]),
            store.clear(EPOCHS, b"s", 1000),
            store.trim(EPOCHS, {0: 1}),
        ):
            with pytest.raises(Fenced):
                await change

    async def test_trimming_keeps_later_entries_and_the_numbering(self, store: Store) -> None:
        for seq in range(1, 6):
            await store.commit(
                [JournalEntry(0, 1, seq, bytes([seq]) * 300_000), JournalEntry(1, 1, seq, b"x")]
            )
        while not await store.trim(EPOCHS, {0: 4, 1: 5}):
            pass
        assert await reopen(store) == {0: Claim(2, 5, [b"\5" * 300_000]), 1: Claim(2, 5, [])}

    async def test_keys_agree_with_a_dict(self, store: Store) -> None:
        rng = random.Random(1)
        model: dict[tuple[bytes, bytes], bytes | None] = {}
        spaces = [b"s", b"s\0", b"S", b"s "]
        keys = [
            b"",
            b"\0",
            b"\0\0",
            b"\xff",
            b"1",
            b"10",
            b" ",
            *(b"a", b"A", b"a ", b"'", b"\\", b"\\'", b"%"),
            *(rng.randbytes(2) for _ in range(1500)),
        ]
        keys = sorted(set(keys))
        for size in (1, 3, 3000, 100, 2049, 0):
            picked = rng.sample([(space, key) for space in spaces for key in keys], size)
            rows = [(*pair, rng.choice([None, b"", b"\0", rng.randbytes(9)])) for pair in picked]
            rows[: size // 2] = sorted(rows[: size // 2], key=lambda row: row[0])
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
            live = (
                []
                if space == b"s"
                else [key for key in keys if model.get((space, key)) is not None]
            )
            expected = [key for key in live if start <= key and (end is None or key < end)][:limit]
            found = await store.range(space, start, end, limit)
            assert list(found.items()) == [(key, model[space, key]) for key in expected]

    async def test_spaces_and_keys_may_be_long_and_differ_only_at_the_end(
        self, store: Store
    ) -> None:
        rng = random.Random(1)
        stem = rng.randbytes(9000)  # which does not compress
        ends = [b"", b"\0", b"a", b"b", b"c", b"\xff"]
        keys = sorted(
            {stem[:size] + end for size in (734, 735, 1023, 1024, 2700, 9000) for end in ends}
        )
        spaces = [stem + b"1", stem + b"2", stem[:1024]]
        rows = [(space, key, rng.randbytes(4)) for space in spaces for key in keys]
        await store.fold(EPOCHS, rng.sample(rows, len(rows)))
        await store.fold(EPOCHS, [(spaces[0], keys[-3], None)])
        assert await store.clear(EPOCHS, spaces[1], 1000)

        kept = [row for row in rows if row[0] != spaces[1] and row[:2] != (spaces[0], keys[-3])]
        assert await store.get([row[:2] for row in rows]) == [
            r[2] if r in kept else None for r in rows
        ]
        assert (await contents(store.dump())).keys == sorted(kept)
        for start in keys:
            for end in (None, rng.choice(keys)):
                found = await store.range(spaces[0], start, end, 3)
                inside = [
                    r[1:] for r in kept if r[0] == spaces[0] and start <= r[1] < (end or b"\xff")
                ]
                assert list(found.items()) == inside[:3]

    async def test_a_long_journal_is_claimed_and_trimmed_whole(self, target: Store) -> None:
        entries = [(0, seq, b"%d" % seq) for seq in range(1, 9001)]
        await target.load(dump_of(DumpPage([(0, 1, 0)]), DumpPage(journal=entries)))
        assert (await reopen(target))[0] == Claim(2, 9000, [effects for _, _, effects in entries])
        while not await target.trim({0: 2}, {0: 8999}):
            pass
        assert await target.trim({0: 2}, {0: 5})
        await target.commit([JournalEntry(0, 2, 9001, b"next")])
        assert (await reopen(target))[0] == Claim(3, 9001, [b"9000", b"next"])

    async def test_a_dump_carries_everything_to_another_store_and_back(self, target: Store) -> None:
        await (store := MemoryStore()).claim([0, 1])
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

        assert await contents(target.dump()) == await contents(store.dump())
        assert await reopen(target) == {
            0: Claim(2, 3, [b"\2" * 700_000, b"\3" * 700_000]),
            1: Claim(3, 3, []),
        }
        await target.commit([JournalEntry(0, 2, 4, b"next")])
        assert await target.get([(b"s1", b"00004")]) == [bytes(4)]

    async def test_a_dump_shows_one_moment_while_the_owner_carries_on(self, store: Store) -> None:
        await store.fold(EPOCHS, [(b"s", b"old", b"1")])
        await store.commit([JournalEntry(0, 1, 1, b"a")])
        dump = store.dump()
        assert sorted((await anext(dump)).partitions) == [(0, 1, 0), (1, 1, 0)]

        await store.commit([JournalEntry(0, 1, 2, b"b")])
        await store.fold(EPOCHS, [(b"s", b"old", None), (b"s", b"new", b"2")])
        await store.trim(EPOCHS, {0: 2})
        await store.scrub()

        rest = await contents(dump)
        if len(rest.journal) == 1:
            assert (rest.journal, rest.keys) == ([(0, 1, b"a")], [(b"s", b"old", b"1")])
        else:  # a later moment, with all the entries that bring the keys to it
            assert rest.journal == [(0, 1, b"a"), (0, 2, b"b")]
        assert (await reopen(store))[0] == Claim(2, 2, [])

    async def test_a_load_lowers_no_epoch(self, target: Store) -> None:
        await target.open()
        for _ in range(3):
            await target.claim([0, 1, 2])
        await target.close()
        await target.load(dump_of(SAMPLE))
        assert (await contents(target.dump())).partitions == [(0, 5, 2), (1, 3, 0), (2, 3, 0)]

    @pytest.mark.parametrize("held", ["a key", "an entry"])
    async def test_a_load_refuses_a_store_with_data(self, store: Store, held: str) -> None:
        if held == "a key":
            await store.fold(EPOCHS, [(b"s", b"k", b"mine")])
        else:
            await store.commit([JournalEntry(1, 1, 1, b"mine")])
        await store.close()
        before = await contents(store.dump())
        with pytest.raises(StoreError, match="already holds data"):
            await store.load(dump_of(SAMPLE))
        assert await contents(store.dump()) == before

    async def test_a_load_refuses_a_store_in_use(self, store: Store) -> None:
        with pytest.raises(StoreError, match="is using"):
            await store.load(dump_of(SAMPLE))
        await store.commit([JournalEntry(0, 1, 1, b"still mine")])

    async def test_a_load_that_is_cut_short_leaves_a_store_fit_only_for_another(
        self, target: Store
    ) -> None:
        async def cut_short() -> AsyncIterator[DumpPage]:
            yield DumpPage([(0, 9, 0)], [(0, 1, b"stale")], [(b"stale", b"k", b"v")])
            raise ConnectionError

        with pytest.raises(ConnectionError):
            await target.load(cut_short())
        for use in (target.open(), contents(target.dump())):
            with pytest.raises(StoreError, match="has not finished"):
                await use

        await target.load(dump_of(SAMPLE))
        assert await contents(target.dump()) == SAMPLE._replace(partitions=[(0, 9, 2), (1, 1, 0)])

    async def test_a_commit_to_every_partition_may_be_as_large_as_a_batch(
        self, store: Store
    ) -> None:
        large = random.Random(1).randbytes(1000) * 17_000 + b"'\\" * 500_000
        claims = await store.claim(range(PARTITIONS))
        effects = dict.fromkeys(claims, b"") | {5: large, 6: large[::-1]}
        await store.commit([JournalEntry(p, claims[p].epoch, 1, effects[p]) for p in claims])
        found = await store.claim(range(PARTITIONS))
        assert [p for p in claims if found[p].journal != [effects[p]]] == []

    async def test_a_value_may_be_large(self, store: Store) -> None:
        large = random.Random(1).randbytes(1000) * 5000
        await store.fold(EPOCHS, [(b"s", b"a", large), (b"s", b"b", large[::-1])])
        assert await store.range(b"s", b"", None, 9) == {b"a": large, b"b": large[::-1]}

    async def test_changes_keep_the_counts_right(self, store: Store) -> None:
        rng = random.Random(1)
        for size in (1, 40, 5, 300, 300, 40):
            keys = sorted(
                {(b"s%d" % rng.randrange(4), b"%d" % rng.randrange(99)) for _ in range(size)}
            )
            await store.fold(EPOCHS, [(*key, rng.choice([None, b"a", b"a", b"b"])) for key in keys])
            await store.verify([b"s0", b"s1", b"s2", b"s3", b"nowhere"], rng.choice([None, 10]))
        assert await store.accept_loss() is None

    async def test_a_reader_sees_the_journals_and_raises_no_epoch(self, store: Store) -> None:
        await store.commit([JournalEntry(0, 1, 1, b"a")])
        await store.fold(EPOCHS, [(b"s", b"k", b"v")])
        await store.close()
        assert await store.open_read_only() == {0: Claim(1, 1, [b"a"]), 1: Claim(1, 0, [])}
        assert await store.get([(b"s", b"k")]) == [b"v"]

    async def test_an_older_format_opens_only_to_be_migrated(self, target: Store) -> None:
        await target.load(dump_of(SAMPLE._replace(format=FORMAT - 1)))
        with pytest.raises(Outdated):
            await target.open()
        await target.open(migrate=True)
        assert await target.data_format() == FORMAT - 1
        await target.claim([0, 1])
        with pytest.raises(Fenced):
            await target.commit_format(
                FORMAT, [JournalEntry(0, 6, 4, b"x"), JournalEntry(1, 1, 1, b"y")]
            )
        assert await target.data_format() == FORMAT - 1
        await target.commit_format(
            FORMAT, [JournalEntry(0, 6, 4, b"d"), JournalEntry(1, 2, 1, b"e")]
        )
        assert await reopen(target) == {0: Claim(7, 4, [b"c", b"d"]), 1: Claim(3, 1, [b"e"])}
