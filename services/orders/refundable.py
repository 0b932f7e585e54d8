"""Works out how much can still be refunded. The figures stand while the caller holds the locks."""

from dataclasses import dataclass
from decimal import Decimal

from models import Order, query
from services.common import formats
from services.common.i18n import _
from services.common.money import ZERO, rounded, rounded_down
from services.common.refusals import BalanceTooLow, Conflict, Invalid
from services.ledger import postings

_GIVEN = """(
    SELECT coalesce(sum(CASE way WHEN 'wallet' THEN amount ELSE -from_wallet END), 0) FROM refunds
    WHERE order_id = :id AND status = 'succeeded'
)"""
_FIGURES = f"""
    SELECT p.status, p.amount - p.refunded - own.under_way AS kept, p.order_id, p.customer_id,
           p.refunded - own.done AS gone_otherwise, c.collected_by, c.collected,
           o.status AS order_status, o.paid - o.total AS overpaid,
           o.paid - CASE WHEN o.transaction_id IS NULL THEN 0 ELSE o.total - o.returned END
               AS surplus,
           o.paid - of_order.under_way AS order_kept, of_order.held,
           {_GIVEN.replace(":id", "p.order_id")} - of_order.from_wallet AS given, (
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
        SELECT coalesce(sum(r.amount), 0) AS under_way, coalesce(sum(h.amount), 0) AS held,
               coalesce(sum(r.from_wallet), 0) AS from_wallet
        FROM refunds r LEFT JOIN holds h ON h.refund_id = r.id
        WHERE r.order_id = p.order_id AND r.due_at IS NOT NULL
    ) of_order
    WHERE p.id = :id
"""


@dataclass(frozen=True)
class AtSource:
    """The figures for refunding one payment to its source."""

    kept: Decimal = ZERO
    """What has not gone back, and is not on its way."""
    most: Decimal = ZERO
    in_wallet: Decimal = ZERO
    """What is still in the wallet.

    A refund takes this first, except what was `given`, and undoes the sale for the rest.
    """
    spent: Decimal = ZERO
    """What went to the wallet, and is there no more."""
    is_surplus_spent: bool = False
    gone_otherwise: Decimal = ZERO
    at_hand: Decimal = ZERO
    """What is in the payment's own wallet, without what an account has collected from there."""
    given: Decimal = ZERO
    """The part of `in_wallet` that was refunded to the wallet, and so is the buyer's already."""
    sale: Decimal = ZERO
    """What of the order's price has not been undone."""

    @property
    def most_beside_given(self) -> Decimal:
        """Return the most that can go back without paying out what was refunded to the wallet."""
        return min(self.most, self.in_wallet - self.given + self.sale)

    def paid_out(self, amount: Decimal, *, wallet_first: bool) -> Decimal:
        """Work out how much of what was `given` a refund takes out of the wallet again."""
        return min(
            self.given, amount if wallet_first else max(amount - self.most_beside_given, ZERO)
        )

    def check(self, amount: Decimal, *, wallet_first: bool = False) -> None:
        """Refuse an amount that cannot go back to the source, or whose meaning is unclear."""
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
        if wallet_first and not self.given:
            why = _("Nothing that was refunded to the wallet is there to be paid out.")
            raise Conflict(why, field="from_wallet")
        # All that is left can mean only one thing, and so can any amount once the sale is undone.
        if self.sale and not wallet_first and self.most_beside_given < amount < self.most:
            why = _(
                "%(given)s was refunded to the wallet, so only %(rest)s more can go back, "
                "unless you choose to pay the wallet's money out.",
                given=formats.money(self.given),
                rest=formats.money(self.most_beside_given),
            )
            raise Invalid(why, field="amount")


@dataclass(frozen=True)
class ToWallet:
    """The figures for refunding one order to the wallet."""

    most: Decimal
    is_delivered: bool
    must_wait: bool = False
    is_in_review: bool = False
    """Whether a review holds the order's money, so that the buyer could not spend a refund."""

    def check(self, amount: Decimal) -> None:
        """Refuse an amount that cannot go to the wallet now."""
        if self.is_in_review:
            raise Conflict(
                _(
                    "A payment of this order waits in review, so nothing can go to the wallet. "
                    "Refund it the way it came, or release it first."
                )
            )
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
    """Work out how much of a payment can go back to its source."""
    [figures] = query.rows(_FIGURES, id=payment_id)
    if figures.status != "succeeded":
        return AtSource(gone_otherwise=figures.gone_otherwise)
    kept = max(figures.kept, ZERO)
    if figures.order_status == "pending":  # The order itself holds what was paid towards it.
        return AtSource(kept, kept, gone_otherwise=figures.gone_otherwise)

    went_to_wallet = max(figures.surplus - figures.held, ZERO) if figures.order_id else kept
    # What a review keeps from being spent is there for a refund.
    there = at_hand = max(postings.available(figures.customer_id) + figures.in_review, ZERO)
    if figures.collected_by:
        there += min(max(postings.available(figures.collected_by), ZERO), figures.collected)
    in_wallet = min(went_to_wallet, rounded_down(there))
    spent = went_to_wallet - in_wallet
    if figures.order_id is None:
        return AtSource(kept, in_wallet, in_wallet, spent, False, figures.gone_otherwise, at_hand)
    # What was spent counts first as what was given to be spent.
    given = min(max(figures.given, ZERO), went_to_wallet)
    of_surplus = min(max(spent - given, ZERO), max(figures.overpaid, ZERO))
    most = max(min(kept, max(kept - of_surplus, in_wallet), figures.order_kept - spent), ZERO)
    return AtSource(
        kept,
        most,
        in_wallet,
        spent,
        of_surplus > 0,
        figures.gone_otherwise,
        at_hand,
        given=max(given - spent, ZERO),
        sale=max(figures.order_kept - went_to_wallet, ZERO),
    )


def to_wallet(order: Order) -> ToWallet:
    """Work out how much of an order can be refunded to the wallet.

    What was charged back or cancelled is not the shop's to give.
    """
    if query.value("SELECT money_is_going_back(o) FROM orders o WHERE id = :id", id=order.id):
        return ToWallet(ZERO, order.status == "delivered", must_wait=True)
    if order.in_review:
        return ToWallet(ZERO, order.status == "delivered", is_in_review=True)
    sale = order.total - order.returned if order.status in ("paid", "delivered") else ZERO
    most = sale if order.provider_code == "wallet" else min(sale, order.paid)
    return ToWallet(most, order.status == "delivered")


def given_to_wallet(order_id: str) -> Decimal:
    """Add up the order's refunds to the wallet, less what has been paid out of them since."""
    return Decimal(query.value(f"SELECT {_GIVEN}", id=order_id))


def spent_surplus(order_id: str) -> Decimal:
    """Work out how much of the order's surplus a refund that is posted now must leave alone.

    That is what the buyer had spent when it was asked for, or was given by a refund to the wallet.
    """
    sql = f"""
        SELECT greatest(max(surplus_spent), {_GIVEN} - coalesce(sum(from_wallet), 0), 0)
        FROM refunds
        WHERE order_id = :id AND due_at IS NOT NULL AND called_at IS NOT NULL
    """
    return Decimal(query.value(sql, id=order_id))
