import asyncio
import random
from collections import Counter

import pytest

from rankwire.protocol import Around, PlayerRecords, Rank, Seed, Top
from rankwire.server import ConfigError, versioned
from rankwire.server.boards import Record, Rules, rank_records
from rankwire.server.contests._seating import fnv1a
from tests.support import API_KEY, refused, standings, token


def test_fnv1a_has_its_published_values():
    assert [fnv1a(text) for text in (b"", b"a", b"foobar")] == [0x811C9DC5, 0xE40C292C, 0xBF9CF968]


@pytest.mark.parametrize("ranks", ["ordinal", "competition", "dense"])
@pytest.mark.parametrize("seed", range(3))
async def test_seats_and_ranks_agree_with_a_naive_model(start, seed, ranks):
    board = {"operator": "set", "ranks": ranks, "buckets": {"size": 4, "assign": "skill"}}
    rng, engine = random.Random(seed), await start(board)
    bands, seats, scores = [], {}, {}

    def ranking(players):
        records = [Record(p, scores[p]) for p in players]
        return [(e.rank, e.player, e.score) for e in rank_records(Rules(ranks=ranks), records)]

    for step in range(250):
        player = f"p{rng.randrange(40)}"
        if rng.random() < 0.25:
            assert (await engine.record_delete("b", player)).removed == (player in seats)
            seats.pop(player, None), scores.pop(player, None)
            continue
        skill, scores[player] = rng.choice([-101, -100, -0.5, 0, 99.9, 100]), rng.randrange(4)
        if player not in seats:
            sizes = Counter(seats.values())
            rooms = [n for n, band in enumerate(bands, 1) if band == skill // 100 and sizes[n] < 4]
            bands += [] if rooms else [skill // 100]
            seats[player] = rooms[fnv1a(player.encode()) % len(rooms)] if rooms else len(bands)
        answer = await engine.submit("b", scores[player], player, skill=skill)
        if step % 25 == 0:
            engine = await start(board)
        mates = ranking(p for p in seats if seats[p] == seats[player])
        own, overall = (
            {p: rank for rank, p, _ in rows}[player] for rows in (mates, ranking(seats))
        )
        assert (answer.bucket, answer.rank, answer.total) == (seats[player], own, len(mates))
        assert (
            answer.global_rank
            == (await engine.rank("b", player, within="global")).entry.rank
            == overall
        )
        assert (await engine.rank("b", player)).entry.rank == own
        assert standings(await engine.around("b", player)) == mates
        assert standings(await engine.top("b", within="bucket", player=player)) == mates
        assert standings(await engine.top("b", 100)) == ranking(seats)


async def test_a_seat_is_for_one_season_and_for_the_unscoped_list(start):
    board = {
        "buckets": {"size": 1, "assign": "cohort"},
        "season": {"manual": True},
        "all_time": True,
    }
    engine = await start(board)
    with refused("bad_request", "give `cohort`"):
        await engine.submit("b", 1, "ada")
    assert (await engine.top("b", season="")).total == 0
    for player in ("ada", "bob"):
        await engine.submit("b", 1, player, cohort="x", scopes=["", "DE"])
    assert (await engine.submit("b", 2, "bob")).bucket == 2
    assert [(await engine.rank("b", "ada", *at)).total for at in [(), ("",), (None, "DE")]] == [
        1,
        2,
        2,
    ]
    with refused("bad_request", "no buckets"):
        await engine.rank("b", "ada", scope="DE", within="bucket")
    await engine.season_roll("b", "s1")
    assert ((nobody := await engine.rank("b", "bob")).entry, nobody.total, nobody.bucket) == (
        None,
        0,
        None,
    )
    assert (await engine.submit("b", 1, "bob", cohort="y")).bucket == 1


async def test_seeding_makes_even_buckets(start):
    engine = await start({"buckets": {"size": 100}})
    view = engine.watch(Rank("b", 100))
    await anext(view)
    assert (await engine.bucket_seed("b", list(range(101)))).buckets == [51, 50]
    assert (await anext(view)).bucket == 2
    engine = await start({"buckets": {"size": 100}})
    again = await engine.bucket_seed("b", [0, "0", "new"])
    assert (again.buckets, again.skipped) == ([1], 2)
    answers = await asyncio.gather(*(engine.submit("b", 1, player) for player in range(101)))
    assert [answer.bucket for answer in answers] == [1] * 51 + [2] * 50


async def test_seeding_keeps_bands_apart_and_is_all_or_nothing(start):
    engine = await start(
        {"buckets": {"size": 2, "assign": "skill", "skill_width": 0.1}}, limits={"seed_max": 4}
    )
    with refused("bad_request", "give `skill`"):
        await engine.bucket_seed("b", [Seed("a", 0.3), "b"])
    with refused("too_large"):
        await engine.bucket_seed("b", list("abcde"))
    seeds = [Seed("a", 0.3), Seed("b", 0.29), Seed("c", 0.39)]
    assert (await engine.bucket_seed("b", seeds)).buckets == [2, 1]


async def test_a_hook_chooses_among_the_buckets_with_room(start):
    @versioned(1)
    def emptiest(newcomer, buckets):
        if newcomer.player == "cheat":
            return 3
        return None if newcomer.player == "any" else min(buckets, key=lambda each: each.seated)

    board = {"buckets": {"size": 3, "choose": "emptiest"}}
    engine = await start(board, hooks={"emptiest": emptiest})
    for players in (["a", "b"], ["c"], ["d", "e", "f"]):
        await engine.bucket_seed("b", players)
    assert (await engine.submit("b", 1, "x")).bucket == 2
    with refused("internal", "emptiest"):
        await engine.submit("b", 1, "cheat")
    assert (await engine.submit("b", 1, "any")).bucket == 1 + fnv1a(b"any") % 2
    engine = await start(board, hooks={"emptiest": versioned(2)(emptiest)})
    assert [(await engine.submit("b", 2, player)).bucket for player in ("y", "x")] == [4, 2]
    with pytest.raises(ConfigError, match=r"buckets.choose: .* needs a version"):
        await start(board, hooks={"emptiest": lambda *_: None})


async def test_those_who_scored_before_there_were_buckets_stay_together(start):
    engine = await start()
    await asyncio.gather(*(engine.submit("b", n, n) for n in range(5)))
    engine = await start({"buckets": {"size": 2}})
    old, new = await engine.submit("b", 9, 0), await engine.submit("b", 9, "new")
    assert [(each.bucket, each.total) for each in (old, new)] == [(0, 5), (1, 1)]


async def test_a_player_cannot_pick_a_bucket_and_watches_their_own(host):
    hosted = await host({"submit": "player", "buckets": {"size": 1}})
    ada, bob = [await hosted.client(token(name)) for name in ("ada", "bob")]
    views = [player.watch(Top("b", within="bucket")) for player in (ada, bob)]
    for view in views:
        await anext(view)
    for player, view, name in zip((ada, bob), views, ("ada", "bob"), strict=True):
        await player.submit("b", 1)
        assert standings(await anext(view)) == [(1, name, 1)]
    for call in (
        ada.submit("b", 1, skill=5),
        ada.submit("b", 1, cohort="x"),
        ada.top("b", within="bucket", player="bob"),
        ada.around("b", "bob"),
        ada.bucket_seed("b", ["ada"]),
    ):
        with refused("forbidden"):
            await call
    assert (await ada.rank("b", "bob", within="global")).entry.rank == 2
    shared = [player.watch(Top("b")) for player in (ada, bob)]
    for view in shared:
        await anext(view)
    assert len(hosted.runtime.views) == 3


async def test_a_player_reads_every_bucket_that_a_spectator_can(host):
    table = {"buckets": {"size": 1}}
    leagues = {"ladder": {"divisions": ["gold", "silver"], "public": True}}
    hosted = await host(boards={"gold": table, "silver": table}, leagues=leagues)
    admin, ada, anyone = [await hosted.client(each) for each in (API_KEY, token("ada"), None)]
    await admin.board_define("d", table | {"public": True})
    for where in ({"board": "d"}, {"league": "ladder"}, {"board": "silver"}):
        for score, player in enumerate(("bob", "cy")):
            await admin.submit(score=score, player=player, **where)
        bucket = Top(within="bucket", player="bob", **where)
        assert standings(await ada.call(bucket)) == [(1, "bob", 0)]
        for read in (bucket, Around(player="bob", **where), PlayerRecords("bob")):
            assert await ada.call(read) == await anyone.call(read)

    view = ada.watch(Top("d", within="bucket", player="bob"))
    await anext(view)
    await admin.board_define("d", {"public": False})
    with refused("forbidden", "only their own bucket"):
        await anext(view)


async def test_a_board_without_buckets_says_so(start):
    engine = await start()
    for call in (engine.submit("b", 1, "ada", skill=1), engine.bucket_seed("b", ["ada"])):
        with refused("bad_request", "no buckets"):
            await call


async def test_deleting_leaves_nothing_stored(start, store):
    engine = await start({"buckets": {"size": 2}})
    await engine.submit("b", 1, "ada", ref="r")
    await engine.record_delete("b", "ada")
    await engine._runtime.journal.tail.checkpoint()
    assert [store.keys_in(kind) for kind in (b"list\0", b"refs", b"seats")] == [1, 0, 1]
    await engine.board_delete("b")
    assert (await engine.top("b")).total == 0
    await engine.close()
    assert store.keys_in(b"seats") == 0
