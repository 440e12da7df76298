-- The routines that change a PostgreSQL store. The reads are in `_reads.py`.
--
-- Every change is one procedure, which commits before it returns. So no lock is ever held while
-- the server waits for a client, and a node that freezes, even halfway through a message, holds up
-- nobody. Error RW000 gives a reason that `_remote.refusal` knows.
--
-- Each partition has an advisory lock. A change takes it shared, and a claim takes it exclusively,
-- always in the order of ids. Epochs are read after locking, under READ COMMITTED. That is as safe
-- as FOR SHARE, and does not write to 64 rows for each fold. Lock -1 serialises claims and loads.
--
-- No state is kept between transactions, because a pooler may give the session to another client next.

-- Plans are made once, maybe while the tables are empty, so they are forced to use indexes.
CREATE PROCEDURE rankwire.start_work() LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    END IF;
    PERFORM set_config('plan_cache_mode', 'force_generic_plan', true),
        set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
        set_config('enable_sort', 'off', true), set_config('jit', 'off', true),
        set_config('max_parallel_workers_per_gather', '0', true);
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
END $$;

CREATE FUNCTION rankwire.refuse(reason text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE USING ERRCODE = 'RW000', MESSAGE = reason;
END $$;

CREATE FUNCTION rankwire.lock(ids int[], alone boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM CASE WHEN alone THEN pg_advisory_xact_lock(1381454162, id)
        ELSE pg_advisory_xact_lock_shared(1381454162, id) END
    FROM unnest(ids) id;  -- callers sort the ids
END $$;

-- Counts

-- `expected` is a node, and how many of its commits and folds the store has confirmed to it.
CREATE FUNCTION rankwire.is_rewound(expected bigint[]) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT done FROM rankwire.commits WHERE node = expected[1]), 0) < expected[2]
        OR coalesce((SELECT done FROM rankwire.folds WHERE node = expected[1]), 0) < expected[3];
END $$;

CREATE FUNCTION rankwire.expect(expected bigint[]) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF rankwire.is_rewound(expected) THEN
        PERFORM rankwire.refuse('rewound');
    END IF;
END $$;

CREATE FUNCTION rankwire.count_fold(folder bigint, OUT folds bigint) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO rankwire.folds AS f VALUES (folder, 1)
    ON CONFLICT (node) DO UPDATE SET done = f.done + 1 RETURNING done INTO folds;
END $$;

