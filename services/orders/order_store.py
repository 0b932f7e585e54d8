"""An order's row and its one table of transitions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from decimal import Decimal

from models import bulk, query
from services.common.money import ZERO, rounded
from services.common.refusals import NotFound
from services.events.outcome import LineItem, LockedOrder, Wallet
from services.orders import kept_money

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


_FIND = bulk.Statement(
    "reference text, provider_code text",
    """
    WITH named AS MATERIALIZED (
        -- Apart from the join: under row-level security, no index is searched for a subquery.
        SELECT reference, provider_code, coalesce(
            (SELECT order_id FROM checkouts WHERE reference = g.reference LIMIT 1), reference
        ) AS id FROM given g
    ) SELECT reference, provider_code, id FROM named JOIN orders USING (id, provider_code)
    """,
)
_LOCK = bulk.Statement(
    "id text",
    """
    SELECT o.id, o.customer_id, c.email, o.status, o.total, o.paid, o.returned, o.provider_code,
           o.transaction_id, o.coupon_id, o.channel, o.in_review,
           l.product_id, l.sku, l.name, l.price, l.quantity
    FROM given g JOIN orders o ON o.id = g.id
    JOIN customers c ON c.id = o.customer_id
    JOIN order_lines l ON l.order_id = o.id
    ORDER BY o.id, l.seq FOR NO KEY UPDATE OF o
    """,
)
_SAVE = bulk.Statement(
    "id text, status text, paid numeric, returned numeric, transaction_id text, in_review boolean",
    """
    UPDATE orders o SET status = g.status, paid = g.paid, returned = g.returned,
                        transaction_id = g.transaction_id, in_review = g.in_review
    FROM given g WHERE o.id = g.id
    """,
)
_GOING_BACK = bulk.Statement(
    "id text, applied text[]",
    """
    SELECT id FROM given g
    WHERE (SELECT money_is_going_back(o, g.applied) FROM orders o WHERE o.id = g.id)
    """,
)


def find_ids(references: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """The orders that providers' facts name, by our id or by the provider's id of its checkout.

    Each reference comes with its provider code.
    """
    sought = [{"reference": reference, "provider_code": code} for reference, code in references]
    return {(it.reference, it.provider_code): it.id for it in _FIND(sought)} if sought else {}


def lock_many(order_ids: Iterable[str]) -> dict[str, LockedOrder]:
    sought = [{"id": it} for it in set(order_ids)]
    found: dict[str, LockedOrder] = {}
    for it in _LOCK(sought) if sought else ():
        if it.id not in found:
            found[it.id] = LockedOrder(
                id=it.id,
                wallet=Wallet(it.customer_id, it.email),
                lines=[],
                total=it.total,
                provider_code=it.provider_code,
                status=it.status,
                paid=it.paid,
                returned=it.returned,
                transaction_id=it.transaction_id,
                coupon_id=it.coupon_id,
                channel=it.channel,
                in_review=it.in_review,
            )
            found[it.id].kept_when_locked = kept_money.of(found[it.id])
        found[it.id].lines.append(LineItem(it.product_id, it.sku, it.name, it.price, it.quantity))
    return found


def lock(order_id: str) -> LockedOrder:
    if order := lock_many([order_id]).get(order_id):
        return order
    raise NotFound(f"There is no order {order_id!r}.")


def save(order: LockedOrder) -> None:
    saved = ("id", "status", "paid", "returned", "transaction_id", "in_review")
    bulk.defer(_SAVE, {name: getattr(order, name) for name in saved}, key=order.id)


def with_money_going_back(applied: Mapping[str, Sequence[str]]) -> set[str]:
    """Of these orders, each with the events that this transaction applies, those for which a
    refund is under way, or another cancel or refund is stored."""
    sought = [{"id": order_id, "applied": list(events)} for order_id, events in applied.items()]
    return set(_GOING_BACK(sought).scalars()) if sought else set()


def money_is_going_back(order: LockedOrder, applied: Sequence[str]) -> bool:
    return bool(with_money_going_back({order.id: applied}))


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
