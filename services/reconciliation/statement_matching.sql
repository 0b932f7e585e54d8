-- A statement against the ledger and the delivery book. The file's rows are in `listed`. Each step
-- is run by name from statement_matching.py; its tables last until the transaction ends.

-- step: purchases
CREATE TEMP TABLE purchases ON COMMIT DROP AS
SELECT o.id, true AS is_order, c.reference, c.connection, o.status, o.paid < o.total AS is_uncovered,
       o.in_review
FROM orders o LEFT JOIN checkouts c ON c.order_id = o.id WHERE o.provider_code = :code
UNION ALL
SELECT id, false, reference, connection, NULL, false, false FROM top_ups WHERE provider_code = :code;

-- step: moves
-- The ledger's rows with this provider, at the provider's own time where it gave one.
CREATE TEMP TABLE moves ON COMMIT DROP AS
SELECT l.payment_id, l.seq, l.kind = 'payment' AS is_credit,
       CASE l.kind WHEN 'refund' THEN -l.amount ELSE l.amount END AS amount,
       least(l.posted_at, CASE WHEN e.fact ->> 'happened_at' ~ '(Z|[+-](0.|1[0-4])...)$'
                               THEN CAST(e.fact ->> 'happened_at' AS timestamptz) END) AS moment,
       e.fact ->> 'amount' AS told, e.connection
FROM ledger l JOIN events e ON e.id = l.event_id JOIN payments p ON p.id = l.payment_id
WHERE p.provider_code = :code AND CASE l.kind
    WHEN 'payment' THEN NOT EXISTS (SELECT FROM ledger WHERE reverses = l.id)
    WHEN 'reversal' THEN l.from_account = 'provider'  -- Of a refund, and not of an extra credit.
    ELSE l.kind = 'refund' END;

-- step: credits
CREATE TEMP TABLE credits ON COMMIT DROP AS
SELECT m.payment_id, m.seq, m.amount, m.moment, CAST(m.told AS numeric) AS with_surcharge,
       p.transaction_id, p.refunded, u.id AS purchase_id,
       coalesce(u.connection, m.connection, :connection) = :connection AS is_this_connections
FROM moves m JOIN payments p ON p.id = m.payment_id
LEFT JOIN purchases u ON u.id = coalesce(p.order_id, p.top_up_id)
WHERE m.is_credit;

-- step: by_other_ids
-- A row may name a payment's charge, refund or dispute, whose ids only the events tell.
UPDATE listed SET transaction_id = other.transaction_id
FROM (
    SELECT name, min(substr(e.subject, length('payment:') + 1)) AS transaction_id, is_back
    FROM events e, LATERAL (VALUES
        (e.fact ->> 'charge_id', false), (e.fact ->> 'refund_id', true), (e.fact ->> 'dispute_id', true)
    ) ids (name, is_back)
    WHERE e.provider_code = :code AND name IS NOT NULL
    GROUP BY name, is_back HAVING min(e.subject) = max(e.subject)
) other
WHERE listed.transaction_id = other.name AND (listed.kind = 'refund' OR NOT other.is_back)
  AND NOT EXISTS (SELECT FROM credits WHERE transaction_id = other.name);

-- step: named
-- Either id of a row may be a transaction's, ours, or a checkout's. Where the first column is seen
-- to hold transaction ids, a payment with an unknown one is not its order's other payment.
CREATE TEMP TABLE named ON COMMIT DROP AS
WITH checkout AS (SELECT reference, min(id) AS id FROM purchases GROUP BY reference)
SELECT r.*, coalesce(a.payment_id, b.payment_id) AS payment_id,
       coalesce(a.purchase_id, b.purchase_id, u.id, c.id, d.id) AS purchase_id,
       r.kind = 'refund' OR r.transaction_id IS NULL OR c.id IS NOT NULL
       OR coalesce(strpos(r.transaction_id, u.id) > 0, false)
       OR NOT EXISTS (SELECT FROM listed JOIN credits USING (transaction_id)) AS goes_by_purchase
