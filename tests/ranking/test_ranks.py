"""Ranks and reads, with the faults that users have reported against other leaderboards."""

import asyncio
import random

import pytest

from rankwire.protocol import Boards, Export
from tests.support import refused, standings


async def fill(engine, scores, board="b", **fields):
    await asyncio.gather(
        *(engine.submit(board, score, player, **fields) for player, score in scores.items())
    )


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [("ordinal", [1, 2, 3, 4]), ("competition", [1, 2, 2, 4]), ("dense", [1, 2, 2, 3])],
)
async def test_every_read_gives_the_same_ranks(start, ranks, expected):
    engine = await start({"ranks": ranks})
    await fill(engine, {"a": 101, "b": 100, "c": 100, "d": 99})
    for entries in (
        (await engine.top("b")).entries,
        [(await engine.rank("b", player)).entry for player in "abcd"],
        (await engine.around("b", "c", 3)).entries,
        (await engine.subset("b", list("dcba"))).entries,
        [(await engine.top("b", 1, offset)).entries[0] for offset in range(4)],
    ):
        assert [entry.rank for entry in entries] == expected
        assert [entry.tied for entry in entries] == [False, True, True, False]


async def test_the_earliest_leads_within_a_millisecond_and_after_a_restart(start):
    engine = await start({"ties": "earliest"})
    await fill(engine, {"zed": 50, "amy": 50})
    assert standings(await engine.top("b")) == [(1, "zed", 50), (2, "amy", 50)]
    engine = await start({"ties": "earliest"})
    await fill(engine, {"abe": 50, "zed": 50})
    assert standings(await engine.top("b")) == [(1, "zed", 50), (2, "amy", 50), (3, "abe", 50)]


async def test_score_and_subscore_each_keep_their_direction(start):
    engine = await start({"order": "asc", "subscore_order": "desc"})
    for player, time, coins in [("slow", 61, 99), ("poor", 60, 1), ("rich", 60, 9)]:
        await engine.submit("b", time, player, subscore=coins)
    assert [entry.player for entry in (await engine.top("b")).entries] == ["rich", "poor", "slow"]


async def test_best_keeps_a_score_and_subscore_together(start):
    engine = await start()
    await engine.submit("b", 10, "ada", subscore=1)
    answer = await engine.submit("b", 5, "ada", subscore=9)
    entry = (await engine.rank("b", "ada")).entry
    assert (answer.improved, entry.score, entry.subscore, entry.submits) == (False, 10, 1, 2)


async def test_around_the_leader_is_not_padded(start):
    engine = await start()
    await fill(engine, {n: -n for n in range(10)})
    assert [entry.rank for entry in (await engine.around("b", 0, 3)).entries] == [1, 2, 3, 4]


async def test_ranks_are_the_boards_not_the_pages(start):
    engine = await start()
    await fill(engine, {n: -n for n in range(6)})
    first = await engine.top("b", 3)
    second = await engine.top("b", 3, cursor=first.next)
    assert ([entry.rank for entry in second.entries], second.next) == ([4, 5, 6], None)
    assert await engine.top("b", 3) == first
    assert (await engine.top("b", offset=99)).entries == []


@pytest.mark.parametrize("seed", range(5))
async def test_a_cursor_neither_repeats_nor_skips_those_who_stay_put(start, seed):
    rng, engine = random.Random(seed), await start({"operator": "set", "ties": "latest"})
    scores = {str(n): rng.randrange(10) for n in range(60)}
    await fill(engine, scores)
    movers, seen, cursor = rng.sample(sorted(scores), 20), [], None
    while not seen or cursor:
        page = await engine.top("b", 7, cursor=cursor)
        seen, cursor = seen + [entry.player for entry in page.entries], page.next
        await fill(engine, {mover: rng.randrange(10) for mover in movers})
        if seen[-1] not in movers:  # the record under the cursor changes, but not its place
            await engine.submit("b", scores[seen[-1]], seen[-1], name=str(rng.random()))
    assert sorted(p for p in seen if p not in movers) == sorted(set(scores) - set(movers))


async def test_a_cursor_is_good_for_its_own_list_only(start):
    engine = await start()
    await fill(engine, {"a": 1, "b": 2})
    cursor = (await engine.top("b", 1)).next
    for fields in ({"cursor": cursor, "scope": "DE"}, {"cursor": "é!"}, {"cursor": cursor[:-2]}):
        with refused("bad_request", "cursor"):
            await engine.top("b", **fields)
    with refused("bad_request", "not both"):
        await engine.top("b", offset=1, cursor=cursor)


async def test_sizes_are_clamped(start):
    engine = await start(limits={"top_default": 3, "top_max": 5, "radius_max": 2, "subset_max": 4})
    await fill(engine, {n: n for n in range(20)})
    sizes = [len((await engine.top("b", limit)).entries) for limit in (-1, 0, 4, 10**30)]
    assert sizes == [3, 3, 4, 5]
    assert [len((await engine.around("b", 10, r)).entries) for r in (-1, 0, 99)] == [1, 1, 5]
    friends = await engine.subset("b", list(range(10)))
    assert (len(friends.entries), friends.truncated) == (4, True)


