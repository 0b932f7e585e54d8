-- Row-level security. `paidonce migrate` runs the files of this folder after the migrations, every
-- time, so each statement in them can be repeated.

-- Roles belong to the whole server, so each database has its own.
CREATE OR REPLACE FUNCTION restricted_role() RETURNS text LANGUAGE sql STABLE
RETURN left(current_database(), 59) || '_app';

-- The first statement of every transaction. Nothing outlasts the transaction, so nothing follows a
-- pooled connection to its next user. With no tenant, the tenant tables look empty.
-- At the usual page cost, a list of a tenant far above the average would be sorted whole, for one page.
CREATE OR REPLACE FUNCTION enter_scope(tenant bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('role', restricted_role(), true),
            set_config('paidonce.tenant', coalesce(tenant::text, ''), true),
            set_config('lock_timeout', '5s', true),
            set_config('random_page_cost', '1.1', true);
END $$;

-- What a session's transaction begins with. Each so sees the keys that a rotation has made by then.
CREATE OR REPLACE FUNCTION begin_scope(tenant bigint) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM enter_scope(tenant);
    RETURN (SELECT encode(wrapped_keys, 'hex') FROM tenants WHERE id = tenant);
END $$;

-- Changes with any row that `tenants/shop_cache.py` may keep. `xmin` is the transaction that wrote a row.
CREATE OR REPLACE FUNCTION shop_version() RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    tenant bigint := current_tenant_id();
BEGIN
    RETURN (
        SELECT md5(string_agg(xmin::text, ' ')) FROM (
            SELECT xmin FROM tenants WHERE id = tenant
            UNION ALL SELECT xmin FROM domains WHERE tenant_id = tenant
            UNION ALL SELECT xmin FROM shops
            UNION ALL SELECT xmin FROM connections
            UNION ALL SELECT xmin FROM legal_pages
            UNION ALL SELECT xmin FROM free_pages
        ) written
    );
END $$;

DO $$
DECLARE
    app text := restricted_role();
    unguarded regclass;
BEGIN
    IF to_regrole(quote_ident(app)) IS NULL THEN
        EXECUTE format('CREATE ROLE %I NOLOGIN', app);
        EXECUTE format('GRANT %I TO CURRENT_USER', app);
    END IF;

    FOR unguarded IN
        SELECT t.oid FROM pg_class t JOIN pg_attribute a ON a.attrelid = t.oid
        WHERE t.relkind = 'r' AND t.relnamespace = to_regnamespace(current_schema())
          AND a.attname = 'tenant_id' AND t.relname NOT IN ('api_keys', 'domains') AND NOT t.relrowsecurity
    LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', unguarded);
        EXECUTE format('DROP POLICY IF EXISTS own_rows ON %s', unguarded);
        -- A sale or a list adds thousands of rows, perhaps of a tenant that the statistics know to have
        -- none. Any index would then look as good as the right one. A subquery is planned for the average.
        EXECUTE format('CREATE POLICY own_rows ON %s USING (tenant_id = (SELECT current_tenant_id()))', unguarded);
    END LOOP;
END $$;
