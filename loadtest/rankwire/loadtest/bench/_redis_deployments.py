"""A throwaway Redis Cluster, and a primary that Sentinel watches, on loopback."""

import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from .._plan import LoadTestError
from ._databases import RedisServer, free_port

SLOTS = 16384

_FORM_S = 60
_QUICK_SYNC = {"repl-diskless-sync-delay": "0"}


class RedisDeployment(ABC):
    """Several servers that start, crash and stop together, like one `Database`."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="rankwire-database-"))
        self.servers: list[RedisServer] = []

    @property
    def port(self) -> int:
        return self.servers[0].port

    @property
    @abstractmethod
    def url(self) -> str: ...

    def url_via(self, port: int) -> str:
        """Only the first server is reached through that port."""
        place = self.url.replace(f":{self.port},", f":{port},")
        return f"{place}?remap=127.0.0.1:{self.port}/127.0.0.1:{port}"

    @property
    def is_running(self) -> bool:
        return all(server.is_running for server in self.servers)

    def primaries(self) -> list[RedisServer]:
        return [each for each in self.servers if each.is_running and _role(each) == "master"]

    def start(self) -> None:
        for server in self.servers:
            if not server.is_running:
                server.start()
        wait_until(self.is_ready)

    def kill(self) -> None:
        for server in reversed(self.servers):
            server.kill()

    def __enter__(self) -> Self:
        try:
            self._form()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.folder)

    @abstractmethod
    def is_ready(self) -> bool: ...

    @abstractmethod
    def _form(self) -> None: ...


class RedisCluster(RedisDeployment):
    """The first `shards` servers begin as the primaries, with equal ranges of slots."""

    def __init__(
        self, shards: int = 3, replicas: int = 0, settings: dict[str, str] | None = None
    ) -> None:
        super().__init__()
        self._shards = shards
        for _ in range(shards * (1 + replicas)):
            own = {"cluster-enabled": "yes", "cluster-port": str(free_port()), **_QUICK_SYNC}
            self.servers.append(RedisServer(self.folder, own | (settings or {})))

    @property
    def url(self) -> str:
        return "redis+cluster://" + ",".join(f"127.0.0.1:{each.port}" for each in self.servers)

    def is_ready(self) -> bool:
        """Every server knows all the others in their roles, and every replica has its data."""
        for server in self.servers:
            nodes = _text(server, "CLUSTER", "NODES")
            if (nodes.count("master"), nodes.count("slave")) != (
                self._shards,
                len(self.servers) - self._shards,
            ):
                return False
            if "cluster_state:ok" not in _text(server, "CLUSTER", "INFO") or not _is_linked(server):
                return False
        return True

    def _form(self) -> None:
        for n, server in enumerate(self.servers):
            server.start()
            if n < self._shards:
                slots = range(SLOTS * n // self._shards, SLOTS * (n + 1) // self._shards)
                server.command("CLUSTER", "ADDSLOTS", *slots)
                server.command("CLUSTER", "SET-CONFIG-EPOCH", n + 1)
            for other in self.servers[:n]:
                bus = other.settings["cluster-port"]
                server.command("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        for n, replica in enumerate(self.servers[self._shards :]):
            primary = _text(self.servers[n % self._shards], "CLUSTER", "MYID")
            wait_until(lambda: primary in _text(replica, "CLUSTER", "NODES"))  # noqa: B023
            replica.command("CLUSTER", "REPLICATE", primary)


class RedisSentinel(RedisDeployment):
    """The servers are a primary, its replicas, and then one sentinel."""

    def __init__(
        self, replicas: int = 1, down_after_ms: int = 30_000, settings: dict[str, str] | None = None
    ) -> None:
        super().__init__()
        settings = _QUICK_SYNC | (settings or {})
        self.servers.append(RedisServer(self.folder, settings))
        following = {"replicaof": f"127.0.0.1 {self.port}"}
        self.servers += [RedisServer(self.folder, settings | following) for _ in range(replicas)]
        self.servers.append(sentinel := _Sentinel(self.folder, self.port, down_after_ms))
        self.sentinel = sentinel

    @property
    def url(self) -> str:
        return f"redis+sentinel://127.0.0.1:{self.sentinel.port}/game"

    def is_ready(self) -> bool:
        known = self.sentinel.command("SENTINEL", "REPLICAS", "game")
        return len(known) == len(self.servers) - 2 and all(map(_is_linked, self.servers[:-1]))

    def _form(self) -> None:
        """Sentinel looks for replicas when it starts, and then only every ten seconds."""
        for server in self.servers[:-1]:
            server.start()
        wait_until(lambda: all(map(_is_linked, self.servers[:-1])))


class _Sentinel(RedisServer):
    def __init__(self, parent: Path, primary_port: int, down_after_ms: int) -> None:
        super().__init__(parent)
        (self.folder / "sentinel.conf").write_text(
            f"bind 127.0.0.1\nport {self.port}\n"
            f"sentinel monitor game 127.0.0.1 {primary_port} 1\n"
            f"sentinel down-after-milliseconds game {down_after_ms}\n"
            "sentinel failover-timeout game 5000\n"
        )

    def _command(self) -> list[str]:
        return [self._program, "sentinel.conf", "--sentinel"]

    def _is_ready(self, log: str) -> bool:
        return "+monitor" in log


def wait_until(condition: Callable[[], Any]) -> None:
    deadline = time.monotonic() + _FORM_S
    while not condition():
        if time.monotonic() > deadline:
            raise LoadTestError("the Redis servers did not find each other")
        time.sleep(0.02)


def _text(server: RedisServer, *words: str) -> str:
    return str(server.command(*words).decode())


def _role(server: RedisServer) -> str:
    return str(server.command("ROLE")[0].decode())


def _is_linked(server: RedisServer) -> bool:
    role = server.command("ROLE")
    return bool(role[0] == b"master" or role[3] == b"connected")
