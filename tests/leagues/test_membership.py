"""Each request reaches the right division, and a league's settings are checked."""

import pytest

from rankwire.protocol import Export, Import, ImportRow, LeagueMe, PreviewLeague, Top
from rankwire.server import ConfigError
from tests.leagues.test_rolls import NAMES, WEEK, ladder
from tests.players.test_privacy import held
from tests.support import refused, standings, token, turns


async def test_board_ops_go_to_the_players_division(start):
    engine = await start(**ladder({"all_time": True, "names": NAMES}))
    me = await engine.league_me("ladder", "ada")
    assert (me.division, me.rank, me.zone, me.last_result) == ("bronze", None, "stay", None)
    with refused("conflict", "'ada' is in bronze, not gold"):
        await engine.submit("gold", 1, "ada")
    await engine.league_assign("ladder", "bob", "gold")
    await engine.submit(score=5, player="ada", league="ladder")
    await engine.increment(delta=7, player="bob", league="ladder")
    await engine.submit("bronze", 3, "cy")
    assert standings(await engine.top(league="ladder", player="bob")) == [(1, "bob", 7)]
    assert (await engine.rank(league="ladder", player="cy", within="bucket")).entry.rank == 2
    assert (await engine.subset(players=["ada", "bob"], league="ladder", player="cy")).entries[
        0
    ].player == "ada"
    await engine.league_roll("ladder", "s1")
    assert (await engine.around(league="ladder", player="ada", season="s1")).total == 2
    assert (await engine.top("bronze", season="")).total == 2
    with refused("closed"):
        await engine.submit("bronze", 1, "cy", season="s1")
    for call, code, complaint in [
        (engine.top(league="ladder"), "bad_request", "give `player`"),
        (engine.submit("gold", 1, "cy", season=""), "bad_request", "scores for its season"),
        (engine.top("ladder"), "not_found", "it is a league, so give it as `league`"),
        (engine.top(), "bad_request", "needs the field `board`"),
        (engine.top(league="ladder", tournament="cup"), "bad_request", "not both"),
        (engine.top(league="lader", player="ada"), "not_found", "did you mean 'ladder'"),
        (engine.league_assign("ladder", "ada", "golden"), "not_found", "did you mean 'gold'"),
        (engine.league_roll("ladder", "s7"), "conflict", "the current season is s2"),
        (engine.season_roll("gold", "s2"), "bad_request", "league.roll"),
        (engine.board_delete("gold"), "bad_request", "in the league ladder"),
    ]:
        with refused(code, complaint):
            await call


async def test_a_correction_takes_the_score_along_or_changes_nothing(start):
    tables = ladder()
    tables["boards"] |= {"gold": {"buckets": {"size": 2, "assign": "skill"}}}
    engine = await start(**tables)
    await engine.submit(score=5, player="ada", name="Ada", league="ladder")
    with refused("bad_request", "give `skill`"):
        await engine.league_assign("ladder", "ada", "gold")
    assert (await engine.league_me("ladder", "ada")).division == "bronze"
    me = await engine.league_assign("ladder", "ada", "gold", skill=1500)
    assert (me.division, me.bucket, me.entry.score, me.entry.name) == ("gold", 1, 5, "Ada")
    assert (await engine.top("bronze")).total == 0
    with refused("conflict"):
        await engine.bucket_seed("gold", [{"player": "stranger", "skill": 1}])
    assert (await engine.league_assign("ladder", "bob", "gold", skill=1501)).bucket == 1
    assert (await engine.submit(score=1, player="bob", league="ladder")).rank == 2


async def test_players_watch_their_zone_and_follow_their_division(host):
    hosted = await host(**ladder({"submit": "player"}, public=True))
    server, ada, bob = [await hosted.client(*t) for t in ((), (token("ada"),), (token("bob"),))]
    spectator = await hosted.client(None)
    await ada.submit(score=5, league="ladder")
    me, top = ada.watch(LeagueMe("ladder")), bob.watch(Top(league="ladder"))
    preview = spectator.watch(PreviewLeague("ladder"))
    assert ((await anext(me)).zone, (await anext(preview)).moves[0].player) == ("promotion", "ada")
    await anext(top)
    await bob.submit(score=9, league="ladder")
    assert ((await anext(me)).zone, (await anext(preview)).moves[0].player) == ("stay", "bob")
    await anext(top)
    await server.league_roll("ladder", "s1")
    assert (await anext(me)).last_result.rank == 2
    assert (await anext(top)).season == "s2"
    await ada.submit(score=1, league="ladder")
    await bob.submit(score=2, league="ladder")
    assert standings(await anext(top)) == [(1, "bob", 2)]
    for call in (
        ada.league_me("ladder", "bob"),
        ada.league_assign("ladder", "ada", "gold"),
        ada.league_roll("ladder", "s2"),
        spectator.league_me("ladder", "ada"),
    ):
        with refused("forbidden"):
            await call
    [info] = (await spectator.league_list()).leagues
    assert [(each.promote, each.relegate) for each in info.divisions] == [(0, 1), (1, 1), (1, 0)]


