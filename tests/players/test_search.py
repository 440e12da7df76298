"""`player.search` and `player.get`."""

import asyncio
import random
import re
from datetime import timedelta

import pytest

from rankwire.protocol import Entrant, Span, Teammate, to_ms
from rankwire.server.players import _search
from tests.support import refused, token

HOUR = 3_600_000
PUBLIC = {"public": True}


def ids(answer):
    return [each.player for each in answer.players]


@pytest.fixture(params=["by reading the ranking", "by the index"])
def plan(request, monkeypatch):
    if request.param == "by the index":
        monkeypatch.setattr(_search, "_SMALL_RANKING", 0)
        monkeypatch.setattr(_search, "_CANDIDATES_A_PAGE", 2)


async def fill(api, board, names, **where):
    await asyncio.gather(
        *(api.submit(board, n, p, name, **where) for n, (p, name) in enumerate(names.items()))
    )


async def test_an_id_comes_first_then_exact_names_then_the_rest(host, plan):
    server = await host(PUBLIC)
    admin, spectator = await server.client(), await server.client(None)
    names = {f"p{n}": f"Anna {n}" for n in range(12)} | {"anna": "Zed", "h": "Hannah"}
    await fill(admin, "b", names | {"x": "ÄNNA", "y": "Mary Anna", "z": None})

    for client, board in ((admin, ""), (admin, "b"), (spectator, "b")):
        found = (await client.player_search("anna", board, limit=4)).players
        assert [(each.player, each.name, each.match) for each in found] == [
            ("anna", "Zed", "id"),
            ("x", "ÄNNA", "name"),
            ("y", "Mary Anna", "word"),
            ("p0", "Anna 0", "word"),
        ]
        assert [each.entry and each.entry.rank for each in found] == (
            [5, 3, 2, 17] if board else [None] * 4
        )
        assert ids(await client.player_search(" z ", board)) == ["z", "anna"]


async def test_others_find_only_who_is_on_a_ranking_by_the_name_that_it_shows(host, plan):
    server = await host(boards={"b": PUBLIC, "secret": {}})
    admin, spectator = await server.client(), await server.client(None)
    await fill(admin, "b", {"ada": "Ace", "bo": "Ace Two", "cy": "Acer", "di": "Di", "ed": "Ed"})
    await fill(admin, "secret", {"ada": "Real Name", "spy": "Ace"})
    await fill(admin, "b", {"de": "Ace"}, scope="DE")
    await admin.player_ban("bo", "b")

    for client in (spectator, await server.client(token("cy"))):
        found = (await client.player_search("ace", "b")).players
        assert [(e.player, e.name, e.alias) for e in found] == [
            ("ada", "Ace", None),
            ("cy", "Acer", None),
        ]
        assert ids(await client.player_search("ace", "b", scope="DE")) == ["de"]
        for text in ("real", "spy", "bo"):
            assert ids(await client.player_search(text, "b")) == []
        with refused("forbidden", "only a server can search all players"):
            await client.player_search("ace")
        with refused("forbidden"):
            await client.player_get("ada")
    with refused("forbidden", "not public"):
        await spectator.player_search("ace", "secret")

    found = (await admin.player_search("ace", "b")).players
    assert [(e.player, e.name, e.alias, e.banned, bool(e.entry)) for e in found] == [
        ("ada", "Real Name", "Ace", False, True),
        ("de", "Ace", None, False, False),
        ("spy", "Ace", None, False, False),
        ("cy", "Acer", None, False, True),
        ("bo", "Ace Two", None, True, False),
    ]


