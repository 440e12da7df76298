"""Rolling, closing, history and retention."""

import asyncio
from datetime import timedelta

import pytest

from rankwire.protocol import RankwireError, Rolled, to_ms
from tests.support import refused, standings, turns, until

DAY = timedelta(days=1)
DAILY = {"season": {"calendar": "daily"}}
MANUAL = {"season": {"manual": True}}


async def closes(engine):
    events = (await engine.events_list(limit=1000)).events
    return [(event.data["season"], event.data["scope"]) for event in events]


async def keys(engine, **fields):
    return [summary.season for summary in (await engine.history("b", **fields)).seasons]


async def test_a_close_leaves_a_summary_and_an_event_for_each_list(start, clock):
    engine = await start(DAILY | {"all_time": True, "score": "int64"})
    for score in range(12):
        await engine.submit("b", score, f"p{score}", scopes=["", "DE"] if score < 2 else [""])
    began = clock.now_ms()
    clock.advance(DAY)
    [summary] = (await engine.history("b")).seasons
    assert (summary.starts_at, summary.ends_at, summary.total) == (began, clock.now_ms(), 12)
    assert summary.entries == (await engine.top("b", season="2027-01-04")).entries
    assert (await engine.history("b", scope="DE")).seasons[0].total == 2
    assert await closes(engine) == [("2027-01-04", ""), ("2027-01-04", "DE")]
    event = (await engine.events_list()).events[0]
    assert (event.type, event.at, event.data["board"]) == ("season.closed", clock.now_ms(), "b")
    assert (event.data["total"], event.data["entries"][0]["score"]) == (12, "11")


async def test_small_boards_share_the_commits_of_their_closes(start, clock, store):
    engine = await start(boards={"*": DAILY})
    await asyncio.gather(*(engine.submit(f"b{n}", 1, "ada") for n in range(900)))
    commits = store.commits
    clock.advance(DAY)
    await until(lambda: all_closed(engine, 900))
    assert store.commits - commits < 900  # each close alone takes four, with its event


async def all_closed(engine, lists):
    return len(await closes(engine)) == lists


@pytest.mark.parametrize("scopes", [["DE"], ["", "DE"], [f"s{n:02}" for n in range(32)]])
async def test_a_board_closes_its_first_scopes_in_whichever_season_they_come(start, clock, scopes):
    engine = await start(DAILY)
    await engine.submit("b", 1, "ada")
    clock.advance(DAY)
    for scope in scopes:
        await engine.submit("b", 1, "ada", scope=scope)
    engine = await start(DAILY)
    clock.advance(DAY)
    assert await closes(engine) == [("2027-01-04", ""), *(("2027-01-05", each) for each in scopes)]


async def test_a_summary_that_is_too_large_keeps_its_players_and_drops_metadata(start, clock):
    engine = await start(DAILY, limits={"page_bytes": 4096})
    for score in range(12):
        await engine.submit("b", score, f"p{score}", metadata={"replay": "x" * 900})
    clock.advance(DAY)
    [summary] = (await engine.history("b")).seasons
    assert [entry.score for entry in summary.entries] == [*range(11, 1, -1)]
    assert (summary.truncated, summary.entries[-1].metadata) == (True, None)


async def test_boundaries_missed_while_down_are_closed_at_start_up(start, clock, receiver):
    engine = await start(DAILY)
    await engine.submit("b", 7, "offline-winner")
    await engine.close()
    clock.advance(400 * DAY)
    engine = await start(DAILY, webhooks=[receiver.settings()])
    [event] = await until(lambda: receiver.events)  # with no request to prompt it
    assert event["data"]["entries"][0]["player"] == "offline-winner"
    assert await closes(engine) == [("2027-01-04", "")]


async def test_a_board_that_has_left_memory_still_closes(start, clock):
    engine = await start(DAILY, limits={"idle_unload": "1m"})
    await engine.submit("b", 7, "ada")
    clock.advance(DAY / 2)
    await until(lambda: ("board", "default", "b") not in engine._runtime.host.groups)
    clock.advance(DAY / 2)
    assert await closes(engine) == [("2027-01-04", "")]