async def test_a_divisions_rewards_come_before_the_leagues(start):
    tables = ladder(rewards=[{"ranks": [1, 2], "payload": "any"}])
    tables["boards"] |= {"gold": {"rewards": [{"ranks": [1, 1], "payload": "crown"}]}}
    engine = await start(**tables)
    for player, division in enumerate(["gold", "gold", "bronze", "bronze"]):
        await engine.league_assign("ladder", player, division)
        if player < 3:
            await engine.submit(division, 9 - player, player)
    await engine.league_roll("ladder", "s1")
    pages = [e.data for e in (await engine.events_list()).events if e.type == "rewards.granted"]
    paid = [
        (p["league"], p["board"], g["player"], g["payload"]) for p in pages for g in p["grants"]
    ]
    assert paid == [
        ("ladder", "gold", "0", "crown"),
        ("ladder", "gold", "1", "any"),
        ("ladder", "bronze", "2", "any"),
    ]


async def test_divisions_and_the_schedule_can_change(start, clock):
    engine = await start(**ladder())
    await engine.league_assign("ladder", "ada", "silver")
    await engine.submit("bronze", 1, "bob")
    await engine.close()
    engine = await start(**ladder(divisions=["gold", "bronze"], cron="0 0 * * 1"))
    await turns()
    ada, bob = [await engine.league_me("ladder", player) for player in ("ada", "bob")]
    assert (ada.division, bob.division, bob.last_result.season) == ("bronze", "gold", "s1")


async def test_seasons_cannot_pass_into_or_out_of_a_league(start):
    own = {"boards": {"*": {"season": {"manual": True}}}}
    engine = await start(**own)
    await engine.submit("gold", 1, "ada")
    await engine.close()
    with pytest.raises(ConfigError, match=r"'gold' .* seasons stored of its own"):
        await start(**ladder())


async def test_retention_deletes_a_leagues_old_seasons(start, clock, store):
    engine = await start(**ladder({"buckets": {"size": 5}}, delete_after="1d"))
    await engine.submit(score=1, player="ada", league="ladder")
    await engine.league_roll("ladder", "s1")
    await engine.history("gold")
    clock.advance(WEEK)
    assert (await engine.history("bronze")).seasons == []
    assert (await engine.league_me("ladder", "ada")).division == "silver"
    await engine.close()
    kinds = (b"list", b"seats", b"moves", b"history", b"members", b"rolled")
    assert [store.keys_in(kind) for kind in kinds] == [0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("tables", "complaint"),
    [
        (ladder(divisions=[]), "1 to 64 different boards"),
        (ladder(divisions=["a", "a"]), "different boards"),
        (ladder() | {"boards": {"gold": {}}}, "there is no board 'silver'"),
        (ladder({"season": {"manual": True}}), "has a `season`"),
        (ladder(promote=[1, 2]), "one for each of the 3"),
        (ladder(promote=-1), "promote must be at least 0"),
        (ladder(relegate={"iron": 1}), "'iron' is not among"),
        (ladder(relegate={"gold": "1"}), "relegate.gold must be a whole number"),
        (ladder(cron="often"), "leagues.ladder.cron"),
        (ladder(timezone="UTC"), "leagues.ladder.timezone"),
        (
            ladder() | {"leagues": {"a": {"divisions": ["x"]}, "b": {"divisions": ["x"]}}},
            "one league",
        ),
    ],
)
async def test_senseless_settings_are_refused_by_name(start, tables, complaint):
    with pytest.raises(ConfigError, match=complaint):
        await start(**tables)


async def test_a_division_can_leave_only_without_scores_and_can_come_back(start):
    without = ladder(divisions=["gold", "bronze"])
    engine = await start(**ladder())
    await engine.league_assign("ladder", "ada", "silver")
    await engine.submit("silver", 1, "ada")
    with pytest.raises(ConfigError, match=r"'silver' .* has not closed"):
        await start(**without)
    await (await start(**ladder())).league_assign("ladder", "ada", "bronze")
    await (await start(**without)).history("silver")
    await turns()
    moves = (await (await start(**ladder())).league_roll("ladder", "s1")).moves
    assert [(move.from_, move.to) for move in moves] == [("bronze", "silver")]


