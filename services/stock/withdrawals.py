"""Takes single codes off sale as sold, such as those that went out after a backup was made.

No import brings such a code back; only `put_back` does. As with a whole batch, an order keeps what
it has reserved; if it ends unpaid, those stay off sale.
"""

from collections.abc import Sequence
from typing import NamedTuple

from models import Product, query
from services.stock import batches, code_fingerprints
from services.stock.code_parts import main_part
from tenants.scope import current_vault

_UNDELIVERED = "NOT EXISTS (SELECT FROM deliveries WHERE code_id = codes.id)"


class Withdrawal(NamedTuple):
    withdrawn: int
    reserved: int
    """The codes that stay with their orders, and never come back on sale."""


def withdraw_listed(codes: Sequence[str]) -> tuple[Withdrawal, int]:
    """Withdraw these codes, and count those that the tenant has never had, which are barred too."""
    batches.lock_stock_or_refuse()
    fingerprints = list(set(code_fingerprints.for_codes(codes)))
    code_ids: list[int] = []
    for chunk in code_fingerprints.in_chunks(fingerprints):
        code_ids += query.run(
            """
            WITH as_sold AS (
                INSERT INTO sold_codes (fingerprint) SELECT unnest(CAST(:fingerprints AS bytea[]))
                ON CONFLICT DO NOTHING
            )
            SELECT id FROM codes WHERE fingerprint = ANY (CAST(:fingerprints AS bytea[]))
            """,
            fingerprints=chunk,
        ).scalars()
    return _withdraw(code_ids), len(fingerprints) - len(code_ids)


def put_back(codes: Sequence[str]) -> int:
    """Remove the mark that these codes were sold, and return how many are on sale again."""
    batches.lock_stock_or_refuse()
    vault, on_sale = current_vault(), 0
    for chunk in code_fingerprints.in_chunks(list(code_fingerprints.sold_among(codes))):
        on_sale += query.value(
            f"""
            WITH unsold AS (
                DELETE FROM sold_codes WHERE fingerprint = ANY (CAST(:fingerprints AS bytea[]))
            ), back AS (
                UPDATE codes SET on_sale = true
                WHERE fingerprint = ANY (CAST(:fingerprints AS bytea[])) AND {_UNDELIVERED}
                  AND (expires_on IS NULL OR expires_on >= CAST(now() AT TIME ZONE 'UTC' AS date))
                RETURNING id
            )
            SELECT count(*) FROM back
            """,
            fingerprints=[
                fingerprint for code in chunk for fingerprint in vault.fingerprints(main_part(code))
            ],
        )
    return on_sale


def withdraw_next(product: Product, count: int) -> Withdrawal:
    """Withdraw the codes that the next `count` sales would get.

    A reserved code may be among them if its order ends unpaid, so the reserved ones go too.
    """
    batches.lock_stock_or_refuse()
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
            RETURNING order_id, fingerprint
        ), as_sold AS (
            INSERT INTO sold_codes (fingerprint) SELECT fingerprint FROM off_sale
            ON CONFLICT DO NOTHING
        )
        SELECT count(*) - count(order_id), count(order_id) FROM off_sale
        """,
        ids=code_ids,
    )
    return Withdrawal(*counts)
