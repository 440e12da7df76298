"""Runs the *.test.js files beside this one against a server process."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.node import node

FILES = sorted(Path(__file__).parent.glob("*.test.js"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_in_node(server, path):
    command = [node(), "--test-reporter=tap", path]
    done = subprocess.run(command, env=server.env, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stdout + done.stderr
    written = len(re.findall(r"^test\(", path.read_text("utf-8"), re.M))
    assert f"\n# pass {written}\n" in done.stdout


def test_the_generated_files_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "clients/js/make_types.py", tmp_path], check=True)
    for name in ("types.ts", "hello.ts", "ops.js"):
        kept = (ROOT / "clients/js/src" / name).read_text("utf-8")
        assert (tmp_path / name).read_text("utf-8") == kept, "run `make docs`"
