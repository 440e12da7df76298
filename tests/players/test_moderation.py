import asyncio
from datetime import timedelta

import pytest

from rankwire.protocol import Export, ListAudit, MetricTop, Span, Top
from tests.support import refused, standings, token, turns, until
from tests.support.world import CONFIG, live_in

NAMES = {"ada": "Ada", "bo": "Bo", "cy": "Cy", "di": "Di"}
HOUR = timedelta(hours=1)


async def rankings(engine):
    pages = [
        await engine.top("b"),
        await engine.top("weekly", season="s1", scope="DE"),
        await engine.top("weekly", season="s1", within="bucket", player="bo"),
        await engine.top("silver", season="s1"),
        await engine.top(tournament="cup"),
        await engine.top("skill"),
        await engine.subset("b", list(NAMES)),
        await engine.around("b", "bo"),
        await engine.metric_top("xp", "weekly"),
        await engine.metric_top("xp", Span(0, 2**42)),
        await engine.metric_get_rollup("xp"),
    ]
    return [[(entry.rank, entry.player, entry.name) for entry in page.entries] for page in pages]


async def test_a_banned_leader_leaves_no_gap_and_comes_back_when_it_expires(start, clock):
    await live_in(engine := await start(**CONFIG), NAMES)
    before, views = await rankings(engine), [engine.watch(Top("b")), engine.watch(MetricTop("xp"))]

    async def leaders():
        return [(await anext(view)).entries[0].player for view in views]

    assert await leaders() == ["ada"] * 2
    await engine.player_ban("ada", until=clock.now_ms() + 1000)
    without = [[(n, *rest) for n, (_, *rest) in enumerate(page[1:], 1)] for page in before]
    assert await rankings(engine) == without
    assert await leaders() == ["bo"] * 2
    assert [entry.rank for entry in (await engine.history("weekly")).seasons[0].entries] == [
        2,
        3,
        4,
    ]
    assert [row.player for row in (await engine.call(Export("b"))).rows] == ["bo", "cy", "di"]
    for write in (
        engine.submit("b", 1, "ada"),
        engine.metric_record("xp", "ada", 1),
        engine.tournament_join("open", "ada"),
        engine.bracket_register("entry", "ada"),
        engine.league_assign("ladder", "ada", "gold"),
    ):
        with refused("banned", "until 2027-01-04T00:00:01Z"):
            await write

    clock.advance(timedelta(seconds=1))
    assert await rankings(engine) == before  # however late the timer is
    assert await leaders() == ["ada"] * 2
    await engine.player_ban("ada")
    engine = await start(**CONFIG)
    assert await rankings(engine) == without
    assert (await engine.player_unban("ada")).lifted == 1
    assert await rankings(engine) == before


@pytest.mark.parametrize("ranks", ["ordinal", "competition", "dense"])
async def test_an_unban_restores_the_very_place(start, ranks):
    engine = await start({"ties": "earliest", "ranks": ranks, "buckets": {"size": 5}})
    for player, score in [("zed", 9), ("amy", 5), ("bo", 5), ("cy", 1)]:
        await engine.submit("b", score, player)
    before = await engine.top("b", within="bucket", player="cy")
    await asyncio.gather(engine.player_ban("zed"), engine.player_ban("amy", "b"))
    assert standings(await engine.top("b", within="bucket", player="cy")) == [
        (1, "bo", 5),
        (2, "cy", 1),
    ]
    await asyncio.gather(engine.player_unban("zed"), engine.player_unban("amy", "b"))
    assert await engine.top("b", within="bucket", player="cy") == before


async def test_a_ban_from_one_board_reaches_its_tournaments_and_nothing_else(start):
    await live_in(engine := await start(**CONFIG), NAMES)
    await engine.player_ban("ada", "b", reason="cheats")
    leaders = [page[0][1] for page in await rankings(engine)]
    assert leaders == ["bo", "ada", "ada", "ada", "bo", "ada", "bo", "bo", "ada", "ada", "ada"]
    assert [(ban.player, ban.board, ban.reason) for ban in (await engine.player_bans()).bans] == [
        ("ada", "b", "cheats")
    ]
    assert (await engine.tenant("other").submit("b", 1, "ada")).rank == 1
    with refused("not_found", "did you mean"):
        await engine.player_ban("ada", "weakly")
    with refused("bad_request", "has passed"):
        await engine.player_ban("ada", until=0)
    await engine.player_ban("bo")
    with refused("conflict", "banned everywhere"):
        await engine.player_unban("bo", "b")


