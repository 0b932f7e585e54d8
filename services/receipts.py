"""Receipts. Prices include tax; it is shown once, on the sale or on the top-up."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from sqlalchemy import select

from models import Customer, LedgerRow, Payment, Seller, db
from services import shops
from services.money import ZERO, rounded
from services.order_stories import Story
from services.words import _


@dataclass(frozen=True)
class Receipt:
    id: str
    issued_at: datetime
    seller: Seller
    buyer: Customer
    lines: Sequence[tuple[str, int, Decimal]]
    """Name, quantity and price."""
    discount: Decimal
    total: Decimal
    gone_back: Decimal
    bears_tax: bool

    @property
    def tax(self) -> Decimal:
        rate = self.seller.tax_rate if self.bears_tax else ZERO
        return rounded(self.total * rate / (100 + rate))


def for_order(story: Story) -> Receipt | None:
    """None until it is bought."""
    order = story.order
    if order.transaction_id is None:
        return None
    purchase = select(LedgerRow.posted_at).filter_by(order_id=order.id, kind="purchase")
    bought_at = db.session.scalar(purchase.where(LedgerRow.is_not_reversed())) or order.created_at
    seller = shops.seller(bought_at)
    return Receipt(
        order.id,
        bought_at,
        seller,
        story.customer,
        [(line.name, line.quantity, line.price) for line in story.lines],
        order.discount,
        order.total,
        order.returned,
        # Money that came for this very order was never taxed as a top-up.
        bears_tax=seller.tax_on == "sale" or order.provider_code != "wallet",
    )


def for_top_up(payment_id: str, customer: Customer) -> Receipt | None:
    found = db.session.execute(
        select(Payment, LedgerRow.posted_at)
        .join_from(Payment, LedgerRow)
        .where(Payment.id == payment_id, Payment.customer_id == customer.id)
        .where(Payment.order_id.is_(None), LedgerRow.kind == "payment")
        .where(LedgerRow.is_not_reversed())
    ).first()
    if found is None:
        return None
    payment, paid_at = found
    return _paid_in(payment.id, paid_at, customer, payment.amount, payment.refunded)


def for_leftover(story: Story) -> Receipt | None:
    """What was paid for an order and stayed in the wallet is a top-up in all but name."""
    newest = select(LedgerRow).filter_by(order_id=story.order.id, kind="payment")
    newest = newest.where(LedgerRow.is_not_reversed())
    row = db.session.scalar(newest.order_by(LedgerRow.seq.desc()).limit(1))
    if row is None or not story.left_in_wallet:
        return None
    return _paid_in(row.id, row.posted_at, story.customer, story.left_in_wallet, ZERO)


def _paid_in(
    its_id: str, at: datetime, buyer: Customer, amount: Decimal, gone_back: Decimal
) -> Receipt:
    seller, lines = shops.seller(at), [(_("Wallet top-up"), 1, amount)]
    return Receipt(
        its_id,
        at,
        seller,
        buyer,
        lines,
        ZERO,
        amount,
        gone_back,
        bears_tax=seller.tax_on == "top_up",
    )
