import re
import subprocess
import sys

from tests.support import ROOT


def test_the_weekly_league_prints_what_its_readme_says(site):
    folder = ROOT / "examples" / "weekly_league"
    site.start(
        "--config",
        folder / "rankwire.toml",
        "--store",
        "memory://",
        "--clock",
        "2027-01-04T00:00:00Z",
    )
    done = subprocess.run(
        [sys.executable, folder / "season.py"],
        env=site.env,
        capture_output=True,
        text=True,
        timeout=60,
    )
    [promised] = re.findall(r"```\n(Week.*?)```", (folder / "README.md").read_text(), re.S)
    assert (done.stdout, done.stderr) == (promised, "")
