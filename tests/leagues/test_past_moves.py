"""`league.moves`."""

import asyncio

from tests.support import refused

LEAGUE = {"divisions": ["gold", "silver"], "promote": 1200, "relegate": 2, "public": True}


async def test_a_spectator_reads_the_moves_of_any_closed_season(host):
    server = await host(boards={"gold": {}, "silver": {}}, leagues={"l": LEAGUE})
    admin, spectator = await server.client(), await server.client(None)
    await asyncio.gather(*(admin.submit(score=-n, player=n, league="l") for n in range(1300)))
    with refused("not_found", "league.preview"):
        await spectator.league_moves("l", "s1")
    rolled = await admin.league_roll("l", "s1")
    await admin.league_roll("l", "s2")

    first = await spectator.league_moves("l", "s1")
    rest = await spectator.league_moves("l", "s1", cursor=first.next)
    assert (first.moves, first.next_season, rest.next) == (rolled.moves, "s2", None)
    assert [move.player for move in first.moves + rest.moves] == [str(n) for n in range(1200)]

    await admin.league_remove("l", 1100)
    await admin.player_ban(5)
    some = await spectator.league_moves("l", "s1", [1250, 1100, 5, 3, "stranger"])
    assert [(m.player, m.from_, m.to) for m in some.moves] == [
        ("3", "silver", "gold"),
        ("1100", "silver", "gold"),
    ]
