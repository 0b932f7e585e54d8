"""Defines `db`, and the column types and constraints that all tables share."""

import secrets
import time
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address
from typing import Annotated, Any, ClassVar

from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    DateTime,
    ForeignKeyConstraint,
    Identity,
    Index,
    MetaData,
    Numeric,
    PrimaryKeyConstraint,
    Text,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import INET, JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_key",
            "fk": "%(table_name)s_%(column_0_N_name)s_fk",
            "uq": "%(table_name)s_%(column_0_N_name)s_unique",
            "ix": "%(table_name)s_by_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        # Compared byte by byte: no upgrade of a locale library can then reorder a unique index.
        str: Text(collation="C"),
        int: BigInteger,
        Decimal: Numeric(20, 6),
        datetime: DateTime(timezone=True),
        dict[str, Any]: JSONB,
    }


db = SQLAlchemy(metadata=Base.metadata, session_options={"expire_on_commit": False})

# A database host that has vanished is noticed in seconds, not in the kernel's own quarter hour.
CONNECT_OPTIONS: dict[str, Any] = {
    "fallback_application_name": "paidonce",
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}

Serial = Annotated[int, mapped_column(Identity())]
Count = Annotated[int, mapped_column(server_default="0")]
Total = Annotated[Decimal, mapped_column(server_default="0")]
IpAddress = Annotated[IPv4Address | IPv6Address | None, mapped_column(INET)]
Now = Annotated[datetime, mapped_column(server_default=func.clock_timestamp())]


class TenantTable(Base):
    """A table under row-level security: statements see only the rows of the tenant in scope."""

    __abstract__ = True

    tenant_id: Mapped[int] = mapped_column(
        server_default=text("current_tenant_id()"), sort_order=-1
    )


def key(*columns: str, name: str | None = None) -> PrimaryKeyConstraint:
    """Return a primary key of the tenant's id and these columns."""
    return PrimaryKeyConstraint("tenant_id", *columns, name=name)


def belongs_to_tenant() -> ForeignKeyConstraint:
    """Return a foreign key to `tenants`, for a table that reaches it through no other."""
    return ForeignKeyConstraint(["tenant_id"], ["tenants.id"])


def refers(table: str, **columns: str) -> ForeignKeyConstraint:
    """Return a foreign key within the tenant. A plain one ignores the policy, and could cross."""
    return ForeignKeyConstraint(
        ["tenant_id", *columns], [f"{table}.{name}" for name in ("tenant_id", *columns.values())]
    )


def index(name: str, *columns: str, where: str | None = None, unique: bool = False) -> Index:
    """Return an index on the tenant's id and these columns."""
    condition = text(where) if where else None
    return Index(name, "tenant_id", *columns, unique=unique, postgresql_where=condition)


def one_of(column: str, *values: str) -> CheckConstraint:
    """Return a constraint that limits a column to these values."""
    listed = ", ".join(f"'{value}'" for value in values)
    return CheckConstraint(f"{column} IN ({listed})", name=f"known_{column}")


def new_id(prefix: str) -> str:
    """Return a random public id, which counts no rows and cannot be guessed from another.

    A process draws the first four digits once a minute, and the other twenty for each id. A flash
    sale's rows then share a few pages of each index, however large the index has grown.
    """
    return f"{prefix}_{_shared_digits(minute=int(time.monotonic() / 60))}{secrets.token_hex(10)}"


@lru_cache(maxsize=1)
def _shared_digits(minute: int) -> str:
    return secrets.token_hex(2)
