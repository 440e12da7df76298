import asyncio
import random
from datetime import timedelta

import pytest

from rankwire.protocol import Entrant, GetBracket, MyBracket, Report, TablePoints
from rankwire.server import Rejected
from tests.support import refused, token

FORMATS = ["single", "double", "round_robin", "swiss"]


async def test_a_seeded_list_starts_at_once_and_plays_to_its_settlement(driver):
    engine = await driver.open(entrants=["a", "b", Entrant("c", "Cy")])
    state = await driver.get()
    assert (state.phase, state.champion, state.rounds) == ("running", None, 2)
    assert [(m.match, m.round, m.status, m.players) for m in state.matches] == [
        ("W1-1", 1, "bye", ["a", None]),
        ("W1-2", 1, "ready", ["b", "c"]),
        ("W2-1", 2, "pending", ["a", None]),
    ]
    with refused("conflict", "matches to play"):
        await engine.bracket_settle("c")
    await driver.win("c", "c")
    state = await driver.get()
    assert (state.phase, state.champion) == ("finished", "c")
    assert [(p.rank, p.player, p.name) for p in state.standings[:2]] == [
        (1, "c", "Cy"),
        (2, "a", None),
    ]
    settled = await engine.bracket_settle("c", state.settlement, "payment-1")
    assert await engine.bracket_settle("c") == settled
    with refused("conflict", "payment-1"):
        await engine.bracket_settle("c", ref="payment-2")
    assert [each["players"] for each in await driver.events("match_ready")] == [
        ["b", "c"],
        ["a", "c"],
    ]
    assert [
        each["champion"]
        for each in await driver.events("finished") + await driver.events("settled")
    ] == ["c", "c"]


@pytest.mark.parametrize("format", FORMATS)
async def test_a_crash_anywhere_changes_nothing(driver, format):
    rng = random.Random(format)
    await driver.open(format, "abcdefg")
    while ready := await driver.ready():
        match, players = rng.choice([*ready.items()])
        await driver.engine.bracket_room("c", match, f"room {match}")
        await driver.engine.bracket_report("c", match, rng.choice(players))
        if rng.random() < 0.4:
            await driver.engine.bracket_resolve("c", match, forfeit=rng.choice([True, *players]))
        before = await driver.get()
        await driver.crash()
        assert await driver.get() == before
    requests = [each["request"] for each in await driver.events("match_ready")]
    assert len(set(requests)) == len(requests) >= sum(m.status == "done" for m in before.matches)
    assert before.phase == "finished"


@pytest.mark.parametrize("commits", range(1, 7))
async def test_a_start_that_is_cut_short_announces_each_match_once(driver, store, commits):
    engine = await driver.open(entrants=None)
    store.commits_left = commits
    await engine.bracket_create("big", "swiss", list(range(150)))
    with refused("unavailable"):
        await engine.bracket_get("big")
    store.commits_left = None
    engine = await driver.crash()
    ready = (await engine.bracket_get("big")).matches
    assert [each["match"] for each in await driver.events("match_ready")] == [
        m.match for m in ready
    ]
    assert len(ready) == 75


async def test_256_entrants_play_to_the_end_through_a_double_forfeit(driver):
    engine = await driver.open("double", range(256))
    await engine.bracket_report("c", "W1-1", forfeit=True)
    while matches := (await driver.get(ready=True)).matches:
        await asyncio.gather(
            *(engine.bracket_report("c", m.match, min(m.players, key=int)) for m in matches)
        )
    state = await driver.get()
    assert (state.champion, len(state.standings), len(state.matches)) == ("1", 256, 511)
    assert {place.rank for place in state.standings if place.player in ("0", "255")} == {192}


