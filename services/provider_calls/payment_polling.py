"""Asks a gateway what became of a checkout, in case its webhook never comes.

`ask_next` and `ask_now` commit as they go. An answer is an event like any other, so the payment's
state machine makes one payment of it and of a webhook that tells the same.
"""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

import structlog
from sqlalchemy import Row

from models import db, query
from providers.adapter import Adapter, Call, CallFailed, CallRefused, Reply
from providers.facts import PaymentFact
from providers.gateway import Gateway
from services.common import outbound, retries
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.common.refusals import Conflict, ProviderFailed
from services.connections import gateway_lookup, poll_health
from services.connections.gateway_lookup import AtGateway
from services.events import event_store, incidents
from services.orders import order_store, pay_pages
from services.payments.payment_state import disputes_not_won
from services.provider_calls import poll_schedule
from services.provider_calls.poll_schedule import Stage

SHORTEST_GAP = timedelta(seconds=5)
"""The least time between two polls of a checkout, however often its buyer comes back."""
THROTTLED_SECONDS = 10
LONGEST_PAUSE_SECONDS = 24 * 3600
_PUT_OFF = "UPDATE payment_polls SET due_at = now() + :hour"

log = structlog.get_logger()


def watch(order_or_top_up_id: str, connection: str, adapter: Adapter) -> None:
    """Start polling a checkout whose pay page has just opened.

    That shows that pages do open, so the connection's incidents of failed checkouts are resolved.
    """
    incidents.resolve_failed_checkouts(connection)
    if isinstance(adapter, Gateway) and adapter.is_polled:
        query.run(
            """
            INSERT INTO payment_polls (id, connection, due_at)
            VALUES (:id, :connection, clock_timestamp() + :wait) ON CONFLICT DO NOTHING
            """,
            id=order_or_top_up_id,
            connection=connection,
            wait=poll_schedule.FIRST_AFTER,
        )


def ask_soon(order_or_top_up_id: str) -> None:
    """Bring the next poll forward, since the buyer is back from the provider.

    The buyer's return proves nothing, so a worker has to ask, unless a success is stored already.
    """
    sooner = query.run(
        """
        UPDATE payment_polls SET due_at = greatest(now(), asked_at + :gap)
        WHERE id = :id AND due_at > greatest(now(), asked_at + :gap) AND NOT EXISTS (
            SELECT FROM payments WHERE :id IN (order_id, top_up_id) AND customer_id IS NOT NULL
        ) AND NOT EXISTS (
            SELECT FROM events WHERE order_reference = :id AND status = 'pending'
               AND type = 'payment.succeeded'
        )
        """,
        id=order_or_top_up_id,
        gap=SHORTEST_GAP,
    )
    if sooner.rowcount:
        wake_after_commit("dispatch")


def can_ask(order_or_top_up_id: str) -> bool:
    """Return whether the checkout's provider can be polled."""
    found = gateway_lookup.at_gateway(order_or_top_up_id)
    return found is not None and found.gateway.is_polled


def ask_now(order_or_top_up_id: str, transaction_id: str | None = None) -> int:
    """Poll at once, regardless of the schedule, and return how many new events that stored."""
    payment = _payment(order_or_top_up_id)
    transaction_id = transaction_id or (payment.transaction_id if payment else None)
    found = gateway_lookup.at_gateway(order_or_top_up_id, transaction_id)
    if found is None or not found.gateway.is_polled:
        raise Conflict(_("This provider cannot be asked about a payment."))
    if obstacle := _obstacle(found.connection):
        raise Conflict(obstacle)
    try:
        return ask(found)
    except CallFailed as error:
        why = found.gateway.without_secrets(str(error))
        raise ProviderFailed(_("The provider could not be asked: %(why)s", why=why)) from None


def ask_next(connection: str) -> bool:
    """Run one of the connection's due polls, and return False if there is none.

    The newest checkout goes first: after an outage, its buyer is the one who still waits.
    """
    if _obstacle(connection):
        return False
    claimed = retries.claim(
        "payment_polls",
        "connection = :connection",
        """
        id, now() - opened_at AS age, answered_at - opened_at AS answered_at_age,
        page = 'closing' AND opened_at > now() - :page_life AS is_to_close
        """,
        outbound.LEASE,
        order="opened_at DESC",
        connection=connection,
        page_life=pay_pages.LONGEST_LIFE,
    )
    calls = [(found, poll.is_to_close) for poll in claimed if (found := _reschedule(poll))]
    retries.perform(calls, lambda call: _poll(*call))
    return bool(claimed)


