"""A payment's disputes, and those that finance records because the provider told only by mail."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Literal

from models import Payment, User, db, query
from providers.facts import PaymentFact
from services import activity, formats, purchases, staff_facts, transfer_references
from services.money import ZERO
from services.payment_state import disputes_lost, disputes_not_won
from services.phrases import Phrase
from services.refusals import Conflict, Invalid, NotFound
from services.words import _

BY_HAND = "chargeback:"
"""Begins the id of a dispute that finance recorded."""


@dataclass(frozen=True)
class Dispute:
    id: str
    state: Literal["inquiry", "open", "lost", "won"]
    amount: Decimal
    reason: str | None
    respond_by: datetime | None
    heard_at: datetime

    @property
    def is_by_hand(self) -> bool:
        return self.id.startswith(BY_HAND)

    @property
    def reference(self) -> str:
        return self.id.removeprefix(BY_HAND)


def of(payment: Payment) -> list[Dispute]:
    rows = query.rows(
        """
        SELECT fact, received_at FROM events
        WHERE subject = :subject AND provider_code = :code AND status = 'settled'
          AND fact ->> 'dispute_id' IS NOT NULL ORDER BY seq
        """,
        subject=f"payment:{payment.transaction_id}",
        code=payment.provider_code,
    )
    told: dict[str, list[PaymentFact]] = {}
    heard_at: dict[str, datetime] = {}
    for row in rows:
        told.setdefault(row.fact["dispute_id"], []).append(PaymentFact.model_validate(row.fact))
        heard_at.setdefault(row.fact["dispute_id"], row.received_at)
    return [_summed_up(it, told[it], heard_at[it]) for it in told]


def _summed_up(dispute_id: str, facts: list[PaymentFact], heard_at: datetime) -> Dispute:
    taken = disputes_not_won(facts).get(dispute_id)
    is_lost = dispute_id in disputes_lost(facts)
    return Dispute(
        id=dispute_id,
        state="won" if taken is None else "lost" if is_lost else "open" if taken else "inquiry",
        amount=max(fact.amount or ZERO for fact in facts),
        reason=next((fact.detail for fact in facts if fact.detail), None),
        respond_by=max((fact.respond_by for fact in facts if fact.respond_by), default=None),
        heard_at=heard_at,
    )


def are_reported(payment: Payment) -> bool:
    """By its provider. One recorded by hand would then count twice, and outlast a win."""
    at = purchases.at_gateway(payment.paid_for)
    return at is not None and at.gateway.reports_disputes


def record_chargeback(
    user: User, payment: Payment, reference: str, amount: Decimal, reason: str | None
) -> bool:
    """Keyed by the provider's number for the case. False if just this was recorded before."""
    if not (number := transfer_references.squeezed(reference)):
        raise Invalid(_("This needs a letter or a digit."), field="reference")
    if are_reported(payment):
        raise Conflict(_("This provider reports its disputes itself."))
    known = _locked(payment)
    if same := next((it for it in known if it.id == BY_HAND + number), None):
        if same.amount == amount:
            return False
        earlier = formats.money(same.amount)
        raise Conflict(
            _("This case is recorded with %(amount)s.", amount=earlier), field="reference"
        )
    if any(not it.is_by_hand and it.state in ("open", "lost") for it in known):
        raise Conflict(_("The provider has reported this payment's dispute itself."))
    if amount > (left := payment.amount - payment.refunded):
        raise Invalid(
            _("Only %(left)s of this payment has not gone back.", left=formats.money(left)),
            field="amount",
        )
    _tell(payment, "disputed", BY_HAND + number, amount, reason)
    what = Phrase("Recorded the chargeback %(case)s of %(amount)s.", case=number, amount=amount)
    activity.record(user, "chargeback.recorded", what, payment.id)
    return True


def record_win(user: User, payment: Payment, dispute_id: str) -> None:
    """The provider gave the money of a recorded chargeback back, or it was recorded in error."""
    found = next((it for it in _locked(payment) if it.id == dispute_id and it.is_by_hand), None)
    if found is None:
        raise NotFound(_("No such chargeback was recorded."))
    if found.state != "won":
        _tell(payment, "dispute_won", found.id, found.amount, None)
        what = Phrase("Reversed the chargeback %(case)s.", case=found.reference)
        activity.record(user, "chargeback.reversed", what, payment.id)


def _locked(payment: Payment) -> list[Dispute]:
    db.session.refresh(payment, with_for_update={"key_share": True})
    return of(payment)


def _tell(
    payment: Payment,
    step: Literal["disputed", "dispute_won"],
    dispute_id: str,
    amount: Decimal,
    reason: str | None,
) -> None:
    fact = PaymentFact(
        key=f"{payment.id}:{dispute_id}:{step}",
        type="payment.disputed" if step == "disputed" else "payment.dispute_won",
        transaction_id=payment.transaction_id,
        dispute_id=dispute_id,
        amount=amount,
        detail=reason,
    )
    staff_facts.post(payment, fact)
