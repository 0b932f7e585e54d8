-- Keeps the dashboard's totals exact. See `services/finance/sales_totals.py`.
-- A quarter of an hour is added up only when it ended over five minutes ago. So a usual sale, which
-- writes younger rows, leaves no note. Any other change to what the totals are made of does.

CREATE OR REPLACE FUNCTION quarter_of(moment timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE
RETURN date_bin('15 minutes', moment, timestamptz '2000-01-01 00:00Z');

-- The quarters before this may be added up, once all that was written before `moment` has committed.
-- The sixth minute allows for a clock that is set back.
CREATE OR REPLACE FUNCTION closed_by(moment timestamptz) RETURNS timestamptz LANGUAGE sql STABLE
RETURN quarter_of(moment - interval '6 minutes');

CREATE OR REPLACE FUNCTION note_stale_totals() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    here CONSTANT bigint := NEW.tenant_id;
    moments timestamptz[];
    reversed ledger;
BEGIN
    CASE TG_TABLE_NAME
    WHEN 'orders' THEN
        moments := ARRAY[OLD.created_at, NEW.created_at];
    WHEN 'messages' THEN
        moments := ARRAY[OLD.billed_at, NEW.billed_at];
    WHEN 'order_lines', 'deliveries', 'codes', 'fulfilments' THEN
        moments := ARRAY(SELECT created_at FROM orders WHERE (tenant_id, id) = (here, NEW.order_id));
    WHEN 'payments' THEN
        moments := ARRAY(SELECT posted_at FROM ledger WHERE (tenant_id, payment_id, kind) = (here, NEW.id, 'payment'));
    WHEN 'ledger' THEN  -- A row stops standing by its reversal, and stands again by the reversal of that.
        reversed := NEW;
        FOR depth IN 1..2 LOOP
            EXIT WHEN reversed.reverses IS NULL;
            SELECT * INTO reversed FROM ledger WHERE (tenant_id, id) = (here, reversed.reverses);
        END LOOP;
        moments := ARRAY[NEW.posted_at, reversed.posted_at]
                || ARRAY(SELECT billed_at FROM messages WHERE (tenant_id, id) = (here, reversed.message_id));
    END CASE;
    INSERT INTO stale_totals (tenant_id, starts_at)
    SELECT DISTINCT here, quarter_of(moment) FROM unnest(moments) moment WHERE moment IS NOT NULL;
    RETURN NULL;
END $$;

CALL set_trigger('for_totals', 'AFTER UPDATE OF created_at, transaction_id, status, total, paid, returned, provider_code, by_line', '{orders}', $$
    FOR EACH ROW WHEN (least(OLD.created_at, NEW.created_at) < clock_timestamp() - interval '5 minutes'
                       AND coalesce(OLD.transaction_id, NEW.transaction_id) IS NOT NULL)
    EXECUTE FUNCTION note_stale_totals()$$);
CALL set_trigger('for_totals', 'AFTER UPDATE OF billed_at, cost, customer_id', '{messages}', $$
    FOR EACH ROW WHEN (least(OLD.billed_at, NEW.billed_at) < clock_timestamp() - interval '5 minutes'
                       AND (OLD.billed_at, OLD.cost, OLD.customer_id) IS DISTINCT FROM (NEW.billed_at, NEW.cost, NEW.customer_id))
    EXECUTE FUNCTION note_stale_totals()$$);
CALL set_trigger('for_totals', 'AFTER INSERT', '{ledger}', $$
    FOR EACH ROW WHEN (NEW.reverses IS NOT NULL OR NEW.posted_at < clock_timestamp() - interval '5 minutes')
    EXECUTE FUNCTION note_stale_totals()$$);
CALL set_trigger('for_totals', 'AFTER UPDATE OF failed, returned', '{order_lines}', $$
    FOR EACH ROW WHEN ((OLD.failed, OLD.returned) <> (NEW.failed, NEW.returned)) EXECUTE FUNCTION note_stale_totals()$$);
-- A delivery is added only with a change to its order or its purchase, or in the place of a voided one.
CALL set_trigger('for_totals', 'AFTER UPDATE', '{deliveries}', 'FOR EACH ROW EXECUTE FUNCTION note_stale_totals()');
CALL set_trigger('for_totals', 'AFTER UPDATE OF status, filled, cost', '{fulfilments}', $$
    FOR EACH ROW WHEN ('delivered' IN (OLD.status, NEW.status)) EXECUTE FUNCTION note_stale_totals()$$);
CALL set_trigger('for_totals', 'AFTER UPDATE OF cost', '{codes}', $$
    FOR EACH ROW WHEN (NEW.order_id IS NOT NULL AND OLD.cost IS DISTINCT FROM NEW.cost) EXECUTE FUNCTION note_stale_totals()$$);
CALL set_trigger('for_totals', 'AFTER UPDATE OF fee', '{payments}', $$
    FOR EACH ROW WHEN (OLD.customer_id IS NOT NULL AND OLD.fee <> NEW.fee) EXECUTE FUNCTION note_stale_totals()$$);

CALL define_finder('across_tenants_totals_due()', 'tenant_id bigint', $$
    SELECT t.id FROM tenants t, LATERAL (
        SELECT coalesce(max(starts_at) + interval '15 minutes', 'epoch') AS until FROM sales_totals WHERE tenant_id = t.id
    ) added
    WHERE closed_by(now()) > least(
        (SELECT min(starts_at) FROM stale_totals WHERE tenant_id = t.id),
        (SELECT min(created_at) FROM orders WHERE tenant_id = t.id AND created_at >= added.until),
        (SELECT min(posted_at) FROM ledger WHERE tenant_id = t.id AND posted_at >= added.until),
        (SELECT min(billed_at) FROM messages WHERE tenant_id = t.id AND billed_at >= added.until)
    )
$$);
