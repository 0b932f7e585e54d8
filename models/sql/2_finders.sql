-- How the functions that find due work are made. The workers call them several times a second, and
-- planning one costs far more than running it. So they are PL/pgSQL, which keeps its plans.

-- Makes a function that runs `query` as the owner, across tenants. It may give out only ids and counts.
-- Its plan may date from when the tables were empty, so the planner is held to probing an index, in order.
CREATE OR REPLACE PROCEDURE define_finder(signature text, columns text, query text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('
        CREATE OR REPLACE FUNCTION %s RETURNS TABLE (%s) LANGUAGE plpgsql STABLE SECURITY DEFINER
        SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET jit = off
        SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off AS %L',
        signature, columns, format(E'#variable_conflict use_column\nBEGIN RETURN QUERY %s; END', query));
END $$;

-- Makes a function that lists the tenants which have any of `rows`, as in `mails WHERE status = 'pending'`.
-- It hops through their partial index from one tenant to the next, so idle tenants and long backlogs cost nothing.
CREATE OR REPLACE PROCEDURE define_tenant_list(signature text, rows text)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'CREATE OR REPLACE FUNCTION %s RETURNS TABLE (id bigint) LANGUAGE plpgsql STABLE ROWS 1 AS %L',
        signature, format('BEGIN RETURN QUERY
            WITH RECURSIVE hop (tenant) AS (
                SELECT 0::bigint UNION ALL
                SELECT (SELECT tenant_id FROM %s AND tenant_id > hop.tenant ORDER BY tenant_id LIMIT 1)
                FROM hop WHERE tenant IS NOT NULL
            ) SELECT tenant FROM hop WHERE tenant > 0;
        END', rows));
END $$;
