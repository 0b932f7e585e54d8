"""Lists a payment's disputes, and records those that a provider reports only by mail."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Literal

from sqlalchemy import select

from models import Payment, User, db, query
from providers.facts import PaymentFact
from services.common import formats
from services.common.i18n import _
from services.common.money import ZERO, rounded
from services.common.phrases import Phrase
from services.common.refusals import Conflict, Invalid, NotFound
from services.connections import gateway_lookup
from services.events import activity
from services.finance import look_alikes, manual_payment_events
from services.ledger import transfer_references
from services.orders import order_links
from services.payments.payment_state import disputes_lost, disputes_not_won, uncorrected

BY_HAND = "chargeback:"
"""The prefix of the id of a dispute that finance recorded."""


@dataclass(frozen=True)
class Dispute:
    id: str
    state: Literal["inquiry", "open", "lost", "won", "corrected"]
    amount: Decimal
    reason: str | None
    respond_by: datetime | None
    heard_at: datetime
    facts: Sequence[PaymentFact]

    @property
    def is_by_hand(self) -> bool:
        return self.id.startswith(BY_HAND)

    @property
    def reference(self) -> str:
        return self.id.split(":")[1] if self.is_by_hand else self.id


def for_payment(payment: Payment) -> list[Dispute]:
    """List a payment's disputes, with those that were recorded in error."""
    rows = query.rows(
        """
        SELECT fact, received_at FROM events
        WHERE subject = :subject AND provider_code = :code AND status = 'settled'
          AND fact ->> 'dispute_id' IS NOT NULL ORDER BY seq
        """,
        subject=f"payment:{payment.transaction_id}",
        code=payment.provider_code,
    )
    facts: dict[str, list[PaymentFact]] = {}
    heard_at: dict[str, datetime] = {}
    for row in rows:
        facts.setdefault(row.fact["dispute_id"], []).append(PaymentFact.model_validate(row.fact))
        heard_at.setdefault(row.fact["dispute_id"], row.received_at)
    return [_summarise(dispute_id, facts[dispute_id], heard_at[dispute_id]) for dispute_id in facts]


def _summarise(dispute_id: str, all_facts: list[PaymentFact], heard_at: datetime) -> Dispute:
    facts = [fact for fact in uncorrected(all_facts) if not fact.corrects]
    if not facts:
        entered = all_facts[0]
        amount = entered.amount or ZERO
        return Dispute(dispute_id, "corrected", amount, entered.detail, None, heard_at, facts)
    taken = disputes_not_won(facts).get(dispute_id)
    is_lost = dispute_id in disputes_lost(facts)
    return Dispute(
        id=dispute_id,
        state="won" if taken is None else "lost" if is_lost else "open" if taken else "inquiry",
        amount=max(fact.amount or ZERO for fact in facts),
        reason=next((fact.detail for fact in facts if fact.detail), None),
        respond_by=max((fact.respond_by for fact in facts if fact.respond_by), default=None),
        heard_at=heard_at,
        facts=facts,
    )


def provider_reports_disputes(payment: Payment) -> bool:
    """Say whether the payment's provider reports disputes itself.

    A dispute recorded by hand would then count twice, and would outlast a win.
    """
    at = gateway_lookup.at_gateway(payment.paid_for)
    return at is not None and at.gateway.reports_disputes


def record_chargeback(
    user: User,
    payment: Payment,
    reference: str,
    amount: Decimal,
    reason: str | None,
    approval: str | None,
) -> bool:
    """Record a case under the provider's number, or return False if it is already recorded.

    A case that looks like another chargeback needs an `approval` token.
    """
    if not (number := transfer_references.squeezed(reference)):
        raise Invalid(_("This needs a letter or a digit."), field="reference")
    if provider_reports_disputes(payment):
        raise Conflict(_("This provider reports its disputes itself."))
    look_alikes.lock_staff_entries()
    known = _lock_disputes(payment)
    entries = [entry for entry in known if entry.is_by_hand and entry.reference == number]
    if same := next((entry for entry in entries if entry.state != "corrected"), None):
        if same.state == "won":
            why = _("This case is recorded as won. If that is wrong, correct it first.")
        elif same.amount != amount:
            why = _(
                "This case is recorded with %(amount)s. If that is wrong, correct it first.",
                amount=formats.money(same.amount),
            )
        else:
            return False
        raise Conflict(why, field="reference")
    if any(not dispute.is_by_hand and dispute.state in ("open", "lost") for dispute in known):
        raise Conflict(_("The provider has reported this payment's dispute itself."))
    if amount > (left := payment.amount - payment.refunded):
        raise Invalid(
            _("Only %(left)s of this payment has not gone back.", left=formats.money(left)),
            field="amount",
        )
    if amount not in (rounded(amount), left):
        raise Invalid(_("This has more decimal places than the currency."), field="amount")
    rivals = _look_alikes(payment, known, number, amount)
    look_alikes.require_approval_of_return(payment.id, number, amount, rivals, approval)
    again = f":{len(entries) + 1}" if entries else ""
    _post_fact(payment, "disputed", BY_HAND + number + again, amount, reason)
    what = Phrase("Recorded the chargeback %(case)s of %(amount)s.", case=number, amount=amount)
    activity.record(user, "chargeback.recorded", what, payment.id)
    return True


