"""A roll moves the right members, and is seen to move them all at once."""

import asyncio
import csv
import math
import random
import shutil
from collections import defaultdict
from datetime import timedelta
from itertools import count

import httpx
import pytest

from rankwire.protocol import Import, ImportRow
from rankwire.server import Engine
from rankwire.server.store import StoreError
from tests.support import API_KEY, shared_data, turns, until

WEEK = timedelta(weeks=1)
NAMES = ["gold", "silver", "bronze"]


def ladder(board=None, **league):
    league = {"divisions": NAMES, "promote": 1, "relegate": 1} | league
    return {"boards": {"*": board or {}}, "leagues": {"ladder": league}}


async def all_moves(ask, **fields):
    moves, cursor = [], None
    while True:
        page = await ask("ladder", cursor=cursor, **fields)
        moves += [(move.player, move.from_, move.to) for move in page.moves]
        if (cursor := page.next) is None:
            return moves


def model(division_of, scores, bucket_of, league, bucketed):
    moves = []
    for index, name in enumerate(NAMES):
        up = league["promote"][index] if index else 0
        down = league["relegate"][index] if index < 2 else 0
        members = sorted((p for p in division_of if division_of[p] == name), key=int)
        idle = [p for p in members if p not in scores]
        tables = defaultdict(list)
        for player in sorted((p for p in members if p in scores), key=lambda p: -scores[p]):
            tables[bucket_of[player] or 0].append(player)
        if not bucketed:
            tables[0] += idle
        for _, table in sorted(tables.items()):
            share = len(table) / 4 if bucketed else 1
            for position, player in enumerate(table):
                leads = player in scores and scores[player] == scores[table[0]]
                if position < math.ceil(up * share) and player in scores:
                    moves.append((player, name, NAMES[index - 1]))
                elif position >= len(table) - math.floor(down * share + 0.5) and not leads:
                    moves.append((player, name, NAMES[index + 1]))
        if bucketed and league["inactive"] == "relegate" and index < 2:
            moves += [(player, name, NAMES[index + 1]) for player in idle]
    return moves


@pytest.mark.parametrize("seed", range(16))
async def test_previews_zones_and_rolls_agree_with_a_naive_model(start, seed):
    rng, bucketed = random.Random(seed), seed % 2
    league = {key: [rng.randrange(5) for _ in NAMES] for key in ("promote", "relegate")}
    league["inactive"] = rng.choice(["stay", "relegate"])
    board = {"operator": "set", "ranks": "competition"} | (
        {"buckets": {"size": 4}} if bucketed else {}
    )
    engine, division_of = await start(**ladder(board, **league)), {}
    for season in ("s1", "s2", "s3"):
        scores = {}
        for _ in range(rng.randrange(60)):
            player, luck = str(rng.randrange(30)), rng.random()
            if luck < 0.35:
                division_of[player] = rng.choice(NAMES)
                await engine.league_assign("ladder", player, division_of[player])
            elif luck < 0.9:
                division_of.setdefault(player, "bronze")
                scores[player] = rng.randrange(4)
                await engine.submit(score=scores[player], player=player, league="ladder")
            elif luck < 0.97:
                scores.pop(player, None)
                await engine.record_delete(player=player, league="ladder")
            else:
                engine = await start(**ladder(board, **league))
        before = {player: await engine.league_me("ladder", player) for player in division_of}
        assert {player: me.entry.score for player, me in before.items() if me.entry} == scores
        expected = model(
            division_of, scores, {p: me.bucket for p, me in before.items()}, league, bucketed
        )
        assert await all_moves(engine.league_preview, limit=2) == expected
        assert await all_moves(engine.league_roll, expected=season, limit=3) == expected

        moved = {player: to for player, _, to in expected}
        for player, was in before.items():
            now = await engine.league_me("ladder", player)
            step = NAMES.index(now.division) - NAMES.index(division_of[player])
            assert now.division == moved.get(player, division_of[player])
            assert was.zone == now.last_result.zone == ["promotion", "stay", "relegation"][step + 1]
            result = now.last_result
            assert (result.season, result.from_, result.rank) == (season, was.division, was.rank)
        division_of |= moved


async def zones_in_silver(engine, scores):
    """Check that `league.me`, the preview and the roll agree. Return each member's zone."""
    for player, score in enumerate(scores):
        await engine.league_assign("ladder", player, "silver")
        if score is not None:
            await engine.submit(score=score, player=player, league="ladder")
    zones = [(await engine.league_me("ladder", player)).zone for player in range(len(scores))]
    goes_to = {"promotion": "gold", "relegation": "bronze"}
    moves = {(str(n), "silver", goes_to[zone]) for n, zone in enumerate(zones) if zone != "stay"}
    assert set(await all_moves(engine.league_preview)) == moves
    assert set(await all_moves(engine.league_roll, expected="s1")) == moves
    return zones


