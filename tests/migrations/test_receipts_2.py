"""The receipts of 0.1.0's keyed writes move to their logs."""

import pytest

from rankwire.server.migrations import _receipts_2
from rankwire.server.store import StoreError, read_backup
from tests.release.frozen import STORED, Frozen, rows_of, serving
from tests.release.test_stored import replay
from tests.support.receipts import small_segments
from tests.support.stores import contents

OLD = Frozen(STORED / "0.1.0")
TOML = OLD.config.read_text("utf-8")


@pytest.fixture(autouse=True)
async def restored(store, tmp_path):
    await store.load(read_backup(OLD.unpack("rankwire.backup", tmp_path)))


async def receipts_in(store):
    """Count the receipts that still have a row of their own, and the frames."""
    spaces = rows_of(await contents(store.dump()))
    spaces = {space: rows for space, rows in spaces.items() if space.startswith(b"receipts")}
    own_rows = sum(len(key) == 16 for rows in spaces.values() for key in rows)
    return own_rows, sum(len(rows) for space, rows in spaces.items() if space.endswith(b"frames"))


@pytest.mark.parametrize("fault", ["lost", "landed"])
async def test_the_move_goes_on_after_any_failed_commit(store, monkeypatch, fault):
    monkeypatch.setattr(_receipts_2, "_ROWS_A_COMMIT", 8)
    recording, failures, commit_format = OLD.recording(), 0, store.commit_format

    async def without_faults(*step):
        store.faults = []
        await commit_format(*step)

    monkeypatch.setattr(store, "commit_format", without_faults)
    with small_segments():
        while await store.data_format() == 1:
            store.faults = [None] * (1 + failures % 12) + [fault] * 2  # the probe fails too
            try:
                async with serving(TOML, store, recording["now"]):
                    pass
            except StoreError:
                failures += 1
        async with serving(TOML, store, recording["now"]) as served:
            await replay(served, recording["writes"])
            await replay(served, recording["reads"])  # so no write has counted twice
    assert failures > 5
    own_rows, frames = await receipts_in(store)
    assert own_rows == 0 < frames


async def test_expired_receipts_are_dropped(store):
    assert (await receipts_in(store))[0] > 0
    async with serving(TOML, store, "2027-03-01T00:00Z"):
        pass
    assert await receipts_in(store) == (0, 0)
