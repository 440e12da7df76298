"""The format of a backup."""

from zlib import crc32

import pytest

from rankwire.server.store import FORMAT, Damaged, DumpPage, StoreError, read_backup, write_backup
from tests.support.stores import contents, dump_of

PAGES = (
    DumpPage(partitions=[(0, 5, 2)]),
    DumpPage(journal=[(0, 3, b"c")], keys=[(b"s", b"k", b"v")]),
)
WHOLE = ([(0, 5, 2)], [(0, 3, b"c")], [(b"s", b"k", b"v")], FORMAT)

# As format 1 wrote it. Every later Rankwire must read this.
FORMAT_1 = b"Rankwire backup\n" + bytes.fromhex(
    "000000015643ef8a0000000856997eeb93919300050290904ca3a7bd00000014f2f1345293909193"
    "0003c401639193c40173c4016bc40176916e769000000000b00ecfa1"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "monday.backup"


async def write(path):
    with path.open("wb") as file:
        await write_backup(file, dump_of(*PAGES))
    return path.read_bytes()


async def test_format_1_is_read(path):
    path.write_bytes(FORMAT_1)
    assert await contents(read_backup(path)) == (*WHOLE[:3], 1)
    with (copy := path.with_name("copy")).open("wb") as file:
        await write_backup(file, read_backup(path))
    assert copy.read_bytes() == FORMAT_1


async def test_any_cut_flipped_byte_or_addition_is_found(path):
    sound = await write(path)
    assert await contents(read_backup(path)) == WHOLE
    cuts = [sound[:size] for size in range(len(sound))]
    flips = [sound[:at] + bytes([sound[at] ^ 0x80]) + sound[at + 1 :] for at in range(len(sound))]
    for spoiled in [*cuts, *flips, sound + b"\0"]:
        path.write_bytes(spoiled)
        with pytest.raises(StoreError, match="damaged"):
            await contents(read_backup(path))


async def test_a_page_cannot_be_dropped(path):
    first_page = slice(24, 24 + 8 + 8 + 4)
    spoiled = bytearray(FORMAT_1)
    del spoiled[first_page]
    path.write_bytes(spoiled)
    with pytest.raises(Damaged, match="checksum"):
        await contents(read_backup(path))


@pytest.mark.parametrize(
    "page", [b"\xdd\x00\x01\x00\x00" * 99999, b"\x91" * 9999, b"\x91\x91\x01"], ids=len
)
async def test_a_page_that_has_its_checksum_but_is_no_page_is_damage(path, page):
    data, crc = b"Rankwire backup\n", 0
    for part in (FORMAT.to_bytes(4), len(page).to_bytes(4), page):
        data += part + (crc := crc32(part, crc)).to_bytes(4)
    path.write_bytes(data)
    with pytest.raises(Damaged, match="does not decode"):
        await contents(read_backup(path))


async def test_a_newer_format_is_refused(path):
    with path.open("wb") as file:
        await write_backup(file, dump_of(DumpPage(format=99)))
    with pytest.raises(StoreError, match=r"format 99.*upgrade Rankwire"):
        await anext(read_backup(path))
