"""A payment's state: a pure function of the facts known about it, whatever order they came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from providers.facts import PaymentFact
from services.money import ZERO


@dataclass(frozen=True)
class PaymentState:
    status: str
    amount: Decimal = ZERO
    gone_back: Decimal = ZERO
    """It never shrinks as facts are added, so each event can post the difference it makes."""


def payment_state(facts: Sequence[PaymentFact]) -> PaymentState:
    successes = [fact for fact in facts if fact.type == "payment.succeeded"]
    cancels = [fact for fact in facts if fact.type == "payment.cancelled"]
    if not successes:
        failed = any(fact.type == "payment.failed" for fact in facts)
        return PaymentState("cancelled" if cancels else "failed" if failed else "pending")

    # Successes agree on the amount: one that does not is an incident, and never gets here.
    amount = successes[0].amount or ZERO
    if any(not _dated_before(cancel, success) for cancel in cancels for success in successes):
        return PaymentState("cancelled", amount, amount)
    gone_back = min(amount, _refunded([fact for fact in facts if fact.type == "payment.refunded"]))
    return PaymentState("refunded" if gone_back == amount > 0 else "succeeded", amount, gone_back)


def _dated_before(one: PaymentFact, other: PaymentFact) -> bool:
    return bool(one.happened_at and other.happened_at and one.happened_at < other.happened_at)


def _refunded(refunds: Sequence[PaymentFact]) -> Decimal:
    """Single refunds and running totals describe the same money, so they are never added."""
    largest: dict[str | None, Decimal] = {}
    for refund in refunds:
        largest[refund.refund_id] = max(largest.get(refund.refund_id, ZERO), refund.amount or ZERO)
    running_total = largest.pop(None, ZERO)
    return max(running_total, sum(largest.values(), ZERO))
