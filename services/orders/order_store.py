"""Creates, locks and saves orders, and holds their one table of transitions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

from models import bulk, query
from services.common.money import ZERO, rounded, rounded_parts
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
class OrderOptions:
    """An order's settings beyond its lines and its wallet."""

    channel: str = "api"
    coupon_id: str | None = None
    terms_id: str | None = None
    language: str | None = None
    mails_codes: bool = True
    ip: str | None = None
    via: Sequence[str] = ()


def can_move(order: LockedOrder, status: str) -> bool:
    return status in TRANSITIONS.get(order.status, ())


def move(order: LockedOrder, status: str) -> None:
    """Change a locked order's status, if `TRANSITIONS` allows it. `save` writes the change."""
    if not can_move(order, status):
        raise ValueError(f"an order cannot go from {order.status} to {status}")
    order.status, order.has_just_ended = status, status != "paid"


def total_of(lines: Sequence[LineItem]) -> Decimal:
    return rounded(sum((line.price * line.quantity for line in lines), ZERO))


def line_totals(lines: Sequence[LineItem]) -> list[Decimal]:
    """Return what each of an order's lines costs after the coupon. They add up to its total."""
    amounts = rounded_parts(line.price * line.quantity for line in lines)
    return [amount - line.discount for amount, line in zip(amounts, lines, strict=True)]


_CREATE = bulk.Statement(
    """
    id text, customer_id text, total numeric, discount numeric, provider_code text, channel text,
    lifetime interval, coupon_id text, terms_id text, language text, mails_codes boolean, ip inet,
    via jsonb, lines jsonb
    """,
    """
    WITH new_order AS (
        INSERT INTO orders (id, customer_id, status, total, provider_code, expires_at, channel,
                            coupon_id, discount, terms_id, language, mails_codes, ip, via)
        SELECT id, customer_id, 'pending', total, provider_code, now() + lifetime, channel,
               coupon_id, discount, terms_id, language, mails_codes, ip, via
        FROM given ORDER BY place
    )
    INSERT INTO order_lines (order_id, number, delivery, fields, product_id, sku, name, price,
                             quantity, discount, tax_rate)
    SELECT g.id, number, CASE WHEN is_direct THEN 'direct' ELSE 'code' END, fields, product_id, sku,
           name, price, quantity, l.discount,
           (SELECT tax_rate FROM products WHERE id = l.product_id)
    FROM given g, jsonb_to_recordset(g.lines) l (
        number bigint, is_direct boolean, fields jsonb, product_id bigint, sku text, name text,
        price numeric, quantity bigint, discount numeric
    ) ORDER BY place, number
    """,
)


