"""Real PostgreSQL and Redis servers, which tests empty and use in turn."""

import shutil
import subprocess
from contextlib import ExitStack

import redis

from rankwire.loadtest import LoadTestError
from rankwire.loadtest.bench._databases import PostgresServer, RedisServer
from tests.support import missing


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

    def empty(self):
        self.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
            "DROP SCHEMA IF EXISTS rankwire CASCADE",
        )


class Redis(Rewindable, RedisServer):
    kind = "redis"

    def client(self):
        return redis.Redis("127.0.0.1", self.port, protocol=2)

    def command(self, *words):
        with self.client() as client:
            return client.execute_command(*words)

    def empty(self):
        self.command("CLIENT", "KILL", "TYPE", "normal")
        self.command("FLUSHALL")


KINDS = {"postgresql": Postgres, "redis": Redis}


def new_server(kind, settings=None):
    """Not started yet. For a test that changes more than the data."""
    try:
        return KINDS[kind](settings=settings)
    except LoadTestError as error:
        if "apt-get" not in str(error):
            raise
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
