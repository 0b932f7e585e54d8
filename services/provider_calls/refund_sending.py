"""Sends refunds to their provider: claim, check, mark, commit, call, record.

It commits as it goes. A refund is marked as called before the call. Whoever finds the mark asks the
provider about it, and only a certain "no such refund" takes the mark off. So no call and no crash
refunds twice.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from models import Refund, db
from models.query import now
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
from services.payments.refund_states import LockedRefund, storable_message
from services.provider_calls import payment_polling
from tenants.log_context import bind_event_id, log_after_commit

TRIES_BEFORE_AN_INCIDENT = 6
"""About six minutes of tries. Until then, the provider's own reports may not show the refund."""
MAX_CALLS = 3
FRESH_FOR = timedelta(seconds=30)
"""How long the provider's answer about the payment is trusted."""
PATIENCE = timedelta(days=7)
"""How long a refund that the provider has accepted may take before it becomes an incident."""


@dataclass
class _Claim:
    refund_id: str
    at: AtGateway
    until: datetime | None
    """The `due_at` that we set. With any other, the refund has ended or is another worker's."""

    def lock(self) -> LockedRefund | None:
        """Lock the refund, and return None if this claim no longer holds."""
        locked = refund_states.lock(self.refund_id)
        return locked if locked.refund.due_at == self.until else None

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
        return storable_message(self.at.gateway.without_secrets(str(error)))


def send_next(connection: str) -> bool:
    """Take one step for one of the connection's due refunds, and return False if none is due."""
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
    bind_event_id(row.event_id)
    if (at := gateway_lookup.at_gateway(row.paid_for, row.transaction_id)) is None:
        raise LookupError(f"{row.id} has lost its checkout")
    claim = _Claim(row.id, at, row.due_at)
    if row.called_at:
        _ask(claim)
    elif row.is_checked or _check_payment(claim):
        _send(claim)


def _check_payment(claim: _Claim) -> bool:
    """Poll the payment before it is refunded, and return whether to go on.

    It may have been refunded in the provider's panel, and not every provider reports that.
    """
    try:
        payment_polling.ask(claim.at)
    except CallFailed as error:
        if locked := claim.lock():
            _not_sent(locked, error, claim.words(error))
        return False
    if locked := claim.lock():
        locked.refund.checked_at = now()
    return locked is not None


def _send(claim: _Claim) -> None:
    if not ((locked := claim.lock()) and _may_send(locked)):
        return
    refund = locked.refund
    if refund.known_ids is None:
        known = {fact.refund_id for fact in refund_states.settled_facts(locked.payment)}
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
        if locked := claim.lock():
            _no_answer(locked, error, claim.words(error), tries)
    else:
        _record(claim, answer)


def _may_send(locked: LockedRefund) -> bool:
    if refund_states.has_unsettled_events(locked.payment):
        _try_later(locked, Phrase("News of this payment has yet to be applied."))
        return False
    gone = refundable.at_source(locked.payment.id).gone_otherwise
    if (unseen := gone - locked.refund.gone_otherwise) > 0:
        locked.fail(
            Phrase(
                "It was not sent: the provider reports that %(amount)s of this payment has gone "
                "back some other way. Refund again if more is owed.",
                amount=unseen,
            )
        )
        return False
    locked.refund.gone_otherwise = gone
    return True


def _no_answer(locked: LockedRefund, error: CallFailed, why: str, tries_before: int) -> None:
    refund = locked.refund
    if not isinstance(error, NotReached | CallRefused):
        _leave_unknown(locked, why)
    elif _is_final(error) and refund.calls > 1:
        # It may refuse this call because an earlier one has got through after all.
        refund.calls = MAX_CALLS
        _leave_unknown(locked, why)
    else:
        refund.called_at, refund.calls, refund.tries = None, refund.calls - 1, tries_before
        refund.known_ids = refund.known_ids if refund.calls else None
        _not_sent(locked, error, why)


