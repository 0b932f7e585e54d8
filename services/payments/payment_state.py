"""A payment's state: a pure function of the facts known about it, whatever order they came in."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from providers.facts import PaymentFact, PaymentType
from services.common.money import ZERO

BY_HAND = "by-hand:"
"""Begins the key of a refund that finance has recorded."""


@dataclass(frozen=True)
class PaymentState:
    status: str
    amount: Decimal = ZERO
    gone_back: Decimal = ZERO
    """Each event posts the difference it makes: a failed refund, win or correction lowers it."""
    disputed: Decimal = ZERO
    """Of the disputes that are not won."""


def uncorrected(facts: Sequence[PaymentFact]) -> list[PaymentFact]:
    """Leave out what staff entered in error. The other functions here expect that to be done."""
    mistaken = {key for fact in facts for key in fact.corrects or ()}
    return [fact for fact in facts if fact.key not in mistaken]


def payment_state(facts: Sequence[PaymentFact]) -> PaymentState:
    successes, cancels = _of(facts, "payment.succeeded"), _of(facts, "payment.cancelled")
    if not successes:
        failed = _of(facts, "payment.failed")
        return PaymentState("cancelled" if cancels else "failed" if failed else "pending")

    # Successes agree on the amount: one that does not is an incident, and never gets here.
    amount = successes[0].amount or ZERO
    if any(not _dated_before(cancel, success) for cancel in cancels for success in successes):
        return PaymentState("cancelled", amount, amount)
    disputed = sum(disputes_not_won(facts).values(), ZERO)
    gone_back = min(amount, refunded(facts) + disputed)
    status = "disputed" if disputed else "refunded" if gone_back == amount > 0 else "succeeded"
    return PaymentState(status, amount, gone_back, disputed)


def disputes_not_won(facts: Sequence[PaymentFact]) -> dict[str | None, Decimal]:
    """What each has taken."""
    standing = _not_won(facts, "payment.disputed", "payment.dispute_lost")
    return _largest((fact.dispute_id, fact.amount) for fact in standing)


def disputes_lost(facts: Sequence[PaymentFact]) -> set[str | None]:
    return {fact.dispute_id for fact in _not_won(facts, "payment.dispute_lost")}


def _not_won(facts: Sequence[PaymentFact], *types: PaymentType) -> list[PaymentFact]:
    """A win ends whatever the provider did not date after it."""
    wins = _of(facts, "payment.dispute_won")
    return [
        fact
        for fact in _of(facts, *types)
        if all(_dated_before(win, fact) for win in wins if win.dispute_id == fact.dispute_id)
    ]


def refunded(facts: Sequence[PaymentFact]) -> Decimal:
    """Single refunds and running totals describe the same money, so they are never added."""
    refunds, failures = _of(facts, "payment.refunded"), _of(facts, "payment.refund_failed")
    failed = {failure.refund_id for failure in failures}
    singles = _largest(
        (it.refund_id, it.amount) for it in refunds if it.refund_id and it.refund_id not in failed
    )
    totals = [_less_failures(it, failures) for it in refunds if it.is_running_total]
    return max([sum(singles.values(), ZERO) + _on_staffs_word([*refunds, *failures]), *totals])


def _on_staffs_word(facts: Sequence[PaymentFact]) -> Decimal:
    """Refunds seen in the provider's panel count until the provider tells of them itself.

    It may do so without our reference, so a new refund of the same amount is taken for the same.
    """
    told = [it for it in facts if it.refund_id]
    named = {it.refund_reference for it in told}
    seen = [it for it in facts if it.refund_reference and it.refund_reference not in named]
    if not seen:
        return ZERO
    others = {it.refund_id for it in told if it.refund_reference}
    others |= set.intersection(*(set(it.earlier_refund_ids or ()) for it in seen))
    unnamed = _largest((it.refund_id, it.amount) for it in told if it.refund_id not in others)
    amounts = _largest((it.refund_reference, it.amount) for it in seen)
    return sum((Counter(amounts.values()) - Counter(unnamed.values())).elements(), ZERO)


def _less_failures(total: PaymentFact, failures: Sequence[PaymentFact]) -> Decimal:
    """A running total counts a refund from its beginning until it fails."""
    over = {failure.refund_id for failure in failures if _dated_before(failure, total)}
    counted = _largest(
        (it.refund_id, it.amount)
        for it in failures
        if it.refund_id not in over
        and it.refund_began_at
        and (total.happened_at is None or it.refund_began_at <= total.happened_at)
    )
    return (total.amount or ZERO) - sum(counted.values(), ZERO)


def _of(facts: Sequence[PaymentFact], *types: PaymentType) -> list[PaymentFact]:
    return [fact for fact in facts if fact.type in types]


def _dated_before(one: PaymentFact, other: PaymentFact) -> bool:
    return bool(one.happened_at and other.happened_at and one.happened_at < other.happened_at)


def _largest(amounts: Iterable[tuple[str | None, Decimal | None]]) -> dict[str | None, Decimal]:
    largest: dict[str | None, Decimal] = {}
    for name, amount in amounts:
        largest[name] = max(largest.get(name, ZERO), amount or ZERO)
    return largest
