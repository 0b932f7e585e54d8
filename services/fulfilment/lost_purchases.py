"""Looks for a purchase that was made in the time a restore has lost, before it is made again.

The lost books may have moved on to any of the line's sources, so each is asked.
"""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from models import db, query
from models.query import now
from providers.supplier import Delivered, FindResult, Pending, Refused, Supplier, Unknown
from services.catalogue import exchange_rates
from services.common import outbound, restore_hold, retries
from services.common.job_queue import wake_after_commit
from services.fulfilment import endings, purchase_answers, supply_orders
from services.fulfilment.endings import NotDelivered
from services.fulfilment.fulfilment_lookup import LockedFulfilment
from services.orders import restore_gap, sourcing

TRIES_AT_A_SILENT_SOURCE = 16
"""How often the sources are asked before a person is, which takes about ten minutes."""


@dataclass
class Place:
    """A source at which the purchase may have been made."""

    connection: str | None
    sku: str
    reference: str
    supplier: Supplier | None
    answer: FindResult | None = None
    """None if it cannot be asked."""


def may_exist(locked: LockedFulfilment) -> bool:
    """Tell whether the order is older than the backup that was last restored."""
    gap = restore_hold.last_gap()
    sql = "SELECT created_at < :since FROM orders WHERE id = :id"
    return bool(gap and query.value(sql, since=gap.since, id=locked.order.id))


def search(locked: LockedFulfilment) -> list[Place]:
    """Commit, and ask every source that is left. The fulfilment's own comes first."""
    fulfilment, order = locked.fulfilment, supply_orders.describe(locked)
    places = [_place(fulfilment, fulfilment.reference)] + [
        _place(source, sourcing.reference_at(locked.order, locked.line, source))
        for source in sourcing.sources_left(locked.order, locked.line)
        if (source.connection, source.sku) != (fulfilment.connection, fulfilment.sku)
    ]
    db.session.commit()
    call = outbound.for_supplier()
    for place in places:
        if place.supplier and place.supplier.finds_by_reference:
            sought = replace(order, sku=place.sku, reference=place.reference)
            place.answer = place.supplier.find(sought, call)
    return places


def _place(source: Any, reference: str) -> Place:
    supplier = sourcing.supplier_of(source.connection) if source.connection else None
    return Place(source.connection, source.sku, reference, supplier)


def found_nothing(locked: LockedFulfilment, places: list[Place]) -> bool:
    """Return whether the fulfilment may be sent. If it may not, set it on its way."""
    fulfilment, own_answer = locked.fulfilment, places[0].answer
    is_silent = any(isinstance(place.answer, Unknown) for place in places)
    is_unsure = is_silent or any(place.answer is None for place in places)
    if found := next((at for at in places if isinstance(at.answer, Delivered | Pending)), None):
        fulfilment.connection, fulfilment.sku = found.connection, found.sku
        fulfilment.reference = found.reference
        fulfilment.currency = found.supplier.cost_currency if found.supplier else None
        fulfilment.rate = exchange_rates.find_rate(fulfilment.currency)
        _never_send(locked)
    elif is_silent and fulfilment.tries < TRIES_AT_A_SILENT_SOURCE:
        fulfilment.detail = "After a restore, not every source has answered its look-up yet."
        purchase_answers.reschedule(fulfilment, retries.backoff().after(fulfilment.tries))
    elif is_unsure and not _a_person_has_decided(locked):
        _never_send(locked)
        trouble = "may have been made before a restore, there or at another source"
        purchase_answers.ask_a_person(fulfilment, trouble)
    elif isinstance(own_answer, Refused):
        endings.settle_answer(locked, NotDelivered(own_answer.reason))
    else:
        return True
    return False


def _never_send(locked: LockedFulfilment) -> None:
    fulfilment = locked.fulfilment
    fulfilment.status, fulfilment.tries = "unknown", 0
    fulfilment.called_at = fulfilment.accepted_at = now()
    purchase_answers.reschedule(fulfilment, timedelta(0))
    wake_after_commit("dispatch")


def _a_person_has_decided(locked: LockedFulfilment) -> bool:
    """Tell whether somebody has said, since the restore, that the buyer has got nothing."""
    sql = """
        SELECT EXISTS (SELECT FROM events WHERE subject = 'order:' || :order AND type = :cleared)
            OR EXISTS (
                SELECT FROM fulfilments WHERE order_id = :order AND line = :line
                   AND resolved_by IS NOT NULL AND ended_at > (SELECT gap_until FROM installation)
            )
    """
    line = locked.line.number
    return bool(query.value(sql, order=locked.order.id, line=line, cleared=restore_gap.CLEARED))