async def test_a_retry_of_a_write_from_before_the_ban_gets_its_answer(start):
    engine = await start()
    first = await engine.submit("b", 1, "ada", key="k")
    await engine.player_ban("ada")
    assert await engine.submit("b", 1, "ada", key="k") == first


@pytest.mark.parametrize(("fault", "total"), [("lost", 1), ("landed", 0)])
async def test_a_ban_holds_exactly_if_its_commit_did(start, store, fault, total):
    engine = await start()
    await engine.submit("b", 1, "ada")
    store.faults = [fault]
    with refused("unavailable"):
        await engine.player_ban("ada")
    assert len((await engine.audit_list()).entries) == 1 - total
    assert (await engine.top("b")).total == total


async def test_the_banned_get_no_reward_and_keep_their_division(start):
    boards = {"gold": {}, "silver": {"rewards": [{"ranks": [1, 1], "payload": 1}]}}
    leagues = {"l": {"divisions": ["gold", "silver"], "promote": 1, "relegate": 1}}
    engine = await start(boards=boards, leagues=leagues)
    for player in ("idle", "zz-banned"):
        await engine.league_assign("l", player, "gold")
    for player, score in [("ada", 9), ("bo", 5)]:
        await engine.submit("silver", score, player)
    await asyncio.gather(engine.player_ban("ada", "silver"), engine.player_ban("zz-banned"))
    moves = (await engine.league_roll("l", "s1")).moves
    assert [(move.player, move.to) for move in moves] == [("idle", "silver"), ("bo", "gold")]
    grants = [e.data["grants"] for e in (await engine.events_list()).events if "grants" in e.data]
    assert [grant["player"] for [grant] in grants] == ["bo"]
    await engine.player_unban("zz-banned")
    assert (await engine.league_me("l", "zz-banned")).division == "gold"


async def test_bans_during_a_roll_lose_and_double_nobody(start):
    leagues = {"l": {"divisions": ["gold", "silver"], "promote": 50}}
    engine = await start(boards={"gold": {}, "silver": {}}, leagues=leagues)
    await asyncio.gather(*(engine.submit("silver", -n, n) for n in range(3000)))
    rolling = asyncio.create_task(engine.league_roll("l", "s1"))
    for player in range(10):
        await turns(3)
        await engine.player_ban(player)
    await rolling
    [rolled] = [e.data for e in (await engine.events_list()).events if e.type == "league.rolled"]
    assert (rolled["members"], rolled["promoted"]) == (3000, 50)


async def test_a_banned_entrant_forfeits_and_is_no_champion(start):
    engine = await start()
    await engine.bracket_create("c", "round_robin", ["ada", "bo", "cy"])
    await engine.player_ban("ada")
    [match] = (await engine.bracket_get("c", ready=True)).matches
    await engine.bracket_report("c", match.match, "bo")
    stale = (await engine.bracket_get("c")).settlement
    await engine.player_ban("bo")
    state = await engine.bracket_get("c")
    assert (state.champion, [(p.rank, p.player) for p in state.standings]) == ("cy", [(1, "cy")])
    with refused("conflict"):
        await engine.bracket_settle("c", stale)
    await engine.bracket_settle("c", state.settlement)
    await engine.player_unban("bo")
    assert (await engine.bracket_get("c")).champion == "cy"


async def test_a_banned_players_rating_is_current_when_they_come_back(start):
    engine = await start(ratings={"p": {"board": "skill"}})
    await engine.player_ban("ada")
    await engine.rating_match("p", 1, [["ada"], ["bo"]], [1, 2])
    await engine.events_list()
    assert standings(await engine.top("skill")) == [(1, "bo", 1484)]
    await engine.player_unban("ada")
    assert standings(await engine.top("skill"))[0] == (1, "ada", 1516)


