"""Connects to PostgreSQL, and explains its errors."""

from ssl import SSLError
from typing import Any, TypeAlias

import asyncpg

from .._connections import DatabaseUrl, Pool
from .._contract import Damaged, NotWritten, StoreError, in_use

Connection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

LOCK_CLASS = 1381454162  # the first number of each of our advisory locks

_VERSION_MIN = 13

# asyncpg changes the session's `jit` setting when it first meets an array type. We make that happen
# in a transaction that is rolled back, so the other clients of a pooler never see the change.
_MEET_TYPES = "SELECT $1::bytea[], $2::int[], $3::bigint[]"

# The remedy for each SQLSTATE or class. These errors only occur before a procedure commits.
_REFUSALS = {
    "23505": "try again",
    "25006": "name the primary server, and a database that takes writes",
    "28": "check the user and the password in the URL, and the server's pg_hba.conf",
    "3D000": "create it with `createdb`, or correct the URL",
    "3F000": "the schema `rankwire` has been dropped, so restore a backup",
    "40P01": "try again",
    "42501": "give the user CREATE on the database, or make it the owner of the schema `rankwire`",
    "42704": "correct the options in the URL",
    "42": "the schema `rankwire` is not as Rankwire made it, so use another database",
    "53100": "make room on the database's disk",
    "53300": "raise the server's max_connections",
    "55P03": "look in pg_locks for what holds Rankwire's tables",
}


class PostgresDriver:
    errors: tuple[type[Exception], ...] = (
        OSError,
        asyncpg.PostgresError,
        asyncpg.InterfaceError,
        asyncpg.InternalClientError,
    )

    def __init__(self, url: DatabaseUrl) -> None:
        self._url = url

    async def connect(self) -> Connection:
        named = {"application_name": self._url.options.get("application_name", "rankwire")}
        try:
            # Prepared statements belong to a session, which a pooler does not keep for us.
            connection = await asyncpg.connect(
                self._url.text, server_settings=named, statement_cache_size=0
            )
        except ValueError as error:
            if isinstance(error, OSError):  # a bad certificate raises an error of both types
                raise
            cause = self._url.censor(error)
            raise NotWritten(f"cannot use {self._url}: {cause}; correct the URL") from None
        try:
            if (version := connection.get_server_version().major) < _VERSION_MIN:
                raise NotWritten(
                    f"{self._url} is PostgreSQL {version}; upgrade it to {_VERSION_MIN} or later"
                )
            await connection.execute("BEGIN")
            await connection.fetch(_MEET_TYPES, None, None, None)
            await connection.execute("ROLLBACK")
        except BaseException:
            connection.terminate()
            raise
        return connection

    async def is_alive(self, connection: Connection) -> bool:
        return not connection.is_closed()

    async def abort(self, connection: Connection) -> None:
        connection.terminate()

    def explain(self, error: Exception) -> StoreError:
        state = getattr(error, "sqlstate", None) or ""
        message = error.args[0] if state else error  # the detail may quote players' data
        if state == "RW001":
            return in_use(self._url)
        cause = f"{self._url}: {self._url.censor(message) or type(error).__name__}"
        if remedy := _REFUSALS.get(state) or _REFUSALS.get(state[:2]):
            return NotWritten(f"{cause}; {remedy}")
        if isinstance(error, SSLError | FileNotFoundError) or "SSL upgrade" in str(error):
            return StoreError(f"{cause}; check the URL's ssl options, and any paths in it")
        if state in ("XX001", "XX002"):
            return Damaged(f"{cause}; restore a backup to a new store")
        return StoreError(f"{cause}; check that PostgreSQL is running there, and see its log")


async def fetch(
    pool: Pool[Connection], query: str, *values: object, extra_s: float = 0
) -> list[Any]:
    return await pool.run(lambda db: db.fetch(query, *values), extra_s)


async def fetch_if_passed(
    pool: Pool[Connection], query: str, *values: object, extra_s: float = 0
) -> list[Any] | None:
    """Returns None if `rankwire.check` has stopped the query."""

    async def attempt(db: Connection) -> list[Any] | None:
        try:
            return await db.fetch(query, *values)
        except asyncpg.CheckViolationError:
            return None

    return await pool.run(attempt, extra_s)


async def execute(pool: Pool[Connection], statements: str, extra_s: float = 0) -> str:
    """Sends the statements as one message, so the server runs them all. Returns the last status."""
    return await pool.run(lambda db: db.execute(statements), extra_s)
