"""Queues each numbered document for the webhooks that receive documents."""

from collections.abc import Sequence
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from models import query
from services.common.money import plain
from services.common.phrases import Phrase
from services.events import event_store, outbox
from services.orders import receipt_parties, receipts
from services.orders.receipt_amounts import Receipt
from tenants.log_context import about
from tenants.scope import current_tenant


def queue(issued: Sequence[Receipt]) -> None:
    """Queue the documents that have these headings, in the transaction that has numbered them.

    Each goes under an event of its own, since one event may give two documents, or have none.
    """
    if not issued or not outbox.wants_documents():
        return
    # It waits for an anonymising under way, which could not see these rows. It holds up no sale.
    query.run(
        "SELECT FROM customers WHERE id = ANY (CAST(:ids AS text[])) ORDER BY id FOR KEY SHARE",
        ids=[receipt.customer_id for receipt in issued],
    )
    whole = {found.id: found for found in receipts.list_for(*{it.paid_for for it in issued})}
    for receipt in (whole[heading.id] for heading in issued):
        event_id, subject = f"system:document:{receipt.id}", f"wallet:{receipt.customer_id}"
        with about():
            if outcome := event_store.claim(event_id, "document.issued", subject):
                outcome.did(Phrase("Issued the document %(reference)s.", reference=receipt.number))
                outbox.queue_document(outcome, _described(receipt))
                event_store.close(outcome)


def _described(document: Receipt) -> dict[str, Any]:
    """Describe a document as its page shows it. An amended copy has no amounts of its own."""
    contents = receipt_parties.contents_of(document)
    return {
        "id": document.id,
        "number": document.number,
        "kind": document.kind,
        "issued_at": document.issued_at,
        "event_id": document.event_id,
        "order": document.order_id,
        "payment": None if document.order_id else document.paid_for,
        "customer": document.customer_id,
        "amends": document.amends and document.amends.number,
        "seller": {"name": contents.shop_name, **asdict(contents.seller)},
        "buyer": {"email": contents.buyer_email, **asdict(contents.buyer)},
        "currency": current_tenant().currency,
        "tax_on": document.tax_on,
        "lines": [
            {
                "sku": line.sold.sku,
                "name": line.sold.name,
                "quantity": line.quantity,
                "price": plain(line.sold.price),
                **_amounts(line.tax_rate, line.gross, line.tax),
            }
            for line in document.lines
            if line.gross or line.quantity
        ],
        "taxes": [_amounts(*at_rate) for at_rate in document.taxes],
        "goods": plain(document.sold),
        "paid": plain(document.paid),
        "tax": plain(document.tax),
        "total": plain(document.total),
    }


def _amounts(rate: Decimal, gross: Decimal, tax: Decimal) -> dict[str, str]:
    return {
        "tax_rate": f"{rate.normalize():f}",
        "net": plain(gross - tax),
        "tax": plain(tax),
        "gross": plain(gross),
    }
