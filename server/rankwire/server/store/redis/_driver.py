"""Connects to Redis or Valkey, explains its errors, and reads its settings."""

import asyncio
import re
from typing import Any

from redis import exceptions
from redis.asyncio.connection import Connection, SSLConnection, parse_url

from .._connections import DatabaseUrl, Pool
from .._contract import Incomplete, NotWritten, StoreError, UnsafeSetting, keys_gone
from .._remote import refusal

_OPTIONS = {"db", "username", "password"}
_TLS_OPTIONS = {
    "ssl_ca_certs",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_cert_reqs",
    "ssl_check_hostname",
}

# These errors mean that Redis did not run the command.
_NOT_RUN = (
    exceptions.AuthenticationError,
    exceptions.BusyLoadingError,
    exceptions.NoPermissionError,
    exceptions.OutOfMemoryError,
    exceptions.ReadOnlyError,
)
_NOT_RUN_CODES = ("UNWRITTEN ", "BUSY ", "MISCONF ", "MASTERDOWN ", "NOREPLICAS ")

_ACL_RULES = "~rankwire:* +@all -@dangerous +info +config|get"

_REMEDIES = {
    "maxmemory": "raise maxmemory, or delete some data",
    "read.only": "name the primary server, not a replica",
    "password|authenticat": "check the user and the password in the URL",
    "permission|can't (run|access)|ACL": f"give the user {_ACL_RULES}",
    "cert|SSL|No such file": "check the ssl_ options in the URL, and the files they name",
    "DB index": "correct the database's number in the URL",
    "cluster": "Redis Cluster cannot commit to several partitions at once, so use a single primary",
    "WRONGTYPE": "another program uses keys that begin with rankwire:, so use another database",
    "MISCONF": "make room on its disk, and see its log",
    "loading the dataset": "wait until it has started",
    "": "check that Redis is running there, and see its log",
}
_FIRST_LOG_POLL_S = 0.05

# Each row has a setting, the start of its unsafe values, their risk, and a safe value.
_UNSAFE: list[tuple[str, str | tuple[str, ...], str, str]] = [
    ("appendonly", "no", "a crash loses all writes since its last snapshot", "yes"),
    ("appendfsync", ("everysec", "no"), "a power cut can lose acknowledged writes", "always"),
    ("no-appendfsync-on-rewrite", "yes", "a power cut during a rewrite can lose writes", "no"),
    ("maxmemory-policy", "allkeys", "it deletes boards when memory runs short", "noeviction"),
]


class RedisDriver:
    errors: tuple[type[Exception], ...] = (OSError, exceptions.RedisError)

    def __init__(self, url: DatabaseUrl) -> None:
        self._url = url
        is_tls = url.scheme in ("rediss", "valkeys")
        known = _OPTIONS | _TLS_OPTIONS if is_tls else _OPTIONS
        if url.options.keys() - known:
            raise StoreError(f"a {url.scheme}:// URL takes only these: {', '.join(sorted(known))}")
        if "," in url.hosts or not re.fullmatch("[0-9]*", url.path):
            raise url.malformed()
        try:
            given = parse_url("redis" + url.text.removeprefix(url.scheme))
        except ValueError:
            raise url.malformed() from None
        self.user: str = given.get("username") or "default"
        self._kind = SSLConnection if is_tls else Connection
        self._options: dict[str, Any] = {}
        if is_tls:  # redis-py's own default differs between its versions
            self._options["ssl_check_hostname"] = given.get("ssl_cert_reqs") != "none"
        # A plain connection never repeats a command, and our pool sets the time limits.
        self._options |= {**given, "protocol": 2, "socket_timeout": None}

    async def connect(self) -> Connection:
        connection = self._kind(**self._options)
        try:
            await connection.connect()  # type: ignore[no-untyped-call]
        except BaseException:
            await self.abort(connection)
            raise
        return connection

    async def is_alive(self, connection: Connection) -> bool:
        """An idle connection has nothing to read, unless the server has closed it."""
        # Older versions of redis-py have only the second name, and newer ones deprecate it.
        can_read = getattr(connection, "can_read", None) or connection.can_read_destructive
        try:
            return not await can_read()
        except self.errors:
            return False

    async def abort(self, connection: Connection) -> None:
        await connection.disconnect(nowait=True)

    def explain(self, error: Exception) -> StoreError:
        if broken := re.match("RANKWIRE keys:([0-9a-f]*)", str(error)):
            return Incomplete(self._url, keys_gone(bytes.fromhex(broken[1])))
        if refused := re.match("RANKWIRE ([a-z ]+)", str(error)):
            return refusal(self._url, refused[1])
        remedy = next(r for sign, r in _REMEDIES.items() if re.search(sign, str(error), re.I))
        cause = self._url.censor(re.sub("^UN(WRITTEN|FINISHED) ", "", str(error))).rstrip(".")
        is_certain = isinstance(error, _NOT_RUN) or str(error).startswith(_NOT_RUN_CODES)
        return (NotWritten if is_certain else StoreError)(f"{self._url}: {cause}; {remedy}")


async def command(connection: Connection, *words: bytes | str | int) -> Any:
    if not connection.is_connected:  # redis-py would reconnect, and the pool would not know
        raise exceptions.ConnectionError("the connection is closed")
    await connection.send_command(*words)
    return await connection.read_response(disconnect_on_error=False)


async def ask(pool: Pool[Connection], *words: bytes | str | int) -> Any:
    """Returns None if the command is denied or renamed, as it is on many managed servers."""

    async def attempt(connection: Connection) -> Any:
        try:
            return await command(connection, *words)
        except exceptions.ResponseError:
            return None

    return await pool.run(attempt)


async def read_info(pool: Pool[Connection]) -> dict[str, str]:
    lines = (await ask(pool, "INFO") or b"").decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def _writes_first_log(info: dict[str, str]) -> bool:
    """After `CONFIG SET appendonly yes`, a crash still loses writes until that log is complete."""
    is_writing = "1" in (info.get("aof_rewrite_in_progress"), info.get("aof_rewrite_scheduled"))
    return is_writing and info.get("aof_base_size") == "0"


async def find_unsafe_settings(pool: Pool[Connection], user: str) -> list[UnsafeSetting]:
    while _writes_first_log(info := await read_info(pool)):
        await asyncio.sleep(_FIRST_LOG_POLL_S)
    shown = {
        "appendonly": {"0": "no", "1": "yes"}.get(info.get("aof_enabled", "")),
        "maxmemory-policy": info.get("maxmemory_policy"),
    }
    saving = [] if info.get("config_file") == "" else ["CONFIG REWRITE"]
    has_config = await ask(pool, "COMMAND", "INFO", "CONFIG") != [None]
    unsafe, unknown = [], []
    for name, weak, risk, sound in _UNSAFE:
        reply = await ask(pool, "CONFIG", "GET", name)
        if (value := reply[1].decode() if reply else shown.get(name)) is None:
            unknown.append(name)
        elif value.startswith(weak):
            said = f"Redis runs with {name} {value}, so {risk}"
            if not (saving and has_config):
                said += f". From now on, start it with --{name} {sound}"
            commands = [f"CONFIG SET {name} {sound}", *saving] if has_config else []
            unsafe.append(UnsafeSetting(said, commands))
    if unknown:
        said = f"Redis does not say what it has for {' or '.join(unknown)}, so it may lose writes"
        commands = [f"ACL SETUSER {user} +config|get", *saving] if has_config else []
        unsafe.append(UnsafeSetting(said, commands))
    return unsafe