def _look_alikes(
    payment: Payment, known: Sequence[Dispute], number: str, amount: Decimal
) -> dict[str, str]:
    """Describe this payment's chargebacks of that amount, and that case on other payments."""
    rivals = {
        dispute.id: _(
            "The case %(case)s already took %(amount)s of this payment.",
            case=dispute.reference,
            amount=formats.money(amount),
        )
        for dispute in known
        if dispute.state == "open" and dispute.amount == amount
    }
    others = select(Payment).where(Payment.id.in_(_payments_with_case(payment, number)))
    for other in db.session.scalars(others).all():
        if any(case.reference == number and case.state == "open" for case in for_payment(other)):
            rivals[other.id] = _(
                "This case is already recorded for payment %(payment)s.",
                payment=order_links.number(other.id),
            )
    return rivals


def _payments_with_case(payment: Payment, number: str) -> list[str]:
    """List the provider's other disputed payments of which an event names this case."""
    found = query.rows(
        """
        SELECT id FROM payments p WHERE provider_code = :code AND status = 'disputed' AND id <> :id
           AND (SELECT true FROM events
                WHERE subject = 'payment:' || p.transaction_id AND provider_code = :code
                  AND split_part(fact ->> 'dispute_id', chr(58), 2) = :number LIMIT 1)
        """,
        code=payment.provider_code,
        id=payment.id,
        number=number,
    )
    return [row.id for row in found]


def record_win(user: User, payment: Payment, dispute_id: str) -> None:
    """Record that the provider gave the money of a recorded chargeback back."""
    found = _lock_recorded(payment, dispute_id)
    if found.state == "corrected":
        raise Conflict(_("This chargeback was recorded in error, and has been corrected."))
    if found.state != "won":
        _post_fact(payment, "dispute_won", found.id, found.amount, None)
        what = Phrase("Reversed the chargeback %(case)s.", case=found.reference)
        activity.record(user, "chargeback.reversed", what, payment.id)


def correct_chargeback(user: User, payment: Payment, dispute_id: str) -> None:
    """Take back a chargeback that was recorded in error, so that its case can be recorded anew."""
    found = _lock_recorded(payment, dispute_id)
    if found.state != "corrected":
        manual_payment_events.correct(payment, found.facts, found.amount)
        what = Phrase(
            "Correction: the chargeback %(case)s of %(amount)s was recorded in error.",
            case=found.reference,
            amount=found.amount,
        )
        activity.record(user, "chargeback.corrected", what, payment.id)


def correct_win(user: User, payment: Payment, dispute_id: str) -> None:
    """Take back a win that was recorded in error, so that the chargeback stands."""
    found = _lock_recorded(payment, dispute_id)
    if found.state == "won":
        wins = [fact for fact in found.facts if fact.type == "payment.dispute_won"]
        manual_payment_events.correct(payment, wins, found.amount)
        what = Phrase(
            "Correction: the chargeback %(case)s has not come back.", case=found.reference
        )
        activity.record(user, "chargeback.corrected", what, payment.id)


def _lock_recorded(payment: Payment, dispute_id: str) -> Dispute:
    for dispute in _lock_disputes(payment):
        if dispute.id == dispute_id and dispute.is_by_hand:
            return dispute
    raise NotFound(_("No such chargeback was recorded."))


def _lock_disputes(payment: Payment) -> list[Dispute]:
    db.session.refresh(payment, with_for_update={"key_share": True})
    return for_payment(payment)


def _post_fact(
    payment: Payment,
    step: Literal["disputed", "dispute_won"],
    dispute_id: str,
    amount: Decimal,
    reason: str | None,
) -> None:
    fact = PaymentFact(
        key=manual_payment_events.new_key(payment, f"{payment.id}:{dispute_id}:{step}"),
        type="payment.disputed" if step == "disputed" else "payment.dispute_won",
        transaction_id=payment.transaction_id,
        dispute_id=dispute_id,
        amount=amount,
        detail=reason,
    )
    manual_payment_events.post(payment, fact)
