"""Lists payments and bank transfers, and finds them by any number that a page shows."""

from models import query
from services.common import formats, text_search
from services.finance import transfers
from services.ledger import transfer_references

_DOCUMENTED = f"ARRAY({text_search.PAID_FOR_BY_DOCUMENT})"

# An id is hexadecimal, so "g" follows all that begin alike. Only events know the ids of disputes,
# charges and refunds at the provider. No index has those, so they are read when all else fails.
_NAMED = f"""
    WITH indexed AS MATERIALIZED (
        SELECT id FROM payments WHERE transaction_id IN (:text, upper(:text))
        UNION SELECT id FROM payments WHERE transaction_id >= :cut AND transaction_id < :cut || '~'
        UNION SELECT id FROM payments WHERE id >= 'pay_' || :hex AND id < 'pay_' || :hex || 'g'
        UNION SELECT id FROM payments
        WHERE order_id >= 'ord_' || :hex AND order_id < 'ord_' || :hex || 'g'
        UNION SELECT id FROM payments
        WHERE top_up_id >= 'top_' || :hex AND top_up_id < 'top_' || :hex || 'g'
        UNION SELECT id FROM payments WHERE id = ANY ({_DOCUMENTED})
        UNION SELECT id FROM payments WHERE order_id = ANY ({_DOCUMENTED})
        UNION SELECT payment_id FROM transfers WHERE reference = :reference
        UNION SELECT payment_id FROM refunds WHERE id = :text AND payment_id IS NOT NULL
        UNION SELECT payment_id FROM ledger
        WHERE (id = :text OR event_id = :text) AND payment_id IS NOT NULL
    )
    SELECT id FROM indexed
    UNION SELECT (
        SELECT id FROM payments
        WHERE provider_code = e.provider_code AND transaction_id = substr(e.subject, 9)
    ) FROM events e
    WHERE strpos(:text, '@') = 0 AND NOT EXISTS (SELECT FROM indexed)
      AND starts_with(subject, 'payment:') AND (
        :text IN (fact ->> 'dispute_id', fact ->> 'charge_id', fact ->> 'refund_id')
        OR split_part(fact ->> 'dispute_id', ':', 2) = :squeezed
        OR fact ->> 'refund_id' = :reference
    )
"""
_CUSTOMERS = """
    SELECT id FROM customers WHERE strpos(folded(email), :folded) > 0 OR id = :text
        OR transfer_reference = ANY (CAST(:own_references AS text[]))
"""

_LISTED = """
    SELECT p.id, p.provider_code, p.transaction_id, p.status, p.amount, p.refunded, p.order_id,
           p.created_at, c.email,
           EXISTS (SELECT FROM reviews WHERE payment_id = p.id AND status = 'open') AS in_review
    FROM payments p LEFT JOIN customers c ON c.id = p.customer_id
    WHERE p.status IS NOT NULL
"""
NEWEST = f"{_LISTED} ORDER BY p.seq DESC"
SEARCH = f"""
    {_LISTED} AND p.id IN (
        ({_NAMED}) UNION SELECT id FROM payments WHERE customer_id IN ({_CUSTOMERS})
    ) ORDER BY p.seq DESC
"""

_TRANSFERS = """
    SELECT t.reference, t.booked_on AS day, t.customer_id, l.id AS ledger_id, l.event_id, l.amount,
           l.posted_at AS created_at, (SELECT email FROM customers WHERE id = t.customer_id),
           (SELECT true FROM ledger WHERE reverses = l.id LIMIT 1) AS is_corrected
    FROM transfers t, LATERAL (
        SELECT * FROM ledger WHERE payment_id = t.payment_id AND kind = 'payment'
        ORDER BY seq LIMIT 1
    ) l
"""
NEWEST_TRANSFERS = f"{_TRANSFERS} ORDER BY t.seq DESC"
TRANSFER_SEARCH = f"""
    {_TRANSFERS} WHERE strpos(t.reference, :reference) > 0 OR t.customer_id IN ({_CUSTOMERS})
        OR t.payment_id IN ({_NAMED})
    ORDER BY t.seq DESC
"""

_EVENTS = f"""
    WITH named AS MATERIALIZED ({_NAMED})
    SELECT event_id FROM ledger WHERE kind = 'payment' AND payment_id = ANY (ARRAY(TABLE named))
    UNION SELECT event_id FROM ledger
    WHERE kind IN ('refund', 'reversal') AND payment_id = ANY (ARRAY(TABLE named))
    UNION SELECT event_id FROM ledger
    WHERE order_id >= 'ord_' || :hex AND order_id < 'ord_' || :hex || 'g'
    UNION SELECT event_id FROM ledger WHERE order_id = ANY ({_DOCUMENTED})
    UNION SELECT event_id FROM ledger WHERE message_id = :text
    UNION SELECT event_id FROM refunds WHERE id = :text
"""


def search_parameters(text: str) -> dict[str, object]:
    """Read what was typed as each kind of number. A kind that it cannot be is None."""
    is_number = "@" not in text
    try:
        reference = transfers.bank_reference(text) if is_number else None
    except ValueError:
        reference = None
    return {
        "text": text,
        "folded": formats.folded(text),
        "hex": text_search.as_number(text),
        "cut": text.removesuffix("...") if text.endswith("...") and text.strip(".") else None,
        "squeezed": transfer_references.squeezed(text) or None,
        "reference": reference,
        "own_references": list(transfer_references.found_in(text)) if is_number else [],
    }


def events_named(text: str) -> list[str]:
    """Return the events that moved money for the payment, order or SMS with this number."""
    if query.value("SELECT true FROM ledger WHERE id = :text OR event_id = :text", text=text):
        return []  # The filter finds just that row or event by itself.
    return list(query.run(_EVENTS, **search_parameters(text)).scalars())
