"""Another package adds a store, and runs the shipped suite against it, as the manual shows."""

import re
import subprocess
import sys

import pytest

from rankwire.server.store import StoreError, store_at
from tests.support import ROOT, standings

MANUAL = (ROOT / "docs" / "writing-a-store.md").read_text("utf-8")

PACKAGE = """
from rankwire.server.store import SqliteStore

def make_store(url):
    return SqliteStore(url.removeprefix("acme://"))
"""

FORGETFUL = """
from rankwire.server.store import MemoryStore

class Unfenced(MemoryStore):
    async def fold(self, epochs, rows):
        self._apply(rows)

def make_store(url):
    return Unfenced()
"""


def install(folder, source, name="rankwire_acme"):
    """Lays the files out as pip does, with the entry point that the manual gives."""
    [line] = re.findall(r'(?m)^acme = ".+"', MANUAL)
    (info := folder / f"{name}-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    target = line.replace('"', "").replace("rankwire_acme", name)
    (info / "entry_points.txt").write_text(f"[rankwire.stores]\n{target}\n")
    (folder / f"{name}.py").write_text(source)


async def test_a_server_runs_on_it(site):
    install(site.folder / "packages", PACKAGE)
    site.env["PYTHONPATH"] = str(site.folder / "packages")
    async with site.start("--store", "acme://scores").client() as client:
        await client.submit("b", 1, "ada")
        assert standings(await client.top("b")) == [(1, "ada", 1)]
    assert (site.folder / "scores").exists()


@pytest.mark.parametrize(("source", "verdict"), [(PACKAGE, "2 passed"), (FORGETFUL, "1 failed")])
def test_the_suite_runs_outside_this_repository(tmp_path, source, verdict):
    install(tmp_path, source)
    [example] = [code for code in re.findall(r"(?s)```python\n(.*?)```", MANUAL) if "Suite" in code]
    (tmp_path / "test_acme.py").write_text(example)
    command = [sys.executable, "-m", "pytest", "-k", "replaced_owner or raises_the_epoch"]
    assert verdict in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("name", "source", "url", "said"),
    [
        ("needy", "import acme_driver", "acme://x", "needs the module acme_driver"),
        ("wrong", "def make_store(url): ...", "acme://x", "gave a NoneType, not a Store"),
        ("sound", PACKAGE, "acne://x", "redis://host, acme://..., or memory://"),
    ],
)
def test_mistakes_are_explained(tmp_path, monkeypatch, name, source, url, said):
    install(tmp_path, source, f"acme_{name}")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(StoreError, match=said):
        store_at(url)


def test_two_packages_cannot_share_a_scheme(tmp_path, monkeypatch):
    for name in ("acme_one", "acme_two"):
        install(tmp_path, PACKAGE, name)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(StoreError, match=r"acme_one.* and acme_two.* uninstall one"):
        store_at("acme://x")
