"""A large list loads from the image that a clean stop left, and only while that is up to date."""

import asyncio
import random
import shutil
from contextlib import asynccontextmanager

import pytest

from rankwire.server import Engine
from rankwire.server.store import SqliteStore
from tests.support import turns

BOARDS = {
    "plain": {"operator": "set"},
    "by time": {"ties": "earliest", "ranks": "dense"},
    "buckets": {"buckets": {"size": 7}},
}
PLAYERS = [f"player-{n}" for n in range(700)]


class Store(SqliteStore):
    loaded_rows = False
    is_stuck = False

    async def range(self, space, start, end, limit):
        page = await super().range(space, start, end, limit)
        self.loaded_rows |= space.startswith(b"list") and b"name of" in b"".join(page.values())
        return page

    async def commit(self, entries):
        if self.is_stuck:
            await asyncio.Event().wait()
        await super().commit(entries)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def running(folder, clock, monkeypatch):
    monkeypatch.setattr("rankwire.server.contests._lists.IMAGE_ENTRIES_MIN", 100)

    @asynccontextmanager
    async def running(board=BOARDS["plain"], folder=folder):
        store = Store(folder / "rankwire.db")
        async with Engine({"boards": {"b": board}}, store=store, clock=clock) as engine:
            yield engine, store

    return running


async def fill(engine, seed=1):
    rng = random.Random(seed)
    await asyncio.gather(
        *(engine.submit("b", rng.randrange(50), player=p, name=f"name of {p}") for p in PLAYERS)
    )


async def everything(engine):
    return await asyncio.gather(*(engine.rank("b", player) for player in PLAYERS))


def images(folder):
    return list(folder.glob("*-image-*"))


@pytest.mark.parametrize("board", BOARDS.values(), ids=BOARDS)
async def test_an_image_gives_what_the_rows_give(running, folder, tmp_path, board):
    async with running(board) as (engine, _):
        await fill(engine)
        await engine.player_ban(PLAYERS[0])
    without = shutil.copytree(folder, tmp_path / "rows", ignore=shutil.ignore_patterns("*-image-*"))

    results = {}
    for each in (folder, without):
        async with running(board, each) as (engine, store):
            await engine.player_ban(PLAYERS[1])
            first = await everything(engine)
            await engine.player_unban(PLAYERS[0])
            await engine.submit("b", 49, player="late")
            results[store.loaded_rows] = first, await everything(engine)
    assert results[False] == results[True]
    assert [page[0].entry is None for page in results[False]] == [True, False]


@pytest.mark.parametrize("checkpoint", [False, True])
async def test_a_crash_after_a_write_does_not_bring_the_image_back(
    running, folder, tmp_path, checkpoint
):
    async with running() as (engine, _):
        await fill(engine)
    [image] = images(folder)
    stale = image.read_bytes()
    async with running() as (engine, _):
        await fill(engine, seed=2)
        expected = await everything(engine)
        if checkpoint:
            await engine.export("b")
        crashed = shutil.copytree(folder, tmp_path / "crashed")
    (crashed / image.name).write_bytes(stale)

    async with running(folder=crashed) as (engine, _):
        assert await everything(engine) == expected


@pytest.mark.parametrize("harm", ["delete", "cut short", "flip a bit", "put back an older one"])
async def test_a_harmed_image_is_ignored_and_then_replaced(running, folder, harm):
    versions = []
    for seed in (1, 2):
        async with running() as (engine, _):
            await fill(engine, seed)
            expected = await everything(engine)
        [image] = images(folder)
        versions.append(image.read_bytes())
    older, data = versions
    if harm == "delete":
        image.unlink()
    else:
        flipped = data[:-1] + bytes([data[-1] ^ 1])
        image.write_bytes({"cut short": data[:999], "flip a bit": flipped}.get(harm, older))

    for uses_rows in (True, False):
        async with running() as (engine, store):
            assert await everything(engine) == expected
            assert store.loaded_rows == uses_rows


async def test_an_image_never_holds_a_write_that_was_not_committed(running, monkeypatch):
    monkeypatch.setattr("rankwire.server.runtime._runtime._DRAIN_S", 0)
    async with running() as (engine, store):
        await fill(engine)
        expected = await everything(engine)
        store.is_stuck = True
        refused = asyncio.gather(engine.submit("b", 99, player=PLAYERS[0]), return_exceptions=True)
        await turns()
    assert (await refused)[0].code == "unavailable"
    async with running() as (engine, _):
        assert await everything(engine) == expected


async def test_an_erasure_destroys_the_image_of_a_list_that_is_not_loaded(running, folder):
    async with running() as (engine, _):
        await fill(engine)
    assert b"player-699" in images(folder)[0].read_bytes()
    async with running() as (engine, _):
        await engine.player_erase("player-699")
        assert not images(folder)
        assert (await engine.top("b")).total == 699


async def test_a_reset_board_and_a_new_store_have_no_image(running, folder):
    async with running() as (engine, _):
        await fill(engine)
    async with running() as (engine, _):
        await engine.board_reset("b")
        assert (await engine.top("b")).total == 0
    assert not images(folder)
    async with running() as (engine, _):
        await fill(engine)
    (folder / "rankwire.db").unlink()
    async with running() as (engine, _):
        assert (await engine.top("b")).total == 0
        assert not images(folder)
