-- What some events and orders touch, as the sets that `among` names in audit_checks.sql.
-- A set is closed
-- over what its checks compare, such as all events of one subject, so no check sees half a group.
-- Each step goes by an array, which makes it an index scan whatever the statistics say.
WITH posted AS (
    SELECT * FROM ledger WHERE event_id = ANY (CAST(:events AS text[]))
), touched_orders AS (
    SELECT order_id AS id FROM posted WHERE order_id IS NOT NULL
    UNION SELECT unnest(CAST(:orders AS text[]))
), delivered AS (
    SELECT * FROM deliveries WHERE order_id = ANY (ARRAY(SELECT id FROM touched_orders))
)
SELECT
    CAST(:events AS text[]) || ARRAY(
        SELECT id FROM events WHERE subject = ANY (ARRAY(
            SELECT subject FROM events
            WHERE id = ANY (ARRAY(SELECT event_id FROM posted WHERE kind IN ('purchase', 'sms_in')))
        ))
    ) AS events,
    ARRAY(SELECT id FROM touched_orders) AS orders,
    ARRAY(
        SELECT id FROM payments WHERE transaction_id = ANY (ARRAY(
            SELECT transaction_id FROM payments WHERE id = ANY (ARRAY(SELECT payment_id FROM posted))
        ))
    ) AS payments,
    ARRAY(SELECT DISTINCT message_id FROM posted WHERE message_id IS NOT NULL) AS messages,
    ARRAY(SELECT DISTINCT reverses FROM posted WHERE reverses IS NOT NULL) AS reversed,
    ARRAY(SELECT DISTINCT transaction_id FROM delivered) AS transactions,
    ARRAY(SELECT DISTINCT code_id FROM delivered) AS codes,
    ARRAY(
        SELECT id FROM (SELECT DISTINCT customer_id AS id FROM posted) wallet
        WHERE :every_wallet OR NOT EXISTS (
            SELECT FROM ledger WHERE customer_id = wallet.id ORDER BY seq OFFSET :short_history
        )
    ) AS wallets
