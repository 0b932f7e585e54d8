"""Works out where a top-up stands, for its customer."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from sqlalchemy import select

from models import Payment, TopUp, db
from services.common.money import ZERO
from services.payments import review_holds


@dataclass(frozen=True)
class TopUpSummary:
    """A top-up's payments, and what they come to."""

    payments: Sequence[Payment]
    """One pay page may be paid more than once, or fail and then be paid."""
    in_review: bool

    @property
    def credited(self) -> list[Payment]:
        return [payment for payment in self.payments if payment.customer_id]

    @property
    def received(self) -> Decimal:
        return sum((payment.amount for payment in self.credited), ZERO)

    @property
    def gone_back(self) -> Decimal:
        return sum((payment.refunded for payment in self.credited), ZERO)

    @property
    def status(self) -> str | None:
        """Return the status of the payment that matters most, or None if there is none."""
        if self.in_review:
            return "in_review"
        if self.received > self.gone_back:
            return "succeeded"
        statuses = {payment.status for payment in self.payments}
        foremost = ("pending", "disputed", "refunded", "cancelled", "failed")
        return next((status for status in foremost if status in statuses), None)


def summary_of(top_up: TopUp) -> TopUpSummary:
    """Read a top-up's payments, and whether any of them is in review."""
    wanted = select(Payment).filter_by(top_up_id=top_up.id).order_by(Payment.seq)
    payments = db.session.scalars(wanted).all()
    return TopUpSummary(
        payments, any(review_holds.is_in_review(payment.id) for payment in payments)
    )
