"""Computes a payment's state as a pure function of its facts, whatever order they came in."""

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
    """A payment's status and amounts, as its facts give them."""

    status: str
    amount: Decimal = ZERO
    gone_back: Decimal = ZERO
    """What has gone back to the provider. A failed refund, a win or a correction lowers it.

    Each event posts the difference that it makes to this.
    """
    disputed: Decimal = ZERO
    """The sum of the disputes that are not won."""


def uncorrected(facts: Sequence[PaymentFact]) -> list[PaymentFact]:
    """Leave out what staff entered in error. The other functions here expect that to be done."""
    mistaken = {key for fact in facts for key in fact.corrects or ()}
    return [fact for fact in facts if fact.key not in mistaken]


def payment_state(facts: Sequence[PaymentFact]) -> PaymentState:
    """Compute the payment's status, its amount, and how much of that has gone back."""
    successes, cancels = _of_type(facts, "payment.succeeded"), _of_type(facts, "payment.cancelled")
    if not successes:
        failed = _of_type(facts, "payment.failed")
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
    """Return, by dispute id, the amount that each open or lost dispute has taken."""
    standing = _not_won(facts, "payment.disputed", "payment.dispute_lost")
    return _largest((fact.dispute_id, fact.amount) for fact in standing)


def disputes_lost(facts: Sequence[PaymentFact]) -> set[str | None]:
    """Return the ids of the disputes that are lost."""
    return {fact.dispute_id for fact in _not_won(facts, "payment.dispute_lost")}


def _not_won(facts: Sequence[PaymentFact], *types: PaymentType) -> list[PaymentFact]:
    """Return the facts of these types that no win has ended.

    A win ends every fact of its dispute that the provider did not date after it.
    """
    wins = _of_type(facts, "payment.dispute_won")
    return [
        fact
        for fact in _of_type(facts, *types)
        if all(_dated_before(win, fact) for win in wins if win.dispute_id == fact.dispute_id)
    ]


def refunded(facts: Sequence[PaymentFact]) -> Decimal:
    """Return how much of the payment has been refunded.

    Single refunds and running totals describe the same money, so they are never added.
    """
    refunds, failures = (
        _of_type(facts, "payment.refunded"),
        _of_type(facts, "payment.refund_failed"),
    )
    failed = {failure.refund_id for failure in failures}
    singles = _largest(
        (refund.refund_id, refund.amount)
        for refund in refunds
        if refund.refund_id and refund.refund_id not in failed
    )
    totals = [_less_failures(refund, failures) for refund in refunds if refund.is_running_total]
    return max(
        [sum(singles.values(), ZERO) + _confirmed_only_by_staff([*refunds, *failures]), *totals]
    )


def _confirmed_only_by_staff(facts: Sequence[PaymentFact]) -> Decimal:
    """Add up the refunds that staff saw in the provider's panel, and that it has not reported.

    It may report one without our reference, so a new refund of the same amount is taken for the
    same.
    """
    reported = [fact for fact in facts if fact.refund_id]
    named = {fact.refund_reference for fact in reported}
    seen = [fact for fact in facts if fact.refund_reference and fact.refund_reference not in named]
    if not seen:
        return ZERO
    others = {fact.refund_id for fact in reported if fact.refund_reference}
    others |= set.intersection(*(set(fact.earlier_refund_ids or ()) for fact in seen))
    unnamed = _largest(
        (fact.refund_id, fact.amount) for fact in reported if fact.refund_id not in others
    )
    amounts = _largest((fact.refund_reference, fact.amount) for fact in seen)
    return sum((Counter(amounts.values()) - Counter(unnamed.values())).elements(), ZERO)


def _less_failures(total: PaymentFact, failures: Sequence[PaymentFact]) -> Decimal:
    """Return a running total less the failed refunds that it still counted.

    A running total counts a refund from its beginning until it fails.
    """
    over = {failure.refund_id for failure in failures if _dated_before(failure, total)}
    counted = _largest(
        (failure.refund_id, failure.amount)
        for failure in failures
        if failure.refund_id not in over
        and failure.refund_began_at
        and (total.happened_at is None or failure.refund_began_at <= total.happened_at)
    )
    return (total.amount or ZERO) - sum(counted.values(), ZERO)


def _of_type(facts: Sequence[PaymentFact], *types: PaymentType) -> list[PaymentFact]:
    return [fact for fact in facts if fact.type in types]


def _dated_before(fact: PaymentFact, other: PaymentFact) -> bool:
    return bool(fact.happened_at and other.happened_at and fact.happened_at < other.happened_at)


def _largest(amounts: Iterable[tuple[str | None, Decimal | None]]) -> dict[str | None, Decimal]:
    """Return the largest amount that is given for each id."""
    largest: dict[str | None, Decimal] = {}
    for name, amount in amounts:
        largest[name] = max(largest.get(name, ZERO), amount or ZERO)
    return largest
