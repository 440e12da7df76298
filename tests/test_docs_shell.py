"""The manual's commands work. They run in this process, against a real server where they can."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import httpx
import pytest
import typer
from typer.testing import CliRunner

from rankwire.cli import build_app
from tests.support import ROOT, missing, until

PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])]
APP = build_app()


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / path).read_text("utf-8"), re.S)


def commands(path, program="rankwire"):
    """The arguments of each line that starts with `program`."""
    lines = re.findall(rf"^{program} (.*?)(?: &)?$", "".join(blocks(path, "sh")), re.M)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def run(site, monkeypatch):
    monkeypatch.chdir(site.folder)

    def run(args):
        done = CliRunner().invoke(APP, args, env=site.env, catch_exceptions=False)
        assert done.exit_code == 0, (args, done.output)
        return done.stdout

    return run


def test_every_command_has_the_flags_that_it_is_given():
    known = typer.main.get_command(APP).commands
    used = [args for path in PAGES for args in commands(path)]
    assert len(used) > 25
    for name, *args in used:
        flags = {flag for each in known[name].params for flag in each.opts + each.secondary_opts}
        assert {arg for arg in args if arg.startswith("-")} <= flags, (name, args)


def test_the_readme(site, run):
    init, serve, call, top = commands("README.md")
    run(init)
    site.start(*serve[1:])
    assert json.loads(run(call))["rank"] == 1
    assert "ada" in run([arg for arg in top if arg != "--watch"])
    [(url, _, body)] = commands("README.md", "curl")
    answer = httpx.post(url.replace(":7400", f":{site.port}"), content=body, trust_env=False)
    assert answer.json()["ok"]["entries"][0]["player"] == "ada"


def shell(site, script):
    """What a page's commands print when a shell runs them against the site's server."""
    if not (shutil.which("bash") and shutil.which("curl")):
        missing("bash and curl")
    functions = f"""
        rankwire() {{ {shlex.join(site.command)} "$@"; }}
        python() {{ {shlex.quote(sys.executable)} "$@"; }}
        curl() {{ command curl --silent --show-error --fail --noproxy 127.0.0.1 "$@"; }}
    """
    done = subprocess.run(
        ["bash", "-ec", functions + script.replace(":7400", f":{site.port}")],
        cwd=site.folder,
        env=site.env,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_tutorial(site):
    page = "docs/tutorial.md"
    [config], [game], [serve, *steps] = (blocks(page, each) for each in ("toml", "py", "sh"))
    del site.env["RANKWIRE_API_KEY"], site.env["RANKWIRE_JWT_SECRET"]  # the reader sets neither
    site.configure(config).start(*shlex.split(serve)[2:])
    (site.folder / "game.py").write_text(game.replace(":7400", f":{site.port}"))

    scores, as_player, played, ended = shell(site, "echo @@\n".join(steps)).split("@@\n")
    assert re.search(r"1\W+Ada.*2\W+Bo", scores, re.S)
    assert json.loads(as_player)["ok"]["rank"] == 2
    assert played.splitlines() == re.findall(r"print\(.*\)  # (.*)", game)
    _, history, log = map(json.loads, re.findall(r"^{.*?^}", ended, re.S | re.M))
    assert [season["season"] for season in history["seasons"]] == ["2027-W01"]
    closed, granted = log["events"]
    assert (closed["type"], granted["type"]) == ("season.closed", "rewards.granted")
    assert granted["data"]["grants"] == [{"player": "cy", "rank": 1, "payload": {"gems": 100}}]


@pytest.mark.parametrize(
    ("page", "config_page", "shown"),
    [
        ("boards", "boards", "ada"),
        ("buckets", "buckets", "ada"),
        ("events", "boards", "events"),
        ("access", "boards", "entries"),
        ("protocol", "protocol", "entries"),
        ("writing-a-client", "protocol", "improved"),
    ],
)
def test_the_opening_example_of_a_page_works(site, run, page, config_page, shown):
    site.configure(blocks(f"docs/{config_page}.md", "toml")[0]).start()
    site.env["TOKEN"] = run(["token", "ada"]).strip()
    assert shown in shell(site, blocks(f"docs/{page}.md", "sh")[0])


async def test_the_systemd_unit_starts_and_reloads_a_server(site):
    [unit] = blocks("docs/deployment.md", "ini")
    service = dict(re.findall(r"^(\w+)=(.*)", unit, re.M))
    _, _, *flags = shlex.split(service["ExecStart"].replace("/etc/rankwire/", ""))
    site.configure("[boards.arcade]").start(*flags)
    reload = service["ExecReload"].replace("$MAINPID", str(site.server.pid))
    subprocess.run(reload.removeprefix("/bin/"), shell=True, check=True)
    await until(lambda: "reloaded the config" in site.log)


def test_a_season_is_closed(site, run):
    serve, *calls = commands("docs/seasons.md")
    site.configure(blocks("docs/seasons.md", "toml")[0]).start(*serve[1:])
    *_, history = map(run, calls)
    assert [season["season"] for season in json.loads(history)["seasons"]] == ["2027-W01"]


def test_a_league_is_joined_and_a_board_defined(site, run):
    site.configure(blocks("docs/leagues.md", "toml")[0]).start()
    *_, me = map(run, commands("docs/leagues.md"))
    assert json.loads(me)["division"] == "xp-bronze"
    [defined] = map(run, commands("docs/moderation.md"))
    assert json.loads(defined)["order"] == "asc"


def test_files_are_imported_exported_and_backed_up(site, run):
    site.configure('[boards."*"]\n[boards.goals]\noperator = "increment"\n[metrics.goals]').start()
    (site.folder / "scores.csv").write_text("id,nickname,points\nada,Ada,120\n")
    (site.folder / "goals.csv").write_text("scorer,date\nbo,2027-01-04\nbo,2027-01-05\n")
    for args in commands("docs/import-export.md"):
        run(args)
    assert "Ada" in run(["top", "arcade-copy"])

    [sample] = blocks("docs/import-export.md", "csv")
    (site.folder / "sample.csv").write_text(sample)
    run(["import", "sample.csv", "--board", "sample"])
    assert run(["export", "sample"]) == sample

    for args in commands("docs/backup.md"):
        if not re.search("////|postgresql", args[-1]):  # those are outside the folder
            run(args)
    assert (site.folder / "new.db").exists()
