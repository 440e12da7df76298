"""The further tests for a `SharedStore`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack

import pytest
import pytest_asyncio

from .._contract import (
    PARTITIONS,
    Claim,
    Fenced,
    JournalEntry,
    JournalPage,
    Membership,
    SharedStore,
    StoreError,
)
from ._suite import EPOCHS, StoreSuite
from ._tools import dump_of

A, B, LONG_MS = 2**63 - 1, 2**63 - 2, 60_000

Joined = Callable[[int], Awaitable[SharedStore]]


class SharedStoreSuite(StoreSuite):
    """Like `StoreSuite`. The stores that `new_store` makes in one test share their database."""

    @pytest_asyncio.fixture
    async def joined(self, new_store: Callable[[], SharedStore]) -> AsyncIterator[Joined]:
        async def joined(node: int) -> SharedStore:
            cleanup.push_async_callback((store := new_store()).close)
            await store.open()
            await store.join(node, b"", LONG_MS)
            return store

        async with AsyncExitStack() as cleanup:
            yield joined

    async def test_a_partition_has_one_owner_until_it_is_released(self, joined: Joined) -> None:
        a, b = await joined(A), await joined(B)
        await a.claim_as(A, [0, 1, 2])
        await b.release(B, [0])
        await a.release(A, [2])
        assert await b.claim_as(B, [0, 1, 2]) == {2: Claim(2, 0, [])}
        assert await a.claim_as(A, [2]) == {}
        assert await a.claim_as(A, [0]) == {0: Claim(2, 0, [])}
        membership = Membership({A: b"\0\xff", B: b""}, {0: A, 1: A, 2: B})
        assert await a.renew(A, b"\0\xff", LONG_MS) == membership

    async def test_a_lease_that_has_ended_frees_its_partitions_for_good(
        self, joined: Joined
    ) -> None:
        a, b = await joined(A), await joined(B)
        await a.claim_as(A, [0, 1])
        await a.commit([JournalEntry(1, 1, 1, b"x")])
        await a.renew(A, b"", 500)
        async with asyncio.timeout(30):
            while not (claims := await b.claim_as(B, [1])):
                await asyncio.sleep(0.02)
        assert claims == {1: Claim(2, 1, [b"x"])}
        assert await b.renew(B, b"b", LONG_MS) == Membership({B: b"b"}, {1: B})
        await b.leave(B)
        for ended in (
            a.renew(A, b"", LONG_MS),
            a.claim_as(A, [0]),
            a.commit([JournalEntry(1, 1, 2, b"y")]),
            a.fold(EPOCHS, [(b"s", b"k", b"v")]),
            b.renew(B, b"", LONG_MS),
        ):
            with pytest.raises(Fenced):
                await ended

    async def test_nodes_that_start_together_share_no_partition(self, joined: Joined) -> None:
        async def start(node: int) -> dict[int, Claim]:
            return await (await joined(node)).claim_as(node, range(8 * node, PARTITIONS))

        claims = await asyncio.gather(*map(start, range(1, 7)))
        assert sorted(partition for each in claims for partition in each) == [*range(8, PARTITIONS)]

    async def test_a_claim_finds_every_commit_that_it_does_not_stop(self, joined: Joined) -> None:
        async def commit_until_fenced(claim: Claim) -> int:
            seq = claim.seq
            try:
                while True:
                    await a.commit([JournalEntry(0, claim.epoch, seq + 1, b"x")])
                    seq += 1
            except Fenced:
                return seq

        a, b = await joined(A), await joined(B)
        for _ in range(8):
            committing = asyncio.create_task(commit_until_fenced((await a.claim([0]))[0]))
            assert (await b.claim([0]))[0].seq == await committing

    async def test_nodes_fold_into_the_same_spaces_at_once(self, joined: Joined) -> None:
        async def fold(node: int) -> SharedStore:
            await (store := await joined(node)).claim_as(node, [node])
            for turn in range(10):
                value = None if turn % 3 == 1 else b"v"
                keys = [b"%d %d" % (n, node) for n in range(5 * turn)]
                order = spaces[:: 1 if node % 2 else -1]
                await store.fold({node: 1}, [(s, key, value) for s in order for key in keys])
            return store

        spaces = [b"s", b"t", b"u"]
        store, *_ = await asyncio.gather(*map(fold, range(1, 5)))
        await store.verify(spaces, None)
        assert [len(await store.range(space, b"", None, 999)) for space in spaces] == [180] * 3

    async def test_another_node_follows_a_journal(self, joined: Joined) -> None:
        owner, standby = await joined(A), await joined(B)
        await owner.claim_as(A, [0, 1])
        for seq in (1, 2, 3):
            await owner.commit([JournalEntry(0, 1, seq, b"%d" % seq)])
        assert await standby.follow({}) == {}
        assert await standby.follow({0: 1, 1: 0}) == {
            0: JournalPage(1, [b"2", b"3"], 3),
            1: JournalPage(0, [], 0),
        }
        assert await standby.follow({0: 3}) == {0: JournalPage(3, [], 3)}
        while not await owner.trim(EPOCHS, {0: 2}):
            pass
        assert await standby.follow({0: 0}) == {0: JournalPage(2, [b"3"], 3)}
        await owner.commit([JournalEntry(0, 1, 4, b"the owner is not disturbed")])

    async def test_following_takes_large_entries_in_pages(self, joined: Joined) -> None:
        store, entries = await joined(A), [bytes([n]) * 900_000 for n in range(5)]
        await store.claim_as(A, [0])
        for seq, effects in enumerate(entries, 1):
            await store.commit([JournalEntry(0, 1, seq, effects)])
        done = 0
        while done < len(entries):
            page = (await store.follow({0: done}))[0]
            assert (page.after, page.last) == (done, len(entries))
            assert 0 < len(page.entries) < len(entries)
            assert page.entries == entries[done : done + len(page.entries)]
            done += len(page.entries)

    async def test_a_load_refuses_a_store_with_a_lease(
        self, joined: Joined, target: SharedStore
    ) -> None:
        await joined(A)
        with pytest.raises(StoreError, match="is using"):
            await target.load(dump_of())

    async def test_a_sound_database_raises_no_alarm(self, store: SharedStore) -> None:
        await store.fold(EPOCHS, [(b"s%d" % n, b"k", b"v") for n in range(600)])
        assert await store.unsafe_settings() == []
        after = await store.patrol(b"")
        while after:
            after = await store.patrol(after)
