-- The work of `services/mail_in/`.

CALL define_finder('across_tenants_mailboxes_due()', 'tenant_id bigint, connection text', $$
    SELECT m.tenant_id, m.id FROM mailboxes m
    WHERE m.due_at <= now() AND (SELECT suspended_at IS NULL FROM tenants WHERE id = m.tenant_id)
      AND (SELECT NOT paused FROM connections c WHERE (c.tenant_id, c.name) = (m.tenant_id, m.id))
    ORDER BY m.due_at
$$);
