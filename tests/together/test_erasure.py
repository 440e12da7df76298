"""An erasure finds players whom other features have moved or left behind."""

import pytest

from tests.support import standings

BUCKETS = {"buckets": {"size": 2}}


@pytest.mark.parametrize("later", [{}, BUCKETS | {"season": {"manual": True}}])
async def test_a_seat_on_a_list_that_has_lost_its_buckets_takes_nobody_along(
    start, store, caplog, later
):
    engine = await start(BUCKETS)
    for score, player in enumerate(["cy", "bo", "ada"]):
        await engine.submit("b", score, player)

    engine = await start(later)
    await engine.top("b", season="")
    await engine.player_erase("cy")
    assert standings(await engine.top("b", season="")) == [(1, "ada", 2), (2, "bo", 1)]
    assert store.keys_in(b"seats") == 4  # theirs, and two buckets
    assert not caplog.records  # a step that fails is only tried again
