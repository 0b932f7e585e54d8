"""Codes on the shelf: adding them, and reserving them for orders."""

from collections.abc import Sequence

from models import Product, query
from services.doorbell import ring_after_commit
from services.outcome import LineItem, LockedOrder
from tenants.scope import current_vault


def add(product: Product, codes: Sequence[str]) -> int:
    """Returns how many were new. A code that the tenant has ever stocked is skipped."""
    vault = current_vault()
    # Two imports with codes in common would otherwise wait for each other's rows, and deadlock.
    query.run("SELECT pg_advisory_xact_lock(hashtext('stock'), CAST(current_tenant_id() AS int))")
    added = query.run(
        """
        INSERT INTO codes (product_id, sealed, fingerprint)
        SELECT :product_id, * FROM unnest(CAST(:sealed AS bytea[]), CAST(:prints AS bytea[]))
        ON CONFLICT DO NOTHING
        """,
        product_id=product.id,
        sealed=[vault.seal(code, "code") for code in codes],
        prints=[vault.fingerprint(code) for code in codes],
    ).rowcount
    ring_after_commit("sweep")
    return added


def free_counts(product_ids: Sequence[int]) -> dict[int, int]:
    counts = query.rows(
        """
        SELECT product_id, count(*) AS free FROM codes
        WHERE product_id = ANY (CAST(:ids AS bigint[])) AND order_id IS NULL GROUP BY product_id
        """,
        ids=list(product_ids),
    )
    return dict.fromkeys(product_ids, 0) | {row.product_id: row.free for row in counts}


def reserve(order: LockedOrder) -> list[int] | None:
    """Reserve as many of the order's missing codes as can be had.

    Returns its codes, one for each slot, once it has them all.
    """
    held = [_reserve_line(order, line) for line in order.lines]
    complete = all(
        len(codes) == line.quantity for codes, line in zip(held, order.lines, strict=True)
    )
    return [code for codes in held for code in codes] if complete else None


def _reserve_line(order: LockedOrder, line: LineItem) -> list[int]:
    # The OFFSET leaves enough on the shelf for the paid orders that began to wait before this one.
    reserved = query.rows(
        """
        WITH line AS (
            SELECT seq, awaited FROM order_lines WHERE order_id = :order AND product_id = :product
        ), kept AS (
            SELECT id FROM codes WHERE order_id = :order AND product_id = :product
        ), picked AS (
            SELECT id FROM codes WHERE product_id = :product AND order_id IS NULL ORDER BY id
            OFFSET (
                SELECT coalesce(sum(ahead.awaited), 0) FROM order_lines ahead, line
                WHERE ahead.product_id = :product AND ahead.awaited > 0
                  AND (line.awaited = 0 OR ahead.seq < line.seq)
            )
            LIMIT :quantity - (SELECT count(*) FROM kept)
            FOR NO KEY UPDATE SKIP LOCKED
        ), taken AS (
            UPDATE codes SET order_id = :order WHERE id = ANY (ARRAY(SELECT id FROM picked))
            RETURNING id
        ), mine AS (
            SELECT id FROM kept UNION ALL SELECT id FROM taken
        ), noted AS (
            UPDATE order_lines SET awaited = :quantity - (SELECT count(*) FROM mine)
            WHERE :is_paid AND order_id = :order AND product_id = :product
              AND awaited <> :quantity - (SELECT count(*) FROM mine)
        )
        SELECT id FROM mine ORDER BY id
        """,
        order=order.id,
        product=line.product_id,
        quantity=line.quantity,
        is_paid=order.status == "paid",
    )
    return [row.id for row in reserved]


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
