"""Reserves codes for unpaid orders that anyone could have placed: half of a stock at the most.

Codes go out in the order of their ids, so the limit is a code's id. Such orders take only free
codes up to it, and the other half of the stock lies beyond. That holds however many reserve at
once, so none of them waits for another.
"""

import time
from dataclasses import dataclass

from models import bulk, query
from services.events.outcome import LockedOrder
from services.stock import reservations
from tenants.scope import current_tenant

LOOK_AHEAD = 100
"""How many codes beyond an order's own a count makes room for. A large stock is not counted."""
SECONDS_KEPT_PER_CODE = 0.001
MOST_SECONDS_KEPT = 2

_LIMIT = """
    WITH unpaid AS MATERIALIZED (
        SELECT count(*) AS in_all, count(*) FILTER (WHERE product_id = :product) AS reserved
        FROM orders o, LATERAL (SELECT product_id FROM codes WHERE order_id = o.id OFFSET 0) c
        WHERE o.status = 'pending' AND o.channel <> 'api'
    )
    SELECT in_all, free[(cardinality(free) - reserved) / 2] AS last_code,
           cardinality(free) < reserved + 2 * :room AS is_the_half
    FROM unpaid, LATERAL (
        SELECT ARRAY(
            SELECT id FROM codes WHERE product_id = :product AND on_sale AND order_id IS NULL
            ORDER BY id LIMIT reserved + 2 * :room
        ) AS free OFFSET 0
    ) counted
"""
# All or none. An order that has codes takes no more, and none goes ahead of paid orders that wait.
_TAKE = bulk.Statement(
    "product_id bigint, quantity int, last_code bigint",
    """
    WITH picked AS (
        SELECT ARRAY(
            SELECT c.id FROM given g, LATERAL (
                SELECT id FROM codes
                WHERE product_id = g.product_id AND on_sale AND order_id IS NULL
                  AND id <= g.last_code AND NOT EXISTS (
                      SELECT FROM order_lines WHERE product_id = g.product_id AND awaited > 0
                  )
                ORDER BY id LIMIT g.quantity FOR NO KEY UPDATE SKIP LOCKED
            ) c
            WHERE NOT EXISTS (SELECT FROM codes WHERE order_id = :order)
        ) AS ids
    )
    UPDATE codes SET order_id = :order WHERE id = ANY (CAST((
        SELECT ids FROM picked WHERE cardinality(ids) = (SELECT sum(quantity) FROM given)
    ) AS bigint[]))
    """,
)


@dataclass(frozen=True)
class _Limit:
    last_code: int | None
    is_the_half: bool
    """False if the count stopped short of the stock's end, so that another may find more room."""
    kept_until: float


_limits: dict[tuple[str, int], _Limit] = {}


def reserve(order: LockedOrder) -> bool:
    """Reserve the order's codes if that leaves half of the stock free. False means out of stock.

    An order that would pass the half reserves nothing, and takes its codes when it is paid.
    """
    if any(line.is_direct for line in order.lines):
        return False
    quantities = reservations.quantities(order)
    limits = {product: _kept(product) or _count(product, n) for product, n in quantities.items()}
    if _take(order, limits):
        return True
    if not reservations.could_serve(order):
        return False
    passed = [product for product, limit in limits.items() if not limit.is_the_half]
    if passed:
        _take(order, limits | {product: _count(product, quantities[product]) for product in passed})
    return True


def _take(order: LockedOrder, limits: dict[int, _Limit]) -> bool:
    wanted = [
        {"product_id": product, "quantity": quantity, "last_code": limits[product].last_code}
        for product, quantity in reservations.quantities(order).items()
    ]
    return _TAKE(wanted, order=order.id).rowcount > 0


def _kept(product_id: int) -> _Limit | None:
    limit = _limits.get((current_tenant().slug, product_id))
    return limit if limit and limit.kept_until > time.monotonic() else None


def _count(product_id: int, quantity: int) -> _Limit:
    """Find a product's limit, and keep it for a time that grows with what had to be counted.

    So counting costs the same in a second, however many codes are reserved.
    """
    [found] = query.rows(_LIMIT, product=product_id, room=quantity + LOOK_AHEAD)
    seconds = min(found.in_all * SECONDS_KEPT_PER_CODE, MOST_SECONDS_KEPT)
    limit = _Limit(found.last_code, found.is_the_half, time.monotonic() + seconds)
    _limits[current_tenant().slug, product_id] = limit
    return limit
