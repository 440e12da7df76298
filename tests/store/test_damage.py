"""A damaged SQLite store is refused untouched, or else fails the reads that meet the damage."""

import random
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest

from rankwire.server import Engine
from rankwire.server.store import Damaged, DumpPage, JournalEntry, SqliteStore, StoreError
from tests.support import refused, standings
from tests.support.stores import contents, dump_of

PAGE = 4096
FRAME = 24 + PAGE
EPOCHS = {0: 1}
ENTRIES = [b"entry %02d" % n for n in range(10)]
KEYS = [
    (b"space-%d" % s, b"key-%04d" % n, b"value-%d-%04d" % (s, n))
    for s in range(3)
    for n in range(400)
]


class Files:
    def __init__(self, folder):
        ends = "", "-wal", "-shm", "-progress"
        self.db, self.wal, self.shm, self.progress = (folder / f"r.db{end}" for end in ends)
        self.store = SqliteStore(self.db)

    def data(self):
        return [path.read_bytes() if path.exists() else b"" for path in (self.db, self.wal)]

    async def assert_refused(self, cause):
        before = self.data()
        for use in (self.store.open, lambda: contents(self.store.dump()), self.store.open):
            with pytest.raises(Damaged, match=rf"r\.db is damaged: .*{cause}.*rankwire restore"):
                await use()
        assert self.data() == before

    async def journal(self):
        await self.store.open()
        try:
            return (await self.store.claim([0]))[0].journal
        finally:
            await self.store.close()


@pytest.fixture
async def stores(tmp_path):
    """The same data as a crash leaves it, with its entries in the WAL, and after a clean stop."""
    (tmp_path / "stopped").mkdir()
    stopped = Files(tmp_path / "stopped")
    await stopped.store.open()
    await stopped.store.claim([0])
    await stopped.store.fold(EPOCHS, KEYS)
    await stopped.store.scrub()
    shutil.copy(stopped.progress, tmp_path / "first progress")
    for seq, effects in enumerate(ENTRIES, 1):
        (tmp_path / "progress before").write_bytes(stopped.progress.read_bytes())
        await stopped.store.commit([JournalEntry(0, 1, seq, effects)])
    crashed = Files(Path(shutil.copytree(tmp_path / "stopped", tmp_path / "crashed")))
    await stopped.store.close()
    return crashed, stopped


@pytest.fixture
def crashed(stores):
    return stores[0]


@pytest.fixture
def stopped(stores):
    return stores[1]


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def flip(path, at, bits=1):
    data = bytearray(path.read_bytes())
    data[at] ^= bits
    path.write_bytes(data)


def overwrite(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)


AT_REST = {
    "cut in the header": (lambda db: cut(db, 20), "cut short"),
    "cut between pages": (lambda db: cut(db, -PAGE), "malformed"),
    "cut by a byte": (lambda db: cut(db, -1), "cut short"),
    "header": (lambda db: flip(db, 3), "not a database"),
    "schema": (lambda db: overwrite(db, b"CREATE TABLE keys", b"CREATE TABL\xff keys"), ""),
    "column": (lambda db: overwrite(db, b"value BLOB", b"valve BLOB"), "no such column"),
    "entry": (lambda db: overwrite(db, b"entry 04", b"entry 40"), "journal entry"),
    "entry lost": (lambda db: execute(db, "DELETE FROM journal WHERE seq = 4"), "gap"),
    "epoch": (lambda db: execute(db, "UPDATE partitions SET epoch = 0"), "epoch"),
}


@pytest.mark.parametrize(("spoil", "cause"), AT_REST.values(), ids=AT_REST)
async def test_a_damaged_file_is_refused_untouched(stopped, spoil, cause):
    spoil(stopped.db)
    await stopped.assert_refused(cause)


