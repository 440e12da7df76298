-- Changes layout 1 to layout 2, which has cells, and counts its keys.

LOCK rankwire.meta;  -- waits for those who read layout 1

CREATE TABLE rankwire.cells (
    kind text COLLATE "C", name text COLLATE "C", value text NOT NULL, PRIMARY KEY (kind, name)
) WITH (fillfactor = 50);
INSERT INTO rankwire.cells SELECT * FROM CELLS_OF_LAYOUT_1 WHERE kind <> 'ends';
INSERT INTO rankwire.cells SELECT 'commits', '-1', coalesce(sum(seq), 0) FROM rankwire.positions;

CREATE TABLE rankwire.spaces (tag bytea PRIMARY KEY, size bigint NOT NULL) WITH (fillfactor = 85);
INSERT INTO rankwire.spaces SELECT rankwire.tag(space), count(*) FROM rankwire.keys GROUP BY 1;

DROP ROUTINE IF EXISTS
    rankwire.refuse, rankwire.lock, rankwire.fence, rankwire.append, rankwire.put, rankwire.fold,
    rankwire.clear, rankwire.trim, rankwire.sweep, rankwire.enter, rankwire.renew, rankwire.leave,
    rankwire.claim, rankwire.release, rankwire.begin_load, rankwire.load;
DROP VIEW rankwire.positions;
DROP TABLE rankwire.partitions, rankwire.nodes;
