"""Tells finance of a payment's disputes and failed refunds, whether or not money moves."""

from collections.abc import Sequence

from providers.facts import PaymentFact
from services.common.money import ZERO, with_currency
from services.common.phrases import Phrase
from services.events import incidents
from services.events.outcome import LockedPayment, Outcome
from services.payments.payment_state import BY_HAND, disputes_lost, disputes_not_won, refunded


def report(
    payment: LockedPayment, fact: PaymentFact, earlier: Sequence[PaymentFact], outcome: Outcome
) -> None:
    """Note what the payment's newest fact changes, and open or resolve its incident.

    Several events may describe the same step, and only the first of them is reported.
    """
    if fact.corrects:
        _report_correction(payment, fact, outcome)
    elif fact.dispute_id:
        _report_dispute(payment, fact, earlier, outcome)
    elif fact.type == "payment.refund_failed" and not any(
        (known.type, known.refund_id) == (fact.type, fact.refund_id) for known in earlier
    ):
        outcome.did(Phrase("A refund failed at the provider."))
        what = f"The refund of {with_currency(fact.amount)}" if fact.amount else "A refund"
        _open_incident("refund_failed", f"{what} did not reach the buyer.", payment, fact, outcome)
    elif _may_repeat_a_refund_by_hand(fact, earlier):
        detail = (
            f"The provider reports a refund of {with_currency(fact.amount or ZERO)}, and one of "
            "that amount was recorded by hand under another reference. Both count. If they are the "
            "same, choose Recorded in error on the one by hand."
        )
        _open_incident("payment_mismatch", detail, payment, fact, outcome)


def _may_repeat_a_refund_by_hand(fact: PaymentFact, earlier: Sequence[PaymentFact]) -> bool:
    """Tell whether a provider's new refund has the amount of one that only finance has recorded."""
    reported = {known.refund_id for known in earlier if not known.key.startswith(BY_HAND)}
    return (
        fact.type == "payment.refunded"
        and not fact.key.startswith(BY_HAND)
        and refunded([*earlier, fact]) > refunded(earlier)
        and any(
            known.key.startswith(BY_HAND)
            and known.refund_id not in {None, *reported}
            and known.amount == fact.amount
            for known in earlier
        )
    )


def _report_correction(payment: LockedPayment, fact: PaymentFact, outcome: Outcome) -> None:
    amount, standing = fact.amount or ZERO, disputes_not_won(payment.facts)
    if fact.dispute_id is None:
        what = Phrase("Correction: the refund of %(amount)s was recorded in error.", amount=amount)
    elif fact.dispute_id in standing:
        what = Phrase("Correction: the chargeback of %(amount)s has not come back.", amount=amount)
        detail = f"The buyer disputes {with_currency(amount)}, which the provider has taken back."
        _open_incident("dispute", detail, payment, fact, outcome)
    else:
        what = Phrase(
            "Correction: the chargeback of %(amount)s was recorded in error.", amount=amount
        )
        if not standing:
            incidents.resolve_for_subject_of("dispute", outcome.event_id)
    outcome.did(what)


def _report_dispute(
    payment: LockedPayment, fact: PaymentFact, earlier: Sequence[PaymentFact], outcome: Outcome
) -> None:
    before, standing = disputes_not_won(earlier), disputes_not_won(payment.facts)
    was, now = before.get(fact.dispute_id), standing.get(fact.dispute_id)
    if now is None:
        if was is not None:
            outcome.did(Phrase("The dispute ended in the shop's favour."))
            if not standing:
                incidents.resolve_for_subject_of("dispute", outcome.event_id)
        return

    is_lost = fact.dispute_id in disputes_lost(payment.facts) - disputes_lost(earlier)
    if is_lost:
        outcome.did(Phrase("The dispute was lost."))
        detail = f"The dispute is lost, and with it {with_currency(now)}."
    elif now and not was:
        outcome.did(Phrase("The buyer disputes the payment."))
        detail = f"The buyer disputes {with_currency(now)}, which the provider has taken back."
    elif was is None:
        outcome.did(Phrase("The buyer's bank asks about the payment."))
        detail = "The buyer's bank asks about the payment. No money has been taken yet."
    else:
        return
    if (gone := refunded(payment.facts)) and gone + now > payment.amount:
        detail += (
            f" {with_currency(gone)} was refunded as well, so the buyer has more than they paid."
        )
    if fact.respond_by and not is_lost:
        detail += f" Answer by {fact.respond_by:%Y-%m-%d %H:%M} UTC."
    if before.keys() == {fact.dispute_id}:  # The new incident takes the place of its last one.
        incidents.resolve_for_subject_of("dispute", outcome.event_id)
    _open_incident("dispute", detail, payment, fact, outcome)


def _open_incident(
    kind: incidents.Kind, detail: str, payment: LockedPayment, fact: PaymentFact, outcome: Outcome
) -> None:
    reason = f" Reason: {fact.detail}" if fact.detail else ""
    order_id = payment.order.id if payment.order else None
    incidents.report(kind, detail + reason, event_id=outcome.event_id, order_id=order_id)
