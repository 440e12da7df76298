import asyncio
import json
from itertools import count

import msgspec
import pytest

from rankwire.client import Client
from rankwire.protocol import OP_OF, OPS, Span, Top, can_name_players
from rankwire.server import Engine, MemoryStore
from rankwire.server.metrics import _feature as metric_player_data
from tests.support import refused, standings, token, until
from tests.support.world import CONFIG, TOML, live_in

GONE, ALIAS = "victim-4711", "Wanda Vanished"
NAMES = {GONE: ALIAS, "stayer-1": "Kim Kept", "stayer-2": "Kai Kept", "stayer-3": "Kit Kept"}


def text(answer):
    return msgspec.json.encode(answer).decode()


def leaks_in(data):
    return [needle for needle in (GONE, ALIAS) if needle.encode() in data]


def held(store):
    rows = (
        space + key + value for space, keys in store._spaces.items() for key, value in keys.items()
    )
    return b"".join([*rows, *(e.effects for journal in store._journals.values() for e in journal)])


async def exported(api, player, cursor=None):
    data = {}
    while True:
        page = await api.player_export(player, cursor)
        for kind, items in page.data.items():
            data.setdefault(kind, []).extend(items)
        if (cursor := page.next) is None:
            return data


@pytest.mark.parametrize("restarts", [False, True], ids=["loaded", "unloaded"])
async def test_no_file_holds_an_erased_players_id_or_name(site, restarts, monkeypatch):
    """A new op that can name a player fails this, until the world that it builds uses that op."""
    used, call = set(), Client.call
    monkeypatch.setattr(
        Client, "call", lambda self, r: used.add(OP_OF[type(r)].name) or call(self, r)
    )

    def files():
        return b"".join(path.read_bytes() for path in site.folder.glob("rankwire.db*"))

    async with site.configure(TOML).start().client() as client:
        await live_in(client, NAMES)
        # Enough others for the pages of the database to be split and rewritten.
        await asyncio.gather(
            *(client.submit("b", n, f"victim-{n}") for n in range(4000, 7000) if n != 4711)
        )
        assert leaks_in(files()) == [GONE, ALIAS]
        if restarts:
            site.stop()
            site.start()
        await client.player_erase(GONE, reason=f"{GONE} asked, in ticket 7")
        assert leaks_in(files()) == []
        assert b"Kim Kept" in files()
    site.stop()
    assert leaks_in(files() + site.log.encode()) == []
    naming = {op.name for op in OPS.values() if op.writes and can_name_players(op.request)}
    assert naming - used == set()


async def test_an_export_has_all_of_one_player_and_nothing_of_another(host):
    client = await (await host(**CONFIG)).client()
    await live_in(client, NAMES)
    await client.player_ban(GONE, "b")
    data = await exported(client, GONE)
    assert set(data) == {
        *(
            "bans",
            "directory",
            "names",
            "records",
            "submissions",
            "seats",
            "summaries",
            "leagues",
            "moves",
        ),
        *("metric_events", "metric_tallies", "ratings", "rating_history", "prepared_matches"),
        *("brackets", "bracket_matches", "disputes", "events", "audit", "receipts"),
    }
    assert "stayer" not in text(data)
    assert "Kept" not in text(data)
    lists = {(each["board"], each["season"], each["scope"]) for each in data["records"]}
    assert lists >= {("b", "", ""), ("weekly", "s1", "DE"), ("silver", "s1", ""), ("skill", "", "")}
    assert data["moves"] == [{"league": "ladder", "from": "silver", "to": "gold"}]
    assert await exported(client, "nobody") == {}


async def test_an_export_comes_in_pages(start):
    await live_in(engine := await start(**CONFIG), NAMES)
    whole = await exported(engine, GONE)
    engine = await start(**CONFIG, limits={"page_bytes": 1024})
    assert (await engine.player_export(GONE)).next is not None
    assert await exported(engine, GONE) | {"audit": 0} == whole | {"audit": 0}


async def test_a_page_of_an_export_goes_on_where_the_last_one_ended(start, monkeypatch):
    engine = await start(**CONFIG, limits={"page_bytes": 1024})
    for n in range(100):
        await asyncio.gather(
            engine.metric_record("xp", GONE, n, at=n),
            engine.rating_match("p", f"{n}", [[GONE], ["rival"]], [1, 2], key=f"{n}"),
            engine.record_set("b", n, GONE),
        )
    decoded, decode = [], metric_player_data.decode_event
    monkeypatch.setattr(
        metric_player_data, "decode_event", lambda e: decoded.append(e) or decode(e)
    )
    data = await exported(engine, GONE)
    assert [each["value"] for each in data["metric_events"]] == list(range(100))
    assert sorted(int(each["match"]) for each in data["rating_history"]) == list(range(100))
    assert sorted(int(each["answer"]["match"]) for each in data["receipts"]) == list(range(100))
    scores = [each["details"]["score"] for each in data["audit"] if each["op"] == "record.set"]
    assert scores == list(reversed(range(100)))
    assert len(decoded) < 250  # a page may look one page ahead