FROM listed r
LEFT JOIN credits a ON a.transaction_id = r.transaction_id
LEFT JOIN credits b ON b.transaction_id = r.reference
LEFT JOIN purchases u ON u.id = r.our_id
LEFT JOIN checkout c ON c.reference = r.transaction_id
LEFT JOIN checkout d ON d.reference = r.reference;

-- step: looks_like_minor_units
SELECT count(*) FILTER (WHERE abs(r.amount) = c.amount * :scale) * 2 > count(*)
       AND NOT EXISTS (SELECT FROM named WHERE kind = 'payment' AND amount <> trunc(amount))
FROM named r JOIN credits c
  ON coalesce(c.purchase_id, c.payment_id) = coalesce(r.purchase_id, r.payment_id)
WHERE r.kind = 'payment' AND r.currency IS NULL;

-- step: to_main_units
UPDATE named SET amount = amount / :scale, refunded = refunded / :scale;

-- step: pair_in_turn
-- An order may have several payments. Its rows take one each: first by amount, then any.
WITH free AS (
    SELECT payment_id, purchase_id, alike,
           row_number() OVER (PARTITION BY purchase_id, alike ORDER BY seq) AS turn
    FROM (SELECT *, CASE WHEN :by_amount THEN amount ELSE 0 END AS alike FROM credits) c
    WHERE purchase_id IS NOT NULL
      AND NOT EXISTS (SELECT FROM named WHERE payment_id = c.payment_id AND kind = 'payment')
), waiting AS (
    SELECT number, purchase_id, alike,
           row_number() OVER (PARTITION BY purchase_id, alike ORDER BY number) AS turn
    FROM (SELECT *, CASE WHEN :by_amount THEN amount ELSE 0 END AS alike FROM named) r
    WHERE kind = 'payment' AND payment_id IS NULL AND purchase_id IS NOT NULL AND goes_by_purchase
)
UPDATE named SET payment_id = free.payment_id
FROM waiting JOIN free USING (purchase_id, alike, turn) WHERE named.number = waiting.number;

-- step: pair_the_rest
UPDATE named SET payment_id = c.payment_id
FROM (
    SELECT DISTINCT ON (purchase_id) purchase_id, payment_id FROM credits
    ORDER BY purchase_id, refunded DESC, seq
) c
WHERE named.purchase_id = c.purchase_id AND named.payment_id IS NULL AND goes_by_purchase
  AND kind IN ('payment', 'refund');

-- step: stated
-- One line for each payment, and one for what went back of it: its refund rows, or else the running
-- total in its own row.
CREATE TEMP TABLE stated ON COMMIT DROP AS
SELECT side, payment_id, currency, min(purchase_id) AS purchase_id, min(number) AS first_row,
       count(*) FILTER (WHERE NOT is_total) AS rows, bool_and(is_total) AS is_total,
       coalesce(sum(part) FILTER (WHERE NOT is_total), min(part)) AS amount,
       min(coalesce(transaction_id, reference)) AS reference, min(happened_at) AS happened_at,
       min(detail) AS detail, bool_or(in_instalments) AS in_instalments
FROM (
    SELECT *, kind AS side, amount AS part, false AS is_total FROM named
    WHERE kind IN ('payment', 'refund')
    UNION ALL
    SELECT *, 'refund', -refunded, true FROM named WHERE refunded > 0
    UNION ALL
    SELECT *, 'refund', 0, true FROM named
    WHERE refunded = 0 AND payment_id IN (SELECT payment_id FROM moves WHERE NOT is_credit)
) parts
GROUP BY side, payment_id, currency,
         CASE WHEN payment_id IS NULL THEN coalesce(transaction_id, reference) END;

