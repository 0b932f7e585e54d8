"""Working off pending events: tries, back-off, failure and re-push. It commits as it goes.

A try is counted, and committed, before the work begins. So an event that kills its worker uses up
its tries like any other faulty event, and cannot kill workers for ever.
"""

import time
from datetime import timedelta

import structlog

from models import db, query
from services import deliveries, incidents
from services.doorbell import ring_after_commit
from services.events import Subject
from services.outages import describe, is_outage
from services.settle import settle
from tenants.log_context import about

RETRY_AFTER_SECONDS = (1, 2, 4, 8, 15, 30, 60, 300)
MAX_TRIES = len(RETRY_AFTER_SECONDS) + 1
LEASE = timedelta(seconds=10)
"""How long other workers leave a claimed event alone. The subject's lock is what keeps it safe."""

log = structlog.get_logger()


def settle_next(connection: str) -> bool:
    """Settle the subject of the connection's oldest due event. False if none is due."""
    event = query.first(
        """
        UPDATE events SET tries = tries + 1, due_at = now() + :lease WHERE id = (
            SELECT id FROM events
            WHERE connection = :connection AND status = 'pending' AND NOT unconfirmed
              AND due_at <= now() AND NOT (SELECT paused FROM connections WHERE name = :connection)
            ORDER BY due_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
        ) RETURNING id, provider_code, subject, tries
        """,
        connection=connection,
        lease=LEASE,
    )
    db.session.commit()
    if event is None:
        return False
    with about(event_id=event.id):
        if event.tries > MAX_TRIES:
            fail(event.id, "Its worker died while settling it.")
        else:
            _try(event.id, Subject(event.provider_code, event.subject), event.tries)
        db.session.commit()
    return True


def _try(event_id: str, subject: Subject, tries: int) -> None:
    try:
        with deliveries.refusals_on_record():
            settle(subject)
        db.session.commit()
    except deliveries.SecondAllocation as refusal:
        fail(event_id, str(refusal))
    except Exception as error:
        db.session.close()
        if is_outage(error):
            _give_try_back(event_id)
            raise
        log.exception("settling failed", tries=tries)
        if tries < MAX_TRIES:
            retry_later(event_id, describe(error), RETRY_AFTER_SECONDS[tries - 1])
        else:
            fail(event_id, describe(error))


def _give_try_back(event_id: str) -> None:
    """An outage is not the event's fault. A worker has nothing else to do until it is over."""
    while True:
        try:
            query.run(
                """
                UPDATE events SET tries = greatest(tries - 1, 0), due_at = now()
                WHERE id = :id AND status = 'pending'
                """,
                id=event_id,
            )
            db.session.commit()
        except Exception as error:
            db.session.close()
            if not is_outage(error):
                raise
            time.sleep(0.5)
        else:
            return


def retry_later(event_id: str, why: str, seconds: int) -> None:
    query.run(
        """
        UPDATE events SET note = :why, due_at = now() + :delay
        WHERE id = :id AND status = 'pending'
        """,
        id=event_id,
        why=why,
        delay=timedelta(seconds=seconds),
    )


def fail(event_id: str, why: str) -> None:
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
    ring_after_commit("settle")
