"""Decides when a route may next be called: after throttling, failures and blocks."""

from datetime import UTC, datetime, timedelta

from models import query
from models.base import new_id
from providers.carrier import Blocked
from services.common import retries
from services.connections import connection_store
from services.events import event_store, incidents, mail_queue
from services.events.outcome import Outcome

LONGEST_QUIET_SECONDS = 24 * 3600
BLOCKED_FACTOR = 5
"""A blocked route waits this many times as long as one that has failed."""


def throttle(connection: str, seconds: int | None) -> None:
    """Hold back the route's calls, because its provider has asked us to slow down."""
    if seconds is None:
        back_off(connection, "it asks us to slow down")
        return
    query.run(
        """
        UPDATE routes SET quiet_until = greatest(quiet_until, clock_timestamp() + :quiet)
        WHERE connection = :connection
        """,
        connection=connection,
        quiet=timedelta(seconds=min(max(seconds, 1), LONGEST_QUIET_SECONDS)),
    )


def back_off(connection: str, why: str, factor: int = 1) -> None:
    """Delay the route's next call after a failure.

    Four failures in a row count as one try of the backoff, since four calls go at once.
    """
    sql = "SELECT strikes FROM routes WHERE connection = :connection FOR NO KEY UPDATE"
    tries, waits = query.value(sql, connection=connection) // 4 + 1, retries.backoff()
    query.run(
        """
        UPDATE routes SET strikes = strikes + 1, last_error = :why,
            next_send_at = clock_timestamp() + :wait
        WHERE connection = :connection
        """,
        connection=connection,
        why=why,
        wait=min(factor * waits.after(tries), timedelta(seconds=waits.seconds[-1])),
    )


def block(connection: str, refusal: Blocked) -> None:
    """Block the route, and tell the owners once. Its messages wait, and one is tried at times."""
    back_off(connection, refusal.detail, BLOCKED_FACTOR)
    sql = "SELECT blocked_for, blocked_event_id FROM routes WHERE connection = :connection"
    [route] = query.rows(sql, connection=connection)
    if route.blocked_for == refusal.cause:
        return
    if route.blocked_event_id:
        incidents.resolve("sms_blocked", route.blocked_event_id)
    event_id, subject = f"system:{new_id('blocked')}", f"route:{connection}:{refusal.cause}"
    was_lately = query.value(
        "SELECT max(received_at) > now() - interval '1 hour' FROM events WHERE subject = :subject",
        subject=subject,
    )
    event_store.claim(event_id, "sms.blocked", subject)
    why = f"The provider of {connection} refuses SMS for {refusal.cause}: {refusal.detail}"
    event_store.close(Outcome(event_id, "sms.blocked", notes=[why]))
    query.run(
        """
        UPDATE routes SET blocked_for = :cause, blocked_event_id = :event_id
        WHERE connection = :connection
        """,
        connection=connection,
        cause=refusal.cause,
        event_id=event_id,
    )
    incidents.report("sms_blocked", why, event_id=event_id)
    if refusal.cause == "credit":
        mail_queue.queue_to_owners("no_sms_credit")
    elif not was_lately:  # Each message of a list that the provider forbids starts a block anew.
        mail_queue.queue_to_owners("no_sms_access")


def warn_of_no_credit(provider_code: str) -> None:
    """Tell the owners, once a day, that SMS fail for lack of credit at the provider.

    This is for a provider that accepts a message, and only then finds the account empty.
    """
    event_id = f"system:no-credit:{provider_code}:{datetime.now(UTC):%Y-%m-%d}"
    outcome = event_store.claim(event_id, "sms.blocked", f"credit:{provider_code}")
    if outcome:
        why = f"SMS fail because the account at {provider_code} has no credit. They are not billed."
        outcome.notes.append(why)
        event_store.close(outcome)
        incidents.report("sms_blocked", why, event_id=event_id)
        mail_queue.queue_to_owners("sms_lacked_credit")


def recover(connection: str, blocked_event_id: str | None) -> None:
    """Clear the route's failures after a message has gone through.

    That ends only the block under which the message's call began.
    """
    recovered = query.run(
        """
        UPDATE routes
        SET strikes = 0, last_error = NULL, blocked_for = NULL, blocked_event_id = NULL
        WHERE connection = :connection AND blocked_event_id IS NOT DISTINCT FROM :event_id
        """,
        connection=connection,
        event_id=blocked_event_id,
    ).rowcount
    if recovered and blocked_event_id:
        incidents.resolve("sms_blocked", blocked_event_id)
        connection_store.end_sms_back_off(connection)
