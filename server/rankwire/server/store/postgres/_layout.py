"""Creates and migrates the tables. Only this module and its SQL files know older layouts."""

from importlib.resources import files

from .._connections import Pool
from .._contract import FORMAT
from .._database import UPKEEP_S
from ._driver import LOCK_CLASS, Connection, execute, fetch
from ._reads import DEFINITIONS

_FILES = files(__package__)
_SET_UP_LOCK = -2

_HAS_META = "EXISTS (SELECT FROM pg_tables WHERE schemaname = 'rankwire' AND tablename = 'meta')"

# A backup reads layout 1 without changing it, so its tables must be readable as cells.
CELLS_OF_LAYOUT_1 = """(
    SELECT 'epochs' AS kind, id::text AS name, epoch::text AS value FROM rankwire.partitions
    UNION ALL SELECT 'trimmed', id::text, trimmed::text FROM rankwire.partitions
    UNION ALL SELECT 'last', id::text, seq::text FROM rankwire.positions
    UNION ALL SELECT 'meta', 'data_format', '1'
    UNION ALL SELECT 'meta', 'loading', '1' FROM rankwire.meta WHERE loading IS NOT NULL
    UNION ALL SELECT 'ends', id::text, (1000 * extract(epoch FROM ends_at))::bigint::text
    FROM rankwire.nodes
) cells"""

# This is one message, so the server commits it without waiting for the client.
_MIGRATE = f"""
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
DO $migrate$ BEGIN
    PERFORM pg_advisory_xact_lock({LOCK_CLASS}, {_SET_UP_LOCK});
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'rankwire') THEN
        CREATE SCHEMA rankwire;
    END IF;
    IF {_HAS_META} THEN
        IF (SELECT format FROM rankwire.meta FOR UPDATE) > {{layout}} THEN RETURN; END IF;
        IF EXISTS (SELECT FROM rankwire.nodes WHERE ends_at > clock_timestamp()) THEN
            RAISE USING ERRCODE = 'RW001', MESSAGE = 'in use';
        END IF;
    END IF;
    EXECUTE $script$ {{script}} $script$;
    UPDATE rankwire.meta SET format = {FORMAT};
END $migrate$
"""


async def read_layout(pool: Pool[Connection]) -> int:
    if not await fetch(pool, f"SELECT WHERE {_HAS_META}"):
        return 0
    return int((await fetch(pool, "SELECT max(format) FROM rankwire.meta"))[0][0])


async def set_up(pool: Pool[Connection], layout: int) -> None:
    if layout < FORMAT:
        names = [*(f"layout_{n + 1}.sql" for n in range(layout, FORMAT)), "routines.sql"]
        script = "".join((_FILES / name).read_text() for name in names) + DEFINITIONS
        script = script.replace("CELLS_OF_LAYOUT_1", CELLS_OF_LAYOUT_1)
        if not layout:  # a new store has no old rows to convert
            script += "DELETE FROM rankwire.cells;"
        await execute(pool, _MIGRATE.format(layout=layout, script=script), UPKEEP_S)
