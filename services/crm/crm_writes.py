"""Lists and retries the writes queued for a destination, and keeps their incidents."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Select, func, select, update

from models import Destination, OutboxRow, db, query
from services.common.job_queue import wake_after_commit
from services.common.paging import Listing, matching
from services.events import incidents


class Backlog(NamedTuple):
    pending: int
    failed: int


def backlogs(destinations: Sequence[Destination]) -> dict[str, Backlog]:
    """Count each destination's pending and failed writes, by its id."""
    counted = query.rows(
        """
        SELECT d.id,
               (SELECT count(*) FROM outbox WHERE destination_id = d.id AND status = 'pending'),
               (SELECT count(*) FROM outbox WHERE destination_id = d.id AND status = 'failed')
        FROM unnest(CAST(:ids AS text[])) d (id)
        """,
        ids=[destination.id for destination in destinations],
    )
    return {destination_id: Backlog(*counts) for destination_id, *counts in counted}


def retry(destination: Destination, write_id: str | None = None) -> int:
    """Retry one failing write, or all of them, for three more days, and return how many."""
    db.session.execute(
        select(Destination.id).filter_by(id=destination.id).with_for_update(key_share=True)
    )
    wanted = update(OutboxRow).where(
        OutboxRow.destination_id == destination.id,
        OutboxRow.status != "sent",
        OutboxRow.last_error.is_not(None),
    )
    if write_id is not None:
        wanted = wanted.filter_by(id=write_id)
    requeue = wanted.values(
        status="pending", tries=0, last_error=None, due_at=func.now(), retried_at=func.now()
    )
    event_ids = db.session.scalars(requeue.returning(OutboxRow.event_id)).all()
    resolve_incidents(destination, event_ids)
    wake_after_commit("dispatch")
    return len(event_ids)


def retry_for_event(event_id: str) -> int:
    """Retry the event's failing writes to the shop's own destinations, and return how many."""
    failing = db.session.execute(
        select(Destination, OutboxRow.id)
        .join(OutboxRow, OutboxRow.destination_id == Destination.id)
        .where(OutboxRow.event_id == event_id, OutboxRow.last_error.is_not(None))
        .where(Destination.removed_at.is_(None), Destination.customer_id.is_(None))
        .order_by(Destination.seq)
    )
    return sum(retry(destination, write_id) for destination, write_id in failing.all())


def report_failure(destination: Destination, event_id: str, error: str) -> None:
    """Open an incident for a write that has used up its retries."""
    detail = f"Destination {destination.id} did not take this event in three days: {error}."
    incidents.report("destination_failed", detail, event_id=event_id)


def report_blocked(destination: Destination, event_id: str, error: str) -> None:
    """Open an incident for an error that no retry will fix, such as a bad token.

    One incident stands for all of the destination's writes.
    """
    if not query.value(
        """
        SELECT true FROM incidents i JOIN outbox o ON o.event_id = i.event_id
        WHERE i.kind = 'destination_failed' AND i.status = 'open'
          AND o.destination_id = :id AND o.status <> 'sent' LIMIT 1
        """,
        id=destination.id,
    ):
        detail = f"The writes to destination {destination.id} are waiting: {error}."
        incidents.report("destination_failed", detail, event_id=event_id)


def resolve_incidents(destination: Destination, event_ids: Sequence[str]) -> None:
    """Resolve these events' incidents, unless another destination still fails on them.

    An event has one incident for all destinations.
    """
    if destination.customer_id:
        return
    incidents.resolve_where(
        """
        kind = 'destination_failed'
          AND event_id = ANY (CAST(:event_ids AS text[])) AND NOT EXISTS (
              SELECT FROM outbox o JOIN destinations d ON d.id = o.destination_id
              WHERE o.event_id = i.event_id AND o.status <> 'sent' AND o.last_error IS NOT NULL
                AND d.id <> :id AND d.removed_at IS NULL AND d.customer_id IS NULL
          )
        """,
        id=destination.id,
        event_ids=list(event_ids),
    )


def listing(
    destination: Destination, *, event_id: str | None, status: str | None
) -> Listing[OutboxRow]:
    """List a destination's writes that match each value given."""
    return Listing(_writes(destination, event_id, status), OutboxRow.seq, OutboxRow.id)


def newest_first(
    destination: Destination, *, event_id: str | None, status: str | None
) -> Select[OutboxRow]:
    """Select a destination's writes that match each value given, the newest first."""
    return _writes(destination, event_id, status).order_by(OutboxRow.seq.desc())


def latest(destination: Destination, limit: int) -> Sequence[OutboxRow]:
    """Return a destination's latest writes, the newest first."""
    newest = newest_first(destination, event_id=None, status=None)
    return db.session.scalars(newest.limit(limit)).all()


def _writes(
    destination: Destination, event_id: str | None, status: str | None
) -> Select[OutboxRow]:
    writes = select(OutboxRow).filter_by(destination_id=destination.id)
    return matching(writes, (OutboxRow.event_id, event_id), (OutboxRow.status, status))
