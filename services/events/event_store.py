"""Stores events, locks a subject's, claims the ids of our own, and closes them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from models import bulk, query
from providers.facts import FACT, Fact, PaymentFact
from services.common.job_queue import QueueName, wake_after_commit
from services.common.refusals import KeyReused
from services.events import incidents
from services.events.outcome import Outcome
from tenants.log_context import bind_event_id, log_after_commit


@dataclass(frozen=True)
class Subject:
    """The payment or message that an event is about."""

    provider_code: str
    name: str

    @property
    def kind(self) -> str:
        return self.name.partition(":")[0]

    @property
    def provider_id(self) -> str:
        return self.name.partition(":")[2]


@dataclass(frozen=True)
class StoredEvent:
    """An event's id and its parsed fact."""

    id: str
    fact: Any


def digest(content: object) -> str:
    """Hash the content, so that a repeat can be told from a reused id."""
    canonical = json.dumps(content, sort_keys=True, default=str)
    return hashlib.sha256(canonical.encode()).hexdigest()[:32]


def id_of(provider_code: str, fact: Fact) -> str:
    """Return the permanent id of the event that holds a provider's fact."""
    return f"{provider_code}:{fact.key}"


def as_row(provider_code: str, fact: Fact) -> dict[str, Any]:
    """Return the columns of the event that holds a provider's fact."""
    return {
        "id": id_of(provider_code, fact),
        "type": fact.type,
        "subject": fact.subject,
        "order_reference": getattr(fact, "order", None),
        "digest": digest(fact.dedup_fields),
        "fact": fact.model_dump(mode="json", exclude_none=True),
    }


def store_polled(connection: str, provider_code: str, fact: Fact) -> bool:
    """Store a provider's answer to a poll, and return whether it was new.

    No webhook came, so the event has no attempt.
    """
    is_new = store(connection, provider_code, fact, polled=True)
    if is_news := is_new or _add_to_known(connection, provider_code, fact):
        wake_after_commit(job_for(fact))
    return is_news


def job_for(fact: Fact) -> QueueName:
    """Return the job that takes the fact next: `dispatch` if it must be confirmed first."""
    return "dispatch" if isinstance(fact, PaymentFact) and fact.to_confirm else "settle"


def _add_to_known(connection: str, provider_code: str, fact: Fact) -> bool:
    """Store a polled fact whose event id is taken, and return whether it was new.

    That event may be unconfirmed, or have been confirmed as something else, as a success is while
    the provider reviews it.
    """
    if not isinstance(fact, PaymentFact) or fact.to_confirm:
        return False
    event_id = id_of(provider_code, fact)
    if confirm(event_id, fact):
        return True
    if query.value("SELECT type FROM events WHERE id = :id", id=event_id) == fact.type:
        return False
    later = fact.model_copy(update={"key": f"{fact.key}:later"})
    return store(connection, provider_code, later, polled=True)


def confirm(event_id: str, fact: Fact, note: str | None = None) -> bool:
    """Give an unconfirmed event its true fact and all its tries again.

    Return False for any other event. The digest stays, so that a repeat of the webhook is still a
    duplicate.
    """
    confirmed = query.run(
        """
        UPDATE events SET type = :type, fact = CAST(:fact AS jsonb), status = :status, note = :note,
                          tries = 0, due_at = now(), subject = coalesce(:subject, subject),
                          order_reference = coalesce(:order_reference, order_reference)
        WHERE id = :id AND unconfirmed
        """,
        id=event_id,
        type=fact.type,
        subject=fact.subject,
        order_reference=getattr(fact, "order", None),
        fact=fact.model_dump_json(exclude_none=True),
        status="pending" if fact.subject else "ignored",
        note=note,
    ).rowcount
    if confirmed:
        incidents.resolve("event_failed", event_id)
    return confirmed > 0


