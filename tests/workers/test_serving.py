"""Several workers look like one server."""

import asyncio
import os
import signal
import sys
from contextlib import AsyncExitStack

import pytest
from typer.testing import CliRunner

from rankwire.cli import build_app
from rankwire.protocol import IMPORT_ROWS_MAX, Import, ImportRow, Status, Top
from tests.release.frozen import STORED, Frozen
from tests.support import refused, until
from tests.workers.conftest import BOARDS, have_ended

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers need Linux")

NAMES = [f"b{n}" for n in range(12)]
FROZEN_HOOKS = """
from rankwire.server import versioned
fewest_moves = versioned("1")(lambda record: (record.metadata["moves"], "moves"))
"""
EDITING_HOOKS = """
import os, pathlib, signal
config = pathlib.Path("rankwire.toml")
if "metrics" not in (text := config.read_text()):
    config.write_text(text + "[metrics.xp]")
    os.kill(os.getpid(), signal.SIGHUP)
"""


async def test_clients_of_all_workers_share_the_boards_and_the_figures(server):
    await (await server.up()).settled()
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(server.client()) for _ in range(30)]
        views = [aiter(client.watch(Top("b0"))) for client in clients]
        await asyncio.gather(*map(anext, views))
        await asyncio.gather(*(c.submit(name, 1, "ada") for c in clients for name in NAMES))
        for view in views:
            while [entry.score for entry in (await anext(view)).entries] != [30]:
                pass
        sockets = await server.metric("rankwire_websockets")
        assert sockets.keys() == {"1", "2"}
        assert (sum(sockets.values()), min(sockets.values()) > 0) == (30, True)
        assert sum((await server.metric("rankwire_requests_total", op="submit")).values()) == 360
        for client in clients:
            status = await client.call(Status())
            assert (status.websockets, status.traffic.writes) == (30, 360)
        names = [f"127.0.0.1:{server.port}/{n}" for n in (1, 2)]
        assert [node.address for node in status.nodes] == names
        assert len(status.boards.boards) == 12
        await clients[0].player_erase("ada")
        assert (await clients[1].top("b3")).total == 0
    assert "fits the data" in (await asyncio.to_thread(server.run, "check")).stdout
    await asyncio.to_thread(server.run, "backup", "copy")
    second = "serve", "--workers", 2, "--store", "memory://", "--port", server.port
    ran = await asyncio.to_thread(server.run, *second, status=1)
    assert "another program is using that port" in ran.stderr
    await server.down()
    assert server.server.stdout.read().count("listening") == 0  # after the one that `up` has read
    assert server.log == ""


async def test_ctrl_c_stops_all_workers_with_no_handover_and_leaves_images(server):
    server.configure(BOARDS + '[server]\nlog_level = "info"\n')
    await (await server.up(workers=3, start_new_session=True)).settled()
    async with server.client() as client:
        for start in range(0, 51_200, IMPORT_ROWS_MAX):
            rows = [ImportRow(f"p{n}", n) for n in range(start, start + IMPORT_ROWS_MAX)]
            await client.call(Import("b", "file", start, rows))
    workers = server.workers
    os.killpg(server.server.pid, signal.SIGINT)
    assert await asyncio.to_thread(server.server.wait, 30) == 0
    assert have_ended(workers)
    stop = server.log.partition("shutting down")[2]
    assert stop.count("stopped") == 3
    assert not any(word in stop for word in ("handed over", "took over", "ERROR", "Traceback"))
    assert any(path.is_file() for path in server.folder.glob("*-image-*"))

    await server.up()
    async with server.client() as client:
        top = await client.top("b", limit=1)
        assert (top.total, top.entries[0].player) == (51_200, "p51199")


