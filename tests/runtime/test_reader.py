"""A read sees the rows in the store with the journal's tail laid over them."""

import random

import pytest

from rankwire.server.runtime import ALL_PARTITIONS, Limits, Runtime, int_key

SPACE = b"rows"


@pytest.mark.parametrize("seed", range(4))
async def test_scan_and_pages_agree_with_a_dict(store, clock, cleanup, seed):
    runtime = Runtime(store, clock, Limits())
    journal, reader = runtime.journal, runtime.reader
    await journal.claim(sorted(ALL_PARTITIONS))
    await runtime.start()
    cleanup.push_async_callback(runtime.close)
    rng, model = random.Random(seed), {}

    def any_key():
        return int_key(rng.randrange(2000))

    for turn in range(8):
        effects = journal.effects(0)
        if turn == 4 + seed:
            effects.clear(SPACE)
            model.clear()
        count = 900 if turn == 0 else rng.choice([3, 300, 900])
        changes = {any_key(): rng.choice([None, b"", rng.randbytes(4)]) for _ in range(count)}
        effects.spaces[SPACE] = dict(changes)
        model |= changes
        await journal.flush()
        if turn % 3 == 0:
            await journal.tail.checkpoint()
        assert store.keys_in(SPACE) > 0

        for start, end in [(b"", None), (any_key(), None), sorted([any_key(), any_key()])]:
            expected = sorted(
                (key, value)
                for key, value in model.items()
                if value is not None and start <= key and (end is None or key < end)
            )
            scanned = [page async for page in reader.scan(SPACE, start, end)]
            assert [row for page in scanned for row in page.items()] == expected
            size = rng.choice([7, 256])
            pages = [page async for page in reader.pages(SPACE, start, end, size)]
            assert [row for page in pages for row in page.items()] == expected
            assert all(0 < len(page) <= size for page in pages)
