"""Works out where an order stands, for its buyer and for staff, and lists orders."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from sqlalchemy import Boolean, bindparam, literal_column, select

from models import Checkout, Connection, Coupon, Customer, Order, OrderLine, Payment, db, query
from providers import ADAPTERS
from providers.adapter import HostedCheckout
from providers.fields import lowered
from services.common import text_search
from services.common.money import ZERO
from services.connections.provider_guides import GUIDES
from services.ledger.customers import ACCOUNT_WALLETS
from services.orders import restore_gap, sourcing

Stage = Literal[
    "unpaid",
    "confirming",
    "short",
    "in_review",
    "held_back",
    "awaiting_stock",
    "supplying",
    "delivered",
    "late",
    "expired",
    "cancelled",
    "refunded",
]


@dataclass(frozen=True)
class OrderSummary:
    """An order with all that its pages show about it."""

    order: Order
    customer: Customer
    lines: Sequence[OrderLine]
    checkout: Checkout | None
    connection: Connection | None
    coupon: Coupon | None
    payments: Sequence[Payment]
    money_is_coming: bool
    is_held_back: bool
    """Whether it waits for a person, since it may have been served in the time a restore lost."""
    is_being_supplied: bool
    """Whether some of it may be going out now, so that it cannot be cancelled or refunded."""

    @property
    def stage(self) -> Stage:
        """Return the order's status as its buyer sees it, which is finer than the stored one."""
        match self.order.status:
            case "pending" | "expired" if self.money_is_coming:
                return "confirming"
            case "pending":
                return "short" if self.order.paid else "unpaid"
            case "expired":
                return "late" if self.order.paid >= self.order.total else "expired"
            case "paid" if self.order.in_review:
                return "in_review"
            case "paid" if self.order.by_line:
                return "supplying"
            case "paid":
                return "held_back" if self.is_held_back else "awaiting_stock"
            case "delivered":
                return "delivered"
            case "refunded":
                return "refunded"
            case _:
                return "cancelled"

    @property
    def has_word_from_its_provider(self) -> bool:
        """Tell whether its payment is booked, or is reported by an event that is being settled."""
        return bool(self.order.transaction_id or (self.money_is_coming and not self.payments))

    @property
    def has_pay_page(self) -> bool:
        return self.connection is not None and has_pay_page(self.connection)

    @property
    def can_be_ordered_anew(self) -> bool:
        """Tell whether the order came from a cart, and no money has come or is on its way."""
        is_unbought = self.stage in ("unpaid", "expired", "cancelled") and not self.order.paid
        return is_unbought and self.order.channel == "shop" and self.checkout is not None

    @property
    def has_codes(self) -> bool:
        """Tell whether codes may have gone out. Those that did stay the buyer's after a refund."""
        return self.order.by_line or self.order.status in ("delivered", "refunded")

    @property
    def gone_back(self) -> Decimal:
        """Return what went back the way it came: by a refund, a cancel or a chargeback."""
        return sum((payment.refunded for payment in self.payments), ZERO)

    @property
    def received(self) -> Decimal:
        """Return all that the buyer paid, whatever became of it."""
        order = self.order
        if order.provider_code == "wallet":
            return order.total if order.transaction_id else ZERO
        return order.paid + self.gone_back

    @property
    def is_simply_paid(self) -> bool:
        """Tell whether its price came, once, and none of it has gone anywhere else."""
        return self.received == self.order.total and not (self.gone_back or self.left_in_wallet)

    @property
    def failed_payment_status(self) -> str | None:
        """Return the status of the payment that was tried and did not stand, if one did not."""
        statuses = {payment.status for payment in self.payments}
        worst_first = ("disputed", "cancelled", "refunded", "failed")
        return next((status for status in worst_first if status in statuses), None)

    @property
    def kept_for_a_guest(self) -> Decimal:
        """Return what stays in a guest's wallet from this order until an account collects it."""
        return (
            max(min(self.left_in_wallet, self.customer.balance), ZERO)
            if self.customer.guest
            else ZERO
        )

    @property
    def left_in_wallet(self) -> Decimal:
        """Return what was paid for the order, bought nothing, and is not held for it."""
        order = self.order
        if order.provider_code == "wallet":
            return order.returned
        spent = order.total - order.returned if order.transaction_id else ZERO
        return ZERO if order.status == "pending" else max(order.paid - spent, ZERO)


