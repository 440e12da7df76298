"""A write that has waited on a device counts once, and for the season in which it was made."""

import random
from datetime import timedelta
from functools import partial

import pytest

from rankwire.protocol import RankwireError
from tests.support import refusal_of, refused, token, turns, until
from tests.support.receipts import small_segments

HOUR = timedelta(hours=1)
WEEKLY = {"submit": "player", "season": {"calendar": "weekly"}}


async def test_a_repeat_is_refused_once_its_receipt_has_gone(start, clock):
    engine, sent_at = await start(), clock.now_ms()
    await engine.increment("b", 1, "ada", key="k")
    await engine._runtime.journal.tail.checkpoint()
    clock.advance(23 * HOUR)
    assert (await engine.increment("b", 1, "ada", key="k", sent_at=sent_at)).score == 1
    clock.advance(4 * HOUR)
    repeat = partial(engine.increment, "b", 1, "ada", key="k", sent_at=sent_at)
    error = await until(lambda: refusal_of(repeat(), "may have been applied"))
    assert (error.code, error.unsure) == ("expired", True)

    await engine.close()
    engine = await start(limits={"receipt_ttl": "30d"})
    with refused("expired"):
        await engine.increment("b", 1, "ada", key="k", sent_at=sent_at)
    assert (await engine.increment("b", 1, "ada", key="new", sent_at=clock.now_ms())).score == 2


async def test_a_server_that_was_away_for_days_still_knows_what_it_had_applied(start, clock):
    engine, sent_at = await start(), clock.now_ms()
    await engine.increment("b", 1, "ada", key="applied")
    await engine.close()
    clock.advance(100 * HOUR)
    engine = await start()
    assert (await engine.increment("b", 1, "ada", key="applied", sent_at=sent_at)).score == 1
    assert (await engine.increment("b", 1, "ada", key="lost", sent_at=sent_at)).score == 2


@pytest.mark.parametrize("seed", range(4))
async def test_nothing_applies_twice_whatever_the_clock_and_the_ttl_do(start, clock, seed):
    rng, first_sent, outcomes = random.Random(seed), {}, set()
    with small_segments():
        engine = await start()
        for _ in range(300):
            clock.advance(rng.choice([0, 0, 0, 1, 5, -2]) * HOUR)
            if rng.random() < 0.05:
                await engine.close()
                engine = await start(limits={"receipt_ttl": rng.choice(["2h", "24h", "7d"])})
            await turns(rng.choice([0, 100]))
            player = str(rng.randrange(len(first_sent) + 1))
            sent_at = first_sent.setdefault(player, clock.now_ms())
            try:
                answer = await engine.increment("b", 1, player, key=player, sent_at=sent_at)
                outcomes.add(answer.score)
            except RankwireError as error:
                outcomes.add(error.code)
    assert outcomes == {1, "expired"}


async def test_sent_at_needs_a_key(start):
    with refused("bad_request", "needs a `key`"):
        await (await start()).submit("b", 1, "ada", sent_at=0)


async def test_a_score_does_not_move_to_the_next_season(host, clock):
    ada, made_at = await (await host(WEEKLY)).client(token("ada")), clock.now_ms()
    clock.advance(timedelta(days=6))
    first = await ada.submit("b", 1, key="k", made_at=made_at)
    assert (await ada.rank("b")).entry.updated_at == clock.now_ms()  # so it wins no tie
    clock.advance(timedelta(days=1))
    assert (await ada.submit("b", 2)).season != first.season
    with refused("closed"):
        await ada.submit("b", 3, made_at=made_at)
    assert (await ada.submit("b", 1, made_at=2**53)).score == 2


async def test_a_season_takes_late_scores_during_its_grace(start, clock):
    engine = await start({"season": {"calendar": "weekly", "grace": "1h"}})
    made_at, old = clock.now_ms(), (await engine.season("b")).season
    clock.advance(timedelta(days=7))
    assert (await engine.submit("b", 1, "ada", made_at=made_at)).season == old
    assert (await engine.submit("b", 1, "ada")).season != old
    clock.advance(HOUR)
    with refused("closed"):
        await engine.increment("b", 1, "ada", made_at=made_at)


async def test_an_event_is_dated_when_it_was_made(start, clock):
    engine, made_at = await start(metrics={"steps": {}}), clock.now_ms()
    clock.advance(30 * HOUR)
    assert (await engine.metric_record("steps", "ada", 1, made_at=made_at)).at == made_at


async def test_a_late_write_takes_no_part_in_a_later_run(start, clock):
    engine = await start(tournaments={"cup": {"board": "b", "cron": "0 0 * * *", "duration": "1h"}})
    made_at = clock.now_ms()
    clock.advance(24 * HOUR)
    with refused("not_open", "the time of this write"):
        await engine.tournament_join("cup", "ada", made_at=made_at)
    assert (await engine.tournament_status("cup")).entrants == 0
