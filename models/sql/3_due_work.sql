-- What is due. The `across_tenants_*` functions are the one door through row-level security: they
-- run as the owner, and give out only ids and counts. `2_finders.sql` says how they are made.

-- The next two are PL/pgSQL because it keeps its plans between calls.

-- A cancel, refund or dispute of one of the order's payments is stored, but not yet applied,
-- or a refund of the shop's own has not ended. That of a failed line holds up no other line.
CREATE OR REPLACE FUNCTION money_is_going_back(o orders, applied text[] DEFAULT '{}') RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM payments p, LATERAL (
            -- By the subject alone. An index of what is pending looks empty until a backlog comes.
            SELECT id, status, type FROM events
            WHERE (tenant_id, provider_code, subject) = (p.tenant_id, p.provider_code, 'payment:' || p.transaction_id)
            OFFSET 0
        ) e
        WHERE (p.tenant_id, p.order_id) = (o.tenant_id, o.id)
          AND e.status IN ('pending', 'failed')
          AND e.type IN ('payment.cancelled', 'payment.refunded', 'payment.disputed', 'payment.dispute_lost')
          AND e.id <> ALL (applied)
    ) OR EXISTS (
        SELECT FROM refunds r WHERE (r.tenant_id, r.order_id) = (o.tenant_id, o.id) AND r.due_at IS NOT NULL
           AND NOT (o.status = 'paid' AND starts_with(r.event_id, 'system:unsupplied:'))
    );
END $$;

-- An event of the order is unsettled, or the provider reports a delayed payment under way. One that
-- its provider would not confirm promises no money.
CREATE OR REPLACE FUNCTION money_is_coming(o orders, but_for_transaction text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM events e
        WHERE (e.tenant_id, e.provider_code) = (o.tenant_id, o.provider_code)
          AND e.status IN ('pending', 'failed') AND NOT (e.status = 'failed' AND e.unconfirmed)
          AND e.subject IS DISTINCT FROM 'payment:' || but_for_transaction
          AND e.order_reference = ANY (ARRAY[o.id, (
              SELECT c.reference FROM checkouts c WHERE (c.tenant_id, c.order_id) = (o.tenant_id, o.id)
          )])
    ) OR EXISTS (
        SELECT FROM payments p
        WHERE (p.tenant_id, p.order_id, p.status) = (o.tenant_id, o.id, 'pending')
          AND p.transaction_id IS DISTINCT FROM but_for_transaction
          AND p.created_at > now() - interval '30 days'
    );
END $$;

CALL define_tenant_list('tenants_with_pending_events()', $$events WHERE status = 'pending'$$);
-- For each tenant, the unpaused connection whose pending event has been due longest.
CALL define_finder('across_tenants_events_due()', 'tenant_id bigint, connection text', $$
    SELECT DISTINCT ON (c.tenant_id) c.tenant_id, c.name
    FROM tenants_with_pending_events() t JOIN connections c ON c.tenant_id = t.id, LATERAL (
        SELECT e.due_at FROM events e
        WHERE (e.tenant_id, e.connection) = (c.tenant_id, c.name) AND e.status = 'pending' AND e.due_at <= now()
          AND NOT e.unconfirmed
        ORDER BY e.due_at LIMIT 1
    ) oldest
    WHERE NOT c.paused
    ORDER BY c.tenant_id, oldest.due_at
$$);

CALL define_tenant_list('tenants_with_unconfirmed_events()', $$events WHERE status = 'pending' AND unconfirmed$$);
CALL define_finder('across_tenants_confirmations_due(at_most int)', 'tenant_id bigint, connection text, due bigint', $$
    SELECT c.tenant_id, c.name, count(*)
    FROM tenants_with_unconfirmed_events() t
    JOIN connections c ON c.tenant_id = t.id, LATERAL (
        SELECT FROM events e
        WHERE (e.tenant_id, e.connection) = (c.tenant_id, c.name) AND e.status = 'pending' AND e.unconfirmed
          AND e.due_at <= now()
        ORDER BY e.due_at LIMIT at_most
    ) due_rows
    WHERE NOT c.paused
    GROUP BY c.tenant_id, c.name
$$);