async def test_pages_are_bounded_in_bytes_too(start):
    engine = await start(limits={"page_bytes": 2500})
    await fill(engine, {n: -n for n in range(5)}, metadata="x" * 1000)
    page = await engine.top("b")
    assert (len(page.entries), page.truncated) == (2, True)
    assert (await engine.top("b", cursor=page.next)).entries[0].rank == 3
    for answer in (await engine.around("b", 2), await engine.subset("b", list(range(5)))):
        assert answer.truncated
        assert [bool(entry.metadata) for entry in answer.entries] == [
            True,
            True,
            False,
            False,
            False,
        ]


async def test_each_season_and_scope_is_a_list_of_its_own(start):
    engine = await start()
    lists = [("", ""), ("s1", ""), ("", "s1"), ("s1", "DE")]
    for score, (season, scope) in enumerate(lists):
        assert (await engine.submit("b", score, 7, season=season, scope=scope)).season == season
    for score, (season, scope) in enumerate(lists):
        assert standings(await engine.top("b", season=season, scope=scope)) == [(1, "7", score)]
    assert await engine.top("b", season="current") == await engine.top("b")


async def test_reads_create_nothing(start, store):
    engine = await start(boards={"*": {}})
    assert (await engine.top("new", season="s9")).total == 0
    assert (await engine.rank("new", "ada")).entry is None
    assert (await engine.boards()).boards == []
    assert store.commits == 0


async def test_the_most_specific_family_wins(start):
    boards = {
        "*": {"title": "any"},
        "level-*": {"title": "level"},
        "level-*-hard": {"title": "hard"},
        "level-1": {"title": "exact"},
        "level-x*": {"title": "listed", "names": ["level-x1"]},
    }
    engine = await start(boards=boards)
    expected = {"a.b": "any", "level-": "level", "level-2-hard": "hard", "level-1": "exact"}
    for name, title in (expected | {"level-x1": "listed", "level-x2": "level"}).items():
        assert (await engine.boards(name)).boards[0].title == title


async def test_an_unknown_board_suggests_the_nearest(start):
    engine = await start(boards={"arcade": {}})
    with refused("not_found", "did you mean 'arcade'"):
        await engine.top("arcde")


async def test_boards_lists_the_declared_and_the_written_in_pages(start):
    engine = await start(boards={"b": {}, "level-*": {}, "x-*": {"names": ["x-1"]}})
    for name in ("level-2", "level-1", "b"):
        await engine.submit(name, 1, "ada")
    await engine.tenant("other").submit("level-9", 1, "ada")
    first = await engine.boards(limit=2)
    second = await engine.boards(limit=2, cursor=first.next)
    assert [info.board for info in first.boards + second.boards] == [
        "b",
        "level-1",
        "level-2",
        "x-1",
    ]
    assert second.next is None
    assert len((await engine.boards(prefix="level")).boards) == 2


async def test_player_records_pages_over_boards_seasons_and_scopes(start):
    boards = {"*": {}}
    engine = await start(boards=boards)
    for n in range(40):
        await fill(engine, {"ada": n, "bo": 20.5}, f"level-{n:02}")
    await engine.close()
    engine = await start(boards=boards)
    await engine.submit("arcade", 1, "ada", season="s1", scopes=["", "DE"])

    first = await engine.player_records("ada", prefix="level-", limit=25)
    second = await engine.player_records("ada", prefix="level-", limit=25, cursor=first.next)

    found = [(r.board, r.entry.rank, r.total) for r in first.records + second.records]
    assert found == [(f"level-{n:02}", 1 if n > 20 else 2, 2) for n in range(40)]
    assert second.next is None
    arcade = (await engine.player_records("ada", prefix="arc")).records
    assert [(record.season, record.scope) for record in arcade] == [("s1", ""), ("s1", "DE")]


async def test_export_gives_each_player_once_while_everyone_moves(start):
    engine = await start({"operator": "set"}, limits={"page_bytes": 4096})
    await fill(engine, {n: n for n in range(700)})
    rows, cursor = [], None
    while not rows or cursor:
        page = await engine.call(Export("b", cursor))
        rows, cursor = rows + page.rows, page.next
        await fill(engine, {n: random.Random(len(rows) + n).random() for n in range(0, 700, 7)})
    assert sorted(int(row.player) for row in rows) == list(range(700))
    scores = [row.score for row in sorted(rows, key=lambda row: row.order)]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("limit", [0, 120])
async def test_a_list_of_names_is_as_long_as_it_is_charged_for(start, limit):
    engine = await start(boards={"b*": {"names": [f"b{n}" for n in range(150)]}})
    page = await engine.call(request := Boards(limit=limit))
    assert len(page.boards) == request.entries_asked(1000) == (limit or 100)
    assert len(page.boards + (await engine.boards(cursor=page.next)).boards) == 150
