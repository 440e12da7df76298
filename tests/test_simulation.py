import os
import subprocess
import sys

import pytest

from tests.simulation.plants import ON_THREE_NODES, PLANTS
from tests.support import ROOT


def simulate(*flags):
    command = [sys.executable, "-m", "tests.simulation", *map(str, flags)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_the_promises_hold_under_faults():
    done = simulate("--seconds", 20 if os.environ.get("CI") else 5)
    assert done.returncode == 0, done.stdout + done.stderr
    for fault in ("crashes", "changes landed", "changes lost", "late repeats", "jumps back"):
        assert fault in done.stdout


def test_the_promises_hold_on_three_nodes():
    done = simulate("--nodes", 3, "--rounds", 40)
    assert done.returncode == 0, done.stdout + done.stderr
    for fault in ("kills", "pauses", "cuts from peers", "changes late", "replicas adopted"):
        assert fault in done.stdout


@pytest.mark.parametrize("flags", [("--rounds", 15), ("--nodes", 3, "--rounds", 2)], ids=[1, 3])
def test_a_seed_replays(flags):
    first, again, other = (simulate("--seed", seed, *flags).stdout for seed in (7, 7, 8))
    assert "held" in first
    assert first == again != other


@pytest.mark.parametrize("plant", PLANTS)
def test_a_planted_bug_is_caught(plant):
    on_one, on_three = ("--writes", 10_000), ("--nodes", 3, "--writes", 150_000)
    done = simulate("--plant", plant, *(on_three if plant in ON_THREE_NODES else on_one))
    assert "To replay it" in done.stdout
    assert "\nAssertionError" in done.stderr, done.stderr


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "redis"])
def test_the_promises_hold_on_a_real_store_and_a_seed_replays_there(kind, databases, tmp_path):
    url = f"sqlite:///{tmp_path}/a.db" if kind == "sqlite" else databases.empty(kind).url
    first, again = (simulate("--store", url, "--rounds", 8) for _ in range(2))
    assert first.returncode == 0, first.stdout + first.stderr
    assert first.stdout == again.stdout