def create(
    order_id: str,
    wallet: Wallet,
    lines: list[LineItem],
    provider_code: str,
    options: OrderOptions | None = None,
) -> LockedOrder:
    """Insert a pending order with its lines, and return it."""
    options = options or OrderOptions()
    for number, line in enumerate(lines, 1):
        line.number = number
    discount = sum((line.discount for line in lines), ZERO)
    total = total_of(lines) - discount
    row = {
        "id": order_id,
        "customer_id": wallet.id,
        "total": total,
        "discount": discount,
        "provider_code": provider_code,
        "lifetime": f"{UNPAID_LIFETIME.total_seconds()} s",
        "lines": [vars(line) | {"asks_for": None} for line in lines],
    }
    bulk.defer(_CREATE, row | vars(options) | {"via": options.via or None}, first=True)
    return LockedOrder(
        order_id,
        wallet,
        lines,
        total,
        provider_code,
        coupon_id=options.coupon_id,
        channel=options.channel,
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
# Each table is read by its key. A plain join that was planned while the tables were empty reads
# them all, one inside the other.
_LOCK = bulk.Statement(
    "id text",
    """
    SELECT o.id, o.customer_id, o.status, o.total, o.paid, o.returned, o.provider_code,
           o.transaction_id, o.coupon_id, o.channel, o.in_review, o.by_line,
           (SELECT email FROM customers WHERE id = o.customer_id),
           l.number, l.delivery, l.fields, l.awaited, l.filled, l.failed,
           l.product_id, l.sku, l.name, l.price, l.quantity, l.discount
    FROM given g, LATERAL (SELECT * FROM orders WHERE id = g.id FOR NO KEY UPDATE) o,
         LATERAL (SELECT * FROM order_lines WHERE order_id = o.id OFFSET 0) l
    ORDER BY g.place, l.number
    """,
)
_SAVE = bulk.Statement(
    "id text, status text, paid numeric, returned numeric, transaction_id text, in_review boolean, "
    "by_line boolean",
    """
    UPDATE orders o SET status = g.status, paid = g.paid, returned = g.returned,
                        transaction_id = g.transaction_id, in_review = g.in_review,
                        by_line = g.by_line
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
    """Return the ids of the orders that these pairs of reference and provider code name.

    A reference is our order's id, or the provider's id of its checkout.
    """
    sought = [{"reference": reference, "provider_code": code} for reference, code in references]
    return {(row.reference, row.provider_code): row.id for row in _FIND(sought)} if sought else {}


def lock_many(order_ids: Iterable[str]) -> dict[str, LockedOrder]:
    """Lock the orders, always in the order of their ids, and return them by id."""
    sought = [{"id": order_id} for order_id in sorted(set(order_ids))]
    rows = _LOCK(sought).all() if sought else ()
    # A statement that waited for the lock has the order as it is now, but its lines as they were
    # before. Only the lines of these orders change.
    if any(row.by_line or row.status == "paid" for row in rows):
        rows = _LOCK(sought).all()
    found: dict[str, LockedOrder] = {}
    for row in rows:
        if row.id not in found:
            found[row.id] = LockedOrder(
                id=row.id,
                wallet=Wallet(row.customer_id, row.email),
                lines=[],
                total=row.total,
                provider_code=row.provider_code,
                status=row.status,
                paid=row.paid,
                returned=row.returned,
                transaction_id=row.transaction_id,
                coupon_id=row.coupon_id,
                channel=row.channel,
                in_review=row.in_review,
                by_line=row.by_line,
            )
            found[row.id].kept_when_locked = kept_money.reason_and_amount(found[row.id])
        found[row.id].lines.append(
            LineItem(
                row.product_id,
                row.sku,
                row.name,
                row.price,
                row.quantity,
                row.discount,
                is_direct=row.delivery == "direct",
                fields=row.fields,
                number=row.number,
                awaited=row.awaited,
                filled=row.filled,
                failed=row.failed,
            )
        )
    return found


def lock(order_id: str) -> LockedOrder:
    """Lock the order and return it, or raise NotFound."""
    if order := lock_many([order_id]).get(order_id):
        return order
    raise NotFound(f"There is no order {order_id!r}.")


def save(order: LockedOrder) -> None:
    """Write a locked order's changes to its row."""
    saved = ("id", "status", "paid", "returned", "transaction_id", "in_review", "by_line")
    bulk.defer(_SAVE, {name: getattr(order, name) for name in saved}, key=order.id)


def with_money_going_back(applied: Mapping[str, Sequence[str]]) -> set[str]:
    """Return the orders for which a refund is under way, or another cancel or refund is stored.

    `applied` gives, by order id, the events that this transaction applies, which do not count.
    """
    sought = [{"id": order_id, "applied": list(events)} for order_id, events in applied.items()]
    return set(_GOING_BACK(sought).scalars()) if sought else set()


def money_is_going_back(order: LockedOrder, applied: Sequence[str]) -> bool:
    """Tell whether a refund is under way, or a cancel or refund besides `applied` is stored."""
    return bool(with_money_going_back({order.id: applied}))


def has_refund_under_way(order: LockedOrder) -> bool:
    sql = "SELECT EXISTS (SELECT FROM refunds WHERE order_id = :id AND due_at IS NOT NULL)"
    return bool(query.value(sql, id=order.id))


def other_money_is_coming(order: LockedOrder, transaction_id: str | None) -> bool:
    """Tell whether a payment for the order, besides this transaction, is unsettled or under way."""
    sql = "SELECT money_is_coming(o, :but_for) FROM orders o WHERE id = :id"
    return bool(query.value(sql, id=order.id, but_for=transaction_id))


def is_overdue(order: LockedOrder) -> bool:
    return bool(query.value("SELECT expires_at <= now() FROM orders WHERE id = :id", id=order.id))


def extend(order: LockedOrder) -> None:
    """Put off the order's expiry until `EXTENSION` from now."""
    sql = "UPDATE orders SET expires_at = now() + :extension WHERE id = :id"
    query.run(sql, id=order.id, extension=EXTENSION)
