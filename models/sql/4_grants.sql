-- What the restricted role may do. It cannot delete an event, or change a ledger row, a delivery,
-- an attempt or an inbox line.
DO $$
DECLARE
    app text := restricted_role();
    here text := current_schema();
    door regprocedure;
BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA %I TO %I', here, app);
    EXECUTE format('GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA %I TO %I', here, app);
    EXECUTE format('REVOKE INSERT ON installation, alembic_version FROM %I', app);
    EXECUTE format(
        'GRANT UPDATE ON batches, checkouts, codes, connection_settings, connections, customers, destinations,
            events, holds, incidents, messages, numbers, order_lines, orders, outbox, payments,
            products, rates, refusal_counts, repeat_counts, threads TO %I', app);
    EXECUTE format('GRANT DELETE ON attempts, holds TO %I', app);

    FOR door IN
        SELECT oid FROM pg_proc WHERE pronamespace = to_regnamespace(here) AND starts_with(proname, 'across_tenants_')
    LOOP
        EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', door);
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %I', door, app);
    END LOOP;
END $$;
