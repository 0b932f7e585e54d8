-- What the restricted role may do. It cannot delete an event, or change a ledger row, a delivery,
-- an attempt or an inbox line.
DO $$
DECLARE
    app text := restricted_role();
    here text := current_schema();
BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA %I TO %I', here, app);
    EXECUTE format('GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA %I TO %I', here, app);
    EXECUTE format('REVOKE INSERT ON installation, alembic_version FROM %I', app);
    EXECUTE format(
        'GRANT UPDATE ON checkouts, codes, connection_settings, connections, customers, destinations,
            events, holds, incidents, messages, numbers, order_lines, orders, outbox, payments,
            products, rates, refusal_counts, repeat_counts, threads TO %I', app);
    EXECUTE format('GRANT DELETE ON attempts, holds TO %I', app);

    REVOKE EXECUTE ON FUNCTION across_tenants_events_due, across_tenants_timelines_due,
        across_tenants_destinations_due, across_tenants_orders_due, across_tenants_attempts_due FROM PUBLIC;
    EXECUTE format(
        'GRANT EXECUTE ON FUNCTION across_tenants_events_due, across_tenants_timelines_due,
            across_tenants_destinations_due, across_tenants_orders_due, across_tenants_attempts_due TO %I', app);
END $$;
