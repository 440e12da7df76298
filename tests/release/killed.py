"""Starts a server on a store of 0.1.0, and is killed at one point of the migration.

    python -m tests.release.killed URL before|after METHOD

The point is the first call of that method of the store. "After" waits for a call that succeeds.
"""

import asyncio
import os
import signal
import sys

from rankwire.server.store import store_at
from tests.release.frozen import STORED, Frozen, serving


async def main(url, when, name):
    frozen, store = Frozen(STORED / "0.1.0"), store_at(url)
    method = getattr(store, name)

    async def fatal(*args, **options):
        if when == "after":
            await method(*args, **options)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(store, name, fatal)
    toml = (
        frozen.config.read_text("utf-8") + "[limits]\nlease = '2s'"
    )  # the next start waits it out
    async with serving(toml, store, frozen.recording()["now"]):
        pass


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
