"""Reads what the installation holds after a run: rows by SQL, and codes and files from the API."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, LiteralString

import psycopg
from psycopg.rows import namedtuple_row

from chaos.installation import Installation

Key = tuple[str, str]
"""A tenant's slug, and an id of that tenant."""
Rows = dict[Key, list[Any]]


@dataclass
class Books:
    events: Rows
    ledger: Rows
    deliveries: Rows
    lines: Rows
    timeline: Rows
    """These five are by event id."""
    about: Rows
    """The events by their subject."""
    payments: Rows
    """By transaction id."""
    wallets: Rows
    """By e-mail address."""
    said: Rows
    """The inbox lines of mails, by their text."""
    attachments: Rows
    """By event id."""
    files: dict[Key, bytes]
    """The attachments' contents, by their ids."""
    orders: dict[Key, Any]
    in_stock: dict[Key, int]


def read(installation: Installation, database: psycopg.Connection) -> Books:
    """Read the books. No constraint is trusted, so every key has a list of rows."""

    def rows(sql: LiteralString) -> Rows:
        found: Rows = defaultdict(list)
        of_shops = f"""
            SELECT slug, it.* FROM ({sql}) it JOIN tenants ON tenants.id = it.tenant_id
            WHERE slug = ANY (%s)
        """
        row: Any
        for row in database.cursor(row_factory=namedtuple_row).execute(
            of_shops, [[*installation.shops]]
        ):
            found[row.slug, row.key].append(row)
        return dict(found)

    shops = installation.shops.values()
    attachments = rows("SELECT tenant_id, event_id AS key, id FROM attachments")
    return Books(
        events=rows("SELECT tenant_id, id AS key, status FROM events"),
        about=rows("SELECT tenant_id, subject AS key, id FROM events"),
        ledger=rows("""
            SELECT l.tenant_id, event_id AS key, l.id, kind, amount, email, posted_at
            FROM ledger l JOIN customers c ON (c.tenant_id, c.id) = (l.tenant_id, l.customer_id)
        """),
        deliveries=rows("SELECT tenant_id, event_id AS key, order_id FROM deliveries"),
        lines=rows("""
            SELECT l.tenant_id, l.event_id AS key, text, order_id
            FROM lines l JOIN threads t ON (t.tenant_id, t.id) = (l.tenant_id, l.thread_id)
        """),
        timeline=rows("SELECT tenant_id, event_id AS key, written_at FROM crm_entries"),
        payments=rows("SELECT tenant_id, transaction_id AS key, order_id FROM payments"),
        wallets=rows("""
            SELECT tenant_id, email AS key, balance, (
                SELECT count(*) FROM holds h WHERE (h.tenant_id, customer_id) = (c.tenant_id, c.id)
            ) AS holds FROM customers c
        """),
        said=rows("""
            SELECT l.tenant_id, text AS key, l.event_id, thread_id, contact
            FROM lines l JOIN threads t ON (t.tenant_id, t.id) = (l.tenant_id, l.thread_id)
            WHERE starts_with(l.event_id, 'mail:')
        """),
        attachments=attachments,
        files={
            (slug, row.id): installation.shops[slug].request("GET", f"/attachments/{row.id}")
            for (slug, _), found in attachments.items()
            for row in found
        },
        orders={
            (shop.slug, order["id"]): order for shop in shops for order in shop.every("/orders")
        },
        in_stock={
            (shop.slug, product["sku"]): product["in_stock"]
            for shop in shops
            for product in shop.every("/products")
        },
    )
