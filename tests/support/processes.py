"""The real `rankwire` command, in a folder of its own."""

import os
import re
import signal
import subprocess
import sys

from rankwire.client import Client

from . import API_KEY, JWT_SECRET, ROOT


class Site:
    """A folder with a config, in which a server can be started, killed and started again."""

    def __init__(self, folder):
        self.folder = folder
        self.command = [sys.executable, "-m", "rankwire.cli"]
        self.env = {name: value for name, value in os.environ.items() if "RANKWIRE" not in name}
        self.env["RANKWIRE_SPEEDUPS"] = os.environ.get("RANKWIRE_SPEEDUPS", "1")
        self.env |= {"RANKWIRE_API_KEY": API_KEY, "RANKWIRE_JWT_SECRET": JWT_SECRET}
        self.env |= {"PYTHONUTF8": "1", "COLUMNS": "120"}
        self.port = 0
        self.server = None
        self._processes = []

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return (self.folder / "server.log").read_text()

    def configure(self, toml):
        (self.folder / "rankwire.toml").write_text(toml, encoding="utf-8")
        return self

    def start(self, *flags, command="serve", **popen):
        """Start the server, on the same port as before if it has run."""
        with (self.folder / "server.log").open("a") as log:
            self.server = self.spawn(command, "--port", self.port, *flags, stderr=log, **popen)
        banner = re.search(r"listening on https?://127.0.0.1:(\d+)", self.server.stdout.readline())
        assert banner, self.log
        self.port = int(banner[1])
        self.env["RANKWIRE_URL"] = self.url
        return self

    def start_mortal(self, *flags):
        """Start a server that `die_after` can kill at an exact step."""
        usual, self.command = self.command, [sys.executable, "-m", "tests.support.mortal"]
        self.env["PYTHONPATH"] = str(ROOT)
        self.start(*flags)
        self.command = usual
        return self

    def die_after(self, commits):
        (self.folder / "fuse").write_text(str(commits))

    def kill(self):
        self.server.kill()
        self.server.wait()

    def stop(self):
        self.server.send_signal(signal.SIGTERM)
        return self.server.wait(20)

    def spawn(self, *args, **popen):
        popen = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | popen
        process = subprocess.Popen(
            [*self.command, *map(str, args)], cwd=self.folder, env=self.env, **popen
        )
        self._processes.append(process)
        return process

    def run(self, *args, status=0, stdin=""):
        """Run a command to its end, against this site's server."""
        process = self.spawn(*args, stdin=subprocess.PIPE)
        stdout, stderr = process.communicate(stdin, timeout=100)
        assert "Traceback" not in stderr, stderr
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)

    def client(self, token=API_KEY, **options):
        return Client(self.url, token=token, **options)

    def close(self):
        for process in self._processes:
            with process:
                process.kill()
