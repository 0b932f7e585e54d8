-- A tenant has a row only while it invites its moved customers.
CALL define_finder('across_tenants_invitations_due()', 'tenant_id bigint', $$
    SELECT r.tenant_id FROM invitation_runs r
    WHERE r.due_at <= now() AND (SELECT suspended_at FROM tenants WHERE id = r.tenant_id) IS NULL
$$);

-- Only the owner may renew statistics. They count the rows that this transaction has added.
-- It never waits, since another tenant's long transaction may have just done the same.
CREATE OR REPLACE FUNCTION analyse_key(parent regclass) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    EXECUTE format('ANALYZE (SKIP_LOCKED) %s (tenant_id, id)', parent);
END $$;
