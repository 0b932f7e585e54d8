"""Turns committed outbox rows into CRM writes, at least once. The CRM is always told last."""

import json
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy import Select, func, select

from models import Destination, OutboxRow, db, query
from providers import standard_webhooks
from providers.adapter import CallFailed, CallRefused, Reply
from providers.hubspot import Account, HubSpotSettings
from services.common import outbound, retries
from services.common.outbound import LEASE
from services.crm import crm_writes, destinations, hubspot_records, status_callbacks
from tenants.log_context import bind_event_id, log_after_commit

TIMELINE_BATCH = 500
MAX_PAUSE_SECONDS = 24 * 3600
UNANSWERED_PAUSE_SECONDS = 1
"""The pause after an unanswered call, so that a backlog is not all tried on a dead server."""
CALLS_TO_FAILING_CUSTOMERS = 8
"""The most calls at once to failing webhooks. It leaves threads free for other customers."""

_FREE = (
    select(Destination)
    .filter_by(removed_at=None)
    .where(func.greatest(Destination.busy_until, Destination.quiet_until) <= func.clock_timestamp())
    .execution_options(populate_existing=True)
)


def write_timeline() -> bool:
    """Move a batch of outbox rows into the built-in CRM, and return True if more may wait."""
    written = query.run(
        """
        WITH taken AS (
            UPDATE outbox SET status = 'sent', tries = 1, sent_at = clock_timestamp()
            WHERE id = ANY (ARRAY(
                SELECT id FROM outbox WHERE destination_id IS NULL AND status = 'pending'
                ORDER BY due_at LIMIT :batch FOR NO KEY UPDATE SKIP LOCKED
            )) RETURNING event_id, payload, created_at
        )
        INSERT INTO crm_entries (event_id, contact, type, summary, phrase)
        SELECT event_id, payload #>> '{data,contact}', payload ->> 'type',
               payload #>> '{data,summary}', payload -> 'phrase'
        FROM taken ORDER BY created_at ON CONFLICT DO NOTHING
        """,
        batch=TIMELINE_BATCH,
    )
    return written.rowcount == TIMELINE_BATCH


def send_next(destination_id: str) -> bool:
    """Send one of a destination's due rows, and return False if none is due.

    It claims the row, commits, calls, records the answer and commits again.
    """
    return _send_to(_FREE.filter_by(id=destination_id).with_for_update(key_share=True))


def send_next_to_a_customer() -> bool:
    """Send one due row to a customer's webhook, as `send_next` does.

    The webhooks take turns, and those that are failing come last.
    """
    due = select(OutboxRow.id).where(
        OutboxRow.destination_id == Destination.id,
        OutboxRow.status == "pending",
        OutboxRow.due_at <= func.now(),
    )
    owed = _FREE.where(Destination.customer_id.is_not(None), due.exists())
    if _calls_to_failing_customers() >= CALLS_TO_FAILING_CUSTOMERS:
        owed = owed.filter_by(last_error=None)
    first = owed.order_by(Destination.last_error.is_not(None), Destination.busy_until).limit(1)
    return _send_to(first.with_for_update(key_share=True, skip_locked=True))


def _calls_to_failing_customers() -> int:
    """Count the calls to customers' failing webhooks that are under way.

    No other thread counts them until this one has committed its claim.
    """
    query.lock_name("webhooks")
    under_way = query.value(
        """
        SELECT count(*) FROM destinations
        WHERE customer_id IS NOT NULL AND last_error IS NOT NULL AND busy_until > clock_timestamp()
        """
    )
    return int(under_way)


def _send_to(chosen: Select[Destination]) -> bool:
    destination = db.session.scalar(chosen)
    if destination is None:
        db.session.commit()
        return False
    return retries.perform(_claim(destination), partial(_send, destination))


def _send(destination: Destination, row: Any) -> None:
    bind_event_id(row.event_id)
    failure = None
    try:
        _write(destination, row)
    except CallFailed as error:
        failure = error
    _record(destination, row, failure)