async def test_every_kind_of_ranking_can_be_searched(host, plan):
    server = await host(
        boards={"b": PUBLIC, "gold": {}, "silver": {}},
        leagues={"l": {"divisions": ["gold", "silver"], "promote": 1, "relegate": 0} | PUBLIC},
        metrics={"xp": PUBLIC},
        ratings={"ranked": {"board": "skill"} | PUBLIC, "plain": PUBLIC},
    )
    admin, spectator = await server.client(), await server.client(None)
    await admin.tournament_create("cup", "b", duration="1h", join_required=False, public=True)
    await admin.submit(score=1, player="t", name="Kim T", tournament="cup")
    await admin.league_assign("l", "g", "gold")
    for player in "gs":
        await admin.submit(score=1, player=player, name=f"Kim {player}", league="l")
    await admin.metric_record("xp", "m", 1, "Kim M")
    await admin.metric_record("xp", "old", 1, "Kim O", at="2026-01-01T12:00:00Z")
    for pool in ("ranked", "plain"):
        await admin.rating_match(pool, "1", [[Teammate(pool, name="Kim R")], ["other"]], [1, 2])
    await admin.bracket_create("duel", entrants=[Entrant("e", "Kim Z"), "f"])
    await admin.events_list()  # which waits until the pool's board has the ratings

    async def search(**where):
        found = (await spectator.player_search("kim", **where)).players
        return [(each.player, each.entry and each.entry.rank, each.board) for each in found]

    assert await search(tournament="cup") == [("t", 1, None)]
    assert await search(league="l") == [("g", 1, "gold"), ("s", 1, "silver")]
    assert await search(league="l", board="silver") == [("s", 1, "silver")]
    assert await search(metric="xp", window="daily") == [("m", 1, None)]
    assert await search(metric="xp", window=Span("2026-01-01", "2026-01-01")) == [("old", 1, None)]
    assert await search(pool="ranked") == [("ranked", 1, None)]
    assert await search(pool="plain") == [("plain", None, None)]
    everyone = ["g", "m", "old", "plain", "ranked", "s", "t", "e"]
    assert ids(await admin.player_search("kim")) == everyone
    assert (await spectator.rating_get("plain", "plain")).name == "Kim R"
    with refused("bad_request", "not both"):
        await search(board="b", metric="xp")


async def test_a_name_is_found_for_as_long_as_a_list_shows_it(start):
    engine = await start({"season": {"manual": True}})

    async def known():
        return [text for text in "ABCD" if ids(await engine.player_search(text * 2))]

    await engine.submit("b", 5, "p", "Aaa")
    await engine.submit("b", 1, "p", "Bbb")
    assert await known() == ["B"]
    await engine.season_roll("b", "s1")
    await engine.submit("b", 1, "p", "Ccc")
    assert await known() == ["B", "C"]
    profile = await engine.player_get("p")
    assert (profile.name, profile.aliases, profile.name_locked) == ("Ccc", ["Bbb"], False)

    await engine.player_rename("p", "Ddd")
    await engine.submit("b", 1, "p", "Aaa")
    assert await known() == ["D"]
    assert (await engine.player_get("p")).name_locked
    await engine.player_erase("p")
    assert await known() == ids(await engine.player_search("p")) == []
    with refused("erased"):
        await engine.player_get("p")


async def test_an_unchanged_name_adds_nothing_to_a_submit(start, store, clock):
    engine = await start({"operator": "set"})
    await engine.submit("b", 1, "ada", "Ada")
    assert ids(await engine.player_search("ad")) == ["ada"]
    journal, spaces = engine._runtime.journal, set()
    on_change = journal._on_change
    journal._on_change = lambda e, done: spaces.update(e.spaces) or on_change(e, done)
    for score in range(3):
        clock.advance(timedelta(days=2))
        await engine.submit("b", score, "ada", "Ada")
    assert {space.split(b"\0")[0] for space in spaces} == {b"list"}


async def test_names_that_were_sent_just_before_a_crash_are_found(start):
    await fill(await start(), "b", {"ada": "Ada Lovelace"})
    engine = await start()
    assert ids(await engine.player_search("love")) == ["ada"]
    assert ids(await engine.tenant("other").player_search("love")) == []


async def test_a_player_who_is_erased_while_listings_are_read_does_not_get_one(
    start, store, monkeypatch, caplog
):
    engine, reading, may_read = await start(), asyncio.Event(), asyncio.Event()
    get = store.get

    async def slow_get(keys):
        if any(space.startswith(b"directory\0") for space, _ in keys) and not reading.is_set():
            reading.set()
            await may_read.wait()
        return await get(keys)

    monkeypatch.setattr(store, "get", slow_get)
    await fill(engine, "b", {"ada": "Ada", "bo": "Adam"})
    search = asyncio.ensure_future(engine.player_search("ad"))
    await reading.wait()
    erasure = asyncio.ensure_future(engine.player_erase("ada"))
    while (await engine.top("b")).total == 2:
        await asyncio.sleep(0)
    may_read.set()
    await asyncio.gather(search, erasure)
    assert ids(await engine.player_search("ad")) == ["bo"]
    assert not [record for record in caplog.records if record.exc_info]


