"""Taking single codes off sale, such as those that were sold after a backup was made.

As with a whole batch, an order keeps what it has reserved; if it ends unpaid, those stay off sale.
"""

from collections.abc import Sequence
from typing import NamedTuple

from models import Product, query
from services import batches
from tenants.scope import current_vault

_UNDELIVERED = "NOT EXISTS (SELECT FROM deliveries WHERE code_id = codes.id)"


class Withdrawal(NamedTuple):
    withdrawn: int
    reserved: int
    """Left with their orders, and never to come back on sale."""


def withdraw_listed(codes: Sequence[str]) -> tuple[Withdrawal, int]:
    """Also returns how many of the codes the tenant has never had."""
    batches.take_turn_or_refuse()
    vault = current_vault()
    fingerprints = list({vault.fingerprint(code) for code in codes})
    code_ids: list[int] = []
    for start in range(0, len(fingerprints), batches.LOOKED_UP_AT_ONCE):
        code_ids += query.run(
            "SELECT id FROM codes WHERE fingerprint = ANY (CAST(:fingerprints AS bytea[]))",
            fingerprints=fingerprints[start : start + batches.LOOKED_UP_AT_ONCE],
        ).scalars()
    return _withdraw(code_ids), len(fingerprints) - len(code_ids)


def withdraw_next(product: Product, count: int) -> Withdrawal:
    """Those that the next `count` sales would get. Any of the reserved ones may be among them, if
    its order ends unpaid, so they go too."""
    batches.take_turn_or_refuse()
    code_ids = query.run(
        f"""
        (SELECT id FROM codes WHERE product_id = :product AND on_sale AND order_id IS NULL
         ORDER BY id LIMIT :count)
        UNION ALL
        SELECT id FROM codes WHERE product_id = :product AND order_id IS NOT NULL AND {_UNDELIVERED}
        """,
        product=product.id,
        count=count,
    ).scalars()
    return _withdraw(list(code_ids))


def _withdraw(code_ids: list[int]) -> Withdrawal:
    [counts] = query.rows(
        f"""
        WITH off_sale AS (
            UPDATE codes SET on_sale = false
            WHERE id = ANY (CAST(:ids AS bigint[])) AND on_sale AND {_UNDELIVERED}
            RETURNING order_id
        )
        SELECT count(*) - count(order_id), count(order_id) FROM off_sale
        """,
        ids=code_ids,
    )
    return Withdrawal(*counts)