-- step: backs
CREATE TEMP TABLE backs ON COMMIT DROP AS
SELECT payment_id, seq, amount, moment,
       sum(amount) OVER (whole ORDER BY seq) AS so_far, seq = min(seq) OVER whole AS is_first,
       sum(amount) OVER whole AS in_all,
       sum(amount) FILTER (WHERE moment < :ends) OVER whole AS by_the_end,
       max(seq) FILTER (WHERE moment < :ends) OVER whole AS last_by_the_end,
       sum(amount) FILTER (WHERE moment >= :starts AND moment < :ends) OVER whole AS inside,
       min(seq) FILTER (WHERE moment >= :starts AND moment < :ends) OVER whole AS first_inside,
       min(moment) FILTER (WHERE moment >= :starts) OVER whole AS first_since,
       sum(amount) FILTER (WHERE moment >= :starts) OVER whole AS since
FROM moves WHERE NOT is_credit WINDOW whole AS (PARTITION BY payment_id);

-- step: compared
-- The two sides date a refund differently, and a repair is posted later still. So the statement's
-- figure fits any unbroken run of the payment's refunds and reversals that has all of the period's.
CREATE TEMP TABLE compared ON COMMIT DROP AS
WITH fitting AS (
    SELECT DISTINCT s.payment_id
    FROM stated s JOIN backs a USING (payment_id) JOIN backs z USING (payment_id)
    WHERE s.side = 'refund' AND s.currency IS NULL
      AND z.seq >= greatest(a.seq, a.last_by_the_end) AND z.so_far - a.so_far + a.amount = s.amount
      AND CASE WHEN s.is_total THEN a.is_first
               ELSE a.seq <= coalesce(a.first_inside, a.seq)
                    AND a.moment >= least(:starts, s.happened_at) - interval '1 day' END
), sides AS (
    SELECT s.*, c.transaction_id, c.amount AS credited, c.with_surcharge, CASE
        WHEN row_number() OVER (PARTITION BY s.side, s.payment_id ORDER BY s.currency NULLS FIRST) > 1
            THEN NULL
        WHEN s.side = 'payment' THEN c.amount
        WHEN f.payment_id IS NOT NULL THEN s.amount
        WHEN s.is_total THEN nullif(CASE s.amount WHEN 0 THEN b.by_the_end ELSE b.in_all END, 0)
        ELSE nullif(coalesce(b.inside, b.since), 0) END AS posted
    FROM stated s LEFT JOIN credits c USING (payment_id) LEFT JOIN fitting f USING (payment_id)
    LEFT JOIN backs b ON b.payment_id = s.payment_id AND b.is_first
), judged AS (
    SELECT *, currency IS NULL AND abs(posted) = credited AND amount / nullif(posted, 0) > 1
              AND (abs(amount) = with_surcharge OR (in_instalments AND rows <= 1)) AS has_surcharge
    FROM sides WHERE NOT (is_total AND amount = 0 AND coalesce(posted, 0) = 0)
)
SELECT CASE WHEN has_surcharge OR (currency IS NULL AND amount = coalesce(posted, 0)) THEN 'matched'
            WHEN posted IS NULL THEN 'missing_here'
            WHEN is_total AND amount = 0 THEN 'missing_there'
            ELSE 'differs' END AS verdict,
       side, first_row, rows, coalesce(transaction_id, reference) AS reference, happened_at,
       amount AS stated, currency, posted, payment_id, purchase_id,
       CASE WHEN has_surcharge THEN 'surcharge' END AS remark, detail
FROM judged;

-- step: add_missing_there
-- A statement that gives running totals says nothing of the refunds of payments that it leaves out.
WITH mentioned AS (
    SELECT DISTINCT ON (payment_id) payment_id, number, kind, detail FROM named
    WHERE kind IN ('failed', 'unreadable') AND payment_id IS NOT NULL ORDER BY payment_id, number
), expected AS (
    SELECT 'payment' AS side, payment_id, amount, moment
    FROM credits LEFT JOIN mentioned m USING (payment_id)
    WHERE m.kind = 'unreadable'
       OR (moment < :ends AND (m.kind = 'failed' OR (is_this_connections AND moment >= :starts)))
    UNION ALL
    SELECT 'refund', payment_id, b.inside, b.first_since
    FROM backs b JOIN credits c USING (payment_id)
    WHERE b.is_first AND b.inside <> 0 AND c.is_this_connections AND (
        EXISTS (SELECT FROM named WHERE kind = 'refund')
        OR NOT EXISTS (SELECT FROM named WHERE refunded IS NOT NULL)
    )
)
INSERT INTO compared
SELECT 'missing_there', x.side, m.number, 0, c.transaction_id, x.moment, NULL, NULL, x.amount,
       x.payment_id, c.purchase_id,
       CASE WHEN m.kind IS NOT NULL THEN 'listed_as_' || m.kind
            WHEN x.moment NOT BETWEEN :sure_from AND :sure_until THEN 'edge' END,
       m.detail
