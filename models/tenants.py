"""The tables outside row-level security: they are read before the tenant is known."""

from decimal import Decimal

from sqlalchemy import CheckConstraint, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from models.base import Base, Now, Serial


class Installation(Base):
    __tablename__ = "installation"
    __table_args__ = (CheckConstraint("only_row", name="one_installation"),)

    only_row: Mapped[bool] = mapped_column(primary_key=True, server_default="true")
    key_fingerprint: Mapped[bytes]


class Tenant(Base):
    __tablename__ = "tenants"

    id: Mapped[Serial] = mapped_column(primary_key=True)
    slug: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    currency: Mapped[str]
    live: Mapped[bool]
    debt_limit: Mapped[Decimal]
    """How far below zero inbound SMS may take a wallet."""
    owner_email: Mapped[str]
    owner_setup_token_hash: Mapped[bytes]
    wrapped_keys: Mapped[bytes]
    created_at: Mapped[Now]


class ApiKey(Base):
    __tablename__ = "api_keys"

    key_hash: Mapped[bytes] = mapped_column(primary_key=True)
    tenant_id: Mapped[int] = mapped_column(ForeignKey("tenants.id"))
    created_at: Mapped[Now]
