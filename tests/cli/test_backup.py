"""`rankwire backup` and `restore`."""

import asyncio
import os
import signal
import stat
import sys
from itertools import count
from pathlib import Path

import pytest

from rankwire.cli._backup import backup, restore
from rankwire.cli._terminal import CliError
from rankwire.server import Engine, StoreError
from rankwire.server.store import DumpPage, SqliteStore
from tests.support import standings, until
from tests.support.stores import contents, dump_of

CONFIG = """
[boards."*"]
operator = "increment"
[boards.weekly]
season = { manual = true }
[limits]
checkpoint_bytes = 20000
[server]
store = "sqlite:///live.db"
"""
SMALL = DumpPage([(0, 1, 0)], [], [(b"s", b"k", b"v")])

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")


@pytest.fixture
async def stored(site):
    """A site whose server is stopped, and holds one key."""
    await SqliteStore(site.folder / "rankwire.db").load(dump_of(SMALL))
    return site


def names(site, pattern):
    return sorted(path.name for path in site.folder.glob(pattern))


async def test_a_backup_under_load_is_one_moment_with_all_that_was_acknowledged(site):
    site.configure(CONFIG).start()
    acknowledged = [0] * 16

    async def write(client, player):
        for n in count(1):
            for board in ("first", "second"):  # in different partitions
                await client.increment(board, 1, player)
            acknowledged[player] = n

    async with site.client() as client:
        once = await client.increment("keyed", 5, "ada", key="run-81")
        writers = [asyncio.create_task(write(client, player)) for player in range(16)]
        await until(lambda: min(acknowledged) > 20)
        before = list(acknowledged)
        await asyncio.to_thread(site.run, "backup", "b")
        for writer in writers:
            assert writer.cancel()
        await asyncio.wait(writers)
    assert stat.S_IMODE((site.folder / "b").stat().st_mode) == 0o600

    site.run("restore", "b", "--store", "sqlite:///new.db")
    async with Engine(
        site.folder / "rankwire.toml", store=f"sqlite:///{site.folder}/new.db"
    ) as new:
        for player, least in enumerate(before):
            first, second = [(await new.rank(b, player)).entry.score for b in ("first", "second")]
            assert least <= second <= first <= second + 1
        assert await new.increment("keyed", 5, "ada", key="run-81") == once


async def test_data_moves_between_stores_and_events_carry_on(site):
    config = site.configure(CONFIG).folder / "rankwire.toml"

    async def close_a_season(store):
        async with Engine(config, store=f"sqlite:///{site.folder}/{store}") as engine:
            await engine.increment("total", 1, "ada")
            season = (await engine.submit("weekly", 1, "ada")).season
            await engine.season_roll("weekly", season)
            events = (await engine.events_list()).events
            return [event.type for event in events], standings(await engine.top("total"))

    for _ in range(3):  # so that its epochs are above a new store's
        await close_a_season("old.db")
    site.run("restore", "sqlite:///old.db")
    assert await close_a_season("live.db") == (["season.closed"] * 4, [(1, "ada", 4)])


def test_a_backup_replaces_a_file_only_if_asked(stored):
    (stored.folder / "b").write_text("precious")
    assert "--force" in stored.run("backup", "b", status=1).stderr
    assert (stored.folder / "b").read_text() == "precious"
    stored.run("backup", "b", "--force")
    assert "No damage found in " in stored.run("restore", "b", "--check").stdout


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: backup(Path("b"), "sqlite:///typo.db"), "there is no store at"),
        (lambda: backup(Path("b"), "memory://"), "out of reach"),
        (lambda: backup(Path("no/folder/b")), "cannot write no.folder.b"),
        (lambda: backup(Path("rankwire.db"), force=True), "the store itself"),
        (lambda: backup(Path(), force=True), "not a plain file"),
        (lambda: restore("b", "sqlite:///typo.db"), "cannot read b"),
        (lambda: restore("rankwire.db", "sqlite:///typo.db"), "name it as sqlite:///rankwire.db"),
        (lambda: restore("sqlite:///rankwire.db"), "already holds data"),
    ],
)
def test_a_mistake_is_explained_and_leaves_nothing(stored, monkeypatch, mistake, cause):
    monkeypatch.chdir(stored.folder)
    before = Path("rankwire.db").read_bytes()
    with pytest.raises((CliError, StoreError), match=cause):
        mistake()
    assert names(stored, "b*") == names(stored, "typo*") == []
    assert Path("rankwire.db").read_bytes() == before


