"""The folders in examples/, run as their READMEs say."""

import re
import subprocess
import sys

from . import ROOT


class Example:
    """Starts the example's server in `site`."""

    def __init__(self, site, name, *flags):
        self.folder = ROOT / "examples" / name
        self.site = site.start(
            "--config", self.folder / "rankwire.toml", "--store", "memory://", *flags
        )

    def run(self, script, *args):
        """What it prints."""
        done = subprocess.run(
            [sys.executable, self.folder / script, *args],
            env=self.site.env,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    @property
    def promised_output(self):
        readme = (self.folder / "README.md").read_text("utf-8")
        [output] = re.findall(r"```text\n(.*?)```", readme, re.S)
        return output
