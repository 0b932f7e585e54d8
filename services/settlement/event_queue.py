"""Settles pending events, with retries, back-off, failure and re-push. It commits as it goes.

A try is counted, and committed, before the work begins. So an event that kills its worker uses up
its tries like any other faulty event, and cannot kill workers for ever.
"""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import structlog

from models import db, query
from services.common import retries
from services.common.job_queue import wake_after_commit
from services.common.outages import describe, is_outage
from services.events import incidents
from services.events.event_store import Subject
from services.orders import deliveries
from services.settlement.settle import settle_subject, settle_together
from tenants.log_context import about
from tenants.scope import current_tenant

MAX_TRIES = 9
LEASE = timedelta(seconds=10)
"""How long other workers leave a claimed event alone. The subject's lock is what keeps it safe."""
SINGLES_AFTER_A_BATCH = 10
BATCH_PATIENCE = "600ms"
"""How long a batch waits for a lock. It is well above `TURN_SECONDS`, for which another batch may
hold the same buyer's wallet, and below `deadlock_timeout` less that, so that it gives way first."""
TURN = 10
"""The next tenant's turn comes once so many events are settled, singly or in a batch."""
TURN_SECONDS = 0.2
"""A tenant's next batch is sized to take about this long, at the pace of its last turn."""
MAX_BATCH = 200
_SUCCESS = "payment.succeeded"
_COLUMNS = "id, seq, provider_code, subject, type, tries"
_ANY_WAITS = """
    SELECT true FROM connections c, LATERAL (
        SELECT FROM events WHERE connection = c.name AND status = 'pending' AND NOT unconfirmed
           AND due_at <= now() - :since ORDER BY due_at LIMIT 1
    ) oldest WHERE NOT paused LIMIT 1
"""

log = structlog.get_logger()

_batch_sizes: dict[int, int] = {}


def claim(
    connection: str, which: str, returning: str, lease: timedelta, at_most: int = 1
) -> Sequence[Any]:
    """Claim the connection's oldest pending events that meet the SQL condition `which`.

    A paused connection gives none.
    """
    where = f"""
        connection = :connection AND status = 'pending' AND {which}
        AND NOT (SELECT paused FROM connections WHERE name = :connection)
    """
    return retries.claim("events", where, returning, lease, at_most, connection=connection)


def settle_for_a_turn(connection: str) -> bool:
    """Settle the connection's due events for one turn, and return whether any was left waiting.

    Events that have come meanwhile do not count. A job is on its way for them, and by then they
    make a larger batch.
    """
    tenant_id = current_tenant().id
    began, settled, batch = time.monotonic(), 0, _batch_sizes.get(tenant_id, TURN)
    while settled < TURN and (more := settle_some(connection, batch)):
        settled += more
    seconds = time.monotonic() - began
    fitting = min(max(int(settled * TURN_SECONDS / seconds), TURN), MAX_BATCH)
    _batch_sizes[tenant_id] = fitting if seconds > TURN_SECONDS else max(fitting, batch)
    return settled > 0 and bool(query.value(_ANY_WAITS, since=timedelta(seconds=seconds)))


def settle_next(connection: str) -> bool:
    """Settle the subject of the connection's oldest due event, and return whether one was due."""
    return settle_some(connection, 1) > 0


def settle_some(connection: str, at_most: int) -> int:
    """Settle the subject of the oldest due event, and return how many events were claimed.

    A new success takes along up to `at_most - 1` that wait behind it, as one batch.
    """
    claimed = [*claim(connection, "NOT unconfirmed", _COLUMNS, LEASE)]
    if at_most > 1 and claimed and (claimed[0].type, claimed[0].tries) == (_SUCCESS, 1):
        new_successes = f"NOT unconfirmed AND tries = 0 AND type = '{_SUCCESS}'"
        claimed += claim(connection, new_successes, _COLUMNS, LEASE, at_most - 1)
    db.session.commit()
    if len(claimed) > 1:
        if not _try_together(sorted(claimed, key=lambda event: event.seq)):
            return sum(settle_next(connection) for _ in claimed[:SINGLES_AFTER_A_BATCH])
    elif claimed:
        [event] = claimed
        with about(event_id=event.id):
            if event.tries > MAX_TRIES:
                fail(event.id, "Its worker died while settling it.")
            else:
                _try(event.id, Subject(event.provider_code, event.subject), event.tries)
            db.session.commit()
    return len(claimed)


def _try_together(claimed: Sequence[Any]) -> bool:
    """Settle all the events or none. After any error, each gets its try back and goes alone."""
    try:
        query.run("SELECT set_config('lock_timeout', :timeout, true)", timeout=BATCH_PATIENCE)
        subjects = dict.fromkeys(Subject(event.provider_code, event.subject) for event in claimed)
        settle_together(list(subjects))
        db.session.commit()
    except Exception as error:
        db.session.close()
        log.info("a batch is settled one by one", events=len(claimed), error=describe(error))
        _give_tries_back([event.id for event in claimed])
        return False
    return True


def _try(event_id: str, subject: Subject, tries: int) -> None:
    """Settle one event's subject. After an error, schedule a retry or fail the event."""
    try:
        settle_subject(subject)
        db.session.commit()
    except deliveries.SecondAllocation as refusal:
        fail(event_id, str(refusal))
    except Exception as error:
        db.session.close()
        if is_outage(error):
            _give_tries_back([event_id])
            raise
        log.exception("settling failed", tries=tries)
        if tries < MAX_TRIES:
            retry_later(event_id, describe(error), retries.backoff().after(tries))
        else:
            fail(event_id, describe(error))


def _give_tries_back(event_ids: Sequence[str]) -> None:
    """Give events back their tries and their places in the queue, waiting out an outage."""
    sql = """
        UPDATE events SET tries = greatest(tries - 1, 0), due_at = received_at
        WHERE id = ANY (ARRAY(
            SELECT id FROM events WHERE id = ANY (CAST(:ids AS text[]))
               AND status = 'pending' FOR NO KEY UPDATE SKIP LOCKED
        ))
    """
    retries.commit_despite_outage(lambda: query.run(sql, ids=list(event_ids)))


def retry_later(event_id: str, why: str, delay: timedelta) -> None:
    """Make a pending event due again after the delay, and note why."""
    query.run(
        """
        UPDATE events SET note = :why, due_at = now() + :delay
        WHERE id = :id AND status = 'pending'
        """,
        id=event_id,
        why=why,
        delay=delay,
    )


def fail(event_id: str, why: str) -> None:
    """Mark a pending event as failed, and open an incident."""
    failed = query.run(
        "UPDATE events SET status = 'failed', note = :why WHERE id = :id AND status = 'pending'",
        id=event_id,
        why=why,
    ).rowcount
    if failed:
        incidents.report(
            "event_failed", f"{why} Re-push the event to try again.", event_id=event_id
        )


def repush(event_id: str) -> None:
    """Give a failed or pending event all its tries again, from now. Any other stays as it is."""
    query.run(
        """
        UPDATE events SET status = 'pending', tries = 0, due_at = now()
        WHERE id = :id AND status IN ('failed', 'pending')
        """,
        id=event_id,
    )
    incidents.resolve("event_failed", event_id)
    wake_after_commit("settle")
