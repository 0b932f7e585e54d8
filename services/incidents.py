"""Things that a person must look at."""

from typing import Literal

import structlog

from models import query
from models.base import new_id

# The gate opens one more kind, `conflict`, in SQL.
Kind = Literal[
    "currency_mismatch",
    "mode_mismatch",
    "payment_mismatch",
    "unknown_order",
    "unknown_sku",
    "unknown_buyer",
    "wallet_in_debt",
    "cancelled_after_delivery",
    "second_allocation",
    "event_failed",
    "destination_failed",
]

log = structlog.get_logger()


def report(kind: Kind, detail: str, *, event_id: str | None, order_id: str | None = None) -> None:
    query.run(
        """
        INSERT INTO incidents (id, kind, detail, event_id, order_id)
        VALUES (:id, :kind, :detail, :event_id, :order_id) ON CONFLICT DO NOTHING
        """,
        id=new_id("inc"),
        kind=kind,
        detail=detail,
        event_id=event_id,
        order_id=order_id,
    )
    log.warning("incident", kind=kind, event_id=event_id, order=order_id)


def resolve(kind: Kind, event_id: str) -> None:
    query.run(
        """
        UPDATE incidents SET status = 'resolved'
        WHERE kind = :kind AND event_id = :event_id AND status = 'open'
        """,
        kind=kind,
        event_id=event_id,
    )
