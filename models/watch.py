"""Defines the tables of monitoring: the gate's counts, and the alerts sent to owners."""

from sqlalchemy import Double
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Now, TenantTable, belongs_to_tenant, index, key


class GateCount(Base):
    """A count of the gate's requests, of all tenants and for all time. It never falls."""

    __tablename__ = "gate_counts"

    outcome: Mapped[str] = mapped_column(primary_key=True)
    """A verdict, or the HTTP status of a request that got none."""
    is_drill: Mapped[bool] = mapped_column(primary_key=True)
    bucket: Mapped[float] = mapped_column(Double, primary_key=True)
    """The histogram's upper bound, in seconds."""
    requests: Mapped[int]
    seconds: Mapped[float] = mapped_column(Double)


class Alert(TenantTable):
    """The cause of one mail to each owner, with the count and the examples of that moment."""

    __tablename__ = "alerts"
    __table_args__ = (
        key("id"),
        belongs_to_tenant(),
        index("alerts_by_time", "kind", "raised_at"),
    )

    id: Mapped[str]
    kind: Mapped[str]
    count: Mapped[int]
    examples: Mapped[list[str]] = mapped_column(JSONB)
    raised_at: Mapped[Now]


class AlertedProblem(TenantTable):
    """A problem that an alert has covered. The row is deleted when the problem ends."""

    __tablename__ = "told_troubles"
    __table_args__ = (key("kind", "subject"), belongs_to_tenant())

    kind: Mapped[str]
    subject: Mapped[str]
    topic: Mapped[str]
