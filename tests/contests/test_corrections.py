"""`record.set` and `record.delete` put right every list that the same writes reached."""

import asyncio
import random
from datetime import timedelta
from fractions import Fraction

import pytest

from tests.support import refused, standings, turns

DAILY = {"season": {"calendar": "daily", "delete_after": "2d"}, "all_time": True}
TODAY = "2027-01-04"


async def scores_of(engine, player="ada"):
    records = (await engine.player_records(player, limit=1000)).records
    return {(each.season, each.scope): each.entry.score for each in records}


def changed(answer):
    return [(each.season, each.scope) for each in answer.changed]


async def next_day(engine, clock, days=1):
    await engine.clock_set(clock.now_ms() + days * 86_400_000)


async def test_a_cheats_score_leaves_the_all_time_list_and_its_scopes(start, clock):
    engine = await start(DAILY)
    await engine.submit("b", 120, "ada", scopes=["", "DE"], metadata={"car": "red"})
    await next_day(engine, clock)
    await engine.submit("b", 90, "ada", scope="FR")
    await engine.submit("b", 999_999, "ada", scopes=["", "DE"])

    answer = await engine.record_delete("b", "ada")
    assert changed(answer) == [("2027-01-05", ""), ("2027-01-05", "DE"), ("", ""), ("", "DE")]
    assert await scores_of(engine) == {
        **{(season, scope): 120 for season in ("", TODAY) for scope in ("", "DE")},
        **{(season, "FR"): 90 for season in ("", "2027-01-05")},
    }
    entry = (await engine.rank("b", "ada", "")).entry
    assert (entry.metadata, entry.submits) == ({"car": "red"}, 1)
    assert (await engine.record_delete("b", "ada")).changed == []


@pytest.mark.parametrize("operator", ["best", "increment"])
async def test_only_keeps_to_one_list(start, operator):
    engine = await start(DAILY | {"operator": operator})
    await engine.submit("b", 9, "ada", scopes=["", "DE"])
    assert changed(await engine.record_set("b", 1, "ada", only=True)) == [(TODAY, "")]
    assert changed(await engine.record_delete("b", "ada", scope="DE", only=True)) == [(TODAY, "DE")]
    assert await scores_of(engine) == {(TODAY, ""): 1, ("", ""): 9, ("", "DE"): 9}


async def test_a_correction_of_a_scope_reaches_the_same_write_and_no_other(start, clock):
    engine = await start(DAILY)
    await engine.submit("b", 9000, "ada", scopes=["", "DE"])
    clock.advance(timedelta(seconds=1))
    await engine.submit("b", 50, "ada", scope="FR")
    await engine.record_set("b", 90, "ada", scope="DE")
    assert sorted((await scores_of(engine)).values()) == [50, 50, 90, 90, 90, 90]

    clock.advance(timedelta(seconds=1))
    await engine.submit("b", 90, "ada", scope="IT")
    deleted = await engine.record_delete("b", "ada", scope="IT")
    assert changed(deleted) == [(TODAY, "IT"), ("", "IT")]


async def test_a_correction_of_all_time_reaches_the_running_season_and_no_closed_one(start, clock):
    engine = await start(DAILY)
    await engine.submit("b", 100, "ada")
    await next_day(engine, clock)
    await engine.submit("b", 9999, "ada")
    answer = await engine.record_delete("b", "ada", season="")
    assert (answer.removed, changed(answer)) == (True, [("2027-01-05", ""), ("", "")])
    assert await scores_of(engine) == {(TODAY, ""): 100, ("", ""): 100}

    await engine.submit("b", 1500, "ada")
    await engine.record_set("b", 150, "ada", season="")
    assert await scores_of(engine) == {(TODAY, ""): 100, ("2027-01-05", ""): 150, ("", ""): 150}
    await engine.record_set("b", 100, "ada", season="")
    assert await scores_of(engine) == {(TODAY, ""): 100, ("", ""): 100}

    assert changed(await engine.record_set("b", 700, "ada", season="")) == [("", "")]
    assert changed(await engine.record_delete("b", "ada", season="")) == [("", "")]
    assert await scores_of(engine) == {(TODAY, ""): 100}


