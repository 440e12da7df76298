"""Throwaway database servers on loopback, as durable as Rankwire asks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

from .._plan import LoadTestError

_START_S = 60
_STOP_AGAIN_S = 1
_SERVER_PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin"

_MYSQL_INIT = """
CREATE DATABASE IF NOT EXISTS game;
CREATE USER IF NOT EXISTS rankwire IDENTIFIED BY 'rankwire-password';
GRANT CREATE, SELECT, INSERT, UPDATE, DELETE ON game.* TO rankwire;
CREATE USER IF NOT EXISTS admin;
GRANT ALL ON *.* TO admin;
"""


class MissingProgram(LoadTestError):
    pass


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


class Database(ABC):
    """Keeps its port and its data from one `start` to the next. `close` removes the data."""

    process: "subprocess.Popen[bytes]"
    _stop_signal = signal.SIGTERM

    def __init__(self, parent: Path | None, settings: dict[str, str]) -> None:
        self.settings = settings
        self.folder = Path(tempfile.mkdtemp(prefix="rankwire-database-", dir=parent))
        self._account: dict[str, Any] = {}
        self.port = free_port()

    @property
    def url(self) -> str:
        return self.url_via(self.port)

    @abstractmethod
    def url_via(self, port: int) -> str: ...

    @property
    def is_running(self) -> bool:
        return hasattr(self, "process") and self.process.poll() is None

    def start(self) -> None:
        """Returns when it accepts queries."""
        log, deadline = self.folder / "log", time.monotonic() + _START_S
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                self._command(), stdout=file, stderr=file, cwd=self.folder, **self._account
            )
        while not self._is_ready(log.read_text(errors="replace")):
            if not self.is_running or time.monotonic() > deadline:
                self.kill()
                raise LoadTestError(f"the database did not start: {log.read_text()[-1000:]}")
            time.sleep(0.005)

    def stop(self) -> None:
        while self.is_running:  # Redis ignores the signal while it writes its first log
            self.process.send_signal(self._stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_STOP_AGAIN_S)

    def kill(self) -> None:
        """A crash of all its processes."""
        if not self.is_running:
            return
        self.process.send_signal(signal.SIGSTOP)  # so that it starts no more
        children = psutil.Process(self.process.pid).children(recursive=True)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                while child.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.001)
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _is_ready(self, log: str) -> bool: ...


class PostgresServer(Database):
    _stop_signal = signal.SIGINT  # which does not wait for clients

    def __init__(self, parent: Path | None = None, settings: dict[str, str] | None = None) -> None:
        found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb")]
        if not (initdb := shutil.which("initdb") or max(found, default=None)):
            raise MissingProgram("this needs PostgreSQL: apt-get install postgresql")
        super().__init__(parent, settings or {})
        self.programs = Path(initdb).resolve().parent
        self.database = "postgres"
        if os.geteuid() == 0:  # which PostgreSQL refuses to be
            shutil.chown(self.folder, "postgres")
            self._account = {"user": "postgres", "group": "postgres", "extra_groups": []}
        flags = "-D data -U postgres -A trust -E UTF8 --no-locale --no-sync".split()  # noqa: SIM905
        made = subprocess.run(
            [self.programs / "initdb", *flags],
            cwd=self.folder,
            capture_output=True,
            **self._account,
        )
        if made.returncode:
            self.close()
            raise LoadTestError(f"initdb failed: {made.stderr.decode()}")

    def url_via(self, port: int) -> str:
        return f"postgresql://postgres@127.0.0.1:{port}/{self.database}?sslmode=disable"

    def _command(self) -> list[str]:
        settings = {"listen_addresses": "127.0.0.1", "port": self.port}
        settings |= {"unix_socket_directories": "", **self.settings}
        flags = [f"--{name}={value}" for name, value in settings.items()]
        return [str(self.programs / "postgres"), "-D", "data", *flags]

    def _is_ready(self, log: str) -> bool:
        return "ready to accept connections" in log


class MysqlServer(Database):
    """MySQL itself. Debian has only MariaDB, so this also looks in `mysql/` of the virtualenv."""

    scheme = "mysql"

    def __init__(self, parent: Path | None = None, settings: dict[str, str] | None = None) -> None:
        self._program = self._find_program()
        super().__init__(parent, settings or {})
        (self.folder / "init.sql").write_text(_MYSQL_INIT)
        if (made := subprocess.run(self._initializing(), capture_output=True)).returncode:
            self.close()
            raise LoadTestError(f"{self.scheme} could not make its files: {made.stderr.decode()}")

    def url_via(self, port: int) -> str:
        return f"{self.scheme}://rankwire:rankwire-password@127.0.0.1:{port}/game"

    def _find_program(self) -> str:
        found = shutil.which("mysqld", path=f"{sys.prefix}/mysql/bin:{_SERVER_PATH}")
        if found is None or "mariadb" in Path(found).resolve().name:
            install = f"micromamba create -p {sys.prefix}/mysql -c conda-forge mysql-server"
            raise MissingProgram(f"this needs MySQL: {install}")
        return found

    def _initializing(self) -> list[str]:
        return [self._program, *self._flags(), "--initialize-insecure"]

    def _flags(self) -> list[str]:
        settings = {"datadir": self.folder / "data", "tmpdir": self.folder, **self.settings}
        flags = [f"--{name}={value}" for name, value in settings.items()]
        return ["--no-defaults", *flags, *["--user=root"] * (os.geteuid() == 0)]

    def _command(self) -> list[str]:
        place = "--bind-address=127.0.0.1", f"--port={self.port}", "--socket=socket"
        start = f"--init-file={self.folder / 'init.sql'}", "--skip-name-resolve"
        return [self._program, *self._flags(), *place, *start, "--loose-mysqlx=OFF"]

    def _is_ready(self, log: str) -> bool:
        return "ready for connections" in log


class MariadbServer(MysqlServer):
    scheme = "mariadb"

    def _find_program(self) -> str:
        if not (found := shutil.which("mariadbd", path=_SERVER_PATH)):
            raise MissingProgram("this needs MariaDB: apt-get install mariadb-server")
        return found

    def _initializing(self) -> list[str]:
        flags = "--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"
        return ["mariadb-install-db", *self._flags(), *flags]


class RedisServer(Database):
    def __init__(self, parent: Path | None = None, settings: dict[str, str] | None = None) -> None:
        if not (program := shutil.which("redis-server") or shutil.which("valkey-server")):
            raise MissingProgram("this needs Redis: apt-get install redis-server")
        super().__init__(parent, settings or {})
        self._program = program

    def url_via(self, port: int) -> str:
        return f"redis://127.0.0.1:{port}/0"

    def _command(self) -> list[str]:
        settings = {"bind": "127.0.0.1", "port": str(self.port), "save": ""}
        settings |= {"appendonly": "yes", "appendfsync": "always", **self.settings}
        flags = [
            part for name, value in settings.items() for part in (f"--{name}", *value.split(" "))
        ]
        return [self._program, *flags]

    def _is_ready(self, log: str) -> bool:
        return "Ready to accept connections" in log

    def client(self) -> Any:
        import redis  # an extra

        return redis.Redis("127.0.0.1", self.port, protocol=2)

    def command(self, *words: object) -> Any:
        with self.client() as client:
            return client.execute_command(*words)