CALL define_tenant_list('tenants_with_pending_outbox()', $$outbox WHERE status = 'pending'$$);
CALL define_finder('across_tenants_timelines_due()', 'tenant_id bigint', $$
    SELECT t.id FROM tenants_with_pending_outbox() t, LATERAL (
        SELECT FROM outbox o
        WHERE o.tenant_id = t.id AND o.destination_id IS NULL AND o.status = 'pending'
        ORDER BY o.destination_id, o.due_at LIMIT 1
    ) any_row
$$);

CALL define_finder('across_tenants_destinations_due(at_most int)', 'tenant_id bigint, destination_id text, due bigint', $$
    SELECT d.tenant_id, d.id, count(*)
    FROM tenants_with_pending_outbox() t JOIN destinations d ON d.tenant_id = t.id, LATERAL (
        SELECT FROM outbox o
        WHERE (o.tenant_id, o.destination_id) = (d.tenant_id, d.id) AND o.status = 'pending' AND o.due_at <= now()
        ORDER BY o.due_at LIMIT at_most
    ) due_rows
    WHERE d.removed_at IS NULL AND d.customer_id IS NULL AND greatest(d.busy_until, d.quiet_until) <= now()
    GROUP BY d.tenant_id, d.id
$$);

-- For each tenant, how many of its customers' webhooks are owed a call.
CALL define_finder('across_tenants_webhooks_due()', 'tenant_id bigint, due bigint', $$
    SELECT d.tenant_id, count(*)
    FROM tenants_with_pending_outbox() t JOIN destinations d ON d.tenant_id = t.id, LATERAL (
        SELECT FROM outbox o
        WHERE (o.tenant_id, o.destination_id) = (d.tenant_id, d.id) AND o.status = 'pending' AND o.due_at <= now()
        ORDER BY o.due_at LIMIT 1
    ) any_row
    WHERE d.removed_at IS NULL AND d.customer_id IS NOT NULL AND greatest(d.busy_until, d.quiet_until) <= now()
    GROUP BY d.tenant_id
$$);

CALL define_tenant_list('tenants_with_pending_mail()', $$mails WHERE status = 'pending'$$);
CALL define_finder('across_tenants_mail_due(at_most int)', 'tenant_id bigint, due bigint', $$
    SELECT t.id, count(*) FROM tenants_with_pending_mail() t, LATERAL (
        SELECT FROM mails m WHERE m.tenant_id = t.id AND m.status = 'pending' AND m.due_at <= now()
        ORDER BY m.due_at LIMIT at_most
    ) due_rows
    GROUP BY t.id
$$);

CREATE OR REPLACE FUNCTION may_be_served(tenant bigint, order_id text) RETURNS boolean
LANGUAGE plpgsql STABLE COST 1000 AS $$
BEGIN
    RETURN NOT (SELECT money_is_going_back(o) FROM orders o WHERE (o.tenant_id, o.id) = (tenant, order_id))
       AND NOT EXISTS (
           SELECT FROM incidents i WHERE i.status = 'open'
              AND (i.tenant_id, i.order_id) = (tenant, may_be_served.order_id)
              AND i.kind IN ('second_allocation', 'maybe_served')
       );
END $$;

