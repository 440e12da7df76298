import asyncio
from datetime import timedelta

import pytest
from msgspec import msgpack
from msgspec.structs import replace

from rankwire.protocol import Top
from rankwire.server import ConfigError
from tests.support import refused, standings, token, until


async def test_a_board_is_defined_for_one_tenant_and_for_good(start):
    engine = await start()
    info = await engine.board_define("laps", {"order": "asc", "season": {"every": "1h"}})
    assert (info.order, info.schedule) == ("asc", "rolling")
    await asyncio.gather(engine.submit("laps", 9, "ada"), engine.submit("laps", 7, "bo"))
    engine = await start()
    assert standings(await engine.top("laps")) == [(1, "bo", 7), (2, "ada", 9)]
    assert [each.board for each in (await engine.boards()).boards] == ["b", "laps"]
    with refused("not_found"):
        await engine.tenant("other").top("laps")


async def test_harmless_settings_change_at_once_and_the_others_only_while_it_is_empty(start):
    engine = await start()
    for order in ("desc", "asc"):
        await engine.board_define("d", {"order": order})
        await engine.top("d")
    for player, score in [("ada", 1), ("bo", 1), ("cy", 2)]:
        await engine.submit("d", score, player)
    live = engine.watch(Top("d"))
    await anext(live)
    await engine.board_define("d", {"ranks": "dense", "max_score": 5, "title": "D"})
    assert [entry.rank for entry in (await anext(live)).entries] == [1, 1, 2]
    with refused("rejected"):
        await engine.submit("d", 6, "di")
    assert (await engine.board_define("d", {"max_score": None})).title == "D"
    await engine.submit("d", 6, "di")
    for settings in ({"order": None}, {"score": "int64"}, {"season": {"manual": True}}):
        with refused("conflict", "holds scores"):
            await engine.board_define("d", settings)


@pytest.mark.parametrize(
    ("board", "settings", "code", "complaint"),
    [
        ("b", {}, "conflict", "the config declares b"),
        ("d-*", {}, "bad_request", "family"),
        ("", {}, "bad_request", "empty"),
        ("d", {"ordr": "asc"}, "bad_request", "did you mean 'order'"),
        ("d", {"min_score": 2, "max_score": 1}, "bad_request", "min_score: 2 is above"),
        ("d", {"sort_key": "nope"}, "bad_request", "no hook"),
        ("d", {"title": "x" * 20_000}, "too_large", "`settings`"),
    ],
)
async def test_a_bad_definition_is_explained(start, board, settings, code, complaint):
    engine = await start()
    with refused(code, complaint):
        await engine.board_define(board, settings)
    with refused("not_found"):
        await engine.top("d")


async def test_a_board_made_again_starts_clean(start):
    engine = await start()
    await engine.board_define("d", {"season": {"manual": True}, "title": "Old"})
    await engine.submit("d", 5, "ada", ref="m")
    await engine.season_roll("d", "s1")
    await engine.tournament_create("cup", "d", duration="1h", join_required=False)
    await engine.submit(score=5, player="ada", tournament="cup")
    await engine.submit(score=9, player="cheat", tournament="cup")
    await asyncio.gather(engine.player_ban("bo", "d"), engine.player_ban("cheat", "d"))
    live = engine.watch(Top("d"))
    await anext(live)

    await engine.board_delete("d")
    for gone in (anext(live), engine.submit("d", 1, "ada"), engine.board_delete("d")):
        with refused("not_found"):
            await gone
    assert (await engine.board_define("d", {"score": "int64"})).title == "d"
    await engine.submit("d", 1, "bo")
    engine = await start()
    assert standings(await engine.top("d")) == [(1, "bo", "1")]
    assert (await engine.top("d", season="s1")).total == 0
    assert (await engine.history("d")).seasons == (await engine.player_records("ada")).records == []
    assert standings(await engine.top(tournament="cup")) == [(1, "ada", 5)]  # by the old rules


async def test_retention_can_be_added_later(start, clock):
    engine = await start()
    await engine.board_define("d", {"season": {"manual": True}})
    await engine.submit("d", 5, "ada")
    await engine.season_roll("d", "s1")
    assert len((await engine.history("d")).seasons) == 1
    clock.advance(timedelta(days=2))
    await engine.board_define("d", {"season": {"manual": True, "delete_after": "1d"}})
    assert (await engine.history("d")).seasons == []


async def test_a_reset_keeps_settings_and_bans(start):
    engine = await start()
    await engine.board_define("d", {"title": "D"})
    await engine.submit("d", 5, "ada")
    await engine.player_ban("bo", "d")
    await engine.board_reset("d")
    assert ((await engine.top("d")).total, (await engine.boards("d")).boards[0].title) == (0, "D")
    with refused("banned"):
        await engine.submit("d", 1, "bo")


