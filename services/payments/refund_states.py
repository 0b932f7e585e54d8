"""Tracks how the shop's own refunds end, and holds their money until then. It posts nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from models import Payment, Refund, db, query
from models.query import now
from providers.facts import FACT, PaymentFact
from providers.fields import storable
from services.common import phrases
from services.common.job_queue import wake_after_commit
from services.common.money import ZERO, with_currency
from services.common.phrases import Phrase
from services.events import incidents, mail_queue
from services.events.outcome import LockedOrder, LockedPayment
from services.ledger import postings
from services.orders import order_store, refundable
from services.payments import refund_decisions
from services.payments.payment_state import uncorrected

_TYPES = ("payment.refunded", "payment.refund_failed")
_NOT_MADE = ("failed", "corrected")
OF_A_PLAIN_SALE = ("payment.pending", "payment.failed", "payment.succeeded")


@dataclass(frozen=True)
class LockedRefund:
    """A refund with its payment and its order, whose rows this transaction holds."""

    refund: Refund
    payment: Payment
    order: LockedOrder | None

    def end(self, status: str, why: Phrase | None = None) -> None:
        """Give the refund its final status, and update the holds of the other open refunds."""
        _end(self.refund, status, why)
        hold(self.payment.id, self.order)

    def fail(self, why: Phrase) -> None:
        """Fail the refund and open an incident, since whoever asked may have left the page."""
        self.end("failed", why)
        self.report("refund_failed", f"did not reach the buyer. {why}")

    def report(self, kind: incidents.Kind, words: str) -> None:
        """Open an incident whose text is "The refund of <amount>" followed by `words`."""
        _report(self.refund, kind, words)

    def match_settled_facts(self) -> None:
        """Match the payment's refunds with its settled facts again.

        A webhook may have been settled before we knew the refund's id at the provider.
        """
        _match(self.payment, settled_facts(self.payment))
        hold(self.payment.id, self.order)


def lock_payment(payment_id: str) -> tuple[Payment, LockedOrder | None]:
    """Lock a payment and then its order, and return both."""
    payment = db.session.scalars(
        select(Payment)
        .filter_by(id=payment_id)
        .with_for_update(key_share=True)
        .execution_options(populate_existing=True)
    ).one()
    return payment, order_store.lock(payment.order_id) if payment.order_id else None


def lock(refund_id: str) -> LockedRefund:
    """Lock a refund, after its payment and its order."""
    payment_id = query.value("SELECT payment_id FROM refunds WHERE id = :id", id=refund_id)
    payment, order = lock_payment(payment_id)
    [refund] = _locked_rows(id=refund_id)
    return LockedRefund(refund, payment, order)


def _locked_rows(**wanted: str) -> Sequence[Refund]:
    rows = select(Refund).filter_by(**wanted).order_by(Refund.seq).with_for_update(key_share=True)
    return db.session.scalars(rows.execution_options(populate_existing=True)).all()


def settled_facts(payment: Payment) -> list[PaymentFact]:
    """List the payment's settled facts that are about a refund and were not corrected."""
    return [fact for fact in uncorrected(all_settled_facts(payment)) if fact.type in _TYPES]


def facts_of(refund: Refund, payment: Payment) -> list[PaymentFact]:
    """List the settled facts that name this refund, by our id or by the provider's."""
    return [
        fact
        for fact in settled_facts(payment)
        if fact.refund_reference == refund.id
        or (fact.refund_id and fact.refund_id == refund.provider_id)
    ]


def all_settled_facts(payment: Payment) -> list[PaymentFact]:
    """List all the payment's settled facts, in the order of their arrival."""
    found = query.rows(
        """
        SELECT fact FROM events WHERE subject = 'payment:' || :transaction AND provider_code = :code
           AND status = 'settled' AND fact IS NOT NULL ORDER BY seq
        """,
        transaction=payment.transaction_id,
        code=payment.provider_code,
    )
    facts = (FACT.validate_python(row.fact) for row in found)
    return [fact for fact in facts if isinstance(fact, PaymentFact)]


def has_unsettled_events(payment: Payment) -> bool:
    sql = """
        SELECT EXISTS (
            SELECT FROM events WHERE subject = 'payment:' || :transaction AND provider_code = :code
               AND status IN ('pending', 'failed')
        )
    """
    return bool(query.value(sql, transaction=payment.transaction_id, code=payment.provider_code))


def update_from_facts(payment: LockedPayment) -> None:
    """Update a payment's refunds and their holds, once settling has posted and saved it.

    A plain sale costs no statement here.
    """
    refund_facts = [fact for fact in payment.facts if fact.type in _TYPES]
    if refund_facts:
        _match(payment, refund_facts)
        incidents.resolve_failed_refunds()
    is_plain = all(fact.type in OF_A_PLAIN_SALE for fact in payment.facts)
    if not is_plain or (payment.order and payment.order.paid != payment.amount):
        hold(payment.id, payment.order)


