"""A repeated write gets its first answer."""

import asyncio
from datetime import timedelta

from tests.support import API_KEY, refused, standings, token, turns, until


async def test_one_key_applies_once_and_other_input_conflicts(start):
    engine = await start()
    first = await engine.increment("b", 5, "ada", key="k")
    await engine.increment("b", 9, "bo")
    assert await engine.increment("b", 5, "ada", key="k") == first
    for other in ({"delta": 6}, {"player": "bo"}, {"season": "s2"}):
        with refused("conflict", "'k' was used for a different request"):
            await engine.increment(
                **{"board": "b", "delta": 5, "player": "ada", "key": "k"} | other
            )
    with refused("conflict"):
        await engine.submit("b", 5, "ada", key="k")
    assert standings(await engine.top("b")) == [(1, "bo", 9), (2, "ada", 5)]


async def test_concurrent_repeats_apply_once(start):
    engine = await start()
    sessions = [engine, *(engine.tenant("default") for _ in range(5))] * 3
    answers = await asyncio.gather(*(each.increment("b", 1, "ada", key="k") for each in sessions))
    assert {answer.score for answer in answers} == {1}
    assert (await engine.rank("b", "ada")).entry.submits == 1


async def test_a_replay_is_whole_after_a_restart_and_whatever_the_order_of_keys(start):
    engine = await start()
    await engine.submit("b", 1, "ada", metadata={"old": 1.5})
    first = await engine.submit(
        "b", 2, "ada", metadata={"x": 1, "y": 2}, scopes=["", "DE"], key="k"
    )
    await engine.close()
    engine = await start()
    again = await engine.submit(
        "b", 2, "ada", metadata={"y": 2, "x": 1}, scopes=["", "DE"], key="k"
    )
    assert again == first


async def test_a_refusal_does_not_use_up_its_key(start):
    engine = await start({"max_score": 5})
    with refused("rejected"):
        await engine.submit("b", 6, "ada", key="k")
    assert (await engine.submit("b", 5, "ada", key="k")).score == 5


async def test_a_key_belongs_to_its_caller_tenant_and_board(host):
    keys = [{"name": name, "key": name * 16, "tenant": name} for name in "xy"]
    server = await host(boards={"*": {"submit": "player"}}, keys=keys)
    for n, credential in enumerate([API_KEY, "x" * 16, "y" * 16, token("root"), token("x")]):
        client = await server.client(credential)
        player = None if n > 2 else f"p{n}"
        for board in ("a", "b"):
            assert (await client.submit(board, n, player, key="same")).score == n


async def test_receipts_last_a_day_and_are_then_deleted(start, store, clock):
    engine = await start()
    await asyncio.gather(*(engine.increment("b", 1, "ada", key=str(n)) for n in range(1200)))
    await engine.close()
    engine = await start()
    await turns()
    clock.advance(timedelta(hours=24))
    assert (await engine.increment("b", 1, "ada", key="0")).score == 1
    await turns(500)

    clock.advance(timedelta(hours=2))
    assert (await engine.increment("b", 1, "ada", key="0")).score == 1201

    async def swept():
        await engine._runtime.journal.tail.checkpoint()
        return store.keys_in(b"receipts") == 2  # the horizon, and the new receipt

    await until(swept)
    assert (await engine.increment("b", 1, "ada", key="0")).score == 1201


async def numbered(server):
    wire = await server.wire(None)
    await wire.ok("hello", token=API_KEY, client="c1")
    return wire


def set_to(score, seq, **more):
    return {"board": "b", "player": "ada", "score": score, "seq": seq} | more


async def test_a_numbered_write_replays_until_it_is_acknowledged(host):
    wire = await numbered(await host({"operator": "set"}))
    first = await wire.ok("submit", **set_to(5, seq=1))
    await wire.ok("submit", **set_to(7, seq=3))

    wire = await numbered(await host({"operator": "set"}))
    assert await wire.ok("submit", **set_to(5, seq=1)) == first
    assert (await wire.error("submit", **set_to(6, seq=1)))["code"] == "conflict"
    assert (await wire.error("submit", **set_to(6, seq=2)))["code"] == "conflict"
    await wire.ok("submit", **set_to(8, seq=4, ack=3))
    assert (await wire.error("submit", **set_to(5, seq=1)))["code"] == "conflict"
    assert (await wire.ok("rank", board="b", player="ada"))["entry"]["submits"] == 3


async def test_after_a_retryable_refusal_later_numbers_wait_for_resume(host, store):
    wire = await numbered(await host({"operator": "set"}))
    store.faults.append("refused")
    assert (await wire.error("submit", **set_to(5, seq=1)))["retry"]
    assert "resume" in (await wire.error("submit", **set_to(7, seq=2)))["message"]
    await wire.ok("resume")
    await wire.ok("submit", **set_to(5, seq=1))
    assert (await wire.ok("submit", **set_to(7, seq=2)))["score"] == 7


async def test_a_client_that_never_acknowledges_is_bounded(host):
    wire = await numbered(await host({"operator": "set"}))
    for seq in range(1, 40):
        if "error" in (
            reply := await wire.request("submit", **set_to(1, seq, metadata="x" * 16000))
        ):
            break
    assert reply["error"]["code"] == "overloaded"
    await wire.ok("resume")
    await wire.ok("submit", **set_to(1, seq, ack=seq - 1))


async def test_numbers_need_a_client_id(host):
    wire = await (await host()).wire()
    assert "`client`" in (await wire.error("submit", **set_to(5, seq=1)))["message"]


async def test_a_numbered_refusal_is_repeated_even_after_a_later_write(host):
    wire = await numbered(await host({"max_score": 9}))
    first = await wire.error("submit", **set_to(10, seq=1))
    await wire.ok("submit", **set_to(5, seq=2))
    wire = await numbered(await host({"max_score": 9}))
    assert await wire.error("submit", **set_to(10, seq=1)) == first


async def test_unacknowledged_answers_of_many_commits_all_replay(host):
    wire = await numbered(await host())
    answers = [
        await wire.ok("submit", **set_to(seq, seq, ack=min(seq - 1, 5))) for seq in range(1, 40)
    ]
    wire = await numbered(await host())
    assert [await wire.ok("submit", **set_to(seq, seq)) for seq in range(6, 40)] == answers[5:]


async def test_a_connection_that_numbers_its_writes_stays_one_caller(host):
    wire = await numbered(await host())
    assert (await wire.error("hello", token=token(), client="c1"))["code"] == "forbidden"
