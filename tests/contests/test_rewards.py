import pytest

from rankwire.protocol import Import, ImportRow, RankwireError
from rankwire.server import ConfigError

MANUAL = {"season": {"manual": True}}


def tier(payload, *ranks, percent=None):
    return {"payload": payload} | ({"ranks": list(ranks)} if ranks else {"top_percent": percent})


async def fill(engine, scores, season=None):
    rows = [ImportRow(player, score) for player, score in enumerate(scores)]
    for at in range(0, len(rows), 256):
        await engine.call(Import("b", "fill", at, rows[at : at + 256], season=season))


async def pages(engine):
    events, after = [], None
    while (page := await engine.events_list(after)).events:
        events, after = events + page.events, page.next
    return [event for event in events if event.type == "rewards.granted"]


async def grants(engine):
    return [grant for page in await pages(engine) for grant in page.data["grants"]]


@pytest.mark.parametrize(
    ("board", "scores", "tiers", "paid"),
    [
        ({}, [9, 8, 7, 6], [tier("a", 1, 1), tier("b", 1, 3)], "abb"),
        ({}, [9, 8, 7, 6], [tier("b", 1, 3), tier("a", 1, 1)], "bbb"),
        ({}, [9, 8, 7, 6], [tier("a", 1, 1), tier("z", 4, 9)], "a--z"),
        ({"ranks": "competition"}, [9, 9, 7, 6], [tier("a", 1, 1), tier("b", 2, 3)], "aab"),
        ({"ranks": "dense"}, [9, 9, 7, 7, 6], [tier("a", 1, 1), tier("b", 2, 2)], "aabb"),
        ({}, range(100, 0, -1), [tier("a", percent=7)], "a" * 7),
        ({}, [9, 8, 7], [tier("a", percent=10)], "a"),
        ({"ranks": "competition"}, [9, 8, 8, 6], [tier("a", percent=50)], "aaa"),
        ({"buckets": {"size": 3}}, range(7, 0, -1), [tier("a", percent=50)], "aa-aa-a"),
    ],
)
async def test_each_player_gets_the_first_tier_that_matches(start, board, scores, tiers, paid):
    engine = await start(MANUAL | board | {"rewards": tiers})
    await fill(engine, scores)
    await engine.submit("b", 99, "scoped", scope="DE")
    await engine.season_roll("b", "s1")
    found = [(int(grant["player"]), grant["payload"]) for grant in await grants(engine)]
    assert found == [(player, payload) for player, payload in enumerate(paid) if payload != "-"]


async def test_pages_are_bounded_in_bytes(start):
    engine = await start(MANUAL | {"rewards": [tier("x" * 16_000, percent=100)]})
    await fill(engine, range(12))
    await engine.season_roll("b", "s1")
    assert [(p.data["page"], len(p.data["grants"])) for p in await pages(engine)] == [
        (1, 5),
        (2, 5),
        (3, 2),
    ]


@pytest.mark.parametrize("board", [{}, {"buckets": {"size": 30}}], ids=str)
async def test_every_winner_is_granted_once_wherever_the_close_is_cut(start, store, board):
    board = MANUAL | board | {"rewards": [tier({"gems": 1}, percent=100)]}
    engine = await start(board)
    await fill(engine, range(1500))
    await engine.season_roll("b", "s1")
    seen, lives = [], 0
    while sum(len(page.data["grants"]) for page in seen) < 1500:
        store.commits_left = 0
        await engine.close()
        store.commits_left, lives = 3, lives + 1
        engine = await start(board)
        now = await pages(engine)
        assert now[: len(seen)] == seen
        assert lives < 30
        seen = now
    store.commits_left = None
    paid = [int(grant["player"]) for grant in await grants(await start(board))]
    assert sorted(paid) == list(range(1500))
    assert lives > 2


async def test_no_record_is_deleted_while_rewards_are_being_granted(start):
    engine = await start(MANUAL | {"rewards": [tier(1, 1, 1000)]})
    await fill(engine, range(2000, 0, -1))
    await engine.season_roll("b", "s1")
    refusals = 0
    for player in range(30):
        try:
            await engine.record_delete("b", player, "s1")
        except RankwireError as error:
            refusals += error.retry
    assert refusals
    assert [grant["rank"] for grant in await grants(engine)] == list(range(1, 1001))
    assert (await engine.record_delete("b", 500, "s1")).removed


async def test_rewards_need_a_close(start):
    with pytest.raises(ConfigError, match="needs a `season`"):
        await start({"rewards": [tier(1, 1, 1)]})