async def test_the_best_player_is_not_relegated_for_being_alone_in_a_bucket(start):
    engine = await start(**ladder({"buckets": {"size": 30}}, promote=0, relegate=2))
    assert await zones_in_silver(engine, range(31)) == ["relegation"] * 2 + ["stay"] * 29


@pytest.mark.parametrize(
    ("players", "up", "down"),
    [(30, 7, 5), (29, 7, 5), (15, 4, 3), (14, 4, 2), (2, 1, 0), (1, 1, 0)],
)
async def test_the_zones_of_a_bucket_scale_to_how_full_it_is(start, players, up, down):
    engine = await start(**ladder({"buckets": {"size": 30}}, promote=7, relegate=5))
    expected = ["relegation"] * down + ["stay"] * (players - up - down) + ["promotion"] * up
    assert await zones_in_silver(engine, range(players)) == expected


@pytest.mark.parametrize(
    ("ranks", "scores", "safe"),
    [
        ("ordinal", [5], 1),
        ("ordinal", [5, 5, 4], 1),
        ("competition", [5, 5, 4], 2),
        ("dense", [5, 5, 4], 2),
        ("ordinal", [5, None], 1),
        ("ordinal", [None, None], 0),
    ],
)
async def test_nobody_with_the_first_rank_is_relegated(start, ranks, scores, safe):
    engine = await start(**ladder({"ranks": ranks}, promote=0, relegate=3))
    expected = ["stay"] * safe + ["relegation"] * (len(scores) - safe)
    assert await zones_in_silver(engine, scores) == expected


async def test_the_premier_league_relegates_cardiff_fulham_and_huddersfield(start):
    league = {"divisions": ["premier", "championship"], "promote": 3, "relegate": 3}
    engine = await start(boards={"*": {"operator": "increment"}}, leagues={"england": league})
    with shared_data("premier-league-2018-19.csv").open(encoding="utf-8") as file:
        for match in csv.DictReader(file):
            home, away = map(int, match["FT"].replace("–", "-").split("-"))
            for team, margin in ((match["Team 1"], home - away), (match["Team 2"], away - home)):
                await engine.league_assign("england", team, "premier")
                points = 3 if margin > 0 else margin == 0
                await engine.submit(
                    score=int(points), player=team, subscore=margin, league="england"
                )
    moves = (await engine.league_roll("england", "s1")).moves
    assert [(move.player.split()[0], move.to) for move in moves] == [
        (team, "championship") for team in ("Cardiff", "Fulham", "Huddersfield")
    ]
    assert (await engine.history("premier")).seasons[0].entries[0].score == 98


async def populate(api, players):
    """Put players in the bottom division, each with their number as their score."""
    rows = [ImportRow(player, player) for player in range(players)]
    for at in range(0, players, 256):
        await api.call(Import("bronze", "fill", at, rows[at : at + 256]))


async def types(api):
    return [event.type for event in (await api.events_list(limit=1000)).events]


async def test_a_repeated_roll_gives_the_same_moves_and_rolls_once(start):
    engine = await start(**ladder(promote=2500))
    await populate(engine, 2600)
    rolls = [all_moves(engine.tenant("default").league_roll, expected="s1") for _ in range(3)]
    first, *others = await asyncio.gather(*rolls)
    assert first == [(str(player), "bronze", "silver") for player in range(2599, 99, -1)]
    await engine.league_roll("ladder", "s2")
    engine = await start(**ladder(promote=1))
    assert [*others, await all_moves(engine.league_roll, expected="s1")] == [first] * 3
    assert (await engine.season(league="ladder")).season == "s3"
    assert await types(engine) == (["league.rolled"] + ["season.closed"] * 3) * 2
    data = (await engine.events_list()).events[0].data
    assert (data["members"], data["promoted"], data["relegated"]) == (2600, 2500, 0)
    following = await engine.league_roll("ladder", "s1", cursor=data["next"])
    assert following.moves[0].player == first[len(data["moves"])][0]


async def test_scores_around_a_roll_count_in_one_division_of_one_season(start):
    engine = await start(**ladder({"operator": "increment"}))
    await populate(engine, 3000)
    sessions = [engine.tenant("default") for _ in range(3)]

    async def keep_scoring(api):
        return [await api.submit(score=10**6, player="ada", league="ladder") for _ in range(30)]

    async def roll():
        await turns(20)
        await engine.league_roll("ladder", "s1")

    *answers, _ = await asyncio.gather(*map(keep_scoring, sessions), roll())
    seasons = [answer.season for each in answers for answer in each]
    for board, season in (("bronze", "s1"), ("silver", "s2")):
        assert (await engine.rank(board, "ada", season)).entry.submits == seasons.count(season)


