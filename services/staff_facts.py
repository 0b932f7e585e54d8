"""What finance says has become of a payment's money, as a fact for the ordinary settle."""

from models import Payment
from providers.facts import PaymentFact
from services import events, refund_states
from services.events import Subject
from services.refusals import Conflict
from services.settle import settle
from services.words import _
from tenants.log_context import now_about


def post(payment: Payment, fact: PaymentFact) -> None:
    """Of a locked payment. Not while an event of it waits, which may tell of the same money."""
    if refund_states.has_unsettled_events(payment):
        raise Conflict(_("News of this payment has yet to be applied. Try again in a moment."))
    now_about(events.id_of(payment.provider_code, fact))
    events.store(None, payment.provider_code, fact)
    settle(Subject(payment.provider_code, fact.subject))