def store(connection: str | None, provider_code: str, fact: Fact, *, polled: bool = False) -> bool:
    """Store a fact as a pending event, and return False if its id is taken.

    A simultaneous call with the same id waits for the first to commit.
    """
    row = as_row(provider_code, fact)
    stored = query.run(
        """
        INSERT INTO events (id, provider_code, connection, type, subject, order_reference, digest,
                            fact, status, polled)
        VALUES (:id, :code, :connection, :type, :subject, :order_reference, :digest,
                CAST(:fact AS jsonb), 'pending', :polled)
        ON CONFLICT DO NOTHING
        """,
        **row | {"fact": json.dumps(row["fact"])},
        code=provider_code,
        connection=connection,
        polled=polled,
    )
    if stored.rowcount:
        log_after_commit("stored", event_id=row["id"], connection=connection, polled=polled)
    return stored.rowcount > 0


_LOCK = bulk.Statement(
    "provider_code text, name text",
    """
    SELECT e.provider_code, e.subject, id, status, fact
    FROM given g JOIN events e ON e.subject = g.name AND e.provider_code = g.provider_code
    WHERE status <> 'ignored' AND NOT unconfirmed ORDER BY seq FOR NO KEY UPDATE OF e
    """,
)
_CLOSE = bulk.Statement(
    "id text, status text, note text",
    """
    UPDATE events e SET status = g.status, note = g.note,
                        settled_at = CASE WHEN g.status <> 'waiting' THEN clock_timestamp() END
    FROM given g WHERE e.id = g.id
    """,
)


class History(NamedTuple):
    """A subject's events, in the order of their arrival."""

    settled: list[StoredEvent]
    unsettled: list[StoredEvent]
    """Unconfirmed events are left out."""


def lock_histories(subjects: Sequence[Subject]) -> dict[Subject, History]:
    """Lock and return the events of subjects that the caller has locked."""
    histories = {subject: History([], []) for subject in subjects}
    for row in _LOCK([vars(subject) for subject in histories]).all():
        settled, unsettled = histories[Subject(row.provider_code, row.subject)]
        event = StoredEvent(row.id, FACT.validate_python(row.fact))
        (settled if row.status == "settled" else unsettled).append(event)
        if row.status == "failed":
            incidents.resolve("event_failed", row.id)
    return histories


def lock_history(subject: Subject) -> History:
    """Lock and return the events of one subject that the caller has locked."""
    return lock_histories([subject])[subject]


def claim(
    event_id: str,
    type: str,
    subject: str,
    content: object = None,
    *,
    settled_with: str | None = None,
) -> Outcome | None:
    """Take the id of an event of our own, to be settled in this transaction.

    Returns None for a repeat. A simultaneous claim waits for the first, and a rollback frees the
    id again. An event that will need no settling is stored as closed, `settled_with` its note.
    """
    bind_event_id(event_id)
    fingerprint = digest([type, content])
    claimed = query.value(
        """
        INSERT INTO events (id, provider_code, type, subject, digest, status, note, settled_at)
        VALUES (:id, :code, :type, :subject, :digest, :status, :note,
                CASE WHEN :is_settled THEN clock_timestamp() END)
        ON CONFLICT DO NOTHING RETURNING id
        """,
        id=event_id,
        code=event_id.partition(":")[0],
        type=type,
        subject=subject,
        digest=fingerprint,
        status="settled" if settled_with else "pending",
        note=settled_with,
        is_settled=bool(settled_with),
    )
    if claimed:
        return Outcome(event_id, type)
    if query.value("SELECT digest FROM events WHERE id = :id", id=event_id) != fingerprint:
        raise KeyReused("was already used for a different request", field="Idempotency-Key")
    return None


def subject_id(event_id: str) -> str:
    """Return the id of what the event is about, such as the order that its first request placed."""
    subject: str = query.value("SELECT subject FROM events WHERE id = :id", id=event_id)
    return subject.partition(":")[2]


def close(outcome: Outcome) -> None:
    """Save the status and the note with which settling leaves an event."""
    row = {"id": outcome.event_id, "status": outcome.status, "note": outcome.summary or None}
    bulk.defer(_CLOSE, row, key=outcome.event_id)
    log_applied(outcome)


def log_applied(outcome: Outcome) -> None:
    """Log what became of an event, once the transaction has committed."""
    log_after_commit(
        "applied",
        event_id=outcome.event_id,
        type=outcome.type,
        status=outcome.status,
        ledger_ids=outcome.ledger_ids,
    )
