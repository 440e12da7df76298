"""Connects to one Redis or Valkey server, sends it commands, and explains its errors."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from redis import exceptions
from redis.asyncio.connection import Connection, SSLConnection

from .._connections import Address, DatabaseUrl, Pool
from .._contract import Incomplete, NotWritten, StoreError, in_use, keys_gone

Command = Sequence[bytes | str | int]

UNLISTED = "its list of what it holds is gone, or a part of that"

# These errors mean that Redis did not run the command.
_NOT_RUN = (
    exceptions.AuthenticationError,
    exceptions.BusyLoadingError,
    exceptions.MasterDownError,
    exceptions.NoPermissionError,
    exceptions.OutOfMemoryError,
    exceptions.ReadOnlyError,
)
_NOT_RUN_CODES = ("UNWRITTEN ", "BUSY ", "MISCONF ", "NOREPLICAS ")

_ACL_RULES = "~rankwire:* +@all -@dangerous +info +config|get"

_REMEDIES = {
    "maxmemory": "raise maxmemory, or delete some data",
    "read.only": "name the primary server, not a replica",
    "password|authenticat": "check the user and the password in the URL",
    "permission|can't (run|access)|ACL": f"give the user {_ACL_RULES}",
    "cert|SSL|No such file": "check the ssl_ options in the URL, and the files they name",
    "DB index": "correct the database's number in the URL",
    "cluster support disabled": "it is not a cluster, so begin the URL with redis://",
    "unknown command .SENTINEL": "name the sentinels in the URL, not the servers",
    "WRONGTYPE": "another program uses keys that begin with rankwire:, so use another database",
    "MISCONF": "make room on its disk, and see its log",
    "loading the dataset": "wait until it has started",
    "": "check that Redis is running there, and see its log",
}


class RedisDriver:
    errors: tuple[type[Exception], ...] = (OSError, exceptions.RedisError)

    def __init__(self, url: DatabaseUrl, address: Address, options: Mapping[str, Any]) -> None:
        self._url = url
        self._kind = SSLConnection if "ssl_check_hostname" in options else Connection
        # A plain connection never repeats a command, and our pool sets the time limits.
        self._options: dict[str, Any] = {**options, "protocol": 2, "socket_timeout": None}
        self._options["host"], self._options["port"] = address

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
        return explain(self._url, error)


def explain(url: DatabaseUrl, error: Exception) -> StoreError:
    message = re.sub("^UN(WRITTEN|FINISHED) ", "", str(error))
    if broken := re.match("BROKEN ([0-9a-f]*)", message):
        return Incomplete(url, keys_gone(bytes.fromhex(broken[1])))
    if message.startswith("UNLISTED"):
        return Incomplete(url, UNLISTED)
    if message.startswith("IN_USE"):
        return in_use(url)
    remedy = next(r for sign, r in _REMEDIES.items() if re.search(sign, message, re.I))
    is_certain = isinstance(error, _NOT_RUN) or str(error).startswith(_NOT_RUN_CODES)
    cause = url.censor(message).rstrip(".")
    return (NotWritten if is_certain else StoreError)(f"{url}: {cause}; {remedy}")


async def pipeline(connection: Connection, commands: Sequence[Command]) -> list[Any]:
    """Returns each command's reply, or the error with which Redis refused it."""
    if not connection.is_connected:  # redis-py would reconnect, and the pool would not know
        raise exceptions.ConnectionError("the connection is closed")
    await connection.send_packed_command(connection.pack_commands(commands))
    replies = []
    for _ in commands:
        try:
            replies.append(await connection.read_response(disconnect_on_error=False))
        except (exceptions.ResponseError, exceptions.BusyLoadingError) as refusal:
            replies.append(refusal)
    return replies


async def command(pool: Pool[Connection], *words: bytes | str | int) -> Any:
    async def send(connection: Connection) -> Any:
        [reply] = await pipeline(connection, [words])
        if isinstance(reply, Exception):
            raise reply
        return reply

    return await pool.run(send)


async def ask(pool: Pool[Connection], *words: bytes | str | int) -> Any:
    """Returns None if the command is denied or renamed, as it is on many managed servers."""
    [reply] = await pool.run(lambda connection: pipeline(connection, [words]))
    return None if isinstance(reply, Exception) else reply
