"""Lists the payments that are in review, and releases them."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sqlalchemy import select

from models import Review, User, db, query
from services.common.i18n import _
from services.common.paging import Listing, matching
from services.common.phrases import Phrase
from services.common.refusals import Conflict, NotFound
from services.events import activity, event_store
from services.ledger import customers
from services.orders import deliveries, order_store
from services.orders.order_status import GOODS
from services.payments import review_holds
from services.settlement.settle import settle_own

HISTORY_LISTED = 5

_LISTED = f"""
    SELECT r.*, p.amount, p.refunded, p.provider_code, p.transaction_id, p.status AS payment_status,
           p.order_id, o.status AS order_status, o.in_review, host(coalesce(o.ip, t.ip)) AS ip,
           c.id AS customer_id, c.email, c.guest, {GOODS}
    FROM reviews r JOIN payments p ON p.id = r.payment_id JOIN customers c ON c.id = p.customer_id
    LEFT JOIN orders o ON o.id = p.order_id LEFT JOIN top_ups t ON t.id = p.top_up_id
"""
OPEN = f"{_LISTED} WHERE r.status = 'open' ORDER BY r.seq"
ENDED = f"{_LISTED} WHERE r.status <> 'open' ORDER BY r.seq DESC"


def histories(payment_ids: Sequence[str]) -> dict[str, list[Any]]:
    """Return, for each payment, the newest other payments of its e-mail address.

    Each row also carries the totals of all of those payments.
    """
    found = query.rows(
        f"""
        SELECT this.id AS of_payment, other.* FROM payments this
        JOIN customers payer ON payer.id = this.customer_id, LATERAL (
            SELECT p.id, p.seq, p.amount, p.status, p.created_at, c.email, r.status AS review,
                   count(*) OVER () AS payments, sum(p.amount) OVER () AS paid,
                   sum(p.refunded) OVER () AS gone_back, min(p.created_at) OVER () AS since
            FROM customers c JOIN payments p ON p.customer_id = c.id
            LEFT JOIN reviews r ON r.payment_id = p.id
            WHERE c.mailbox = payer.mailbox AND p.id <> this.id
            ORDER BY p.seq DESC LIMIT {HISTORY_LISTED}
        ) other
        WHERE this.id = ANY (CAST(:ids AS text[])) ORDER BY other.seq DESC
        """,
        ids=list(payment_ids),
    )
    by_payment = defaultdict(list)
    for row in found:
        by_payment[row.of_payment].append(row)
    return by_payment


def held_in(wallet_id: str) -> Decimal:
    """Return how much of a wallet's money is held for reviews."""
    sql = """
        SELECT coalesce(sum(amount), 0) FROM holds WHERE customer_id = :id AND review_id IS NOT NULL
    """
    return Decimal(query.value(sql, id=wallet_id))


def release(event_id: str, user: User | None, review_id: str) -> None:
    """Release a payment from review: free what is held, and deliver its order.

    `user` is None when the tenant's API key asks.
    """
    outcome = event_store.claim(event_id, "review.released", f"review:{review_id}", review_id)
    if outcome is None:
        return
    payment = _lock_payment(review_id)
    order = order_store.lock(payment.order_id) if payment.order_id else None
    wallet = customers.by_id(payment.customer_id)
    _refuse_unless_open(review_id)

    review_holds.end(review_id, "released", wallet, order)
    sql = "UPDATE reviews SET released_by = :who WHERE id = :id"
    query.run(sql, id=review_id, who=user.email if user else None)
    amount = payment.amount - payment.refunded
    outcome.order, outcome.wallet, outcome.transaction_id = order, wallet, payment.transaction_id
    outcome.did(Phrase("The payment of %(amount)s was released from review.", amount=amount))
    if order and order.status == "paid":
        outcome.codes = deliveries.ready_codes(order) or ()
    settle_own(outcome)
    what = Phrase(
        "Released the payment of %(amount)s by %(email)s from review.",
        amount=amount,
        email=wallet.email,
    )
    activity.record(user, "review.released", what, order.id if order else wallet.id)


def _lock_payment(review_id: str) -> Any:
    payment = query.first(
        """
        SELECT * FROM payments WHERE id = (SELECT payment_id FROM reviews WHERE id = :id)
        FOR NO KEY UPDATE
        """,
        id=review_id,
    )
    if payment is None:
        raise NotFound(_("There is no such review."))
    return payment


def _refuse_unless_open(review_id: str) -> None:
    [review] = query.rows(
        """
        SELECT r.status, EXISTS (
            SELECT FROM events e
            WHERE e.provider_code = p.provider_code AND e.subject = 'payment:' || p.transaction_id
              AND e.status IN ('pending', 'failed') AND e.type <> 'payment.succeeded'
        ) AS has_news, EXISTS (
            SELECT FROM refunds WHERE due_at IS NOT NULL
               AND (payment_id = p.id OR order_id = p.order_id)
        ) AS is_being_refunded
        FROM reviews r JOIN payments p ON p.id = r.payment_id WHERE r.id = :id
        """,
        id=review_id,
    )
    if review.status == "released":
        raise Conflict(_("This payment has been released already."))
    if review.status == "returned":
        raise Conflict(_("This payment has gone back, so there is nothing to release."))
    if review.is_being_refunded:
        raise Conflict(_("A refund is under way. Wait until it has ended."))
    if review.has_news:
        raise Conflict(
            _("The provider has news of this payment that is not settled yet. Look again shortly.")
        )


def find(review_id: str) -> Review | None:
    """Return the review as the database has it now, even if it was read before."""
    wanted = select(Review).filter_by(id=review_id)
    return db.session.scalar(wanted.execution_options(populate_existing=True))


def listing(*, status: str | None) -> Listing[Review]:
    """List the reviews that have this status, or all of them."""
    return Listing(matching(select(Review), (Review.status, status)), Review.seq, Review.id)
