-- A row gets its time when it is written, and is seen only once its transaction commits. This gives
-- a whole second, or `wanted` if that is earlier, before which `book` will never get another row.
-- It waits up to two seconds for the transactions that are writing, and else answers with the start
-- of the oldest. It runs as the owner, since the restricted role cannot see when they began.
CREATE OR REPLACE FUNCTION complete_until(book regclass, wanted timestamptz) RETURNS timestamptz
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    until CONSTANT timestamptz := least(wanted, date_trunc('second', clock_timestamp()) + interval '1 second');
    writers text[];
    oldest timestamptz;
BEGIN
    PERFORM pg_sleep_until(until);
    FOR turn IN 1..40 LOOP
        PERFORM pg_stat_clear_snapshot();
        -- Whoever takes the lock after the first look writes a later time. Another role's start is hidden.
        SELECT array_agg(virtualtransaction), min(began) INTO writers, oldest FROM (
            SELECT l.virtualtransaction, coalesce(a.xact_start, clock_timestamp() - interval '1 hour') AS began
            FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
            WHERE l.relation = book AND l.mode = 'RowExclusiveLock'
              AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
              AND (turn = 1 OR l.virtualtransaction = ANY (writers))
        ) writing WHERE began < until;
        IF oldest IS NULL THEN
            RETURN until;
        END IF;
        PERFORM pg_sleep(0.05);
    END LOOP;
    RETURN date_trunc('second', oldest);
END $$;
