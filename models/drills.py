"""Defines the tables of replay drills and full drills."""

from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from models.base import Now, Serial, TenantTable, belongs_to_tenant, index, key, one_of, refers


class Drill(TenantTable):
    """The result of a replay drill. It never changes."""

    __tablename__ = "drills"
    __table_args__ = (
        key("id"),
        refers("connections", connection="name"),
        refers("events", event_id="id"),
        index("drills_in_order", "seq"),
    )

    id: Mapped[str]
    seq: Mapped[Serial]
    connection: Mapped[str]
    event_id: Mapped[str]
    actor: Mapped[str]
    ok: Mapped[bool]
    report: Mapped[dict[str, Any]]
    made_at: Mapped[Now]


class FullDrill(TenantTable):
    """A full drill that an operator asked for. It belongs to the operators' own tenant row."""

    __tablename__ = "full_drills"
    __table_args__ = (
        key("slug"),
        belongs_to_tenant(),
        one_of("status", "open", "passed", "failed"),
        index("one_open_full_drill", where="status = 'open'", unique=True),
    )

    slug: Mapped[str]
    """The slug of the test tenant that it makes."""
    seq: Mapped[Serial]
    seed: Mapped[int]
    actor: Mapped[str]
    status: Mapped[str] = mapped_column(server_default="open")
    result: Mapped[dict[str, Any] | None]
    """The report. None until it ends, and also if its worker was stopped."""
    asked_at: Mapped[Now]
    started_at: Mapped[datetime | None]