FROM expected x JOIN credits c USING (payment_id)
LEFT JOIN stated paid ON paid.payment_id = x.payment_id AND paid.side = 'payment' AND x.side = 'refund'
                     AND paid.currency IS NULL
LEFT JOIN mentioned m ON m.payment_id = x.payment_id AND paid.payment_id IS NULL
WHERE NOT EXISTS (SELECT FROM stated s WHERE s.payment_id = x.payment_id AND s.side = x.side)
  -- Both sides agree on a payment that was voided.
  AND NOT (m.kind IS NOT DISTINCT FROM 'failed' AND c.refunded = c.amount);

-- step: add_other_rows
INSERT INTO compared
SELECT CASE kind WHEN 'unreadable' THEN kind ELSE 'left_out' END, NULL, number, 1,
       coalesce(transaction_id, reference), happened_at, amount, currency, NULL, NULL, NULL, kind, detail
FROM named WHERE kind NOT IN ('payment', 'refund');

-- step: store
INSERT INTO statement_lines (
    statement_id, verdict, position, side, first_row, rows, reference, happened_at, stated, currency,
    posted, payment_id, order_id, top_up_id, codes_ordered, codes_delivered, remark, detail, alarm
)
SELECT :statement_id, verdict, row_number() OVER (ORDER BY alarm IS NULL, first_row, happened_at, side),
       side, first_row, rows, reference, happened_at, stated, currency, posted, payment_id,
       CASE WHEN is_order THEN purchase_id END, CASE WHEN NOT is_order THEN purchase_id END,
       ordered, delivered, coalesce(remark, CASE WHEN in_review THEN 'in_review' END), detail, alarm
FROM (
    SELECT c.*, u.is_order, u.in_review AND c.side = 'payment' AND c.verdict = 'matched' AS in_review,
        o.ordered, CASE WHEN u.is_order THEN coalesce(d.delivered, 0) END AS delivered,
        CASE
        WHEN c.side = 'payment' AND c.verdict = 'missing_there' AND d.delivered > 0
             AND c.remark IS DISTINCT FROM 'edge' AND c.remark IS DISTINCT FROM 'listed_as_unreadable'
            THEN 'codes_unpaid'
        WHEN c.side = 'payment' AND coalesce(d.delivered, 0) < o.ordered AND (
                (u.status = 'paid' AND NOT u.in_review)
                OR (c.verdict = 'missing_here' AND c.stated + coalesce(back.stated, 0) > 0)
            ) THEN 'codes_owed'
        WHEN d.delivered > 0 AND CASE c.side
                WHEN 'refund' THEN u.is_uncovered
                                   OR (c.payment_id IS NOT NULL AND c.stated < coalesce(c.posted, 0))
                ELSE u.is_uncovered AND back.purchase_id IS NULL END
            THEN 'money_back'
        END AS alarm
    FROM compared c LEFT JOIN purchases u ON u.id = c.purchase_id
    LEFT JOIN (SELECT order_id, sum(quantity) AS ordered FROM order_lines GROUP BY order_id) o
      ON o.order_id = c.purchase_id
    LEFT JOIN (
        SELECT order_id, count(*) AS delivered FROM deliveries WHERE voided_at IS NULL GROUP BY order_id
    ) d ON d.order_id = c.purchase_id
    LEFT JOIN (
        SELECT purchase_id, sum(stated) AS stated FROM compared WHERE side = 'refund' GROUP BY purchase_id
    ) back ON back.purchase_id = c.purchase_id
) lines;
