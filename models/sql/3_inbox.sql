-- Stamps a thread that is in the agents' queue, or leaves it, whatever changes it. An open tab looks
-- at the newest stamps, and so need not list and count the queue every second.
-- See `services/support/inbox_state.py`.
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

-- The list shows a thread's tags. Whoever changes them has locked the thread.
CREATE OR REPLACE FUNCTION stamp_tagged_thread() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE threads SET changed_at = clock_timestamp()
    WHERE tenant_id = coalesce(NEW.tenant_id, OLD.tenant_id) AND id = coalesce(NEW.thread_id, OLD.thread_id) AND status = 'open';
    RETURN NULL;
END $$;
CALL set_trigger('stamp_thread', 'AFTER INSERT OR DELETE', '{thread_tags}', 'FOR EACH ROW EXECUTE FUNCTION stamp_tagged_thread()');
