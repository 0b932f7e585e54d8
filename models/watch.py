"""What watching remembers: the gate's counts, and what owners have been told."""

from sqlalchemy import Double
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Now, TenantTable, belongs_to_tenant, index, key


class GateCount(Base):
    """Requests at the gate, of all tenants and for all time. Nothing is ever taken off."""

    __tablename__ = "gate_counts"

    outcome: Mapped[str] = mapped_column(primary_key=True)
    """A verdict, or the HTTP status of a request that got none."""
    is_drill: Mapped[bool] = mapped_column(primary_key=True)
    bucket: Mapped[float] = mapped_column(Double, primary_key=True)
    """The histogram's upper bound, in seconds."""
    requests: Mapped[int]
    seconds: Mapped[float] = mapped_column(Double)


class Alert(TenantTable):
    """The cause of one mail to each owner, with what stood at that moment."""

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


class ToldTrouble(TenantTable):
    """A trouble that an alert has covered. The row goes when the trouble does."""

    __tablename__ = "told_troubles"
    __table_args__ = (key("kind", "subject"), belongs_to_tenant())

    kind: Mapped[str]
    subject: Mapped[str]
    topic: Mapped[str]
