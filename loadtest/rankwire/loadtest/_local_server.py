"""A server that the test starts for itself, in its own process and folder."""

import os
import re
import secrets
import subprocess
import sys
from copy import copy
from pathlib import Path
from typing import Self

from rankwire.protocol import LOAD_TEST_TENANTS
from rankwire.server.runtime import DEFAULT_TENANT

from ._plan import LoadTestError, Target

# Defaults, but for a rate limit that would cap what is being measured. It is still charged.
_CONFIG = "[limits]\nrate = 1e6\nrate_burst = 1_000_000\n"


def new_tenant() -> str:
    return f"{LOAD_TEST_TENANTS}-{secrets.token_hex(4)}"


class LocalServer:
    def __init__(
        self,
        folder: Path,
        tables: str = "",
        store: str | None = None,
        *,
        clock: str | None = None,
        speedups: bool = True,
    ) -> None:
        """With `tables` for its config, the test uses those in place of the built-in boards.

        Any settings before the first table belong to `[limits]`.
        """
        self.folder = folder
        self._variables = {} if speedups else {"RANKWIRE_SPEEDUPS": "0"}
        self._flags = [] if store is None else ["--store", store]
        self._flags += [] if clock is None else ["--clock", clock]
        tenant = DEFAULT_TENANT if tables else new_tenant()
        self.target = Target("", tenant, secrets.token_hex(16), secrets.token_hex(32))
        (folder / "rankwire.toml").write_text(_CONFIG + tables)

    def sibling(self) -> Self:
        """Another node, for a store that can be shared."""
        return copy(self)

    def start(self) -> None:
        target = self.target
        keys = {"RANKWIRE_API_KEY": target.api_key, "RANKWIRE_JWT_SECRET": target.jwt_secret}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "rankwire.cli", "serve", "--port", "0", *self._flags],
            cwd=self.folder,
            env=os.environ | keys | self._variables,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C is for the test, which then stops this
        )
        assert self.process.stdout is not None
        if not (url := re.search(r"http://[\d.:]+", self.process.stdout.readline())):
            self.stop()
            raise LoadTestError("the test's own server did not start")
        self.target = Target(url[0], target.tenant, target.api_key, target.jwt_secret)

    def stop(self) -> None:
        with self.process:
            self.process.terminate()

    def kill(self) -> None:
        with self.process:
            self.process.kill()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
