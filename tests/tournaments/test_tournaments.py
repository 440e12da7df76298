import asyncio
from datetime import timedelta

import pytest

from rankwire.protocol import Export, RankwireError, Reward, Top, TournamentStatus, to_ms
from rankwire.server import ConfigError, Rejected
from tests.support import refused, standings, token, turns, until

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
OPENS, ENDS = to_ms("2027-01-04T01:00Z"), to_ms("2027-01-04T02:00Z")
CUP = {"board": "b", "starts_at": OPENS, "ends_at": ENDS}


def play(api, player, score, **fields):
    return api.submit("b", score, player, tournament="cup", **fields)


async def events(engine):
    return (await engine.events_list()).events


async def codes(calls):
    results = await asyncio.gather(*calls, return_exceptions=True)
    return [each.code if isinstance(each, RankwireError) else "ok" for each in results]


@pytest.fixture(params=["declared", "created"])
def cup(request, start, clock):
    """Starts an engine with the open tournament "cup". A second call acts as a crash."""

    async def cup(board=None, hooks=None, **settings):
        if request.param == "declared":
            engine = await start(board, hooks=hooks, tournaments={"cup": CUP | settings})
        else:
            engine = await start(board, hooks=hooks)
            await engine.tournament_create("cup", **CUP | settings)
        clock.set(max(OPENS, clock.now_ms()))
        return engine

    return cup


async def test_the_window_is_half_open(cup, clock):
    engine = await cup(attempts=0)
    clock.set(OPENS - 1)
    assert (
        await codes([engine.tournament_join("cup", "ada"), play(engine, "ada", 1)])
        == ["not_open"] * 2
    )
    clock.set(OPENS)
    with refused("not_joined", "tournament.join"):
        await play(engine, "ada", 1)
    await engine.tournament_join("cup", "ada")
    dated = [play(engine, "ada", 1, at=at) for at in (OPENS - 1, ENDS)]
    assert await codes(dated) == ["not_open", "closed"]
    clock.set(ENDS - 1)
    first = await play(engine, "ada", 1, key="k")
    clock.set(ENDS)
    assert (
        await codes([engine.tournament_join("cup", "bob"), play(engine, "ada", 2)])
        == ["closed"] * 2
    )
    assert await play(engine, "ada", 1, key="k") == first
    assert (await engine.tournament_join("cup", "ada")).phase == "closed"


async def test_it_has_the_boards_rules_and_a_list_of_its_own(cup):
    board = {"order": "asc", "season": {"manual": True}, "buckets": {"size": 1}}
    engine = await cup(board, join_required=False)
    for player, score in (("ada", 9), ("bob", 3)):
        await play(engine, player, score)
    assert standings(await engine.top(tournament="cup")) == [(1, "bob", 3), (2, "ada", 9)]
    assert (await engine.rank("b", "ada", tournament="cup")).entry.rank == 2
    assert len((await engine.around("b", "ada", tournament="cup")).entries) == 2
    assert len((await engine.call(Export("b", tournament="cup"))).rows) == 2
    assert (await engine.top("b")).total == 0
    assert [each.board for each in (await engine.boards()).boards] == ["b"]
    assert (await engine.player_records("ada")).records == []
    with refused("bad_request", "one list"):
        await play(engine, "cy", 1, scope="DE")
    with refused("not_found", "a tournament of b"):
        await engine.top("other", tournament="cup")


async def test_only_an_accepted_score_spends_an_attempt(cup, store):
    def validate(submission, previous):
        if (submission.board, submission.tournament, submission.score) == ("b", "cup", 13):
            raise Rejected("unlucky")

    settings = {"attempts": 2, "join_required": False, "hooks": {"validate": validate}}
    engine = await cup(**settings)
    await turns()
    with refused("rejected"):
        await play(engine, "ada", 13)
    await engine.tournament_status("cup")
    await turns()
    store.faults = ["refused"]
    with refused("unavailable"):
        await play(engine, "ada", 5)
    status = await engine.tournament_status("cup", "ada")
    assert (status.entrants, status.joined, status.attempts_left) == (0, False, 2)
    assert await play(engine, "ada", 5, key="k") == await play(engine, "ada", 5, key="k")
    engine = await cup(**settings)
    assert await codes(play(engine, "ada", 1) for _ in range(3)) == [
        "ok",
        "no_attempts",
        "no_attempts",
    ]
    status = await engine.tournament_status("cup", "ada")
    assert (status.entrants, status.total, status.attempts_left, status.entry.score) == (1, 1, 0, 5)