@pytest.mark.parametrize(
    ("fields", "winner", "scores", "forfeit"),
    [
        ({"winner": "b", "scores": [4, 9]}, "b", [4, 9], []),
        ({"winner": "b", "scores": [2, 2]}, "b", [2, 2], []),
        ({"winner": "b", "scores": [3, 0], "forfeit": "a"}, "b", [3, 0], ["a"]),
        ({"players": ["b", "a"], "scores": [3, 0]}, "b", [0, 3], []),
        ({"players": ["b", "a"], "scores": {"a": 3, "b": 0}}, "a", [3, 0], []),
        ({"scores": {"b": 2.5, "a": 1}}, "b", [1, 2.5], []),
        ({"scores": [1, 1]}, None, [1, 1], []),
        ({"draw": True}, None, None, []),
        ({"forfeit": "a"}, "b", None, ["a"]),
        ({"winner": "a", "forfeit": True}, "a", None, ["b"]),
        *(({"forfeit": both}, None, None, ["a", "b"]) for both in (True, "both", ["b", "a"])),
    ],
)
async def test_ways_to_give_a_result(driver, fields, winner, scores, forfeit):
    engine = await driver.open("swiss", "ab")
    match = await engine.bracket_report("c", "R1-1", **fields)
    assert (match.winner, match.scores, match.forfeit) == (winner, scores, forfeit)
    assert match.draw == (not winner and not forfeit)
    assert await engine.bracket_report("c", "R1-1", **fields) == match
    with refused("conflict", "another result"):
        await engine.bracket_report("c", "R1-1", "a", [7, 7])


@pytest.mark.parametrize(
    ("match", "fields", "code", "complaint"),
    [
        ("W1-1", {}, "bad_request", "give the result"),
        ("W1-1", {"winner": "b"}, "bad_request", "between 'a' and 'd'"),
        ("W1-1", {"draw": True}, "bad_request", "cannot be drawn"),
        ("W1-1", {"draw": True, "winner": "a"}, "bad_request", "has no `winner`"),
        ("W1-1", {"winner": "a", "forfeit": "a"}, "bad_request", "is the winner"),
        ("W1-1", {"winner": "a", "scores": {"a": 0, "d": 3}}, "bad_request", "worse score"),
        ("W1-1", {"players": ["a", "b"], "winner": "a"}, "bad_request", "between 'a' and 'd'"),
        (None, {"winner": "a"}, "bad_request", "name the match"),
        (None, {"players": ["a", "a"], "winner": "a"}, "bad_request", "two different"),
        (None, {"players": ["a", "a "], "winner": "a"}, "not_found", "'a ' does not play"),
        (None, {"players": ["a", "b"], "winner": "a"}, "not_found", "have not been paired"),
        ("W1-1", {"scores": [1]}, "bad_request", "two finite"),
        ("W1-1", {"scores": {"a": 1}}, "bad_request", "two finite"),
        ("W2-1", {"winner": "a"}, "conflict", "waits for earlier"),
        ("W9-1", {"winner": "a"}, "not_found", "no match"),
    ],
)
async def test_a_bad_report_changes_nothing(driver, match, fields, code, complaint):
    engine = await driver.open()
    before = await driver.get()
    with refused(code, complaint):
        await engine.bracket_report("c", match, **fields)
    assert await driver.get() == before


async def test_a_draw_has_equal_scores(driver):
    engine = await driver.open("swiss", "ab")
    with refused("bad_request", "equal `scores`"):
        await engine.bracket_report("c", "R1-1", draw=True, scores=[5, 0])


@pytest.mark.parametrize("format", FORMATS)
async def test_in_ascending_order_the_lower_score_wins(driver, format):
    await driver.open(format, "ab", order="asc")
    engine = await driver.crash()
    times = {"players": ["a", "b"], "scores": [61.5, 59.9]}
    with refused("bad_request", "the lower one wins"):
        await engine.bracket_report("c", winner="a", **times)
    match = await engine.bracket_report("c", **times)
    assert match.winner == "b"
    with refused("bad_request", "the lower one wins"):
        await engine.bracket_resolve("c", match.match, "a", match.scores)


async def test_players_who_meet_twice_do_not_name_a_match(driver):
    engine = await driver.open("double", "ab")
    await engine.bracket_report("c", players=["b", "a"], winner="b")
    with refused("conflict", "meet in W1-1 and F1"):
        await engine.bracket_report("c", players=["b", "a"], winner="b")


