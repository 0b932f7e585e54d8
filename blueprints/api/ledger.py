import csv
import io
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Literal

from flask import Response, stream_with_context
from pydantic import BeforeValidator, Field
from sqlalchemy import select

import models
from blueprints.api.operations import operation
from blueprints.api.shapes import Dealer, EventId, Money, Output, Page, Paging, Time, matching, page
from models import query as sql
from providers.fields import Identifier, Moment
from services import repairs
from services.refusals import Invalid
from tenants.scope import current_tenant, tenant_scope


def _iso_moment(text: str) -> datetime:
    # In a query that was not escaped, the plus of an offset arrives as a space.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text.strip().upper())
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            "must be a date or time such as 2026-01-05 or 2026-01-05T10:00:00Z"
        ) from None


WindowEdge = Annotated[Moment, BeforeValidator(_iso_moment)]


class LedgerFilter(Paging):
    event_id: EventId | None = None
    customer: Identifier | None = None
    order: Identifier | None = None
    kind: Identifier | None = None
    start: WindowEdge | None = Field(default=None, alias="from", description="Included.")
    end: WindowEdge | None = Field(default=None, alias="to", description="Not included.")


class LedgerRow(Output):
    ledger_id: str
    event_id: str
    kind: Literal[
        "payment", "purchase", "return", "refund", "sms_in", "sms_out", "adjustment", "reversal"
    ]
    amount: Money
    currency: str
    customer: str
    balance_after: Money
    order: str | None
    delivery_status: str | None = Field(description="The status of its order or message.")
    thread_id: str | None
    posted_at: Time
    direction: Literal["in", "out"] = Field(description="Into the wallet, or out of it.")
    reverses: str | None = Field(default=None, description="The row that a reversal mirrors.")


def _shown(rows: Sequence[models.LedgerRow]) -> list[LedgerRow]:
    joined = sql.rows(
        """
        SELECT id AS ledger_id, event_id, kind, amount, CAST(:currency AS text) AS currency,
               customer_id AS customer, balance_after, order_id AS "order", posted_at, reverses,
               CASE to_account WHEN 'wallet' THEN 'in' ELSE 'out' END AS direction,
               coalesce((SELECT status FROM orders WHERE id = l.order_id),
                        (SELECT status FROM messages WHERE id = l.message_id)) AS delivery_status,
               (SELECT thread_id FROM lines WHERE event_id = l.event_id LIMIT 1) AS thread_id
        FROM ledger l WHERE id = ANY (CAST(:ids AS text[])) ORDER BY seq
        """,
        ids=[row.id for row in rows],
        currency=current_tenant().currency,
    )
    return [LedgerRow.model_validate(row) for row in joined]


@operation("GET", "/ledger")
def list_ledger(query: LedgerFilter, dealer: Dealer = None) -> Page[LedgerRow]:
    """List ledger rows as they were posted. A time without an offset is UTC."""
    table = models.LedgerRow
    wanted = matching(
        select(table),
        (table.event_id, query.event_id),
        (table.customer_id, query.customer),
        (table.customer_id, dealer.id if dealer else None),
        (table.order_id, query.order),
        (table.kind, query.kind),
    )
    if query.start and query.end and query.end < query.start:
        raise Invalid("is before `from`", field="to")
    if query.start:
        wanted = wanted.where(table.posted_at >= query.start)
    if query.end:
        wanted = wanted.where(table.posted_at < query.end)
    return page(wanted, query, _shown, order=table.seq, public_id=table.id)


@operation("POST", "/ledger/<id>/reverse", status=201, refusals=(409,))
def reverse_ledger_row(id: str, event_id: str) -> LedgerRow:
    """Reverse a debit or a credit that the audit names as extra. The answer is its reversal."""
    repairs.reverse(event_id, None, id)
    reversal = select(models.LedgerRow).filter_by(event_id=event_id, reverses=id)
    return _shown(models.db.session.scalars(reversal).all())[0]


@operation("GET", "/ledger.csv")
def export_ledger(query: LedgerFilter, dealer: Dealer = None) -> Response:
    """Export every matching ledger row, whatever the `limit`."""
    tenant = current_tenant()
    query = query.model_copy(update={"limit": 1000})
    first_batch, first_cursor = _batch(
        query, dealer
    )  # Here, so that a refusal still has its status.

    def stream() -> Iterator[str]:
        yield ",".join(LedgerRow.model_fields) + "\r\n" + first_batch
        cursor = first_cursor
        while cursor:
            # A transaction for each batch: a slow reader holds no connection.
            with tenant_scope(tenant):
                batch, cursor = _batch(query.model_copy(update={"cursor": cursor}), dealer)
            yield batch

    headers = {"Content-Disposition": 'attachment; filename="ledger.csv"'}
    return Response(stream_with_context(stream()), mimetype="text/csv", headers=headers)


def _batch(query: LedgerFilter, dealer: Dealer = None) -> tuple[str, str | None]:
    found, text = list_ledger(query, dealer), io.StringIO()
    csv.writer(text).writerows(
        map(_as_text, row.model_dump(mode="json").values()) for row in found.data
    )
    return text.getvalue(), found.next


def _as_text(cell: str | None) -> str | None:
    """An event id holds a provider's key. It starts with a letter or digit, but a spreadsheet that
    splits cells at semicolons would find a new cell, and so perhaps a formula, inside it."""
    return cell and re.sub(r';(?=[\s"]*[=+@-])', ";'", cell)