@pytest.mark.parametrize("restarts", [False, True], ids=["loaded", "unloaded"])
async def test_a_rename_reaches_everything(start, restarts):
    await live_in(engine := await start(**CONFIG), NAMES)
    await rankings(engine)
    engine = await start(**CONFIG) if restarts else engine
    live = engine.watch(Top("b"))
    await anext(live)
    await engine.player_rename("ada", "Player 1")
    assert (await anext(live)).entries[0].name == "Player 1"
    for api in (engine, None):
        engine = api or await start(**CONFIG)
        assert {page[0] for page in await rankings(engine)} == {(1, "ada", "Player 1")}
        assert (await engine.history("weekly")).seasons[0].entries[0].name == "Player 1"
        assert (await engine.bracket_get("duel")).standings[0].name == "Player 1"
        assert (await engine.rating_pending("p")).matches[0].teams[0][0].name == "Player 1"


async def test_a_new_name_outlasts_the_one_in_a_token(host):
    server = await host({"submit": "player"})
    admin, ada = await server.client(), await server.client(token("ada", name="Rude"))
    for name, shown in [("Polite", "Polite"), (None, "Rude")]:
        await admin.player_rename("ada", name)
        await ada.submit("b", 1)
        assert (await ada.rank("b")).entry.name == shown


async def test_an_admin_sets_a_record_whatever_the_rules(start):
    board = {"max_score": 10, "season": {"manual": True}}
    engine = await start(board, hooks={"validate": lambda sent, _: sent.score == 9})
    await engine.submit("b", 9, "ada", "Ada", metadata={"level": 1})
    await engine.record_set("b", 50, "bo")
    await engine.season_roll("b", "s1")
    await engine.history("b")
    await engine.player_ban("ada")
    await engine.record_set("b", 2, "ada", season="s1")
    assert standings(await engine.top("b", season="s1")) == [(1, "bo", 50)]
    await engine.player_unban("ada")
    entry = (await engine.rank("b", "ada", season="s1")).entry
    assert (entry.score, entry.name, entry.metadata, entry.submits) == (2, "Ada", {"level": 1}, 1)
    with refused("closed"):
        await engine.record_set("b", 2, "new", season="s1")


async def test_recent_submissions_can_be_looked_up(start, clock):
    engine = await start(boards={"b": {"score": "int64"}, "all": {"keep_submissions": True}})
    for board, score, ref in [("b", 5, "m1"), ("all", 4, None), ("b", 3, "m2"), ("b", 2, None)]:
        clock.advance(HOUR)
        await engine.submit(board, score, "ada", ref=ref)
    found = (await engine.player_submissions("ada")).submissions
    assert [(each.board, each.score, each.ref) for each in found] == [
        ("b", "3", "m2"),
        ("all", 4, None),
        ("b", "5", "m1"),
    ]
    assert (await engine.player_submissions("ada", "b", limit=1)).submissions == found[:1]


async def test_each_action_is_audited_once_with_who_when_and_why(host, clock):
    keys = [{"name": "mod", "key": "m" * 16, "role": "admin"}]
    server = await host(keys=keys)
    mod = await server.client("m" * 16)
    live = mod.watch(ListAudit(limit=1))
    assert (await anext(live)).entries == []
    for _ in range(2):
        await mod.player_ban("ada", "b", reason="speed hack", key="k")
    assert (await anext(live)).entries[0].op == "player.ban"
    with refused("not_found"):
        await mod.board_reset("nope")
    for action in (mod.record_set("b", 3, 7), mod.player_export("ada"), mod.board_reset("b")):
        await action
        await mod.audit_list()

    mod = await (await host(keys=keys)).client("m" * 16)
    page = await mod.audit_list(limit=3)
    assert [(each.id, each.op, each.player, each.details) for each in page.entries] == [
        (4, "board.reset", None, {}),
        (3, "player.export", "ada", {}),
        (2, "record.set", "7", {"score": 3}),
    ]
    [ban] = (await mod.audit_list(cursor=page.next)).entries
    assert (ban.by, ban.at, ban.board, ban.reason) == ("mod", clock.now_ms(), "b", "speed hack")
    assert [each.id for each in (await mod.audit_list("ada")).entries] == [3, 1]