def _match(payment: Payment | LockedPayment, facts: Sequence[PaymentFact]) -> None:
    """Bring the status of each of the payment's refunds in line with the facts.

    The provider's report overrides our record, and a failure overrides a success, in whatever order
    they came.
    """
    refunds = _locked_rows(payment_id=payment.id)
    for refund in refunds:
        named = [fact for fact in facts if fact.refund_reference == refund.id]
        refund.provider_id = refund.provider_id or next(
            (fact.refund_id for fact in named if fact.refund_id), None
        )
        if refund.status == "corrected" and refund.way == "by_hand":
            continue  # Its reference is free for the refund that is recorded in its place.
        named += [fact for fact in facts if fact.refund_id and fact.refund_id == refund.provider_id]
        failure = next((fact for fact in named if fact.type == "payment.refund_failed"), None)
        if failure and refund.status not in _NOT_MADE:
            # A dispute or a cancel takes at once what the failure brings back.
            is_in_wallet = refund.status == "succeeded" and payment.status == "succeeded"
            _end(refund, "failed", _failure(failure, is_in_wallet=is_in_wallet))
            if is_in_wallet:
                mail_queue.queue_about_refund(refund.id, "refund_failed")
        elif named and not failure and refund.status != "succeeded":
            if refund.status in _NOT_MADE:
                _revive(refund, refunds)
            _end(refund, "succeeded")
        elif refund.status in ("pending", "unknown") and any(
            fact.is_running_total for fact in facts
        ):
            # The total may count it, and then its money is both gone and held. So ask the provider.
            refund.due_at = now()
            wake_after_commit("dispatch")


def _revive(refund: Refund, payment_refunds: Sequence[Refund]) -> None:
    """Resolve the incident of a refund that was given up, and has been paid out after all.

    If a later refund may have paid the same money again, open an incident about that.
    """
    incidents.resolve("refund_failed", refund.event_id)
    if any(other.seq > refund.seq and other.status not in _NOT_MADE for other in payment_refunds):
        words = "was given up, but has been paid out. See whether a later refund paid it again."
        _report(refund, "refund_revived", words)


def _report(refund: Refund, kind: incidents.Kind, words: str) -> None:
    detail = f"The refund of {with_currency(refund.amount)} {words}"
    incidents.report(kind, detail, event_id=refund.event_id, order_id=refund.order_id)


def _failure(fact: PaymentFact, *, is_in_wallet: bool) -> Phrase:
    why = storable_message(fact.detail or "-")
    if is_in_wallet:
        return Phrase(
            "The provider could not pay it out, so the money is in the buyer's wallet. "
            "Its reason: %(why)s",
            why=why,
        )
    return Phrase("The provider could not pay it out. Its reason: %(why)s", why=why)


def storable_message(words: str) -> str:
    """Cut a provider's message down to a text that can be stored."""
    return storable(words)[:500]


def _end(refund: Refund, status: str, why: Phrase | None = None) -> None:
    refund.status, refund.due_at = status, None
    refund.detail = phrases.to_json([why]) if why else None
    db.session.flush()
    postings.hold_refund(refund.id, refund.customer_id, ZERO)
    incidents.resolve("refund_unknown", refund.event_id)
    if status == "succeeded":
        mail_queue.queue_about_refund(refund.id)
    wake_after_commit("dispatch")  # The payment's next refund may go now.
    refund_decisions.report_result(refund)


def hold(payment_id: str, order: LockedOrder | None) -> None:
    """Hold the money that each open refund will take out of the wallet.

    The rest comes out of the sale, or out of what a pending order holds itself. That changes when
    another of the order's payments completes or ends it, so all the order's refunds are looked at.
    """
    db.session.flush()
    under_way = query.rows(
        """
        SELECT r.id, r.customer_id, r.surplus_spent, r.from_wallet,
               least(r.amount, p.amount - p.refunded) AS amount
        FROM refunds r JOIN payments p ON p.id = r.payment_id
        WHERE r.due_at IS NOT NULL AND (r.payment_id = :payment OR r.order_id = :order)
        ORDER BY r.seq
        """,
        payment=payment_id,
        order=order and order.id,
    )
    if not under_way:
        return
    in_review = query.value(
        """
        SELECT coalesce(sum(p.amount - p.refunded), 0) FROM payments p
        JOIN reviews r ON r.payment_id = p.id AND r.status = 'open'
        WHERE p.id = :payment OR p.order_id = :order
        """,
        payment=payment_id,
        order=order and order.id,
    )
    surplus = order.surplus if order and order.status != "pending" else ZERO
    given = refundable.given_to_wallet(order.id) if order else ZERO
    for refund in under_way:
        given -= refund.from_wallet
        stays = max(refund.surplus_spent, given)
        amount = min(refund.amount, max(surplus - stays, ZERO)) if order else refund.amount
        surplus -= amount
        held_already = min(amount, in_review)  # No review is released during a refund.
        in_review -= held_already
        postings.hold_refund(refund.id, refund.customer_id, amount - held_already)
