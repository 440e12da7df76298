"""Builds the C# client and its test program, and runs them on .NET and on Mono."""

import json
import os
import shutil
import subprocess
from functools import cache
from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from . import ROOT, missing

RUNTIMES = ["dotnet", "mono"]
PACKAGE = ROOT / "clients/csharp"
_SOURCES = ("clients/csharp", "tests/csharp")
_QUIET = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_NOLOGO": "1",
    "DOTNET_TieredPGO": "0",
}


@cache
def sdk_root():
    """`.ci/run` puts the SDK in .dotnet/."""
    found = shutil.which("dotnet", path=ROOT / ".dotnet/lib/dotnet") or shutil.which("dotnet")
    return Path(found or missing("dotnet (the .NET SDK, 8 or 9)")).resolve().parent


def dotnet(*args, cwd):
    """Run a command of the SDK. It reaches no package source, and leaves no process behind."""
    (no_packages := cwd / "no-packages").mkdir(exist_ok=True)
    flags = [f"-p:RestoreSources={no_packages}", "-p:UseNuGet=false", "--disable-build-servers"]
    done = subprocess.run(
        [sdk_root() / "dotnet", *args, *flags, "-warnaserror"],
        cwd=cwd,
        env=os.environ | _QUIET,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def _files():
    paths = sorted(path for each in _SOURCES for path in (ROOT / each).rglob("*") if path.is_file())
    kept = [path.relative_to(ROOT) for path in paths if path.suffix not in (".py", ".pyc", ".meta")]
    return [path for path in kept if not {"bin~", "obj~", "saves"} & set(path.parts)]


@cache
def built():
    """A copy of the sources, with all projects built. Test runs share it until a file changes."""
    digest = sha256(str(sdk_root()).encode())
    for path in _files():
        digest.update(bytes(path) + (ROOT / path).read_bytes())
    (home := ROOT / ".csharp_cache").mkdir(exist_ok=True)
    folder = home / digest.hexdigest()[:16]
    with FileLock(home / "lock"):
        if not (folder / "done").exists():
            for old in filter(Path.is_dir, home.iterdir()):
                shutil.rmtree(old)
            for path in _files():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / path, folder / path)
            dotnet("build", "tests/csharp/All.proj", cwd=folder)
            (folder / "done").touch()
    return folder


def runner_command(runtime):
    """The same assemblies run on both. Each has a culture that spoils careless code."""
    if not (sdk_root() / "packs/NETStandard.Library.Ref").exists():
        missing("a .NET SDK that comes with .NET Standard 2.1, such as 8 or 9")
    output = built() / "tests/csharp/Runner/bin"
    if runtime == "dotnet":
        return [sdk_root() / "dotnet", output / "dotnet/Runner.dll", "tr-TR"]
    mono = shutil.which("mono") or missing("mono (Debian's mono-devel)")
    return [mono, output / "mono/Runner.dll", "de-DE"]


def run_check(runtime, name, **settings):
    """The command for one of the checks in tests/csharp/Runner."""
    return [*runner_command(runtime), name, json.dumps(settings)]
