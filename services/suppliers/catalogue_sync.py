"""Syncs a supplier's catalogue and balance.

Every page is fetched before anything is stored, and then all is stored in one transaction. So a
sync that fails changes nothing but its account's error.
"""

import time
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import Any

import structlog

from models import db, query
from providers.adapter import CallFailed
from providers.supplier import CatalogueItem, CataloguePage, Supplier
from services.catalogue import products, source_costs
from services.common import outbound, retries
from services.connections import connection_store
from services.suppliers import supplier_items

INTERVAL = timedelta(minutes=15)
REST_PER_SECOND = 10
"""A long sync is repeated less often: after this many times its own length."""
PAGE_RETRY_SECONDS = (1, 5)
"""The waits before a later page is asked for again, so that one hiccup loses no earlier page."""
LEASE = timedelta(seconds=90)
"""It is renewed with each page."""
MAX_ITEMS = 200_000
MAX_PAGES = 10_000

_IS_OURS = "id = :id AND syncing_since = :since"

log = structlog.get_logger()


@dataclass
class _Fetched:
    items: dict[str, CatalogueItem] = field(default_factory=dict)
    has_catalogue: bool = False
    balance: Decimal | None = None


def sync_if_due(connection: str) -> None:
    """Sync one supplier, in several transactions."""
    claimed = retries.claim(
        "supplier_accounts", "connection = :name", "id, connection, tries", LEASE, name=connection
    )
    begun = [
        query.first(
            """
            UPDATE supplier_accounts SET syncing_since = clock_timestamp(), is_requested = false
            WHERE id = :id RETURNING id, connection, tries, syncing_since
            """,
            id=account.id,
        )
        for account in claimed
    ]
    retries.perform(begun, _sync)


def _sync(account: Any) -> None:
    supplier = connection_store.adapter(connection_store.get(account.connection))
    if not (isinstance(supplier, Supplier) and supplier.supplies):
        _forget(account)
        return
    db.session.commit()
    try:
        fetched = _fetch(account, supplier)
    except CallFailed as error:
        _record_failure(account, supplier.without_secrets(str(error)).rstrip("."))
    else:
        _store(account, supplier, fetched)


def _fetch(account: Any, supplier: Supplier) -> _Fetched:
    fetched, cursor = _Fetched(), None
    cursors: set[str] = set()
    while page := _page(supplier, cursor):
        fetched.has_catalogue = True
        fetched.items.update((item.sku, item) for item in page.items)
        if page.balance is not None:
            fetched.balance = page.balance
        if len(fetched.items) > MAX_ITEMS:
            raise CallFailed(f"its catalogue has more than {MAX_ITEMS} products")
        _update(account, "due_at = now() + :lease", lease=LEASE)
        db.session.commit()
        if (cursor := page.next) is None:
            break
        if cursor in cursors or len(cursors) >= MAX_PAGES:
            raise CallFailed("the pages of its catalogue do not end")
        cursors.add(cursor)
    if fetched.balance is None:
        fetched.balance = supplier.balance(outbound.for_supplier())
    return fetched


def _page(supplier: Supplier, cursor: str | None) -> CataloguePage | None:
    for seconds in PAGE_RETRY_SECONDS if cursor else ():
        try:
            return supplier.catalogue(cursor, outbound.for_supplier())
        except CallFailed:
            time.sleep(seconds)
    return supplier.catalogue(cursor, outbound.for_supplier())


def _store(account: Any, supplier: Supplier, fetched: _Fetched) -> None:
    supplier_items.replace_all(account.connection, fetched.items)
    products.lock_catalogue()  # Before the account's row, as whoever sets a source takes them.
    is_ours = _update(
        account,
        """
        currency = :currency, balance = :balance, items = :items, synced_at = clock_timestamp(),
        syncing_since = NULL, tries = 0, error = NULL, failing_since = NULL,
        due_at = now() + CASE WHEN is_requested THEN interval '0'
                              ELSE greatest(:interval, (now() - syncing_since) * :rest) END
        """,
        currency=supplier.cost_currency,
        balance=fetched.balance,
        items=len(fetched.items) if fetched.has_catalogue else None,
        interval=INTERVAL,
        rest=REST_PER_SECOND,
    )
    if is_ours:
        source_costs.refresh()
        log.info("supplier synced", connection=account.connection, items=len(fetched.items))
    else:
        db.session.rollback()


def _record_failure(account: Any, why: str) -> None:
    _update(
        account,
        """
        syncing_since = NULL, error = :why, failing_since = coalesce(failing_since, now()),
        due_at = now() + CASE WHEN is_requested THEN interval '0' ELSE :wait END
        """,
        why=why,
        wait=retries.backoff().after(account.tries),
    )
    log.warning("a sync failed", connection=account.connection, error=why)


def _forget(account: Any) -> None:
    """Drop the catalogue of a connection that no longer supplies, and stop its sources."""
    supplier_items.replace_all(account.connection, {})
    products.lock_catalogue()
    query.run(
        "UPDATE product_sources SET available = false, cost = NULL WHERE connection = :name",
        name=account.connection,
    )
    query.run("DELETE FROM supplier_accounts WHERE id = :id AND NOT is_requested", id=account.id)
    _update(account, "syncing_since = NULL, due_at = now()")
    source_costs.refresh()


def _update(account: Any, assignments: str, **values: object) -> bool:
    """Update the account, unless a later sync has taken it over. Return whether it was updated."""
    sql = f"UPDATE supplier_accounts SET {assignments} WHERE {_IS_OURS}"
    return bool(query.run(sql, id=account.id, since=account.syncing_since, **values).rowcount)
