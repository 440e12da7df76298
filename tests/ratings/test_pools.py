import asyncio
import csv
import math
from datetime import timedelta

import pytest

from rankwire.protocol import GetRating, RatingHistory, Teammate, Top
from rankwire.server import ConfigError, versioned
from rankwire.server.ratings import Glicko, Skill, glicko2, openskill
from tests.support import refused, shared_data, standings, token, until

DAY = timedelta(days=1)
DUEL = [["ada"], ["bo"]]


@pytest.fixture
def pool(start):
    return lambda code=None, boards=None, **table: start(
        ratings={"p": table}, hooks=code, boards=boards
    )


async def rating(engine, player):
    answer = await engine.rating_get("p", player)
    return answer.rating, answer.games


async def shown(engine, board="skill"):
    await engine.events_list()  # which waits for the jobs that are due
    return standings(await engine.top(board))


async def test_an_unplayed_player_has_the_initial_rating(pool):
    engine = await pool(initial={"rating": 1000})
    answer = await engine.rating_get("p", 7)
    assert (answer.player, answer.rating, answer.games, answer.placed) == ("7", 1000, 0, False)
    assert (await engine.rating_history("p", 7)).history == []


async def test_a_match_applies_once_for_good(pool, clock):
    engine = await pool()
    first = await engine.rating_match("p", "m", DUEL, [1, 2])
    assert [(p.player, p.before.rating, p.after.rating) for [p] in first.teams] == [
        ("ada", 1500, 1516),
        ("bo", 1500, 1484),
    ]
    clock.advance(400 * DAY)
    engine = await pool()
    assert await engine.rating_match("p", "m", DUEL, [1, 2]) == first
    assert await engine.rating_match("p", "m", DUEL[::-1], [7, 3]) == first
    for teams, ranks in [(DUEL, [2, 1]), (DUEL, [1, 1]), ([["ada"], ["cy"]], [1, 2])]:
        with refused("conflict", "other teams or ranks"):
            await engine.rating_match("p", "m", teams, ranks)
    assert await rating(engine, "ada") == (1516, 1)


async def test_keyed_repeats_from_many_senders_apply_once(pool):
    engine = await pool()
    await asyncio.gather(
        *(
            sender.rating_match("p", n, DUEL, [1, 1], key=f"{number}-{n}")
            for number, sender in enumerate(engine.tenant("default") for _ in range(4))
            for n in range(50)
        )
    )
    assert await rating(engine, "bo") == (1500, 50)


@pytest.mark.parametrize(("fault", "games"), [("refused", 0), ("lost", 0), ("landed", 1)])
async def test_all_of_a_match_commits_or_none(pool, store, fault, games):
    engine = await pool()
    store.faults = [fault]
    with refused("unavailable"):
        await engine.rating_match("p", "m", DUEL, [1, 2])
    for player in ("ada", "bo"):
        assert (await rating(engine, player))[1] == games
        assert len((await engine.rating_history("p", player)).history) == games
    await engine.rating_match("p", "m", DUEL, [1, 2])
    assert await rating(engine, "bo") == (1484, 1)


async def test_two_steps(pool):
    engine = await pool()
    prepared = await engine.rating_prepare("p", "a", DUEL)
    await engine.rating_prepare("p", "b", DUEL, [2, 1])
    await engine.rating_prepare("p", "c", DUEL)
    engine = await pool()
    assert await engine.rating_prepare("p", "a", DUEL) == prepared
    page = await engine.rating_pending("p", limit=2)
    rest = await engine.rating_pending("p", cursor=page.next)
    assert [each.match for each in page.matches + rest.matches] == ["a", "b", "c"]
    assert await rating(engine, "ada") == (1500, 0)

    with refused("bad_request", "no `ranks`"):
        await engine.rating_apply("p", "a")
    with refused("conflict"):
        await engine.rating_apply("p", "b", [1, 2])
    with refused("conflict"):
        await engine.rating_match("p", "a", [["ada"], ["cy"]], [1, 2])
    await engine.rating_apply("p", "b")
    applied = await engine.rating_apply("p", "a", [1, 2])
    assert applied.teams[0][0].before.rating == 1484  # not as when it was prepared
    assert await engine.rating_apply("p", "a") == applied
    assert (await engine.rating_prepare("p", "a", DUEL)).applied

    assert (await engine.rating_cancel("p", "c")).cancelled
    assert not (await engine.rating_cancel("p", "c")).cancelled
    with refused("conflict", "for good"):
        await engine.rating_cancel("p", "a")
    with refused("not_found", "rating.prepare"):
        await engine.rating_apply("p", "c", [1, 2])
    assert (await engine.rating_pending("p")).matches == []