@pytest.mark.parametrize("join_required", [True, False])
async def test_a_rush_never_overfills_and_a_deleted_record_frees_its_seat(cup, join_required):
    engine = await cup(max_entries=10, join_required=join_required)

    async def enter(player):
        api = engine.tenant("default")
        if join_required:
            await api.tournament_join("cup", player)
        await play(api, player, 1)

    assert sorted(await codes(map(enter, range(50)))) == ["full"] * 40 + ["ok"] * 10
    inside = (await engine.top(tournament="cup")).entries[0].player
    assert (await engine.tournament_join("cup", inside)).entrants == 10
    assert (await engine.record_delete("b", inside, tournament="cup")).removed
    engine = await cup(max_entries=10, join_required=join_required)
    assert sorted(await codes(map(enter, ["x", "y"]))) == ["full", "ok"]


async def test_subscribers_are_told_when_it_opens_and_ends(cup, clock):
    engine = await cup()
    clock.set(OPENS - 1)
    view = engine.watch(TournamentStatus("cup", "ada"))
    assert (await anext(view)).phase == "upcoming"
    clock.set(OPENS)
    assert (await anext(view)).phase == "open"
    await engine.tournament_join("cup", "ada")
    assert (await anext(view)).joined
    clock.set(ENDS)
    assert (await anext(view)).phase == "closed"


@pytest.mark.parametrize("players", [0, 2])
async def test_it_closes_by_itself_once_even_when_empty_or_down(cup, clock, players):
    settings = {"join_required": False, "rewards": [{"ranks": [1, 1], "payload": {"gems": 5}}]}
    engine = await cup(**settings)
    for player in range(players):
        await play(engine, player, player)
    await engine.close()
    clock.advance(30 * DAY)
    engine = await cup(**settings)
    closed, *granted = await events(engine)
    assert (closed.type, closed.data["tournament"], closed.data["board"]) == (
        "tournament.closed",
        "cup",
        "b",
    )
    assert (closed.data["total"], closed.data["ends_at"]) == (players, ENDS)
    assert [event.data["grants"] for event in granted] == (
        [[{"player": "1", "rank": 1, "payload": {"gems": 5}}]] if players else []
    )
    summary = await engine.tournament_close("cup")
    assert [summary] == (await engine.history(tournament="cup")).seasons
    assert await events(await cup(**settings)) == [closed, *granted]


@pytest.mark.parametrize("at", [OPENS - 1, OPENS + 1])
async def test_an_early_close_must_be_forced_and_happens_once(cup, clock, at):
    engine = await cup()
    clock.set(at)
    with refused("conflict", "`force`"):
        await engine.tournament_close("cup")
    closing = (engine.tenant("default").tournament_close("cup", force=True) for _ in range(3))
    first, *others = await asyncio.gather(*closing)
    assert (first.ends_at, others) == (max(at, OPENS), [first] * 2)
    clock.set(OPENS + 2)
    with refused("closed"):
        await engine.tournament_join("cup", "ada")
    clock.set(ENDS)
    assert await engine.tournament_close("cup") == first
    assert len(await events(await cup())) == 1


async def test_it_recurs_with_fresh_seats_and_no_flood(cup, clock):
    settings = {"cron": "0 1 * * *", "duration": "1h", "ends_at": to_ms("2027-03-01T00:00Z")}
    engine = await cup(join_required=False, max_entries=1, **settings)
    first = (await play(engine, "ada", 5)).season
    clock.set(ENDS)
    with refused("closed", "opens again at 2027-01-05T01:00:00Z"):
        await play(engine, "ada", 1)
    status = await engine.tournament_status("cup")
    assert (status.phase, status.total, status.next_starts_at) == ("closed", 1, OPENS + 86_400_000)
    view = engine.watch(Top(tournament="cup"))
    await anext(view)
    clock.set(status.next_starts_at)
    assert (await anext(view)).total == 0
    await play(engine, "bob", 1)
    assert (await engine.tournament_close("cup", force=True, season=first)).season == first
    assert standings(await engine.top(tournament="cup", season=first)) == [(1, "ada", 5)]
    clock.advance(HOUR)
    assert [event.data["total"] for event in await events(engine)] == [1, 1]
    clock.advance(80 * DAY)
    assert [event.data["total"] for event in await events(engine)] == [1, 1, 0]
    assert (await engine.tournament_status("cup")).next_starts_at is None


