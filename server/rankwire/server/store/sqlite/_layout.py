"""Creates and migrates the tables. Only this module knows older layouts."""

import sqlite3

from .._contract import FORMAT

# Application ids. No version of Rankwire serves a file while it has the second.
WHOLE = int.from_bytes(b"RkWr")
LOADING = int.from_bytes(b"RkW-")

COUNT_KEYS = "INSERT INTO spaces SELECT space, count(*) FROM keys GROUP BY space"

_LAYOUT_1 = f"""
    CREATE TABLE partitions (
        id INTEGER PRIMARY KEY, epoch INTEGER NOT NULL, trimmed INTEGER NOT NULL DEFAULT 0,
        crc INTEGER
    );
    CREATE TABLE journal (
        part INTEGER NOT NULL, seq INTEGER NOT NULL, effects BLOB NOT NULL, crc INTEGER
    );
    CREATE TABLE keys (
        space BLOB NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, crc INTEGER,
        PRIMARY KEY (space, key)
    ) WITHOUT ROWID;
    PRAGMA application_id = {WHOLE};
"""

_LAYOUT_2 = f"""
    DROP TRIGGER IF EXISTS remember_seq;
    ALTER TABLE partitions ADD seq INTEGER NOT NULL DEFAULT 0;
    UPDATE partitions SET seq = ifnull((SELECT max(seq) FROM journal WHERE part = id), trimmed);
    CREATE TABLE spaces (space BLOB PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;
    {COUNT_KEYS};
    CREATE TABLE images (space BLOB PRIMARY KEY, crc INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE meta (data_format INTEGER NOT NULL);
    INSERT INTO meta VALUES (1);
"""


def set_up_script(layout: int) -> str:
    """Returns the SQL that changes a layout to the current one. An empty file has layout 0."""
    script = "".join([_LAYOUT_1, _LAYOUT_2][layout:])
    if not layout:  # a new store has no old rows to convert
        script += f"UPDATE meta SET data_format = {FORMAT};"
    return script and f"{script} PRAGMA user_version = {FORMAT};"


def read_layout(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def read_data_format(db: sqlite3.Connection) -> int:
    query = "SELECT max(data_format) FROM meta" if read_layout(db) > 1 else "SELECT 1"
    data_format: int = db.execute(query).fetchone()[0]
    return data_format


def has_counts(db: sqlite3.Connection) -> bool:
    """Layout 1 counted nothing. A backup reads it without migrating it."""
    return read_layout(db) > 1
