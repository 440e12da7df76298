"""Brackets that version 0.1.0 began, in the states that today's rules would treat differently."""

import json
import lzma
from pathlib import Path

import pytest
from msgspec import to_builtins

from rankwire.server.store import read_backup

STORED = Path(__file__).with_name("stored")
ANSWERS = json.loads(lzma.decompress((STORED / "0.1.0.json.xz").read_bytes()))


@pytest.fixture
async def engine(store, start, tmp_path):
    backup = tmp_path / "backup"
    backup.write_bytes(lzma.decompress((STORED / "0.1.0.backup.xz").read_bytes()))
    await store.load(read_backup(backup))
    return await start()


async def play_to_the_end(engine, name):
    while ready := (await engine.bracket_get(name, ready=True)).matches:
        for match in ready:
            await engine.bracket_report(name, match.match, match.players[0])
    return await engine.bracket_get(name)


@pytest.mark.parametrize("name", sorted(ANSWERS.keys() - {"disputed"}))
async def test_it_keeps_its_matches_and_is_played_to_its_end(engine, start, name):
    assert to_builtins((await engine.bracket_get(name)).matches) == ANSWERS[name]["matches"]
    state = await play_to_the_end(engine, name)
    assert state.champion is not None
    assert state.cut_short == ("impossible" if name in ("swiss-cut", "swiss-doomed") else None)
    assert await (await start()).bracket_get(name) == state


@pytest.mark.parametrize("name", ["swiss-finished", "swiss-settled", "swiss-cut"])
async def test_a_swiss_that_has_ended_keeps_its_standings(engine, start, name):
    await engine.bracket_settle(name)
    state = to_builtins(await (await start()).bracket_get(name))
    for field in ("champion", "standings"):
        assert state[field] == ANSWERS[name][field]


async def test_a_running_swiss_counts_its_byes_from_now_on(engine):
    before = {place["player"]: place["buchholz"] for place in ANSWERS["swiss-running"]["standings"]}
    places = (await engine.bracket_get("swiss-running")).standings
    assert sum(place.byes for place in places) == 3
    for place in places:
        assert place.buchholz == before[place.player] + place.byes * place.points


async def test_a_paused_bracket_goes_on_where_its_dispute_allows(engine):
    state = await engine.bracket_get("disputed", ready=True)
    assert (state.phase, [match.match for match in state.matches]) == ("running", ["W2-2"])
    [listed] = (await engine.bracket_list(prefix="disputed")).brackets
    assert (listed.phase, listed.disputed_matches) == ("running", 1)


async def test_upholding_a_winner_with_the_lower_score_keeps_the_scores(engine):
    await engine.bracket_dispute("worse-score", "W1-1", player=4)
    match = await engine.bracket_resolve("worse-score", "W1-1", winner=1)
    assert (match.scores, match.original, match.disputed) == ([0, 3], None, False)


async def test_a_list_shows_a_dispute_before_anyone_opens_its_bracket(engine):
    [listed] = (await engine.bracket_list(prefix="disputed")).brackets
    assert listed.disputed_matches == 1
