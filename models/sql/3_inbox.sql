-- Stamps a thread that is in the agents' queue, or leaves it, whatever changes it. An open tab looks
-- at the newest stamps, and so need not count the queue every second. See `services/support/inbox_state.py`.
CREATE OR REPLACE FUNCTION stamp_thread() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.changed_at := clock_timestamp();
    RETURN NEW;
END $$;
CALL set_trigger('stamp_new', 'BEFORE INSERT', '{threads}', $$
    FOR EACH ROW WHEN (NEW.status = 'open' AND (NEW.channel <> 'sms' OR NEW.customer_id IS NULL))
    EXECUTE FUNCTION stamp_thread()$$);
CALL set_trigger('stamp_changed', 'BEFORE UPDATE', '{threads}', $$
    FOR EACH ROW WHEN ('open' IN (OLD.status, NEW.status)
                       AND (NEW.channel <> 'sms' OR OLD.customer_id IS NULL OR NEW.customer_id IS NULL))
    EXECUTE FUNCTION stamp_thread()$$);
