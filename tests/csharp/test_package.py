"""The C# client as its users get it: a Unity package, a NuGet package and a sample."""

import asyncio
import json
import re
import runpy
import tomllib
from zipfile import ZipFile

from tests.support import ROOT
from tests.support.dotnet import PACKAGE, built, sdk_root

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_the_generated_files_are_current():
    for path, text in runpy.run_path(PACKAGE / "make_sources.py")["generate"]().items():
        assert path.exists(), "run `make docs`"
        assert path.read_text("utf-8") == text, "run `make docs`"


def test_unity_finds_a_whole_package():
    manifest = json.loads((PACKAGE / "package.json").read_text())
    assert manifest["version"] == VERSION
    assert all((PACKAGE / sample["path"]).is_dir() for sample in manifest["samples"])
    assert (PACKAGE / "LICENSE.md").read_text() == (ROOT / "LICENSE").read_text()
    metas = list(PACKAGE.rglob("*.meta"))
    assert [meta for meta in metas if not meta.with_suffix("").exists()] == []
    assert len({re.search(r"guid: (\w{32})\n", meta.read_text())[1] for meta in metas}) == len(
        metas
    )


def test_the_core_uses_nothing_that_stripping_or_webgl_would_break():
    banned = r"JsonConvert\b|Serializer|(To|From)Object|Reflection|GetType|Activator|\bdynamic\b"
    threaded = r"Task\.(Run|Delay)|ThreadPool|new Timer|Thread\.Sleep|ConfigureAwait"
    has_threads = {"FolderStorage", "IScheduler", "Platform", "WebSocketTransport"}
    for path in (PACKAGE / "Runtime").rglob("*.cs"):
        pattern = banned if path.stem in has_threads else f"{banned}|{threaded}"
        assert not re.search(pattern, path.read_text("utf-8")), path


def test_the_nuget_package_depends_on_json_net():
    [packed] = (built() / "clients/csharp/bin~").rglob(f"Rankwire.{VERSION}.nupkg")
    with ZipFile(packed) as package:
        libraries = {name for name in package.namelist() if name.endswith(".dll")}
        assert libraries == {"lib/netstandard2.1/Rankwire.dll"}
        assert b'<dependency id="Newtonsoft.Json"' in package.read("Rankwire.nuspec")


async def test_the_console_sample_keeps_a_score_until_the_server_is_back(site):
    sample = built() / "clients/csharp/Samples~/Console"
    [program] = sample.glob("bin~/*/*/LeaderboardConsole.dll")
    site.start("--config", sample / "rankwire.toml")

    async def play(typed, *awaited):
        pipe = asyncio.subprocess.PIPE
        game = await asyncio.create_subprocess_exec(
            sdk_root() / "dotnet",
            program,
            "Ada",
            site.url,
            cwd=site.folder,
            stdin=pipe,
            stdout=pipe,
        )
        game.stdin.write(typed)
        try:
            for text in awaited:
                await asyncio.wait_for(game.stdout.readuntil(text), 30)
        finally:
            await game.communicate(b"quit\n")
        assert game.returncode == 0

    await play(b"120\n", b"You are #1 of 1")
    site.kill()
    await play(b"150\n", b"Offline")
    site.start("--config", sample / "rankwire.toml")
    await play(b"", b"The saved score 150: sent")
    async with site.client() as backend:
        [entry] = (await backend.top("weekly")).entries
    assert (entry.name, entry.score, entry.submits) == ("Ada", 150, 2)
