"""Data that a release wrote opens whole in this version, from every kind of store.

If a change fails these, users' data would fail too: make the change read the old form. Only while
a version is unreleased may `python -m tests.release.freeze` replace its folder.
"""

import asyncio
import math
import sqlite3
from contextlib import asynccontextmanager, closing
from functools import partial

import msgspec
import pytest

from rankwire.protocol import OPS, to_ms
from rankwire.server.store import FORMAT, MemoryStore, read_backup, store_at
from tests.release import freeze
from tests.release.frozen import STORED, TENANTS, Frozen, rows_of, serving
from tests.support import until
from tests.support.stores import contents

RELEASES = [Frozen(folder) for folder in sorted(STORED.iterdir())]


def known_part(actual, recorded):
    """`actual` without the fields that have been added since `recorded`."""
    if isinstance(actual, dict) and isinstance(recorded, dict):
        return {k: known_part(v, recorded[k]) for k, v in actual.items() if k in recorded}
    if isinstance(actual, list) and isinstance(recorded, list) and len(actual) == len(recorded):
        return list(map(known_part, actual, recorded))
    if isinstance(actual, float) and isinstance(recorded, float):
        # The last digits of a rating depend on the machine and on the version of Python.
        return recorded if math.isclose(actual, recorded, rel_tol=1e-12) else actual
    return actual


async def replay(served, steps):
    """A read is asked again for a while, since it may show work that is still being done."""
    clock = asyncio.get_running_loop().time
    for step in steps:
        wire, message, deadline = served.wires[step["caller"]], step["send"], clock() + 10
        outcome = "ok" if "ok" in step else "error"
        while True:
            reply = await wire.request(**message)
            assert outcome in reply, (message, reply)
            answer = known_part(reply[outcome], step[outcome])
            if answer == step[outcome] or not OPS[message["op"]].reads or clock() > deadline:
                break
            await asyncio.sleep(0.01)
        assert answer == step[outcome], message


def format_of(database, folder):
    if database is None:
        with closing(sqlite3.connect(folder / "sqlite.db")) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]
    return database.layout()


@pytest.fixture(params=RELEASES, ids=lambda frozen: frozen.folder.name)
def frozen(request):
    return request.param


@asynccontextmanager
async def opened_whole(frozen, url):
    recording, toml = frozen.recording(), frozen.config.read_text("utf-8")
    async with serving(toml, store_at(url), recording["now"]) as served:
        await replay(served, recording["writes"])
        await replay(served, recording["reads"])  # so no write has counted twice
        assert [event["type"] for event in served.delivered] == ["season.closed"]  # the unfinished
        yield served, recording


async def test_a_frozen_backup_is_restored_whole(frozen, empty, tmp_path):
    _, url = empty
    await store_at(url).load(read_backup(frozen.unpack("rankwire.backup", tmp_path)))
    async with opened_whole(frozen, url) as (served, recording):
        await replay(served, recording["play"][:5])


async def test_a_frozen_store_opens_whole_and_play_goes_on(frozen, empty, tmp_path):
    database, url = empty
    frozen.put_into(database, tmp_path)

    async def mentions(words):
        dump = msgspec.msgpack.encode(await contents(store_at(url).dump()))
        return [word for word in words if word.encode() in dump]

    async with opened_whole(frozen, url) as (served, recording):
        await replay(served, recording["play"])
        timed = {"season.closed", "tournament.closed", "league.rolled", "bracket.started"}
        await until(lambda: timed <= {event["type"] for event in served.delivered[1:]})

        player, name = recording["to_erase"]
        assert await mentions([player, name]) == [player, name]
        for tenant in TENANTS:
            await served.wires[tenant].ok("player.erase", player=player)
    assert await mentions([player, name]) == []
    assert format_of(database, tmp_path) == FORMAT, "or an older Rankwire would not refuse it"


async def test_the_players_of_a_frozen_store_can_be_found(frozen, tmp_path):
    await (store := MemoryStore()).load(read_backup(frozen.unpack("rankwire.backup", tmp_path)))
    recording, toml = frozen.recording(), frozen.config.read_text("utf-8")
    player, name = recording["to_erase"]
    async with serving(toml, store, recording["now"]) as served:
        for tenant in TENANTS:
            search = partial(served.wires[tenant].ok, "player.search", text=name.split()[-1])

            async def found(search=search):
                return (await search())["players"]

            assert await until(found) == [{"player": player, "name": name, "match": "word"}]
            profile = await served.wires[tenant].ok("player.get", player=player)
            assert profile["first_seen"] < profile["last_seen"] <= to_ms(recording["now"])


async def test_every_op_and_kind_of_key_is_in_a_frozen_store(tmp_path):
    """A new write must join the story, and then whatever it stores must be frozen."""

    def kinds(dump):
        return {space.partition(b"\0")[0] for space in rows_of(dump)}

    steps, _ = await freeze.live(store := MemoryStore())
    writes = {op.name for op in OPS.values() if op.writes}
    assert writes - {step["send"]["op"] for step in steps} == set(), "use it in story.py"

    frozen_kinds = set()
    for frozen in RELEASES:
        backup = frozen.unpack("rankwire.backup", tmp_path)
        frozen_kinds |= kinds(await contents(read_backup(backup)))
    assert kinds(await contents(store.dump())) - frozen_kinds == set(), "see freeze.py"


def test_a_new_optional_field_leaves_the_fingerprints_of_writes_alone():
    """A receipt holds a digest of its request as encoded, so defaults must not be encoded."""

    def structs_in(kind):
        if isinstance(kind, msgspec.inspect.StructType):
            yield kind.cls
        if isinstance(kind, msgspec.Struct):
            kind = msgspec.structs.astuple(kind)
        for part in kind if isinstance(kind, tuple) else ():
            yield from structs_in(part)

    writes = msgspec.inspect.multi_type_info([op.request for op in OPS.values() if op.writes])
    structs = set(structs_in(writes))
    assert len(structs) > len(writes)
    assert [each for each in structs if not each.__struct_config__.omit_defaults] == []
