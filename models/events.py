from datetime import date, datetime
from typing import Any

from sqlalchemy import CheckConstraint, Computed, Double, Index
from sqlalchemy.orm import Mapped, mapped_column

from models.base import (
    Count,
    Now,
    Serial,
    TenantTable,
    belongs_to_tenant,
    index,
    key,
    one_of,
    refers,
)

VERDICTS = ("accepted", "duplicate", "conflict", "ignored", "malformed", "stale", "bad_signature")


class Event(TenantTable):
    """The cause of everything that moves money. Its id is kept for ever."""

    __tablename__ = "events"
    __table_args__ = (
        key("id", name="one_event_per_id"),
        CheckConstraint("starts_with(id, provider_code || ':')", name="id_names_its_provider"),
        one_of("status", "pending", "waiting", "settled", "ignored", "failed"),
        belongs_to_tenant(),
        refers("connections", connection="name"),
        index("events_in_order", "seq"),
        index("events_of_subject", "subject", "provider_code"),
        index("events_pending", "connection", "due_at", where="status = 'pending'"),
        index(
            "events_to_confirm", "connection", "due_at", where="status = 'pending' AND unconfirmed"
        ),
        index("events_not_applied", "status", where="status <> 'settled'"),
        index("events_of_our_own", "received_at", where="connection IS NULL"),
        index("events_polled", "received_at", where="polled"),
        index("events_unsettled", "order_reference", where="status IN ('pending', 'failed')"),
        # For a month's usage. A range for many pages, and no entry for each event.
        Index("events_by_time", "received_at", postgresql_using="brin"),
    )

    id: Mapped[str]
    """`<provider code>:<key>`"""
    seq: Mapped[Serial]
    provider_code: Mapped[str]
    connection: Mapped[str | None]
    """None for an event of our own: an API call, an expiry."""
    polled: Mapped[bool] = mapped_column(server_default="false")
    """The provider told it in an answer to us, so no attempt brought it."""
    type: Mapped[str]
    subject: Mapped[str | None]
    """`payment:<transaction id>`, `message:<message id>` or `order:<order id>`"""
    order_reference: Mapped[str | None]
    digest: Mapped[str]
    """Of what the event says. A repeat with another digest is a conflict."""
    fact: Mapped[dict[str, Any] | None]
    unconfirmed: Mapped[bool] = mapped_column(
        Computed("(fact -> 'to_confirm') IS NOT NULL", persisted=True)
    )
    """Settle leaves it alone until its provider has been called back."""
    status: Mapped[str]
    note: Mapped[str | None]
    """What settling it did, or why it did nothing."""
    tries: Mapped[Count]
    due_at: Mapped[Now]
    received_at: Mapped[Now]
    settled_at: Mapped[datetime | None]
    anonymised: Mapped[bool] = mapped_column(server_default="false")
    """Its customer was, so the gate keeps no repeat of it."""


class Attempt(TenantTable):
    """One request at the gate, as it came."""

    __tablename__ = "attempts"
    __table_args__ = (
        key("id"),
        one_of("verdict", *VERDICTS),
        one_of("emptied", "expired", "anonymised"),
        refers("connections", connection="name"),
        index("attempts_of_connection", "connection", "seq"),
        index("attempts_by_time", "received_at"),
        index("attempts_by_verdict", "verdict", "received_at"),
        index("attempts_unproven", "received_at", where="verdict IN ('stale', 'bad_signature')"),
    )

    id: Mapped[str]
    seq: Mapped[Serial]
    connection: Mapped[str]
    verdict: Mapped[str]
    reason: Mapped[str | None]
    settings_version: Mapped[int | None]
    """Of the secret that signed it."""
    method: Mapped[str]
    url: Mapped[str]
    headers: Mapped[dict[str, Any]]
    body: Mapped[bytes]
    received_at: Mapped[Now]
    rechecked_at: Mapped[datetime | None]
    """When a corrected secret vouched for it after all."""
    answer_ms: Mapped[float | None] = mapped_column(Double)
    """From when the web process began on the request until this row was written: the body's
    upload, the signature, and waits for a connection or a lock. Not the commit that follows, nor
    the network or a proxy. None for a kept request that was judged again."""
    is_drill: Mapped[bool] = mapped_column(server_default="false")
    emptied: Mapped[str | None]
    """Why its body, headers, query and reason are gone."""


class AttemptEvent(TenantTable):
    """The events that an attempt told of. A provider may batch several in one request."""

    __tablename__ = "attempt_events"
    __table_args__ = (
        key("event_id", "attempt_id"),
        refers("events", event_id="id"),
        refers("attempts", attempt_id="id"),
        index("events_of_attempt", "attempt_id"),
    )

    event_id: Mapped[str]
    attempt_id: Mapped[str]


class RepeatCount(TenantTable):
    """Apart from the event, so that a repeat's answer never waits for settle's lock."""

    __tablename__ = "repeat_counts"
    __table_args__ = (key("event_id", "verdict"), refers("events", event_id="id"))

    event_id: Mapped[str]
    verdict: Mapped[str]
    count: Mapped[int]


class RepeatedEvent(TenantTable):
    """The repeat counter: how often the provider has told of an event, drills left out."""

    __tablename__ = "repeated_events"
    __table_args__ = (
        key("event_id"),
        refers("events", event_id="id"),
        index("events_told_too_often", "last_at", where="notifications > 2"),
    )

    event_id: Mapped[str]
    notifications: Mapped[int]
    last_at: Mapped[datetime]


class RefusalCount(TenantTable):
    __tablename__ = "refusal_counts"
    __table_args__ = (key("connection", "day", "verdict"), refers("connections", connection="name"))

    connection: Mapped[str]
    day: Mapped[date]
    verdict: Mapped[str]
    count: Mapped[int]
    bytes: Mapped[int]
    """Of those that were kept."""
    lots: Mapped[dict[str, Any]] = mapped_column(server_default="{}")
    """The requests and bytes that each allowance has kept. See `gate/refusal_quotas.py`."""
