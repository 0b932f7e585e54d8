"""An order's row and its one table of transitions."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from decimal import Decimal

from models import query
from services.money import ZERO, rounded
from services.outcome import LineItem, LockedOrder, Wallet
from services.refusals import NotFound

UNPAID_LIFETIME = timedelta(minutes=30)
EXTENSION = timedelta(minutes=5)

TRANSITIONS = {
    "pending": {"paid", "expired", "cancelled"},
    "expired": {"paid"},
    "paid": {"delivered", "cancelled", "refunded"},
    "delivered": {"refunded"},
}


@dataclass(frozen=True)
class Particulars:
    """What an order has beyond its lines and its wallet."""

    channel: str = "api"
    coupon_id: str | None = None
    discount: Decimal = ZERO
    terms_id: str | None = None
    language: str | None = None
    mails_codes: bool = True
    ip: str | None = None


def can_move(order: LockedOrder, status: str) -> bool:
    return status in TRANSITIONS.get(order.status, ())


def move(order: LockedOrder, status: str) -> None:
    if not can_move(order, status):
        raise ValueError(f"an order cannot go from {order.status} to {status}")
    order.status = status


def total_of(lines: Sequence[LineItem]) -> Decimal:
    return rounded(sum((line.price * line.quantity for line in lines), ZERO))


def create(
    order_id: str,
    wallet: Wallet,
    lines: list[LineItem],
    provider_code: str,
    particulars: Particulars | None = None,
) -> LockedOrder:
    particulars = particulars or Particulars()
    total = total_of(lines) - particulars.discount
    query.run(
        """
        WITH new_order AS (
            INSERT INTO orders (id, customer_id, status, total, provider_code, expires_at,
                                channel, coupon_id, discount, terms_id, language, mails_codes, ip)
            VALUES (:id, :customer_id, 'pending', :total, :provider_code, now() + :lifetime,
                    :channel, :coupon_id, :discount, :terms_id, :language, :mails_codes,
                    CAST(:ip AS inet))
        )
        INSERT INTO order_lines (order_id, product_id, sku, name, price, quantity)
        SELECT :id, * FROM unnest(
            CAST(:products AS bigint[]), CAST(:skus AS text[]), CAST(:names AS text[]),
            CAST(:prices AS numeric[]), CAST(:quantities AS bigint[])
        )
        """,
        id=order_id,
        customer_id=wallet.id,
        total=total,
        provider_code=provider_code,
        lifetime=UNPAID_LIFETIME,
        products=[line.product_id for line in lines],
        skus=[line.sku for line in lines],
        names=[line.name for line in lines],
        prices=[line.price for line in lines],
        quantities=[line.quantity for line in lines],
        **asdict(particulars),
    )
    return LockedOrder(
        order_id,
        wallet,
        lines,
        total,
        provider_code,
        coupon_id=particulars.coupon_id,
        channel=particulars.channel,
    )


def find_id(reference: str, provider_code: str) -> str | None:
    """The order that a provider's fact names, by our id or by the provider's id of its checkout."""
    order_id: str | None = query.value(
        """
        SELECT id FROM orders WHERE provider_code = :code AND id = coalesce(
            (SELECT order_id FROM checkouts WHERE reference = :reference LIMIT 1), :reference
        )
        """,
        reference=reference,
        code=provider_code,
    )
    return order_id


def lock(order_id: str) -> LockedOrder:
    found = query.rows(
        """
        SELECT o.customer_id, c.email, o.status, o.total, o.paid, o.returned, o.provider_code,
               o.transaction_id, o.coupon_id, o.channel, o.in_review,
               l.product_id, l.sku, l.name, l.price, l.quantity
        FROM orders o
        JOIN customers c ON c.id = o.customer_id
        JOIN order_lines l ON l.order_id = o.id
        WHERE o.id = :id ORDER BY l.seq FOR NO KEY UPDATE OF o
        """,
        id=order_id,
    )
    if not found:
        raise NotFound(f"There is no order {order_id!r}.")
    order = found[0]
    return LockedOrder(
        id=order_id,
        wallet=Wallet(order.customer_id, order.email),
        lines=[LineItem(it.product_id, it.sku, it.name, it.price, it.quantity) for it in found],
        total=order.total,
        provider_code=order.provider_code,
        status=order.status,
        paid=order.paid,
        returned=order.returned,
        transaction_id=order.transaction_id,
        coupon_id=order.coupon_id,
        channel=order.channel,
        in_review=order.in_review,
    )


def save(order: LockedOrder) -> None:
    query.run(
        """
        UPDATE orders SET status = :status, paid = :paid, returned = :returned,
                          transaction_id = :tx, in_review = :in_review
        WHERE id = :id
        """,
        id=order.id,
        status=order.status,
        paid=order.paid,
        returned=order.returned,
        tx=order.transaction_id,
        in_review=order.in_review,
    )


def money_is_going_back(order: LockedOrder, applied: Sequence[str]) -> bool:
    """A refund is under way, or a cancel or refund is stored and is not among those applied."""
    sql = "SELECT money_is_going_back(o, CAST(:applied AS text[])) FROM orders o WHERE id = :id"
    return bool(query.value(sql, id=order.id, applied=list(applied)))


def has_refund_under_way(order: LockedOrder) -> bool:
    sql = "SELECT EXISTS (SELECT FROM refunds WHERE order_id = :id AND due_at IS NOT NULL)"
    return bool(query.value(sql, id=order.id))


def other_money_is_coming(order: LockedOrder, transaction_id: str | None) -> bool:
    """A payment for it, other than this transaction, is unsettled or under way."""
    sql = "SELECT money_is_coming(o, :but_for) FROM orders o WHERE id = :id"
    return bool(query.value(sql, id=order.id, but_for=transaction_id))


def is_overdue(order: LockedOrder) -> bool:
    return bool(query.value("SELECT expires_at <= now() FROM orders WHERE id = :id", id=order.id))


def extend(order: LockedOrder) -> None:
    sql = "UPDATE orders SET expires_at = now() + :extension WHERE id = :id"
    query.run(sql, id=order.id, extension=EXTENSION)
