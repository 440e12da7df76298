"""Starting and stopping where the system lacks what Linux has."""

import errno
import json
import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from rankwire.cli import _secrets
from rankwire.cli._terminal import CliError
from rankwire.server import ConfigError
from rankwire.server.serving import _listen
from tests.support import until

WITHOUT_SIGNAL_HANDLERS = """
import asyncio
from rankwire.cli import _serve, main

class Loop(asyncio.SelectorEventLoop):
    def add_signal_handler(self, number, *handler):
        if number.name != "SIGHUP":  # which Windows does not have, and is not asked for
            raise NotImplementedError
        super().add_signal_handler(number, *handler)

_serve.new_event_loop = Loop
main()
"""


@pytest.mark.parametrize("like_windows", [False, True])
async def test_ctrl_c_drains_however_often_it_is_pressed(site, like_windows):
    if like_windows:
        site.command = [sys.executable, "-c", WITHOUT_SIGNAL_HANDLERS]
    site.configure('[boards.b]\n[server]\nshutdown_delay = "2s"\nlog_level = "info"').start()
    async with site.client() as client, httpx.AsyncClient(trust_env=False) as http:

        async def is_leaving():
            return (await http.get(f"{site.url}/readyz")).status_code == 503

        for _ in range(2):
            site.server.send_signal(signal.SIGINT)
            await until(is_leaving)
        assert (await client.submit("b", 1, "ada")).rank == 1
    assert site.server.wait(20) == 0
    assert "stopped" in site.log


def test_a_port_that_cannot_be_had_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(ConfigError, match=f"{port}: another program is using that port; "):
            _listen("127.0.0.1", port)


def test_windows_reason_for_refusing_a_port_is_passed_on(monkeypatch):
    def bind(*_):
        raise OSError(10013, "An attempt was made to access a socket in a forbidden way")

    monkeypatch.setattr(socket.socket, "bind", bind)
    with pytest.raises(ConfigError, match=r"7400: An attempt .* way; choose another"):
        _listen("127.0.0.1", 7400)


@pytest.fixture
def secrets_file(tmp_path, monkeypatch):
    monkeypatch.delenv(_secrets.API_KEY, raising=False)
    monkeypatch.setenv("RANKWIRE_SECRETS_FILE", str(path := tmp_path / "secrets"))
    return path


def test_servers_that_start_at_once_share_secrets_on_a_volume_with_no_hard_links(
    secrets_file, monkeypatch
):
    def link(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    def start(_):
        together.wait()
        return _secrets.ensure_secret(_secrets.API_KEY)

    monkeypatch.setattr("os.link", link)
    together = threading.Barrier(8)
    with ThreadPoolExecutor(8) as pool:
        keys = set(pool.map(start, range(8)))
    assert keys == {json.loads(secrets_file.read_text())[_secrets.API_KEY]}
    assert list(secrets_file.parent.iterdir()) == [secrets_file]


def test_a_secrets_file_that_leads_nowhere_is_left_alone(secrets_file):
    secrets_file.symlink_to("unmounted/secrets")
    with pytest.raises(CliError, match=r"cannot write .* set RANKWIRE_API_KEY"):
        _secrets.ensure_secret(_secrets.API_KEY)
    assert secrets_file.is_symlink()


def test_json_stays_json_in_a_terminal_that_has_only_ascii(site):
    site.configure('[boards.b]\ntitle = "Café 🎲"').start()
    site.env["PYTHONIOENCODING"] = "ascii"
    assert json.loads(site.run("call", "boards").stdout)["boards"][0]["title"] == "Café 🎲"
