"""Defines the tables of events, and of the gate's attempts, repeats and refusals."""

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
        # Serves the monthly usage. BRIN keeps a range for many pages, and no entry for each event.
        Index("events_by_time", "received_at", postgresql_using="brin"),
    )

    id: Mapped[str]
    """`<provider code>:<key>`"""
    seq: Mapped[Serial]
    provider_code: Mapped[str]
    connection: Mapped[str | None]
    """The connection that it came by. None for our own, such as an API call or an expiry."""
    polled: Mapped[bool] = mapped_column(server_default="false")
    """Whether it came in a provider's answer to our call, and so has no attempt."""
    type: Mapped[str]
    subject: Mapped[str | None]
    """`payment:<transaction id>`, `message:<message id>` or `order:<order id>`"""
    order_reference: Mapped[str | None]
    digest: Mapped[str]
    """A hash of the event's content. A repeat with another digest is a conflict."""
    fact: Mapped[dict[str, Any] | None]
    unconfirmed: Mapped[bool] = mapped_column(
        Computed("(fact -> 'to_confirm') IS NOT NULL", persisted=True)
    )
    """Whether it awaits the confirm step. Until then, settle leaves it alone."""
    status: Mapped[str]
    note: Mapped[str | None]
    """What settling it did, or why it did nothing."""
    tries: Mapped[Count]
    due_at: Mapped[Now]
    received_at: Mapped[Now]
    settled_at: Mapped[datetime | None]
    anonymised: Mapped[bool] = mapped_column(server_default="false")
    """Whether its customer was anonymised, or its SMS secret. The gate then keeps no repeat."""


class Attempt(TenantTable):
    """One request at the gate, as it came."""

    __tablename__ = "attempts"
    __table_args__ = (
        key("id"),
        one_of("verdict", *VERDICTS),
        one_of("emptied", "expired", "anonymised", "secret"),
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
    """The version of the settings whose secret signed it."""
    method: Mapped[str]
    url: Mapped[str]
    headers: Mapped[dict[str, Any]]
    body: Mapped[bytes]
    received_at: Mapped[Now]
    rechecked_at: Mapped[datetime | None]
    """When it was verified after all, with a corrected secret."""
    answer_ms: Mapped[float | None] = mapped_column(Double)
    """The time from when the web process began on the request until this row was written. It covers
    the body's upload, the signature, and waits for a connection or a lock, but not the commit, the
    network or a proxy. None for a kept request that was rechecked.
    """
    is_drill: Mapped[bool] = mapped_column(server_default="false")
    emptied: Mapped[str | None]
    """Why its body, headers, query and reason are gone."""


class Erasure(TenantTable):
    """A search of the raw requests for an anonymised address. The row goes when it has ended."""

    __tablename__ = "erasures"
    __table_args__ = (key("id"), belongs_to_tenant())

    id: Mapped[str]
    sealed_mention: Mapped[bytes]
    """The pattern that matches the address."""
    before: Mapped[Now]
    """The requests that came before this are still to be searched."""


class AttemptEvent(TenantTable):
    """A link from an attempt to an event in it. A provider may batch several in one request."""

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
    """The number of an event's repeats with one verdict.

    It is kept apart from the event, so that a repeat's answer never waits for settle's lock.
    """

    __tablename__ = "repeat_counts"
    __table_args__ = (key("event_id", "verdict"), refers("events", event_id="id"))

    event_id: Mapped[str]
    verdict: Mapped[str]
    count: Mapped[int]


class RepeatedEvent(TenantTable):
    """The repeat counter: how often the provider has sent an event, not counting drills."""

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
    """The number of a connection's refused requests with one verdict on one day."""

    __tablename__ = "refusal_counts"
    __table_args__ = (key("connection", "day", "verdict"), refers("connections", connection="name"))

    connection: Mapped[str]
    day: Mapped[date]
    verdict: Mapped[str]
    count: Mapped[int]
    bytes: Mapped[int]
    """The size of the requests that were kept."""
    lots: Mapped[dict[str, Any]] = mapped_column(server_default="{}")
    """The requests and bytes that each allowance has kept. See `gate/refusal_quotas.py`."""
