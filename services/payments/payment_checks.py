"""Finds signed facts that contradict the shop or an earlier fact, and removes surcharges."""

from models import query
from providers.facts import PaymentFact
from services.events import incidents
from services.events.outcome import LockedPayment
from services.ledger import customers, data_subjects
from tenants.scope import current_tenant


def find_mismatch(payment: LockedPayment, fact: PaymentFact) -> tuple[incidents.Kind, str] | None:
    """Return the kind of incident and the reason if a fact contradicts the shop or the payment."""
    tenant = current_tenant()
    found: tuple[incidents.Kind, str]
    if fact.live is not None and fact.live != tenant.live:
        sent, here = ("live", "test") if fact.live else ("test", "live")
        found = "mode_mismatch", f"A {sent} event came to a {here} shop."
    elif fact.currency not in (None, tenant.currency):
        found = "currency_mismatch", f"The money is in {fact.currency}, not {tenant.currency}."
    elif fact.is_success and payment.wallet and fact.amount != payment.amount:
        found = "payment_mismatch", "This transaction was reported before, with another amount."
    elif fact.is_success and payment.wallet and _names_another_buyer(payment, fact):
        found = "payment_mismatch", "This transaction was reported before, for another purchase."
    else:
        return None
    return found if _is_ours(payment, fact) else None


def _is_ours(payment: LockedPayment, fact: PaymentFact) -> bool:
    """Tell whether the payment is this shop's.

    On a shared provider account many payments are somebody else's, and need no incident.
    """
    if payment.wallet or payment.order or fact.email:
        return True
    reference, code = fact.order or "", payment.provider_code
    return bool(reference in payment.named_orders or customers.wallet_of_top_up(reference, code))


def _names_another_buyer(payment: LockedPayment, fact: PaymentFact) -> bool:
    first = next(known for known in payment.facts if known.is_success)
    if fact.order:
        ours = payment.order and payment.order is payment.named_orders.get(fact.order)
        return fact.order != first.order and not ours and fact.order != payment.top_up_id
    email = first.email if data_subjects.is_anonymous(first.email or "") else fact.email
    asked = (fact.sku, fact.quantity, email)
    return fact.names_buyer and asked != (first.sku, first.quantity, first.email)


def without_surcharge(fact: PaymentFact, provider_code: str) -> PaymentFact:
    """Return the fact, with no more than the amount that we asked the provider to collect."""
    if not (fact.may_include_surcharge and fact.amount):
        return fact
    asked = query.value(
        """
        SELECT total FROM orders WHERE id = :id AND provider_code = :code
        UNION ALL SELECT amount FROM top_ups WHERE id = :id AND provider_code = :code
        """,
        id=fact.order,
        code=provider_code,
    )
    return fact.model_copy(update={"amount": asked}) if asked and asked < fact.amount else fact
