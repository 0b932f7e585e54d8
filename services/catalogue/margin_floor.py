"""Keeps every sale above its cost and the shop's least margin. `2_margins.sql` does the sums.

A discount stops at the floor: `price_for` sees to that for tiers and sale prices, and a coupon asks
here. From the other side, no supplier is paid more than `most_cost` of what the buyer paid.
"""

from collections.abc import Sequence
from decimal import Decimal

from models import query
from services.catalogue import products


def floors(product_ids: Sequence[int]) -> dict[int, Decimal]:
    """Return the least that one of each product may be sold for, by product id."""
    found = query.rows(
        """
        SELECT id, margin_floor(p, :places) AS floor FROM products p
        WHERE id = ANY (CAST(:ids AS bigint[]))
        """,
        ids=list(product_ids),
        places=products.price_places(),
    )
    return {row.id: row.floor for row in found}
