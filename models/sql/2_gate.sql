-- The gate stores requests and their events with `store_attempts`, at the end of this file.

-- The requests of one tenant, each with its place among all.
--
-- `version` is that of the settings which the caller had, and `signed_with` that of those which
-- verified the request. `events` is a JSON array, sorted by id, and empty when `refusal` is set.
-- `refused_at` is given when a request that was refused then is checked again: the new attempt keeps
-- that time, since the refused one is forgotten after 30 days.
-- `spent_ms` is how long the web process had the request before this call, which adds its own time.
-- `lot` is given for a refused request that may be a real notification: see services/gate/refusal_quotas.py.
CREATE OR REPLACE FUNCTION gate_requests(requests jsonb, of_tenant bigint) RETURNS TABLE (
    tenant bigint, hook text, version bigint, signed_with bigint, refusal text, reason text, events jsonb,
    id text, method text, url text, headers jsonb, refused_at timestamptz, spent_ms float8, drill boolean,
    lot text, place bigint
) LANGUAGE sql STABLE AS $$
    SELECT * FROM ROWS FROM (jsonb_to_recordset(requests) AS (
        tenant bigint, hook text, version bigint, signed_with bigint, refusal text, reason text, events jsonb,
        id text, method text, url text, headers jsonb, refused_at timestamptz, spent_ms float8, drill boolean,
        lot text
    )) WITH ORDINALITY WHERE tenant = of_tenant
$$;

-- Count a refused request, and tell whether there is room to keep it.
CREATE OR REPLACE FUNCTION count_refusal(hook text, refusal text, lot text, size bigint) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    -- Past these, requests are answered and counted as ever, but their bytes are not kept.
    refusals_kept_per_day CONSTANT int := 1000;
    refusal_bytes_kept_per_day CONSTANT int := 8 * 1024 * 1024;
    kept_per_lot CONSTANT int := 5000;
    bytes_kept_per_lot CONSTANT int := 16 * 1024 * 1024;
    bytes_kept_in_all CONSTANT int := 64 * 1024 * 1024;

    today date := now() AT TIME ZONE 'UTC';
    its_lot text := coalesce(lot, 'rest');
    lot_count bigint;
    lot_bytes bigint;
    all_bytes bigint;
    keep boolean;
BEGIN
    INSERT INTO refusal_counts AS r (connection, day, verdict, count, bytes) VALUES (hook, today, refusal, 1, 0)
    ON CONFLICT (tenant_id, connection, day, verdict) DO UPDATE SET count = r.count + 1
    RETURNING coalesce((r.lots -> its_lot -> 0)::bigint, 0), coalesce((r.lots -> its_lot -> 1)::bigint, 0), r.bytes
    INTO lot_count, lot_bytes, all_bytes;
    keep := all_bytes < bytes_kept_in_all AND CASE
        WHEN lot IS NULL THEN lot_count < refusals_kept_per_day AND lot_bytes < refusal_bytes_kept_per_day
        ELSE lot_count < kept_per_lot AND lot_bytes < bytes_kept_per_lot END;
    UPDATE refusal_counts r
    SET bytes = r.bytes + size, lots = r.lots || jsonb_build_object(its_lot, ARRAY[lot_count + 1, lot_bytes + size])
    WHERE keep AND (r.connection, r.day, r.verdict) = (hook, today, refusal);
    RETURN keep;
END $$;

-- Count the repeat of a stored event, name its verdict, and tell whether to keep its request.
CREATE OR REPLACE FUNCTION count_repeat(
    told jsonb, drill boolean, came_at timestamptz, OUT its_verdict text, OUT keep boolean
) LANGUAGE plpgsql AS $$
DECLARE
    -- Past this, repeats are answered and counted as ever, but their bytes are not kept.
    repeats_kept_per_event CONSTANT int := 50;

    known record;
    repeats bigint;
BEGIN
    SELECT e.id, e.digest, e.polled, e.anonymised INTO STRICT known FROM events e WHERE e.id = told ->> 'id';
    its_verdict := CASE
        WHEN known.digest <> told ->> 'digest' THEN 'conflict'
        WHEN told ->> 'subject' IS NULL THEN 'ignored'
        ELSE 'duplicate'
    END;

    IF NOT drill THEN
        INSERT INTO repeated_events AS r (event_id, notifications, last_at)
        VALUES (known.id, CASE WHEN known.polled THEN 1 ELSE 2 END, came_at)
        ON CONFLICT (tenant_id, event_id) DO UPDATE
        SET notifications = r.notifications + 1, last_at = greatest(r.last_at, excluded.last_at);
    END IF;
    INSERT INTO repeat_counts AS r (event_id, verdict, count) VALUES (known.id, its_verdict, 1)
    ON CONFLICT (tenant_id, event_id, verdict) DO UPDATE SET count = r.count + 1
    RETURNING r.count INTO repeats;
    -- A repeat must not bring back what was erased.
    keep := repeats <= repeats_kept_per_event AND NOT known.anonymised;

    IF its_verdict = 'conflict' AND repeats <= repeats_kept_per_event THEN
        INSERT INTO incidents (id, kind, event_id, detail)
        VALUES ('inc_' || left(md5(gen_random_uuid()::text), 24), 'conflict', known.id,
                'The same event id came again with another fact. The first stands.')
        ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- The gate's one round trip: store the requests that have come since its last, and name their verdicts.
