"""How much can still go back. The figures stand for as long as the caller holds the locks."""

from dataclasses import dataclass
from decimal import Decimal

from models import Order, query
from services import formats, ledger
from services.money import ZERO, rounded, rounded_down
from services.refusals import BalanceTooLow, Conflict, Invalid
from services.words import _

_FIGURES = """
    SELECT p.status, p.amount - p.refunded - own.under_way AS kept, p.order_id, p.customer_id,
           p.refunded - own.done AS gone_otherwise, c.collected_by, c.collected,
           o.status AS order_status, o.paid - o.total AS overpaid,
           o.paid - CASE WHEN o.transaction_id IS NULL THEN 0 ELSE o.total - o.returned END
               AS surplus,
           o.paid - of_order.under_way AS order_kept, of_order.held, (
               SELECT coalesce(sum(h.amount), 0) FROM holds h JOIN reviews r ON r.id = h.review_id
               JOIN payments q ON q.id = r.payment_id
               WHERE h.customer_id = p.customer_id AND (q.id = p.id OR q.order_id = p.order_id)
           ) AS in_review
    FROM payments p LEFT JOIN customers c ON c.id = p.customer_id
    LEFT JOIN orders o ON o.id = p.order_id, LATERAL (
        SELECT coalesce(sum(amount) FILTER (WHERE due_at IS NOT NULL), 0) AS under_way,
               coalesce(sum(amount) FILTER (WHERE status = 'succeeded'), 0) AS done
        FROM refunds WHERE payment_id = p.id
    ) own, LATERAL (
        SELECT coalesce(sum(r.amount), 0) AS under_way, coalesce(sum(h.amount), 0) AS held
        FROM refunds r LEFT JOIN holds h ON h.refund_id = r.id
        WHERE r.order_id = p.order_id AND r.due_at IS NOT NULL
    ) of_order
    WHERE p.id = :id
"""


@dataclass(frozen=True)
class AtSource:
    """Of one payment."""

    kept: Decimal = ZERO
    """What has not gone back, and is not on its way."""
    most: Decimal = ZERO
    in_wallet: Decimal = ZERO
    """A refund takes this first, and undoes the sale for the rest."""
    spent: Decimal = ZERO
    """It went to the wallet, and is there no more."""
    is_surplus_spent: bool = False
    gone_otherwise: Decimal = ZERO
    at_hand: Decimal = ZERO
    """In the payment's own wallet, without what an account has collected from there."""

    def check(self, amount: Decimal) -> None:
        if not self.kept:
            raise Conflict(_("Nothing of this payment can go back."))
        _check(amount, self.kept)
        most, spent = formats.money(self.most), formats.money(self.spent)
        if amount > self.most:
            why = _(
                "%(spent)s of this money has been spent from the wallet or is held there, "
                "so at most %(most)s can go back.",
                spent=spent,
                most=most,
            )
            raise BalanceTooLow(why, field="amount")
        # Whoever means the surplus must not undo a part of the sale in its place.
        if self.is_surplus_spent and self.in_wallet < amount < self.most:
            why = _(
                "%(spent)s of the surplus has been spent, and %(left)s of it is left. "
                "Refund no more than that, or else the whole sale with it: %(most)s.",
                spent=spent,
                left=formats.money(self.in_wallet),
                most=most,
            )
            raise BalanceTooLow(why, field="amount")


@dataclass(frozen=True)
class ToWallet:
    """Of one order."""

    most: Decimal
    is_delivered: bool
    must_wait: bool = False

    def check(self, amount: Decimal) -> None:
        if self.must_wait:
            raise Conflict(_("Money of this order is on its way back. Wait until that has ended."))
        if not self.most:
            raise Conflict(_("Nothing of this order can go to the wallet."))
        _check(amount, self.most)
        if not self.is_delivered and amount < self.most:
            why = _(
                "An order that is not delivered can only be refunded in full: %(most)s.",
                most=formats.money(self.most),
            )
            raise Invalid(why, field="amount")


def _check(amount: Decimal, most: Decimal) -> None:
    if amount > most:
        raise Invalid(_("At most %(most)s can go back.", most=formats.money(most)), field="amount")
    if amount not in (rounded(amount), most):
        raise Invalid(_("This has more decimal places than the currency."), field="amount")


def at_source(payment_id: str) -> AtSource:
    [it] = query.rows(_FIGURES, id=payment_id)
    if it.status != "succeeded":
        return AtSource(gone_otherwise=it.gone_otherwise)
    kept = max(it.kept, ZERO)
    if it.order_status == "pending":  # The order itself holds what was paid towards it.
        return AtSource(kept, kept, gone_otherwise=it.gone_otherwise)

    went_to_wallet = max(it.surplus - it.held, ZERO) if it.order_id else kept
    # What a review keeps from being spent is there for a refund.
    there = at_hand = max(ledger.available(it.customer_id) + it.in_review, ZERO)
    if it.collected_by:
        there += min(max(ledger.available(it.collected_by), ZERO), it.collected)
    in_wallet = min(went_to_wallet, rounded_down(there))
    spent = went_to_wallet - in_wallet
    if it.order_id is None:
        return AtSource(kept, in_wallet, in_wallet, spent, False, it.gone_otherwise, at_hand)
    of_surplus = min(spent, max(it.overpaid, ZERO))
    most = max(min(kept, max(kept - of_surplus, in_wallet), it.order_kept - spent), ZERO)
    return AtSource(kept, most, in_wallet, spent, of_surplus > 0, it.gone_otherwise, at_hand)


def to_wallet(order: Order) -> ToWallet:
    """What was charged back or cancelled is not the shop's to give."""
    if query.value("SELECT money_is_going_back(o) FROM orders o WHERE id = :id", id=order.id):
        return ToWallet(ZERO, order.status == "delivered", must_wait=True)
    sale = order.total - order.returned if order.status in ("paid", "delivered") else ZERO
    most = sale if order.provider_code == "wallet" else min(sale, order.paid)
    return ToWallet(most, order.status == "delivered")


def spent_surplus(order_id: str) -> Decimal:
    """What the refund that is now at the provider could not take of the order's surplus."""
    sql = """
        SELECT coalesce(max(surplus_spent), 0) FROM refunds
        WHERE order_id = :id AND due_at IS NOT NULL AND called_at IS NOT NULL
    """
    return Decimal(query.value(sql, id=order_id))