async def test_the_config_can_extend_a_run_and_plan_another_but_reopen_none(start, clock):
    async def restart(**changes):
        return await start(tournaments={"cup": CUP | {"join_required": False} | changes})

    clock.set(OPENS)
    await play(await restart(), "ada", 5)
    engine = await restart(ends_at=ENDS + 1000)
    clock.set(ENDS)
    await play(engine, "bob", 5)
    clock.set(ENDS + 1000)
    assert [event.data["total"] for event in await events(engine)] == [2]
    with refused("closed"):
        await play(await restart(ends_at=ENDS + 5000), "cy", 5)
    assert (
        await play(await restart(starts_at=ENDS + 1000, ends_at=ENDS + 5000), "ada", 1)
    ).total == 1


async def test_its_boards_rules_cannot_change_under_it(cup, start):
    engine = await cup(join_required=False)
    await play(engine, "ada", 1)
    await engine.close()
    with pytest.raises(ConfigError, match=r"the tournament cup .* order"):
        await start({"order": "asc"})


async def test_creating_again_is_harmless_unless_the_terms_differ(start, clock, store):
    engine = await start()
    store.faults = ["refused"]
    results = await codes(
        [engine.tournament_create("cup", "b", duration="1h"), engine.tournament_status("cup")]
    )
    assert results == ["unavailable", "not_found"]
    made = await engine.tournament_create("cup", "b", duration="2h")
    clock.advance(HOUR)
    assert await engine.tournament_create("cup", "b", duration="2h") == made
    with refused("conflict"):
        await engine.tournament_create("cup", "b", duration="3h")
    assert (await engine.tournament_list()).tournaments == [made]
    with refused("not_found", "tournament.create"):
        await engine.tenant("other").tournament_status("cup")


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"ends_at": OPENS}, "ends_at.*after starts_at"),
        ({"ends_at": None}, "ends_at.*`duration`"),
        ({"ends_at": None, "duration": "soon"}, "duration.*not a duration"),
        ({"ends_at": None, "duration": "9000000d"}, "duration.*year 9999"),
        ({"max_entries": 1_000_001}, "max_entries"),
        ({"attempts": -1}, "attempts"),
        ({"cron": "0 0 * *"}, "cron.*not a cron expression"),
        ({"cron": "0 12 * * *"}, "cron.*does not fire"),
        ({"cron": "* * * * *", "timezone": "Mars"}, "timezone"),
        ({"rewards": [{"payload": 1}]}, r"rewards\[1\].*either ranks"),
        ({"rewards": [{"payload": 1, "ranks": [3, 1]}]}, "first and last rank"),
        ({"rewards": [{"payload": 1, "top_percent": 0}]}, "more than 0"),
        ({"rewards": [{"payload": float("nan"), "top_percent": 1}]}, "payload"),
    ],
)
async def test_senseless_terms_are_refused_by_name(start, changes, complaint):
    settings = {key: value for key, value in (CUP | changes).items() if value is not None}
    with pytest.raises(ConfigError, match=complaint):
        await start(tournaments={"cup": settings})
    with refused("bad_request", complaint):
        await (await start()).tournament_create("cup", **settings)


async def test_who_may_do_what(host, clock):
    key = "a-server-key-0123456789"
    hosted = await host({"submit": "player", "public": True}, keys=[{"key": key}])
    server, ada, spectator = [await hosted.client(each) for each in (key, token("ada"), None)]
    await server.tournament_create("cup", **CUP, rewards=[Reward({"gems": 1}, top_percent=50)])
    await server.tournament_create("secret", **CUP, public=False)
    clock.set(OPENS)
    await ada.tournament_join("cup")
    await server.tournament_join("cup", "bob")
    await ada.submit("b", 5, tournament="cup")
    assert (await ada.tournament_status("cup")).entry.score == 5
    assert (await spectator.tournament_status("cup")).entrants == 2
    assert [each.tournament for each in (await spectator.tournament_list()).tournaments] == ["cup"]
    watching = server.watch(Top(tournament="secret"))
    await anext(watching)
    forbidden = [
        ada.tournament_join("cup", "cy"),
        ada.tournament_status("cup", "bob"),
        ada.tournament_close("cup"),
        ada.tournament_create("mine", **CUP),
        server.tournament_close("cup", force=True),
        spectator.tournament_status("cup", "ada"),
        spectator.tournament_status("secret"),
        spectator.top("b", tournament="secret"),
        spectator.history(tournament="secret"),
        anext(spectator.watch(Top(tournament="secret"))),
    ]
    assert await codes(forbidden) == ["forbidden"] * len(forbidden)