async def test_a_preview_of_one_division_counts_its_idle_members(start):
    boards = {"top": {"format": "time_ms"}, "low": {}}
    engine = await start(boards=boards, leagues={"l": {"divisions": ["top", "low"]}})
    for player in ("ada", "bo", "cy"):
        await engine.league_assign("l", player, "top")
    await engine.submit(score=1, player="ada", league="l")

    assert (await engine.league_preview("l", division="top")).inactive == 2
    assert (await engine.league_preview("l", division="low")).inactive == 0
    [league] = (await engine.league_list()).leagues
    assert [each.format for each in league.divisions] == ["time_ms", "points"]


async def test_seeding_import_and_export_take_a_league_alone(start):
    tables = ladder()
    by_skill = {"buckets": {"size": 2, "assign": "skill"}}
    tables["boards"] |= {"gold": {"buckets": {"size": 2}}, "bronze": by_skill}
    engine = await start(**tables)
    await engine.league_assign("ladder", "ada", "gold")
    await engine.league_assign("ladder", "bob", "silver")
    with refused("bad_request", "give `skill`"):
        await engine.bucket_seed(players=["ada", "cy"], league="ladder")
    players = ["ada", "bob", {"player": "cy", "skill": 1}, {"player": "di", "skill": 2}]
    seeded = await engine.bucket_seed(players=players, league="ladder")
    assert (seeded.buckets, seeded.skipped) == ([1, 2], 1)

    rows = [ImportRow(player, 5) for player in ("ada", "bob", "cy", "unseated")]
    for _ in range(2):
        imported = await engine.call(Import(source="file", rows=rows, league="ladder"))
        assert (imported.done, imported.refused) == (4, 1)
    for division, player in zip(NAMES, ("ada", "bob", "cy"), strict=True):
        assert standings(await engine.top(division)) == [(1, player, 5)]
        [row] = (await engine.call(Export(league="ladder", player=player))).rows
        assert (row.player, row.submits) == (player, 1)
    for request, complaint in [
        (Export(league="ladder"), "give `player`"),
        (Import(league="ladder"), "`source`"),
        (Import(source="file"), "`board`"),
    ]:
        with refused("bad_request", complaint):
            await engine.call(request)


@pytest.mark.parametrize("scores_again", [False, True])
async def test_a_removed_member_is_in_no_table_and_no_later_roll(start, scores_again):
    tables = ladder({"buckets": {"size": 5}})
    engine = await start(**tables)
    await engine.submit(score=5, player="ada", league="ladder")
    await engine.league_roll("ladder", "s1")
    for _ in range(scores_again):
        await engine.submit(score=7, player="ada", league="ladder", key="old")
    live = engine.watch(LeagueMe("ladder", "ada"))
    assert (await anext(live)).division == "silver"
    assert (await engine.league_remove("ladder", "ada", reason="left the school")).removed
    assert (await anext(live)).division == "bronze"

    engine = await start(**tables)
    for _ in range(scores_again):
        await engine.submit(score=7, player="ada", league="ladder", key="old")
    assert not (await engine.league_remove("ladder", "ada")).removed
    assert (await engine.top("silver")).total == 0
    assert (await engine.league_preview("ladder", division="silver")).inactive == 0
    assert (await engine.league_roll("ladder", "s2")).moves == []
    assert (await engine.league_me("ladder", "ada")).last_result is None
    assert standings(await engine.top("bronze", season="s1")) == [(1, "ada", 5)]
    await engine.submit("bronze", 1, "ada")


@pytest.mark.parametrize("then", ["nothing", "roll", "rejoin"])
async def test_a_removed_member_can_be_exported_and_erased(start, store, then):
    engine = await start(**ladder())
    await engine.submit(score=5, player="leaver", league="ladder")
    await engine.league_roll("ladder", "s1")
    await engine.league_remove("ladder", "leaver")
    if then == "roll":
        await engine.league_roll("ladder", "s2")
    elif then == "rejoin":
        await engine.league_assign("ladder", "leaver", "gold")
    data = (await engine.player_export("leaver")).data
    assert data["moves"] == [{"league": "ladder", "from": "bronze", "to": "silver"}]
    assert ("leagues" in data) == (then == "rejoin")
    await engine.player_erase("leaver")
    assert (await engine.league_roll("ladder", "s1")).moves == []
    assert b"leaver" not in held(store)