async def test_a_reload_reaches_all_workers_and_a_replacement_ignores_later_edits(server):
    key = '[[keys]]\nkey = "{}-0123456789-0123456789"\n'
    await (await server.up()).settled()
    server.configure(BOARDS + key.format("reloaded") + "[server]\nworkers = 3\n")
    server.server.send_signal(signal.SIGHUP)
    await until(lambda: server.log.count("reloaded the config") == 2, 30)
    assert "These need a restart: server.workers" in server.log
    assert sum((await server.metric("rankwire_reloads_total", outcome="applied")).values()) == 1

    server.configure(key.format("edited") + "half a line")
    for worker in (killed := server.workers):
        worker.kill()
    await server.settled(without=killed)
    for _ in range(12):
        async with server.client("reloaded-0123456789-0123456789") as client:
            await client.submit("b", 1, "ada")
    async with server.client() as client:
        with refused("conflict", "nothing was reloaded: rankwire.toml.* not valid TOML"):
            await client.config_reload()
        assert sum((await server.metric("rankwire_reloads_total", outcome="failed")).values()) == 1
        assert await server.metric("rankwire_reload_failed") == {"1": 1, "2": 1}
        server.configure(BOARDS)
        await client.config_reload()
        assert await server.metric("rankwire_reload_failed") == {"1": 0, "2": 0}


@pytest.mark.parametrize("workers", [1, 2])
async def test_a_signal_during_the_start_reloads_once_the_server_runs(server, workers):
    (server.folder / "rules.py").write_text(EDITING_HOOKS)
    await server.configure('hooks = "rules"\n' + BOARDS).up(workers=workers)
    await until(lambda: "reloaded the config: added metrics.xp" in server.log, 30)


async def test_a_signal_that_no_worker_lived_to_act_on_reaches_a_replacement(server):
    await (await server.up()).settled()
    for worker in (killed := server.workers):
        worker.suspend()  # so that none acts on the signal before it dies
    server.configure(BOARDS + "[metrics.xp]").server.send_signal(signal.SIGHUP)
    for worker in killed:
        worker.kill()
    await until(lambda: "reloaded the config: added metrics.xp" in server.log, 60)


async def test_a_config_that_does_not_fit_the_data_is_reported_once(server):
    del server.env["RANKWIRE_API_KEY"], server.env["RANKWIRE_JWT_SECRET"]
    await server.up()
    for _ in range(2):  # with the secrets that the supervisor has made
        await asyncio.to_thread(
            server.run, "call", "submit", '{"board":"b","player":"a","score":1}'
        )
    await server.down()
    server.configure(BOARDS + 'order = "asc"\n[server]\nworkers = 3\n')
    ran = await asyncio.to_thread(server.run, "serve", "--port", 0, status=1)
    alone = await asyncio.to_thread(server.run, "serve", "--port", 0, "--workers", 1, status=1)
    assert (ran.stdout, ran.stderr) == ("", alone.stderr)


async def test_workers_upgrade_the_store_of_the_first_release(server):
    (frozen := Frozen(STORED / "0.1.0")).unpack("sqlite.db", server.folder)
    tables = frozen.config.read_text().partition("[[webhooks]]")[0]
    (server.folder / "frozen_hooks.py").write_text(FROZEN_HOOKS)
    server.configure(f'hooks = "frozen_hooks"\n{tables}[server]\nlog_level = "info"\n')
    await (await server.up("--store", "sqlite:///sqlite.db")).settled()
    async with server.client() as client:
        assert (await client.top("b")).total > 0
    await server.down()
    assert server.log.count("upgraded") == 1


async def test_the_workers_share_the_limit_on_connections(server):
    await server.configure(BOARDS + "[limits]\nconnections = 6\n").up()
    streams = [await asyncio.open_connection("127.0.0.1", server.port) for _ in range(50)]
    for _, writer in streams:
        writer.write(b"GET /healthz HTTP/1.1\r\nHost: here\r\n\r\n")
    lines = [await reader.readline() for reader, _ in streams]
    assert sum(b" 200 " in line for line in lines) == 6
    for _, writer in streams:
        writer.close()


@pytest.mark.parametrize(
    ("platform", "flags", "reason"),
    [("darwin", [], "need Linux"), ("linux", ["--clock", "0"], "a manual clock")],
)
def test_what_workers_cannot_do_is_refused(platform, flags, reason, monkeypatch, tmp_path):
    app = build_app(["serve"])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(sys, "platform", platform)
    error = CliRunner().invoke(app, ["serve", "--workers", "2", *flags]).exception
    assert reason in str(error)
    assert "--workers 1" in str(error)
