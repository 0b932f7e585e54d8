"""Finds orders and top-ups whose provider's form is shown inside a page of the shop."""

from dataclasses import dataclass
from decimal import Decimal

from models import query
from services.checkout import top_ups
from services.orders import pay_pages


@dataclass(frozen=True)
class FramedPage:
    """A provider's form, with what the shop's page around it needs."""

    amount: Decimal
    frame_url: str
    return_url: str
    is_open: bool
    """False once the provider has reported the result, or the order or the top-up is given up."""


def find(reference: str) -> FramedPage | None:
    """Return the framed page of the order or top-up with this id, if it has one."""
    row = query.first(
        """
        SELECT o.total AS amount, c.frame_url, coalesce(c.return_url, '/checkout/return') AS back,
               o.status = 'pending' AND o.paid = 0 AS is_open
        FROM orders o JOIN checkouts c ON c.order_id = o.id WHERE o.id = :id
        UNION ALL
        SELECT amount, frame_url, :back, NOT EXISTS (SELECT FROM payments WHERE top_up_id = :id)
        FROM top_ups WHERE id = :id
        """,
        id=reference,
        back=top_ups.return_url("", reference),
    )
    if row is None or row.frame_url is None:
        return None
    is_open = row.is_open and not pay_pages.is_closed(reference)
    return FramedPage(row.amount, row.frame_url, row.back, is_open)
