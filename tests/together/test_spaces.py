"""Every space that the server stores keys in is declared by a feature or by the runtime."""

from rankwire.server.runtime import decode_entry
from rankwire.server.store import read_backup
from tests.release.frozen import STORED, Frozen
from tests.support.stores import contents


async def test_every_space_in_a_frozen_backup_is_declared(host, tmp_path):
    backup = Frozen(STORED / "0.2.0").unpack("rankwire.backup", tmp_path)
    dump = await contents(read_backup(backup))
    spaces = {space for space, _, _ in dump.keys}
    for partition, _, entry in dump.journal:
        spaces.update(decode_entry(partition, entry).spaces)
    names = {space.partition(b"\0")[0].decode() for space in spaces}
    assert names >= {"list", "events", "rulings"}
    assert names - (await host()).runtime.spaces == set()
