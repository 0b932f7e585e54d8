CALL define_tenant_list('tenants_with_live_campaigns()', $$bulks WHERE due_at IS NOT NULL$$);
-- The campaigns that are to start, stop or be looked at. See `services/campaigns/campaign_states.py`.
CALL define_finder('across_tenants_campaigns_due()', 'tenant_id bigint, campaign_id text', $$
    SELECT t.id, due.id FROM tenants_with_live_campaigns() t, LATERAL (
        SELECT b.id FROM bulks b WHERE b.tenant_id = t.id AND b.due_at <= now() ORDER BY b.due_at LIMIT 4
    ) due
$$);
