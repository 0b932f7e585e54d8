"""Finds a buyer's documents: receipts, refunds and corrections. Prices include tax."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from decimal import Decimal
from typing import Any

from models import query
from services.common.money import ZERO
from services.ledger.customers import ACCOUNT_WALLETS
from services.orders import order_links, order_store
from services.orders.receipt_amounts import Entry, Receipt, receipts_from
from services.orders.receipt_lines import SoldLine


def _any(parameter: str) -> str:
    """Return `ANY` of a list whose length the planner cannot see, so that one plan serves all."""
    return f"ANY (ARRAY(SELECT unnest(CAST(:{parameter} AS text[]))))"


_PAID = """
    CASE 'provider' WHEN from_account THEN amount WHEN to_account THEN -amount ELSE 0 END
"""
_COLUMNS = f"""
    id, seq, kind, event_id, posted_at, customer_id, order_id, reverses,
    coalesce(order_id, payment_id) AS paid_for, {_PAID} AS paid,
    CASE 'sales' WHEN to_account THEN amount WHEN from_account THEN -amount ELSE 0 END AS sold
"""
# A top-up's rows are in two partial indexes. A free order has no row, and gets a receipt too.
_ENTRIES = f"""
    SELECT l.id, kind, event_id, coalesce((SELECT type FROM events WHERE id = l.event_id), ''),
           posted_at, customer_id, order_id, paid_for, sold, paid,
           coalesce(tax_rate, 0), coalesce(tax_on, 'sale'), reverses
    FROM (
        SELECT {_COLUMNS} FROM ledger
        WHERE order_id = {_any("orders")} AND kind <> 'adjustment'
        UNION ALL SELECT {_COLUMNS} FROM ledger
        WHERE payment_id = {_any("payments")} AND kind = 'payment' AND order_id IS NULL
        UNION ALL SELECT {_COLUMNS} FROM ledger
        WHERE payment_id = {_any("payments")} AND kind IN ('refund', 'reversal')
          AND order_id IS NULL
        UNION ALL SELECT id, 0, 'purchase', id, created_at, customer_id, id, NULL, id, 0, 0
        FROM orders
        WHERE id = {_any("orders")} AND total = 0 AND transaction_id IS NOT NULL
    ) l LEFT JOIN LATERAL (
        SELECT tax_rate, tax_on FROM sellers WHERE since <= l.posted_at ORDER BY id DESC LIMIT 1
    ) seller ON true ORDER BY seq
"""
_LINE_COLUMNS = [column.name for column in fields(SoldLine) if column.name != "total"]
_LINES = f"""
    SELECT order_id, {", ".join(_LINE_COLUMNS)}
    FROM order_lines WHERE order_id = {_any("orders")} ORDER BY seq
"""
# One statement, so that a document which is being numbered is found in one table or the other.
_NUMBERS = """
    SELECT id, paid_for, series, place FROM document_numbers WHERE id = ANY (CAST(:ids AS text[]))
    UNION ALL SELECT cause, paid_for, NULL, NULL FROM unnumbered
    WHERE paid_for = ANY (CAST(:paid_for AS text[]))
"""
PAID_FOR_BY_ACCOUNT = f"""
    SELECT id, created_at FROM orders o WHERE customer_id = {ACCOUNT_WALLETS} AND (
        transaction_id IS NOT NULL OR (SELECT true FROM ledger WHERE order_id = o.id LIMIT 1))
    UNION ALL SELECT id, created_at FROM payments
    WHERE customer_id = {ACCOUNT_WALLETS} AND order_id IS NULL
    ORDER BY created_at DESC, id