async def test_an_export_repeats_no_event_though_the_log_is_trimmed_meanwhile(start):
    limits = {"page_bytes": 1024, "events_kept": 12}
    engine = await start({"season": {"manual": True}}, limits=limits)

    async def close_a_season(player):
        await engine.season_roll("b", (await engine.submit("b", 1, player)).season)
        await engine.events_list()

    for _ in range(12):
        await close_a_season(GONE)
    page = await engine.player_export(GONE)
    while "events" not in page.data:
        page = await engine.player_export(GONE, page.next)
    await close_a_season("another")
    events = page.data["events"] + (await exported(engine, GONE, page.next))["events"]
    assert [each["data"]["season"] for each in events] == [f"s{n}" for n in range(1, 13)]


async def test_erasure_leaves_no_gap_and_everyone_else_as_they_were(start):
    await live_in(engine := await start(**CONFIG), NAMES)
    rating, live = await engine.rating_get("p", "stayer-1"), engine.watch(Top("b"))
    custom = Span(0, 2**42)
    assert (await anext(live)).total == (await engine.metric_top("xp", custom)).total == 4
    await engine.player_erase(GONE)

    assert standings(await anext(live)) == [(n, f"stayer-{n}", 100 - n) for n in (1, 2, 3)]
    for api in (engine, None):
        engine = api or await start(**CONFIG)
        pages = [
            await engine.top("weekly", season="s1"),
            await engine.top("weekly", season="s1", within="bucket", player="stayer-1"),
            await engine.top("skill"),
            await engine.top(tournament="cup"),
            await engine.metric_top("xp", "daily"),
            await engine.metric_top("xp", custom),
        ]
        assert [(page.total, page.entries[0].rank) for page in pages] == [(3, 1)] * len(pages)
        [summary] = (await engine.history("weekly")).seasons
        assert (summary.total, [entry.rank for entry in summary.entries]) == (4, [2, 3, 4])
        rollup = await engine.metric_get_rollup("xp")
        assert (rollup.total, len(rollup.entries)) == (4, 3)
        assert [(await engine.tournament_status(n)).entrants for n in ("open", "cup")] == [3, 4]
        assert [move.player for move in (await engine.league_roll("ladder", "s1")).moves] == [
            "stayer-1"
        ]
        assert await engine.rating_get("p", "stayer-1") == rating
        assert (await engine.rating_pending("p")).matches == []
        assert (await engine.bracket_get("entry")).entrants == 3
        table = await engine.bracket_get("table", round=1)
        [forfeited] = [match for match in table.matches if match.forfeit]
        assert (forfeited.forfeit[0][:7], forfeited.winner) == ("erased-", "stayer-3")
        assert (
            leaks_in(text([await engine.events_list(), await engine.audit_list()]).encode()) == []
        )


async def test_an_erased_id_is_refused_for_good_and_in_its_own_tenant_only(host):
    client = await (await host(**CONFIG)).client()
    await client.increment("b", 1, GONE, key="old")
    await client.player_erase(GONE, reason=f"{GONE}, ticket 7")
    await client.player_erase(GONE)
    server = await host(**CONFIG)
    client, own = await server.client(), await server.client(token(GONE))
    for write in (
        client.increment("b", 1, GONE, key="old"),
        client.metric_record("xp", GONE, 1),
        client.rating_match("p", 1, [["a"], [GONE]], [1, 2]),
        client.bracket_create("c", "single", ["a", GONE]),
        client.player_rename(GONE, "Back"),
        own.rank("b"),
        own.boards(),
    ):
        with refused("erased"):
            await write
    assert (await client.rank("b", GONE)).entry is None
    assert (await client.player_export(GONE)).erased
    entry = (await client.audit_list()).entries[-1]
    assert (entry.op, entry.by, entry.player, entry.reason) == (
        "player.erase",
        "root",
        None,
        "..., ticket 7",
    )
    assert (await (await server.client(tenant="other")).submit("b", 1, GONE)).rank == 1


