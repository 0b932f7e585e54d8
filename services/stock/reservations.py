"""Counts the codes in stock, and reserves them for orders."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from models import bulk, query
from services.events.outcome import LineItem, LockedOrder


def free_counts(product_ids: Sequence[int]) -> dict[int, int]:
    """Return how many codes of each product are on sale and not reserved."""
    counts = query.rows(
        """
        SELECT product_id, count(*) AS free FROM codes
        WHERE product_id = ANY (CAST(:ids AS bigint[])) AND on_sale AND order_id IS NULL
        GROUP BY product_id
        """,
        ids=list(product_ids),
    )
    return dict.fromkeys(product_ids, 0) | {row.product_id: row.free for row in counts}


# Picks codes for lines of one product, in the order given. They begin at `first_spare`: the codes
# before it are left for the paid orders that began to wait earlier. That locks nothing, and with no
# stock it does not look at the queue.
_PICK = """
    WITH line AS MATERIALIZED (
        SELECT g.*, l.awaited, CASE WHEN l.awaited > 0 THEN l.seq END AS place_in_queue, ARRAY(
            SELECT id FROM codes c WHERE order_id = g.order_id AND product_id = :product
               AND NOT EXISTS (SELECT FROM deliveries WHERE code_id = c.id)
            ORDER BY id LIMIT g.quantity
        ) AS kept
        FROM given g JOIN order_lines l ON l.order_id = g.order_id AND l.number = g.number
    ), free AS NOT MATERIALIZED (
        SELECT id FROM codes WHERE product_id = :product AND on_sale AND order_id IS NULL
    ), first_spare AS (
        SELECT id FROM free ORDER BY id LIMIT 1 OFFSET CASE WHEN EXISTS (SELECT FROM free) THEN (
            SELECT coalesce(sum(awaited), 0) FROM order_lines
            WHERE product_id = :product AND awaited > 0
              AND seq < (SELECT coalesce(min(place_in_queue), 9223372036854775807) FROM line)
        ) END
    ), picked AS (
        SELECT id FROM codes
        WHERE product_id = :product AND on_sale AND order_id IS NULL
          AND id >= (SELECT id FROM first_spare)
        ORDER BY id LIMIT (SELECT coalesce(sum(quantity - cardinality(kept)), 0) FROM line) {lock}
    ), share AS (
        SELECT *, (ARRAY(SELECT id FROM picked ORDER BY id))[upto - missing + 1 : upto] AS more
        FROM (
            SELECT *, quantity - cardinality(kept) AS missing,
                   CAST(sum(quantity - cardinality(kept)) OVER (ORDER BY place) AS int) AS upto
            FROM line
        ) counted
    ) {then}
    SELECT order_id, kept || more AS codes FROM share
"""
_TAKE = """
    , taken AS (
        UPDATE codes c SET order_id = s.order_id FROM share s WHERE c.id = ANY (s.more)
    ), noted AS (
        UPDATE order_lines l SET awaited = missing - cardinality(more) FROM share s
        WHERE s.is_paid AND s.awaited <> missing - cardinality(more)
          AND l.order_id = s.order_id AND l.number = s.number
    )
"""


def _pick_statement(lock: str = "", then: str = "") -> bulk.Statement:
    columns = "order_id text, number bigint, quantity int, is_paid boolean"
    return bulk.Statement(columns, _PICK.format(lock=lock, then=then))


_LOOK = _pick_statement()
_TAKE_UNLOCKED = _pick_statement("FOR NO KEY UPDATE SKIP LOCKED", _TAKE)
_TAKE_WAITING = _pick_statement("FOR NO KEY UPDATE", _TAKE)


def reserve_each(orders: Sequence[LockedOrder]) -> dict[str, list[int]]:
    """Reserve codes for one order, or for several that have no place in the queue yet.

    Returns the codes' ids by order id, leaving out the orders that lack a code.
    """
    return _for_each_product(_TAKE_UNLOCKED, orders)


def reserve_line(order: LockedOrder, line: LineItem) -> list[int]:
    """Reserve as many of a paid line's missing codes as there are, and return all that it holds."""
    wanted = {
        "order_id": order.id,
        "number": line.number,
        "quantity": line.missing,
        "is_paid": True,
    }
    return sorted(_TAKE_UNLOCKED([wanted], product=line.product_id).one().codes)


def reserve_all(order: LockedOrder) -> bool:
    """Reserve all of the order's codes or none, for a caller who takes no for a final answer.

    A code that another transaction has locked may yet stay free, so it is waited for before that.
    """
    for take in (_TAKE_UNLOCKED, _TAKE_WAITING):
        if not could_serve(order):
            return False
        query.run("SAVEPOINT reserving")
        if _for_each_line(take, order):
            return True
        query.run("ROLLBACK TO reserving")  # Nobody waits for codes while holding a few.
    return False


def could_serve(order: LockedOrder) -> bool:
    """Return whether the order's codes are in stock now, without reserving any."""
    return _for_each_line(_LOOK, order) is not None


def take_one(order: LockedOrder, product_id: int) -> int | None:
    """Reserve a further code for a delivered order, ahead of the orders that wait."""
    code_id: int | None = query.value(
        """
        UPDATE codes SET order_id = :order WHERE id = (
            SELECT id FROM codes WHERE product_id = :product AND on_sale AND order_id IS NULL
            ORDER BY id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
        ) RETURNING id
        """,
        order=order.id,
        product=product_id,
    )
    return code_id


def _for_each_line(statement: bulk.Statement, order: LockedOrder) -> list[int] | None:
    return _for_each_product(statement, [order]).get(order.id)


def _for_each_product(
    statement: bulk.Statement, orders: Sequence[LockedOrder]
) -> dict[str, list[int]]:
    wanted = defaultdict(list)
    orders = [order for order in orders if not any(line.is_direct for line in order.lines)]
    for order in orders:
        numbers = {line.product_id: line.number for line in order.lines}
        for product_id, quantity in quantities(order).items():
            line = {"order_id": order.id, "number": numbers[product_id], "quantity": quantity}
            wanted[product_id].append(line | {"is_paid": order.status == "paid"})
    found = {
        (row.order_id, product_id): sorted(row.codes)
        for product_id in sorted(wanted)
        for row in statement(wanted[product_id], product=product_id)
    }
    complete = {}
    for order in orders:
        codes = [code_id for product in quantities(order) for code_id in found[order.id, product]]
        if len(codes) == sum(line.quantity for line in order.lines):
            complete[order.id] = codes
    return complete


def quantities(order: LockedOrder) -> Counter[int]:
    """Return how many of each product the order has, in the order of its lines."""
    counts: Counter[int] = Counter()
    for line in order.lines:
        counts[line.product_id] += line.quantity
    return counts


def leave_the_queue(order: LockedOrder) -> None:
    """Stop an order from waiting for stock. It keeps its codes, and no more are set aside."""
    sql = "UPDATE order_lines SET awaited = 0 WHERE order_id = :order AND awaited > 0"
    query.run(sql, order=order.id)
    for line in order.lines:
        line.awaited = 0


def release(order: LockedOrder) -> None:
    """Put an order's codes back on sale. A code that was ever delivered never goes back."""
    query.run(
        """
        WITH no_longer_waiting AS (
            UPDATE order_lines SET awaited = 0 WHERE order_id = :order AND awaited > 0
        )
        UPDATE codes SET order_id = NULL
        WHERE order_id = :order AND NOT EXISTS (SELECT FROM deliveries WHERE code_id = codes.id)
        """,
        order=order.id,
    )
