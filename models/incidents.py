"""Defines the table of incidents."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Now, Serial, TenantTable, belongs_to_tenant, index, key, one_of, refers


class Incident(TenantTable):
    """A problem that a person must look at. The same problem again opens no second incident."""

    __tablename__ = "incidents"
    __table_args__ = (
        key("id"),
        Index(
            "one_open_incident_per_cause",
            "tenant_id",
            "kind",
            "event_id",
            "order_id",
            "connection",
            unique=True,
            postgresql_nulls_not_distinct=True,
            postgresql_where="status = 'open'",
        ),
        one_of("status", "open", "resolved"),
        one_of("decision", "refunded", "declined"),
        belongs_to_tenant(),
        refers("events", event_id="id"),
        refers("orders", order_id="id"),
        refers("threads", thread_id="id"),
        refers("refunds", refund_id="id"),
        index("incidents_in_order", "seq"),
        index("incidents_of_refund", "refund_id", where="refund_id IS NOT NULL"),
    )

    id: Mapped[str]
    seq: Mapped[Serial]
    kind: Mapped[str]
    event_id: Mapped[str | None]
    order_id: Mapped[str | None]
    connection: Mapped[str | None]
    """The connection, for a problem with a provider that has no event."""
    detail: Mapped[str]
    status: Mapped[str] = mapped_column(server_default="open")
    opened_at: Mapped[Now]
    resolved_at: Mapped[datetime | None]
    """When it was resolved. None for old ones that ended by themselves before this was kept."""
    resolved_by: Mapped[str | None]
    """The address of a member of staff, or `API`. None if its cause went away."""
    thread_id: Mapped[str | None]
    """For a refund request, the thread in which the agent asked and is answered."""
    decision: Mapped[str | None]
    refund_id: Mapped[str | None]
    """The refund that granted the request."""
