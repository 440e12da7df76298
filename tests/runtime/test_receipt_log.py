"""The log and the index of keyed receipts, with segments of a few receipts each."""

import asyncio
import random
from datetime import timedelta

import pytest

from rankwire.protocol import RankwireError, Submitted
from rankwire.server import Engine
from rankwire.server.runtime import ALL_PARTITIONS, partition_of
from rankwire.server.runtime.groups import _receipt_index, _receipt_log, _receipt_removal
from rankwire.server.store import store_at
from tests.release.conftest import empty
from tests.support import refused, turns, until
from tests.support.receipts import small_segments

__all__ = ["empty"]

PARTITION = partition_of(("board", "default", "b"))
HOUR_MS = 3_600_000


@pytest.fixture(autouse=True)
def small():
    with small_segments():
        yield


def index_of(engine):
    return engine._runtime.host.receipt_logs.of(PARTITION).index


def kept_bytes(engine):
    index = index_of(engine)
    pages = [page for segment in index._segments for page in segment.pages]
    return 8 * sum(map(len, pages)) + (index._filter.size_bytes if index._filter else 0)


async def count(engine, keys):
    answers = await asyncio.gather(*(engine.increment("b", 1, "ada", key=str(n)) for n in keys))
    return [answer.score for answer in answers]


async def fill(engine, receipts):
    for start in range(0, receipts, 10):
        await count(engine, range(start, start + 10))
        await index_of(engine).start_upkeep()


async def crash(engine):
    runtime = engine._runtime
    runtime.node.out_of_service, runtime.journal.certain = "it has crashed", False
    for task in runtime.tasks:
        task.cancel()
    await runtime.tasks.stop(lambda _: True)
    await runtime.step_down("it has crashed")
    runtime.journal.certain = False  # so that closing it takes no checkpoint


