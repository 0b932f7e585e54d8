"""Turns what finance records about a payment's money into facts, and settles them as usual."""

from collections.abc import Sequence
from decimal import Decimal

from models import Payment
from providers.facts import PaymentFact
from services.common.i18n import _
from services.common.refusals import Conflict
from services.events import event_store
from services.events.event_store import Subject
from services.payments import refund_states
from services.settlement.settle import settle_subject
from tenants.log_context import bind_event_id


def new_key(payment: Payment, key: str) -> str:
    """Make a key free again for an entry that follows a correction. The payment must be locked."""
    corrections = sum(bool(fact.corrects) for fact in refund_states.all_settled_facts(payment))
    return f"{key}:{corrections}" if corrections else key


def correct(payment: Payment, mistaken: Sequence[PaymentFact], amount: Decimal) -> None:
    """Take back facts that staff entered about one refund or one chargeback."""
    fact = PaymentFact(
        key=new_key(payment, f"{payment.id}:corrected"),
        type="payment.corrected",
        transaction_id=payment.transaction_id,
        amount=amount,
        dispute_id=mistaken[0].dispute_id,
        refund_reference=mistaken[0].refund_reference,
        corrects=[entry.key for entry in mistaken],
    )
    post(payment, fact)


def post(payment: Payment, fact: PaymentFact) -> None:
    """Store and settle a fact about a payment that the caller has locked.

    It refuses while the payment has an unsettled event, which may be about the same money.
    """
    if not payment.amount:  # Its facts still hold the old amount, and would bring it back.
        raise Conflict(_("This transfer was corrected, so nothing more can be recorded for it."))
    if refund_states.has_unsettled_events(payment):
        raise Conflict(_("News of this payment has yet to be applied. Try again in a moment."))
    bind_event_id(event_store.id_of(payment.provider_code, fact))
    event_store.store(None, payment.provider_code, fact)
    settle_subject(Subject(payment.provider_code, fact.subject))
