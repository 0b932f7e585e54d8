"""All that one event id stands for, in the order of the promise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from models import Event, Incident, LedgerRow, Line, Thread, db, query

LISTED = 20

_ATTEMPTS = """
    SELECT a.id, a.connection, a.verdict, a.received_at, a.rechecked_at
    FROM attempt_events t JOIN attempts a ON a.id = t.attempt_id
    WHERE t.event_id = :id ORDER BY a.seq LIMIT :most
"""
_REPEATS = "SELECT verdict, count FROM repeat_counts WHERE event_id = :id ORDER BY verdict DESC"
_DELIVERIES = """
    SELECT p.name AS product, count(*) AS codes, count(d.voided_at) AS replaced,
           min(d.delivered_at) AS delivered_at
    FROM deliveries d JOIN codes c ON c.id = d.code_id JOIN products p ON p.id = c.product_id
    WHERE d.order_id = :order_id AND d.event_id = :id GROUP BY p.id, p.name ORDER BY min(d.slot)
"""
_MESSAGES = """
    SELECT id, direction, status, sender, recipient, segments, price, detail FROM messages
    WHERE id = ANY (CAST(:ids AS text[])) OR (provider_message_id, provider_code) = (:named, :code)
    ORDER BY seq
"""
_WRITES = """
    SELECT o.id, o.destination_id, d.kind, d.removed_at, o.status, o.tries, o.last_error, o.sent_at
    FROM outbox o LEFT JOIN destinations d ON d.id = o.destination_id
    WHERE o.event_id = :id AND d.customer_id IS NULL ORDER BY d.seq NULLS FIRST
"""


@dataclass(frozen=True)
class Story:
    event: Event
    attempts: Sequence[Any]
    """The first few. They carry nothing of the request itself."""
    repeats: Sequence[Any]
    ledger: Sequence[LedgerRow]
    order_id: str | None
    deliveries: Sequence[Any]
    messages: Sequence[Any]
    line: Line | None
    thread: Thread | None
    writes: Sequence[Any]
    contact: str | None
    incidents: Sequence[Incident]

    @property
    def times_told(self) -> int:
        came_first = self.event.connection is not None and not self.event.polled
        return came_first + sum(count for _, count in self.repeats)


def of(event_id: str) -> Story | None:
    if (event := db.session.scalar(select(Event).filter_by(id=event_id))) is None:
        return None
    kind, _, named = (event.subject or "").partition(":")
    ledger = db.session.scalars(
        select(LedgerRow).filter_by(event_id=event_id).order_by(LedgerRow.seq)
    ).all()
    line = db.session.scalar(select(Line).filter_by(event_id=event_id))
    thread = db.session.scalar(select(Thread).filter_by(id=line.thread_id)) if line else None
    order_ids = [
        *(row.order_id for row in ledger),
        thread.order_id if thread else None,
        named if kind == "order" else None,
    ]
    order_id = next(filter(None, order_ids), None)
    message_ids = [*(row.message_id for row in ledger), line.message_id if line else None, named]
    return Story(
        event=event,
        attempts=query.rows(_ATTEMPTS, id=event_id, most=LISTED),
        repeats=query.rows(_REPEATS, id=event_id),
        ledger=ledger,
        order_id=order_id,
        deliveries=query.rows(_DELIVERIES, id=event_id, order_id=order_id),
        messages=query.rows(
            _MESSAGES,
            ids=message_ids,
            named=named if kind == "message" else None,
            code=event.provider_code,
        ),
        line=line,
        thread=thread,
        writes=query.rows(_WRITES, id=event_id),
        contact=query.value("SELECT contact FROM crm_entries WHERE event_id = :id", id=event_id),
        incidents=db.session.scalars(
            select(Incident).filter_by(event_id=event_id).order_by(Incident.seq).limit(LISTED)
        ).all(),
    )