@pytest.mark.parametrize(
    ("reported", "resolution", "scores"),
    [
        ({"winner": "a", "scores": [1, 1]}, {"winner": "b"}, [1, 1]),
        ({"winner": "a", "scores": [1, 1]}, {"draw": True}, [1, 1]),
        ({"scores": [3, 0]}, {"winner": "a"}, [3, 0]),
        ({"scores": [3, 0], "forfeit": "a"}, {"winner": "a"}, [3, 0]),
        ({"scores": [3, 0], "forfeit": "a"}, {"forfeit": "a"}, [3, 0]),
        ({"scores": [3, 0]}, {"winner": "b"}, None),
        ({"scores": [3, 0]}, {"draw": True}, None),
        ({"scores": [3, 0]}, {"forfeit": "a"}, None),
    ],
)
async def test_a_correction_keeps_the_scores_that_agree_with_it(
    driver, reported, resolution, scores
):
    engine = await driver.open("swiss", "ab")
    await engine.bracket_report("c", "R1-1", **reported)
    assert (await engine.bracket_resolve("c", "R1-1", **resolution)).scores == scores
    assert sum(place.scored for place in (await driver.get()).standings) == sum(scores or ())


async def test_a_hook_verifies_results(driver):
    def verify_result(result):
        assert (result.bracket, result.players) == ("c", ["a", "d"])
        if result.room is None:
            raise Rejected("it was never hosted")

    engine = await driver.open(hooks={"verify_result": verify_result})
    with refused("rejected", "never hosted"):
        await driver.win("a")
    await engine.bracket_room("c", "W1-1", "r")
    await driver.win("a")
    assert await driver.ready() == {"W1-2": "bc"}


async def test_a_table_goes_by_its_points_and_then_by_scores(driver):
    engine = await driver.open("round_robin", "abc", points=TablePoints(2, 1, 0.5))
    goals = {"ab": (1, 0), "bc": (5, 0), "ac": (0, 1)}
    while ready := await driver.ready():
        [(match, players)] = ready.items()
        pair = "".join(sorted(players))
        await engine.bracket_report("c", match, scores=dict(zip(pair, goals[pair], strict=True)))
    table = [(p.player, p.points, p.scored - p.conceded) for p in (await driver.get()).standings]
    assert table == [("b", 2.5, 4), ("a", 2.5, 0), ("c", 2.5, -4)]


async def test_matches_come_in_pages(driver):
    await driver.open("round_robin", range(20), config={"limits": {"page_bytes": 4096}})
    page, seen = await driver.get(limit=7), []
    assert len(page.matches) == 7
    while seen.extend(match.match for match in page.matches) or page.next:
        page = await driver.get(cursor=page.next)
        assert len(page.matches) < 50
    assert seen == [f"R{round}-{n}" for round in range(1, 20) for n in range(1, 11)]
    assert [match.match for match in (await driver.get(round=19)).matches] == seen[-10:]


async def test_players_and_spectators_follow_it_live_and_see_only_their_own_room(host):
    server = await host()
    backend, ada = await server.client(), await server.client(token("a"))
    bo, anyone = await server.client(token("b")), await server.client(None)
    await backend.bracket_create("c", "single", list("abcd"), public=True)
    await backend.bracket_create("private", "single", list("ab"))
    views = [client.watch(GetBracket("c")) for client in (backend, bo, anyone)]
    own, other = ada.watch(MyBracket("c")), bo.watch(MyBracket("c"))
    assert [(await anext(view)).phase for view in (*views, own, other)] == ["running"] * 5

    await asyncio.gather(
        backend.bracket_room("c", "W1-1", "secret"), backend.bracket_score("c", "W1-1", [2, 1])
    )
    for view, room in zip(views, ["secret", None, None], strict=True):
        while (match := (await anext(view)).matches[0]).scores is None:
            assert match.room == room
        assert (match.status, match.scores, match.room) == ("ready", [2, 1], room)
    mine = await anext(own)
    assert (mine.round, mine.opponent, mine.room, mine.result) == (1, "d", "secret", None)
    assert (await bo.bracket_mine("c")).room is None
    with refused("conflict", "has the room"):
        await backend.bracket_room("c", "W1-1", "another")

    await backend.bracket_report("c", "W1-1", scores=[2, 3])
    while (mine := await anext(own)).result is None:
        assert mine.status == "ready"
    assert (mine.result, (await backend.bracket_mine("c", "d")).last.scores) == ("loss", [3, 2])
    assert [each.bracket for each in (await anyone.bracket_list()).brackets] == ["c"]
    for forbidden in (
        bo.bracket_mine("c", "a"),
        bo.bracket_report("c", "W1-2", "b"),
        bo.bracket_dispute("c", "W1-1"),
        bo.bracket_dispute("c", "W1-1", player="a"),
        anyone.bracket_get("private"),
        anyone.bracket_get("missing"),
    ):
        with refused("forbidden"):
            await forbidden
    await ada.bracket_dispute("c", "W1-1", "cheating")
    assert [len((await each.bracket_get("c")).disputes) for each in (backend, bo)] == [1, 0]