@pytest.mark.parametrize(
    ("role", "reason", "is_logged"),
    [("admin", None, True), ("server", "by hand", True), ("server", None, False)],
)
async def test_a_contests_steps_are_audited_for_an_admin_or_a_reason(host, role, reason, is_logged):
    server = await host(**CONFIG, keys=[{"name": "k", "key": "k" * 16, "role": role}])
    api = await server.client("k" * 16)
    await api.tournament_create("cup", "b", starts_at=0, ends_at=1)
    await api.bracket_create("duel")
    for player in ("ada", "bo"):
        await api.bracket_register("duel", player)
        await api.submit("b", 1, player)
    await api.season_roll("weekly", "s1", reason=reason)
    await api.tournament_close("cup", reason=reason)
    for _ in range(2):  # a repeat changes nothing
        await api.league_roll("ladder", "s1", reason=reason)
        await api.bracket_seal("duel", reason=reason)
        await api.bracket_report("duel", "W1-1", "ada", reason=reason)
        await api.bracket_settle("duel", reason=reason)

    steps = "season.roll tournament.close league.roll bracket.seal bracket.report bracket.settle"
    entries = (await (await server.client()).audit_list()).entries
    logged = sorted((each.op, each.by, each.reason) for each in entries)
    assert logged == [(op, "k", reason) for op in sorted(steps.split()) if is_logged]


async def test_the_audit_log_spells_out_large_integers_in_lists_too(start):
    engine = await start()
    await engine.board_define("d", {"metadata": {"enum": [1, {"id": [2**53 + 1]}]}})
    [entry] = (await engine.audit_list()).entries
    assert entry.details["settings"] == {"metadata": {"enum": [1, {"id": [str(2**53 + 1)]}]}}


async def rulings_on(engine, player):
    return [
        (await op).known
        for op in (
            engine.player_ban(player),
            engine.player_rename(player, "Name"),
            engine.player_unban(player),
            engine.player_export(player),
            engine.player_erase(player),
            engine.player_erase(player),
            engine.player_export(player),
        )
    ]


async def test_a_ruling_on_an_id_that_never_played_says_so_and_takes_effect(start):
    engine = await start()
    await engine.submit("b", 1, "ada")
    await engine.tenant("other").submit("b", 1, "ada ")
    assert not (await engine.player_ban("ada ")).known
    with refused("banned"):
        await engine.submit("b", 1, "ada ")
    assert await rulings_on(engine, "ada ") == [False] * 7
    assert await rulings_on(engine, "ada") == [True] * 7


async def test_any_kind_of_play_makes_a_player_known(start):
    engine = await start(**CONFIG)
    await engine.submit("b", 1, "deleted")
    await engine.record_delete("b", "deleted")
    await engine.metric_record("xp", "measured", 1)
    await engine.rating_match("p", "m", [["rated"], ["beaten"]], [1, 2])
    await engine.league_assign("ladder", "assigned", "gold")
    await engine.bracket_create("cup", entrants=["entered", "opponent"])
    for player in ("deleted", "measured", "rated", "assigned", "entered"):
        assert (await engine.player_ban(player)).known, player
    _, ban = await asyncio.gather(engine.submit("b", 1, "just now"), engine.player_ban("just now"))
    assert ban.known


async def test_a_deleted_board_does_not_lift_a_later_ban(start, clock, monkeypatch):
    engine = await start()
    await engine.submit("b", 1, "ada")
    await engine.player_ban("ada", "b")
    jobs, delayed = engine._runtime.jobs, []
    with monkeypatch.context() as patch:  # so that the message about the deletion arrives late
        patch.setattr(jobs, "kick", lambda *args, **more: delayed.append((args, more)))
        deleting = asyncio.ensure_future(engine.board_delete("b"))
        await until(lambda: any(args[0][0] == "board deleted" for args, _ in delayed))
        clock.set(clock.now_ms() + 1)
        await engine.player_ban("bo", "b")
    for args, more in delayed:
        jobs.kick(*args, **more)
    await deleting
    assert [ban.player for ban in (await engine.player_bans()).bans] == ["bo"]