async def test_a_deletion_that_a_crash_cuts_short_is_finished(start, store):
    engine = await start()
    await engine.board_define("d")
    await engine.submit("d", 5, "ada")
    await engine.audit_list()  # so that the next commit is the deletion's
    await engine._runtime.journal.flush()
    store.commits_left = 1
    await engine.board_delete("d")
    await engine.close()
    store.commits_left = None
    engine = await start()

    async def is_purged():
        return await engine._runtime.journal.tail.checkpoint() and not store.keys_in(b"list")

    await until(is_purged)


@pytest.mark.parametrize(("fault", "order"), [("lost", "desc"), ("landed", "asc")])
async def test_a_definition_holds_exactly_if_its_commit_did(start, store, fault, order):
    engine = await start()
    await engine.board_define("d")
    await engine.audit_list()
    store.faults = [fault]
    with refused("unavailable"):
        await engine.board_define("d", {"order": "asc"})
    await engine.audit_list()
    assert (await engine.boards("d")).boards[0].order == order
    assert [(await engine.submit("d", n, n)).rank for n in (1, 2)] == [1, 1 + (order == "asc")]


async def test_making_a_board_private_ends_only_the_spectators_views(host):
    server = await host()
    admin, anyone = await server.client(), await server.client(None)
    await admin.board_define("d", {"public": True})
    theirs, ours = anyone.watch(Top("d")), admin.watch(Top("d"))
    assert (await anext(theirs)).total == (await anext(ours)).total == 0
    await admin.board_define("d", {"public": False})
    await admin.submit("d", 1, "ada")
    with refused("forbidden"):
        await anext(theirs)
    assert (await anext(ours)).total == 1


async def test_a_definition_overrides_a_family_and_the_config_overrides_it(start):
    engine = await start(boards={"*": {}})
    await engine.board_define("d", {"order": "asc"})
    await engine.submit("d", 1, "ada")
    with pytest.raises(ConfigError, match='order = "asc"'):
        await start(boards={"d": {}})
    engine = await start(boards={"*": {}})
    await engine.board_delete("d")
    assert (await engine.boards("d")).boards[0].order == "desc"


async def test_a_member_of_a_family_has_the_familys_settings_but_for_its_own(start):
    family = {
        "names": ["lap-1", "lap-2"],
        "order": "asc",
        "max_score": 99,
        "metadata": {"type": "object"},
        "season": {"every": "36h", "epoch": "2027-01-01T00:00:00Z", "grace": "1.5s"},
        "buckets": {"size": 2},
        "rewards": [{"ranks": [1, 1], "payload": {"gems": 1}}],
    }
    engine = await start(boards={"lap-*": family})
    first = await engine.submit("lap-1", 9, "ada", metadata={})
    [before] = (await engine.boards("lap-1")).boards
    changed = await engine.board_define("lap-1", {"title": "One", "max_score": False})
    assert changed == replace(before, title="One", max_score=None, version=changed.version)

    engine = await start(boards={"lap-*": family})
    later = await engine.submit("lap-1", 100, "bo", metadata={})
    assert (later.season, later.bucket, later.rank) == (first.season, 1, 2)
    with refused("bad_request"):
        await engine.submit("lap-1", 1, "cy", metadata=[])
    assert (await engine.boards("lap-2")).boards[0].max_score == 99


async def test_the_bounds_of_an_int64_board_are_taken_as_they_are_shown(start):
    low, high = str(-(2**63)), str(2**53 + 1)
    engine = await start()
    await engine.board_define("d", {"score": "int64", "min_score": low})
    await engine.board_define("d", {"max_score": high})
    engine = await start()
    [info] = (await engine.boards("d")).boards
    assert (info.min_score, info.max_score) == (low, high)
    await engine.submit("d", high, "ada")
    with refused("rejected", "max_score"):
        await engine.submit("d", 2**53 + 2, "ada")
    for bound in ("1.5", "ten", str(2**63), "9" * 100):
        with refused("bad_request", "max_score"):
            await engine.board_define("d", {"max_score": bound})
    with refused("bad_request", "without quotes"):
        await engine.board_define("floats", {"max_score": "5"})


