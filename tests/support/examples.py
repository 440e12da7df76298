"""The folders in examples/, run as their READMEs say."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress

from . import ROOT, missing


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


def _block(name, language):
    readme = (ROOT / "examples" / name / "README.md").read_text("utf-8")
    [block] = re.findall(rf"```{language}\n(.*?)```", readme, re.S)
    return block


def promised_output(name):
    return _block(name, "text")


def paste(site, name, flags=""):
    """What the README's commands print, given to a shell all at once. `flags` are for the last."""
    for program in ("bash", "curl", "openssl"):
        if not shutil.which(program):
            missing(program)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        site.port = probe.getsockname()[1]
    commands = _block(name, "sh").replace(":7400", f":{site.port}").rstrip()
    script = f"""
        rankwire() {{ exec {shlex.join(site.command)} "$@" --port {site.port} >/dev/null 2>&1; }}
        python() {{ {shlex.quote(sys.executable)} "$@"; }}
        {commands} {flags}
    """
    with subprocess.Popen(
        ["bash", "-ec", script],
        cwd=ROOT / "examples" / name,
        env=site.env | {"RANKWIRE_URL": site.url, "no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as shell:
        try:
            stdout, stderr = shell.communicate(timeout=120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)  # the server outlives the shell
    assert (shell.returncode, stderr) == (0, "")
    return stdout
