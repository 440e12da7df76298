"""Creates and migrates the tables. Only this module and its SQL files know older layouts."""

from importlib.resources import files

from .._connections import Pool
from .._contract import FORMAT
from ._driver import LOCK_CLASS, UPKEEP_S, Connection, execute, fetch
from ._reads import DEFINITIONS

_FILES = files(__package__)
_SET_UP_LOCK = -2

_HAS_META = "EXISTS (SELECT FROM pg_tables WHERE schemaname = 'rankwire' AND tablename = 'meta')"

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
            RAISE USING ERRCODE = 'RW000', MESSAGE = 'in use';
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


async def read_data_format(pool: Pool[Connection]) -> int:
    if (layout := await read_layout(pool)) < 2:
        return layout or FORMAT
    return int((await fetch(pool, "SELECT max(data_format) FROM rankwire.meta"))[0][0])


async def has_counts(pool: Pool[Connection]) -> bool:
    """Layout 1 counted nothing and recorded no losses. A backup reads it without migrating it."""
    return await read_layout(pool) != 1


async def set_up(pool: Pool[Connection], layout: int) -> None:
    if layout < FORMAT:
        names = [*(f"layout_{n + 1}.sql" for n in range(layout, FORMAT)), "routines.sql"]
        script = "".join((_FILES / name).read_text() for name in names) + DEFINITIONS
        if not layout:  # a new store has no old rows to convert
            script += f"UPDATE rankwire.meta SET data_format = {FORMAT};"
        await execute(pool, _MIGRATE.format(layout=layout, script=script), UPKEEP_S)
