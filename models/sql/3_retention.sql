-- Expiry. The restricted role cannot delete outbox rows or mail. These functions can, but only what
-- is done with, and only for the tenant in scope. They run as the owner, whom no policy binds, so
-- each statement names the tenant. Each looks at the `most` rows that follow the id `after`, and
-- returns the last id that it looked at, or NULL at the end, and how many it deleted.

CREATE OR REPLACE FUNCTION expire_outbox(after text, most int, sent_before timestamptz)
RETURNS TABLE (last_id text, deleted bigint)
LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT AS $$
    WITH seen AS MATERIALIZED (
        SELECT id, status = 'sent' AND sent_at < sent_before AS is_due FROM outbox
        WHERE tenant_id = current_tenant_id() AND id > after ORDER BY id LIMIT most
    ), gone AS (
        DELETE FROM outbox WHERE tenant_id = current_tenant_id() AND status = 'sent'
           AND id = ANY (ARRAY(SELECT id FROM seen WHERE is_due))
        RETURNING 1
    ) SELECT (SELECT max(id) FROM seen), (SELECT count(*) FROM gone)
$$;

-- A mail's cause is unique, which is what makes it go once. So a mail may expire only if its cause
-- cannot come again: it is its own cause, or that is an event, which is settled once.
CREATE OR REPLACE FUNCTION expire_mails(after text, most int, made_before timestamptz, evidence_before timestamptz)
RETURNS TABLE (last_id text, deleted bigint)
LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT AS $$
    WITH seen AS MATERIALIZED (
        SELECT * FROM mails WHERE tenant_id = current_tenant_id() AND id > after ORDER BY id LIMIT most
    ), due AS (
        SELECT m.id FROM seen m
        WHERE coalesce(m.sent_at, m.created_at)
              < CASE WHEN m.order_id IS NULL AND m.kind <> 'answer' THEN made_before ELSE evidence_before END
          AND (m.cause = m.id
               OR EXISTS (SELECT FROM events e WHERE (e.tenant_id, e.id) = (m.tenant_id, m.cause) AND e.status = 'settled')
               OR EXISTS (SELECT FROM alerts a WHERE (a.tenant_id, a.id) = (m.tenant_id, split_part(m.cause, ':', 1))))
          -- Mail that nobody asked for is in the language of the last one that its reader got.
          AND NOT (m.language IS NOT NULL
                   AND EXISTS (SELECT FROM users u WHERE (u.tenant_id, u.email) = (m.tenant_id, m.recipient))
                   AND NOT EXISTS (SELECT FROM mails later WHERE (later.tenant_id, later.recipient) = (m.tenant_id, m.recipient)
                                      AND later.seq > m.seq AND later.language IS NOT NULL))
    ), gone AS (
        DELETE FROM mails WHERE tenant_id = current_tenant_id() AND status <> 'pending'
           AND id = ANY (ARRAY(SELECT id FROM due))
        RETURNING 1
    ) SELECT (SELECT max(id) FROM seen), (SELECT count(*) FROM gone)
$$;
