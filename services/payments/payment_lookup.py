"""Finds and lists payments' rows, without locking them."""

from collections.abc import Sequence

from sqlalchemy import Select, select

from models import Payment, db, query
from services.common.paging import Listing, matching

_OF_EVENTS = """
    SELECT e.id, p.id FROM events e
    JOIN payments p ON (p.transaction_id, p.provider_code) = (substr(e.subject, 9), e.provider_code)
    WHERE e.id = ANY (CAST(:events AS text[])) AND starts_with(e.subject, 'payment:')
      AND p.customer_id IS NOT NULL
"""


def find(payment_id: str) -> Payment | None:
    """Return the payment, even if it has no status yet."""
    return db.session.scalar(select(Payment).filter_by(id=payment_id))


def find_with_status(payment_id: str) -> Payment | None:
    """Return the payment if it has a status. The lists show no others."""
    return db.session.scalar(_with_status().filter_by(id=payment_id))


def find_credited(payment_id: str) -> Payment | None:
    """Return the payment if it belongs to a customer's wallet."""
    credited = select(Payment).where(Payment.customer_id.is_not(None))
    return db.session.scalar(credited.filter_by(id=payment_id))


def of_order(order_id: str, limit: int) -> Sequence[Payment]:
    """Return an order's payments, failed ones too, the newest first."""
    return db.session.scalars(_of_order(order_id).limit(limit)).all()


def paid_for_order(order_id: str) -> Sequence[Payment]:
    """Return an order's payments that brought money.

    The newest comes first, since a second payment is the usual mistake.
    """
    return db.session.scalars(_of_order(order_id).where(Payment.amount > 0)).all()


def credited_by_event(event_ids: Sequence[str | None]) -> dict[str, str]:
    """Return, by event, the id of the credited payment that it is about, if there is one."""
    return dict(map(tuple, query.rows(_OF_EVENTS, events=list(event_ids))))


def listing(*, transaction_id: str | None, order_id: str | None) -> Listing[Payment]:
    """List the payments that have a status and match each value given."""
    wanted = matching(
        _with_status(), (Payment.transaction_id, transaction_id), (Payment.order_id, order_id)
    )
    return Listing(wanted, Payment.seq, Payment.id)


def _with_status() -> Select[Payment]:
    return select(Payment).where(Payment.status.is_not(None))


def _of_order(order_id: str) -> Select[Payment]:
    return select(Payment).filter_by(order_id=order_id).order_by(Payment.seq.desc())