_SUMMARY = (
    select(Order, Customer, Checkout, Connection, Coupon, OrderLine, Payment)
    .add_columns(literal_column("money_is_coming(orders, NULL)", Boolean))
    .join_from(Order, Customer)
    .outerjoin_from(Order, Checkout)
    .outerjoin_from(Checkout, Connection)
    .outerjoin_from(Order, Coupon)
    .outerjoin_from(Order, OrderLine)
    .outerjoin_from(Order, Payment)
    .where(Order.id == bindparam("id"))
    .order_by(OrderLine.seq, Payment.seq)
    .execution_options(populate_existing=True)
)


def summary_of(order_id: str) -> OrderSummary | None:
    """Read the order with all that its pages show, or return None if there is no such order."""
    rows = db.session.execute(_SUMMARY, {"id": order_id}).all()
    if not rows:
        return None
    order, customer, checkout, connection, coupon, _line, _payment, is_coming = rows[0]
    return OrderSummary(
        order,
        customer,
        list(dict.fromkeys(row.OrderLine for row in rows if row.OrderLine)),
        checkout,
        connection,
        coupon,
        list(dict.fromkeys(row.Payment for row in rows if row.Payment)),
        is_coming,
        order.status == "paid" and restore_gap.is_held_back(order_id),
        order.by_line and order.status == "paid" and sourcing.is_being_supplied(order_id),
    )


GOODS = """(
    SELECT string_agg(quantity || ' × ' || name, ', ' ORDER BY seq)
    FROM order_lines WHERE order_id = o.id
) AS goods"""
"""A column: what the order `o` is for, in words."""
# With a join to `customers`, every order would be sorted for each page.
LISTED_COLUMNS = f"""
    o.id, o.status, o.in_review OR o.status = 'paid' AND EXISTS (
        SELECT FROM incidents WHERE order_id = o.id AND kind = 'maybe_served' AND status = 'open'
    ) AS in_review, o.by_line, o.total, o.created_at, (
        SELECT email FROM customers WHERE id = o.customer_id
    ), {GOODS}
"""
LISTED = f"SELECT {LISTED_COLUMNS} FROM orders o"
OF_ACCOUNT = f"{LISTED} WHERE o.customer_id = {ACCOUNT_WALLETS} ORDER BY o.seq DESC"
# An id is hexadecimal, so "g" follows all that begin alike.
FOUND = f"""
    o.id IN (
        SELECT id FROM orders WHERE id >= :id AND id < :id || 'g'
        UNION SELECT order_id FROM payments WHERE transaction_id = :text
        UNION ({text_search.PAID_FOR_BY_NUMBER})
        UNION SELECT o.id FROM customers c JOIN orders o ON o.customer_id = c.id
        WHERE strpos(folded(c.email), (SELECT folded(:text))) > 0
    )
"""
"""The condition that the order `o` is one that `search_parameters` describe."""


def listed(order_ids: Sequence[str]) -> Sequence[Any]:
    """Return the rows of `LISTED` for these orders, the newest first."""
    sql = f"""
        {LISTED} WHERE o.id = ANY (CAST(:ids AS text[]))
           AND (SELECT anonymised_at IS NULL FROM customers WHERE id = o.customer_id)
        ORDER BY o.seq DESC
    """
    return query.rows(sql, ids=list(order_ids))


def search_parameters(text: str) -> dict[str, Any]:
    """Return the parameters of `FOUND` for a text that staff typed."""
    number = text.lower().removeprefix("#").removeprefix("ord_")
    digits = text_search.as_number(text)
    return {"text": text, "email": lowered(text), "id": f"ord_{number}", "hex": digits}


def has_pay_page(connection: Connection) -> bool:
    return issubclass(ADAPTERS[connection.provider], HostedCheckout)


def payment_name(connection: Connection) -> str:
    """Return the name by which buyers know this way to pay."""
    guide = GUIDES[connection.provider]
    usual = (guide.pay_name or guide.title) if has_pay_page(connection) else connection.name
    return connection.label or str(usual)