async def test_a_profile_has_the_bans_and_the_times(start, clock):
    engine, began = await start(metrics={"xp": {}}), clock.now_ms()

    async def seen():
        profile = await engine.player_get("ada")
        return (profile.first_seen - began) / HOUR, (profile.last_seen - began) / HOUR

    await engine.submit("b", 5, "ada", "Ada")
    clock.advance(timedelta(minutes=30))
    await engine.submit("b", 6, "ada")
    assert await seen() == (0, 0.5)
    clock.advance(timedelta(hours=2))
    await engine.submit("b", 1, "ada")  # which leaves her best as it is
    assert await seen() == (0, 2.5)
    for _ in range(2):
        clock.advance(timedelta(minutes=15))
        await engine.metric_record("xp", "ada", 1)
    await engine.board_reset("b")
    assert await seen() == (0, 3)

    await engine.player_ban("ada", until="2030-01-01T00:00:00Z", reason="aimbot")
    [ban] = (profile := await engine.player_get("ada")).bans
    assert (profile.name, ban.reason, ban.until) == ("Ada", "aimbot", to_ms("2030-01-01T00:00Z"))
    for stranger in ("bo", "ada "):
        with refused("not_found", "player.search finds"):
            await engine.player_get(stranger)
    await engine.player_ban("bo")
    assert (await engine.player_get("bo")).first_seen is None


@pytest.mark.parametrize("text", ["", " \t", "x" * 129])
async def test_a_text_that_cannot_be_a_name_is_refused(start, text):
    with refused("bad_request", "`text`"):
        await (await start()).player_search(text)


async def test_odd_texts_and_long_names_are_only_text(start):
    engine, long = await start(), "Wolfgang" * 12
    await fill(engine, "b", {"1": long + "a", "2": long + "b", "3": "a\0b", "4": "\u200b"})
    assert ids(await engine.player_search(long + "B")) == ["2"]
    assert ids(await engine.player_search("a\0b")) == ["3"]
    for text in ("%", "*", "\0", "\u200b", "1\0b"):
        assert ids(await engine.player_search(text)) == []


@pytest.mark.parametrize("seed", range(4))
async def test_searches_agree_with_a_naive_model(host, plan, seed):
    rng, server = random.Random(seed), await host(boards={"b": PUBLIC, "c": PUBLIC})
    admin, spectator = await server.client(), await server.client(None)
    lists, locked, erased = {"b": {}, "c": {}}, {}, set()

    def words():
        return " ".join(
            "".join(rng.choices("ab", k=rng.randint(1, 3))) for _ in range(rng.randint(1, 2))
        )

    def matching(text, names):
        return {p for p, name in names if re.search(f"(^| ){text}", name)}

    for _ in range(100):
        player, name, dice = f"p{rng.randrange(25)}", words(), rng.random()
        if player in erased:
            continue
        if dice < 0.75:
            await admin.submit(board := rng.choice("bbc"), rng.random(), player, name)
            lists[board][player] = locked.get(player, name)
        elif dice < 0.8:
            await admin.player_rename(player, name)
            locked[player] = name
            for names in lists.values():
                names.update({player: name} if player in names else {})
        elif dice < 0.82:
            await admin.player_erase(player)
            erased.add(player)
            for names in lists.values():
                names.pop(player, None)
        else:
            text = name[: rng.randint(1, 4)].strip()
            everywhere = [pair for names in lists.values() for pair in names.items()]
            assert set(ids(await admin.player_search(text, limit=100))) == matching(
                text, everywhere
            )
            found = ids(await spectator.player_search(text, "b", limit=100))
            assert sorted(found) == sorted(matching(text, lists["b"].items()))
            assert ids(await spectator.player_search(text, "b", limit=3)) == found[:3]