def _is_final(error: CallFailed) -> bool:
    return isinstance(error, CallRefused) and not error.is_temporary


def _not_sent(locked: LockedRefund, error: CallFailed, why: str) -> None:
    if _is_final(error):
        locked.fail(Phrase("Nothing was refunded. %(why)s", why=why))
    else:
        _try_later(locked, Phrase("The provider could not be asked: %(why)s", why=why))


def _try_later(locked: LockedRefund, why: Phrase) -> None:
    """Retry a refund that certainly has not reached the provider, or fail it after its last try."""
    if locked.refund.tries >= len(retries.backoff().seconds):
        locked.fail(why)
    else:
        _back_off(locked.refund, why)


def _back_off(refund: Refund, why: Phrase | None) -> None:
    refund.due_at = now() + retries.backoff().after(refund.tries)
    refund.detail = phrases.to_json([why]) if why else None


def _ask(claim: _Claim) -> None:
    """Ask the provider what became of a refund that is marked as called."""
    if (locked := claim.lock()) is None:
        return
    if locked.refund.status == "queued":  # Its worker stopped during the call.
        locked.refund.status = "unknown"
    request = claim.request(locked.refund)
    db.session.commit()
    try:
        answer = claim.at.gateway.find_refund(request, outbound.under_one_deadline())
    except CallFailed as error:
        if locked := claim.lock():
            _leave_unknown(locked, claim.words(error))
        return
    if answer:
        _record(claim, answer)
    elif locked := claim.lock():
        _not_found(locked, claim.at.gateway.refund_shows_within)


def _not_found(locked: LockedRefund, shows_within: timedelta) -> None:
    refund = locked.refund
    if refund.status == "pending":
        _back_off(refund, Phrase("The provider took it on, and now does not find it."))
        _report_if_stuck(locked, refund.tries >= TRIES_BEFORE_AN_INCIDENT)
    elif refund.called_at and now() < refund.called_at + shows_within:
        refund.due_at = refund.called_at + shows_within
    elif refund.calls >= MAX_CALLS:
        last = phrases.translated(refund.detail) if refund.detail else ""
        locked.fail(Phrase("The provider did not carry it out. %(last)s", last=last))
    else:
        refund.status, refund.tries, refund.due_at = "queued", 0, now()
        refund.called_at = refund.checked_at = refund.doubted_at = None
        incidents.resolve("refund_unknown", refund.event_id)


def _leave_unknown(locked: LockedRefund, why: str) -> None:
    refund = locked.refund
    if refund.status == "queued":
        refund.status = "unknown"
    _back_off(refund, Phrase("The provider's last answer: %(why)s", why=why))
    _report_if_stuck(
        locked, refund.tries >= TRIES_BEFORE_AN_INCIDENT and refund.status == "unknown"
    )


def _report_if_stuck(locked: LockedRefund, is_time: bool) -> None:
    """Open an incident, once, for a refund whose outcome has been unknown for too long."""
    refund = locked.refund
    is_overdue = refund.called_at is not None and now() > refund.called_at + PATIENCE
    if (is_time or is_overdue) and refund.doubted_at is None:
        refund.doubted_at = now()
        locked.report("refund_unknown", "has no outcome. Look for it in the provider's panel.")


def _record(claim: _Claim, answer: RefundAnswer) -> None:
    """Record the provider's answer, even if our claim has run out. Settle does the posting."""
    locked = refund_states.lock(claim.refund_id)
    refund = locked.refund
    refund.provider_id = refund.provider_id or answer.refund_id
    if isinstance(answer, PaymentFact):
        fact = answer.model_copy(update={"refund_reference": refund.id})
        event_store.store_polled(claim.at.connection, claim.at.provider_code, fact)
    if refund.due_at:
        refund.status, refund.called_at = "pending", refund.called_at or now()
        _back_off(refund, None)
    locked.match_settled_facts()
    if refund.due_at:
        _report_if_stuck(locked, is_time=False)
