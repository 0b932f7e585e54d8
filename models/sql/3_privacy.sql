-- Erasing. The restricted role cannot change evidence, inbox lines or the record of who did what.
-- These functions can, but only to blank them, and only for the tenant in scope. They run as the
-- owner, whom no policy binds, so each statement names the tenant.

CREATE OR REPLACE FUNCTION empty_attempts(ids text[], why text) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT AS $$
    UPDATE attempts SET emptied = why, body = '', headers = '{}', reason = NULL, url = split_part(url, '?', 1)
    WHERE tenant_id = current_tenant_id() AND id = ANY (ids) AND emptied IS NULL
$$;

-- Any event whose request is emptied is marked, or its repeat would store that request anew.
CREATE OR REPLACE FUNCTION erase_attempts(ids text[]) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT AS $$
    UPDATE events SET anonymised = true WHERE tenant_id = current_tenant_id() AND NOT anonymised AND id = ANY (ARRAY(
        SELECT event_id FROM attempt_events WHERE tenant_id = current_tenant_id() AND attempt_id = ANY (ids)));
    SELECT empty_attempts(ids, 'anonymised');
$$;

CALL define_finder('across_tenants_erasures_due()', 'tenant_id bigint, erasure_id text', $$
    SELECT e.tenant_id, e.id FROM erasures e
$$);

-- A stored phrase with nothing of a person left: its wording, amounts and references stay.
CREATE OR REPLACE FUNCTION blanked(phrase jsonb, alias text) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT jsonb_build_object('sentences', jsonb_agg(sentence || jsonb_build_object('values', (
        SELECT coalesce(jsonb_object_agg(name, CASE
            WHEN sentence -> 'money' ? name
              OR name IN ('order', 'slot', 'tier', 'cap', 'case', 'reference') THEN said
            WHEN name IN ('email', 'contact') THEN alias
            ELSE '…' END), '{}')
        FROM jsonb_each_text(sentence -> 'values') v (name, said)
    )) ORDER BY place))
    FROM jsonb_array_elements(phrase -> 'sentences') WITH ORDINALITY s (sentence, place)
$$;

