"""Taking refunds to their provider: claim, look, mark, commit, call, record. It commits as it goes.

A refund is marked as called before the call. Whoever finds the mark asks the provider about it, and
only a certain "no such refund" takes the mark off. So no call and no crash refunds twice.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from models import Refund, db
from providers.adapter import CallFailed, CallRefused, NotReached
from providers.facts import PaymentFact
from providers.gateway import RefundAnswer, RefundRequest
from services.common import outbound, phrases, retries
from services.common.phrases import Phrase
from services.connections import connection_store, gateway_lookup
from services.connections.gateway_lookup import AtGateway
from services.events import event_store, incidents
from services.orders import refundable
from services.payments import refund_states
from services.payments.refund_states import Locked, now, providers_words
from services.provider_calls import payment_polling
from tenants.log_context import log_after_commit, now_about

BACKOFF = retries.Backoff((1, 3, 20, 60, 300, 900, 3600))
"""The last wait goes on for ever, but only for a refund that was called."""
TRIES_BEFORE_AN_INCIDENT = 6
"""Some six minutes: until then, a provider's own reports may not show it either."""
MAX_CALLS = 3
FRESH_FOR = timedelta(seconds=30)
"""What the provider said of the payment."""
PATIENCE = timedelta(days=7)
"""With a refund that the provider has taken on."""


@dataclass
class _Claim:
    refund_id: str
    at: AtGateway
    until: datetime | None
    """The `due_at` that we set. With any other, the refund has ended or is another worker's."""

    def lock(self) -> Locked | None:
        it = refund_states.lock(self.refund_id)
        return it if it.refund.due_at == self.until else None

    def request(self, refund: Refund) -> RefundRequest:
        return RefundRequest(
            refund.id,
            self.at.purchase,
            refund.amount,
            refund.created_at,
            connection_store.hook_url(self.at.connection),
            frozenset(refund.known_ids or ()),
        )

    def words(self, error: CallFailed) -> str:
        return providers_words(self.at.gateway.without_secrets(str(error)))


def send_next(connection: str) -> bool:
    """One step for one of the connection's due refunds. False if none is due."""
    claimed = retries.claim(
        "refunds",
        "connection = :connection AND refund_is_due(refunds)",
        """
        id, event_id, due_at, called_at, checked_at > now() - :fresh AS is_checked,
        (SELECT coalesce(order_id, top_up_id) FROM payments WHERE id = payment_id) AS paid_for,
        (SELECT transaction_id FROM payments WHERE id = payment_id)
        """,
        outbound.LEASE,
        connection=connection,
        fresh=FRESH_FOR,
    )
    return retries.perform(claimed, _take_to_provider)


def _take_to_provider(row: Any) -> None:
    now_about(row.event_id)
    if (at := gateway_lookup.at_gateway(row.paid_for, row.transaction_id)) is None:
        raise LookupError(f"{row.id} has lost its checkout")
    claim = _Claim(row.id, at, row.due_at)
    if row.called_at:
        _ask(claim)
    elif row.is_checked or _look_at_the_payment(claim):
        _send(claim)


def _look_at_the_payment(claim: _Claim) -> bool:
    """It may have been refunded in the provider's panel, and not every provider tells of that."""
    try:
        payment_polling.ask(claim.at)
    except CallFailed as error:
        if it := claim.lock():
            _not_sent(it, error, claim.words(error))
        return False
    if it := claim.lock():
        it.refund.checked_at = now()
    return it is not None


def _send(claim: _Claim) -> None:
    if not ((it := claim.lock()) and _may_go(it)):
        return
    refund = it.refund
    if refund.known_ids is None:
        known = {fact.refund_id for fact in refund_states.settled_facts(it.payment)}
        refund.known_ids = sorted(filter(None, known))
    tries, refund.tries, refund.calls = refund.tries, 0, refund.calls + 1
    refund.called_at, refund.detail = now(), None
    refund.due_at = claim.until = refund.called_at + outbound.LEASE
    request = claim.request(refund)
    log_after_commit("refund called", refund=refund.id, calls=refund.calls)
    db.session.commit()

    try:
        answer = claim.at.gateway.refund(request, outbound.under_one_deadline())
    except CallFailed as error:
        if it := claim.lock():
            _no_answer(it, error, claim.words(error), tries)
    else:
        _record(claim, answer)


