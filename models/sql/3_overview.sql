-- The operator's look over tenants. Like every door through row-level security, it gives out only
-- ids and counts.
CREATE OR REPLACE FUNCTION across_tenants_counts(tenant_ids bigint[])
RETURNS TABLE (
    tenant_id bigint, orders bigint, stock bigint,
    pending_events bigint, failed_events bigint, open_incidents bigint
)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
    SELECT t.id,
           (SELECT count(*) FROM orders o WHERE o.tenant_id = t.id),
           (SELECT count(*) FROM codes c WHERE c.tenant_id = t.id AND c.on_sale AND c.order_id IS NULL),
           unsettled.pending, unsettled.failed,
           (SELECT count(*) FROM incidents i WHERE i.tenant_id = t.id AND i.status = 'open')
    FROM unnest(tenant_ids) t (id), LATERAL (
        SELECT count(*) FILTER (WHERE e.status = 'pending') AS pending,
               count(*) FILTER (WHERE e.status = 'failed') AS failed
        FROM events e WHERE e.tenant_id = t.id AND e.status IN ('pending', 'failed')
    ) unsettled
$$;