def _poll(found: AtGateway, is_to_close: bool) -> None:
    """Make a poll's calls. One that fails is made again at its next turn in `poll_schedule`."""
    try:
        if is_to_close:
            _close_page(found)
        ask(found)
    except CallFailed as error:
        poll_health.record_failure(found.connection, found.gateway, error)


def _close_page(found: AtGateway) -> None:
    """Close the pay page at the provider, and retry later if that fails.

    A failure here must not keep us from asking whether the page was paid.
    """
    try:
        pay_pages.close_at_the_provider(found, _respecting_retry_after(found))
    except CallFailed as error:
        if _obstacle(found.connection):
            raise
        why = found.gateway.without_secrets(str(error))
        log.warning("closing a pay page failed", connection=found.connection, error=why)
        query.run(
            "UPDATE payment_polls SET due_at = least(due_at, now() + :gap) WHERE id = :id",
            id=found.purchase.order_id,
            gap=poll_schedule.FIRST_AFTER,
        )


def _obstacle(connection: str) -> str | None:
    """Return why the connection's provider may not be asked now, or None if it may."""
    sql = "SELECT paused, quiet_until > now() AS is_quiet FROM connections WHERE name = :name"
    [state] = query.rows(sql, name=connection)
    if state.paused:
        return _("The connection is paused, so its provider is not asked.")
    return _("The provider has asked us to wait. Try again later.") if state.is_quiet else None


def _reschedule(poll: Row[*tuple[Any, ...]]) -> AtGateway | None:
    """Schedule a locked poll again, or end it. Return whom to ask, if a call is needed now."""
    payment = _payment(poll.id)
    found = gateway_lookup.at_gateway(poll.id, payment.transaction_id if payment else None)
    stage = _stage(poll, payment, found.gateway) if found else None
    if found and payment and payment.was_paid:
        _skip_polls_of_paid(found)
    if found is None or stage is None or poll_schedule.is_over(stage, poll.answered_at_age):
        query.run("DELETE FROM payment_polls WHERE id = :id", id=poll.id)
        return None
    query.run(
        "UPDATE payment_polls SET asked_at = now(), due_at = now() + :gap WHERE id = :id",
        id=poll.id,
        gap=poll_schedule.gap(stage, poll.age),
    )
    is_needless = poll_schedule.is_too_soon(stage, poll.age) or _success_is_being_settled(found)
    return None if is_needless else found


def _skip_polls_of_paid(found: AtGateway) -> None:
    """End or put off the next polls of the connection's other new checkouts that are paid.

    In a rush nearly all are, and each would take a transaction only to find that out.
    """
    action = "DELETE FROM payment_polls" if found.gateway.notifies_of_refunds else _PUT_OFF
    query.run(
        f"""
        {action} WHERE id = ANY (ARRAY(
            SELECT id FROM payment_polls p
            WHERE connection = :connection AND due_at <= now() + :soon AND id <> :id
              AND opened_at > now() - :hour AND (
                  SELECT bool_or(customer_id IS NOT NULL) FROM payments WHERE order_id = p.id
              ) FOR UPDATE SKIP LOCKED
        ))
        """,
        connection=found.connection,
        id=found.purchase.order_id,
        soon=poll_schedule.FIRST_AFTER,
        hour=poll_schedule.HOUR,
    )


def _payment(order_or_top_up_id: str) -> Row[*tuple[Any, ...]] | None:
    """Return the checkout's payment: the most advanced, if the buyer has tried more than once."""
    return query.first(
        """
        SELECT transaction_id, status, customer_id IS NOT NULL AS was_paid FROM payments
        WHERE :id IN (order_id, top_up_id) AND status IS NOT NULL
        ORDER BY was_paid DESC, status = 'pending' DESC, seq DESC LIMIT 1
        """,
        id=order_or_top_up_id,
    )


