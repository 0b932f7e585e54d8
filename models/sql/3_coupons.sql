-- The locks that keep a coupon within its limits. See `services/catalogue/coupons.py`.

CREATE OR REPLACE FUNCTION coupon_lock(name text) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT hashtextextended(name, current_tenant_id())
$$;

-- Locks as little of a coupon as one new order needs, so that a crowd does not queue for it. Each
-- session places one order at a time. So while more uses are left than there can be sessions, all
-- that are under way fit, and they share the lock. Only the last uses are taken one after another.
CREATE OR REPLACE FUNCTION lock_coupon_for_use(k coupons, mailbox text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        PERFORM pg_advisory_xact_lock_shared(coupon_lock(k.id));
        IF k.max_uses IS NOT NULL THEN
            IF k.max_uses - (SELECT count(*) FROM orders WHERE coupon_id = k.id)
               < current_setting('max_connections')::int THEN
                RAISE SQLSTATE 'PC001';  -- It lets go of the shared lock, or two would deadlock.
            END IF;
        END IF;
    EXCEPTION WHEN SQLSTATE 'PC001' THEN
        PERFORM pg_advisory_xact_lock(coupon_lock(k.id));
    END;
    IF k.once_per_email OR k.new_customers_only THEN
        PERFORM pg_advisory_xact_lock(coupon_lock(k.id || ' ' || mailbox));
    END IF;
END $$;
