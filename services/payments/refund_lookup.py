"""Finds and lists the shop's own refunds, without locking them."""

from collections.abc import Sequence

from sqlalchemy import Select, func, select

from models import Refund, db
from services.common.paging import Listing, matching


def find(refund_id: str) -> Refund | None:
    """Return the refund as the database has it now, even if it was read before."""
    wanted = select(Refund).filter_by(id=refund_id)
    return db.session.scalar(wanted.execution_options(populate_existing=True))


def of_order_or_payment(
    order_id: str | None, payment_id: str | None = None, *, limit: int | None = None
) -> Sequence[Refund]:
    """Return the refunds of an order, or of a payment that has none, the newest first."""
    return db.session.scalars(_newest_first(order_id, payment_id).limit(limit)).all()


def count(order_id: str | None, payment_id: str | None = None) -> int:
    """Return how many refunds an order has, or a payment that has no order."""
    every = _newest_first(order_id, payment_id).subquery()
    return db.session.scalars(select(func.count()).select_from(every)).one()


def shown_to_buyer(order_id: str) -> Sequence[Refund]:
    """Return the refunds on the buyer's page of an order, the newest first.

    One that the provider never took on, or that finance mistyped, is not the buyer's concern.
    """
    was_taken_on = (Refund.status != "failed") | Refund.provider_id.is_not(None)
    shown = _newest_first(order_id, None).where(was_taken_on, Refund.status != "corrected")
    return db.session.scalars(shown).all()


def listing(*, payment_id: str | None, order_id: str | None, status: str | None) -> Listing[Refund]:
    """List the refunds that match each value given."""
    wanted = matching(
        select(Refund),
        (Refund.payment_id, payment_id),
        (Refund.order_id, order_id),
        (Refund.status, status),
    )
    return Listing(wanted, Refund.seq, Refund.id)


def _newest_first(order_id: str | None, payment_id: str | None) -> Select[Refund]:
    wanted = Refund.order_id == order_id if order_id else Refund.payment_id == payment_id
    return select(Refund).where(wanted).order_by(Refund.seq.desc())
