"""Puts a payment in review while it is settled, and keeps its money from being used.

A review is of one payment. Whatever of that payment is in the wallet is held, and its order gets no
codes. So the review holds whatever the money was paid for, and whatever becomes of the order.
"""

from collections.abc import Sequence
from dataclasses import asdict
from decimal import Decimal

from models import bulk, query
from models.base import new_id
from services.common.money import ZERO
from services.common.phrases import Phrase
from services.events import mail_queue
from services.events.outcome import LockedOrder, LockedPayment, Outcome, Wallet
from services.ledger import postings
from services.payments import fraud_limits
from services.stock import reservations


def open_or_update(
    payment: LockedPayment, outcomes: Sequence[Outcome], limits: fraud_limits.Check, *, is_new: bool
) -> None:
    """Open a review for a new payment that exceeds a limit, or update the one that it has.

    Call it when all the payment's events are applied, and before its money buys anything.
    """
    posted = [outcome for outcome in outcomes if outcome.ledger_ids]
    if payment.wallet is None or not posted:
        return
    if not is_new:
        _update(payment, payment.wallet, posted[-1])
    elif payment.has_limits and (excess := limits.excess(payment, payment.wallet)):
        bulk.flush()  # A batch of plain sales ends here.
        # The review starts closed, and `_update` opens it if any of the money is here. If all has
        # gone back already, it opens only when a won dispute returns that.
        query.run(
            """
            INSERT INTO reviews (id, payment_id, reason, allowed, counted, status, ended_at)
            VALUES (:id, :payment, :reason, :allowed, :counted, 'returned', now())
            """,
            id=new_id("rev"),
            payment=payment.id,
            **asdict(excess),
        )
        _update(payment, payment.wallet, posted[-1])


def _update(payment: LockedPayment, wallet: Wallet, outcome: Outcome) -> None:
    """Keep an unreleased review open for as long as the shop has any of the payment's money."""
    review = query.first(
        "SELECT id, status FROM reviews WHERE payment_id = :id AND status <> 'released'",
        id=payment.id,
    )
    if review is None:
        return
    left = payment.amount - payment.gone_back
    if left and review.status == "returned":
        _open(review.id, payment.order, outcome)
    elif not left and review.status == "open":
        end(review.id, "returned", wallet, payment.order)
        outcome.did(Phrase("The review is over, since the money has gone back."))
    if payment.order is None:
        postings.hold_for_review(review.id, wallet, left)


def _open(review_id: str, order: LockedOrder | None, outcome: Outcome) -> None:
    query.lock_name("reviews")
    if not query.value("SELECT EXISTS (SELECT FROM reviews WHERE status = 'open')"):
        mail_queue.queue_to_owners("reviews_wait")
    query.run("UPDATE reviews SET status = 'open', ended_at = NULL WHERE id = :id", id=review_id)
    if order is None:
        outcome.did(Phrase("It is past a limit, and is held until staff have reviewed it."))
        return
    order.in_review = True
    reservations.leave_the_queue(order)
    # An instalment in review may yet complete its own order. `hold` follows, in this transaction.
    for open_review_id in _open_reviews(order):
        postings.hold_for_review(open_review_id, order.wallet, ZERO)


def end(review_id: str, status: str, wallet: Wallet, order: LockedOrder | None) -> None:
    """Close a review with this status, and release its hold."""
    sql = "UPDATE reviews SET status = :status, ended_at = clock_timestamp() WHERE id = :id"
    query.run(sql, id=review_id, status=status)
    postings.hold_for_review(review_id, wallet, ZERO)
    if order:
        order.in_review = bool(_open_reviews(order))


def hold(order: LockedOrder) -> None:
    """Recompute the holds of an order's open reviews, after any change to the order.

    A pending order holds its payments itself.
    """
    in_wallet = ZERO if order.status == "pending" else max(order.surplus, ZERO)
    for review_id, left in _open_reviews(order).items():
        held = min(left, in_wallet)
        postings.hold_for_review(review_id, order.wallet, held)
        in_wallet -= held


def _open_reviews(order: LockedOrder) -> dict[str, Decimal]:
    """Return what is left of the payment of each open review, by review id, the newest first."""
    found = query.rows(
        """
        SELECT r.id, p.amount - p.refunded AS here FROM payments p
        JOIN reviews r ON r.payment_id = p.id
        WHERE p.order_id = :order AND r.status = 'open' ORDER BY r.seq DESC
        """,
        order=order.id,
    )
    return {row.id: row.here for row in found}


def is_in_review(payment_id: str) -> bool:
    """Tell whether the payment has an open review."""
    sql = "SELECT 1 FROM reviews WHERE payment_id = :id AND status = 'open'"
    return bool(query.value(sql, id=payment_id))
