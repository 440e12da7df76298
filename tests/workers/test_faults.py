"""Workers and their supervisor are killed and frozen while clients write."""

import asyncio
import signal
import sys
from collections import Counter
from contextlib import asynccontextmanager

import psutil
import pytest

from rankwire.protocol import Status
from tests.cluster.conftest import on_one_database, quiet_port
from tests.support import until
from tests.workers.conftest import BOARDS, Server, have_ended

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers need Linux")

NAMES = [f"b{n}" for n in range(8)]
FAILING_HOOKS = """
import os, sys
if os.path.exists("crash") and sys.argv[0].endswith("workers/__main__.py"):
    os._exit(3)
"""


@asynccontextmanager
async def writing(server):
    """Add 1 again and again. In the end, each score must be the number of acknowledgements."""
    acked, is_over = Counter(), False

    async def write(name):
        async with server.client(timeout=90) as client:
            while not is_over:
                await client.submit(name, 1, "ada")
                acked[name] += 1
                await asyncio.sleep(0.002)

    async def progress():
        before = acked.copy()
        await until(lambda: all(acked[name] > before[name] + 10 for name in NAMES), 60)

    async with asyncio.TaskGroup() as tasks:
        for name in NAMES:
            tasks.create_task(write(name))
        await progress()
        yield progress
        await progress()
        is_over = True
    async with server.client() as client:
        assert {name: (await client.top(name)).entries[0].score for name in NAMES} == acked


async def test_no_score_is_lost_or_doubled_when_any_process_is_killed(server):
    server.port = quiet_port()
    await server.configure(BOARDS + "[limits]\ncheckpoint_bytes = 4096\n").up()
    async with writing(server) as progress:
        for _ in range(2):
            (oldest := min(server.workers, key=lambda each: each.create_time())).kill()
            await server.settled(without=[oldest])
            await progress()
        assert await server.metric("rankwire_worker_restarts_total") == {"supervisor": 2}
        assert server.log.count("was ended by signal 9, and will be replaced") == 2

        (workers := server.workers)[0].send_signal(signal.SIGSTOP)  # it must end all the same
        server.kill()
        await until(lambda: have_ended(workers))
        await server.up()
        await progress()
        await server.down()
        await server.up()


async def test_large_boards_move_to_a_replacement_through_a_standby_that_is_not_kept(server):
    async def holds(metric, value):
        return {*(await server.metric(metric)).values()} == {value}

    (server.folder / "failing.py").write_text(FAILING_HOOKS)
    limits = '[limits]\nstandby_entries = 1\nlease = "2s"\n'
    await server.configure(
        f'hooks = "failing"\n{BOARDS}{limits}[server]\nlog_level = "info"\n'
    ).up()
    async with server.client(timeout=60) as client:
        (server.folder / "crash").touch()
        server.workers[0].kill()
        await asyncio.gather(*(client.submit(f"b{n}", 1, "ada") for n in range(200)))
        (server.folder / "crash").unlink()
        await until(lambda: "a standby had 1 entries ready" in server.log, 60)
        await until(lambda: holds("rankwire_partitions", 32), 60)
        await until(lambda: holds("rankwire_standby_entries", 0), 60)
        assert {(await client.top(f"b{n}")).total for n in range(200)} == {1}


async def test_a_busy_worker_keeps_its_partitions_and_a_frozen_one_is_replaced(server):
    server.configure(BOARDS + '[limits]\nlease = "1s"\n[server]\nlog_level = "info"\n')
    await (await server.up()).settled()
    async with writing(server) as progress:
        worker = server.workers[0]
        worker.suspend()
        await asyncio.sleep(2.5)  # over two leases, by the real clock of other processes
        worker.resume()
        await progress()
        assert "ERROR" not in server.log

        worker.suspend()
        await until(lambda: "does not answer, so it is killed" in server.log, 60)
        await server.settled(without=[worker])


async def test_no_worker_is_ready_while_the_disk_is_full(server):
    async def all_say(status):
        return {(await server.get("/readyz")).status_code for _ in range(12)} == {status}

    await (await server.up()).settled()
    supervisor, unlimited = psutil.Process(server.server.pid), psutil.RLIM_INFINITY
    async with server.client(timeout=90) as client:
        supervisor.rlimit(psutil.RLIMIT_FSIZE, (0, unlimited))
        write = asyncio.ensure_future(client.submit("b", 1, "ada"))  # only its owner sees it fail
        await until(lambda: all_say(503), 30)
        supervisor.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
        await until(lambda: all_say(200), 30)
        await write
        assert (await client.top("b")).entries[0].score == 1


async def test_a_worker_that_cannot_start_is_tried_again_until_none_is_left(server):
    (server.folder / "failing.py").write_text(FAILING_HOOKS)
    await server.configure('hooks = "failing"\n' + BOARDS).up()
    (server.folder / "crash").touch()
    first, second = server.workers
    first.kill()
    await until(lambda: "exited with status 3 while it started" in server.log, 30)
    async with writing(server):
        assert (await server.get("/readyz")).status_code == 200
    second.kill()
    assert await asyncio.to_thread(server.server.wait, 90) == 1
    assert server.log.count("error: no worker is left") == 1

    ran = await asyncio.to_thread(server.run, "serve", "--workers", 2, "--port", 0, status=1)
    assert ran.stderr == "error: worker 1 exited with status 3 while it started\n"


@on_one_database
async def test_the_workers_of_two_servers_form_one_cluster(server, database, tmp_path, cleanup):
    (tmp_path / "other").mkdir()
    cleanup.callback((other := Server(tmp_path / "other")).close)
    for each in (server, other):  # a takeover that waited for this lease would fail the test
        each.configure(BOARDS + '[limits]\nlease = "90s"\n[server]\nlog_level = "info"\n')
        await each.up("--store", database.url)
    await other.settled(partitions=32)
    async with writing(server) as progress:
        (killed := other.workers[0]).kill()
        await other.settled(without=[killed], partitions=32)
        await progress()
        async with other.client() as client:
            nodes = (await client.call(Status(brief=True))).nodes
        assert [node.reachable for node in nodes] == [True] * 4
        await other.down()
        assert "took over" not in other.log.partition("shutting down")[2]
        await server.settled()
