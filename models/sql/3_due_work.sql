-- What is due. The `across_tenants_*` functions are the one door through row-level security: they
-- run as the owner, and give out only ids and counts.

-- The next three are PL/pgSQL because it keeps its plans between calls.

-- A cancel or refund of one of the order's payments is stored, but not yet applied.
CREATE OR REPLACE FUNCTION money_is_going_back(o orders, applied text[] DEFAULT '{}') RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM payments p
        JOIN events e ON (e.tenant_id, e.provider_code, e.subject)
                       = (p.tenant_id, p.provider_code, 'payment:' || p.transaction_id)
        WHERE (p.tenant_id, p.order_id) = (o.tenant_id, o.id)
          AND e.status IN ('pending', 'failed') AND e.type IN ('payment.cancelled', 'payment.refunded')
          AND e.id <> ALL (applied)
    );
END $$;

-- An event of the order is unsettled, or the provider reports a delayed payment under way.
CREATE OR REPLACE FUNCTION money_is_coming(o orders) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM events e
        WHERE (e.tenant_id, e.provider_code) = (o.tenant_id, o.provider_code)
          AND e.status IN ('pending', 'failed')
          AND e.order_reference = ANY (ARRAY[o.id, (
              SELECT c.reference FROM checkouts c WHERE (c.tenant_id, c.order_id) = (o.tenant_id, o.id)
          )])
    ) OR EXISTS (
        SELECT FROM payments p
        WHERE (p.tenant_id, p.order_id, p.status) = (o.tenant_id, o.id, 'pending')
          AND p.created_at > now() - interval '30 days'
    );
END $$;

CREATE OR REPLACE FUNCTION is_due_to_expire(o orders) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN o.status = 'pending' AND o.expires_at <= now()
       AND NOT money_is_coming(o) AND NOT money_is_going_back(o);
END $$;

-- For each tenant, the unpaused connection whose pending event has been due longest.
CREATE OR REPLACE FUNCTION across_tenants_events_due() RETURNS TABLE (tenant_id bigint, connection text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
    SELECT DISTINCT ON (c.tenant_id) c.tenant_id, c.name
    FROM connections c, LATERAL (
        SELECT e.due_at FROM events e
        WHERE (e.tenant_id, e.connection) = (c.tenant_id, c.name) AND e.status = 'pending' AND e.due_at <= now()
        ORDER BY e.due_at LIMIT 1
    ) oldest
    WHERE NOT c.paused
    ORDER BY c.tenant_id, oldest.due_at
$$;

CREATE OR REPLACE FUNCTION across_tenants_timelines_due() RETURNS TABLE (tenant_id bigint)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
    SELECT t.id FROM tenants t, LATERAL (
        SELECT FROM outbox o
        WHERE o.tenant_id = t.id AND o.destination_id IS NULL AND o.status = 'pending' LIMIT 1
    ) any_row
$$;

CREATE OR REPLACE FUNCTION across_tenants_destinations_due(at_most int)
RETURNS TABLE (tenant_id bigint, destination_id text, due bigint)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
    SELECT d.tenant_id, d.id, count(*) FROM destinations d, LATERAL (
        SELECT FROM outbox o
        WHERE (o.tenant_id, o.destination_id) = (d.tenant_id, d.id) AND o.status = 'pending' AND o.due_at <= now()
        LIMIT at_most
    ) due_rows
    WHERE d.removed_at IS NULL
    GROUP BY d.tenant_id, d.id
$$;

-- Unpaid orders that are due to expire, and paid ones that stock can now serve, oldest first.
CREATE OR REPLACE FUNCTION across_tenants_orders_due(per_tenant int)
RETURNS TABLE (tenant_id bigint, order_id text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
    SELECT t.id, due.id FROM tenants t, LATERAL (
        (SELECT o.id FROM orders o
         WHERE o.tenant_id = t.id AND o.status = 'pending' AND o.expires_at <= now() AND is_due_to_expire(o)
         ORDER BY o.expires_at LIMIT per_tenant)
        UNION ALL
        (SELECT o.id FROM orders o
         WHERE o.tenant_id = t.id AND o.status = 'paid' AND (
             SELECT coalesce(bool_or(EXISTS (
                 SELECT FROM codes c
                 WHERE (c.tenant_id, c.product_id) = (l.tenant_id, l.product_id) AND c.order_id IS NULL
             )), true)
             FROM order_lines l WHERE (l.tenant_id, l.order_id) = (o.tenant_id, o.id) AND l.awaited > 0
         ) AND NOT money_is_going_back(o) AND NOT EXISTS (
             SELECT FROM incidents i
             WHERE (i.tenant_id, i.kind, i.order_id) = (o.tenant_id, 'second_allocation', o.id) AND i.status = 'open'
         )
         ORDER BY o.seq LIMIT per_tenant)
    ) due
$$;

-- Requests that no secret vouches for are kept for 30 days.
CREATE OR REPLACE FUNCTION across_tenants_attempts_due(per_tenant int)
RETURNS TABLE (tenant_id bigint, attempt_ids text[])
LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
    SELECT t.id, array_agg(old.id) FROM tenants t, LATERAL (
        SELECT a.id FROM attempts a
        WHERE a.tenant_id = t.id AND a.verdict IN ('stale', 'bad_signature')
          AND a.received_at < now() - interval '30 days'
        LIMIT per_tenant
    ) old
    GROUP BY t.id
$$;