async def test_later_edits_of_a_family_reach_a_defined_member_and_its_tournaments(host):
    server = await host(boards={"track-*": {"submit": "player", "max_score": 99}})
    admin = await server.client()
    await admin.board_define("track-1", {"title": "Monza", "max_score": 50})
    await admin.tournament_create("cup", "track-1", duration="1h", join_required=False)
    await (await server.client(token())).submit("track-1", 1)

    server = await host(boards={"track-*": {"submit": "server", "min_score": 5, "max_score": 70}})
    admin, ada = await server.client(), await server.client(token())
    for where in ({"board": "track-1"}, {"tournament": "cup"}):
        with refused("forbidden", "servers only"):
            await ada.submit(score=9, **where)
        for score in (4, 51):
            with refused("rejected"):
                await admin.submit(score=score, player="ada", **where)
    info = await admin.board_define("track-1", {"max_score": None})
    assert (info.title, info.min_score, info.max_score) == ("Monza", 5, 70)


async def test_a_tournament_keeps_the_order_that_it_began_with(start):
    engine = await start(boards={"track-*": {"order": "asc"}})
    await engine.board_define("track-1", {"title": "Monza"})
    await engine.tournament_create("cup", "track-1", duration="1h", join_required=False)
    await engine.submit(score=2, player="ada", tournament="cup")
    engine = await start(boards={"track-*": {}})
    assert (await engine.submit(score=1, player="bo", tournament="cup")).rank == 1


async def test_a_tournament_outlives_a_family_that_contradicts_it(start):
    engine = await start(boards={"t-*": {}})
    await engine.board_define("t-1", {"operator": "increment"})
    await engine.tournament_create("cup", "t-1", duration="1h", join_required=False, attempts=0)
    await engine.submit(score=2, player="ada", tournament="cup")
    await engine.board_delete("t-1")
    engine = await start(boards={"t-*": {"submit": "player"}})
    assert (await engine.submit(score=2, player="ada", tournament="cup")).score == 4


async def test_a_defined_board_outlives_its_family(start):
    family = {"order": "asc", "season": {"manual": True}, "all_time": True, "submit": "player"}
    engine = await start(boards={"t-*": family})
    await engine.board_define("t-1", {"rewards": [{"ranks": [1, 1], "payload": 1}]})
    await engine.submit("t-1", 2, "ada")
    assert (await engine.board_define("t-2", {"season": False, "rewards": False})).schedule is None
    engine = await start(boards={})
    assert ((answer := await engine.submit("t-1", 1, "bo")).season, answer.rank) == ("s1", 1)
    assert [each.submit for each in (await engine.boards()).boards] == ["server", "server"]


async def stored_by_format_1(engine, store, definition):
    """Puts a copy of the family's settings in the place of the definitions, as 0.1.0 had them."""
    await engine.player_search("nobody")  # which empties the outbox
    await engine.close()
    await store.commit_format(1, [])
    store._spaces[b"definitions"][b"default\0track-1"] = msgpack.encode(definition)
    for key, stored in store._spaces.get(b"tournaments", {}).items():
        terms = msgpack.decode(stored) | {"definition": definition}
        store._spaces[b"tournaments"][key] = msgpack.encode(terms)


async def test_what_format_1_copied_from_a_family_counts_as_not_given(start, store):
    family = {"order": "asc", "min_score": 1, "max_score": 99, "season": {"every": "1h"}}
    engine = await start(boards={"track-*": family})
    await engine.board_define("track-1")
    await engine.submit("track-1", 5, "ada")
    await engine.tournament_create("cup", "track-1", duration="1h", join_required=False)
    copy = family | {"season": {"every": "3600s"}, "title": "Monza", "max_score": 50}
    await stored_by_format_1(engine, store, copy)

    await start(boards={"track-*": family})
    engine = await start(boards={"track-*": family | {"min_score": 3, "max_score": 70}})
    [info] = (await engine.boards("track-1")).boards
    assert (info.title, info.min_score, info.max_score) == ("Monza", 3, 50)
    assert standings(await engine.top("track-1")) == [(1, "ada", 5)]
    with refused("rejected", "min_score, 3"):
        await engine.submit(score=2, player="ada", tournament="cup")


async def test_a_board_from_format_1_keeps_its_meaning_and_stays_private(start, store):
    engine = await start(boards={"track-*": {}})
    await engine.board_define("track-1")
    await engine.submit("track-1", 5, "ada")
    await engine.submit("track-1", 7, "bo")
    await stored_by_format_1(engine, store, {"title": "Monza"})

    family = {"order": "asc", "public": True, "submit": "player", "min_score": 2}
    family |= {"season": {"every": "1h"}, "rewards": [{"ranks": [1, 1], "payload": 1}]}
    for _ in range(2):
        engine = await start(boards={"track-*": family})
        [info] = (await engine.boards("track-1")).boards
        assert (info.public, info.submit, info.schedule, info.min_score) == (
            False,
            "server",
            None,
            2,
        )
        assert standings(await engine.top("track-1")) == [(1, "bo", 7), (2, "ada", 5)]
