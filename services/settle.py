"""Settling: the one way in which an event takes effect, whether a worker or a request runs it."""

from services import (
    auto_replies,
    deliveries,
    events,
    inbox,
    mail,
    orders,
    outbox,
    payments,
    review_money,
    sms,
    sms_receipts,
)
from services.events import Subject
from services.outcome import Outcome
from tenants.log_context import about

_LEDGER_STEPS = {"payment": payments.apply, "message": sms.apply, "receipt": sms_receipts.apply}


def settle(subject: Subject) -> list[Outcome]:
    """Apply all unsettled events of a payment or a message, in the caller's transaction."""
    outcomes = _LEDGER_STEPS[subject.kind](subject)
    finish(*outcomes)
    return outcomes


def finish(*outcomes: Outcome) -> None:
    """What follows the ledger: codes, then inbox, then outbox. The order is the promise."""
    changed = [outcome for outcome in outcomes if outcome.changed]
    # The events of one subject have one order at the most.
    if order := next((outcome.order for outcome in changed if outcome.order), None):
        purchase = next((outcome for outcome in changed if outcome.bought), None)
        applied = [outcome.event_id for outcome in outcomes]
        if purchase and (codes := deliveries.ready_codes(order, applied)):
            deliveries.deliver(order, codes, purchase)
        if order.in_review:
            review_money.hold(order)
        orders.save(order)
    inbox.write_lines(changed)
    for outcome in changed:
        with about(event_id=outcome.event_id):  # A reply is an event of its own.
            auto_replies.answer(outcome)
        outbox.queue(outcome)
        if outcome.delivered and outcome.order:
            mail.queue_about_order("codes", outcome.event_id, outcome.order.id)
    for outcome in outcomes:
        events.close(outcome)