async def test_a_sum_gets_its_time_back_and_keeps_all_its_digits(start, clock):
    engine = await start(DAILY | {"operator": "increment", "ties": "earliest"})
    for player in ("ada", "bo"):
        clock.advance(timedelta(seconds=1))
        await asyncio.gather(*(engine.submit("b", 1, player) for _ in range(100)))
    await next_day(engine, clock)
    await engine.submit("b", 999, "ada", metadata="forged")
    await engine.record_delete("b", "ada")
    assert standings(page := await engine.top("b", season="")) == [(1, "ada", 100), (2, "bo", 100)]
    assert page.entries[0].metadata is None

    await engine.record_set("b", 1234.56789012001, "ada", season=TODAY)
    assert set((await scores_of(engine)).values()) == {1234.56789012001}


async def test_nothing_is_taken_from_all_time_that_never_reached_it(start):
    await (await start({"operator": "increment"})).submit("b", 500, "ada", season=TODAY)
    engine = await start(DAILY | {"operator": "increment"})
    await turns(500)
    await engine.submit("b", 10, "ada")
    assert changed(await engine.record_delete("b", "ada")) == [(TODAY, "")]
    assert await scores_of(engine) == {("", ""): 10}


@pytest.mark.parametrize("operator", ["best", "set"])
@pytest.mark.parametrize("origin", ["a deleted season", "an import", "before the schedule"])
async def test_an_honest_record_that_no_season_holds_comes_back(start, clock, operator, origin):
    board = DAILY | {"operator": operator}
    engine = await start({"operator": operator} if origin == "before the schedule" else board)
    await engine.submit("b", 120, "ada", "Ada", season="" if origin == "an import" else None)
    engine = await start(board)
    for cheat in (500, 900):
        await next_day(engine, clock)
        await engine.submit("b", cheat, "ada")
    await next_day(engine, clock)
    await engine.player_rename("ada", "Countess")
    assert (await engine.top("b", season=TODAY)).total == 0
    [kept] = (await engine.player_export("ada")).data["earlier_records"]
    assert (kept["score"], kept["name"]) == (120, "Countess")

    for season in ("2027-01-05", "2027-01-06"):
        await engine.record_delete("b", "ada", season=season)
    [entry] = (await engine.top("b", season="")).entries
    assert (entry.score, entry.name) == (120, "Countess")


async def test_erasure_and_a_reset_take_the_kept_records_too(start, clock, store):
    engine = await start(DAILY)
    for player in ("ada", "bo"):
        await engine.submit("b", 1, player, season="")
        await engine.submit("b", 2, player)
    await next_day(engine, clock, 3)
    for step, left in [(turns(), 4), (engine.player_erase("ada"), 2), (engine.board_reset("b"), 0)]:
        await step
        await engine.top("b")
        await engine._runtime.journal.tail.checkpoint()
        assert store.keys_in(b"kept") == left


async def test_a_banned_players_records_are_corrected_and_stay_hidden(start, clock):
    engine = await start(DAILY)
    await engine.submit("b", 120, "ada")
    await next_day(engine, clock)
    await engine.submit("b", 999, "ada")
    await engine.player_ban("ada")
    await engine.record_delete("b", "ada")
    assert (await engine.top("b", season="")).total == 0
    await engine.player_unban("ada")
    assert standings(await engine.top("b", season="")) == [(1, "ada", 120)]


async def test_a_correction_that_one_list_cannot_take_changes_none(start):
    engine = await start(DAILY | {"operator": "increment", "score": "int64"})
    await engine.submit("b", 2**63 - 10, "ada", season="")
    await engine.submit("b", 5, "ada")
    with refused("overflow"):
        await engine.record_set("b", 50, "ada")
    assert await scores_of(engine) == {(TODAY, ""): "5", ("", ""): str(2**63 - 5)}


