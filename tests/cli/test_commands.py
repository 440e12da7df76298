"""The commands, as a user runs them."""

import json
import socket
import stat
import sys

import pytest

from rankwire.client import Client
from rankwire.protocol import Top
from tests.support import API_KEY, refused


def submit(site, **fields):
    return json.loads(site.run("call", "submit", json.dumps(fields)).stdout)


async def test_from_an_empty_folder_to_a_players_first_score(site):
    del site.env["RANKWIRE_API_KEY"], site.env["RANKWIRE_JWT_SECRET"]
    assert "rankwire serve" in site.run("token", "ada", status=1).stderr
    site.run("init")
    config = site.folder / "rankwire.toml"
    assert "already there" in site.run("init", status=1).stderr
    assert "arcade: best, desc, float, ties by earliest" in site.run("check").stdout
    config.write_text(config.read_text().replace('submit = "server" ', 'submit = "player" '))
    site.start()

    secrets = site.folder / "rankwire.secrets"
    assert sys.platform == "win32" or stat.S_IMODE(secrets.stat().st_mode) == 0o600
    token = site.run(
        "token", "ada", "--name", "Ada", "--scope", "DE", "--ttl", "90s"
    ).stdout.strip()
    overlay = site.run("token", "--spectator", "level-1", "level-2").stdout.strip()
    site.kill()
    site.start()
    async with Client(site.url, token=token) as ada, Client(site.url, token=overlay) as spectator:
        await ada.submit("arcade", 120, scopes=["", "DE"])
        assert (await spectator.top("level-2")).total == 0
        with refused("forbidden"):
            await spectator.top("arcade")
    submit(site, board="level-1", player="bo", score=83_456)
    assert site.run("top", "arcade", "--scope", "DE").stdout.split()[-5:] == [
        "1",
        "Ada",
        "120",
        "1",
        "player",
    ]
    assert "1:23.456" in site.run("top", "level-1").stdout


def test_names_stay_text_in_a_terminal(site):
    name = "\x1b[2J[red]x[/]\u202e\x9b:smile:"
    submit(site.start(), board="b", player="ada", score=1, name=name)
    assert r"\x1b[2J[red]x[/]\u202e\x9b:smile:" in site.run("top", "b").stdout
    as_json = site.run("top", "b", "--json").stdout
    assert as_json.isascii()
    assert json.loads(as_json)["entries"][0]["name"] == name


@pytest.mark.parametrize("flags", [["--json"], []])
def test_top_watch_shows_a_change(site, flags):
    watcher = site.start().spawn(
        "top", "b", "--watch", *flags, "--url", f"ws://127.0.0.1:{site.port}"
    )
    assert watcher.stdout.readline()
    submit(site, board="b", player="newcomer", score=1)
    assert any("newcomer" in line for line in watcher.stdout)


def test_mistakes_end_with_a_message_and_status_1(site):
    site.start("--store", "memory://")
    for args, complaint in [
        (["call", "sumbit"], "did you mean 'submit'"),
        (["call", "top", "{board: 1}"], "cannot read this as JSON"),
        (["call", "top", "[]"], "a JSON object"),
        (["token", "ada", "--ttl", "soon"], "--ttl: 'soon' is not a duration"),
        (["check"], "`rankwire init` writes one"),
        (["serve", "--port", site.port], "choose another --host or --port"),
        (["serve", "--port", 0, "--clock", "tomorrow"], "is not a time"),
    ]:
        assert complaint in site.run(*args, status=1).stderr
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert "is the server running" in site.run("top", "b", "--url", url, status=1).stderr
    site.env["RANKWIRE_API_KEY"] = f"not-{API_KEY}"
    assert "set RANKWIRE_API_KEY" in site.run("top", "b", status=1).stderr
    site.env["RANKWIRE_JWT_SECRET"] = "short"
    assert "needs 32 bytes" in site.run("serve", "--port", 0, status=1).stderr


def test_serve_takes_hooks_from_beside_the_config_and_a_manual_clock(site):
    (site.folder / "game").mkdir()
    (site.folder / "game/rules.toml").write_text('hooks = "game_hooks"\n[boards.b]')
    (site.folder / "game/game_hooks.py").write_text(
        "def validate(submission, previous):\n    return submission.score < 100\n"
    )
    site.start("--config", "game/rules.toml", "--clock", "1970-01-01T00:00:05Z")
    refusal = site.run(
        "call", "submit", "-", stdin='{"board":"b","player":1,"score":100}', status=1
    )
    assert "rejected" in refusal.stderr
    submit(site, board="b", player="ada", score=99)
    assert json.loads(site.run("top", "b", "--json").stdout)["entries"][0]["updated_at"] == 5000


async def test_the_demo_moves_and_leaves_nothing_behind(site):
    (site.folder / "tmp").mkdir()
    site.env["TMPDIR"] = str(site.folder / "tmp")
    async with site.start(command="demo").client(None) as spectator:
        view = spectator.watch(Top("coins"))
        assert await anext(view) != await anext(view)
    assert (site.stop(), site.log) == (0, "")
    assert [path.name for path in site.folder.rglob("*") if path.is_file()] == ["server.log"]


def test_ctrl_c_while_a_command_is_loading_ends_it_quietly(site):
    interrupt = "lambda event, args: args[:1] == ('rankwire.client',) and signal.raise_signal(2)"
    program = f"import signal, sys; from rankwire.cli import main; sys.addaudithook({interrupt})"
    heed = "signal.signal(2, signal.default_int_handler)"  # a background job starts out deaf to it
    site.command = [sys.executable, "-c", f"{program}; {heed}; main()"]
    assert site.run("top", "--help", status=130).stderr == ""
