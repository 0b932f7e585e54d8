"""Settling: the one way in which an event takes effect, whether a worker or a request runs it."""

from collections.abc import Mapping, Sequence
from itertools import chain

from models import bulk
from services import (
    auto_replies,
    deliveries,
    events,
    inbox,
    kept_money,
    mail,
    orders,
    outbox,
    payment_rows,
    payments,
    review_money,
    sms,
    sms_receipts,
)
from services.events import Subject
from services.outcome import LockedOrder, Outcome
from services.payment_rows import Due
from tenants.log_context import about

_LEDGER_STEPS = {"payment": payments.apply, "message": sms.apply, "receipt": sms_receipts.apply}


def settle(subject: Subject) -> list[Outcome]:
    """Apply all unsettled events of a payment or a message, in the caller's transaction."""
    with bulk.gathering():
        outcomes = _LEDGER_STEPS[subject.kind](subject)
    finish(*outcomes)
    return outcomes


def settle_together(subjects: Sequence[Subject]) -> None:
    """`settle` for many payments, by the same steps, in hardly more statements than for one."""
    due = payment_rows.lock(subjects)
    together = _independent(due)
    with bulk.gathering():
        applied = [payments.apply_locked(*due[subject]) for subject in together]
    _finish_each(applied)
    for subject in due:
        if subject not in together:
            settle(subject)


def _independent(due: Mapping[Subject, Due]) -> list[Subject]:
    """Those whose ledger step cannot depend on how another of them is finished: plain successes,
    each for orders of its own. A late one would look at coupons, holds and stock."""
    chosen, taken = [], set[str]()
    for subject, (payment, unsettled) in due.items():
        its = {it.id: it.status for it in (payment.order, *payment.named_orders.values()) if it}
        is_plain = all(it.fact.is_success for it in unsettled) and "expired" not in its.values()
        if is_plain and taken.isdisjoint(its):
            chosen.append(subject)
        taken.update(its)
    return chosen


def finish(*outcomes: Outcome) -> None:
    """For the events of one subject, once their ledger rows are posted."""
    _finish_each([outcomes])


def _finish_each(subjects: Sequence[Sequence[Outcome]]) -> None:
    """What follows the ledger: codes, then inbox, then outbox. The order is the promise."""
    changed = [[it for it in outcomes if it.changed] for outcomes in subjects]
    with bulk.gathering():
        _serve_orders(subjects)
    with bulk.gathering():
        for outcomes in changed:
            inbox.write_lines(outcomes)
    with bulk.gathering():
        for outcome in chain(*changed):
            if outcome.sms:
                with about(event_id=outcome.event_id):  # A reply is an event of its own.
                    auto_replies.answer(outcome)
            outbox.queue(outcome)
            if outcome.delivered and outcome.order:
                mail.queue_about_order("codes", outcome.event_id, outcome.order.id)
        for outcomes in changed:
            kept_money.tell(outcomes)
        for outcome in chain(*subjects):
            events.close(outcome)


def _serve_orders(subjects: Sequence[Sequence[Outcome]]) -> None:
    """The events of one subject have one order at the most."""
    touched: dict[str, LockedOrder] = {}
    purchases: dict[str, Outcome] = {}
    wanting = []
    for outcomes in subjects:
        for it in outcomes:
            if it.changed and it.order:
                order = touched.setdefault(it.order.id, it.order)
                if it.bought:
                    purchases[order.id] = it
                if it.bought or it.reserves:  # At the shelf together, so that each keeps its turn.
                    wanting.append((order, [each.event_id for each in outcomes]))
    for order_id, codes in deliveries.codes_ready_for(wanting).items():
        if order_id in purchases:
            deliveries.deliver(touched[order_id], codes, purchases[order_id])
    for order in touched.values():
        if order.in_review:
            review_money.hold(order)
        orders.save(order)
