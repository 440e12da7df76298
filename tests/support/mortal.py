"""The `rankwire` command, except that it dies after a set number of commits.

The count starts once the file `fuse` appears in its folder, holding that number.
"""

import os
import signal
from pathlib import Path

from rankwire.cli import main
from rankwire.server.store import SqliteStore

commit, fuse = SqliteStore.commit, Path("fuse")
done = 0


def die_if_due():
    if fuse.exists() and done >= int(fuse.read_text()):
        fuse.unlink()
        os.kill(os.getpid(), signal.SIGKILL)


async def counted(self, entries):
    global done
    die_if_due()
    await commit(self, entries)
    done += fuse.exists()
    die_if_due()


SqliteStore.commit = counted
main()
