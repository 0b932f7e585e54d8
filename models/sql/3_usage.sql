-- What each tenant did between two moments. It gives out only counts and totals.
-- A reversal counts when it is posted, so a month that has ended never changes.
CREATE OR REPLACE FUNCTION across_tenants_usage(since timestamptz, until timestamptz)
RETURNS TABLE (
    tenant_id bigint, orders bigint, sales numeric, returned numeric, sms_sales numeric,
    segments_out bigint, segments_in bigint, events bigint, own_events bigint
)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT SET jit = off AS $$
    WITH stored AS MATERIALIZED (
        SELECT e.tenant_id, count(e.connection) AS told, count(*) - count(e.connection) AS own
        FROM events e WHERE e.received_at >= since AND e.received_at < until GROUP BY e.tenant_id
    )
    SELECT t.id, books.*, sms.*, coalesce(stored.told, 0), coalesce(stored.own, 0)
    FROM tenants t LEFT JOIN stored ON stored.tenant_id = t.id, LATERAL (
        SELECT count(*) FILTER (WHERE l.kind = 'purchase'),
               coalesce(sum(l.amount) FILTER (WHERE l.to_account = 'sales'), 0),
               coalesce(sum(l.amount) FILTER (WHERE l.from_account = 'sales'), 0),
               coalesce(sum(CASE 'sms_revenue' WHEN l.to_account THEN l.amount
                                               WHEN l.from_account THEN -l.amount END), 0)
        FROM ledger l WHERE l.tenant_id = t.id AND l.posted_at >= since AND l.posted_at < until
    ) books, LATERAL (
        SELECT coalesce(sum(m.segments) FILTER (WHERE m.direction = 'out'), 0)::bigint,
               coalesce(sum(m.segments) FILTER (WHERE m.direction = 'in'), 0)::bigint
        FROM messages m WHERE m.tenant_id = t.id AND m.billed_at >= since AND m.billed_at < until
    ) sms
    WHERE t.created_at < until
$$;
