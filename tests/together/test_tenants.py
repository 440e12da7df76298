"""Tenants stay separate when they use the same names, even if the config does not list them."""

from datetime import timedelta

import pytest
from msgspec import json, to_builtins

from rankwire.protocol import parse
from tests.support import token, until
from tests.support.world import CONFIG, live_in

READS = [
    *({"op": op} for op in ("boards", "tournament.list", "bracket.list", "player.bans")),
    *({"op": op, "player": "ada"} for op in ("player.records", "player.submissions", "audit.list")),
    *({"op": "top", "board": board} for board in ("b", "made", "skill", "gold", "silver")),
    {"op": "events.list"},
    {"op": "history", "board": "weekly"},
    {"op": "history", "tournament": "cup"},
    {"op": "rank", "board": "weekly", "season": "s1", "player": "ada"},
    {"op": "league.me", "league": "ladder", "player": "ada"},
    {"op": "metric.top", "metric": "xp"},
    {"op": "metric.get_rollup", "metric": "xp"},
    {"op": "rating.history", "pool": "p", "player": "ada"},
    {"op": "rating.pending", "pool": "p"},
    {"op": "bracket.get", "bracket": "table"},
]


async def all_of(tenant):
    await tenant.events_list()  # which waits for the jobs that are due
    return [to_builtins(await tenant.call(parse(read))) for read in READS]


@pytest.mark.parametrize(("kept", "wrecked"), [("eu", "eu2"), ("eu2", "eu")])
async def test_what_is_done_to_one_leaves_its_twin_as_it_was(start, kept, wrecked):
    engine = await start(**CONFIG)
    for name in (kept, wrecked):
        await live_in(engine.tenant(name), {"ada": f"Ada of {name}.", "bo": "Bo", "cy": "Cy"})
    before = await all_of(engine.tenant(kept))
    assert f"Ada of {wrecked}.".encode() not in json.encode(before)

    other = engine.tenant(wrecked)
    await other.player_ban("bo")
    await other.player_rename("cy", "Renamed")
    await other.player_erase("ada")
    await other.league_roll("ladder", "s2")
    await other.metric_delete("xp")
    for board in ("b", "made", "weekly", "skill"):
        await other.board_delete(board)
    assert await all_of(engine.tenant(kept)) == before
    assert await all_of((await start(**CONFIG)).tenant(kept)) == before


async def test_one_that_came_with_a_token_has_its_timers_after_a_restart(host, clock, receiver):
    open_to_all = {"submit": "player"}
    config = {
        "boards": {"b": open_to_all | {"season": {"every": "1h"}}, "only": open_to_all},
        "leagues": {"ladder": {"divisions": ["only"], "cron": "@hourly"}},
        "tournaments": {"cup": {"board": "b", "cron": "@hourly", "join_required": False}},
        "webhooks": [receiver.settings(tenant="new")],
    }
    server = await host(**config)
    for tenant in ("new", "newer"):
        wire = await server.wire(token(f"of {tenant}", tenant=tenant))
        for target in ({"board": "b"}, {"league": "ladder"}, {"tournament": "cup"}):
            await wire.ok("submit", score=1, key="the same", **target)

    await host(**config)
    clock.advance(timedelta(hours=1))
    await until(lambda: len(receiver.events) >= 4)
    kinds = ["league.rolled", "season.closed", "season.closed", "tournament.closed"]
    assert sorted(event["type"] for event in receiver.events) == kinds
    entries = [each for event in receiver.events for each in event["data"].get("entries", ())]
    assert [entry["player"] for entry in entries] == ["of new"] * 3
