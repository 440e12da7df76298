"""The C extension gives the same bytes and ranks as its twins in Python."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from server.build_speedups import compile_speedups
from tests.support import ROOT, missing

SANITIZERS = "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-fno-wrapv"


def transcript(*args, speedups, **variables):
    done = subprocess.run(
        [sys.executable, "-m", "tests.ranking.transcript", *args],
        cwd=ROOT,
        env=os.environ | variables | {"RANKWIRE_SPEEDUPS": str(int(speedups))},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, f"speedups: {speedups}\n")
    return done.stdout.splitlines()


@pytest.fixture(scope="module")
def in_python():
    lines = transcript(speedups=False)
    assert len(set(lines)) > 20
    return lines


def test_the_installed_extension_agrees_with_python(in_python):
    if find_spec("rankwire.server.ranking._speedups") is None:
        missing("the C extension")
    assert transcript(speedups=True) == in_python


def test_the_extension_has_no_warning_and_passes_the_sanitizers(in_python, tmp_path, monkeypatch):
    if sys.platform != "linux" or not shutil.which("gcc"):
        missing("gcc on Linux")
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    if runtime == "libasan.so":
        missing("gcc's address sanitizer")
    monkeypatch.setenv("CC", "gcc")
    built = compile_speedups(tmp_path, *SANITIZERS, "-O1", "-Wall", "-Wextra", "-Werror")
    assert built is not None
    sanitized = transcript(
        built,
        speedups=True,
        LD_PRELOAD=runtime,
        PYTHONMALLOC="malloc",  # so that the sanitizer knows where each object ends
        ASAN_OPTIONS="detect_leaks=0",  # Python frees little at its exit
    )
    assert sanitized == in_python
