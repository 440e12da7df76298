"""Connects to MySQL or MariaDB, explains its errors, and reads its settings."""

import asyncio
import ssl
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from asyncmy import errors
from asyncmy.connection import Connection

from .._connections import DatabaseUrl, Pool
from .._contract import Damaged, NotWritten, StoreError, UnsafeSetting

PACKET_BYTES_MIN = 16 * 1024 * 1024

_OPTIONS = {"sslmode", "sslrootcert", "sslcert", "sslkey", "unix_socket"}
_TLS_MODES = "disable", "require", "verify-ca", "verify-full"
_IDLE_S = 0.1

# READ COMMITTED takes no gap locks, and a statement sees what was committed before its locks were
# granted. Latin-1 makes long values quicker to parse. MariaDB skips the last setting,
# which keeps long lists of keys on the index in MySQL.
_SESSION = b"""
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
SELECT @@max_allowed_packet;
SET SESSION sql_mode = 'TRADITIONAL', time_zone = '+00:00', character_set_client = latin1,
    sql_notes = 0, sql_safe_updates = 0, sql_select_limit = 18446744073709551615
    /*!80000 , range_optimizer_max_mem_size = 0 */
"""

_ACCESS = "check the user and the password in the URL"
_RIGHTS = "give the user CREATE, SELECT, INSERT, UPDATE and DELETE on the database"
_PRIMARY = "name the primary server, and one that takes writes"

# The remedy for each error number. These errors only occur before a transaction commits.
_REFUSALS = {
    1040: "raise the server's max_connections",
    1044: f"check the database's name, and {_RIGHTS}",
    1045: _ACCESS,
    1049: "create it with CREATE DATABASE, or correct the URL",
    1054: "the tables `rankwire_*` are not as Rankwire made them, so use another database",
    1062: "try again",
    1114: "make room on the database's disk",
    1130: _ACCESS,
    1142: _RIGHTS,
    1146: "a table has been dropped, so restore a backup",
    1153: "raise the server's max_allowed_packet",
    1205: "look in information_schema.innodb_trx for what holds Rankwire's tables",
    1213: "try again",
    1290: _PRIMARY,
    1665: "set the server's binlog_format to ROW or MIXED",
    1698: _ACCESS,
    1792: _PRIMARY,
    1836: _PRIMARY,
    3159: "add sslmode=verify-full to the URL",
}

_VARIABLES = b"""
SHOW GLOBAL VARIABLES WHERE Variable_name IN
    ('version', 'innodb_flush_log_at_trx_commit', 'log_bin', 'sync_binlog', 'innodb_doublewrite');
SELECT table_name, engine FROM information_schema.tables
WHERE table_schema = DATABASE() AND table_name LIKE 'rankwire\\_%' AND engine <> 'InnoDB'
"""