async def test_writes_around_a_correction_each_count_once(start):
    engine = await start(DAILY | {"operator": "increment"})
    await engine.submit("b", 1000, "ada", season="")

    async def play(tenant):
        for _ in range(40):
            await tenant.submit("b", 1, "ada", scopes=["", "DE"])

    async def correct():
        for _ in range(10):
            await engine.record_delete("b", "ada")

    await asyncio.gather(correct(), *(play(engine.tenant("default")) for _ in range(3)))
    await engine.submit("b", 1, "ada", scopes=["", "DE"])
    scores = await scores_of(engine)
    assert scores[TODAY, ""] == scores[TODAY, "DE"] == scores["", "DE"] == scores["", ""] - 1000


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("operator", ["best", "set", "increment", "decrement"])
async def test_all_time_is_always_what_the_seasons_give(start, clock, operator, seed):
    """The model forgets no season, while the server deletes them as they age."""
    rng, sign = random.Random(seed), -1 if operator == "decrement" else 1
    board = DAILY | {"operator": operator, "ties": rng.choice(["player", "earliest"])}
    fold = {"best": max, "set": lambda scores: scores[-1]}.get(operator, sum)
    engine, seasons, lists = await start(board), [TODAY], {}
    for _ in range(80):
        clock.advance(timedelta(seconds=1))
        player, score = rng.choice("ab"), Fraction(rng.randint(1, 30), 10)
        action = rng.choices(["submit", "set", "delete", "day", "crash"], [8, 2, 3, 3, 1])[0]
        season = seasons[-1] if action == "submit" else rng.choice(seasons[-3:])
        own = lists.setdefault((player, season), {})
        if action == "submit":
            scopes = rng.choice([[""], ["", "DE"]])
            await engine.submit("b", float(score), player, scopes=scopes)
            for scope in scopes:
                own[scope] = fold([*([own[scope]] if scope in own else []), sign * score])
        elif action == "day":
            await next_day(engine, clock)
            seasons.append((await engine.season("b")).season)
        elif action == "crash":
            engine = await start(board)
        elif reached := [scope for scope in own if own[scope] == own.get("")]:
            if action == "set":
                await engine.record_set("b", float(score), player, season=season)
                own |= dict.fromkeys(reached, score)
            else:
                await engine.record_delete("b", player, season=season)
                lists[player, season] = {s: own[s] for s in own if s not in reached}

        expected = {}
        for scope in ("", "DE"):
            played = {
                s: lists[player, s][scope] for s in seasons if scope in lists.get((player, s), {})
            }
            expected |= {(s, scope): played[s] for s in seasons[-3:] if s in played}
            expected |= {("", scope): fold([*played.values()])} if played else {}
        assert await scores_of(engine, player) == {k: float(v) for k, v in expected.items()}


LADDER = {
    "boards": {name: {"operator": "increment", "all_time": True} for name in ("gold", "silver")},
    "leagues": {"ladder": {"divisions": ["gold", "silver"]}},
}


async def by_division(engine):
    records = (await engine.player_records("ada")).records
    return {(each.board, each.season, each.scope): each.entry.score for each in records}


async def test_a_member_who_is_moved_takes_all_of_this_season_along(start):
    engine = await start(**LADDER)
    await engine.submit(score=100, player="ada", league="ladder")
    await engine.league_roll("ladder", "s1")
    await engine.submit(score=7, player="ada", league="ladder", scopes=["", "DE"], ref="match")
    await engine.league_assign("ladder", "ada", "gold")
    earlier = {("silver", "s1", ""): 100, ("silver", "", ""): 100}
    all_time = {("gold", "", scope): 7 for scope in ("", "DE")}
    this_season = {("gold", "s2", scope): 7 for scope in ("", "DE")}
    assert await by_division(engine) == earlier | all_time | this_season
    assert [each.ref for each in (await engine.player_refs("gold", "ada")).recent] == ["match"]

    assert changed(await engine.league_remove("ladder", "ada")) == [("s2", ""), ("s2", "DE")]
    assert await by_division(engine) == earlier | all_time