CALL define_tenant_list('tenants_with_unpaid_orders()', $$orders WHERE status = 'pending'$$);
-- Unpaid orders whose time is up, and paid ones that can now be served, the oldest first.
CALL define_finder('across_tenants_orders_due(at_most int)', 'tenant_id bigint, order_id text', $$
    WITH overdue AS (
        SELECT t.id AS tenant_id, o.id, o.seq FROM tenants_with_unpaid_orders() t, LATERAL (
            SELECT o.id, o.seq FROM orders o
            WHERE o.tenant_id = t.id AND o.status = 'pending' AND o.expires_at <= now()
            ORDER BY o.expires_at LIMIT at_most
        ) o
    ), wanted AS MATERIALIZED (
        SELECT tenant_id, product_id, (
            SELECT count(*) FROM (
                SELECT FROM codes c
                WHERE (c.tenant_id, c.product_id) = (q.tenant_id, q.product_id)
                  AND c.on_sale AND c.order_id IS NULL
                LIMIT q.awaited
            ) enough
        ) AS free
        FROM (
            SELECT tenant_id, product_id, sum(awaited) AS awaited FROM order_lines
            WHERE awaited > 0 GROUP BY tenant_id, product_id
        ) q
    ), reached_by_stock AS (
        SELECT w.tenant_id, head.order_id, head.seq FROM wanted w, LATERAL (
            SELECT order_id, seq FROM (
                SELECT l.order_id, l.seq,
                       sum(l.awaited) OVER (ORDER BY l.seq ROWS UNBOUNDED PRECEDING) - l.awaited AS ahead
                FROM order_lines l
                WHERE (l.tenant_id, l.product_id) = (w.tenant_id, w.product_id) AND l.awaited > 0
            ) queue
            WHERE ahead < w.free AND may_be_served(w.tenant_id, order_id) ORDER BY seq LIMIT at_most
        ) head
        WHERE w.free > 0
    ), lacking_nothing AS MATERIALIZED (
        SELECT tenant_id, id FROM orders WHERE status = 'paid' AND NOT in_review
        EXCEPT SELECT tenant_id, order_id FROM order_lines WHERE awaited > 0
        EXCEPT SELECT tenant_id, order_id FROM fulfilments WHERE status IN ('queued', 'pending', 'unknown')
    )
    SELECT tenant_id, id FROM (
        SELECT * FROM overdue UNION ALL SELECT * FROM reached_by_stock
        UNION ALL SELECT tenant_id, id, 0 FROM lacking_nothing WHERE may_be_served(tenant_id, id)
    ) due ORDER BY seq
$$);

CALL define_tenant_list('tenants_with_expiring_codes()', $$codes WHERE on_sale AND order_id IS NULL AND expires_on IS NOT NULL$$);
-- Most shops have codes that will expire, so one probe first asks whether any has.
CALL define_finder('across_tenants_codes_due()', 'tenant_id bigint', $$
    SELECT t.id FROM tenants_with_expiring_codes() t, LATERAL (
        SELECT FROM codes c WHERE c.tenant_id = t.id AND c.on_sale AND c.order_id IS NULL
           AND c.expires_on < (now() AT TIME ZONE 'UTC')::date
        ORDER BY c.expires_on LIMIT 1
    ) any_expired
    WHERE (SELECT min(expires_on) FROM codes WHERE on_sale AND order_id IS NULL) < (now() AT TIME ZONE 'UTC')::date
$$);

CALL define_tenant_list('tenants_with_unproven_attempts()', $$attempts WHERE verdict IN ('stale', 'bad_signature')$$);
-- Requests that no secret vouches for are kept for 30 days.
CALL define_finder('across_tenants_attempts_due(per_tenant int)', 'tenant_id bigint, attempt_ids text[]', $$
    SELECT t.id, array_agg(old.id)
    FROM tenants_with_unproven_attempts() t, LATERAL (
        SELECT a.id FROM attempts a
        WHERE a.tenant_id = t.id AND a.verdict IN ('stale', 'bad_signature')
          AND a.received_at < now() - interval '30 days'
        ORDER BY a.received_at LIMIT per_tenant
    ) old
    GROUP BY t.id
$$);

-- A payment's refunds go one at a time, so that whatever its provider reports has one explanation.
CREATE OR REPLACE FUNCTION refund_is_due(r refunds) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT r.due_at <= now() AND NOT EXISTS (
        SELECT FROM refunds earlier WHERE (earlier.tenant_id, earlier.payment_id) = (r.tenant_id, r.payment_id)
           AND earlier.seq < r.seq AND earlier.due_at IS NOT NULL
    ) AND NOT EXISTS (
        SELECT FROM connections c WHERE (c.tenant_id, c.name) = (r.tenant_id, r.connection)
           AND (c.paused OR c.quiet_until > now())
    )
$$;

CALL define_finder('across_tenants_refunds_due()', 'tenant_id bigint, connection text, due bigint', $$
    SELECT r.tenant_id, r.connection, count(*) FROM refunds r JOIN tenants t ON t.id = r.tenant_id
    WHERE r.due_at <= now() AND refund_is_due(r) AND t.suspended_at IS NULL
    GROUP BY r.tenant_id, r.connection
$$);