# Disputes


async def test_a_dispute_pauses_the_bracket_until_it_is_resolved_if_the_terms_say_so(driver):
    engine = await driver.open(on_dispute="pause")
    await driver.win("a")
    dispute = await engine.bracket_dispute("c", "W1-1", "wrong_result", "d")
    engine = await driver.crash()
    assert await engine.bracket_dispute("c", "W1-1", "wrong_result", "d") == dispute
    assert ((await driver.get()).phase, (await driver.get()).disputes) == ("paused", [dispute])
    with refused("conflict", "W1-2 is held by a dispute of W1-1"):
        await driver.win("b")
    await engine.bracket_report("c", "W1-1", "a")  # a repeat is still harmless

    assert (await engine.bracket_resolve("c", "W1-1")).winner == "a"
    with refused("conflict", "has been resolved"):
        await engine.bracket_dispute("c", "W1-1", player="d")
    await driver.win("b")
    assert [(len(await driver.events(kind))) for kind in ("disputed", "resolved")] == [1, 1]


async def test_a_dispute_before_the_result_leaves_one_for_the_result(driver):
    engine = await driver.open()
    await engine.bracket_dispute("c", "W1-1", "no_room", "d")
    await engine.bracket_resolve("c", "W1-1")
    await driver.win("a")
    assert (await engine.bracket_dispute("c", "W1-1", "lag", "d")).resolved_at is None


async def test_a_correction_keeps_the_original_and_asks_for_a_new_room(driver):
    engine = await driver.open()
    await driver.win("a", "b")
    await engine.bracket_room("c", "W2-1", "for a and b")
    await engine.bracket_dispute("c", "W2-1", player="b")
    corrected = await engine.bracket_resolve("c", "W1-1", "d")
    assert (corrected.winner, corrected.original) == ("d", Report("a", None))
    assert await engine.bracket_report("c", "W1-1", "a") == corrected

    state = await driver.get()
    assert (state.phase, state.matches[2].players, state.matches[2].room) == (
        "running",
        ["d", "b"],
        None,
    )
    stale, fresh = [each["request"] for each in await driver.events("match_ready")][2:]
    for late in (
        engine.bracket_room("c", "W2-1", "late", stale),
        engine.bracket_report("c", "W2-1", "b", request=stale),
        engine.bracket_report("c", "W2-1", scores=[2, 0]),
    ):
        with refused("conflict", "correction"):
            await late
    assert [each["match"] for each in await driver.events("resolved")] == ["W2-1", "W1-1"]
    assert (await engine.bracket_room("c", "W2-1", "for d and b", fresh)).room == "for d and b"


@pytest.mark.parametrize(("format", "first"), [("single", "W1-1"), ("swiss", "R1-1")])
async def test_a_correction_that_would_undo_a_played_match_is_refused(driver, format, first):
    engine = await driver.open(format)
    await driver.win("a", "b", "a")
    loser = (await driver.get()).matches[0].players[1]
    await engine.bracket_dispute("c", first, player=loser)
    with refused("conflict", "only its scores"):
        await engine.bracket_resolve("c", first, loser)
    assert (await driver.get()).disputed_matches == 1
    assert (await engine.bracket_resolve("c", first, "a", [2, 0])).scores == [2, 0]


async def test_a_corrected_swiss_round_is_paired_again(driver):
    engine = await driver.open("swiss")
    await driver.win("a", "b")
    assert await driver.ready() == {"R2-1": "ab", "R2-2": "cd"}
    await engine.bracket_room("c", "R2-1", "kept")
    await engine.bracket_resolve("c", "R1-1", forfeit="c")
    assert (await engine.bracket_mine("c", "a")).room == "kept"
    await engine.bracket_resolve("c", "R1-1", "c")
    await driver.crash()
    assert await driver.ready() == {"R2-1": "bc", "R2-2": "ad"}


