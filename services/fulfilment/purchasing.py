"""Buys from suppliers: claim, mark as called, commit, call, record. It commits as it goes.

Whoever finds the mark looks the purchase up, and does not send it. Only a certain "not taken" takes
the mark off, so no timeout and no crash buys twice. `purchase_answers.py` acts on the answers.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from models import Fulfilment, FulfilmentCall, db, query
from models.query import now
from providers.supplier import (
    Delivered,
    FindResult,
    NotFound,
    NotSent,
    OrderResult,
    Pending,
    Refused,
    Supplier,
    Unknown,
)
from services.catalogue import exchange_rates
from services.common import outbound, retries
from services.fulfilment import (
    endings,
    fulfilment_lookup,
    lost_purchases,
    purchase_answers,
    supply_orders,
)
from services.fulfilment.endings import NotDelivered
from services.fulfilment.fulfilment_lookup import LockedFulfilment
from services.orders import order_store, sourcing
from services.payments.refund_states import storable_message
from tenants.log_context import bind_event_id, log_after_commit
from tenants.scope import current_tenant

WAIT_FOR_THE_ORDER = timedelta(seconds=5)
"""The time between two looks at an order that is in review, or whose money may be going back."""

_ANSWERS = {
    Delivered: "delivered",
    Pending: "pending",
    Refused: "refused",
    NotSent: "not_sent",
    NotFound: "not_found",
    Unknown: "unknown",
}
# A dead worker's call takes up room until it has been looked at, since that may pause the supplier.
_MAY_BE_TAKEN = """
    connection = :connection
    AND (SELECT quiet_until <= now() FROM connections WHERE name = :connection)
    AND (status <> 'queued' OR (
        SELECT (NOT paused OR fulfilments.created_at < now() - :patience) AND :at_once > (
            SELECT count(*) FROM fulfilments WHERE connection = :connection
               AND calling_until IS NOT NULL AND (calling_until > now() OR status <> 'queued')
        ) FROM connections WHERE name = :connection
    ))
"""


@dataclass
class _Claim:
    fulfilment_id: str
    supplier: Supplier
    until: datetime
    """The end of our lease. With any other, the fulfilment has ended or is another worker's."""

    def lock(self) -> LockedFulfilment | None:
        """Lock the fulfilment, and return None if this claim no longer holds."""
        locked = fulfilment_lookup.lock(self.fulfilment_id)
        return locked if locked.fulfilment.calling_until == self.until else None

    def renew(self, locked: LockedFulfilment) -> datetime:
        """Begin the lease anew, so that it outlasts the call that follows. Return the time."""
        began = now()
        self.until = began + outbound.LEASE
        locked.fulfilment.due_at = locked.fulfilment.calling_until = self.until
        return began


def take_next(connection: str) -> bool:
    """Take one step for one of a supplier's due fulfilments, and return False if none is due."""
    supplier = sourcing.supplier_of(connection)
    query.lock_name(f"purchases at {connection}")  # Or two workers could count the same room.
    claimed = retries.claim(
        "fulfilments",
        _MAY_BE_TAKEN,
        "id, event_id, due_at",
        outbound.LEASE,
        connection=connection,
        at_once=supplier.orders_at_once,
        patience=purchase_answers.PATIENCE,
    )
    for row in claimed:
        query.run("UPDATE fulfilments SET calling_until = due_at WHERE id = :id", id=row.id)
    return retries.perform(claimed, lambda row: _take_step(row, supplier))


def _take_step(row: Any, supplier: Supplier) -> None:
    bind_event_id(row.event_id)
    claim = _Claim(row.id, supplier, row.due_at)
    if (locked := claim.lock()) is None:
        return
    if locked.fulfilment.sealed_answer:
        purchase_answers.settle_again(locked)
    elif locked.fulfilment.status != "queued":
        _look_up(claim, locked)
    else:
        if not locked.fulfilment.calls:
            locked.fulfilment.currency = supplier.cost_currency
            locked.fulfilment.rate = exchange_rates.find_rate(supplier.cost_currency)
        # The search comes first, since a refusal of ours would pay back what may have gone out.
        if lost_purchases.may_exist(locked):
            _send_unless_bought_before(claim, locked)
        elif _may_send(locked, supplier):
            _send(claim, locked)