@pytest.mark.parametrize("index_bytes", [0, 3000, 2**20])
@pytest.mark.parametrize("seed", range(6))
async def test_it_agrees_with_a_dict_whatever_fails(start, store, clock, seed, index_bytes):
    rng = random.Random(seed)
    limits = {"receipt_index_bytes": index_bytes, "receipt_ttl": "10h", "checkpoint_bytes": 8192}
    firsts = {}  # by key: the time, the delta and the answer
    total = 0

    async def attempt(session, key, delta):
        try:
            return await session.increment("b", delta, "ada", key=str(key))
        except RankwireError as error:
            return error

    async def disturb():
        nonlocal engine
        await turns(rng.randrange(12))
        match rng.randrange(12):
            case 0:
                await crash(engine)
                engine = await start(limits=limits)
            case 1:  # as when another node takes over, and later hands back
                await engine._runtime.step_down("it is moving")
                await engine._runtime.journal.claim(sorted(ALL_PARTITIONS))
                await engine._runtime.start()
            case 2 | 3:
                store.faults = [None] * rng.randrange(3) + [
                    rng.choice(["refused", "lost", "landed"])
                ]

    engine = await start(limits=limits)
    for _ in range(120):
        clock.advance(timedelta(minutes=rng.choice([0, 0, 1, 60])))
        now_ms = clock.now_ms()
        firsts = {key: each for key, each in firsts.items() if now_ms - each[0] <= 10 * HOUR_MS}
        deltas = {rng.randrange(900): rng.choice([1, 1, 1, 2]) for _ in range(rng.randrange(30))}
        results, waiting = {}, [*deltas, *rng.sample(list(deltas), len(deltas) // 3)]
        disturbance = asyncio.create_task(disturb())
        while waiting:
            sessions = [engine.tenant("default") for _ in range(3)]
            sent = (attempt(rng.choice(sessions), key, deltas[key]) for key in waiting)
            outcomes = list(zip(waiting, await asyncio.gather(*sent), strict=True))
            await disturbance
            waiting = [key for key, outcome in outcomes if getattr(outcome, "retry", False)]
            for key, outcome in outcomes:
                if not getattr(outcome, "retry", False):
                    outcome = getattr(outcome, "code", outcome)
                    assert results.setdefault(key, outcome) == outcome
        await disturbance

        for key, result in results.items():
            if key in firsts:
                assert result == (firsts[key][2] if firsts[key][1] == deltas[key] else "conflict")
            else:
                assert isinstance(result, Submitted)
                assert result.score > total
        new = results.keys() - firsts.keys()
        firsts |= {key: (now_ms, deltas[key], results[key]) for key in new}
        assert not new or max(results[key].score for key in new) == total + sum(
            map(deltas.get, new)
        )
        total += sum(map(deltas.get, new))
        assert kept_bytes(engine) <= index_bytes

    store.faults = []
    assert (await engine.rank("b", "ada")).entry.score == total

    async def swept():
        clock.advance(timedelta(hours=11))
        await turns(200)
        await engine._runtime.journal.tail.checkpoint()
        return store.keys_in(b"receipts") == 2  # the manifest and the horizon

    await until(swept)
    assert kept_bytes(engine) == 0
    assert not index_of(engine)._recent


async def test_a_new_key_needs_no_lookup_in_the_store(start, store, monkeypatch):
    engine = await start()
    await fill(engine, 1000)
    assert 1 <= len(index_of(engine)._segments) <= 7
    monkeypatch.setattr(engine._runtime.reader, "get_each", None)
    monkeypatch.setattr(_receipt_index.ReceiptIndex, "frames_with", lambda *_: [])
    assert await count(engine, range(1000, 1020)) == list(range(1001, 1021))


async def test_segments_are_merged_even_if_a_seal_is_always_due(start, monkeypatch):
    monkeypatch.setattr(_receipt_index, "_SEAL_AT_MOST", 200)
    monkeypatch.setattr(_receipt_index, "_PAGES_A_STEP", 16)
    engine = await start()
    for first in range(0, 3000, 20):
        await count(engine, range(first, first + 20))
    assert len(index_of(engine)._segments) < 12


async def test_the_filter_rules_out_most_new_keys_and_shrinks_as_receipts_expire(start, clock):
    engine, rng = await start(), random.Random(1)
    await fill(engine, 1000)
    passed = [index_of(engine)._filter.may_hold(rng.getrandbits(64)) for _ in range(1000)]
    assert sum(passed) < 160
    await engine._runtime.journal.tail.checkpoint()
    clock.advance(timedelta(hours=25))
    await until(lambda: not index_of(engine)._segments)
    await fill(engine, 50)
    assert index_of(engine)._filter.size_bytes == 64
    assert await count(engine, range(50)) == list(range(1001, 1051))


async def test_a_frame_does_not_outlast_the_rows_that_an_erasure_finds_it_by(
    start, store, clock, monkeypatch
):
    monkeypatch.setattr(_receipt_removal, "_SWEEP_PAGE_FRAMES", 1)
    engine = await start()
    await engine.submit("b", 1, "ada", metadata="private")
    await turns()
    began_ms = clock.now_ms()
    for hours, score in [(10, 2), (0, 3)]:  # the sweep of frames stops at the first of these
        monkeypatch.setattr(clock, "now_ms", lambda hours=hours: began_ms + hours * HOUR_MS)
        await engine.submit("b", score, "ada", metadata="private", key=str(score))
    monkeypatch.delattr(clock, "now_ms")
    checkpoint = engine._runtime.journal.tail.checkpoint
    frames = _receipt_log.frames_space(PARTITION)
    await checkpoint()
    assert (store.keys_in(b"receipts"), store.keys_in(frames)) == (4, 2)
    clock.advance(timedelta(hours=25))

    async def pointer_is_swept():
        return await checkpoint() and store.keys_in(b"receipts") < 4

    await until(pointer_is_swept)
    assert (store.keys_in(b"receipts"), store.keys_in(frames)) == (3, 1)


async def test_an_erasure_blanks_one_receipt_of_a_large_frame(tmp_path, clock, monkeypatch):
    monkeypatch.setattr(_receipt_log, "_FRAME_BYTES", 2**16)  # it takes many pages of the file
    players = [f"player-{n:03}" for n in range(300)]
    config, url = {"boards": {"b": {}}}, f"sqlite:///{tmp_path / 'rankwire.db'}"
    async with Engine(config, store=url, clock=clock) as engine:
        await asyncio.gather(*(engine.submit("b", 1, p, metadata=f"old {p}") for p in players))
        answers = await asyncio.gather(*(engine.submit("b", 2, p, key=p) for p in players))
    assert b"old player-150" in (tmp_path / "rankwire.db").read_bytes()
    async with Engine(config, store=url, clock=clock) as engine:
        await engine.player_erase("player-150")
        assert await engine.submit("b", 2, "player-151", key="player-151") == answers[151]
        with refused("erased"):
            await engine.submit("b", 2, "player-150", key="player-150")
    assert b"player-150" not in (tmp_path / "rankwire.db").read_bytes()


async def test_the_first_write_after_a_restart_does_not_wait_for_the_segments(start, monkeypatch):
    await fill(engine := await start(), 500)
    await engine.close()
    monkeypatch.setattr(
        _receipt_index.ReceiptIndex, "_load_pages", lambda *_: asyncio.Event().wait()
    )
    engine = await start()
    assert await count(engine, [500, 0, 250, 499]) == [501, 1, 251, 500]
    assert kept_bytes(engine) == 0


async def test_digests_that_begin_alike_are_told_apart(start, monkeypatch):
    monkeypatch.setattr(_receipt_index, "_TAG_BYTES", 0)
    await fill(engine := await start(), 100)
    assert await count(engine, range(110)) == list(range(1, 111))


async def test_frame_numbers_may_outgrow_the_bits_of_an_entry(start):
    engine = await start()
    await count(engine, [0])
    extent = index_of(engine)._recent_extent
    index_of(engine)._recent.clear()
    extent.first_frame = extent.end_frame = 2**24 - 5
    await fill(engine, 200)
    await engine.close()
    assert await count(await start(), range(200)) == list(range(2, 202))


async def test_new_keys_are_refused_while_the_upkeep_is_far_behind(start, monkeypatch):
    engine = await start()
    monkeypatch.setattr(_receipt_index, "_UNSEALED_MAX", 30)
    with monkeypatch.context() as stuck:
        stuck.setattr(_receipt_index.ReceiptIndex, "_keep_up", lambda _: asyncio.sleep(0))
        await fill(engine, 30)
        with refused("overloaded", "the index of receipts is behind"):
            await count(engine, [30])
        assert await count(engine, [7]) == [8]
    await index_of(engine).start_upkeep()
    assert await count(engine, [30]) == [31]


@pytest.mark.parametrize("index_bytes", [0, 2**20])
async def test_segments_survive_a_restart_and_a_backup(empty, store, clock, index_bytes):
    config = {"boards": {"b": {}}, "limits": {"receipt_index_bytes": index_bytes}}
    async with Engine(config, store=empty[1], clock=clock) as engine:
        await fill(engine, 200)
    async with Engine(config, store=empty[1], clock=clock) as engine:
        assert await count(engine, range(205)) == list(range(1, 206))
        await index_of(engine).start_upkeep()
        assert (kept_bytes(engine) >= 8 * 190) == bool(index_bytes)
    await store.load(store_at(empty[1]).dump())  # this also checks the count of each space's keys
    async with Engine(config, store=store, clock=clock) as engine:
        assert await count(engine, range(210)) == list(range(1, 211))
