"""While a roll moves the members, a league answers as it will when the roll has ended."""

import asyncio
import random

import pytest

from rankwire.protocol import RankwireError
from rankwire.server import ConfigError, Engine, ManualClock
from rankwire.server.leagues import _feature, _league
from tests.leagues.test_rolls import NAMES, WEEK, all_moves, ladder, populate, types
from tests.players.test_privacy import held
from tests.support import grants, refused, standings, turns
from tests.support.stores import FlakyStore


class Brake:
    """Lets a roll write only the pages that the test allows."""

    def __init__(self):
        self._pages = asyncio.Semaphore(0)
        self._is_on = True

    def allow(self, pages):
        for _ in range(pages):
            self._pages.release()

    def release(self):
        self._is_on = False
        self.allow(100)

    async def wait(self):
        if self._is_on:
            await self._pages.acquire()


@pytest.fixture
async def brake(monkeypatch, cleanup):
    brake, steps = Brake(), _league.League.steps

    def braked_steps(league):
        async def step(handle):
            if getattr(handle, "func", None) is _league._write_page:
                await brake.wait()
            return await steps(league)(handle)

        return step

    monkeypatch.setattr(_league.League, "steps", braked_steps)
    monkeypatch.setattr(_league, "_MEMBERS_A_PAGE", 2)
    monkeypatch.setattr(_league, "_PAGES_A_COMMIT", 2)
    monkeypatch.setattr(_league, "MOVES_A_PAGE", 3)
    monkeypatch.setattr("rankwire.server.leagues._feature.MOVES_A_PAGE", 3)
    yield brake
    brake.release()  # before `cleanup`, because an engine that stops waits for the roll


def random_league(rng):
    counts = {key: [rng.randrange(5) for _ in NAMES] for key in ("promote", "relegate")}
    inactive, rewards = rng.choice(["stay", "relegate"]), [{"ranks": [1, 2], "payload": "gem"}]
    tables = ladder(cron="0 0 * * 1", inactive=inactive, rewards=rewards, **counts)
    tables["boards"] = {
        name: {"operator": "set", "ranks": rng.choice(["ordinal", "competition", "dense"])}
        | rng.choice([{}, {"buckets": {"size": 4}}])
        for name in NAMES
    }
    return tables | {"limits": {"store_retry": "1ms"}}


async def answer(call):
    try:
        return await call
    except RankwireError as error:
        return error.code, error.message


def random_request(rng, engine, players):
    player, score, division = rng.choice(players), rng.randrange(5), rng.choice(NAMES)
    requests = {
        lambda: engine.league_me("ladder", player): 12,
        lambda: engine.submit(score=score, player=player, league="ladder"): 8,
        lambda: engine.submit(division, score, player): 1,
        lambda: engine.top(league="ladder", player=player): 1,
        lambda: engine.league_assign("ladder", player, division): 3,
        lambda: engine.league_remove("ladder", player): 1,
        lambda: engine.record_delete(player=player, league="ladder"): 1,
        lambda: engine.player_ban(player): 1,
        lambda: engine.player_unban(player): 3,
    }
    return answer(rng.choices([*requests], requests.values())[0]())


async def play(seed, cleanup, brake=None):
    """Return all that a league answers in a random story. With a brake, its roll is slow."""
    rng, told = random.Random(seed), []
    tables, store, clock = random_league(rng), FlakyStore(), ManualClock("2027-01-04T00:00:00Z")
    players = [f"p{n}" if n % 2 else str(n) for n in range(50)]

    def start():
        return cleanup.enter_async_context(Engine(tables, store=store, clock=clock))

    engine = await start()
    for player in players[:45]:
        await engine.league_assign("ladder", player, rng.choice(NAMES))
    for _ in range(120):
        await random_request(rng, engine, players)
    season = (await engine.season(league="ladder")).season
    clock.advance(WEEK)
    await engine.league_me("ladder", players[0])
    if brake is None:
        await engine.league_roll("ladder", season)

    for count in range(120):
        told.append(await asyncio.wait_for(random_request(rng, engine, players), 5))
        if brake is not None and count % 8 == 0:  # never enough to finish
            brake.allow(1)
        if brake is not None and count == 30 + 3 * seed and seed % 3:
            engine = await start()  # a crash
    if brake is not None:
        brake.release()

    told.append(await all_moves(engine.league_roll, expected=season))
    for _ in range(2):
        told += [await engine.league_me("ladder", player) for player in players]
        told.append(await all_moves(engine.league_preview))
        told += [await engine.top(name, season=season) for name in NAMES]
        told.append(await types(engine))
        await engine.close()
        engine = await start()
    for player in players[::3]:
        data = (await engine.player_export(player)).data
        told.append((data.get("leagues"), data.get("moves")))
    return told


@pytest.mark.parametrize("seed", range(24))
async def test_a_slow_roll_gives_the_same_answers_as_one_that_has_ended(cleanup, brake, seed):
    slow = await play(seed, cleanup, brake)
    for during, after in zip(slow, await play(seed, cleanup), strict=True):
        assert during == after


