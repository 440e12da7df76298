"""What a moderator needs before a change: hidden records, previews, and versions of settings."""

import random

import pytest

from rankwire.protocol import ListChange
from tests.support import refused, token


@pytest.mark.parametrize("ranks", ["ordinal", "competition", "dense"])
async def test_a_banned_players_entry_is_the_one_that_an_unban_gives_back(start, ranks):
    engine, rng = await start({"ranks": ranks}), random.Random(1)
    for player in range(12):
        await engine.submit("b", rng.randrange(7), player, f"Player {player}")
    for player in range(12):
        before = (await engine.rank("b", player, banned=True)).entry
        await engine.player_ban(player)
        assert (await engine.rank("b", player)).entry is None
        assert (await engine.player_records(player)).records == []
        [record] = (await engine.player_records(player, banned=True)).records
        assert (record.entry, record.banned) == (before, True)
        await engine.player_unban(player)


async def test_only_a_server_sees_through_a_ban(host):
    server = await host({"public": True})
    for client in (await server.client(None), await server.client(token("ada"))):
        with refused("forbidden", "leave out `banned`"):
            await client.rank("b", "ada", banned=True)
        with refused("forbidden", "leave out `banned`"):
            await client.player_records("ada", banned=True)
        assert (await client.boards()).boards[0].version is None


@pytest.mark.parametrize("score", [None, 20, 9500])
@pytest.mark.parametrize("only", [False, True])
async def test_a_preview_names_what_the_correction_then_changes(start, score, only):
    engine = await start({"season": {"manual": True}, "all_time": True})
    await engine.submit("b", 50, "ada")
    await engine.season_roll("b", "s1")
    await engine.submit("b", 9000, "ada", scopes=["", "DE"])

    async def scores():
        records = (await engine.player_records("ada")).records
        return {(each.season, each.scope): each.entry.score for each in records}

    before = await scores()
    preview = await engine.record_preview("b", "ada", score, only=only)
    assert await scores() == before
    if score is None:
        await engine.record_delete("b", "ada", only=only)
    else:
        await engine.record_set("b", score, "ada", only=only)
    after = await scores()
    changed = [key for key in before if before[key] != after.get(key)]
    assert set(preview.changes) == {ListChange(*k, before[k], after.get(k)) for k in changed}
    assert len(changed) == (1 if only else 4)
    assert (await engine.record_preview("b", "nobody")).changes == []


async def test_an_edit_from_an_outdated_version_is_refused(start):
    engine = await start()
    opened = await engine.board_define("made", {"public": True, "season": {"every": "1d"}})
    engine = await start()
    private = await engine.board_define("made", {"public": False}, version=opened.version)
    with refused("conflict", "have changed"):
        await engine.board_define("made", {"public": True, "title": "T"}, version=opened.version)
    assert (await engine.boards("made")).boards == [private]

    await engine.board_delete("made")
    with refused("conflict", "have changed"):
        await engine.board_define("made", {"title": "T"}, version=private.version)
