"""Deleting a board."""

import asyncio

import pytest

from rankwire.protocol import Export, Import, ImportRow, Top
from tests.support import refused, standings, token, turns, until

BOARDS = {"*": {}}


async def fill(engine):
    await asyncio.gather(
        *(engine.submit("b", n, n, scopes=["", "DE"], ref="m") for n in range(600))
    )
    await engine.call(Import("b", "file", rows=[ImportRow("ada", 1)]))


async def is_gone(engine, store):
    await engine._runtime.journal.tail.checkpoint()
    of_the_audit_log = b"audit", b"outbox\0", b"inbox"
    return store.keys_in(b"") == sum(map(store.keys_in, of_the_audit_log))


async def test_a_deleted_board_leaves_nothing_in_the_store(start, store):
    engine = await start(boards=BOARDS)
    await fill(engine)
    view = engine.watch(Top("b", scope="DE"))
    assert (await anext(view)).total == 600

    await engine.board_delete("b")

    assert (await engine.call(Export("b"))).rows == (await engine.player_refs("b", 1)).recent == []
    assert (await engine.boards()).boards == (await engine.player_records(1)).records == []
    assert (await anext(view)).total == 0
    assert await is_gone(engine, store)


async def test_writes_on_each_side_of_a_delete_keep_their_order_and_neighbours_stay(start):
    engine = await start(boards=BOARDS)
    await engine.submit("bb", 1, "ada")
    await fill(engine)
    await asyncio.gather(
        engine.submit("b", 5, "before", season="cold"),
        engine.tenant("default").top("b", season="loading"),
        engine.board_delete("b", key="once"),
        engine.submit("b", 7, "ada"),
        engine.board_delete("b", key="once"),
    )
    for _ in range(2):
        assert standings(await engine.top("b")) == [(1, "ada", 7)]
        assert (await engine.top("b", season="cold")).total == 0
        assert [record.board for record in (await engine.player_records("ada")).records] == [
            "b",
            "bb",
        ]
        assert (await engine.call(Import("b", "file"))).done == 0
        engine = await start(boards=BOARDS)


@pytest.mark.parametrize("commits", range(1, 6))
async def test_a_crash_at_any_step_of_the_purge_is_finished_at_start_up(start, store, commits):
    engine = await start(boards=BOARDS)
    await fill(engine)
    await engine._runtime.journal.tail.checkpoint()
    store.commits_left = commits
    await engine.board_delete("b")
    await turns(500)
    assert not await is_gone(engine, store)

    await store.claim(range(64))
    store.commits_left = None
    engine = await start(boards={"*": {"order": "asc"}})
    await until(lambda: is_gone(engine, store))


async def test_a_delete_that_was_not_committed_deletes_nothing(start, store):
    engine = await start(boards=BOARDS)
    await fill(engine)
    store.faults.append("refused")
    with refused("unavailable"):
        await engine.board_delete("b")
    assert (await engine.top("b")).total == 601


async def test_only_an_admin_deletes(host):
    server = await host(keys=[{"key": "s" * 16}])
    for credential in ("s" * 16, token()):
        with refused("forbidden", "admin"):
            await (await server.client(credential)).board_delete("b")