async def test_a_roll_closes_once_however_it_is_repeated(start, clock):
    engine = await start(MANUAL)
    await engine.submit("b", 7, "ada")
    clock.advance(1000 * DAY)
    assert await keys(engine) == []
    rolls = [engine.season_roll("b", "s1", key=f"k{n}") for n in range(5)]
    first, *others = await asyncio.gather(*rolls, return_exceptions=True)
    assert first == Rolled("s1", "s2", clock.now_ms(), 0)
    assert [error.code for error in others] == ["conflict"] * 4
    assert await engine.season_roll("b", "s1", key="k0") == first
    assert await engine.season_roll("b", "s2") == Rolled("s2", "s3", clock.now_ms(), 0)
    engine = await start(MANUAL)
    assert [(s.season, s.total) for s in (await engine.history("b")).seasons] == [
        ("s2", 0),
        ("s1", 1),
    ]
    assert await closes(engine) == [("s1", ""), ("s2", "")]
    assert (await engine.season("b", "s1")).ends_at == clock.now_ms()
    for season, code in (("s2", "closed"), ("s4", "not_open")):
        with refused(code):
            await engine.submit("b", 1, "ada", season=season)


@pytest.mark.parametrize("played_on", [False, True])
async def test_the_schedule_carries_on_after_an_early_roll(start, clock, played_on):
    engine = await start({"season": {"cron": "0 0 * * 1"}})
    key = (await engine.submit("b", 7, "ada")).season
    clock.advance(DAY)
    rolled = await engine.season_roll("b", key)
    assert rolled == Rolled(key, f"{key}.2", clock.now_ms(), to_ms("2027-01-11T00:00Z"))
    if played_on:
        await engine.submit("b", 1, "bob")
    clock.advance(6 * DAY)
    assert (await engine.season("b")).season == "2027-01-11T00:00:00Z"
    assert await closes(engine) == [(key, "")] + [(f"{key}.2", "")] * played_on
    with refused("conflict"):
        await engine.season_roll("b", f"{key}.2")


async def test_the_seasons_that_history_still_lacks_are_listed_as_closing(start, clock):
    engine = await start({"season": {"calendar": "daily", "grace": "2d"}})
    for _ in range(2):
        await engine.submit("b", 1, "ada")
        clock.advance(DAY)
    for season in (None, "", "2027-01-04"):
        assert (await engine.season("b", season)).closing == ["2027-01-05", "2027-01-04"]
    assert await keys(engine) == []

    clock.advance(DAY)
    assert await keys(engine) == ["2027-01-04"]
    assert (await engine.season("b")).closing == ["2027-01-05"]


@pytest.mark.parametrize(
    "season",
    [*({"calendar": unit} for unit in ("daily", "weekly", "monthly")), {"every": "36h"}],
)
async def test_a_season_of_any_schedule_can_be_ended_early(start, clock, season):
    engine = await start({"season": season})
    whole = await engine.season("b")
    keys = [whole.season, f"{whole.season}.2", f"{whole.season}.3"]
    for score, key in enumerate(keys):
        assert (await engine.submit("b", score, "ada")).season == key
        clock.advance(DAY / 24)
        if key != keys[-1]:
            rolled = await engine.season_roll("b", key)
            assert (rolled.starts_at, rolled.ends_at) == (clock.now_ms(), whole.ends_at)
    with refused("closed"):
        await engine.submit("b", 9, "ada", season=keys[1])

    engine = await start({"season": season})
    clock.set(whole.ends_at)
    assert "." not in (await engine.season("b")).season
    history = (await engine.history("b")).seasons
    assert [(each.season, each.entries[0].score) for each in history[::-1]] == [
        (key, score) for score, key in enumerate(keys)
    ]


@pytest.mark.parametrize(
    ("hook", "players"),
    [
        (lambda final: final.top(1) + final.top(1, final.total - 1), ["p11", "p0"]),
        (lambda final: ["p3", final.entry("p5"), "p3"], ["p5", "p3"]),
        (lambda final: [], []),
        (lambda final: None, None),
        (lambda final: ["p3", "invented"], None),
        (lambda final: "p3", None),
        (lambda final: 1 / 0, None),
    ],
)
async def test_a_hook_can_only_select_real_entries(start, hook, players):
    engine = await start(MANUAL, hooks={"summarize": hook})
    for score in range(12):
        await engine.submit("b", score, f"p{score}")
    await engine.season_roll("b", "s1")
    [summary] = (await engine.history("b")).seasons
    players = [f"p{n}" for n in range(11, 1, -1)] if players is None else players
    assert standings(summary) == [(12 - int(p[1:]), p, int(p[1:])) for p in players]
    assert summary.total == 12


async def play(engine, clock, days):
    for _ in range(days):
        await engine.submit("b", 1, "ada", ref="r", scopes=["", "DE"])
        clock.advance(DAY)


