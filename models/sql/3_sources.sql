-- Where goods come from when the shop's own stock has none. See `services/orders/sourcing.py`.

-- The most that a source may take for one, of a product that is sold at this price.
CREATE OR REPLACE FUNCTION cost_cap(s product_sources, price numeric) RETURNS numeric
LANGUAGE sql STABLE AS $$
    SELECT least(s.max_cost, most_cost(price))
$$;

-- A source counts as available, at its cap, until a sync says otherwise.
CREATE OR REPLACE FUNCTION can_supply(s product_sources, price numeric) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT s.connection IS NULL OR (s.available AND coalesce(s.cost, 0.000001) <= cost_cap(s, price))
$$;

-- The price that a line's purchase must leave a margin on. It is what was paid for one, unless the
-- owner let a coupon or a sale price go below the margin floor: those are honoured at any cost that the list price allows.
CREATE OR REPLACE FUNCTION price_to_cover(l order_lines) RETURNS numeric LANGUAGE sql STABLE AS $$
    SELECT greatest(l.price - CASE WHEN l.discount > 0 AND NOT EXISTS (
        SELECT FROM orders o JOIN coupons k ON k.id = o.coupon_id WHERE o.id = l.order_id AND k.below_floor
    ) THEN l.discount / l.quantity ELSE 0 END, (
        SELECT p.price FROM orders o, products p, sale_prices s
        WHERE o.id = l.order_id AND p.id = l.product_id AND s.below_floor
          AND o.created_at BETWEEN s.starts_at AND s.ends_at AND covers(s.product_ids, s.group_ids, p)
        LIMIT 1
    ))
$$;

-- How far a line has come. The lines of an order that went out whole have no counts of their own.
CREATE OR REPLACE FUNCTION line_status(its_order text, quantity bigint, filled bigint, failed bigint)
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF filled + failed = quantity THEN
        RETURN CASE WHEN filled > 0 THEN 'delivered' ELSE 'failed' END;
    END IF;
    RETURN (
        SELECT CASE
            WHEN o.status IN ('pending', 'paid') THEN 'waiting'
            WHEN EXISTS (SELECT FROM deliveries WHERE order_id = o.id AND NOT extra) THEN 'delivered'
            ELSE 'failed'
        END FROM orders o WHERE o.id = its_order
    );
END $$;

CALL define_tenant_list('tenants_with_live_purchases()', $$fulfilments WHERE due_at IS NOT NULL$$);
-- A paused connection gets no order, but is still asked about those that it may have. What has
-- waited for it for a day is given up (`PATIENCE` in `services/fulfilment/purchase_answers.py`).
CALL define_finder('across_tenants_purchases_due(at_most int)', 'tenant_id bigint, connection text, due bigint', $$
    SELECT c.tenant_id, c.name, count(*)
    FROM tenants_with_live_purchases() t JOIN connections c ON c.tenant_id = t.id, LATERAL (
        SELECT FROM fulfilments f
        WHERE (f.tenant_id, f.connection) = (c.tenant_id, c.name) AND f.due_at <= now()
          AND NOT (c.paused AND f.status = 'queued' AND f.created_at >= now() - interval '1 day')
        ORDER BY f.due_at LIMIT at_most
    ) due_rows
    WHERE c.quiet_until <= now()
    GROUP BY c.tenant_id, c.name
$$);