def _may_send(locked: LockedFulfilment, supplier: Supplier) -> bool:
    """Tell whether a queued fulfilment can be sent now. If not, put it off or end it."""
    fulfilment, order = locked.fulfilment, locked.order
    if order.in_review or order_store.money_is_going_back(order, ()):
        purchase_answers.reschedule(fulfilment, WAIT_FOR_THE_ORDER)
        return False
    if _is_paused_too_long(fulfilment):
        refusal = NotDelivered("unreachable", "It has waited a day, and the supplier is paused.")
    elif not supplier.supplies:
        refusal = NotDelivered("other", "The connection no longer supplies anything.")
    elif supplier.supplies_real_goods and not current_tenant().live:
        refusal = NotDelivered("test_shop", "A test shop cannot buy real goods.")
    elif fulfilment.rate is None:
        refusal = NotDelivered("no_rate", f"There is no exchange rate for {fulfilment.currency}.")
    elif not fulfilment.max_cost:
        refusal = NotDelivered("cost", "It was sold for nothing.")
    else:
        return True
    endings.settle_answer(locked, refusal)
    return False


def _is_paused_too_long(fulfilment: Fulfilment) -> bool:
    sql = "SELECT paused AND :last_moment < now() FROM connections WHERE name = :name"
    last_moment = fulfilment.created_at + purchase_answers.PATIENCE
    return bool(query.value(sql, last_moment=last_moment, name=fulfilment.connection))


def _send_unless_bought_before(claim: _Claim, locked: LockedFulfilment) -> None:
    claim.renew(locked)
    search = lost_purchases.search(locked)
    again = claim.lock()
    if again and lost_purchases.found_nothing(again, search) and _may_send(again, claim.supplier):
        _send(claim, again)


def _send(claim: _Claim, locked: LockedFulfilment) -> None:
    fulfilment, call = locked.fulfilment, outbound.for_supplier()
    fulfilment.status, fulfilment.calls = "pending", fulfilment.calls + 1
    fulfilment.called_at = began = claim.renew(locked)
    order = supply_orders.describe(locked)
    log_after_commit("supplier called", fulfilment=fulfilment.id, calls=fulfilment.calls)
    _call_and_record(claim, "order", began, lambda: claim.supplier.order(order, call))


def _look_up(claim: _Claim, locked: LockedFulfilment) -> None:
    fulfilment, call = locked.fulfilment, outbound.for_supplier()
    if fulfilment.accepted_at is None:
        fulfilment.status = "unknown"  # It is not yet if its worker died during the call.
    if purchase_answers.can_be_looked_up(fulfilment, claim.supplier):
        began, order = claim.renew(locked), supply_orders.describe(locked)
        _call_and_record(claim, "find", began, lambda: claim.supplier.find(order, call))
    else:
        purchase_answers.leave_to_a_person(fulfilment)


def _call_and_record(
    claim: _Claim, kind: str, began: datetime, ask: Callable[[], OrderResult | FindResult]
) -> None:
    """Commit, make the call, and record its answer, which no look-up may be able to repeat."""
    db.session.commit()
    started = time.monotonic()
    answer = ask()
    took_ms = round((time.monotonic() - started) * 1000)
    retries.commit_despite_outage(partial(_record, claim, kind, began, answer, took_ms))


def _record(
    claim: _Claim, kind: str, began: datetime, answer: OrderResult | FindResult, took_ms: int
) -> None:
    """Record an answer. A delivery counts even if our claim is over, and nothing overrules it."""
    locked = fulfilment_lookup.lock(claim.fulfilment_id)
    if isinstance(answer, Delivered) and not (answer.codes or locked.line.is_direct):
        why = "It was reported as delivered, but no code came."
        answer = Unknown(why, supplier_order_id=answer.supplier_order_id)
    detail = storable_message(claim.supplier.without_secrets(_words_of(answer))) or None
    record = FulfilmentCall(fulfilment_id=claim.fulfilment_id, kind=kind, took_ms=took_ms)
    record.answer, record.detail = _ANSWERS[type(answer)], detail
    db.session.add(record)
    if isinstance(answer, Delivered):
        purchase_answers.take_delivery(locked, answer)
    elif locked.fulfilment.calling_until == claim.until and not locked.fulfilment.sealed_answer:
        locked.fulfilment.detail = detail or locked.fulfilment.detail
        purchase_answers.follow(locked, claim.supplier, answer, began, to_order=kind == "order")


def _words_of(answer: OrderResult | FindResult) -> str:
    if isinstance(answer, Refused):
        return answer.detail or answer.reason
    return answer.detail if isinstance(answer, NotSent | Unknown) else ""
