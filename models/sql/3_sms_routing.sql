-- A secret text is kept only while a call is owed for it, whatever ends that.
CREATE OR REPLACE FUNCTION forget_secret_text() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.sealed_text := NULL;
    RETURN NEW;
END $$;
CALL set_trigger('forget_secret_text', 'BEFORE UPDATE', '{messages}',
                 'FOR EACH ROW WHEN (NEW.sealed_text IS NOT NULL AND NEW.send_at IS NULL) EXECUTE FUNCTION forget_secret_text()');

CALL define_tenant_list('tenants_with_expiring_sms()', $$messages WHERE valid_until IS NOT NULL AND send_at IS NOT NULL$$);
-- Messages that no provider has, and whose time is over.
CALL define_finder('across_tenants_stale_sms(at_most int)', 'tenant_id bigint, message_id text', $$
    SELECT t.id, stale.id FROM tenants_with_expiring_sms() t, LATERAL (
        SELECT m.id FROM messages m
        WHERE m.tenant_id = t.id AND m.valid_until <= now() AND m.send_at IS NOT NULL AND m.called_at IS NULL
        ORDER BY m.valid_until LIMIT at_most
    ) stale
$$);

-- The route by which a message may leave instead of the one that it waits for. That is its sender's
-- second route, or else its corridor's. For a message that has been diverted, it is the first again.
CREATE OR REPLACE FUNCTION other_route(m messages) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT nullif(coalesce(
        m.first_route,
        (SELECT second_route FROM numbers n WHERE (n.tenant_id, n.number) = (m.tenant_id, m.sender)),
        (SELECT second_route FROM sender_names s
         WHERE (s.tenant_id, s.customer_id, s.name) = (m.tenant_id, m.customer_id, m.sender)),
        (SELECT second_route FROM rates r WHERE (r.tenant_id, r.direction) = (m.tenant_id, 'out')
            AND r.prefix = ANY (ARRAY(SELECT left(m.recipient, generate_series(1, length(m.recipient)))))
         ORDER BY r.prefix DESC LIMIT 1)
    ), m.connection)
$$;

-- A short `Retry-After` is part of a route's pace, and no reason to pay another provider.
CREATE OR REPLACE FUNCTION is_held_up(r routes) RETURNS boolean LANGUAGE sql STABLE
RETURN (r.strikes > 0 AND r.next_send_at > now()) OR r.quiet_until > now() + interval '10 seconds';

-- Failing routes at which messages wait, in shops that have named a second route.
CALL define_finder('across_tenants_diversions_due()', 'tenant_id bigint, connection text', $$
    SELECT r.tenant_id, r.connection
    FROM tenants_with_unsent_sms() t JOIN routes r ON r.tenant_id = t.id
    WHERE CASE WHEN (r.strikes > 0 OR is_held_up(r)) AND r.divert_at <= now() THEN EXISTS (
        SELECT FROM messages m WHERE (m.tenant_id, m.connection) = (r.tenant_id, r.connection) AND m.send_at <= now()
    ) AND EXISTS (
        SELECT FROM numbers WHERE tenant_id = r.tenant_id AND second_route IS NOT NULL
        UNION ALL SELECT FROM sender_names WHERE tenant_id = r.tenant_id AND second_route IS NOT NULL
        UNION ALL SELECT FROM rates WHERE tenant_id = r.tenant_id AND second_route IS NOT NULL
    ) END
$$);
