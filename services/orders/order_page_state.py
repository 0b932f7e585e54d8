"""Reads in one statement whether an order's page has changed, and which of its rare parts exist.

A waiting buyer's page asks every second, and most orders have no refund and no conversation.
"""

from dataclasses import dataclass

from models import query
from services.events import mail_queue
from services.orders import order_links
from services.orders.order_links import Links

# What `templates/storefront/order_live.html` shows. Each part is read only while it can be shown.
_OF_THE_ORDER = """
    o.status, o.in_review, o.paid, o.returned, o.transaction_id, o.expires_at,
    c.email, CASE WHEN c.guest THEN c.balance END, mails.wrong_currency, mails.codes_are_mailed
"""
_OF_ITS_MONEY = """
    o.status IN ('pending', 'expired', 'cancelled') AND money_is_coming(o, NULL),
    CASE WHEN o.status IN ('pending', 'expired') THEN (
        SELECT (url, (SELECT (paused, instructions) FROM connections WHERE name = k.connection))
        FROM checkouts k WHERE order_id = o.id
    ) END,
    ARRAY(SELECT (status, refunded) FROM payments WHERE order_id = o.id ORDER BY seq),
    refunds.states
"""
_OF_ITS_GOODS = """
    ARRAY(SELECT id FROM deliveries WHERE order_id = o.id AND voided_at IS NULL ORDER BY id),
    CASE WHEN o.by_line THEN ARRAY(
        SELECT (filled, failed, awaited) FROM order_lines WHERE order_id = o.id ORDER BY number
    ) END,
    o.by_line AND o.status = 'paid' AND (
        SELECT true FROM fulfilments
        WHERE order_id = o.id AND status IN ('pending', 'unknown') LIMIT 1
    ),
    o.status = 'paid' AND (
        SELECT true FROM incidents
        WHERE kind = 'maybe_served' AND order_id = o.id AND status = 'open' LIMIT 1
    )
"""
_STATE = f"""
    SELECT {order_links.COLUMNS},
           left(md5(CAST(ROW({_OF_THE_ORDER}, {_OF_ITS_MONEY}, {_OF_ITS_GOODS}) AS text)), 16),
           mails.wrong_currency, mails.codes_are_mailed, refunds.states IS NOT NULL, (
               SELECT true FROM lines WHERE phrase IS NULL
                  AND thread_id = (SELECT id FROM threads WHERE order_id = o.id) LIMIT 1
           ) IS NOT NULL, (
               SELECT true FROM order_lines l WHERE order_id = o.id
                  AND (SELECT group_id FROM products WHERE id = l.product_id) IS NOT NULL LIMIT 1
           ) IS NOT NULL
    FROM orders o JOIN customers c ON c.id = o.customer_id, LATERAL (
        SELECT bool_or(kind = 'wrong_currency') IS TRUE AS wrong_currency, (:can_mail AND (
            array_agg(status ORDER BY seq DESC) FILTER (WHERE kind = 'codes')
        )[1] IN ('pending', 'sent')) IS TRUE AS codes_are_mailed
        FROM mails WHERE order_id = o.id
    ) mails, LATERAL (
        SELECT array_agg((status, due_at IS NULL) ORDER BY seq) AS states
        FROM refunds WHERE order_id = o.id
    ) refunds
    WHERE o.id = :id
"""


@dataclass(frozen=True)
class PageState:
    links: Links
    digest: str
    """A digest of what the page's live part shows.

    A receipt's number is left out. It comes a moment after the codes, which would be drawn again
    while the buyer selects them.
    """
    came_in_another_currency: bool
    codes_are_mailed: bool
    has_refunds: bool
    has_conversation: bool
    has_groups: bool


def read(order_id: str) -> PageState | None:
    """Return the state of the order's page, or None if there is no such order."""
    row = query.first(_STATE, id=order_id, can_mail=mail_queue.has_server())
    if row is None:
        return None
    return PageState(Links(*row[: order_links.WIDTH]), *row[order_links.WIDTH :])
