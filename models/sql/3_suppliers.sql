-- The work of `services/suppliers/`.

CALL define_finder('across_tenants_syncs_due()', 'tenant_id bigint, connection text', $$
    SELECT a.tenant_id, a.connection FROM supplier_accounts a
    WHERE a.due_at <= now() AND (SELECT suspended_at IS NULL FROM tenants WHERE id = a.tenant_id)
    ORDER BY a.due_at
$$);

CALL define_finder('across_tenants_rate_feeds_due()', 'tenant_id bigint, feed text', $$
    SELECT DISTINCT r.tenant_id, r.feed FROM exchange_rates r
    WHERE r.feed IS NOT NULL AND r.due_at <= now() AND (SELECT suspended_at IS NULL FROM tenants WHERE id = r.tenant_id)
$$);