async def test_both_glicko_updates_use_the_ratings_from_before(pool):
    engine = await pool(algorithm="glicko2")
    ada = bo = Glicko()
    for n, (ranks, score) in enumerate([([1, 2], 1), ([1, 1], 0.5), ([2, 1], 0)]):
        await engine.rating_match("p", n, DUEL, ranks)
        ada, bo = glicko2(ada, [(bo, score)]), glicko2(bo, [(ada, 1 - score)])
    for player, expected in (("ada", ada), ("bo", bo)):
        got = await engine.rating_get("p", player)
        assert (got.rating, got.deviation, got.volatility) == expected
    for teams in ([["a", "b"], ["c"]], [["a"], ["b"], ["c"]], [[Teammate("a", 0.5)], ["b"]]):
        with refused("bad_request", "two single players"):
            await engine.rating_prepare("p", "teams", teams)


@pytest.mark.parametrize("algorithm", ["elo", "openskill"])
async def test_a_player_with_no_weight_keeps_their_prior_and_games(pool, algorithm):
    engine = await pool(algorithm=algorithm)
    await engine.rating_match("p", 1, DUEL, [1, 2])
    before = [await engine.rating_get("p", player) for player in ("ada", "new")]
    await engine.rating_match(
        "p", 2, [[Teammate("ada", 0), Teammate("new", 0), "cy"], ["bo"]], [1, 2]
    )
    assert [await engine.rating_get("p", player) for player in ("ada", "new")] == before


async def test_an_openskill_rating_is_the_ordinal(pool):
    engine = await pool(algorithm="openskill", initial={"mu": 30}, options={"z": 2, "tau": 0})
    await engine.rating_match("p", "m", [["ada", "bo"], ["cy"]], [2, 1])
    [_, [cy]] = openskill([[Skill(30)] * 2, [Skill(30)]], [2, 1], tau=0)
    got = await engine.rating_get("p", "cy")
    assert (got.rating, got.mu, got.sigma) == (cy.ordinal(2), *cy)


async def test_a_bad_match_changes_nothing_and_leaves_its_id_free(pool):
    engine = await pool(initial={"rating": 1.5e308}, options={"k": 5e307})
    for teams, complaint in [
        ([["a"], ["a"]], "twice"),
        ([[1], ["1"]], "twice"),
        ([[""], [1]], "empty"),
    ]:
        with refused("bad_request", complaint):
            await engine.rating_match("p", 1, teams, [1, 2])
    await engine.rating_match("p", 1, DUEL, [1, 2])
    await engine.rating_match("p", 2, [["cy"], ["di"]], [1, 2])
    with refused("overflow"):
        await engine.rating_match("p", 3, [["ada"], ["cy"]], [2, 1])
    assert (await rating(engine, "ada"))[1] == 1
    with refused("not_found", "did you mean 'p'"):
        await engine.rating_get("pp", "ada")


async def test_history_is_newest_first_and_paged(pool):
    engine = await pool()
    for n in range(5):
        await engine.rating_match("p", n, [["a"], ["ab"]], [1, 2])
    page = await engine.rating_history("p", "a", limit=3)
    changes = page.history + (await engine.rating_history("p", "a", cursor=page.next)).history
    assert [(each.match, each.rank) for each in changes] == [(n, 1) for n in "43210"]
    assert [each.before for each in changes[:-1]] == [each.after for each in changes[1:]]


async def test_who_may_do_what(host):
    server = await host(ratings={"p": {}, "open": {"public": True}})
    ada, anyone = await server.client(token("ada")), await server.client(None)
    own, changes = ada.watch(GetRating("p")), ada.watch(RatingHistory("p"))
    assert ((await anext(own)).games, (await anext(changes)).history) == (0, [])
    await (await server.client()).rating_match("p", "m", DUEL, [1, 2])
    assert (await anext(own)).rating == (await anext(changes)).history[0].after.rating == 1516
    assert (await ada.rating_get("p", "bo")).rating == 1484
    assert [each.pool for each in (await anyone.rating_list()).pools] == ["open"]
    for forbidden in (
        ada.rating_match("p", "n", DUEL, [1, 2]),
        ada.rating_history("p", "bo"),
        ada.rating_pending("p"),
        anyone.rating_get("p", "ada"),
    ):
        with refused("forbidden"):
            await forbidden
    assert (await (await server.client(tenant="other")).rating_get("p", "ada")).games == 0


# The board


