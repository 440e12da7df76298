"""The ratings of one commit travel to the board together."""

import asyncio
from contextlib import suppress

import pytest

from rankwire.protocol import RankwireError
from tests.support import refused, standings

POOLS = {"p": {"board": "skill"}}


def play(engine, matches, players):
    teams = ([[n % players], [(7 * n + 1) % players]] for n in matches)
    rated = map(engine.rating_match, "p" * len(matches), matches, teams, [[1, 2]] * len(matches))
    return asyncio.gather(*rated)


async def shown(engine):
    await engine.events_list()  # which waits for the jobs that are due
    return {entry.player: entry.score for entry in (await engine.top("skill", 1000)).entries}


async def rated(engine, players):
    found = [await engine.rating_get("p", player) for player in range(players)]
    return {each.player: each.rating for each in found if each.games}


async def test_the_board_shows_the_last_of_many_ratings(start):
    engine = await start(ratings=POOLS)
    await play(engine, range(1500), 600)
    assert len(scores := await shown(engine)) == 600
    assert scores == await rated(engine, 600)


async def test_matches_are_refused_while_the_board_is_far_behind(start, store):
    engine = await start(ratings=POOLS, limits={"mailbox": 8})
    store.slow_space = b"skill"
    store.may_read.clear()
    for match in range(8):
        await play(engine, [match], 4)
    with refused("overloaded", "the board skill is far behind"):
        await play(engine, [8], 4)
    store.may_read.set()
    await shown(engine)
    await play(engine, [8], 4)
    assert await shown(engine) == await rated(engine, 4)


@pytest.mark.parametrize("fault", ["refused", "lost", "landed"])
@pytest.mark.parametrize("commits", range(4))
async def test_the_board_shows_only_what_was_committed(start, store, commits, fault):
    engine = await start(ratings=POOLS)
    await play(engine, range(1), 2)
    await shown(engine)
    store.faults = [None] * commits + [fault]
    with suppress(RankwireError):
        await play(engine, range(1, 300), 600)
    while store.faults:
        with suppress(RankwireError):
            await engine.rating_match("p", f"m{len(store.faults)}", [[2], [3]], [1, 2])

    await engine.rating_match("p", "last", [[0], [1]], [1, 2])
    await engine._runtime.host.outbox.flush("default", "set scores")
    assert await shown(engine) == await rated(engine, 600)


async def test_a_banned_players_rating_waits_out_of_sight(start):
    engine = await start(ratings=POOLS)
    await engine.player_ban("ada")
    await engine.rating_match("p", "m", [["ada"], ["bo"]], [1, 2])
    assert await shown(engine) == {"bo": 1484}
    await engine.player_unban("ada")
    assert standings(await engine.top("skill")) == [(1, "ada", 1516), (2, "bo", 1484)]


async def test_an_erasure_leaves_the_other_ratings_of_a_message(start, store):
    engine = await start(ratings=POOLS)
    await engine.rating_match("p", "m", [["ada"], ["bo"]], [1, 2])
    await engine.player_erase("ada")
    assert await shown(engine) == {"bo": 1484}
    with refused("erased"):
        await engine.rating_match("p", "n", [["ada"], ["bo"]], [1, 2])
    await engine._runtime.journal.tail.checkpoint()
    assert store.keys_in(b"outbox") == 0