def test_a_damaged_backup_is_refused_before_the_target_is_touched(stored):
    backup(stored.folder / "b", store=f"sqlite:///{stored.folder}/rankwire.db")
    os.truncate(stored.folder / "b", (stored.folder / "b").stat().st_size - 1)
    refusal = stored.run("restore", "b", "--store", "sqlite:///new.db", status=1).stderr
    assert "b is damaged: it is cut short" in refusal
    assert names(stored, "new*") == []


@linux_only
async def test_a_backup_that_fills_the_disk_keeps_the_earlier_one(stored):
    import resource

    big = SMALL._replace(keys=[(b"s", b"k", bytes(200_000))])
    await SqliteStore(stored.folder / "big.db").load(dump_of(big))
    (stored.folder / "b").write_text("earlier")
    process = stored.spawn("backup", "b", "--force", "--store", "sqlite:///big.db")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert "no backup was made" in process.communicate(timeout=60)[1]
    assert (names(stored, "b.*"), (stored.folder / "b").read_text()) == ([], "earlier")


@linux_only
async def test_a_killed_restore_is_not_served_and_can_be_run_again_in_little_memory(site):
    pages = (DumpPage(keys=[(b"s", b"%03d" % n, bytes(1_000_000))]) for n in range(60))
    await SqliteStore(site.folder / "old.db").load(dump_of(DumpPage([(0, 1, 0)]), *pages))
    target = site.folder / "rankwire.db"

    process = site.spawn("restore", "sqlite:///old.db")
    await until(lambda: target.exists() and target.stat().st_size > 1_000_000, timeout=60)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert "has not finished" in site.run("serve", "--port", 0, status=1).stderr

    # A child's own peak: its `ru_maxrss` would start at that of this process.
    report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    site.command = [sys.executable, "-c", f"{report}; from rankwire.cli import main; main()"]

    def peak_mb(*args):
        return int(site.run(*args).stdout.split("VmHWM:")[1].split()[0]) // 1024

    idle = peak_mb("--version")
    assert peak_mb("backup", "b", "--store", "sqlite:///old.db") < idle + 40
    assert peak_mb("restore", "b") < idle + 40
    assert len((await contents(SqliteStore(target).dump())).keys) == 60


async def test_data_goes_through_every_kind_of_store_and_its_backups(site, databases):
    config = site.configure(CONFIG).folder / "rankwire.toml"
    postgres, redis = (databases.empty(kind).url for kind in ("postgresql", "redis"))

    async def count_on(store):
        async with Engine(config, store=store) as engine:
            return (await engine.increment("total", 1, "ada")).score

    assert await count_on(f"sqlite:///{site.folder}/live.db") == 1
    site.run("restore", "sqlite:///live.db", "--store", postgres)
    assert await count_on(postgres) == 2
    site.run("restore", postgres, "--store", redis)
    assert await count_on(redis) == 3
    site.run("backup", "b", "--store", redis)
    assert "already holds data" in site.run("restore", "b", "--store", postgres, status=1).stderr
    site.run("restore", "b", "--store", databases.empty("postgresql").url)
    site.run("backup", "c", "--store", postgres)
    site.run("restore", "c", "--store", "sqlite:///new.db")
    assert await count_on(f"sqlite:///{site.folder}/new.db") == 4