async def test_erasure_survives_a_crash_after_any_commit(start, store):
    await live_in(engine := await start(**CONFIG), NAMES)
    await engine.close()
    before = {space: keys.copy() for space, keys in store._spaces.items()}
    for commits in count(1):
        store._spaces = {space: keys.copy() for space, keys in before.items()}
        doomed = await start(**CONFIG)
        await doomed.events_list()
        store.commits_left = commits
        erasing = asyncio.gather(doomed.player_erase(GONE), return_exceptions=True)
        await until(lambda: doomed._runtime.journal.read_only or erasing.done())  # noqa: B023
        store.commits_left, was_done = None, erasing.done() and not leaks_in(held(store))

        engine = await start(**CONFIG)
        assert (await engine.rank("b", GONE)).entry is None
        await until(lambda: not leaks_in(held(store)))
        assert (await engine.top("b")).total == 3
        await engine.close()
        await erasing
        if was_done:
            break
    assert commits > 20


@pytest.mark.parametrize(
    ("board", "season"), [({"season": {"manual": True}}, "s1"), ({"buckets": {"size": 2}}, "")]
)
async def test_a_deleted_record_hides_nothing_from_erasure(start, store, board, season):
    engine = await start(board)
    await engine.submit("b", 1, GONE, ALIAS)
    if season:
        await engine.season_roll("b", season)
        await engine.history("b")
    engine = await start()  # which has no seasons and no buckets
    assert (await engine.record_delete("b", GONE, season)).removed
    await engine.player_erase(GONE)
    assert leaks_in(held(store)) == []


async def test_erasing_a_champion_crowns_nobody_else(start):
    engine = await start()
    await engine.bracket_create("c", "single", [1, "loser"])
    await engine.bracket_report("c", "W1-1", 1)
    erasing = asyncio.create_task(engine.player_erase(1, reason="1, in ticket 4711"))
    while not erasing.done():
        assert (await engine.bracket_get("c")).champion != "loser"
        await asyncio.sleep(0)
    assert [each.type for each in (await engine.events_list()).events].count(
        "bracket.finished"
    ) == 1
    assert (await engine.audit_list()).entries[0].reason == "..., in ticket 4711"


async def test_an_erased_guest_cannot_renew_their_token(host):
    server = await host(auth={"guests": True})
    anyone = await server.client(None)
    guest = await anyone.guest()
    await (await server.client()).player_erase(guest.player)
    with refused("erased"):
        await anyone.guest(token=guest.token)


async def test_what_the_config_has_dropped_is_erased_too(clock):
    async with Engine(CONFIG, store=(store := MemoryStore()), clock=clock) as engine:
        await live_in(engine, NAMES)
    async with Engine({}, store=store, clock=clock) as engine:
        assert len((await exported(engine, GONE))["records"]) > 5
        await engine.player_erase(GONE)
    assert leaks_in(held(store)) == []
    async with Engine(CONFIG, store=store, clock=clock) as engine:
        assert (await engine.top("b")).total == 3


async def test_neither_loads_a_list_nor_reads_a_board_that_the_player_is_not_on(start, store):
    engine = await start(boards={"*": {}})
    for board, player in (("mine", GONE), ("mine", "other"), ("theirs", "other")):
        await engine.submit(board, 1, player)
    await engine.close()
    engine = await start(boards={"*": {}})
    store.slow_space = b"list\0"
    store.may_read.clear()
    async with asyncio.timeout(5):
        assert json.dumps((await exported(engine, GONE))["records"]).count("mine") == 1
        await engine.player_erase(GONE)
    store.may_read.set()
    assert standings(await engine.top("mine")) == [(1, "other", 1)]


@pytest.mark.parametrize("obstacle", ["shutdown", "full disk"])
async def test_an_erasure_that_cannot_finish_says_so_at_once_and_finishes_later(
    start, store, obstacle
):
    engine = await start()
    await engine.submit("b", 1, GONE, ALIAS)
    store.may_fold.clear()  # so that the erasure stops at its first checkpoint
    erasing = asyncio.create_task(engine.player_erase(GONE))
    await until(lambda: has_no_players(engine))
    async with asyncio.timeout(5):
        if obstacle == "shutdown":
            closing = asyncio.create_task(engine.close())
        else:
            store.full = True
            with refused("unavailable"):
                await engine.submit("b", 1, "another")
            store.may_fold.set()
        with refused("unavailable", "this is saved"):
            await erasing
    store.full = False
    store.may_fold.set()
    if obstacle == "shutdown":
        await closing
    await start()
    await until(lambda: not leaks_in(held(store)))


async def has_no_players(engine):
    return (await engine.top("b")).total == 0
