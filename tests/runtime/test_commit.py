"""Nothing is shown before it is durable, and a failed commit leaves nothing behind."""

import asyncio
import random
import time
from collections import Counter

import pytest

from rankwire.protocol import RankwireError, Top
from rankwire.server import Rejected
from rankwire.server.ranking._ranking import Ranking
from rankwire.server.runtime.commit import _tail
from rankwire.server.store import StoreError
from tests.support import refused, standings, turns, until


def soon(call):
    return asyncio.ensure_future(call)


async def test_answers_wait_for_the_commit_of_what_they_saw(start, store):
    engine = await start(boards={"b": {"max_score": 9}, "other": {}})
    await engine.increment("b", 1, "ada")
    view = engine.watch(Top("b"))
    await anext(view)
    store.may_commit.clear()

    write = soon(engine.increment("b", 8, "ada", key="k"))
    await turns()
    replay, read = soon(engine.increment("b", 8, "ada", key="k")), soon(engine.top("b"))
    refusal, push = soon(engine.increment("b", 1, "ada")), soon(anext(view))
    await turns()

    assert not any(each.done() for each in (write, replay, read, refusal, push))
    assert (await engine.top("other")).total == 0
    store.may_commit.set()
    assert await write == await replay
    assert standings(await read) == standings(await push) == [(1, "ada", 9)]
    with refused("rejected"):
        await refusal


async def test_concurrent_writes_share_a_commit(start, store):
    engine = await start(boards={"*": {}})
    await asyncio.gather(*(engine.submit(f"b{n}", 0, "ada") for n in range(20)))
    before = store.commits
    await asyncio.gather(*(engine.submit(f"b{n % 20}", n, n) for n in range(1000)))
    assert store.commits == before + 1


@pytest.mark.parametrize(("fault", "applied"), [("refused", 0), ("lost", 0), ("landed", 10)])
async def test_a_failed_commit_takes_the_next_batch_with_it(start, store, fault, applied):
    engine = await start()
    await engine.increment("b", 1, "ada")
    store.may_commit.clear()
    store.faults.append(fault)
    first = soon(engine.increment("b", 10, "ada", key="first"))
    await turns()
    second, read = soon(engine.increment("b", 100, "ada", key="second")), soon(engine.top("b"))
    await turns()
    store.may_commit.set()

    for write in (first, second):
        with refused("unavailable", "nothing was changed" if fault == "refused" else "same key"):
            await write
    assert standings(await read) == [(1, "ada", 1 + applied)]
    assert (await engine.increment("b", 10, "ada", key="first")).score == 11
    assert (await engine.increment("b", 100, "ada", key="second")).score == 111
    assert standings(await (await start()).top("b")) == [(1, "ada", 111)]


async def test_a_view_learns_of_a_commit_whose_reply_was_lost(start, store):
    engine = await start()
    view = engine.watch(Top("b"))
    await anext(view)
    store.faults.append("landed")
    with refused("unavailable"):
        await engine.submit("b", 1, "ada")
    assert standings(await anext(view)) == [(1, "ada", 1)]


async def succeeds(call):
    try:
        return await call
    except RankwireError as error:
        assert error.retry  # noqa: PT017


async def test_a_full_disk_is_read_only_until_it_has_room(start, store):
    engine = await start()
    first = await engine.submit("b", 1, "ada", key="k")
    store.full = True
    for _ in range(2):
        with refused("unavailable"):
            await engine.submit("b", 2, "ada")
        assert standings(await engine.top("b")) == [(1, "ada", 1)]
    assert await engine.submit("b", 1, "ada", key="k") == first
    store.full = False
    assert (await until(lambda: succeeds(engine.submit("b", 2, "ada")))).score == 2


async def test_while_a_commit_is_in_doubt_its_board_is_not_read(start, store):
    engine = await start(boards={"*": {}})
    await engine.submit("untouched", 1, "ada")
    await engine.submit("b", 1, "ada")
    store.away = True
    with refused("unavailable"):
        await engine.submit("b", 2, "ada")
    with refused("unavailable"):
        await engine.top("b")
    assert (await engine.top("untouched")).total == 1
    store.away = False
    assert standings(await until(lambda: succeeds(engine.top("b")))) == [(1, "ada", 1)]


async def test_a_replaced_engine_stops_for_good(start):
    old = await start()
    await old.submit("b", 1, "ada")
    new = await start()
    with refused("unavailable"):
        await old.submit("b", 2, "ada")
    with refused("unavailable", "taken over"):
        await old.top("b")
    assert (await new.increment("b", 1, "ada")).score == 2


async def test_a_bug_halfway_through_a_write_commits_none_of_it(start, monkeypatch):
    engine = await start()
    await engine.submit("b", 1, "ada", scopes=["", "DE"])
    puts, put = iter([Ranking.apply, None]), Ranking.apply
    monkeypatch.setattr(Ranking, "apply", lambda *args: next(puts, put)(*args))
    with refused("internal"):
        await engine.submit("b", 2, "ada", scopes=["", "DE"])
    for _ in range(2):
        for scope in ("", "DE"):
            assert standings(await engine.top("b", scope=scope)) == [(1, "ada", 1)]
        engine = await start()


async def test_checkpoints_keep_the_journal_short(start, store):
    engine = await start(limits={"checkpoint_bytes": 2048})
    for n in range(2000):
        await engine.increment("b", 1, n % 50)
        assert store.journal_bytes < 5 * 2048
    assert {entry.score for entry in (await (await start()).top("b", 50)).entries} == {40}


