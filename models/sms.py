from decimal import Decimal

from sqlalchemy import CheckConstraint
from sqlalchemy.orm import Mapped

from models.base import (
    Now,
    Serial,
    TenantTable,
    Total,
    belongs_to_tenant,
    index,
    key,
    one_of,
    refers,
)


class Number(TenantTable):
    __tablename__ = "numbers"
    __table_args__ = (
        key("number"),
        refers("connections", connection="name"),
        refers("customers", customer_id="id"),
    )

    number: Mapped[str]
    seq: Mapped[Serial]
    connection: Mapped[str]
    customer_id: Mapped[str | None]
    """The wallet that pays for it. None for the tenant's own number."""


class Rate(TenantTable):
    """A corridor's price per segment."""

    __tablename__ = "rates"
    __table_args__ = (
        key("direction", "prefix"),
        one_of("direction", "in", "out"),
        CheckConstraint("price >= 0", name="price_not_negative"),
        belongs_to_tenant(),
    )

    direction: Mapped[str]
    prefix: Mapped[str]
    seq: Mapped[Serial]
    price: Mapped[Decimal]


class Message(TenantTable):
    """One SMS, however many events tell of it. Settle locks this row."""

    __tablename__ = "messages"
    __table_args__ = (
        key("id"),
        index("one_message_per_provider_id", "provider_message_id", "provider_code", unique=True),
        one_of("status", "received"),
        belongs_to_tenant(),
        refers("customers", customer_id="id"),
    )

    id: Mapped[str]
    provider_code: Mapped[str]
    provider_message_id: Mapped[str]
    status: Mapped[str | None]
    """None between the row's insertion and its first event, inside one transaction."""
    sender: Mapped[str | None]
    recipient: Mapped[str | None]
    segments: Mapped[int | None]
    price: Mapped[Total]
    customer_id: Mapped[str | None]
    created_at: Mapped[Now]
