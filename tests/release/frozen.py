"""The files of a frozen store, and ways to put it into each kind of database and serve it."""

import json
import lzma
import re
import subprocess
import tomllib
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import msgpack

from rankwire.server import ManualClock, versioned
from rankwire.server.config import load_config
from rankwire.server.runtime import decode_entry
from rankwire.server.serving import Secrets, serve
from rankwire.server.store import read_backup, store_at
from tests.release.corrections import corrected
from tests.support import API_KEY, JWT_SECRET, token
from tests.support.databases import run_aside
from tests.support.receiver import Receiver
from tests.support.wire import Wire

STORED = Path(__file__).with_name("stored")
TENANTS = ["default", "other"]
HOOKS = {"fewest_moves": versioned("1")(lambda record: (record.metadata["moves"], "moves"))}


class Frozen:
    """The folder of one release. All but its config is packed with xz."""

    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "rankwire.toml"

    def read(self, name):
        return lzma.decompress((self.folder / f"{name}.xz").read_bytes())

    def write(self, name, data):
        (self.folder / f"{name}.xz").write_bytes(lzma.compress(data))

    def unpack(self, name, into):
        (path := into / name).write_bytes(self.read(name))
        return path

    def put_into(self, database, folder):
        """Fills a database server, or with None, makes a SQLite file in the folder."""
        if database is None:
            self.unpack("sqlite.db", folder)
            return
        name, _, load = NATIVE[database.kind]
        if (self.folder / f"{name}.xz").exists():
            load(database, self.read(name))
        else:  # the release had no such store, so its data can only have come through a backup
            backup = read_backup(self.unpack("rankwire.backup", folder))
            run_aside(store_at(database.url).load(backup))

    def recording(self):
        return corrected(self.folder.name, json.loads(self.read("recording.json")))


class Served(NamedTuple):
    runtime: object
    wires: dict  # by caller: the root key in each tenant, and a "player"
    delivered: list


@asynccontextmanager
async def serving(toml, store, now):
    """Only the webhook called "reached" gets its events through."""
    async with AsyncExitStack() as stack:
        enter, tables = stack.enter_async_context, tomllib.loads(toml)
        taking, refusing = await enter(Receiver()), await enter(Receiver())
        refusing.answer = lambda event: 500
        for webhook in tables["webhooks"]:
            webhook |= (taking if webhook["name"] == "reached" else refusing).settings()
        config, secrets = load_config(tables, HOOKS), Secrets(API_KEY, JWT_SECRET)
        server = await enter(serve(config, secrets, store, ManualClock(now), "127.0.0.1", 0))
        hellos = {tenant: {"token": API_KEY, "tenant": tenant} for tenant in TENANTS}
        hellos["player"] = {"token": token("own-6")}
        wires = {caller: await Wire.open(server.url) for caller in hellos}
        for caller, wire in wires.items():
            stack.callback(wire.socket.transport.abort)
            await wire.ok("hello", client="frozen", **hellos[caller])
        yield Served(server.runtime, wires, taking.events)


def rows_of(dump):
    """The keys of a dump with its journal folded in, as {space: {key: value}}."""
    spaces = {}
    for space, key, value in dump.keys:
        spaces.setdefault(space, {})[key] = value
    for partition, _, entry in dump.journal:
        effects = decode_entry(partition, entry)
        for space in effects.cleared:
            spaces.pop(space, None)
        for space, changes in effects.spaces.items():
            spaces.setdefault(space, {}).update(changes)
    return {
        space: kept
        for space, rows in spaces.items()
        if (kept := {key: value for key, value in rows.items() if value is not None})
    }


def dump_postgresql(database):
    command = [database.programs / "pg_dump", "--no-owner", "--no-privileges", database.url]
    sql = subprocess.run(command, capture_output=True, check=True).stdout
    return re.sub(rb"(?m)^(-- Dumped |\\(un)?restrict ).*\n", b"", sql)  # of one build, or one run


def load_postgresql(database, sql):
    command = [database.programs / "psql", "-Xq1", "-v", "ON_ERROR_STOP=1", "-f-", database.url]
    done = subprocess.run(command, input=sql, capture_output=True)
    assert done.returncode == 0, done.stderr


def dump_mysql(database):
    """As a list of statements, which both MySQL and MariaDB run."""
    statements = []
    for (table,) in database.sql("SHOW TABLES"):
        statements.append(database.sql(f"SHOW CREATE TABLE {table}")[0][1])
        if rows := database.sql(f"SELECT * FROM {table}"):
            values = ",".join(f"({','.join(map(_sql_literal, row))})" for row in rows)
            statements.append(f"INSERT INTO {table} VALUES {values}")
    return json.dumps(statements, indent=0).encode()


def _sql_literal(value):
    return f"x'{value.hex()}'" if isinstance(value, bytes) else json.dumps(value)


def load_mysql(database, statements):
    database.sql(*json.loads(statements))


def dump_redis(database):
    """As the commands that make each key, since DUMP's format is that of one Redis version."""
    commands = []
    with database.client() as redis:
        for key in database.key_names():
            match redis.type(key):
                case b"hash":
                    fields = sorted(redis.hgetall(key).items())
                    commands.append(["HSET", key, *(word for pair in fields for word in pair)])
                case b"zset":
                    members = redis.zrange(key, 0, -1, withscores=True)
                    commands.append(["ZADD", key, *(w for pair in members for w in pair[::-1])])
                case b"list":
                    commands.append(["RPUSH", key, *redis.lrange(key, 0, -1)])
                case kind:
                    raise NotImplementedError(f"{key} is a {kind}")
    return msgpack.packb(commands)


def load_redis(database, commands):
    with database.client() as redis, redis.pipeline() as pipeline:
        for command in msgpack.unpackb(commands):
            pipeline.execute_command(*command)
        pipeline.execute()


NATIVE = {
    "postgresql": ("postgresql.sql", dump_postgresql, load_postgresql),
    "redis": ("redis.msgpack", dump_redis, load_redis),
    "redis+sentinel": ("redis.msgpack", None, load_redis),
    "redis+cluster": ("redis-cluster.msgpack", dump_redis, load_redis),
    "mariadb": ("mysql.json", dump_mysql, load_mysql),
    "mysql": ("mysql.json", None, load_mysql),
}