async def test_real_results_give_the_known_elo_table_on_a_live_board(pool):
    with shared_data("results.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    engine = await pool(board="skill")
    live = engine.watch(Top("skill", limit=5))
    await anext(live)

    def play(n):
        home, away = int(rows[n]["home_score"]), int(rows[n]["away_score"])
        teams = [[rows[n]["home_team"]], [rows[n]["away_team"]]]
        return engine.rating_match("p", n, teams, [1 + (home < away), 1 + (away < home)])

    for start in range(0, len(rows), 1000):
        await asyncio.gather(*map(play, range(start, min(start + 1000, len(rows)))))
    table = {"Spain": 2112.065, "Argentina": 2083.312, "France": 2011.188, "England": 1997.082}
    async with asyncio.timeout(10):
        async for page in live:
            top = [(entry.player, round(entry.score, 3)) for entry in page.entries]
            if top == [*table.items(), ("Portugal", 1959.976)]:
                break
    assert page.total == 337


async def test_players_appear_after_their_placement_games(pool):
    refuse_all = {"validate": lambda *_: False}
    boards = {"skill": {"score": "int64"}}
    engine = await pool(refuse_all, boards, board="skill", placement_games=2)
    await engine.rating_match("p", 1, [[Teammate("ada", name="Ada")], ["bo"]], [1, 2])
    assert await shown(engine) == []
    await engine.rating_match("p", 2, [["ada"], ["cy"]], [1, 2])
    assert await shown(engine) == [(1, "ada", "1531")]
    await engine.rating_match("p", 3, [["ada"], ["cy"]], [2, 1])
    assert await shown(engine) == [(1, "ada", "1513"), (2, "cy", "1503")]
    assert (await engine.rank("skill", "ada")).entry.name == "Ada"


@pytest.mark.parametrize("commits", [1, 2, 3])
async def test_the_board_catches_up_after_a_crash(pool, store, commits):
    engine = await pool(board="skill")
    store.commits_left = commits
    await engine.rating_match("p", 1, DUEL, [1, 2])
    await until(lambda: not store.commits_left)
    await engine.close()
    store.commits_left = None
    engine = await pool(board="skill")
    assert await shown(engine) == [(1, "ada", 1516), (2, "bo", 1484)]


async def test_a_board_follows_changes_to_the_config(pool):
    engine = await pool()
    await asyncio.gather(*(engine.rating_match("p", n, [["ada"], [n]], [1, 2]) for n in range(300)))
    engine = await pool(board="skill")
    await shown(engine)
    assert (await engine.top("skill")).total == 301
    engine = await pool(board="skill", placement_games=2)
    assert [player for _, player, _ in await shown(engine)] == ["ada"]


async def test_its_board_takes_no_scores_and_fills_again_after_a_reset(pool):
    engine = await pool(board="skill")
    await engine.rating_match("p", 1, DUEL, [1, 2])
    before = await shown(engine)
    for player in "cy", "ada":  # a known player's score takes a shorter way
        with refused("rejected", "rating.match"):
            await engine.submit("skill", 9999, player)
    with refused("not_found", "a pool, whose board is 'skill'"):
        await engine.top("p")
    await engine.board_reset("skill")
    assert await shown(engine) == before != []


async def test_a_pool_that_leaves_the_config_keeps_its_work_for_later(pool, start, clock, caplog):
    settings = {"board": "skill", "decay": {"after": "1d", "amount": 6}}
    await (await pool(**settings)).rating_match("p", 1, DUEL, [1, 2])
    clock.advance(DAY)
    await (await start()).events_list()
    assert caplog.text.count("waits for a config") == 1
    assert (await shown(await pool(**settings)))[0] == (1, "ada", 1510)


# Decay


async def test_idle_players_decay_down_to_the_floor(pool, clock):
    decay = {"after": "14d", "every": "7d", "amount": 5, "floor": 1498}
    engine = await pool(board="skill", decay=decay)
    await engine.rating_match("p", 1, DUEL, [1, 2])
    live = engine.watch(GetRating("p", "ada"))
    await anext(live)
    for days, expected in [(13, 1516), (1, 1511), (6, 1511), (8, 1501), (700, 1498)]:
        clock.advance(days * DAY)
        assert await rating(engine, "ada") == (expected, 1)  # before the timer has run
        assert await shown(engine) == [(1, "ada", expected), (2, "bo", 1484)]
        if days == 1:
            assert (await anext(live)).rating == 1511
    history = (await engine.rating_history("p", "ada")).history
    assert [(each.match, each.after.rating) for each in history] == [
        *((None, value) for value in (1498, 1501, 1511)),
        ("1", 1516),
    ]


async def test_a_match_starts_from_the_decayed_rating_and_ends_idleness(pool, clock):
    engine = await pool(decay={"after": "2d", "every": "1d", "amount": 16})
    await engine.rating_match("p", 1, DUEL, [1, 2])
    clock.advance(2 * DAY)
    await engine.rating_match("p", 2, [["ada"], ["cy"]], [1, 2])
    clock.advance(DAY)
    assert await rating(engine, "ada") == (1516, 2)
    history = (await engine.rating_history("p", "ada")).history
    assert [each.after.rating for each in history] == [1516, 1500, 1516]


async def test_turning_decay_on_charges_one_period_not_the_whole_past(pool, clock):
    await (await pool()).rating_match("p", 1, DUEL, [1, 2])
    clock.advance(100 * DAY)
    engine = await pool(board="skill", decay={"after": "1d", "amount": 1})
    assert (await shown(engine))[0] == (1, "ada", 1515)


@pytest.mark.parametrize(("algorithm", "field"), [("glicko2", "deviation"), ("openskill", "sigma")])
async def test_idleness_makes_a_rating_as_uncertain_as_a_newcomers(pool, clock, algorithm, field):
    engine = await pool(algorithm=algorithm, decay={"after": "1d"})
    await engine.rating_match("p", 1, DUEL, [1, 2])
    seen = []
    for days in (0, 3, 5000):
        clock.advance(days * DAY)
        seen.append(getattr(await engine.rating_get("p", "ada"), field))
    assert seen[0] < seen[1] < seen[2] == getattr(await engine.rating_get("p", "new"), field)


# Hooks


async def test_hooks_rate_place_and_decay(pool, clock):
    hooks = {
        "flat": versioned(1)(lambda teams, ranks, _: [[teams[0][0] + 10], [teams[1][0] - 10]]),
        "double": versioned(1)(lambda before, after, games: 2 * after - before),
        "shrink": versioned(1)(lambda rating, periods: rating * 0.9**periods),
    }
    names = {"rate": "flat", "placement": "double", "decay": "shrink"}
    engine = await pool(hooks, hooks=names, placement_games=1, decay={"after": "1d"})
    for n in range(2):
        await engine.rating_match("p", n, DUEL, [1, 2])
    assert await rating(engine, "ada") == (1530, 2)
    clock.advance(2 * DAY)
    assert await rating(engine, "ada") == (pytest.approx(1530 * 0.81), 2)


@pytest.mark.parametrize(
    "output", [[[1], [math.nan]], [[1]], [[1], [2, 3]], [[1], ["2"]], [[1], [True]], None, 1 / 3]
)
async def test_what_a_hook_returns_is_checked(pool, output):
    engine = await pool({"f": versioned(1)(lambda *_: output)}, hooks={"rate": "f"})
    with refused("internal", "the hook f, version 1 failed"):
        await engine.rating_match("p", 1, DUEL, [1, 2])
    assert await rating(engine, "ada") == (1500, 0)


async def test_another_algorithm_or_hook_version_is_refused(pool):
    def code(version):
        return {"f": versioned(version)(lambda teams, *_: teams)}

    await (await pool(code(1), hooks={"rate": "f"})).rating_match("p", 1, DUEL, [1, 2])
    for hooks, table, complaint in [
        (code(2), {"hooks": {"rate": "f"}}, 'now says "f, version 2"'),
        (None, {}, 'hooks.rate = "f, version 1"'),
        (code(1), {"hooks": {"rate": "f"}, "algorithm": "glicko2"}, 'algorithm = "elo"'),
    ]:
        with pytest.raises(ConfigError, match=complaint):
            await pool(hooks, **table)
    engine = await pool(code(1), hooks={"rate": "f"}, options={"k": 16})
    assert await rating(engine, "ada") == (1500, 1)


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"algorithm": "glicko"}, "did you mean 'glicko2'"),
        ({"initial": {"mu": 1}}, "ratings.p.initial: this algorithm has no 'mu'"),
        ({"options": {"k": 0}}, "ratings.p.options: k is a finite number above 0"),
        ({"options": {"k": math.inf}}, "options.k: give a finite"),
        ({"algorithm": "openskill", "initial": {"sigma": -1}}, "initial: sigma"),
        ({"decay": {"after": "1d"}}, "decay.amount"),
        ({"hooks": {"rate": "nope"}}, "hooks.rate: there is no hook"),
        ({"hooks": {"rate": "plain"}}, "needs a version"),
        ({"board": "theirs"}, "players could overwrite"),
        ({"board": "*"}, "not a family"),
    ],
)
async def test_bad_settings_are_explained(pool, table, complaint):
    with pytest.raises(ConfigError, match=complaint):
        await pool({"plain": print}, {"theirs": {"submit": "player"}}, **table)
