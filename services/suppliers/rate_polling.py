"""Reads a central bank's feed for the exchange rates that follow it."""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from models import query
from providers.adapter import CallFailed
from providers.rate_feeds import FEEDS, Bulletin
from services.catalogue import products, source_costs
from services.common import outbound, retries
from services.suppliers.rate_editing import LARGEST_RATE, SMALLEST_RATE
from settings import current_settings
from tenants.scope import current_tenant

INTERVAL = timedelta(hours=2)
_MAX_CURRENCIES = 200


def read_if_due(feed: str) -> None:
    """Renew the due rates of one feed by one call, in two transactions."""
    rates = retries.claim(
        "exchange_rates",
        "feed = :feed",
        "id, currency, feed, tries",
        outbound.LEASE,
        _MAX_CURRENCIES,
        feed=feed,
    )
    retries.perform([rates] if rates else [], _renew)


def _renew(rates: Sequence[Any]) -> None:
    try:
        bulletin = FEEDS[rates[0].feed].read(outbound.call, current_settings().rate_feeds_url)
    except CallFailed as error:
        products.lock_catalogue()
        for row in rates:
            _record_failure(row, error)
    else:
        products.lock_catalogue()
        for row in rates:
            _record(row, bulletin)
    source_costs.refresh()  # After a failure too, since a rate may have become stale.


def _record(row: Any, bulletin: Bulletin) -> None:
    try:
        rate = _cross_rate(bulletin, row.currency)
    except CallFailed as error:
        _record_failure(row, error)
        return
    assignments = "rate = :rate, day = :day, tries = 0, error = NULL"
    _update(row, assignments, INTERVAL, rate=rate, day=bulletin.day)


def _cross_rate(bulletin: Bulletin, currency: str) -> Decimal:
    """Return what one unit costs in the shop's currency, which need not be the bank's."""
    ours = current_tenant().currency
    for needed in (currency, ours):
        value = bulletin.values.get(needed)
        if not (value and value.is_finite() and SMALLEST_RATE <= value <= LARGEST_RATE):
            raise CallFailed(f"it lists no rate for {needed}")
    rate = bulletin.values[currency] / bulletin.values[ours]
    if not SMALLEST_RATE <= rate <= LARGEST_RATE:
        raise CallFailed(f"its rate for {currency} is out of range")
    return rate


def _record_failure(row: Any, error: CallFailed) -> None:
    _update(row, "error = :why", retries.backoff().after(row.tries), why=str(error))


def _update(row: Any, assignments: str, wait: timedelta, **values: object) -> None:
    """Update a rate, unless the owner has typed it or chosen another feed during the call."""
    query.run(
        f"""
        UPDATE exchange_rates SET {assignments}, due_at = now() + :wait
        WHERE id = :id AND feed = :feed
        """,
        id=row.id,
        feed=row.feed,
        wait=wait,
        **values,
    )
