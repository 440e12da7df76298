"""An acknowledgement leaves only after its commit is synced.

A kill cannot show this, since the kernel keeps what was written. So a real server runs under
strace, and each write is followed by name from the WAL, through a sync, to the socket.
"""

import asyncio
import re
import shutil
import signal
import sys

import psutil
import pytest

from tests.support import API_KEY, ROOT, missing
from tests.support.wire import Wire

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs strace")

SERIALS = set(range(7_000_000, 7_000_060))  # each is a request's id, and is in its player's id

SYNCS = ("fsync", "fdatasync")
WRITES = ("write", "writev", "pwrite64", "pwritev", "sendto", "sendmsg")
# Slow syncs give an early answer every chance to overtake.
STRACE = [
    *("strace", "--follow-forks", "--seccomp-bpf", "--decode-fds", "--string-limit=100000"),
    *("--output=trace", f"--trace={','.join(SYNCS + WRITES)}"),
    f"--inject={','.join(SYNCS)}:delay_enter=10ms",
]


def acknowledged_early(trace):
    """The writes whose answer began to leave before a sync that covers them had returned."""
    written, synced, acknowledged, early = set(), set(), set(), set()
    syncing, writing = {}, {}  # by thread, while its call has not returned
    for line in trace.splitlines():
        thread, call = line.split(maxsplit=1)
        if begun := re.match(r"(\w+)\(\d+<([^>]*)>", call):
            name, file = begun.groups()
            if file.endswith("-wal") and name in SYNCS:
                syncing[thread] = set(written)
            elif file.endswith("-wal"):
                writing[thread] = set(map(int, re.findall(r"player-(\d{7})", call)))
            elif file.startswith(("socket:", "TCP")):
                answered = set(map(int, re.findall(r'\\"id\\":(\d{7}),\\"ok', call)))
                acknowledged |= answered
                early |= answered - synced
        if not call.endswith("<unfinished ...>"):
            written |= writing.pop(thread, set())
            covered = syncing.pop(thread, set())
            if re.search(r"= 0\b", call):
                synced |= covered
    assert acknowledged == written == SERIALS, "the trace does not show every write"
    return early


async def trace_of(site, *command, flags=()):
    if not shutil.which("strace"):
        missing("strace")
    site.command = [*STRACE, sys.executable, "-m", *command]
    site.env |= {"PYTHONPATH": str(ROOT), "UV_USE_IO_URING": "0"}
    [server] = psutil.Process(site.start(*flags).server.pid).children()
    try:
        wire = await Wire.open(site.url)
        await wire.ok("hello", token=API_KEY)
        for n in SERIALS:  # spread out, so that one batch fills while another is being synced
            await wire.send(
                {"id": n, "op": "submit", "board": "a", "player": f"player-{n}", "score": 1}
            )
            await asyncio.sleep(0.002)
        for _ in SERIALS:
            await wire.receive()
        await wire.socket.close()
    finally:
        server.send_signal(signal.SIGTERM)  # it would outlive a killed strace
        site.server.wait(30)
    return (site.folder / "trace").read_text()


@pytest.mark.parametrize("scheme", ["sqlite", "libsql", "turso"])
async def test_the_sync_comes_before_the_acknowledgement(site, scheme):
    trace = await trace_of(site, "rankwire.cli", flags=["--store", f"{scheme}:///rankwire.db"])
    assert acknowledged_early(trace) == set()


@pytest.mark.parametrize("fault", ["never-sync", "answer-first"])
async def test_a_server_that_does_otherwise_is_caught(site, fault):
    assert acknowledged_early(await trace_of(site, "tests.support.careless", fault))
