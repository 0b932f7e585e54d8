"""Settles events. This is the one way in which an event takes effect, in a worker or a request.

Everything here runs in the caller's transaction, and nothing here calls the outside.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain, groupby

from models import bulk
from services.channels import inbound_messages, whatsapp_messages
from services.events import event_store, mail_queue, outbox
from services.events.event_store import Subject
from services.events.outcome import LockedOrder, Outcome
from services.inbox import inbox_lines
from services.ledger import postings
from services.orders import deliveries, kept_money, order_store, sourcing, supply_notices
from services.payments import payment_posting, payment_rows, review_holds
from services.payments.payment_rows import Due
from services.sms import auto_replies, delivery_receipts, inbound_sms
from tenants.log_context import about

Outcomes = Sequence[Sequence[Outcome]]
"""What the events did, with one list for each subject."""
Rules = Callable[[], Outcomes]
"""A function that applies events to payments, messages, orders and wallets, and posts the rows."""

_RULES = {
    "payment": payment_posting.apply,
    "message": inbound_sms.apply,
    "inbound": inbound_messages.apply,
    "receipt": delivery_receipts.apply,
    "whatsapp_status": whatsapp_messages.apply_statuses,
    "supply_notice": supply_notices.apply,
}


def settle(rules: Rules) -> None:
    """Make events take effect. The order of these steps is the product's promise."""
    outcomes = post_to_ledger(rules)
    deliver_codes(outcomes)
    source_missing_goods(outcomes)
    write_inbox_lines(outcomes)
    queue_for_crm(outcomes)
    queue_mail(outcomes)
    close_events(outcomes)


def settle_subject(subject: Subject) -> None:
    """Settle all that a provider has reported about one payment or one message."""
    with deliveries.recording_refusals():
        settle(partial(_apply_one, subject))


def settle_own(outcome: Outcome, rule: Callable[[], object] = lambda: None) -> None:
    """Settle an event of our own, such as an order or an adjustment. `rule` moves its money."""

    def rules() -> Outcomes:
        rule()
        return [[outcome]]

    with deliveries.recording_refusals():
        settle(rules)


def settle_together(subjects: Sequence[Subject]) -> None:
    """Settle many payments by the same steps, in hardly more statements than one takes."""
    due = payment_rows.lock(subjects)
    for is_independent, run in groupby(due, _independent(due).__contains__):
        if is_independent:
            settle(partial(payment_posting.apply_many, [due[subject] for subject in run]))
        else:
            for subject in run:
                settle(partial(_apply_one, subject))


def post_to_ledger(rules: Rules) -> Outcomes:
    """Run the money rules. The ledger takes rows here and nowhere else."""
    with postings.open_for_posting():
        return rules()


def deliver_codes(outcomes: Outcomes) -> None:
    """Give each paid order all its codes or none, and save the orders that have changed."""
    # All orders reserve their codes in one call, so that each keeps its place in the queue.
    ready = deliveries.codes_ready_for(
        [
            (outcome.order, [sibling.event_id for sibling in subject_outcomes])
            for subject_outcomes in outcomes
            for outcome in _changed([subject_outcomes])
            if outcome.order and (outcome.bought or outcome.reserves)
        ]
    )
    touched: dict[str, LockedOrder] = {}
    with _batch(outcomes):
        for outcome in chain(*outcomes):
            if order := outcome.order:
                if codes := ready.get(order.id) if outcome.bought else outcome.codes:
                    deliveries.deliver(order, codes, outcome)
                if outcome.changed:
                    touched.setdefault(order.id, order)
        for order in touched.values():
            order_store.save(order)
    for order in touched.values():
        if order.in_review:
            review_holds.hold(order)


def source_missing_goods(outcomes: Outcomes) -> None:
    """Serve a paid order that the stock could not, line by line. A worker buys what is queued."""
    for subject_outcomes in outcomes:
        changed = _changed([subject_outcomes])
        cause = next(
            (outcome for outcome in changed if outcome.bought), changed[-1] if changed else None
        )
        order = cause and cause.order
        if cause and order and order.status == "paid" and sourcing.applies_to(order):
            sourcing.serve(order, cause, [outcome.event_id for outcome in subject_outcomes])


def write_inbox_lines(outcomes: Outcomes) -> None:
    """Write each event's one inbox line, which sets the outcome's thread, and any auto-reply."""
    writes = [
        write
        for subject_outcomes in outcomes
        for write in inbox_lines.lines_for(_changed([subject_outcomes]))
    ]
    with _batch(outcomes):
        for write in writes:
            write()
    for outcome in _changed(outcomes):
        if outcome.sms:
            with about(event_id=outcome.event_id):  # A reply is an event of its own.
                auto_replies.answer(outcome)


def queue_for_crm(outcomes: Outcomes) -> None:
    """Write the outbox rows. A worker sends them once this transaction has committed."""
    with _batch(outcomes):
        for outcome in _changed(outcomes):
            outbox.queue(outcome)


def queue_mail(outcomes: Outcomes) -> None:
    """Queue the buyers' mail: their codes, or a notice of money that is kept without goods."""
    with _batch(outcomes):
        for outcome in _changed(outcomes):
            if outcome.delivered and outcome.order:
                mail_queue.queue_about_order("codes", outcome.event_id, outcome.order.id)
        for subject_outcomes in outcomes:
            kept_money.notify_buyer(_changed([subject_outcomes]))


def close_events(outcomes: Outcomes) -> None:
    """Save each event's status, so that a settled one is never applied again."""
    with _batch(outcomes):
        for outcome in chain(*outcomes):
            event_store.close(outcome)


def _changed(outcomes: Outcomes) -> list[Outcome]:
    return [outcome for outcome in chain(*outcomes) if outcome.changed]


def _batch(outcomes: Outcomes) -> AbstractContextManager[None]:
    """Make a step's writes together if it has several subjects, which are then all payments."""
    return bulk.batch() if len(outcomes) > 1 else nullcontext()


def _apply_one(subject: Subject) -> Outcomes:
    return [_RULES[subject.kind](subject)]


def _independent(due: Mapping[Subject, Due]) -> set[Subject]:
    """Choose the payments whose ledger step cannot depend on how another of them is finished.

    They are plain successes, each for orders of its own. A late one would look at coupons, holds
    and stock.
    """
    chosen, taken = set(), set[str]()
    for subject, (payment, unsettled) in due.items():
        named = filter(None, (payment.order, *payment.named_orders.values()))
        statuses = {order.id: order.status for order in named}
        all_succeed = all(event.fact.is_success for event in unsettled)
        if all_succeed and "expired" not in statuses.values() and taken.isdisjoint(statuses):
            chosen.add(subject)
        taken.update(statuses)
    return chosen