"""
"""The orders and top-ups of an account that have documents, the newest first."""


def list_for(*paid_for: str) -> list[Receipt]:
    """List the documents of these orders, and of these payments that have no order, in turn."""
    return _documents(paid_for, _sold_lines)


def headings_for(*paid_for: str) -> list[Receipt]:
    """List the same documents without their lines and tax, in half the time."""
    return _documents(paid_for, lambda _order_ids: {})


def _documents(
    paid_for: Sequence[str], lines_of: Callable[[list[str]], dict[str, list[SoldLine]]]
) -> list[Receipt]:
    orders = [paid_for_id for paid_for_id in paid_for if paid_for_id.startswith("ord_")]
    payments = list(set(paid_for).difference(orders))
    entries = defaultdict(list)
    for row in query.rows(_ENTRIES, orders=orders, payments=payments):
        entries[row.paid_for].append(Entry(*row))
    if not entries:
        return []
    lines = lines_of([order_id for order_id in orders if order_id in entries])
    found = {
        paid_for_id: receipts_from(entries[paid_for_id], lines.get(paid_for_id, ()))
        for paid_for_id in paid_for
        if paid_for_id in entries
    }
    _add_amendments(found)
    return _with_numbers([receipt for receipts in found.values() for receipt in receipts])


def _sold_lines(order_ids: Sequence[str]) -> dict[str, list[SoldLine]]:
    by_order: dict[str, list[Any]] = defaultdict(list)
    for row in query.rows(_LINES, orders=order_ids) if order_ids else ():
        by_order[row.order_id].append(row)
    return {
        order_id: [
            SoldLine(**{name: getattr(row, name) for name in _LINE_COLUMNS}, total=total)
            for row, total in zip(rows, order_store.line_totals(rows), strict=True)
        ]
        for order_id, rows in by_order.items()
    }


def _number_text(series: str, place: int) -> str:
    return f"{series}-{place:06}"


def _with_numbers(found: Sequence[Receipt]) -> list[Receipt]:
    """Add the numbers. A document from before there were series keeps the short form of its id."""
    rows = query.rows(
        _NUMBERS,
        ids=[receipt.id for receipt in found],
        paid_for=list({receipt.paid_for for receipt in found}),
    )
    given = {row.id: _number_text(row.series, row.place) for row in rows if row.place}
    waiting = {(row.paid_for, row.id) for row in rows if not row.place}

    def numbered(receipt: Receipt) -> Receipt:
        waits = (receipt.paid_for, receipt.cause) in waiting
        number = given.get(receipt.id) or (None if waits else order_links.number(receipt.id))
        return replace(receipt, number=number, amends=receipt.amends and numbered(receipt.amends))

    return [numbered(receipt) for receipt in found]


def _add_amendments(found: dict[str, list[Receipt]]) -> None:
    sql = "SELECT * FROM amendments WHERE paid_for = ANY (CAST(:ids AS text[])) ORDER BY issued_at"
    for row in query.rows(sql, ids=list(found)):
        receipts = found[row.paid_for]
        original = next(receipt for receipt in receipts if receipt.id == row.receipt_id)
        copy = replace(original, id=row.id, kind="amendment", cause=row.id, issued_at=row.issued_at)
        receipts.append(replace(copy, sold=ZERO, paid=ZERO, tax=ZERO, lines=(), amends=original))


def find(receipt_id: str) -> Receipt | None:
    """Find one document. A sale's has its order's id, and a top-up's has its payment's."""
    paid_for = query.value(
        """
        SELECT coalesce(order_id, payment_id) FROM ledger WHERE id = :id
        UNION ALL SELECT paid_for FROM amendments WHERE id = :id
        """,
        id=receipt_id,
    )
    return next(
        (found for found in list_for(paid_for or receipt_id) if found.id == receipt_id), None
    )


def first_into_the_wallet(receipts: Sequence[Receipt]) -> Receipt | None:
    """Pick the document of money that came for an order and stayed in the wallet."""
    sale = next((place for place, found in enumerate(receipts) if found.kind == "sale"), 0)
    from_the_sale_on = (*receipts[sale:], *receipts[:sale])
    return next((found for found in from_the_sale_on if found.paid > found.sold), None)


def paid_by(email: str) -> Decimal:
    """Add up what an account has paid and not got back, which its documents add up to as well."""
    sql = f"SELECT coalesce(sum({_PAID}), 0) FROM ledger WHERE customer_id = {ACCOUNT_WALLETS}"
    return Decimal(query.value(sql, email=email))