def _write(destination: Destination, row: Any) -> None:
    if destination.kind == "twilio":
        _post(*status_callbacks.request_for(destination, row.id, row.payload["data"]))
        return
    match destinations.settings_of(destination):
        case HubSpotSettings() as settings:
            _write_to_hubspot(destination, settings, row.payload["data"])
        case settings:
            body, now = json.dumps(row.payload).encode(), int(time.time())
            headers = standard_webhooks.signed_headers(settings.secret, row.id, now, body)
            _post(settings.url, headers, body)


def _claim(destination: Destination) -> Sequence[Any]:
    claimed = retries.claim(
        "outbox",
        "destination_id = :destination AND status = 'pending'",
        """
        id, event_id, payload, tries,
        coalesce(retried_at, created_at) + :patience <= now() AS is_last_try
        """,
        LEASE,
        destination=destination.id,
        patience=retries.DELIVERY_PATIENCE,
    )
    # One write at a time: to HubSpot, so that an older state cannot overtake a newer one, and to a
    # customer, so that no one of them takes all the threads.
    if claimed and (destination.kind == "hubspot" or destination.customer_id):
        _keep_busy(destination)
    return claimed


def _keep_busy(destination: Destination) -> None:
    sql = "UPDATE destinations SET busy_until = now() + :lease WHERE id = :id"
    query.run(sql, id=destination.id, lease=LEASE)


def _post(url: str, headers: Mapping[str, str], body: bytes) -> None:
    db.session.commit()
    reply = outbound.call("POST", url, headers, body)
    if not 200 <= reply.status < 300:
        raise CallRefused(f"it answered with status {reply.status}", pause=reply.retry_after)


def _write_to_hubspot(
    destination: Destination, settings: HubSpotSettings, data: dict[str, Any]
) -> None:
    def call(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
        _keep_busy(destination)
        db.session.commit()
        return outbound.call(method, url, headers, body)

    if records := hubspot_records.for_event(data):
        account = Account(settings, call, dict(destination.layout))
        try:
            account.write(*records)
        finally:
            destinations.save_layout(destination, account.layout)


def _pause_after(failure: CallFailed | None) -> int:
    """Return the seconds for which all of the destination's writes must wait."""
    if isinstance(failure, CallRefused):
        return min(failure.pause_seconds or 0, MAX_PAUSE_SECONDS)
    return UNANSWERED_PAUSE_SECONDS if failure else 0


def _record(destination: Destination, row: Any, failure: CallFailed | None) -> None:
    error = None if failure is None else str(failure).rstrip(".")
    refusal = failure if isinstance(failure, CallRefused) else None
    pause = _pause_after(failure)
    status = "sent" if error is None else "failed" if row.is_last_try else "pending"
    query.run(
        """
        UPDATE destinations
        SET busy_until = now(), quiet_until = greatest(quiet_until, now() + :pause),
            last_error = :error, last_sent_at = CASE WHEN :sent THEN now() ELSE last_sent_at END
        WHERE id = :id
        """,
        id=destination.id,
        pause=timedelta(seconds=pause),
        error=error,
        sent=error is None,
    )
    is_recorded = query.run(
        """
        UPDATE outbox SET status = :status, last_error = :error, due_at = now() + :gap,
                          sent_at = CASE WHEN :sent THEN now() END
        WHERE id = :id AND status = 'pending'
        """,
        id=row.id,
        status=status,
        error=error,
        gap=retries.backoff().after(row.tries, pause),
        sent=error is None,
    ).rowcount
    log_after_commit("dispatched", destination=destination.id, status=status, tries=row.tries)
    if destination.customer_id or not is_recorded:
        return
    if error is None:
        if row.tries > 1:
            crm_writes.resolve_incidents(destination, [row.event_id])
    elif status == "failed":
        crm_writes.report_failure(destination, row.event_id, error)
    elif refusal and refusal.needs_a_person:
        crm_writes.report_blocked(destination, row.event_id, error)
