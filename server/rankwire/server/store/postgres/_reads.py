"""The queries that read a PostgreSQL store. Each can be sent in two ways.

A node calls a query as a stored function, which keeps its plan, and may check some cells first.
A read-only user, such as a backup, sends the query's text inside a transaction. That also
works on an older layout, which may not have the function.
"""

from typing import NamedTuple

from .._contract import PARTITIONS
from .._database import PAGE_BYTES

# Statistics lag behind a table that is filling up, so the planner is made to use the indexes.
_PLANNER = (
    "plan_cache_mode = force_generic_plan",
    "enable_seqscan = off",
    "enable_bitmapscan = off",
    "enable_sort = off",
    "jit = off",
    "max_parallel_workers_per_gather = 0",
)

BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;" + "".join(
    f"SET LOCAL {setting};"
    for setting in (*_PLANNER, "idle_in_transaction_session_timeout = '10min'")
)


class ReadQuery(NamedTuple):
    name: str
    takes: tuple[str, ...]
    gives: str
    query: str

    @property
    def definition(self) -> str:
        """Returns the SQL that creates the function. Its last values are for `rankwire.check`."""
        return f"""
            CREATE FUNCTION rankwire.{self.name}(
                {", ".join(self.takes)}, kinds text[], names text[], lows bigint[], highs bigint[]
            )
            RETURNS TABLE ({self.gives}) LANGUAGE plpgsql STABLE SET {" SET ".join(_PLANNER)} AS $$
            #variable_conflict use_column
            BEGIN
                IF cardinality(kinds) > 0 THEN
                    PERFORM rankwire.check(kinds, names, lows, highs);
                END IF;
                RETURN QUERY {self.query};
            END $$;
        """

    @property
    def call(self) -> str:
        return f"SELECT * FROM rankwire.{self.name}({marks(len(self.takes) + 4)})"


def marks(count: int) -> str:
    return ", ".join(f"${n + 1}" for n in range(count))


GET = ReadQuery(
    "get",
    ("bytea[]", "bytea[]"),
    "found bytea[]",
    """
    SELECT ARRAY (
        SELECT (
            SELECT value FROM rankwire.keys k
            WHERE rankwire.tag(k.space) = rankwire.tag(r.space)
                AND rankwire.head(k.key) = rankwire.head(r.key)
                AND rankwire.digest(k.key) = rankwire.digest(r.key)
        )
        FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY r (space, key, n) ORDER BY n
    )
    """,
)

_RANGE = """
    SELECT key, value FROM rankwire.keys
    WHERE rankwire.tag(space) = rankwire.tag($1)
        AND rankwire.head(key) >= rankwire.head($3) AND key >= $3 {}
    ORDER BY rankwire.head(key), key LIMIT $2
"""
RANGE_FROM = ReadQuery(
    "range_from", ("bytea", "bigint", "bytea"), "key bytea, value bytea", _RANGE.format("")
)
RANGE_BETWEEN = ReadQuery(
    "range_between",
    ("bytea", "bigint", "bytea", "bytea"),
    "key bytea, value bytea",
    _RANGE.format("AND rankwire.head(key) <= rankwire.head($4) AND key < $4"),
)

SCAN = ReadQuery(
    "scan",
    ("bytea", "bytea", "bigint"),
    "space bytea, key bytea, value bytea",
    """
    SELECT * FROM rankwire.keys
    WHERE (rankwire.tag(space), rankwire.head(key), rankwire.digest(key)) > (
        rankwire.tag($1), rankwire.head($2), rankwire.digest($2)
    )
    ORDER BY rankwire.tag(space), rankwire.head(key), rankwire.digest(key) LIMIT $3
    """,
)
SCAN_FIRST = ReadQuery(
    "scan_first",
    ("bigint",),
    SCAN.gives,
    """
    SELECT * FROM rankwire.keys
    ORDER BY rankwire.tag(space), rankwire.head(key), rankwire.digest(key) LIMIT $1
    """,
)

ENTRIES = ReadQuery(
    "entries",
    ("int", "bigint", "bigint"),
    "seq bigint, effects bytea",
    f"""
    SELECT seq, effects FROM (
        SELECT seq, effects, sum(length(effects)) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) size
        FROM rankwire.journal WHERE part = $1 AND seq > $2 AND seq <= $3
    ) page WHERE size - length(effects) < {PAGE_BYTES} ORDER BY seq
    """,
)

# The first row has the time.
CELLS = ReadQuery(
    "cells_of",
    ("text[]",),
    "kind text, name text, value text",
    f"""
    SELECT '', '', (1000 * extract(epoch FROM clock_timestamp()))::bigint::text
    UNION ALL SELECT kind, name, value FROM rankwire.cells WHERE kind = ANY ($1::text[])
    UNION ALL SELECT kind, p::text, seq::text
    FROM generate_series(0, {PARTITIONS - 1}) p, LATERAL (
        SELECT 'oldest' AS kind, min(seq) AS seq FROM rankwire.journal WHERE part = p
        UNION ALL SELECT 'newest', max(seq) FROM rankwire.journal WHERE part = p
    ) ends WHERE $1 && '{{oldest, newest}}' AND seq IS NOT NULL
    """,
)

# Finds a space whose keys do not match its count. A limit of NULL means no limit.
MISCOUNTED_AMONG = ReadQuery(
    "miscounted_among",
    ("bytea[]", "bigint"),
    "space bytea, keys_found bigint, keys_stored bigint",
    """
    WITH counts (space, keys_found, keys_stored) AS MATERIALIZED (
        SELECT r.space,
            (
                SELECT count(*) FROM (
                    SELECT FROM rankwire.keys k
                    WHERE rankwire.tag(k.space) = rankwire.tag(r.space) LIMIT $2
                ) some_keys
            ),
            coalesce((SELECT size FROM rankwire.spaces WHERE tag = rankwire.tag(r.space)), 0)
        FROM unnest($1::bytea[]) r (space)
    )
    SELECT * FROM counts WHERE keys_found <> least(keys_stored, $2) LIMIT 1
    """,
)

_ALL = GET, RANGE_FROM, RANGE_BETWEEN, SCAN, SCAN_FIRST, ENTRIES, CELLS, MISCOUNTED_AMONG
DEFINITIONS = "".join(read.definition for read in _ALL)