--
-- For each tenant it inserts the new events, then judges each request, and then inserts the attempts.
-- Tenants and events are taken in the order of their ids, so that two groups cannot deadlock. For that,
-- a request of several events must come alone.
-- A verdict is NULL, and nothing of its request is stored, if the caller checked the signature with
-- settings that have changed since. A body is NULL if it quotes a one-time password.
CREATE OR REPLACE FUNCTION store_attempts(requests json, bodies bytea[]) RETURNS text[] LANGUAGE plpgsql
-- The planner takes any JSON array for a hundred rows. It would compile these plans, and redo them.
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    given jsonb := requests;
    verdicts text[] := array_fill(NULL::text, ARRAY[cardinality(bodies)]);
    its_tenant bigint;
    request record;
    told jsonb;
    last_id text;
    repeat record;
    its_verdicts text[];
    keep boolean;
    kept bigint[];
BEGIN
    FOR its_tenant IN SELECT DISTINCT (r -> 'tenant')::bigint FROM jsonb_array_elements(given) r ORDER BY 1 LOOP
        IF its_tenant IS DISTINCT FROM current_tenant_id() THEN
            PERFORM enter_scope(its_tenant);
            PERFORM set_config('lock_timeout', '2s', true);
        END IF;
        kept := '{}';
        last_id := NULL;

        FOR request IN
            WITH current AS (
                SELECT r.*, c.provider_code
                FROM gate_requests(given, its_tenant) r JOIN connections c ON (c.name, c.version) = (r.hook, r.version)
            ), inserted AS (
                INSERT INTO events (id, provider_code, connection, type, subject, order_reference, digest, fact, status)
                SELECT e.id, r.provider_code, r.hook, e.type, e.subject, e.order_reference, e.digest, e.fact,
                       CASE WHEN e.subject IS NULL THEN 'ignored' ELSE 'pending' END
                FROM current r, ROWS FROM (jsonb_to_recordset(r.events) AS (
                    id text, type text, subject text, order_reference text, digest text, fact jsonb
                )) WITH ORDINALITY e
                -- Look before inserting: ON CONFLICT would wait for a settle that is updating the event.
                WHERE (SELECT true FROM events known WHERE known.id = e.id) IS NULL
                ORDER BY e.id COLLATE "C", r.place, e.ordinality
                ON CONFLICT DO NOTHING RETURNING id
            )
            SELECT *, (SELECT jsonb_object_agg(id, true) FROM inserted) AS new_ids
            FROM current ORDER BY (events #>> '{0,id}') COLLATE "C", place
        LOOP
            its_verdicts := '{}';
            keep := false;
            -- A drill that cannot sign sends an old request on purpose. That is no sign of a wrong clock.
            IF request.refusal IS NOT NULL AND NOT (request.drill AND request.refusal = 'stale') THEN
                keep := count_refusal(
                    request.hook, request.refusal, request.lot,
                    coalesce(length(bodies[request.place]), 0) + length(request.url) + length(request.headers::text));
            END IF;

            FOR n IN 0 .. jsonb_array_length(request.events) - 1 LOOP
                told := request.events -> n;
                -- Copies of a new event follow each other, and the first is the one that was inserted.
                IF request.new_ids ? (told ->> 'id') AND told ->> 'id' IS DISTINCT FROM last_id THEN
                    its_verdicts := its_verdicts || CASE WHEN told ->> 'subject' IS NULL THEN 'ignored' ELSE 'accepted' END;
                    keep := true;
                ELSE
                    repeat := count_repeat(told, request.drill, coalesce(request.refused_at, now()));
                    its_verdicts := its_verdicts || repeat.its_verdict;
                    keep := keep OR repeat.keep;
                END IF;
                last_id := told ->> 'id';
            END LOOP;

            verdicts[request.place] := coalesce(request.refusal, CASE
                WHEN 'conflict' = ANY (its_verdicts) THEN 'conflict'
                WHEN 'accepted' = ANY (its_verdicts) THEN 'accepted'
                WHEN 'duplicate' = ANY (its_verdicts) THEN 'duplicate'
                ELSE 'ignored'
            END);
            IF keep THEN
                kept := kept || request.place;
            END IF;
        END LOOP;
        CONTINUE WHEN kept = '{}';

        WITH to_keep AS (
            SELECT * FROM gate_requests(given, its_tenant) WHERE place = ANY (kept)
        ), inserted AS (
            INSERT INTO attempts (id, connection, verdict, reason, settings_version, method, url, headers, body,
                                  received_at, rechecked_at, is_drill, answer_ms)
            SELECT id, hook, verdicts[place], reason, signed_with, method, url, headers, coalesce(bodies[place], ''),
                   coalesce(refused_at, clock_timestamp()), CASE WHEN refused_at IS NOT NULL THEN now() END,
                   drill, spent_ms + 1000 * extract(epoch FROM clock_timestamp() - statement_timestamp())
            FROM to_keep
        )
        INSERT INTO attempt_events (event_id, attempt_id)
        SELECT DISTINCT e ->> 'id', r.id FROM to_keep r, jsonb_array_elements(r.events) e;

        IF array_position(bodies, NULL) IS NOT NULL THEN
            PERFORM empty_attempts(array_agg(id), 'secret') FROM gate_requests(given, its_tenant) WHERE bodies[place] IS NULL;
        END IF;
    END LOOP;
    RETURN verdicts;
END $$;
