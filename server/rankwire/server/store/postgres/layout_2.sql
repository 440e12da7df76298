-- Changes layout 1 to layout 2, which counts its keys and entries.

DROP ROUTINE IF EXISTS
    rankwire.refuse, rankwire.lock, rankwire.fence, rankwire.append, rankwire.put, rankwire.fold,
    rankwire.clear, rankwire.trim, rankwire.sweep, rankwire.enter, rankwire.renew, rankwire.leave,
    rankwire.claim, rankwire.release, rankwire.begin_load, rankwire.load;

CREATE TABLE rankwire.spaces (tag bytea PRIMARY KEY, size bigint NOT NULL) WITH (fillfactor = 85);
INSERT INTO rankwire.spaces SELECT rankwire.tag(space), count(*) FROM rankwire.keys GROUP BY 1;

-- `_remote.py` explains these counts. They are two tables so that a commit never waits for a fold.
-- The entries that came with a load, or from format 1, count as the commits of node -1.
CREATE TABLE rankwire.commits (node bigint PRIMARY KEY, done bigint NOT NULL, last_at timestamptz)
WITH (fillfactor = 50);
INSERT INTO rankwire.commits SELECT -1, coalesce(sum(seq), 0), now() FROM rankwire.positions;
CREATE TABLE rankwire.folds (node bigint PRIMARY KEY, done bigint NOT NULL) WITH (fillfactor = 50);

-- A row says that a node was seen to have made more commits than the store has.
CREATE TABLE rankwire.losses (node bigint PRIMARY KEY, seen bigint NOT NULL);

-- `uncounted` is the expected difference between the entries appended and those counted.
ALTER TABLE rankwire.meta ADD uncounted bigint NOT NULL DEFAULT 0, ADD missing text;

-- The format of the rows. `format` is that of the layout, which changes first.
ALTER TABLE rankwire.meta ADD data_format int NOT NULL DEFAULT 1;
