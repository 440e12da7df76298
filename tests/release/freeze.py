"""Writes the frozen store of this version, for `test_stored.py`:

    python -m tests.release.freeze

It needs PostgreSQL, MariaDB and Redis, and replaces `stored/<version>`. Run it for a release
that stores anything new, once `story.py` uses that. Never run it for a version that is released:
its folder stands for the data that users have.
"""

import asyncio
import io
import json
import logging
import shutil
import tempfile
import tomllib
from itertools import count
from pathlib import Path

import msgspec

from rankwire.protocol import OP_OF, OPS, Methods, to_message
from rankwire.server.store import SqliteStore, read_backup, store_at, write_backup
from tests.release import story
from tests.release.frozen import NATIVE, STORED, TENANTS, Frozen, serving
from tests.support import ROOT, turns, until
from tests.support.databases import new_server
from tests.support.stores import contents

_numbers = count(1)


class Recorder(Methods):
    """Notes each request with its answer. The first tenant's writes get keys, others numbers."""

    def __init__(self, served, caller, steps):
        self._wire, self._caller, self._steps = served.wires[caller], caller, steps

    async def call(self, request):
        op, message = OP_OF[type(request)], to_message(request)
        if op.writes and self._caller == TENANTS[0]:
            message.setdefault("key", f"write-{next(_numbers)}")
        elif op.writes:
            message["seq"] = next(_numbers)
        self._steps.append(step := {"caller": self._caller, "send": message})
        step["ok"] = await self._wire.ok(**message)
        return msgspec.json.decode(json.dumps(step["ok"]), type=op.answer)


class Patient(Recorder):
    """Lets the work that a request sets off end before the next, so that answers repeat."""

    async def call(self, request):
        answer = await super().call(request)
        await settle(self._wire)
        return answer


async def settle(wire):
    async def is_quiet():
        await wire.ok("player.search", text="nobody")  # which waits for the directory
        await wire.ok("events.list", limit=1)  # which waits for the jobs that are due
        return not any(each["waiting"] for each in (await wire.ok("webhook.list"))["webhooks"])

    await until(is_quiet, 60)


async def live(store):
    """Plays the story, and stops as a crash would. Returns the steps, and the unfinished ones."""
    steps, unfinished = [], []
    async with serving(story.TOML, store, story.SUNDAY) as served:
        runtime = served.runtime
        first, second = apis = [Recorder(served, tenant, steps) for tenant in TENANTS]
        for api in apis:
            await story.sunday(api)
        await first.clock_set(story.MONDAY)
        for api in apis:
            await story.monday(api)
        await story.monday_again(first)
        await runtime.journal.tail.checkpoint()
        await story.monday_again(second)
        await story.as_a_player(Recorder(served, "player", steps))
        for tenant in TENANTS:
            await settle(served.wires[tenant])

        runtime.jobs.kick = lambda *_, **__: None
        for write in story.last_moment(Recorder(served, TENANTS[0], unfinished)):
            await _commit_only(write, runtime)
        await runtime.tasks.stop(lambda _: True)
        runtime.journal.certain = False  # so that closing folds nothing
    return steps, unfinished


async def _commit_only(write, runtime):
    """Its answer may wait for work that will not be done."""
    commits, task = runtime.journal.commits, asyncio.create_task(write)
    await until(lambda: runtime.journal.commits > commits)
    task.cancel()


async def record(store, steps, unfinished):
    """What this version makes of the store when it opens it again."""
    reads, play = [], []
    async with serving(story.TOML, store, story.MONDAY) as served:
        for step in unfinished:
            step["ok"] = await served.wires[step["caller"]].ok(**step["send"])
        writes = [await _repeated(each, served) for each in steps if OPS[each["send"]["op"]].writes]
        for tenant in TENANTS:
            await settle(served.wires[tenant])
            await story.look_around(Patient(served, tenant, reads))
        await story.play_on(Patient(served, TENANTS[0], play))
    return {
        "now": story.MONDAY,
        "writes": unfinished + writes,
        "reads": reads,
        "play": play,
        "to_erase": [story.ADA, story.NAMES[story.ADA]],
    }


async def _repeated(step, served):
    """A write has its first answer, unless an erasure has taken that away."""
    if story.GONE in json.dumps(step):
        reply = await served.wires[step["caller"]].request(**step["send"])
        if reply.get("error", {}).get("code") == "erased":
            return {"caller": step["caller"], "send": step["send"], "error": {"code": "erased"}}
    return step


async def freeze_databases(frozen, scratch):
    backup = frozen.unpack("rankwire.backup", scratch)
    for kind, (name, dump_native, _) in NATIVE.items():
        if dump_native is not None:  # otherwise it reads another kind's file
            with new_server(kind) as database:
                await store_at(database.url).load(read_backup(backup))
                frozen.write(name, dump_native(database))


async def freeze(frozen, scratch):
    path = scratch / "sqlite.db"
    steps, unfinished = await live(SqliteStore(path))
    frozen.config.write_text(story.TOML.lstrip(), "utf-8")
    frozen.write("sqlite.db", path.read_bytes())

    dump = await contents(SqliteStore(path).dump())
    assert dump.keys, "nothing was folded"
    assert len(dump.journal) > 50, "a timed checkpoint has folded the journal; run this again"
    await write_backup(backup := io.BytesIO(), SqliteStore(path).dump())
    frozen.write("rankwire.backup", backup.getvalue())
    await freeze_databases(frozen, scratch)

    recording = await record(SqliteStore(path), steps, unfinished)
    frozen.write("recording.json", json.dumps(recording, indent=1).encode())
    await turns()  # for the receivers' connections to end


def main():
    logging.disable(logging.WARNING)  # of the webhooks that are meant to fail
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    with tempfile.TemporaryDirectory() as scratch:
        (draft := Path(scratch, version)).mkdir()
        asyncio.run(freeze(Frozen(draft), Path(scratch)))
        shutil.copytree(draft, STORED / version, dirs_exist_ok=True)
    print(f"Wrote {(STORED / version).relative_to(ROOT)}. Now run: pytest tests/release")


if __name__ == "__main__":
    main()