@pytest.mark.parametrize(
    ("sizes", "is_due"),
    [
        ([99], False),
        ([100], True),
        ([5] * 20, True),
        ([60] + [5] * 8, True),
        ([99, 99], False),
        ([10, 10, 100], True),
        ([74] * 4, False),
        ([75] * 4, True),
    ],
    ids=str,
)
async def test_a_layer_holds_more_keys_if_they_are_in_several_large_spaces(
    start, monkeypatch, sizes, is_due
):
    monkeypatch.setattr(_tail, "_CHECKPOINT_KEYS", 100)
    monkeypatch.setattr(_tail, "_LARGE_SPACE_KEYS", 10)
    journal = (await start())._runtime.journal
    await journal.tail.checkpoint()
    before = journal.tail.checkpoints
    for space, keys in enumerate(sizes):
        journal.effects(0).spaces[b"%d" % space] = {b"%d" % key: b"" for key in range(keys)}
        await journal.flush()
    await turns(100)
    assert journal.tail.checkpoints == before + is_due


async def test_writes_wait_for_a_checkpoint_that_is_far_behind(start, store):
    engine = await start(limits={"checkpoint_bytes": 1024})
    store.may_fold.clear()
    await engine.submit("b", 1, "ada", metadata="x" * 5000)
    write = soon(engine.submit("b", 2, "ada"))
    await turns()
    assert not write.done()
    store.may_fold.set()
    assert (await write).score == 2


async def test_closing_answers_what_it_had_taken(start, store):
    engine = await start()
    store.may_commit.clear()
    write = soon(engine.submit("b", 1, "ada"))
    await turns()
    closing = soon(engine.close())
    await turns()
    with refused("unavailable"):
        await engine.top("b")
    store.may_commit.set()
    await closing
    assert ((await write).rank, store.journal_bytes) == (1, 0)


@pytest.mark.parametrize("seed", range(12))
async def test_keyed_writes_apply_once_through_faults_checkpoints_and_unloading(start, store, seed):
    rng, expected = random.Random(seed), Counter()
    limits = {"checkpoint_bytes": 1024, "resident_actors": 3, "store_retry": "1ms"}
    engine = await start(boards={"*": {}}, limits=limits)

    async def write(key):
        board, player, scope = rng.choice("ab"), str(rng.randrange(5)), rng.choice("xyz")
        expected[board, "", player] += 1
        expected[board, scope, player] += 1

        def attempt():
            return succeeds(
                engine.tenant("t").increment(board, 1, player, scopes=["", scope], key=key)
            )

        await turns(rng.randrange(200))
        if rng.random() < 0.1:
            store.faults.append(rng.choice(["refused", "lost", "landed"]))
        first, second = await asyncio.gather(until(attempt), until(attempt))
        assert first == second

    await asyncio.gather(*(write(str(n)) for n in range(100)))

    store.faults.clear()
    reader = (await start(boards={"*": {}})).tenant("t")
    for (board, scope, player), count in expected.items():
        assert (await reader.rank(board, player, scope=scope)).entry.score == count


async def test_closing_lets_a_gathered_read_finish(start):
    engine = await start()
    await engine.submit("b", 1, "ada")
    found, _ = await asyncio.gather(engine.player_records("ada"), engine.close())
    assert len(found.records) == 1


async def test_a_hook_may_reject_with_anything(host):
    def validate(submission, previous):
        raise Rejected(ValueError("too \ud800 high"))

    client = await (await host(hooks={"validate": validate})).client()
    with refused("rejected", r"too \? high"):
        await client.submit("b", 1, "ada")


async def test_a_checkpoint_that_may_have_trimmed_is_not_folded_again(start, store, monkeypatch):
    engine = await start()
    await engine.submit("b", 1, "bo")
    await engine.board_reset("b")
    await engine.submit("b", 2, "ada")  # into a space that the same checkpoint clears first
    tail, trim = engine._runtime.journal.tail, store.trim

    async def unconfirmed(*args):
        await trim(*args)
        store.may_fold.clear()  # a second attempt would get as far as clearing
        raise StoreError("no reply")

    with monkeypatch.context() as patch:
        patch.setattr(store, "trim", unconfirmed)
        assert not await tail.checkpoint()
    retry = asyncio.create_task(tail.checkpoint())
    await turns()
    retry.cancel()
    store.may_fold.set()
    assert standings(await (await start()).top("b")) == [(1, "ada", 2)]


async def test_a_view_that_is_refused_is_not_asked_again_at_once(start, store):
    """The engine's `push_interval` is zero, so nothing else would slow it down."""
    engine = await start()
    await engine.submit("b", 1, "ada")
    await anext(view := engine.watch(Top("b")))
    runtime, refusals = engine._runtime, []
    ask = runtime.dispatcher.dispatch_read
    runtime.dispatcher.dispatch_read = lambda *args: (refusals.append(1), ask(*args))
    runtime.node.out_of_service = "it is away"
    runtime.views.note_changes(runtime.views.spaces)
    began = time.monotonic()
    await until(lambda: len(refusals) >= 4)
    assert len(refusals) <= 2 + (time.monotonic() - began) / 0.04
    runtime.node.out_of_service = None
    await engine.submit("b", 2, "bo")
    assert (await anext(view)).total == 2
