-- Each statement commits by itself, and can be repeated. The last one marks the layout as whole.
-- Every column is a number or binary, so no collation ever compares two names.

-- A write locks rows of this table, which all exist. So it needs no gap locks.
CREATE TABLE IF NOT EXISTS rankwire_locks (id SMALLINT PRIMARY KEY) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS rankwire_cells (
    name VARBINARY(64) PRIMARY KEY,  -- the kind, a slash, and the name
    value BLOB NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- An entry can be larger than `max_allowed_packet`, so it is stored in pieces.
CREATE TABLE IF NOT EXISTS rankwire_journal (
    part SMALLINT,
    seq BIGINT,
    piece INT,
    size BIGINT NOT NULL,  -- of the whole entry
    effects MEDIUMBLOB NOT NULL,
    PRIMARY KEY (part, seq, piece)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- An index holds 3,072 bytes, and spaces and keys can be longer. The tag of a long one is its start
-- and a digest, and the whole of it is in a second column.
CREATE TABLE IF NOT EXISTS rankwire_keys (
    space_tag VARBINARY(255),
    key_tag VARBINARY(767),
    long_space LONGBLOB,
    long_key LONGBLOB,
    value LONGBLOB NOT NULL,
    flip BOOLEAN NOT NULL DEFAULT 0,  -- each update changes it, so that the row counts as affected
    PRIMARY KEY (space_tag, key_tag)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS rankwire_spaces (
    space_tag VARBINARY(255) PRIMARY KEY,
    size BIGINT NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS rankwire_layout (format INT PRIMARY KEY) ENGINE = InnoDB;

INSERT INTO rankwire_locks VALUES {locks} ON DUPLICATE KEY UPDATE id = id;

INSERT INTO rankwire_layout VALUES ({format}) ON DUPLICATE KEY UPDATE format = format
