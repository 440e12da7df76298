"""What `rankwire demo` shows, and that it goes on whatever an admin does."""

import asyncio

from rankwire.cli._demo import _brackets
from rankwire.cli._demo._games import Games, new_players
from rankwire.cli._demo._settings import settings
from tests.support import until


async def test_there_is_something_of_everything_from_the_start(site):
    async with site.start(command="demo").client(None) as spectator, site.client() as admin:
        assert site.server.stdout.readline().split() == ["open", f"{site.url}/"]
        assert "/console#/?link=" in site.server.stdout.readline()
        for board in (await spectator.boards()).boards:
            listed = await spectator.top(board.board)
            past = (await spectator.history(board.board)).seasons
            assert listed.total or past or board.board == "skill", board.board
        assert len((await spectator.history("sprint")).seasons) >= 4
        assert len((await spectator.history("gold")).seasons) >= 2
        assert (await spectator.history(tournament="blitz")).seasons[0].total
        assert (await spectator.metric_top("xp", "weekly")).total
        brackets = (await spectator.bracket_list()).brackets
        assert {each.format for each in brackets} == {"single", "double", "swiss", "round_robin"}
        assert ("running", 1) in {(each.phase, each.disputed_matches) for each in brackets}
        assert (await admin.player_submissions("keen-otter")).submissions[0].ref

        async def has_ratings_and_a_stuck_delivery():
            [webhook] = (await admin.webhook_list()).webhooks
            return webhook.delivered and webhook.retrying and (await admin.top("skill")).total

        await until(has_ratings_and_a_stuck_delivery)


async def test_games_go_on_after_a_ban_an_erasure_and_a_reset(start, capsys):
    config = settings("game-key-0123456789", "admin-key-0123456789", "http://127.0.0.1/")
    del config["webhooks"]
    engine = await start(**config)
    games = Games(engine)
    await games.fill_divisions()
    banned, erased = games.players[:2]
    await engine.player_ban(banned.id)
    await engine.player_erase(gone := erased.id)
    await engine.board_delete("arcade")
    for player in 4 * [banned, erased]:
        await games.play(player)
    assert [entry.player for entry in (await engine.top("arcade")).entries] == [erased.id]
    assert erased.id != gone
    assert capsys.readouterr().err == ""


async def test_brackets_are_played_ruled_on_and_followed_by_others(
    start, clock, monkeypatch, capsys
):
    clock.set(0)  # so every dispute has waited long enough
    for wait in ("_MOVE_S", "_BREAK_S"):
        monkeypatch.setattr(_brackets, wait, 0)
    engine, players = await start(), new_players()
    runners = [
        _brackets.BracketRunner(engine, engine, players, series) for series in _brackets.SERIES
    ]
    for runner in runners:
        await runner.open_under_way()
    await engine.bracket_cancel("cup-1")
    await engine.bracket_create("cup-2", entrants=["someone", "else"])
    await engine.player_ban((await engine.bracket_get("open-1")).standings[0].player)

    async def have_settled():
        for name in ("cup-3", "masters-2", "open-2", "group-1", "group-2"):
            listed = (await engine.bracket_list(prefix=name, limit=1)).brackets
            if [each.phase for each in listed] != ["settled"]:
                return False
        return True

    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(runner.run()) for runner in runners]
        await until(have_settled, timeout=50)
        for task in running:
            task.cancel()
    assert capsys.readouterr().err == ""
