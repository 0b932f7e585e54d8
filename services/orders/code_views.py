"""Records when a buyer first saw an order's codes, which is the evidence in a dispute."""

from collections.abc import Sequence
from typing import Literal

from models import query
from providers.fields import storable

Way = Literal["page", "file", "api"]
LONGEST_BROWSER = 300


def record(order_ids: Sequence[str], way: Way, ip: str | None, browser: str) -> None:
    """Record that the buyer saw these orders' codes.

    Only the first view in each way is kept, and the first after each replacement.
    """
    if order_ids:
        query.run(
            """
            INSERT INTO showings (order_id, newest_delivery, way, ip, browser)
            SELECT order_id, max(id), :way, :ip, :browser FROM deliveries
            WHERE order_id = ANY (CAST(:ids AS text[])) GROUP BY order_id ORDER BY order_id
            ON CONFLICT DO NOTHING
            """,
            ids=list(order_ids),
            way=way,
            ip=ip,
            browser=storable(browser)[:LONGEST_BROWSER],
        )