async def test_settlement_waits_for_the_window_and_ends_disputes(driver, clock):
    engine = await driver.open(entrants="ab", dispute_window="10m")
    await driver.win("a")
    assert await driver.events("finished") == []
    clock.advance(timedelta(minutes=10))
    [stale] = await driver.events("finished")
    await engine.bracket_dispute("c", "W1-1", player="b")
    with refused("conflict", "settlement of c is held"):
        await engine.bracket_settle("c")
    await engine.bracket_resolve("c", "W1-1", "b")
    with refused("conflict", "not the current one"):
        await engine.bracket_settle("c", stale["request"])
    clock.advance(timedelta(minutes=10))
    [_, fresh] = await driver.events("finished")
    assert (await engine.bracket_settle("c", fresh["request"])).champion == "b"
    for late in (
        engine.bracket_dispute("c", "W1-1", player="a"),
        engine.bracket_resolve("c", "W1-1", "a"),
        engine.bracket_cancel("c"),
    ):
        with refused("closed", "settled"):
            await late


# Ratings


async def test_results_reach_the_pool_when_they_can_no_longer_be_corrected(driver):
    engine = await driver.open(pool="p")
    await driver.win("a")
    await engine.bracket_report("c", "W1-2", forfeit="c")
    await engine.bracket_resolve("c", "W1-1", "d")
    assert await driver.games() == [0, 0, 0, 0]
    await driver.win("b")
    assert await driver.games() == [1, 0, 0, 1]  # a forfeit is not rated
    assert (await engine.rating_get("p", "d")).rating == 1516
    await engine.bracket_settle("c")
    assert await driver.games() == [1, 1, 0, 2]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("commits", [1, 2, 4])
async def test_each_result_is_rated_once_through_crashes(driver, store, format, commits):
    players = "abcdefghijk"
    await driver.open(format, players, pool="p")
    while ready := await driver.ready():
        await driver.win(*map(min, ready.values()))
    await driver.games()
    store.commits_left = commits
    await driver.engine.bracket_settle("c")
    await driver.engine.events_list()
    store.commits_left = None
    await driver.crash()
    played = {place.player: place.wins + place.losses for place in (await driver.get()).standings}
    assert await driver.games(players) == [played[player] for player in players]


@pytest.mark.parametrize("op", ["bracket_cancel", "bracket_delete"])
@pytest.mark.parametrize("format", FORMATS)
async def test_a_cancellation_rates_what_was_played_and_is_not_disputed(driver, format, op):
    engine = await driver.open(format, pool="p")
    (first, rated), (second, disputed) = (await driver.ready()).items()
    await engine.bracket_report("c", first, rated[0])
    await engine.bracket_report("c", second, disputed[0])
    await engine.bracket_dispute("c", second, player=disputed[1])
    await getattr(engine, op)("c")
    assert await driver.games(rated + disputed) == [1, 1, 0, 0]


async def test_a_cancellation_rates_fixtures_that_were_played_ahead_of_their_round(driver):
    engine = await driver.open("round_robin", pool="p")
    [last, _] = (await driver.get(round=3)).matches
    await engine.bracket_report("c", last.match, draw=True)
    await engine.bracket_cancel("c")
    assert await driver.games(last.players) == [1, 1]


async def test_results_wait_for_a_pool_that_has_left_the_config(driver, start, clock):
    await driver.open(entrants="ab", pool="p")
    await driver.win("a")
    without = await start()
    await without.bracket_settle("c")
    await without.events_list()
    await driver.crash()
    clock.advance(timedelta(minutes=1))
    assert await driver.games("ab") == [1, 1]


async def test_a_settlement_answers_once_its_ratings_can_be_read(driver):
    engine = await driver.open(
        "round_robin", "abcdefghijkl", pool="p"
    )  # several batches of matches
    while ready := (await engine.bracket_get("c", ready=True)).matches:
        for match in ready:
            await engine.bracket_report("c", match.match, match.players[0])
    await engine.bracket_settle("c")
    assert (await engine.rating_get("p", "a")).games == 11
