"""The first start on a store or a backup of 0.1.0 migrates it, exactly once."""

import signal
import subprocess
import sys
import tomllib

import pytest

from rankwire.server import ConfigError, Engine, ManualClock
from rankwire.server.store import FORMAT, read_backup, store_at
from tests.release.frozen import HOOKS, STORED, Frozen
from tests.release.test_stored import format_of, opened_whole, replay
from tests.support import ROOT, grants, standings
from tests.support.stores import contents

OLD = Frozen(STORED / "0.1.0")


@pytest.mark.parametrize(
    ("when", "method", "data_format"),
    [
        ("after", "open", 1),  # only the layout has changed
        ("after", "fold", 1),
        ("after", "commit", 1),  # some receipts have moved
        ("before", "commit_format", 1),
        ("after", "commit_format", 2),
    ],
)
async def test_the_next_start_finishes_what_a_kill_left(empty, tmp_path, when, method, data_format):
    database, url = empty
    OLD.put_into(database, tmp_path)
    command = [sys.executable, "-m", "tests.release.killed", url, when, method]
    assert subprocess.run(command, cwd=ROOT, timeout=100).returncode == -signal.SIGKILL
    assert format_of(database, tmp_path) == FORMAT, "or 0.1.0 would not refuse it"
    assert (await contents(store_at(url).dump())).format == data_format

    async with opened_whole(OLD, url) as (served, recording):
        await replay(served, recording["play"][:5])
    assert (await contents(store_at(url).dump())).format == FORMAT


@pytest.mark.parametrize("is_restored", [False, True])
async def test_a_refused_config_leaves_it_as_it_was(empty, tmp_path, is_restored):
    database, url = empty
    if is_restored:
        await store_at(url).load(read_backup(OLD.unpack("rankwire.backup", tmp_path)))
    else:
        OLD.put_into(database, tmp_path)
    before = await contents(store_at(url).dump()), format_of(database, tmp_path)
    assert before[0].format == 1
    with pytest.raises(ConfigError, match="the board 'race'"):
        await Engine({"boards": {"race": {}}}, store=url).start()
    assert (await contents(store_at(url).dump()), format_of(database, tmp_path)) == before


async def test_seasons_keep_the_shape_that_the_first_start_gave_them(tmp_path):
    url, clock = (
        f"sqlite:///{OLD.unpack('sqlite.db', tmp_path)}",
        ManualClock("2027-02-01T01:00Z"),
    )
    config = tomllib.loads(OLD.config.read_text("utf-8"))
    del config["webhooks"]
    async with Engine(config, store=url, clock=clock, hooks=HOOKS):
        pass

    config["boards"]["daily"] = {"season": {"calendar": "daily"}}
    config["leagues"]["ladder"]["promote"] = 9
    async with Engine(config, store=url, clock=clock, hooks=HOOKS) as engine:
        await engine.record_delete("daily", "di-4", season="2027-01-31")
        assert standings(await engine.top("daily", 1, season="")) == [(1, "di-4", 3)]
        ladder = next(
            each for each in (await engine.league_list()).leagues if each.league == "ladder"
        )
        assert ladder.divisions[1].promote == 2
        await engine.clock_set("2027-02-02T00:00Z")
        assert ("2027-02-01", "di-4", {"gems": 5}) in await grants(engine)