class MysqlDriver:
    # The driver raises RuntimeError if the server closes a connection as soon as it is made.
    errors: tuple[type[Exception], ...] = (OSError, EOFError, RuntimeError, errors.MySQLError)

    def __init__(self, url: DatabaseUrl) -> None:
        url.check_options(_OPTIONS)
        if "," in url.hosts or not url.path or "/" in url.path:
            raise url.malformed()
        self._url = url
        has_files = any(name.startswith("ssl") for name in url.options)
        self._tls_mode = url.options.get("sslmode", "verify-full" if has_files else "disable")
        if self._tls_mode not in _TLS_MODES:
            raise StoreError(f"the URL's sslmode must be one of {', '.join(_TLS_MODES)}")

    async def connect(self) -> Connection:
        url = self._url
        [(host, port)] = url.addresses(3306)
        connection = Connection(  # type: ignore[no-untyped-call]
            host=host,
            port=port,
            unix_socket=url.options.get("unix_socket"),
            user=url.user or None,
            password=url.password.encode(),
            database=unquote(url.path),
            ssl=self._tls(),
            allow_public_key_retrieval=True,  # MySQL's default login needs it, without TLS
            autocommit=True,
            program_name="rankwire",
        )
        try:
            await connection.connect()
            [[(packet_bytes,)]] = await query(connection, _SESSION)
            if packet_bytes < PACKET_BYTES_MIN:
                raise NotWritten(
                    f"{url} has a max_allowed_packet of {packet_bytes:,} bytes; "
                    "raise it to 16M or more"
                )
        except BaseException:
            connection.close()
            raise
        return connection

    async def is_alive(self, connection: Connection) -> bool:
        """The driver does not show that the server has closed a connection, so this asks."""
        if asyncio.get_running_loop().time() - connection.last_usage > _IDLE_S:
            try:
                await connection.ping(reconnect=False)
            except self.errors:
                return False
        return True

    async def abort(self, connection: Connection) -> None:
        connection.close()

    def explain(self, error: Exception) -> StoreError:
        number = error_number(error)
        message = "a row exists already" if number == 1062 else error.args[-1] if number else error
        cause = f"{self._url}: {self._url.censor(message) or type(error).__name__}"
        if remedy := _REFUSALS.get(number):
            return NotWritten(f"{cause}; {remedy}")
        if isinstance(error, ssl.SSLError | FileNotFoundError) or "[SSL" in cause:
            return StoreError(f"{cause}; check the URL's ssl options, and any paths in it")
        if number in (1034, 1712, 1877):
            return Damaged(f"{cause}; restore a backup to a new store")
        return StoreError(f"{cause}; check that the database is running there, and see its log")

    def _tls(self) -> ssl.SSLContext | None:
        if self._tls_mode == "disable":
            return None
        options = self._url.options
        context = ssl.create_default_context(cafile=options.get("sslrootcert"))
        context.check_hostname = self._tls_mode == "verify-full"
        if self._tls_mode == "require":
            context.verify_mode = ssl.CERT_NONE
        if "sslcert" in options:
            context.load_cert_chain(options["sslcert"], options.get("sslkey"))
        return context


def error_number(error: Exception) -> int:
    is_numbered = isinstance(error, errors.MySQLError) and error.args
    return error.args[0] if is_numbered and isinstance(error.args[0], int) else 0


async def query(connection: Connection, statements: bytes) -> list[Sequence[Any]]:
    """Sends the statements as one message. Returns the rows of each one that gives rows."""
    cursor = connection.cursor()
    await cursor.execute(statements)
    results: list[Sequence[Any]] = []
    while True:
        if cursor.description:
            results.append(await cursor.fetchall())
        if not await cursor.nextset():
            return results


async def last_insert_id(connection: Connection, statements: bytes) -> int:
    """Sends the statements as one message. Returns the id that one of them has set, or 0."""
    cursor = connection.cursor()
    await cursor.execute(statements)
    found = 0
    while await cursor.nextset():
        found = cursor.lastrowid or found
    return found


async def find_unsafe_settings(pool: Pool[Connection]) -> list[UnsafeSetting]:
    variables, tables = await pool.run(lambda connection: query(connection, _VARIABLES))
    shown = dict(variables)
    is_mariadb = "MariaDB" in shown["version"]
    server = "MariaDB" if is_mariadb else "MySQL"
    loses = "a power cut can lose acknowledged writes"
    risks = {}
    if shown["innodb_flush_log_at_trx_commit"] not in ("1", "3"):
        risks["innodb_flush_log_at_trx_commit"] = loses
    if shown["log_bin"] == "ON" and shown["sync_binlog"] != "1":
        risks["sync_binlog"] = loses  # recovery rolls back what the binary log lacks
    unsafe = [
        UnsafeSetting(
            f"{server} runs with {name} = {shown[name]}, so {risk}"
            + f". Also set {name} = 1 in its option file" * is_mariadb,
            [f"SET {'GLOBAL' if is_mariadb else 'PERSIST'} {name} = 1;"],
        )
        for name, risk in risks.items()
    ]
    if (doublewrite := shown.get("innodb_doublewrite")) in ("OFF", "DETECT_ONLY"):
        risk = "a power cut can corrupt the database on most file systems. Restart it with that ON"
        unsafe.append(
            UnsafeSetting(f"{server} runs with innodb_doublewrite = {doublewrite}, so {risk}", [])
        )
    return unsafe + [
        UnsafeSetting(
            f"{server} keeps {table} in {engine}, so a crash can leave half of a commit",
            [f"ALTER TABLE {table} ENGINE = InnoDB;"],
        )
        for table, engine in tables
    ]
