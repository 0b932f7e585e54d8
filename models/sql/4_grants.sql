-- What the restricted role may do. It cannot delete an event, or change a ledger row, what was
-- delivered, an attempt's evidence, an inbox line, a legal text or the record of who did what.
DO $$
DECLARE
    app text := restricted_role();
    here text := current_schema();
    door regprocedure;
BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA %I TO %I', here, app);
    EXECUTE format('GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA %I TO %I', here, app);
    EXECUTE format('REVOKE INSERT ON installation, alembic_version FROM %I', app);
    EXECUTE format('REVOKE ALL ON secret_keys FROM %I', app);
    EXECUTE format(
        'GRANT UPDATE ON batches, checkouts, codes, connection_settings, connections, coupons, customers,
            destinations, domains, events, holds, incidents, logins, mails, messages, order_lines,
            orders, outbox, payments, products, refusal_counts, repeat_counts, shops, threads,
            tier_prices, tiers, top_ups, users TO %I', app);
    EXECUTE format('GRANT UPDATE (name, owner_email, suspended_at) ON tenants TO %I', app);
    EXECUTE format('GRANT UPDATE (made_by) ON api_keys TO %I', app);
    EXECUTE format('GRANT UPDATE (voided_at, extra) ON deliveries TO %I', app);
    EXECUTE format('GRANT UPDATE (starts_at, ends_at) ON sale_prices TO %I', app);
    EXECUTE format('GRANT UPDATE ON fulfilments TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON product_sources TO %I', app);
    EXECUTE format('GRANT UPDATE ON audits TO %I', app);
    EXECUTE format('GRANT DELETE ON sold_codes, unaudited, unnumbered TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON imports, payment_polls, saved_choices TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON free_pages, invitation_runs, staged_pictures TO %I', app);
    EXECUTE format('GRANT UPDATE ON repeated_events TO %I', app);
    EXECUTE format('GRANT DELETE ON former_owners TO %I', app);
    EXECUTE format('GRANT UPDATE ON opt_outs, refunds, routes TO %I', app);
    EXECUTE format('GRANT UPDATE (status, due_at, open_until) ON bulks TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON saved_lists, sms_templates TO %I', app);
    EXECUTE format('GRANT DELETE ON saved_recipients TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON statements TO %I', app);
    EXECUTE format('GRANT DELETE ON statement_lines TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON auto_replies, numbers, rates, sender_names, tier_rates TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON canned_replies, thread_keys, thread_reads, thread_tags TO %I', app);
    EXECUTE format('GRANT UPDATE (status, ended_at, released_by) ON reviews TO %I', app);
    EXECUTE format('GRANT UPDATE (status, result, started_at) ON full_drills TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON groups, redirects TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON exchange_rates, followed_prices, supplier_accounts, supplier_items TO %I', app);
    EXECUTE format('GRANT UPDATE (missing) ON attachments TO %I', app);
    EXECUTE format('GRANT DELETE ON attachment_chunks TO %I', app);
    EXECUTE format('GRANT UPDATE ON whatsapp_messages TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON whatsapp_downloads TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON mailboxes, received_mails TO %I', app);
    EXECUTE format('GRANT DELETE ON product_totals, sales_totals, stale_totals TO %I', app);
    EXECUTE format('GRANT UPDATE, DELETE ON erasures TO %I', app);
    EXECUTE format('GRANT UPDATE ON gate_counts TO %I', app);
    EXECUTE format('GRANT DELETE ON thread_words, told_troubles TO %I', app);
    EXECUTE format('GRANT UPDATE (rechecked_at) ON attempts TO %I', app);
    EXECUTE format(
        'GRANT DELETE ON api_keys, attempts, domains, holds, images, logins, tickets, tier_prices, tiers,
            users TO %I', app);

    -- These run as the owner, and by default any role on the server could call them.
    FOR door IN
        SELECT oid FROM pg_proc WHERE pronamespace = to_regnamespace(here) AND prosecdef
           AND proowner = to_regrole(quote_ident(current_user))
    LOOP
        EXECUTE format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', door);
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %I', door, app);
    END LOOP;
END $$;
