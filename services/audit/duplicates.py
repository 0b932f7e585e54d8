"""Pairs each extra row that the audit has found with the row that stands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Row

from models import query
from services.audit.audit_checks import Finding

Kind = Literal["second_debit", "second_credit", "second_delivery"]
BookRow = Row[*tuple[Any, ...]]

KINDS: dict[str, Kind] = {
    "second_debit_for_event": "second_debit",
    "second_debit_for_subject": "second_debit",
    "second_purchase_for_order": "second_debit",
    "second_charge_for_message": "second_debit",
    "second_credit_for_payment": "second_credit",
    "second_delivery_for_slot": "second_delivery",
    "second_delivery_for_transaction": "second_delivery",
    "code_delivered_twice": "second_delivery",
}

_LEDGER_ROWS = """
    SELECT l.id, l.event_id, l.order_id, l.payment_id, l.message_id, l.kind, l.amount,
           CASE l.to_account WHEN 'wallet' THEN l.amount ELSE -l.amount END AS change,
           l.posted_at AS at, l.customer_id, c.email, e.connection
    FROM ledger l JOIN customers c ON c.id = l.customer_id LEFT JOIN events e ON e.id = l.event_id
    WHERE l.id = ANY (CAST(:ids AS text[]))
"""
# A delivery that waited for stock has an event of our own, so it goes by its purchase's connection.
_DELIVERIES = """
    SELECT CAST(d.id AS text) AS id, d.event_id, d.order_id, d.slot, d.code_id, d.transaction_id,
           d.delivered_at AS at, o.customer_id, c.email, coalesce(e.connection, (
               SELECT min(bought.connection) FROM ledger l
               JOIN events bought ON bought.id = l.event_id
               WHERE l.order_id = d.order_id AND l.kind = 'purchase'
           )) AS connection
    FROM deliveries d JOIN orders o ON o.id = d.order_id JOIN customers c ON c.id = o.customer_id
    LEFT JOIN events e ON e.id = d.event_id
    WHERE d.id = ANY (CAST(:ids AS bigint[]))
"""


@dataclass(frozen=True)
class Duplicate:
    """A debit, credit or delivery that happened twice: the row that stands and the extra one."""

    kind: Kind
    check: str
    kept: BookRow
    extra: BookRow

    @property
    def is_a_delivery(self) -> bool:
        return self.kind == "second_delivery"


def ledger_rows(ids: Sequence[str]) -> dict[str, BookRow]:
    return {row.id: row for row in query.rows(_LEDGER_ROWS, ids=list(ids))}


def deliveries(ids: Sequence[str]) -> dict[str, BookRow]:
    numbers = [int(text) for text in ids if text.removeprefix("-").isdecimal() and len(text) < 19]
    return {row.id: row for row in query.rows(_DELIVERIES, ids=numbers)}


def from_findings(findings: Iterable[Finding]) -> list[Duplicate]:
    """Return one duplicate for each extra row in the findings, however many checks name it."""
    doubles = [(KINDS[finding.check], finding) for finding in findings if finding.rows]
    if not doubles:
        return []
    ids = [row_id for _, finding in doubles for row_id in finding.rows]
    posted, delivered = ledger_rows(ids), deliveries(ids)
    found: dict[tuple[Kind, str], Duplicate] = {}
    for kind, finding in doubles:
        book = delivered if kind == "second_delivery" else posted
        rows = [book[row_id] for row_id in finding.rows if row_id in book]
        for extra in rows[1:]:
            found.setdefault((kind, extra.id), Duplicate(kind, finding.check, rows[0], extra))
    return list(found.values())


def touched_by(duplicates: Iterable[Duplicate]) -> list[tuple[str, str | None]]:
    """Return the duplicates' event and order ids, as `audit_checks.findings_around` takes them."""
    return [
        (row.event_id, row.order_id)
        for duplicate in duplicates
        for row in (duplicate.kept, duplicate.extra)
    ]