-- Enough of a number to tell its country, and so its corridor.
CREATE OR REPLACE FUNCTION blanked_party(party text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN coalesce(substring(party FROM '^\+[0-9]{3}'), '') || '…';

-- `mention` is a regular expression whose first group is what stands before the address.
CREATE OR REPLACE FUNCTION mentions(said text, mention text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN said COLLATE "default" ~* mention;

CREATE OR REPLACE FUNCTION unmentioned(said text, mention text, alias text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN regexp_replace(said COLLATE "default", mention, '\1' || alias, 'gi');

-- A late refund or an agent's answer may still queue a mail, to an address that does not exist.
CREATE OR REPLACE FUNCTION never_send() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.status := 'kept';
    RETURN NEW;
END $$;
CALL set_trigger('to_nobody', 'BEFORE INSERT', '{mails}',
                 $$FOR EACH ROW WHEN (NEW.recipient LIKE '%@anonymised.invalid') EXECUTE FUNCTION never_send()$$);

-- Blanks the rows that `services/privacy/anonymising.py` has found to be one person's, and then their
-- address wherever else it was written. No amount, status or id changes. Returns their new address.
CREATE OR REPLACE FUNCTION anonymise(
    person text, mention text, wallet_ids text[], order_ids text[], payment_ids text[],
    thread_ids text[], message_ids text[], event_ids text[]
) RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT
SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    here CONSTANT bigint := current_tenant_id();
    alias CONSTANT text := 'anonymous-' || left(md5(gen_random_uuid()::text), 16) || '@anonymised.invalid';
    gone CONSTANT text := 'Removed when the customer was anonymised.';
    gone_phrase CONSTANT jsonb := jsonb_build_object('sentences', jsonb_build_array(
        jsonb_build_object('message', gone, 'values', '{}'::jsonb, 'money', '[]'::jsonb)));
    refund_ids CONSTANT text[] := ARRAY(
        SELECT id FROM refunds WHERE tenant_id = here AND customer_id = ANY (wallet_ids));
    mentioning text[];
BEGIN
    -- Who they are.
    UPDATE customers SET email = alias, company = NULL, address = NULL, tax_id = NULL, tier_id = NULL,
                         name = NULL, phone = NULL, transfer_reference = NULL, warn_below = 0, anonymised_at = now()
    WHERE tenant_id = here AND id = ANY (wallet_ids);
    DELETE FROM tickets WHERE tenant_id = here AND email = person;
    DELETE FROM consents WHERE tenant_id = here AND email = person;
    DELETE FROM api_keys WHERE tenant_id = here AND customer_id = ANY (wallet_ids);
    DELETE FROM sender_names WHERE tenant_id = here AND customer_id = ANY (wallet_ids);
    UPDATE destinations SET sealed_settings = '', last_error = NULL
    WHERE tenant_id = here AND customer_id = ANY (wallet_ids);

    -- What they bought. One more correction ends the links to an order.
    UPDATE orders SET ip = NULL, corrections = corrections + 1 WHERE tenant_id = here AND id = ANY (order_ids);
    UPDATE checkouts SET buyer = NULL, url = NULL, frame_url = NULL, return_url = NULL
    WHERE tenant_id = here AND order_id = ANY (order_ids);
    UPDATE contracts SET facts = facts || (
        SELECT coalesce(jsonb_object_agg(name, '…'::text), '{}') FROM jsonb_object_keys(facts) name
        WHERE starts_with(name, 'buyer_')
    ) WHERE tenant_id = here AND order_id = ANY (order_ids);
    UPDATE order_lines SET fields = '{}' WHERE tenant_id = here AND order_id = ANY (order_ids) AND fields <> '{}';
    WITH theirs AS (
        UPDATE fulfilments SET detail = NULL WHERE tenant_id = here AND order_id = ANY (order_ids) RETURNING id
    ) UPDATE fulfilment_calls SET detail = NULL WHERE tenant_id = here AND fulfilment_id IN (SELECT id FROM theirs);
    UPDATE showings SET ip = NULL, browser = '' WHERE tenant_id = here AND order_id = ANY (order_ids);
    UPDATE top_ups SET ip = NULL, url = NULL, frame_url = NULL
    WHERE tenant_id = here AND customer_id = ANY (wallet_ids);
    UPDATE refunds SET reason = gone, detail = CASE WHEN detail IS NOT NULL THEN gone_phrase END
    WHERE tenant_id = here AND id = ANY (refund_ids);
    UPDATE statements SET file = ''
    WHERE tenant_id = here AND length(file) > 0 AND (
        id IN (SELECT statement_id FROM statement_lines WHERE tenant_id = here
                  AND (payment_id = ANY (payment_ids) OR order_id = ANY (order_ids)))
        OR mentions(layout::text, mention) OR mentions(encode(file, 'escape'), mention));

    -- What they wrote, and what was written to them or about them.
    UPDATE messages SET text = '', detail = NULL, sealed_callback = NULL,
                        sender = blanked_party(sender), recipient = blanked_party(recipient)
    WHERE tenant_id = here AND id = ANY (message_ids);
    UPDATE bulks SET text = '', sender = blanked_party(sender), skipped = '[]'
    WHERE tenant_id = here AND customer_id = ANY (wallet_ids);
    DELETE FROM saved_recipients WHERE tenant_id = here
       AND list_id IN (SELECT id FROM saved_lists WHERE tenant_id = here AND customer_id = ANY (wallet_ids));
    DELETE FROM saved_lists WHERE tenant_id = here AND customer_id = ANY (wallet_ids);
    DELETE FROM sms_templates WHERE tenant_id = here AND customer_id = ANY (wallet_ids);
    UPDATE threads SET contact = CASE channel WHEN 'mail' THEN alias ELSE 'anonymous-' || substr(id, 5) END,
                       subject = NULL,
                       number = CASE WHEN customer_id IS NULL THEN number WHEN number > '' THEN blanked_party(number) END,
                       status = 'resolved', asked = false, unread = 0, waiting_since = NULL, snoozed_until = NULL
    WHERE tenant_id = here AND id = ANY (thread_ids);
    DELETE FROM thread_keys WHERE tenant_id = here AND thread_id = ANY (thread_ids);
    UPDATE lines SET text = gone, phrase = gone_phrase, sender = NULL
    WHERE tenant_id = here AND thread_id = ANY (thread_ids);
    UPDATE lines SET text = gone, phrase = gone_phrase, sender = NULL WHERE tenant_id = here AND sender = person;
    DELETE FROM received_mails WHERE tenant_id = here AND event_id = ANY (event_ids);
    UPDATE notes SET text = gone WHERE tenant_id = here AND thread_id = ANY (thread_ids);
    DELETE FROM thread_tags WHERE tenant_id = here AND thread_id = ANY (thread_ids);
    DELETE FROM thread_words WHERE tenant_id = here
       AND thread_seq IN (SELECT seq FROM threads WHERE tenant_id = here AND id = ANY (thread_ids));
    DELETE FROM mails WHERE tenant_id = here AND recipient = person AND order_id IS NULL;
    UPDATE mails SET recipient = alias, sealed_link = NULL, last_error = NULL,
                     status = CASE status WHEN 'sent' THEN status ELSE 'kept' END
    WHERE tenant_id = here AND (recipient = person OR order_id = ANY (order_ids));

    -- What their events left. A fact keeps all that a later refund or chargeback is computed from.
    UPDATE events SET anonymised = true, note = CASE WHEN note IS NOT NULL THEN gone END,
        subject = CASE WHEN starts_with(subject, 'contact:') THEN 'contact:' || alias ELSE subject END,
        fact = (fact - 'detail' - 'conversation') || CASE
            WHEN fact ? 'email' THEN jsonb_build_object('email', alias)
            WHEN fact ? 'text' THEN '{"sender": "", "recipient": "", "text": ""}'
            ELSE '{}' END
    WHERE tenant_id = here AND id = ANY (event_ids);
    -- After the events, whose locks have waited for any file that was being stored.
    DELETE FROM attachment_chunks WHERE tenant_id = here
       AND attachment_id IN (SELECT id FROM attachments WHERE tenant_id = here AND event_id = ANY (event_ids));
    DELETE FROM attachments WHERE tenant_id = here AND event_id = ANY (event_ids);
    -- Before the timeline, to which a worker may be moving these rows.
    UPDATE outbox SET payload = (payload - 'phrase') || jsonb_build_object('data', (
        SELECT jsonb_object_agg(name, CASE
            WHEN name = 'contact' THEN to_jsonb(alias)
            WHEN name = 'buyer' THEN jsonb_build_object('email', alias, 'company', NULL, 'address', NULL, 'tax_id', NULL)
            WHEN name IN ('summary', 'text', 'from', 'to') THEN to_jsonb(gone)
            ELSE said END)
        FROM jsonb_each(payload -> 'data') v (name, said)
    )), last_error = CASE WHEN last_error IS NOT NULL THEN gone END
    WHERE tenant_id = here AND event_id = ANY (event_ids);
    UPDATE crm_entries SET contact = alias, summary = gone, phrase = gone_phrase
    WHERE tenant_id = here AND (event_id = ANY (event_ids) OR contact = person);
    UPDATE incidents SET detail = gone
    WHERE tenant_id = here AND (event_id = ANY (event_ids) OR order_id = ANY (order_ids));
    UPDATE activity SET phrase = blanked(phrase, alias)
    WHERE tenant_id = here AND subject = ANY (wallet_ids || order_ids || payment_ids || thread_ids || refund_ids);

    -- Their address in rows that are not theirs. Their own former details went by a trigger, above.
    UPDATE contracts SET facts = unmentioned(facts::text, mention, alias)::jsonb
    WHERE tenant_id = here AND mentions(facts::text, mention);
    UPDATE former_buyers SET email = alias WHERE tenant_id = here AND email = person;
    WITH changed AS (
        UPDATE events SET anonymised = true, note = unmentioned(note, mention, alias),
                          subject = CASE subject WHEN 'contact:' || person THEN 'contact:' || alias ELSE subject END,
                          fact = unmentioned(fact::text, mention, alias)::jsonb
        WHERE tenant_id = here AND mentions(concat_ws(' ', note, subject, fact), mention) RETURNING id
    ) SELECT array_agg(id) INTO mentioning FROM changed;
    UPDATE outbox SET payload = unmentioned(payload::text, mention, alias)::jsonb,
                      last_error = unmentioned(last_error, mention, alias)
    WHERE tenant_id = here AND mentions(concat_ws(' ', payload, last_error), mention);
    UPDATE crm_entries SET summary = unmentioned(summary, mention, alias),
                           phrase = unmentioned(phrase::text, mention, alias)::jsonb
    WHERE tenant_id = here AND mentions(summary, mention);
    UPDATE lines SET text = unmentioned(text, mention, alias), phrase = unmentioned(phrase::text, mention, alias)::jsonb
    WHERE tenant_id = here AND mentions(text, mention);
    UPDATE attachments SET name = unmentioned(name, mention, alias) WHERE tenant_id = here AND mentions(name, mention);
    UPDATE threads SET subject = unmentioned(subject, mention, alias) WHERE tenant_id = here AND mentions(subject, mention);
    UPDATE notes SET text = unmentioned(text, mention, alias) WHERE tenant_id = here AND mentions(text, mention);
    UPDATE messages SET text = unmentioned(text, mention, alias) WHERE tenant_id = here AND mentions(text, mention);
    UPDATE bulks SET text = unmentioned(text, mention, alias), skipped = unmentioned(skipped::text, mention, alias)::jsonb
    WHERE tenant_id = here AND mentions(concat_ws(' ', text, skipped), mention);
    UPDATE sms_templates SET text = unmentioned(text, mention, alias) WHERE tenant_id = here AND mentions(text, mention);
    UPDATE saved_recipients SET number = unmentioned(number, mention, alias), fields = unmentioned(fields::text, mention, alias)::jsonb
    WHERE tenant_id = here AND mentions(concat_ws(' ', number, fields), mention);
    UPDATE refunds SET reason = unmentioned(reason, mention, alias) WHERE tenant_id = here AND mentions(reason, mention);
    UPDATE incidents SET detail = unmentioned(detail, mention, alias) WHERE tenant_id = here AND mentions(detail, mention);
    UPDATE destinations SET last_error = unmentioned(last_error, mention, alias)
    WHERE tenant_id = here AND mentions(last_error, mention);
    UPDATE statement_lines SET reference = unmentioned(reference, mention, alias), detail = unmentioned(detail, mention, alias)
    WHERE tenant_id = here AND mentions(concat_ws(' ', reference, detail), mention);
    -- Who was on the staff stays on record.
    UPDATE activity SET phrase = unmentioned(phrase::text, mention, alias)::jsonb
    WHERE tenant_id = here AND NOT starts_with(action, 'staff.') AND mentions(phrase::text, mention);

    -- Other requests that hold the address are found by `services/privacy/erasures.py`.
    PERFORM erase_attempts(ARRAY(
        SELECT attempt_id FROM attempt_events WHERE tenant_id = here AND event_id = ANY (event_ids || mentioning)));
    RETURN alias;
END $$;