TABLES = ladder(cron="0 0 * * 1", promote=2, rewards=[{"ranks": [1, 1], "payload": "gem"}])


@pytest.fixture
async def rolling(start, clock, brake):
    """A league whose roll has begun, and has moved nobody yet. It promotes 19 and 18."""
    engine = await start(**TABLES)
    await populate(engine, 20)
    clock.advance(WEEK)
    assert (await engine.league_me("ladder", 19)).division == "silver"
    return engine


FIRST_SEASON = "2027-01-04T00:00:00Z"
MOVES = [("19", "bronze", "silver"), ("18", "bronze", "silver")]


async def test_a_ban_during_a_roll_changes_no_move_but_applies_to_reads_and_rewards(
    rolling, start, brake
):
    await rolling.submit(score=1, player=19, league="ladder")
    await rolling.player_ban(19)
    assert (await rolling.top("silver")).total == 0
    engine = await start(**TABLES)
    assert (await engine.league_me("ladder", 17)).division == "bronze"
    reading = asyncio.ensure_future(engine.tenant("default").top("bronze", 1, season=FIRST_SEASON))
    await turns()
    brake.release()
    assert standings(await reading) == [(1, "18", 18)]
    assert await all_moves(engine.league_roll, expected=FIRST_SEASON) == MOVES
    assert await grants(engine) == [(FIRST_SEASON, "18", "gem")]


async def test_the_closed_season_can_be_read_but_not_corrected(rolling):
    assert (await rolling.rank(league="ladder", player=19, season=FIRST_SEASON)).entry.rank == 1
    with refused("overloaded", "being closed"):
        await rolling.record_delete("bronze", 19, season=FIRST_SEASON)


async def test_a_failed_commit_starts_the_roll_again(rolling, store, brake):
    brake.allow(4)
    await turns(200)
    store.faults = ["lost"]
    with refused("unavailable"):
        await rolling.submit(score=1, player=18, league="ladder")
    assert (await rolling.submit(score=1, player=18, league="ladder")).total == 1
    brake.release()
    assert await all_moves(rolling.league_roll, expected=FIRST_SEASON) == MOVES
    assert (await types(rolling)).count("league.rolled") == 1


async def test_a_season_that_ends_during_a_roll_is_rolled_after_it(rolling, clock, brake):
    await rolling.submit(score=1, player=19, league="ladder")
    clock.advance(WEEK)
    asking = asyncio.ensure_future(rolling.league_me("ladder", 19))
    await turns()
    brake.release()
    assert (await asking).division == "gold"
    assert (await types(rolling)).count("league.rolled") == 2


async def test_a_league_that_left_the_config_during_a_roll_still_erases(start, store, clock, brake):
    engine = await start(**TABLES)
    await populate(engine, 20)
    for player in ("winner", "cheater"):
        await engine.submit(score=99, player=player, league="ladder")
    await engine.player_ban("cheater")
    clock.advance(WEEK)
    brake.allow(6)
    await engine.submit(score=1, player="winner", league="ladder")
    await turns(200)
    engine = await start()
    for player in ("winner", "cheater"):
        await engine.player_erase(player)
        assert player.encode() not in held(store)


@pytest.mark.parametrize("names", [NAMES, [f"xp-{name}" for name in NAMES]])
async def test_a_roll_in_the_middle_of_an_erasure_does_not_carry_the_player(
    start, clock, store, monkeypatch, names
):
    """An erasure reaches the roster before or after the lists, as their names sort."""
    engine = await start(**ladder(cron="0 0 * * 1", divisions=names))
    for player in ("ada", "bo", "forgotten"):
        await engine.submit(score=1, player=player, league="ladder")
    erase, weeks = _feature.LeaguePlayerData.erase, [WEEK]

    async def erase_and_end_the_season(data, ref):
        await erase(data, ref)
        while weeks:
            clock.advance(weeks.pop())

    monkeypatch.setattr(_feature.LeaguePlayerData, "erase", erase_and_end_the_season)
    await engine.player_erase("forgotten")
    await engine.league_roll("ladder", FIRST_SEASON)
    await engine.close()
    assert b"forgotten" not in held(store)


@pytest.mark.parametrize("has_scores", [True, False])
@pytest.mark.parametrize(
    "edited",
    [
        ladder(cron="0 0 * * 1", divisions=["gold", "bronze"]),
        ladder({"ranks": "competition"}, cron="0 0 * * 1"),
    ],
)
async def test_a_config_that_would_change_the_moves_waits_for_the_roll(
    start, clock, brake, edited, has_scores
):
    engine = await start(**ladder(cron="0 0 * * 1"))
    await engine.league_assign("ladder", "ada", "gold")
    if has_scores:
        await populate(engine, 20)
    clock.advance(WEEK)
    told = await engine.league_me("ladder", "ada")
    with pytest.raises(ConfigError, match=r"'ladder' .* is in the middle of a roll"):
        await start(**edited)
    engine = await start(**ladder(cron="0 0 * * 1"))
    brake.release()
    await engine.league_roll("ladder", FIRST_SEASON)
    assert await engine.league_me("ladder", "ada") == told
    await start(**edited)
