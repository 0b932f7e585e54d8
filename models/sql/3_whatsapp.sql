-- WhatsApp's due work. See `3_due_work.sql` for what an `across_tenants_*` function may give out.

-- A person's messages go one after the other, so that they arrive in the order of their lines.
CREATE OR REPLACE FUNCTION is_next_for_its_recipient(m whatsapp_messages) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT NOT EXISTS (
        SELECT FROM whatsapp_messages earlier
        WHERE (earlier.tenant_id, earlier.recipient, earlier.connection) = (m.tenant_id, m.recipient, m.connection)
          AND earlier.seq < m.seq
    )
$$;

CALL define_tenant_list('tenants_with_whatsapp_messages()', $$whatsapp_messages WHERE due_at IS NOT NULL$$);
CALL define_finder('across_tenants_whatsapp_messages_due(at_most int)', 'tenant_id bigint, due bigint', $$
    SELECT t.id, count(*) FROM tenants_with_whatsapp_messages() busy
    JOIN tenants t ON t.id = busy.id, LATERAL (
        SELECT FROM whatsapp_messages m
        WHERE m.tenant_id = t.id AND m.due_at <= now() AND is_next_for_its_recipient(m)
        ORDER BY m.due_at LIMIT at_most
    ) due_rows
    WHERE t.suspended_at IS NULL
    GROUP BY t.id
$$);

CALL define_tenant_list('tenants_with_whatsapp_downloads()', $$whatsapp_downloads WHERE true$$);
CALL define_finder('across_tenants_whatsapp_downloads_due()', 'tenant_id bigint', $$
    SELECT t.id FROM tenants_with_whatsapp_downloads() t, LATERAL (
        SELECT FROM whatsapp_downloads d WHERE d.tenant_id = t.id AND d.due_at <= now() ORDER BY d.due_at LIMIT 1
    ) any_row
$$);
