"""Defines the tables of the audit's state, and of the rows that it has yet to check."""

from datetime import datetime
from typing import Any

from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Count, Serial, TenantTable, belongs_to_tenant, key


class Audit(TenantTable):
    """The state of a tenant's audit. The row is made by its first run."""

    __tablename__ = "audits"
    __table_args__ = (key(), belongs_to_tenant())

    ran_at: Mapped[datetime | None]
    """When the last run began, on new rows or on everything."""
    full_at: Mapped[datetime | None]
    """When the last run on everything began."""
    wanted_at: Mapped[datetime | None]
    """A run on everything is due while this is later than `full_at`."""
    repairs: Mapped[Count]
    """The number of repairs. A run during which it changes has read outdated books."""
    findings: Mapped[list[dict[str, Any]]] = mapped_column(JSONB, server_default="[]")
    """The findings that still stand."""


class Unaudited(TenantTable):
    """An event that wrote ledger rows, deliveries or lines which no audit has looked at.

    A trigger writes it with them, so none is missed, however late it commits or whatever its `seq`.
    """

    __tablename__ = "unaudited"
    __table_args__ = (key("seq"), belongs_to_tenant())

    seq: Mapped[Serial]
    event_id: Mapped[str]
    order_id: Mapped[str | None]
    """The order, if the event wrote deliveries."""