-- Nodes share some spaces, so their rows are locked in order.
CREATE FUNCTION rankwire.count_keys(tags bytea[], changes bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO rankwire.spaces AS s SELECT * FROM unnest(tags, changes) ORDER BY 1
    ON CONFLICT (tag) DO UPDATE SET size = s.size + excluded.size;
    DELETE FROM rankwire.spaces WHERE tag = ANY (tags) AND size = 0;
END $$;

-- This is how many entries were ever appended, minus how many the nodes have counted.
CREATE VIEW rankwire.uncounted AS
SELECT (SELECT coalesce(sum(seq), 0) FROM rankwire.positions)
    - (SELECT coalesce(sum(done), 0) FROM rankwire.commits) AS total;

CREATE FUNCTION rankwire.is_journal_whole() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT total = meta.uncounted FROM rankwire.uncounted, rankwire.meta
$$;

CREATE FUNCTION rankwire.check_journal() RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT rankwire.is_journal_whole() THEN
        PERFORM rankwire.refuse('journal');
    END IF;
END $$;

CREATE FUNCTION rankwire.find_miscounted() RETURNS TABLE (tag bytea, found bigint, stored bigint)
LANGUAGE sql STABLE SET enable_seqscan = on SET enable_sort = on AS $$
    SELECT tag, sum(found)::bigint, sum(stored)::bigint FROM (
        SELECT rankwire.tag(space), count(*) AS found, 0 AS stored FROM rankwire.keys GROUP BY 1
        UNION ALL SELECT tag, 0, size FROM rankwire.spaces
    ) both_counts GROUP BY tag HAVING sum(found) <> sum(stored) ORDER BY tag
$$;

-- Changes

CREATE FUNCTION rankwire.fence(ids int[], epochs bigint[], my_turn bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    is_new_turn boolean := false;
    held int;
    latest bigint;
BEGIN
    IF my_turn > 0 THEN  -- a new turn must wait for any earlier one that is under way
        is_new_turn := EXISTS (
            SELECT FROM rankwire.partitions
            WHERE epoch = epochs[array_position(ids, id)] AND turn < my_turn
        );
    END IF;
    PERFORM rankwire.lock(ids, is_new_turn);
    SELECT count(turn), max(turn) INTO held, latest
    FROM rankwire.partitions WHERE epoch = epochs[array_position(ids, id)];
    IF held < cardinality(ids) THEN
        PERFORM rankwire.refuse('fenced');
    ELSIF latest > my_turn THEN
        PERFORM rankwire.refuse('late');
    ELSIF is_new_turn THEN
        UPDATE rankwire.partitions SET turn = my_turn WHERE id = ANY (ids);
    END IF;
END $$;

CREATE PROCEDURE rankwire.append(
    expected bigint[], ids int[], epochs bigint[], seqs bigint[], entries bytea[], new_format int,
    INOUT commits bigint = NULL
) LANGUAGE plpgsql AS $$
DECLARE
    appended int;
BEGIN
    CALL rankwire.start_work();
    PERFORM rankwire.expect(expected);
    PERFORM rankwire.lock(ids, false);
    INSERT INTO rankwire.journal
    SELECT e.id, e.seq, e.effects
    FROM unnest(ids, epochs, seqs, entries) e (id, epoch, seq, effects)
    WHERE (
        SELECT p.epoch = e.epoch AND p.seq + 1 = e.seq AND p.turn IS NOT NULL
        FROM rankwire.positions p WHERE p.id = e.id
    );
    GET DIAGNOSTICS appended = ROW_COUNT;
    IF appended < cardinality(ids) THEN
        PERFORM rankwire.refuse('fenced');
    END IF;
    IF new_format IS NOT NULL THEN
        UPDATE rankwire.meta SET data_format = new_format;
    END IF;
    INSERT INTO rankwire.commits AS c VALUES (expected[1], appended, clock_timestamp())
    ON CONFLICT (node) DO UPDATE SET done = c.done + appended, last_at = excluded.last_at
    RETURNING done INTO commits;
    COMMIT;
END $$;

CREATE FUNCTION rankwire.put(spaces bytea[], names bytea[], contents bytea[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    tags bytea[];
    changes bigint[];
BEGIN
    WITH written AS (
        INSERT INTO rankwire.keys
        SELECT * FROM unnest(spaces, names, contents) r (space, key, value)
        WHERE r.value IS NOT NULL
        ON CONFLICT (rankwire.tag(space), rankwire.head(key), rankwire.digest(key))
        DO UPDATE SET value = excluded.value
        RETURNING space, xmax = 0 AS is_new  -- an update locks its row first
    ), deleted AS (
        DELETE FROM rankwire.keys WHERE ctid = ANY (ARRAY (
            SELECT (
                SELECT k.ctid FROM rankwire.keys k
                WHERE rankwire.tag(k.space) = rankwire.tag(r.space)
                    AND rankwire.head(k.key) = rankwire.head(r.key)
                    AND rankwire.digest(k.key) = rankwire.digest(r.key)
            )
            FROM unnest(spaces, names, contents) r (space, key, value) WHERE r.value IS NULL
        ))
        RETURNING space
    )
    SELECT array_agg(rankwire.tag(space)), array_agg(change) INTO tags, changes FROM (
        SELECT space, sum(change) AS change FROM (
            SELECT space, 1 AS change FROM written WHERE is_new
            UNION ALL SELECT space, -1 FROM deleted
        ) by_key GROUP BY space
    ) by_space;
    PERFORM rankwire.count_keys(tags, changes);
END $$;

CREATE PROCEDURE rankwire.fold(
    expected bigint[], ids int[], epochs bigint[], my_turn bigint,
    spaces bytea[], names bytea[], contents bytea[], INOUT folds bigint = NULL
) LANGUAGE plpgsql AS $$
BEGIN
    CALL rankwire.start_work();
    PERFORM rankwire.expect(expected);
    PERFORM rankwire.fence(ids, epochs, my_turn);
    PERFORM rankwire.put(spaces, names, contents);
    folds := rankwire.count_fold(expected[1]);
    COMMIT;
END $$;

CREATE PROCEDURE rankwire.clear(
    expected bigint[], ids int[], epochs bigint[], my_turn bigint, doomed bytea, most int,
    INOUT folds bigint = NULL, INOUT done boolean = NULL
) LANGUAGE plpgsql AS $$
DECLARE
    deleted bigint;
BEGIN
    CALL rankwire.start_work();
    PERFORM rankwire.expect(expected);
    PERFORM rankwire.fence(ids, epochs, my_turn);
    DELETE FROM rankwire.keys WHERE ctid = ANY (ARRAY (
        SELECT ctid FROM rankwire.keys WHERE rankwire.tag(space) = rankwire.tag(doomed) LIMIT most
    ));
    GET DIAGNOSTICS deleted = ROW_COUNT;
    done := deleted < most;
    IF done THEN  -- an empty space has no missing keys
        DELETE FROM rankwire.spaces WHERE tag = rankwire.tag(doomed);
    ELSE
        PERFORM rankwire.count_keys(ARRAY[rankwire.tag(doomed)], ARRAY[-deleted]);
    END IF;
    folds := rankwire.count_fold(expected[1]);
    COMMIT;
END $$;

CREATE PROCEDURE rankwire.trim(
    expected bigint[], ids int[], epochs bigint[], parts int[], through bigint[],
    INOUT done boolean = NULL
) LANGUAGE plpgsql AS $$
DECLARE
    room bigint := 4096;
    p record;
    last bigint;
BEGIN
    CALL rankwire.start_work();
    PERFORM rankwire.expect(expected);
    PERFORM rankwire.fence(ids, epochs, NULL);
    FOR p IN
        SELECT id, trimmed, least(seq, through[array_position(parts, id)]) AS goal
        FROM rankwire.positions WHERE id = ANY (parts) ORDER BY id
    LOOP
        CONTINUE WHEN p.goal <= p.trimmed;
        last := least(p.goal, p.trimmed + room);
        UPDATE rankwire.partitions SET trimmed = greatest(trimmed, last) WHERE id = p.id;
        DELETE FROM rankwire.journal WHERE part = p.id AND seq > p.trimmed AND seq <= last;
        room := room - (last - p.trimmed);
        EXIT WHEN room = 0;
    END LOOP;
    done := room > 0;
    COMMIT;
END $$;

-- Losses

CREATE VIEW rankwire.loss AS
SELECT coalesce(sum(seen - coalesce(done, 0)), 0)::bigint AS commits,
    CASE WHEN count(*) = count(last_at) THEN 1000 * extract(epoch FROM min(last_at)) END::bigint
        AS after_ms,
    (SELECT missing FROM rankwire.meta)
FROM rankwire.losses LEFT JOIN rankwire.commits USING (node) WHERE seen > coalesce(done, 0);

CREATE PROCEDURE rankwire.record_gap(what text) LANGUAGE plpgsql AS $$
BEGIN
    CALL rankwire.start_work();
    UPDATE rankwire.meta SET missing = what WHERE missing IS NULL;
    COMMIT;
END $$;

-- This gives new numbers to the remaining entries, so every node must read its journals again.
CREATE PROCEDURE rankwire.accept_loss(
    INOUT lost bigint = NULL, INOUT lost_after_ms bigint = NULL, INOUT gap text = NULL
) LANGUAGE plpgsql AS $$
BEGIN
    CALL rankwire.start_work();
    SET LOCAL enable_seqscan = on;
    PERFORM rankwire.lock(ARRAY (SELECT generate_series(-1, 63)), true);
    SELECT * INTO lost, lost_after_ms, gap FROM rankwire.loss;
    IF lost = 0 AND gap IS NULL THEN
        RETURN;
    END IF;
    INSERT INTO rankwire.spaces AS s SELECT tag, m.found FROM rankwire.find_miscounted() m
    ON CONFLICT (tag) DO UPDATE SET size = excluded.size;
    DELETE FROM rankwire.spaces WHERE size = 0;

    INSERT INTO rankwire.partitions SELECT DISTINCT part, 1 FROM rankwire.journal
    ON CONFLICT DO NOTHING;
    WITH kept AS (DELETE FROM rankwire.journal RETURNING *)
    INSERT INTO rankwire.journal
    SELECT part, trimmed + row_number() OVER (PARTITION BY part ORDER BY seq), effects
    FROM kept JOIN rankwire.partitions ON id = part WHERE seq > trimmed ORDER BY part, seq;
    UPDATE rankwire.partitions SET turn = NULL;

    INSERT INTO rankwire.commits AS c SELECT * FROM rankwire.losses
    ON CONFLICT (node) DO UPDATE SET done = greatest(c.done, excluded.done);
    DELETE FROM rankwire.losses;
    DELETE FROM rankwire.folds;
    UPDATE rankwire.meta SET missing = NULL, uncounted = (SELECT total FROM rankwire.uncounted);
    COMMIT;
END $$;

-- Leases. A lease has ended for good once its row is deleted. Only then are its partitions free.

CREATE FUNCTION rankwire.sweep() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM rankwire.nodes WHERE id = ANY (ARRAY (  -- a locked row is being renewed, or swept
        SELECT id FROM rankwire.nodes WHERE ends_at <= clock_timestamp() FOR UPDATE SKIP LOCKED
    ));
END $$;

CREATE PROCEDURE rankwire.enter(node bigint, says bytea, ttl_ms bigint) LANGUAGE plpgsql AS $$
BEGIN
    CALL rankwire.start_work();
    IF (SELECT loading IS NOT NULL FROM rankwire.meta FOR SHARE) THEN
        PERFORM rankwire.refuse('half loaded');
    END IF;
    INSERT INTO rankwire.nodes VALUES (node, says, clock_timestamp() + ttl_ms * interval '1 ms')
    ON CONFLICT DO NOTHING;
    COMMIT;
END $$;

CREATE PROCEDURE rankwire.renew(
    expected bigint[], says bytea, ttl_ms bigint, seen_nodes bigint[], seen_commits bigint[],
    INOUT members bigint[] = NULL, INOUT abouts bytea[] = NULL,
    INOUT latest bigint[] = NULL, INOUT commits bigint[] = NULL,
    INOUT parts int[] = NULL, INOUT owners bigint[] = NULL,
    INOUT lost bigint = NULL, INOUT lost_after_ms bigint = NULL, INOUT gap text = NULL
) LANGUAGE plpgsql AS $$
DECLARE
    refusal text;
BEGIN
    CALL rankwire.start_work();
    INSERT INTO rankwire.losses AS l
    SELECT * FROM unnest(seen_nodes, seen_commits) s (node, seen)
    WHERE seen > coalesce((SELECT done FROM rankwire.commits c WHERE c.node = s.node), 0)
    ORDER BY node
    ON CONFLICT (node) DO UPDATE SET seen = excluded.seen WHERE excluded.seen > l.seen;
    IF rankwire.is_rewound(expected) THEN
        refusal := 'rewound';
    ELSE
        UPDATE rankwire.nodes
        SET about = says, ends_at = clock_timestamp() + ttl_ms * interval '1 ms'
        WHERE id = expected[1] AND ends_at > clock_timestamp();
        refusal := CASE WHEN NOT FOUND THEN 'lapsed' END;
    END IF;
    PERFORM rankwire.sweep();
    SELECT * INTO members, abouts, latest, commits, parts, owners, lost, lost_after_ms, gap FROM
        (SELECT array_agg(id), array_agg(about) FROM rankwire.nodes) n,
        (
            SELECT coalesce(array_agg(node), '{}'), coalesce(array_agg(done), '{}')
            FROM (SELECT * FROM rankwire.commits ORDER BY last_at DESC NULLS LAST LIMIT 64) last
        ) c,
        (
            SELECT coalesce(array_agg(id), '{}'), coalesce(array_agg(owner), '{}')
            FROM rankwire.partitions WHERE owner = ANY (ARRAY (SELECT id FROM rankwire.nodes))
        ) p,
        rankwire.loss;
    COMMIT;
    IF refusal IS NOT NULL THEN
        PERFORM rankwire.refuse(refusal);
    END IF;
END $$;

CREATE PROCEDURE rankwire.leave(node bigint) LANGUAGE plpgsql AS $$
BEGIN
    CALL rankwire.start_work();
    DELETE FROM rankwire.nodes WHERE id = node;
    COMMIT;
END $$;

-- Node 0 needs no lease, and takes whatever it asks for.
CREATE PROCEDURE rankwire.claim(node bigint, INOUT ids int[], INOUT positions bigint[] = NULL)
LANGUAGE plpgsql AS $$
BEGIN
    CALL rankwire.start_work();
    PERFORM rankwire.sweep();
    COMMIT;
    CALL rankwire.start_work();
    PERFORM rankwire.lock('{-1}', true);
    IF (SELECT loading IS NOT NULL FROM rankwire.meta) THEN
        PERFORM rankwire.refuse('half loaded');
    END IF;
    PERFORM rankwire.check_journal();
    IF node <> 0 THEN
        IF NOT EXISTS (SELECT FROM rankwire.nodes WHERE id = node AND ends_at > clock_timestamp())
        THEN
            PERFORM rankwire.refuse('lapsed');
        END IF;
        ids := ARRAY (
            SELECT wanted FROM unnest(ids) wanted WHERE NOT EXISTS (
                SELECT FROM rankwire.partitions p JOIN rankwire.nodes n ON n.id = p.owner
                WHERE p.id = wanted AND n.id <> node
            ) ORDER BY wanted
        );
    END IF;
    PERFORM rankwire.lock(ids, true);
    INSERT INTO rankwire.partitions AS p SELECT id, 1, 0, 0, node FROM unnest(ids) id
    ON CONFLICT (id) DO UPDATE SET epoch = p.epoch + 1, turn = 0, owner = node;
    positions := ARRAY (
        SELECT ARRAY[id, epoch, trimmed, seq] FROM rankwire.positions WHERE id = ANY (ids)
    );
    COMMIT;
END $$;

CREATE PROCEDURE rankwire.release(node bigint, ids int[]) LANGUAGE plpgsql AS $$
BEGIN
    CALL rankwire.start_work();
    PERFORM rankwire.lock('{-1}', true);
    UPDATE rankwire.partitions SET owner = NULL WHERE id = ANY (ARRAY (
        SELECT id FROM rankwire.partitions WHERE id = ANY (ids) AND owner = node
        ORDER BY id FOR UPDATE
    ));
    COMMIT;
END $$;

-- Loading. The token lets a new load take over, and stops the earlier one if it still runs.

CREATE PROCEDURE rankwire.begin_load(token bigint, newest_format int) LANGUAGE plpgsql AS $$
BEGIN
    CALL rankwire.start_work();
    PERFORM rankwire.lock('{-1}', true);
    PERFORM rankwire.lock(ARRAY (SELECT id FROM rankwire.partitions ORDER BY id), true);
    PERFORM FROM rankwire.meta FOR UPDATE;
    PERFORM rankwire.sweep();
    IF EXISTS (SELECT FROM rankwire.nodes) THEN
        PERFORM rankwire.refuse('in use');
    ELSIF (SELECT loading IS NOT NULL FROM rankwire.meta) THEN
        TRUNCATE rankwire.keys, rankwire.journal;
    ELSIF EXISTS (SELECT FROM rankwire.keys) OR EXISTS (SELECT FROM rankwire.journal) THEN
        PERFORM rankwire.refuse('holds data');
    END IF;
    TRUNCATE rankwire.spaces, rankwire.commits, rankwire.folds, rankwire.losses;
    UPDATE rankwire.meta SET loading = token, missing = NULL, uncounted = 0,
        data_format = newest_format;
    UPDATE rankwire.partitions SET turn = NULL, owner = NULL;
    COMMIT;
END $$;

CREATE PROCEDURE rankwire.load(
    token bigint, is_last boolean, page_format int,
    ids int[], epochs bigint[], trims bigint[],
    parts int[], seqs bigint[], entries bytea[],
    spaces bytea[], names bytea[], contents bytea[]
) LANGUAGE plpgsql AS $$
BEGIN
    CALL rankwire.start_work();
    UPDATE rankwire.meta SET loading = CASE WHEN NOT is_last THEN token END,
        data_format = least(data_format, page_format)
    WHERE loading = token;
    IF NOT FOUND THEN
        PERFORM rankwire.refuse('overtaken');
    END IF;
    INSERT INTO rankwire.partitions AS p SELECT * FROM unnest(ids, epochs, trims)
    ON CONFLICT (id) DO UPDATE
    SET epoch = greatest(p.epoch, excluded.epoch), trimmed = excluded.trimmed;
    INSERT INTO rankwire.journal SELECT * FROM unnest(parts, seqs, entries);
    PERFORM rankwire.put(spaces, names, contents);
    IF is_last THEN
        INSERT INTO rankwire.commits SELECT -1, total, clock_timestamp() FROM rankwire.uncounted;
    END IF;
    COMMIT;
END $$;
