"""Runs the ledger step for a payment: applies its unsettled events, then updates its order."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby

from models import bulk
from providers.facts import PaymentFact
from providers.fields import MAX_AMOUNT
from services.catalogue import coupons
from services.common.money import ZERO
from services.common.phrases import Phrase
from services.events import incidents
from services.events.event_store import StoredEvent, Subject
from services.events.outcome import LockedPayment, Outcome, Wallet
from services.ledger import customers, postings
from services.orders import kept_money, order_payment, order_store
from services.payments import (
    dispute_notices,
    payment_checks,
    payment_rows,
    refund_posting,
    refund_states,
    review_holds,
)
from services.payments.batch_reads import Reads
from services.payments.payment_checks import find_mismatch
from services.payments.payment_rows import Due
from services.payments.payment_state import payment_state, uncorrected


def apply(subject: Subject) -> list[Outcome]:
    """Lock a payment, apply its unsettled events, and return what each did."""
    return _apply_locked(*payment_rows.lock([subject])[subject], Reads())


def apply_many(due: Sequence[Due]) -> list[list[Outcome]]:
    """Apply the events of locked payments in their order. Plain sales share their statements."""
    firsts = [(payment, min(events, key=_sort_key).fact) for payment, events in due if events]
    reads = Reads()
    reads.read_ahead(
        [
            (payment, fact)
            for payment, fact in firsts
            if payment.wallet is None and fact.is_success and not find_mismatch(payment, fact)
        ]
    )
    plain = {payment.id for payment, events in due if reads.suffice_for(payment, events)}
    outcomes = []
    for is_plain, run in groupby(due, lambda it: it.payment.id in plain):
        with bulk.batch() if is_plain else nullcontext():
            outcomes += [_apply_locked(payment, events, reads) for payment, events in run]
    return outcomes


def _apply_locked(
    payment: LockedPayment, unsettled: Sequence[StoredEvent], reads: Reads
) -> list[Outcome]:
    """Apply the unsettled events of a payment that is locked, and return what each did."""
    if not unsettled:
        return []
    credited_before, before = payment.wallet is not None, payment_rows.as_row(payment)

    outcomes = [_apply(payment, event, reads) for event in sorted(unsettled, key=_sort_key)]

    review_holds.open_or_update(payment, outcomes, reads.limits, is_new=not credited_before)
    kept_money.notify_of_wallet_payment(payment)
    # Only now, with every known cancel and refund applied, may the money buy anything.
    order, is_good = payment.order, payment.status in ("succeeded", "disputed")
    cause = next((outcome for outcome in outcomes if outcome.changed), None)
    if order and is_good and cause and (not credited_before or order.status == "pending"):
        order_payment.receive(order, cause, payment.amount - payment.gone_back)
    if payment_rows.as_row(payment) != before:
        payment_rows.save(payment)
    refund_states.update_from_facts(payment)
    return outcomes


def _sort_key(event: StoredEvent) -> tuple[bool, ...]:
    """Return the sort key by which a payment's events are applied.

    Successes come first, above all one that names a buyer, so that there is something to take back.
    What undoes a refund or a dispute comes before it, so that neither ends an order for nothing.
    Chargebacks and cancels come last, since money that was refunded must not be counted as the
    buyer's debt.
    """
    fact = event.fact
    return (
        not fact.is_success,
        fact.type not in ("payment.refund_failed", "payment.dispute_won"),
        not fact.names_buyer,
        fact.type == "payment.cancelled",
        fact.dispute_id is not None,
    )


def _apply(payment: LockedPayment, event: StoredEvent, reads: Reads) -> Outcome:
    """Apply one event: credit the first success, and post any change in what has gone back."""
    fact = payment_checks.without_surcharge(event.fact, payment.provider_code)
    outcome = Outcome(event.id, fact.type, transaction_id=fact.transaction_id)
    if found := find_mismatch(payment, fact):
        kind, why = found
        outcome.ignore(f"{why} Nothing was posted.")
        incidents.report(kind, outcome.summary, event_id=event.id)
        if kind == "currency_mismatch":
            kept_money.notify_of_wrong_currency(payment, fact)
    elif payment.wallet is None and fact.is_success:
        _credit(payment, fact, outcome, reads)
    elif payment.wallet is None:
        _apply_before_success(payment, fact, outcome)
    if outcome.status == "ignored":
        return outcome

    if fact.amount != event.fact.amount:
        extra = event.fact.amount - fact.amount
        outcome.did(Phrase("The provider's surcharge of %(amount)s is not credited.", amount=extra))
    earlier, payment.facts = payment.facts, uncorrected([*payment.facts, fact])
    state = payment_state(payment.facts)
    is_news = state.status != payment.status and fact.type == f"payment.{state.status}"
    payment.status = state.status
    if payment.wallet:
        dispute_notices.report(payment, fact, earlier, outcome)
        refund_posting.post_difference(payment, payment.wallet, fact, state, outcome)
    elif is_news and state.status == "pending":
        outcome.did(Phrase("The provider reports a delayed payment under way."))
    elif is_news and state.status == "failed":
        outcome.did(Phrase("The payment failed."))
        if payment.order:
            order_payment.abandon(payment.order, outcome)
    if payment.order and outcome.changed:
        outcome.order, outcome.wallet = payment.order, payment.order.wallet
    return outcome


def _apply_before_success(payment: LockedPayment, fact: PaymentFact, outcome: Outcome) -> None:
    """Handle a fact of an uncredited payment. A refund, cancel or dispute waits for a success."""
    if fact.type not in ("payment.pending", "payment.failed"):
        outcome.status = "waiting"
        outcome.notes.append("It waits for the payment's success.")
    elif fact.order and payment.order is None and not _attach(payment, fact.order):
        outcome.ignore("It is for no order of this shop.")


def _attach(payment: LockedPayment, reference: str) -> bool:
    """Attach the payment to the order or top-up that a reference names. Return whether one does."""
    if customers.wallet_of_top_up(reference, payment.provider_code):
        payment.top_up_id = reference
        return True
    payment.order = payment.named_orders.get(reference, payment.order)
    return reference in payment.named_orders


def _credit(payment: LockedPayment, fact: PaymentFact, outcome: Outcome, reads: Reads) -> None:
    """Credit a successful payment to its buyer's wallet."""
    wallet = _find_buyer(payment, fact, outcome, reads)
    if wallet is None:
        outcome.ignore("It is for no order of this shop, and names no wallet.")
        return
    if payment.order and payment.order.status == "expired" and payment.order.coupon_id:
        coupons.lock(payment.order.coupon_id)  # Before the wallet, as a checkout does.
    payment.wallet, payment.amount = wallet, fact.amount or ZERO
    payment.credited_by = outcome.event_id
    postings.post(
        outcome, "payment", wallet, payment.amount, payment_id=payment.id, order_id=payment.order_id
    )
    if payment.order:
        outcome.did(Phrase("Payment of %(amount)s received.", amount=payment.amount))
        payment.order.paid += payment.amount
    else:
        outcome.did(Phrase("Top-up of %(amount)s received.", amount=payment.amount))


