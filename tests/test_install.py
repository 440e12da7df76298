"""The package works outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv

import httpx
import pytest

from rankwire.protocol import Top
from tests.support import ROOT, missing

pytestmark = pytest.mark.timeout(600)


def run(*command, cwd=None, **variables):
    env = os.environ | variables
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files that git would track, as they are now, in a repository of their own."""
    if not shutil.which("git") or not (ROOT / ".git").exists():
        missing("a git checkout")
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = [
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        run(*git, *command, cwd=copy)
    return copy


async def test_the_demo_runs_from_a_wheel_and_from_git_without_a_compiler(
    repository, site, tmp_path_factory, monkeypatch
):
    if sys.platform == "win32" or not shutil.which("cc"):
        missing("a C compiler named cc")
    monkeypatch.delenv("RANKWIRE_SPEEDUPS", raising=False)
    home = tmp_path_factory.mktemp("installed")
    venv.create(home)
    scripts = home / "bin"
    pip = sys.executable, "-m", "pip", "--python", home
    run(*pip, "wheel", "--no-deps", "--wheel-dir", home, repository)
    [wheel] = home.glob("*.whl")
    assert not wheel.name.endswith("-any.whl")
    for package, has_speedups in [(wheel, True), (f"git+{repository.as_uri()}", False)]:
        run(*pip, "install", "--no-compile", package, CC=str(home / "no-such-compiler"))
        site.env.pop("RANKWIRE_SPEEDUPS", None)
        await try_the_demo(scripts, site, has_speedups)
        run(*pip, "uninstall", "--yes", "rankwire")


async def try_the_demo(scripts, site, has_speedups):
    site.command = [scripts / "rankwire"]
    async with site.start(command="demo").client(None) as spectator:
        view = spectator.watch(Top("coins"))
        assert await anext(view) != await anext(view)
    with httpx.Client(base_url=site.url, trust_env=False) as http:
        for path in ("/", "/overlay", "/app/spectator/main.js", "/app/base.css"):
            assert http.get(path).status_code == 200
        client = (ROOT / "clients/js/src/rankwire.js").read_bytes()
        assert http.get("/js/rankwire.js").content == client
    site.run("init")
    (site.folder / "rankwire.toml").unlink()
    assert json.loads(site.run("call", "status").stdout)["speedups"] is has_speedups
    assert site.stop() == 0
    assert ("C extension" if has_speedups else "pure Python") in site.server.stdout.read()