# Each of the ten commits is two frames.
AFTER_A_CRASH = {
    "WAL header": (lambda files: flip(files.wal, 17), "header of its -wal"),
    "WAL frame": (lambda files: flip(files.wal, 32 + 3 * FRAME + 99), "bad frame"),
    "last WAL frame": (lambda files: flip(files.wal, -1), "lacks 1 of"),
    "WAL cut": (lambda files: cut(files.wal, 32 + 12 * FRAME), "lacks 4 of"),
    "WAL emptied": (lambda files: cut(files.wal, 0), "lacks 10 of"),
    "WAL deleted": (lambda files: files.wal.unlink(), "lacks 10 of"),
    "both deleted": (lambda files: (files.wal.unlink(), files.shm.unlink()), "lacks 10 of"),
    "database cut": (lambda files: cut(files.db, -PAGE), "cut short"),
    "database emptied": (lambda files: cut(files.db, 0), "-wal file holds commits"),
}


@pytest.mark.parametrize(("spoil", "cause"), AFTER_A_CRASH.values(), ids=AFTER_A_CRASH)
async def test_damage_that_sqlite_would_take_for_a_crash_is_refused_untouched(
    crashed, spoil, cause
):
    spoil(crashed)
    await crashed.assert_refused(cause)


@pytest.mark.parametrize("damage", [each for each in AFTER_A_CRASH if each != "both deleted"])
async def test_so_it_is_after_a_crash_of_a_release_without_a_progress_file(crashed, damage):
    crashed.progress.unlink()
    AFTER_A_CRASH[damage][0](crashed)
    await crashed.assert_refused("(-wal file|cut short)")


def cut_the_power(files, progress):
    """Only the WAL is synced before an answer, so the other files can be arbitrarily old."""
    files.progress.write_bytes(progress)
    files.shm.write_bytes(random.Random(1).randbytes(32768))


@pytest.mark.parametrize("at", [0, 7, 8, 16, 23, 24, FRAME - 1])
async def test_so_it_is_after_a_power_cut_in_any_commit_but_the_last(crashed, tmp_path, at):
    cut_the_power(crashed, (tmp_path / "first progress").read_bytes())
    sound = crashed.wal.read_bytes()
    for frame in range(18):
        crashed.wal.write_bytes(sound)
        flip(crashed.wal, 32 + frame * FRAME + at)
        await crashed.assert_refused("bad frame")


async def test_a_lost_block_of_the_wal_is_noticed_after_a_power_cut(crashed, tmp_path):
    cut_the_power(crashed, (tmp_path / "first progress").read_bytes())
    sound = crashed.wal.read_bytes()
    for start in range(PAGE, 16 * FRAME, PAGE):
        crashed.wal.write_bytes(sound[:start] + bytes(PAGE) + sound[start + PAGE :])
        await crashed.assert_refused("bad frame")


@pytest.mark.parametrize("seed", range(4))
async def test_no_mix_of_old_and_new_sectors_in_the_last_commit_is_damage(tmp_path, seed):
    """The WAL starts again several times, so that the old sectors hold earlier commits."""
    rng, journal = random.Random(seed), []
    for name in ("live", "torn"):
        (tmp_path / name).mkdir()
    live, torn = Files(tmp_path / "live"), Files(tmp_path / "torn")
    await live.store.open()
    await live.store.claim([0])
    for seq in range(1, 121):
        old, progress = live.wal.read_bytes(), live.progress.read_bytes()
        shutil.copy(live.db, torn.db)
        journal.append(rng.randbytes(rng.choice([10, 30_000])))
        await live.store.commit([JournalEntry(0, 1, seq, journal[-1])])
        new = live.wal.read_bytes()
        if new[:32] == old[:32]:  # a new header is synced by itself
            old, kept = old.ljust(len(new), b"\0"), rng.choice([0.5, 0.9, 0.99])
            starts = range(0, len(new), 512)
            sectors = [(new if rng.random() < kept else old)[at : at + 512] for at in starts]
            torn.wal.write_bytes(b"".join(sectors))
            cut_the_power(torn, progress)
            assert await torn.journal() in (journal, journal[:-1])
    await live.store.close()


async def test_a_crash_is_not_damage(crashed):
    assert await crashed.journal() == ENTRIES
    assert not crashed.progress.exists()


@pytest.mark.parametrize("left", [b"", bytes(4), bytes(20), b"\xff" * 20])
async def test_nor_is_a_progress_file_that_a_power_cut_has_torn(crashed, left):
    crashed.progress.write_bytes(left)
    assert await crashed.journal() == ENTRIES


