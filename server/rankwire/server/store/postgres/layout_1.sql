-- The tables of layout 1. A new store is created with these, and then migrated.

CREATE TABLE rankwire.meta (format int NOT NULL, loading bigint);
INSERT INTO rankwire.meta VALUES (0, NULL);

CREATE TABLE rankwire.nodes (
    id bigint PRIMARY KEY,
    about bytea NOT NULL,
    ends_at timestamptz NOT NULL
);

CREATE TABLE rankwire.partitions (
    id int PRIMARY KEY,
    epoch bigint NOT NULL,
    trimmed bigint NOT NULL DEFAULT 0,
    turn bigint,  -- NULL from a load until the next claim
    owner bigint
);

CREATE TABLE rankwire.journal (
    part int,
    seq bigint,
    effects bytea NOT NULL,
    PRIMARY KEY (part, seq)
);
ALTER TABLE rankwire.journal ALTER effects SET STORAGE EXTERNAL;  -- entries are not worth compressing

-- An index row holds 2,704 bytes, and spaces and keys can be longer. So the index has the first
-- 1,024 bytes of each, and also a digest if there are more.
CREATE FUNCTION rankwire.head(bytea) RETURNS bytea LANGUAGE sql IMMUTABLE
AS 'SELECT substr($1, 1, 1024)';

CREATE FUNCTION rankwire.digest(bytea) RETURNS bytea LANGUAGE sql IMMUTABLE
AS $$ SELECT CASE WHEN length($1) > 1024 THEN sha256($1) ELSE '' END $$;

CREATE FUNCTION rankwire.tag(bytea) RETURNS bytea LANGUAGE sql IMMUTABLE
AS 'SELECT CASE WHEN length($1) > 1024 THEN substr($1, 1, 1024) || sha256($1) ELSE $1 END';

CREATE TABLE rankwire.keys (space bytea NOT NULL, key bytea NOT NULL, value bytea NOT NULL)
WITH (fillfactor = 85);
CREATE UNIQUE INDEX keys_in_order
ON rankwire.keys (rankwire.tag(space), rankwire.head(key), rankwire.digest(key));

-- Without these, a publication of all tables would forbid updates.
ALTER TABLE rankwire.meta REPLICA IDENTITY FULL;
ALTER TABLE rankwire.keys REPLICA IDENTITY FULL;

CREATE VIEW rankwire.positions AS
SELECT id, epoch, trimmed, turn,
    coalesce((SELECT max(seq) FROM rankwire.journal WHERE part = id AND seq > trimmed), trimmed) seq
FROM rankwire.partitions;
