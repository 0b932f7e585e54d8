from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Now, Serial, TenantTable, belongs_to_tenant, index, key, one_of, refers


class Incident(TenantTable):
    """Something that a person must look at. The same trouble again opens no second one."""

    __tablename__ = "incidents"
    __table_args__ = (
        key("id"),
        Index(
            "one_open_incident_per_cause",
            "tenant_id",
            "kind",
            "event_id",
            "order_id",
            unique=True,
            postgresql_nulls_not_distinct=True,
            postgresql_where="status = 'open'",
        ),
        one_of("status", "open", "resolved"),
        belongs_to_tenant(),
        refers("events", event_id="id"),
        refers("orders", order_id="id"),
        index("incidents_in_order", "seq"),
    )

    id: Mapped[str]
    seq: Mapped[Serial]
    kind: Mapped[str]
    event_id: Mapped[str | None]
    order_id: Mapped[str | None]
    detail: Mapped[str]
    status: Mapped[str] = mapped_column(server_default="open")
    opened_at: Mapped[Now]