CREATE OR REPLACE FUNCTION is_abandoned(i imports) RETURNS boolean LANGUAGE sql STABLE
RETURN i.status NOT IN ('reading', 'adding') AND i.changed_at < now() - interval '1 hour';

CALL define_finder('across_tenants_abandoned_imports()', 'tenant_id bigint, import_id text', $$
    SELECT i.tenant_id, i.id FROM imports i WHERE is_abandoned(i)
$$);

-- For each tenant, the import that has waited longest for a worker.
CALL define_finder('across_tenants_next_imports()', 'tenant_id bigint, import_id text', $$
    SELECT DISTINCT ON (i.tenant_id) i.tenant_id, i.id FROM imports i
    WHERE i.status IN ('reading', 'adding') ORDER BY i.tenant_id, i.changed_at
$$);

CALL define_finder('across_tenants_full_drills_due()', 'tenant_id bigint', $$
    SELECT d.tenant_id FROM full_drills d WHERE d.status = 'open'
$$);

CALL define_tenant_list('tenants_with_unsent_sms()', $$messages WHERE send_at IS NOT NULL$$);
-- A route whose next turn is less than a second away counts as due: its sender waits for it.
CALL define_finder('across_tenants_sms_due(at_most int)', 'tenant_id bigint, connection text, due bigint', $$
    SELECT r.tenant_id, r.connection, count(*)
    FROM tenants_with_unsent_sms() busy JOIN tenants t ON t.id = busy.id
    JOIN routes r ON r.tenant_id = t.id, LATERAL (
        SELECT FROM messages m
        WHERE (m.tenant_id, m.connection) = (r.tenant_id, r.connection) AND m.send_at <= now()
        ORDER BY m.secret DESC, m.in_bulk, m.send_at LIMIT at_most
    ) due_rows
    WHERE t.suspended_at IS NULL AND greatest(r.next_send_at, r.quiet_until) <= now() + interval '1 second'
    GROUP BY r.tenant_id, r.connection
$$);

CALL define_tenant_list('tenants_with_polled_sms()', $$messages WHERE query_at IS NOT NULL$$);
CALL define_tenant_list('tenants_with_polled_numbers()', $$numbers WHERE list_at IS NOT NULL$$);
CALL define_finder('across_tenants_polls_due()', 'tenant_id bigint, connection text', $$
    SELECT r.tenant_id, r.connection FROM (
        SELECT id FROM tenants_with_polled_sms()
        UNION SELECT id FROM tenants_with_polled_numbers()
    ) t JOIN routes r ON r.tenant_id = t.id
    WHERE r.quiet_until <= now() AND now() >= least(
        (SELECT min(m.query_at) FROM messages m
         WHERE (m.tenant_id, m.connection) = (r.tenant_id, r.connection) AND r.next_query_at <= now()),
        (SELECT min(n.list_at) FROM numbers n WHERE (n.tenant_id, n.connection) = (r.tenant_id, r.connection))
    )
$$);

CALL define_tenant_list('tenants_with_payment_polls()', $$payment_polls WHERE true$$);
-- A checkout is followed for days, so one probe first asks whether any poll is due.
CALL define_finder('across_tenants_payment_polls_due(at_most int)', 'tenant_id bigint, connection text, due bigint', $$
    SELECT c.tenant_id, c.name, count(*)
    FROM tenants_with_payment_polls() t JOIN connections c ON c.tenant_id = t.id, LATERAL (
        SELECT FROM payment_polls p
        WHERE (p.tenant_id, p.connection) = (c.tenant_id, c.name) AND p.due_at <= now()
        ORDER BY p.due_at LIMIT at_most
    ) due_rows
    WHERE (SELECT min(due_at) FROM payment_polls) <= now() AND NOT c.paused AND c.quiet_until <= now()
    GROUP BY c.tenant_id, c.name
$$);

CALL define_tenant_list('tenants_with_open_sms()', $$messages WHERE close_at IS NOT NULL$$);
CALL define_finder('across_tenants_messages_due(at_most int)', 'tenant_id bigint, message_id text', $$
    SELECT t.id, overdue.id FROM tenants_with_open_sms() t, LATERAL (
        SELECT m.id FROM messages m WHERE m.tenant_id = t.id AND m.close_at <= now()
        ORDER BY m.close_at LIMIT at_most
    ) overdue
$$);