async def test_past_keep_seasons_are_archived_and_still_readable(start, clock):
    engine = await start({"season": {"calendar": "daily", "keep": 2}})
    await play(engine, clock, 5)
    assert await keys(engine) == ["2027-01-08", "2027-01-07"]
    first = await engine.history("b", limit=3, archived=True)
    rest = await engine.history("b", cursor=first.next, archived=True)
    assert [each.archived for each in first.seasons + rest.seasons] == [False] * 2 + [True] * 3
    assert rest.next is None
    assert await keys(engine, season="2027-01-04") == ["2027-01-04"]
    assert (await engine.top("b", season="2027-01-04")).total == 1


async def test_only_delete_after_deletes_and_it_reaches_back(start, clock, store):
    engine = await start(DAILY)
    await play(engine, clock, 5)
    await engine.history("b")
    await engine.close()
    engine = await start({"season": {"calendar": "daily", "keep": 1, "delete_after": "2.5d"}})
    await turns()
    assert await keys(engine, archived=True) == ["2027-01-08", "2027-01-07", "2027-01-06"]
    assert (await engine.top("b", season="2027-01-07")).total == 1
    clock.advance(100 * DAY)
    assert await keys(engine, archived=True, scope="DE") == ["2027-01-08"]
    assert (await engine.top("b", season="2027-01-07")).total == 0
    assert len((await engine.player_records("ada")).records) == 2
    await engine.close()
    kinds = (b"list\0", b"lists", b"refs", b"players", b"history", b"closed in order", b"shapes")
    assert [store.keys_in(kind) for kind in kinds] == [4, 2, 2, 2, 2, 1, 1]


async def test_a_retention_that_is_defined_during_a_close_applies(start, clock, store):
    engine = await start()
    await engine.board_define("d", {"season": {"manual": True}})
    await engine.submit("d", 5, "ada", scope="DE")
    await engine.season_roll("d", "s1")
    await engine.submit("d", 5, "ada", scope="DE")
    clock.advance(2 * DAY)
    store.slow_space = b"lists"
    store.may_read.clear()
    rolling = asyncio.ensure_future(engine.tenant("default").season_roll("d", "s2"))
    await turns(300)
    retention = {"season": {"manual": True, "delete_after": "1d"}}
    defining = asyncio.ensure_future(engine.board_define("d", retention))
    await turns(300)
    store.may_read.set()
    await asyncio.gather(rolling, defining)
    await turns(300)
    clock.advance(2 * DAY)
    assert (await engine.history("d", scope="DE")).seasons == []


async def test_deleting_a_board_deletes_its_seasons(start, clock, store):
    engine = await start(DAILY)
    await play(engine, clock, 2)
    await engine.submit("b", 1, "ada")
    await engine.history("b")
    await engine.board_delete("b")
    assert await keys(engine) == []
    clock.advance(DAY)
    assert len(await closes(engine)) == 4
    await engine.close()
    kinds = (b"list", b"history", b"closed in order", b"shapes", b"boards", b"outbox")
    assert [store.keys_in(kind) for kind in kinds] == [0] * len(kinds)


async def test_a_board_that_cannot_close_holds_up_no_other(start, clock):
    engine = await start(boards={"*": DAILY})
    for number in range(40):
        await engine.submit(f"gone-{number}", 1, "ada")
    await engine.submit("kept", 1, "ada")
    await engine.close()
    clock.advance(DAY)
    engine = await start(boards={"kept": DAILY})
    assert len(await closes(engine)) == 1
    await engine.close()
    assert len(await closes(await start(boards={"*": DAILY}))) == 41


@pytest.mark.parametrize("fault", ["refused", "lost", "landed"])
@pytest.mark.parametrize("at_commit", range(6))
async def test_a_failed_commit_anywhere_in_a_close_changes_nothing(
    start, clock, store, fault, at_commit
):
    engine = await start(DAILY)
    await engine.submit("b", 1, "ada", scopes=["", "DE"])
    await turns()
    store.faults = [None] * at_commit + [fault]
    clock.advance(DAY)

    async def closed():
        try:
            return len(await closes(engine)) >= 2
        except RankwireError:
            return False

    await until(closed)
    store.faults.clear()
    await engine.close()
    engine = await start(DAILY)
    assert await closes(engine) == [("2027-01-04", ""), ("2027-01-04", "DE")]
    assert await keys(engine) == ["2027-01-04"]