async def test_a_progress_file_that_was_left_behind_does_not_harm_a_new_store(crashed):
    for path in (crashed.db, crashed.wal, crashed.shm):
        path.unlink()
    await crashed.store.load(dump_of(DumpPage([(0, 1, 0)], [(0, 1, b"restored")])))
    assert await crashed.journal() == [b"restored"]


@pytest.mark.parametrize("tear", [lambda wal: cut(wal, -100), lambda wal: flip(wal, -100)])
async def test_nor_is_a_power_cut_that_tears_the_last_commit(crashed, tear, tmp_path):
    tear(crashed.wal)
    cut_the_power(crashed, (tmp_path / "progress before").read_bytes())
    assert await crashed.journal() == ENTRIES[:-1]


async def test_no_flipped_bit_in_a_row_changes_an_answer(stopped):
    """Whether in its space, key, value, checksum or types, and in a leaf or a page above it."""
    sound, rng = stopped.db.read_bytes(), random.Random(1)
    starts = {row: sound.find(b"".join(row)) for row in KEYS}
    in_root = [row for row in KEYS if starts[row] // PAGE == 3]
    assert in_root
    for row in [*in_root * 3, KEYS[0], KEYS[399], KEYS[400], KEYS[-1], *rng.sample(KEYS, 60)]:
        space, key, value = row
        stopped.db.write_bytes(sound)
        flip(stopped.db, starts[row] + rng.randrange(-4, 30), 1 << rng.randrange(8))
        asked = [row, *rng.sample(KEYS, 5)]
        with suppress(Damaged):
            await stopped.store.open()
            for each in asked:
                with suppress(Damaged):
                    assert await stopped.store.get([each[:2]]) == [each[2]]
            with suppress(Damaged):
                assert await stopped.store.range(space, key, None, 1) == {key: value}
            whole = await stopped.store.range(space, b"", None, 1000)
            assert whole == {each[1]: each[2] for each in KEYS if each[0] == space}
        await stopped.store.close()
        with pytest.raises(Damaged):
            await contents(stopped.store.dump())


async def test_a_dump_finds_rows_that_a_broken_page_hides(stopped):
    page = stopped.db.read_bytes().index(b"value-1-0200") // PAGE
    data = bytearray(stopped.db.read_bytes())
    data[page * PAGE + 4] -= 1  # its count of rows
    stopped.db.write_bytes(data)
    with pytest.raises(Damaged):
        await contents(stopped.store.dump())


async def test_an_entry_that_is_as_written_but_does_not_decode_stops_the_start(tmp_path):
    store = SqliteStore(tmp_path / "r.db")
    await store.load(dump_of(DumpPage([(7, 1, 0)], [(7, 1, b"\xc1")])))
    with pytest.raises(StoreError, match=r"partition 7 does not decode.*rankwire restore"):
        await Engine(store=store).start()


async def test_damage_met_later_fails_one_board_and_no_other(tmp_path, caplog):
    path = tmp_path / "r.db"
    async with Engine(store=SqliteStore(path)) as engine:
        for board in ("a", "b", "c"):
            for n in range(9):
                await engine.submit(board, n, f"p{n}", metadata=f"note-{board}{n}")
    overwrite(path, b"note-b4", b"note-b?")

    async with Engine(store=SqliteStore(path)) as engine:
        for _ in range(2):
            with refused("unavailable"):
                await engine.top("b")
            with refused("unavailable"):
                await engine.submit("b", 1, "ada")
        await engine.submit("c", 99, "ada")
        assert standings(await engine.top("c", limit=2)) == [(1, "ada", 99), (2, "p8", 8)]
    assert "r.db is damaged: a row does not match its checksum" in caplog.text


def test_serve_says_so_and_exits(site, crashed):
    cut(crashed.wal, -FRAME)
    before = crashed.data()
    refusal = site.run("serve", "--port", 0, "--store", f"sqlite:///{crashed.db}", status=1)
    assert "r.db is damaged: its -wal file" in refusal.stderr
    assert crashed.data() == before