def _stage(
    poll: Row[*tuple[Any, ...]], payment: Row[*tuple[Any, ...]] | None, gateway: Gateway
) -> Stage | None:
    """Return the checkout's stage, or None once there is nothing more to learn by asking."""
    if payment and payment.was_paid:
        is_gone = payment.status in ("refunded", "cancelled")
        return None if is_gone or gateway.notifies_of_refunds else "paid"
    if payment:
        return "pending" if payment.status == "pending" else "closed"
    status = query.value("SELECT status FROM orders WHERE id = :id", id=poll.id)
    is_open = status == "pending" if status else poll.age < order_store.UNPAID_LIFETIME
    return "open" if is_open else "closed"


def _success_is_being_settled(found: AtGateway) -> bool:
    sql = """
        SELECT true FROM events WHERE order_reference IN (:id, :reference) AND status = 'pending'
           AND provider_code = :code AND type = 'payment.succeeded' LIMIT 1
    """
    ids = {"id": found.purchase.order_id, "reference": found.purchase.reference}
    return bool(query.value(sql, code=found.provider_code, **ids))


def ask(found: AtGateway) -> int:
    """Ask the provider, store what is new in its answer, and return the number of new events.

    It commits before and after the call.
    """
    db.session.commit()  # No lock is held across a call.
    try:
        facts = found.gateway.query_payment(found.purchase, _respecting_retry_after(found))
    except CallRefused as refusal:
        if refusal.pause_seconds:
            _throttle(found, refusal.pause_seconds)
        raise
    new_events = store_new_facts(found.connection, found.provider_code, facts)
    query.run(
        "UPDATE payment_polls SET answered_at = now() WHERE id = :id", id=found.purchase.order_id
    )
    db.session.commit()
    poll_health.record_success(found.connection)
    return new_events


def store_new_facts(connection: str, provider_code: str, facts: Iterable[PaymentFact]) -> int:
    """Store those of a provider's facts that no event reports yet, and return their number."""
    # In the gate's order, so that an answer and a batch of notifications cannot deadlock.
    return sum(
        event_store.store_polled(connection, provider_code, fact)
        for fact in sorted(facts, key=lambda fact: fact.key)
        if not _is_known(provider_code, fact)
    )


def _is_known(provider_code: str, fact: PaymentFact) -> bool:
    """Return whether another event reports the same, as a webhook may under an id of its own.

    An event that named its order and was still ignored counts too: it was not believed, as a test
    payment in a live shop is not, and an answer that says less must not overrule that.
    """
    rows = query.rows(
        """
        SELECT fact FROM events
        WHERE subject = :subject AND provider_code = :code AND starts_with(type, 'payment.')
          AND (status <> 'ignored' OR order_reference IS NOT NULL) AND NOT unconfirmed
        """,
        subject=fact.subject,
        code=provider_code,
    )
    stored = [PaymentFact.model_validate(row.fact) for row in rows]
    # A dispute that was reopened, or won again, differs from the earlier time only in its date.
    turns_a_dispute = disputes_not_won([*stored, fact]) != disputes_not_won(stored)
    return not turns_a_dispute and any(
        _comparison_key(other) == _comparison_key(fact) for other in stored
    )


def _comparison_key(fact: PaymentFact) -> tuple[object, ...]:
    if fact.is_success:  # A payment succeeds once, however its provider counts a surcharge.
        return (fact.type,)
    return (fact.type, fact.amount, fact.refund_id, fact.refund_reference, fact.dispute_id)


def _respecting_retry_after(found: AtGateway) -> Call:
    call = outbound.under_one_deadline()

    def respecting(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        reply = call(method, url, headers, body)
        if reply.retry_after or reply.status == 429:
            _throttle(found, reply.retry_after or THROTTLED_SECONDS)
        return reply

    return respecting


def _throttle(found: AtGateway, seconds: int) -> None:
    """Hold back all of the connection's polls. This checkout stays due for when the wait ends."""
    query.run(
        """
        UPDATE connections SET quiet_until = greatest(quiet_until, now() + :pause)
        WHERE name = :name
        """,
        name=found.connection,
        pause=timedelta(seconds=min(seconds, LONGEST_PAUSE_SECONDS)),
    )
    query.run("UPDATE payment_polls SET due_at = now() WHERE id = :id", id=found.purchase.order_id)
    db.session.commit()