def _find_buyer(
    payment: LockedPayment, fact: PaymentFact, outcome: Outcome, reads: Reads
) -> Wallet | None:
    """Return the wallet that a success credits, and attach or create the order that it pays."""
    if fact.order:
        _attach(payment, fact.order)
    if payment.order:
        return payment.order.wallet
    if payment.top_up_id:
        return customers.wallet_of_top_up(payment.top_up_id, payment.provider_code)

    line = reads.line_item(fact)
    if not fact.email:
        if line:
            detail = f"A payment for {line.sku!r} names no e-mail address. Nothing was posted."
            incidents.report("unknown_buyer", detail, event_id=outcome.event_id)
        return None

    wallet = reads.wallet(fact.email)
    if line and not line.asks_for and order_store.total_of([line]) < MAX_AMOUNT:
        order_id = reads.new_order_id(payment)
        payment.order = order_store.create(order_id, wallet, [line], payment.provider_code)
    elif fact.order:
        detail = f"This provider has no order {fact.order!r}. The money went to the wallet."
        incidents.report("unknown_order", detail, event_id=outcome.event_id)
    elif fact.sku:
        detail = (
            f"No order can be made of {fact.quantity} × {fact.sku!r}. The money went to the wallet."
        )
        incidents.report("unknown_sku", detail, event_id=outcome.event_id)
    return wallet