async def test_a_cron_league_rolls_by_itself_and_once_after_downtime(start, clock):
    tables = ladder(cron="0 0 * * 1")
    engine = await start(**tables)
    await engine.submit(score=1, player="ada", league="ladder")
    await engine.close()
    clock.advance(10 * WEEK)
    engine = await start(**tables)
    assert (await types(engine)).count("league.rolled") == 1
    me = await engine.league_me("ladder", "ada")
    assert (me.division, me.zone, me.ends_at) == (
        "silver",
        "relegation",
        clock.now_ms() + 7 * 86_400_000,
    )
    clock._now_ms = me.ends_at  # no timer has run
    assert (await engine.league_me("ladder", "ada")).division == "bronze"
    clock.advance(-WEEK)
    assert (await engine.league_me("ladder", "ada")).division == "bronze"
    assert (await types(engine)).count("league.rolled") == 2


async def test_a_failure_in_one_tenant_does_not_stop_the_others(start, clock, store, monkeypatch):
    engine = await start(**ladder(cron="0 0 * * 1"))
    for tenant in ("broken", "fine"):
        await engine.tenant(tenant).submit(score=1, player="ada", league="ladder")
    await engine.close()
    read = store.range

    async def failing(space, *bounds):
        if space.startswith(b"members\0broken"):
            raise StoreError("a bad sector")
        return await read(space, *bounds)

    clock.advance(WEEK)
    with monkeypatch.context() as patch:
        patch.setattr(store, "range", failing)
        engine = await start(**ladder(cron="0 0 * * 1"))
        assert "league.rolled" in await types(engine.tenant("fine"))
        assert await types(engine.tenant("broken")) == []
    assert "league.rolled" in await until(lambda: types(engine.tenant("broken")))


CONFIG = """
[boards."*"]

[leagues.ladder]
divisions = ["silver", "bronze"]
promote = 1200
rewards = [{ ranks = [1, 200], payload = "gem" }]
"""


@pytest.mark.timeout(300)
async def test_a_kill_at_any_step_leaves_a_roll_wholly_done_or_wholly_undone(site):
    async with site.configure(CONFIG).start().client() as client:
        await populate(client, 2100)
    site.stop()
    shutil.copy(database := site.folder / "rankwire.db", played := site.folder / "played")
    outcomes = []
    for commits in count():
        for leftover in site.folder.glob("rankwire.db-*"):
            leftover.unlink()
        shutil.copy(played, database)
        site.start_mortal().die_after(commits)
        died = await dies_in_the_roll(site)
        site.kill()
        (site.folder / "fuse").unlink(missing_ok=True)

        async with Engine(site.folder / "rankwire.toml", store=f"sqlite:///{database}") as client:
            season = (await client.season(league="ladder")).season
            found = await asyncio.gather(
                *(client.league_me("ladder", p) for p in range(0, 2100, 30))
            )
            moved = [me.division == "silver" for me in found]
            assert moved == [season == "s2" and player >= 900 for player in range(0, 2100, 30)]
            assert ("league.rolled" in await types(client)) == (season == "s2")
            assert len(await all_moves(client.league_roll, expected="s1")) == 1200
            closes = ["season.closed"] * 2 + ["rewards.granted"] * 2
            assert await types(client) == ["league.rolled", *closes], commits
        outcomes.append(season)
        if not died:
            break
    assert outcomes[0] == "s1"
    assert outcomes.count("s2") > 6


async def dies_in_the_roll(site):
    headers = {"authorization": f"Bearer {API_KEY}"}
    async with httpx.AsyncClient(base_url=site.url, headers=headers, trust_env=False) as http:
        try:
            await http.post("/v1/league.roll", json={"league": "ladder", "expected": "s1"})
            await http.post("/v1/events.list", json={})
        except httpx.TransportError:
            return True
    return False


async def test_a_request_whose_clock_has_gone_back_does_not_wait_for_a_roll(start, clock):
    engine = await start(**ladder(cron="0 0 * * 1"))
    await engine.submit(score=1, player="ada", league="ladder")
    engine = await start(**ladder(cron="0 0 * * 1"))
    await turns()
    began = clock.now_ms()
    clock._now_ms += 8 * 86_400_000
    asking = asyncio.ensure_future(engine.league_me("ladder", "ada"))
    await turns(1)
    clock._now_ms = began
    assert (await asyncio.wait_for(asking, 5)).division == "bronze"