async def test_a_declared_tournament_closes_with_no_request_at_all(start, clock, receiver):
    await start(tournaments={"cup": CUP}, webhooks=[receiver.settings(types=["tournament.*"])])
    await turns()
    clock.set(ENDS)
    assert (await until(lambda: receiver.events))[0]["data"]["total"] == 0


async def test_a_tenant_that_a_reload_adds_has_the_declared_ones_close(host, clock):
    server = await host(tournaments={"cup": CUP})
    await server.reload(tournaments={"cup": CUP}, keys=[{"key": "k" * 16, "tenant": "new"}])
    client = await server.client("k" * 16)
    clock.set(ENDS)
    assert [event.type for event in await events(client)] == ["tournament.closed"]


async def test_what_the_config_drops_rests_until_it_is_back(start, clock, caplog):
    tables = {
        "boards": {"*": {}},
        "tournaments": {"cup": CUP},
        "leagues": {"ladder": {"divisions": ["gold", "silver"], "cron": "@daily"}},
    }
    engine = await start(**tables)
    await engine.submit(score=1, player="ada", league="ladder")
    await events(engine)
    await engine.close()
    engine = await start()
    for _ in range(3):
        clock.advance(DAY)
        assert await events(engine) == []
    assert ["waits for a config" in each.message for each in caplog.records] == [True, True]
    kinds = {event.type for event in await events(await start(**tables))}
    assert {"tournament.closed", "league.rolled"} <= kinds


async def test_the_command_line_shows_and_exports_a_tournament_by_its_own_rules(site):
    async with site.configure("[boards.other]").start().client() as client:
        await client.board_define("b", {"ranks": "dense", "format": "time_ms"})
        await client.tournament_create("cup", "b", duration="1h", join_required=False)
        for player in ("ada", "bob"):
            await play(client, player, 7)
        await client.board_delete("b")
    assert "0:00.007" in site.run("top", "b", "--tournament", "cup").stdout
    assert "\n1,bob," in site.run("export", "b", "--tournament", "cup").stdout


@pytest.mark.parametrize("shift", [-1000, 1000])
async def test_moving_the_start_of_an_open_run_does_not_begin_another(start, clock, shift):
    settings = CUP | {"join_required": False}
    clock.set(OPENS + 2000)
    await play(await start(tournaments={"cup": settings}), "ada", 5)
    moved = {"starts_at": OPENS + shift, "ends_at": ENDS + 5000}
    engine = await start(tournaments={"cup": settings | moved})
    with refused("no_attempts"):
        await play(engine, "ada", 9)
    await turns()
    clock.set(ENDS + 4999)
    await play(engine, "bob", 1)
    clock.advance(DAY)
    assert [event.data["total"] for event in await events(engine)] == [2]
    assert (await engine.tournament_status("cup")).total == 2


async def test_a_new_series_has_no_past(start):
    fridays = {"board": "b", "cron": "0 18 * * 5", "duration": "3h"}
    engine = await start(tournaments={"declared": fridays})
    await engine.tournament_create("created", **fridays)
    for name in ("declared", "created"):
        status = await engine.tournament_status(name)
        assert (status.phase, status.season) == ("upcoming", "2027-01-08T18:00:00Z")
        with refused("conflict"):
            await engine.tournament_close(name)


@pytest.mark.parametrize("wait", [timedelta(0), HOUR * 2])
async def test_an_admin_can_end_a_series(start, clock, wait):
    engine = await start()
    await engine.tournament_create("cup", "b", cron="@daily", duration="1h")
    await events(engine)
    clock.advance(wait)
    await events(engine)
    await engine.tournament_close("cup", force=True, final=True)
    for _ in range(3):
        clock.advance(DAY)
        assert len(await events(engine)) == 1
    status = await engine.tournament_status("cup")
    assert (status.phase, status.next_starts_at) == ("closed", None)
