"""MySQL or MariaDB as a `Database` of one shard."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from importlib.resources import files
from itertools import groupby
from operator import itemgetter
from typing import Any

from asyncmy.connection import Connection
from asyncmy.errors import MySQLError

from .._connections import DatabaseUrl, Pool
from .._contract import FORMAT, Incomplete, SharedStore, UnsafeSetting, keys_gone
from .._database import (
    LARGE_PAGE_S,
    LOCKS,
    NEWEST,
    OLDEST,
    PAGE_BYTES,
    UPKEEP_S,
    Cells,
    Checks,
    Database,
    Lookup,
    Session,
    StoredRow,
    Write,
)
from ..rules import SharedDatabaseStore
from ._driver import MysqlDriver, error_number, find_unsafe_settings, last_insert_id, query
from ._statements import (
    CHECK_FAILED,
    KEY_HEAD,
    ROLL_BACK,
    Transaction,
    among,
    checking,
    key_tag,
    literal,
    space_tag,
)

_DEADLOCK = 1213
_DEADLOCKS_MAX = 5
_KEYS_A_QUERY = 1024

_SPACE, _KEY = b"COALESCE(long_space, space_tag)", b"COALESCE(long_key, key_tag)"
_KEYS = b"rankwire_keys FORCE INDEX (PRIMARY)"

_MISCOUNTED = b"""
SELECT space_tag, SUM(found) AS keys_found, SUM(counted) AS keys_counted FROM (
    SELECT space_tag, COUNT(*) AS found, 0 AS counted FROM rankwire_keys GROUP BY space_tag
    UNION ALL SELECT space_tag, 0, size FROM rankwire_spaces
) both_counts GROUP BY space_tag HAVING keys_found <> keys_counted
"""


def mysql_store(url: str) -> SharedStore:
    return SharedDatabaseStore(Mysql(url))


class Mysql(Database):
    def __init__(self, url: str) -> None:
        self._url = DatabaseUrl(url, "mysql://user:password@host:3306/database")
        self._driver = MysqlDriver(self._url)

    def __str__(self) -> str:
        return str(self._url)

    def session(self, connections: int, timeout_s: float) -> Session:
        return MysqlSession(self, Pool(self._driver, self, connections, timeout_s))


class MysqlSession(Session):
    def __init__(self, name: object, pool: Pool[Connection]) -> None:
        self._name = name
        self._pool = pool

    async def close(self) -> None:
        await self._pool.close()

    async def layout(self) -> int:
        if not await self._rows(b"SHOW TABLES LIKE 'rankwire\\_layout'"):
            return 0
        [(layout,)] = await self._rows(b"SELECT MAX(format) FROM rankwire_layout")
        return int(layout or 0)

    async def set_up(self, layout: int) -> None:
        if not layout:
            locks = ",".join(f"({lock})" for lock in range(LOCKS))
            script = (files(__package__) / "layout.sql").read_text("utf-8")
            await self._query(script.format(locks=locks, format=FORMAT).encode(), LARGE_PAGE_S)

    async def begin_snapshot(self) -> bool:
        """The moment is that of the first read of a table. By then, all of them exist."""
        await self._query(
            b"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ;"
            b"SET SESSION wait_timeout = 600;"
            b"START TRANSACTION READ ONLY"
        )
        self._pool.is_single_use = True
        return True

    async def write(self, writes: Sequence[Write]) -> list[int | None]:
        [write] = writes
        *values, transaction = Transaction(write).messages

        async def send(connection: Connection) -> int | None:
            for message in values:
                await query(connection, message)
            deadlocks = 0
            while True:
                try:
                    return await last_insert_id(connection, transaction)
                except MySQLError as error:
                    if error_number(error) == CHECK_FAILED:
                        await query(connection, ROLL_BACK)
                        return None
                    deadlocks += 1  # InnoDB has then rolled back the whole transaction
                    if error_number(error) != _DEADLOCK or deadlocks == _DEADLOCKS_MAX:
                        raise

        return [await self._pool.run(send, write.sending_s)]

    async def read(
        self, shards: Sequence[int], kinds: Collection[str], settle: bool = False
    ) -> list[Cells]:
        wanted = " OR ".join(f"name LIKE '{kind}/%'" for kind in kinds)
        selects = [
            "SELECT _binary'/', CAST(FLOOR(1000 * UNIX_TIMESTAMP(NOW(3))) AS BINARY)",
            f"SELECT name, value FROM rankwire_cells WHERE {wanted}",
            *(
                f"SELECT CONCAT('{kind}/', part), {end}(seq) FROM rankwire_journal GROUP BY part"
                for kind, end in ((OLDEST, "MIN"), (NEWEST, "MAX"))
                if kind in kinds
            ),
        ]
        texts = defaultdict[str, dict[str, str]](dict)
        for cell, text in await self._rows(" UNION ALL ".join(selects).encode()):
            kind, _, name = cell.decode().partition("/")
            texts[kind][name] = text.decode()
        return [Cells(int(texts.pop("")[""]), texts)] * len(shards)

    async def entries(
        self, shard: int, partition: int, after: int, last: int
    ) -> list[tuple[int, bytes]]:
        rows = b"FROM rankwire_journal WHERE part = %d AND seq > %d AND seq <=" % (partition, after)
        size_bytes = 0
        for seq, size in await self._rows(
            b"SELECT seq, size %b %d AND piece = 0 ORDER BY seq" % (rows, last)
        ):
            if (size_bytes := size_bytes + size) >= PAGE_BYTES:
                last = seq
                break
        statement = b"SELECT seq, size, effects %b %d ORDER BY seq, piece" % (rows, last)
        pieces = groupby(await self._rows(statement, LARGE_PAGE_S), itemgetter(0, 1))
        joined = ((seq, size, b"".join(row[2] for row in some)) for (seq, size), some in pieces)
        return [(seq, effects) for seq, size, effects in joined if len(effects) == size]

    async def get(self, lookups: Sequence[Lookup]) -> list[list[bytes | None] | None]:
        return [await self._get(checks, keys) for _, checks, keys in lookups]

    async def range(
        self, shard: int, checks: Checks, space: bytes, start: bytes, end: bytes | None, limit: int
    ) -> dict[bytes, bytes] | None:
        select = b"SELECT %b, value FROM %b WHERE space_tag = %b" % (_KEY, _KEYS, space_tag(space))
        select += b" AND key_tag >= %b" % literal(start[:KEY_HEAD])
        if len(start) > KEY_HEAD:
            select += b" AND %b >= %b" % (_KEY, literal(start))
        if end is not None and len(end) > KEY_HEAD:
            select += b" AND key_tag <= %b AND %b < %b" % (_past_head(end), _KEY, literal(end))
        elif end is not None:
            select += b" AND key_tag < %b" % literal(end)
        rows = await self._checked(checks, b"%b ORDER BY key_tag LIMIT %d" % (select, limit))
        if rows is None:
            return None
        found = dict(rows)
        if max(map(len, found), default=0) <= KEY_HEAD:
            return found
        # Long keys that begin alike are in the order of their digests, so all of those are needed.
        if len(found) == limit and len(last := rows[-1][0]) > KEY_HEAD:
            alike = b"key_tag BETWEEN %b AND %b" % (literal(last[:KEY_HEAD]), _past_head(last))
            found |= await self._rows(b"%b AND %b" % (select, alike))
        return dict(sorted(found.items())[:limit])

    async def scan(
        self, shard: int, after: tuple[bytes, bytes] | None, limit: int
    ) -> list[StoredRow]:
        where = b"TRUE"
        if after is not None:
            space, key = space_tag(after[0]), key_tag(after[1])
            where = b"space_tag = %b AND key_tag > %b OR space_tag > %b" % (space, key, space)
        statement = b"SELECT %b, %b, value FROM %b WHERE %b ORDER BY space_tag, key_tag LIMIT %d"
        return [*await self._rows(statement % (_SPACE, _KEY, _KEYS, where, limit), LARGE_PAGE_S)]

    async def miscounted(self, shard: int) -> list[str]:
        rows = await self._rows(_MISCOUNTED, UPKEEP_S)
        return [keys_gone(tag, int(found), int(counted)) for tag, found, counted in rows]

    async def recount(self, shard: int) -> None:
        await self._query(
            b"REPLACE INTO rankwire_spaces SELECT space_tag, keys_found FROM (%b) miscounted;"
            b"DELETE FROM rankwire_spaces WHERE size = 0" % _MISCOUNTED,
            UPKEEP_S,
        )

    async def verify(self, shard: int, spaces: Sequence[bytes], limit: int | None) -> None:
        most = b"LIMIT %d" % limit if limit else b""
        for start in range(0, len(spaces), _KEYS_A_QUERY):
            some = spaces[start : start + _KEYS_A_QUERY]
            counting = b";".join(
                b"SELECT COUNT(*), (SELECT size FROM rankwire_spaces WHERE space_tag = %b)"
                b" FROM (SELECT 1 FROM rankwire_keys WHERE space_tag = %b %b) some_keys"
                % (tag, tag, most)
                for tag in map(space_tag, some)
            )
            results = await self._query(counting, 0 if limit else UPKEEP_S)
            for space, [(found, counted)] in zip(some, results, strict=True):
                if found != min(counted or 0, limit or counted or 0):
                    raise Incomplete(self._name, keys_gone(space, found, counted or 0))

    async def unsafe_settings(self) -> list[UnsafeSetting]:
        return await find_unsafe_settings(self._pool)

    async def _get(
        self, checks: Checks, keys: Sequence[tuple[bytes, bytes]]
    ) -> list[bytes | None] | None:
        found: dict[tuple[bytes, bytes], bytes] = {}
        for start in range(0, len(keys), _KEYS_A_QUERY):
            by_space = defaultdict[bytes, list[bytes]](list)
            for space, key in keys[start : start + _KEYS_A_QUERY]:
                by_space[space].append(key)
            statement = b"SELECT %b, %b, value FROM %b WHERE " % (_SPACE, _KEY, _KEYS)
            if (rows := await self._checked(checks, statement + among(by_space))) is None:
                return None
            found |= {(space, key): value for space, key, value in rows}
        return [found.get(each) for each in keys]

    async def _checked(self, checks: Checks, statement: bytes) -> Sequence[Any] | None:
        async def send(connection: Connection) -> Sequence[Any] | None:
            try:
                return (await query(connection, checking(checks) + statement))[-1]
            except MySQLError as error:
                if error_number(error) != CHECK_FAILED:
                    raise
                return None

        return await self._pool.run(send)

    async def _rows(self, statement: bytes, extra_s: float = 0) -> Sequence[Any]:
        return (await self._query(statement, extra_s))[-1]

    async def _query(self, statements: bytes, extra_s: float = 0) -> list[Sequence[Any]]:
        return await self._pool.run(lambda connection: query(connection, statements), extra_s)


def _past_head(key: bytes) -> bytes:
    """Returns the highest tag that a key with the same start can have."""
    return literal(key[:KEY_HEAD] + b"\xff" * 32)