def _may_go(it: Locked) -> bool:
    if refund_states.has_unsettled_events(it.payment):
        _try_later(it, Phrase("News of this payment has yet to be applied."))
        return False
    gone = refundable.at_source(it.payment.id).gone_otherwise
    if (unseen := gone - it.refund.gone_otherwise) > 0:
        it.fail(
            Phrase(
                "It was not sent: the provider reports that %(amount)s of this payment has gone "
                "back some other way. Refund again if more is owed.",
                amount=unseen,
            )
        )
        return False
    it.refund.gone_otherwise = gone
    return True


def _no_answer(it: Locked, error: CallFailed, why: str, tries_before: int) -> None:
    refund = it.refund
    if not isinstance(error, NotReached | CallRefused):
        _leave_unknown(it, why)
    elif _is_final(error) and refund.calls > 1:
        # It may refuse this call because an earlier one has got through after all.
        refund.calls = MAX_CALLS
        _leave_unknown(it, why)
    else:
        refund.called_at, refund.calls, refund.tries = None, refund.calls - 1, tries_before
        refund.known_ids = refund.known_ids if refund.calls else None
        _not_sent(it, error, why)


def _is_final(error: CallFailed) -> bool:
    return isinstance(error, CallRefused) and not error.is_passing


def _not_sent(it: Locked, error: CallFailed, why: str) -> None:
    if _is_final(error):
        it.fail(Phrase("Nothing was refunded. %(why)s", why=why))
    else:
        _try_later(it, Phrase("The provider could not be asked: %(why)s", why=why))


def _try_later(it: Locked, why: Phrase) -> None:
    """For one that is surely not at the provider."""
    if it.refund.tries >= len(BACKOFF.seconds):
        it.fail(why)
    else:
        _wait(it.refund, why)


def _wait(refund: Refund, why: Phrase | None) -> None:
    refund.due_at = now() + BACKOFF.after(refund.tries)
    refund.detail = phrases.stored([why]) if why else None


def _ask(claim: _Claim) -> None:
    if (it := claim.lock()) is None:
        return
    if it.refund.status == "queued":  # Its worker stopped during the call.
        it.refund.status = "unknown"
    request = claim.request(it.refund)
    db.session.commit()
    try:
        answer = claim.at.gateway.find_refund(request, outbound.under_one_deadline())
    except CallFailed as error:
        if it := claim.lock():
            _leave_unknown(it, claim.words(error))
        return
    if answer:
        _record(claim, answer)
    elif it := claim.lock():
        _not_found(it, claim.at.gateway.refund_shows_within)


def _not_found(it: Locked, calm: timedelta) -> None:
    refund = it.refund
    if refund.status == "pending":
        _wait(refund, Phrase("The provider took it on, and now does not find it."))
        _doubt(it, refund.tries >= TRIES_BEFORE_AN_INCIDENT)
    elif refund.called_at and now() < refund.called_at + calm:
        refund.due_at = refund.called_at + calm
    elif refund.calls >= MAX_CALLS:
        last = phrases.told(refund.detail) if refund.detail else ""
        it.fail(Phrase("The provider did not carry it out. %(last)s", last=last))
    else:
        refund.status, refund.tries, refund.due_at = "queued", 0, now()
        refund.called_at = refund.checked_at = refund.doubted_at = None
        incidents.resolve("refund_unknown", refund.event_id)


def _leave_unknown(it: Locked, why: str) -> None:
    refund = it.refund
    if refund.status == "queued":
        refund.status = "unknown"
    _wait(refund, Phrase("The provider's last answer: %(why)s", why=why))
    _doubt(it, refund.tries >= TRIES_BEFORE_AN_INCIDENT and refund.status == "unknown")


def _doubt(it: Locked, is_time: bool) -> None:
    refund = it.refund
    is_overdue = refund.called_at is not None and now() > refund.called_at + PATIENCE
    if (is_time or is_overdue) and refund.doubted_at is None:
        refund.doubted_at = now()
        it.report("refund_unknown", "has no outcome. Look for it in the provider's panel.")


def _record(claim: _Claim, answer: RefundAnswer) -> None:
    """What the provider says counts even if our claim has run out. Settle does the posting."""
    it = refund_states.lock(claim.refund_id)
    refund = it.refund
    refund.provider_id = refund.provider_id or answer.refund_id
    if isinstance(answer, PaymentFact):
        fact = answer.model_copy(update={"refund_reference": refund.id})
        event_store.store_polled(claim.at.connection, claim.at.provider_code, fact)
    if refund.due_at:
        refund.status, refund.called_at = "pending", refund.called_at or now()
        _wait(refund, None)
    it.catch_up()
    if refund.due_at:
        _doubt(it, is_time=False)
