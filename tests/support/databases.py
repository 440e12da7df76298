"""Real database servers, which tests empty and use in turn."""

import asyncio
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import asyncmy
import redis

from rankwire.loadtest.bench._databases import (
    MariadbServer,
    MissingProgram,
    MysqlServer,
    PostgresServer,
    RedisServer,
)
from rankwire.loadtest.bench._redis_deployments import RedisCluster, RedisSentinel
from tests.support import missing


def run_aside(coroutine):
    """Runs it to its end in another thread, because this one may have a running loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


class Rewindable:
    """Both calls crash the server and start it again."""

    def snapshot(self, to):
        self.kill()
        subprocess.run(["cp", "-a", self.folder, to], check=True)
        self.start()

    def rewind(self, to):
        self.kill()
        shutil.rmtree(self.folder)
        subprocess.run(["cp", "-a", to, self.folder], check=True)
        self.start()


class Postgres(Rewindable, PostgresServer):
    kind = "postgresql"

    def sql(self, *statements):
        """The rows of the results, as text."""
        flags = [part for statement in statements for part in ("-c", statement)]
        command = [self.programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *flags, self.url]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def layout(self):
        return int(*self.sql("SELECT format FROM rankwire.meta"))

    def set_layout(self, layout):
        self.sql(f"UPDATE rankwire.meta SET format = {layout}")

    def empty(self):
        self.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
            "DROP SCHEMA IF EXISTS rankwire CASCADE",
        )


class Mysql(Rewindable, MysqlServer):
    kind = "mysql"
    _small = {"innodb-redo-log-capacity": "32M", "performance-schema": "OFF"}

    def __init__(self, settings=None):
        super().__init__(settings=self._small | (settings or {}))

    def sql(self, *statements):
        """The rows of the last result."""

        async def run():
            place = {"host": "127.0.0.1", "port": self.port, "user": "admin", "database": "game"}
            async with asyncmy.connect(**place, autocommit=True) as db, db.cursor() as cursor:
                for statement in statements:
                    await cursor.execute(statement)
                return [*await cursor.fetchall()]

        return run_aside(run())

    def layout(self):
        return self.sql("SELECT format FROM rankwire_layout")[0][0]

    def set_layout(self, layout):
        self.sql(f"UPDATE rankwire_layout SET format = {layout}")

    def empty(self):
        others = (row[0] for row in self.sql("SHOW PROCESSLIST") if row[1] == "rankwire")
        for connection in others:
            with suppress(asyncmy.errors.MySQLError):  # it has ended by itself
                self.sql(f"KILL {connection}")
        self.sql("DROP DATABASE game", "CREATE DATABASE game")


class Mariadb(Mysql, MariadbServer):
    kind = "mariadb"
    _small = {"innodb-log-file-size": "16M"}


class RedisKeys:
    """`client()` and `command()` reach the keys, on whichever server they are."""

    def layout(self):
        [layout] = {self.command("HGET", key, "format") for key in self.key_names("rankwire:*meta")}
        return int(layout)

    def set_layout(self, layout):
        self.command("HSET", self.key_names("rankwire:*meta")[-1], "format", layout)

    def key_names(self, pattern="*"):
        return sorted(key for each in self.primaries() for key in each.command("KEYS", pattern))

    def command(self, *words):
        with self.client() as client:
            return client.execute_command(*words)

    def empty(self):
        for server in self.primaries():
            server.command("CLIENT", "KILL", "TYPE", "normal")
            server.command("FLUSHALL")


class Redis(Rewindable, RedisKeys, RedisServer):
    kind = "redis"

    def primaries(self):
        return [self]


class Sentinel(Rewindable, RedisKeys, RedisSentinel):
    kind = "redis+sentinel"

    def client(self):
        return self.primaries()[0].client()


class Cluster(Rewindable, RedisKeys, RedisCluster):
    kind = "redis+cluster"

    def command(self, *words):
        for server in self.primaries():
            with suppress(redis.exceptions.MovedError):
                return server.command(*words)
        raise AssertionError(f"no server takes {words}")

    def client(self):
        return redis.RedisCluster("127.0.0.1", self.primaries()[0].port, protocol=2)


KINDS = {"postgresql": Postgres, "redis": Redis}
# These run the same rules, so by default they run only the tests that `matrix.py` names.
FURTHER_KINDS = {each.kind: each for each in (Mysql, Mariadb, Sentinel, Cluster)}
ALL_KINDS = KINDS | FURTHER_KINDS


def new_server(kind, settings=None, **options):
    """Not started yet. For a test that changes more than the data."""
    try:
        return ALL_KINDS[kind](settings=settings, **options)
    except MissingProgram:
        missing(kind)


class Databases(ExitStack):
    def __init__(self):
        super().__init__()
        self._servers = {}

    def empty(self, kind, name="first"):
        """Starts the server when it is first wanted. Another name is another server."""
        if (server := self._servers.get((kind, name))) is None:
            server = self._servers[kind, name] = self.enter_context(new_server(kind))
        elif not server.is_running:
            server.start()
        server.empty()
        return server
