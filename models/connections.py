"""Defines the tables of provider connections and their settings."""

from datetime import datetime

from sqlalchemy import CheckConstraint
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Now, Serial, TenantTable, Total, belongs_to_tenant, key, refers


class Connection(TenantTable):
    """A tenant's link to a provider. Its name is in a hook's address, and so is permanent."""

    __tablename__ = "connections"
    __table_args__ = (
        key("name"),
        belongs_to_tenant(),
        CheckConstraint("fee_percent BETWEEN 0 AND 100 AND fee_fixed >= 0", name="sane_fee"),
    )

    name: Mapped[str]
    seq: Mapped[Serial]
    provider: Mapped[str]
    provider_code: Mapped[str]
    version: Mapped[int]
    """The version of the current settings. The gate checks its cache by it on every request."""
    paused: Mapped[bool] = mapped_column(server_default="false")
    paused_by_audit: Mapped[bool] = mapped_column(server_default="false")
    """Whether the audit paused it. Finance may then resume it, once the books are repaired."""
    offered: Mapped[bool] = mapped_column(server_default="true")
    """Whether the shop's checkout offers it, if it takes payments."""
    label: Mapped[str | None]
    instructions: Mapped[str | None]
    """How to pay, where the provider has no page of its own."""
    quiet_until: Mapped[Now]
    """A gateway's `Retry-After`: until then it is not asked about payments."""
    poll_error: Mapped[str | None]
    """Why the newest status query failed. None once one is answered."""
    poll_failing_since: Mapped[datetime | None]
    fee_percent: Mapped[Total]
    fee_fixed: Mapped[Total]
    created_at: Mapped[Now]


class ConnectionSettings(TenantTable):
    """One version of a connection's settings.

    Retired versions are kept, so that an old attempt's signature can be checked again.
    """

    __tablename__ = "connection_settings"
    __table_args__ = (key("connection", "version"), refers("connections", connection="name"))

    connection: Mapped[str]
    version: Mapped[int]
    sealed: Mapped[bytes]
    retires_at: Mapped[datetime | None]
