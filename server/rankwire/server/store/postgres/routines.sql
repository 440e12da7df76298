-- The one procedure that changes a PostgreSQL store, and its parts. The reads are in `_reads.py`.
--
-- The procedure commits before it returns. So no lock is ever held while the server waits for a
-- client, and a node that freezes, even halfway through a message, holds up nobody.
--
-- Locks are advisory, and cells are read after locking, under READ COMMITTED. That is as safe as
-- FOR SHARE, and does not write to 64 rows for each fold.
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

CREATE FUNCTION rankwire.check(kinds text[], names text[], lows bigint[], highs bigint[])
RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF EXISTS (
        SELECT FROM unnest(kinds, names, lows, highs) c (kind, name, low, high)
        WHERE NOT int8range(low, high, '[]') @> coalesce(
            (SELECT value::bigint FROM rankwire.cells WHERE kind = c.kind AND name = c.name), 0
        )
    ) THEN
        RAISE check_violation;
    END IF;
END $$;

-- Nodes share some spaces, so their rows are locked in order.
CREATE FUNCTION rankwire.count_keys(tags bytea[], changes bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO rankwire.spaces AS s SELECT * FROM unnest(tags, changes) ORDER BY 1
    ON CONFLICT (tag) DO UPDATE SET size = s.size + excluded.size;
    DELETE FROM rankwire.spaces WHERE tag = ANY (tags) AND size = 0;
END $$;

CREATE FUNCTION rankwire.find_miscounted() RETURNS TABLE (tag bytea, found bigint, stored bigint)
LANGUAGE sql STABLE SET enable_seqscan = on SET enable_sort = on AS $$
    SELECT tag, sum(found)::bigint, sum(stored)::bigint FROM (
        SELECT rankwire.tag(space), count(*) AS found, 0 AS stored FROM rankwire.keys GROUP BY 1
        UNION ALL SELECT tag, 0, size FROM rankwire.spaces
    ) both_counts GROUP BY tag HAVING sum(found) <> sum(stored) ORDER BY tag
$$;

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

-- The parameters are the fields of `Write`, as columns.
CREATE PROCEDURE rankwire.write(
    shared_locks int[], locks int[],
    checked_kinds text[], checked_names text[], lows bigint[], highs bigint[],
    dropped_parts int[], dropped_through bigint[],
    parts int[], seqs bigint[], entries bytea[],
    spaces bytea[], keys bytea[], contents bytea[],
    kinds text[], names text[], texts text[],
    added_kind text, added_name text, INOUT total bigint
) LANGUAGE plpgsql AS $$
BEGIN
    CALL rankwire.start_work();
    PERFORM pg_advisory_xact_lock_shared(1381454162, id) FROM unnest(shared_locks) id;
    IF cardinality(locks) > 0 THEN
        PERFORM pg_advisory_xact_lock(1381454162, id) FROM unnest(locks) id;
    END IF;
    PERFORM rankwire.check(checked_kinds, checked_names, lows, highs);
    FOR n IN 1 .. cardinality(dropped_parts) LOOP
        DELETE FROM rankwire.journal WHERE part = dropped_parts[n] AND seq <= dropped_through[n];
    END LOOP;
    IF cardinality(parts) > 0 THEN
        INSERT INTO rankwire.journal SELECT * FROM unnest(parts, seqs, entries);
    END IF;
    IF cardinality(spaces) > 0 THEN
        PERFORM rankwire.put(spaces, keys, contents);
    END IF;
    FOR n IN 1 .. cardinality(kinds) LOOP
        IF texts[n] IS NULL THEN
            DELETE FROM rankwire.cells WHERE kind = kinds[n] AND name = names[n];
        ELSE
            INSERT INTO rankwire.cells VALUES (kinds[n], names[n], texts[n])
            ON CONFLICT (kind, name) DO UPDATE SET value = excluded.value;
        END IF;
    END LOOP;
    IF added_kind IS NOT NULL THEN
        INSERT INTO rankwire.cells AS c VALUES (added_kind, added_name, total)
        ON CONFLICT (kind, name) DO UPDATE SET value = c.value::bigint + total
        RETURNING value::bigint INTO total;
    END IF;
    COMMIT;
END $$;
