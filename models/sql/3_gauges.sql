CALL define_tenant_list('tenants_with_unaudited_rows()', $$unaudited WHERE true$$);

-- The gauges of /metrics: counts and ages over all tenants, read from the partial indexes of what is
-- unfinished. A suspended tenant, or a drill's, counts only where our own workers owe it something.
CREATE OR REPLACE FUNCTION across_tenants_gauges() RETURNS TABLE (gauge text, label text, value float8)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT SET jit = off AS $$
    WITH active AS (
        SELECT id AS tenant_id, created_at FROM tenants WHERE suspended_at IS NULL AND NOT is_drill
    ), pending AS (
        SELECT count(*) FILTER (WHERE c.paused IS NOT true) AS due,
               min(e.received_at) FILTER (WHERE c.paused IS NOT true) AS oldest,
               count(active.tenant_id) FILTER (WHERE c.paused) AS paused
        FROM events e LEFT JOIN connections c ON (c.tenant_id, c.name) = (e.tenant_id, e.connection)
        LEFT JOIN active ON active.tenant_id = e.tenant_id
        WHERE e.status = 'pending'
    ), owed AS (
        SELECT o.status, coalesce(o.retried_at, o.created_at) AS since,
               CASE WHEN d.id IS NULL THEN 'timeline' WHEN d.customer_id IS NULL THEN 'crm' ELSE 'customer' END AS whom
        FROM (
            SELECT * FROM outbox WHERE status = 'pending' UNION ALL SELECT * FROM outbox WHERE status = 'failed'
        ) o LEFT JOIN destinations d ON (d.tenant_id, d.id) = (o.tenant_id, o.destination_id)
        WHERE d.removed_at IS NULL AND (d.id IS NULL OR o.tenant_id IN (SELECT tenant_id FROM active))
    )
    SELECT 'events_unsettled', NULL, due::float8 FROM pending
    UNION ALL SELECT 'oldest_unsettled_event_age_seconds', NULL, extract(epoch FROM now() - oldest) FROM pending
    UNION ALL SELECT 'on_hold', NULL, count(restored_to) FROM installation
    UNION ALL SELECT 'events_paused', NULL, paused FROM pending
    UNION ALL SELECT 'events_failed', NULL, count(*) FROM events JOIN active USING (tenant_id) WHERE status = 'failed'
    UNION ALL SELECT 'connections_paused', NULL, count(*) FROM connections JOIN active USING (tenant_id) WHERE paused
    UNION ALL SELECT 'outbox_backlog', whom, count(*) FROM owed WHERE status = 'pending' GROUP BY whom
    UNION ALL SELECT 'outbox_failed', whom, count(*) FROM owed WHERE status = 'failed' GROUP BY whom
    UNION ALL SELECT 'oldest_outbox_row_age_seconds', whom, extract(epoch FROM now() - min(since))
              FROM owed WHERE status = 'pending' GROUP BY whom
    UNION ALL SELECT 'oldest_unsent_mail_age_seconds', NULL, extract(epoch FROM now() - min(m.created_at))
              FROM mails m JOIN active USING (tenant_id) WHERE status = 'pending'
    UNION ALL SELECT 'orders_waiting', NULL, count(*) FROM orders JOIN active USING (tenant_id)
              WHERE status = 'paid' AND NOT in_review
    UNION ALL SELECT 'incidents_open', kind, count(*) FROM incidents JOIN active USING (tenant_id)
              WHERE status = 'open' GROUP BY kind
    UNION ALL SELECT 'audit_findings', NULL, sum(jsonb_array_length(findings)) FROM audits JOIN active USING (tenant_id)
    UNION ALL SELECT 'audit_last_run_timestamp_seconds', NULL, extract(epoch FROM coalesce(
                  min(ran_at) FILTER (WHERE tenant_id IN (SELECT id FROM tenants_with_unaudited_rows())),
                  max(ran_at))) FROM audits
    UNION ALL SELECT 'oldest_full_audit_age_seconds', NULL, extract(epoch FROM now() - min(coalesce(full_at, created_at)))
              FROM active LEFT JOIN audits USING (tenant_id)
$$;
