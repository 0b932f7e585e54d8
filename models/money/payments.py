"""Defines the tables of payments, top-ups and the checkouts that are being polled."""

from datetime import datetime
from decimal import Decimal

from sqlalchemy import CheckConstraint, Index
from sqlalchemy.orm import Mapped, mapped_column

from models.base import (
    Count,
    IpAddress,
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


class TopUp(TenantTable):
    """A customer's request to pay into their wallet. Whatever is paid for it is credited."""

    __tablename__ = "top_ups"
    __table_args__ = (
        key("id"),
        refers("customers", customer_id="id"),
        refers("connections", connection="name"),
        index("top_ups_by_ip", "ip", where="ip IS NOT NULL"),
    )

    id: Mapped[str]
    customer_id: Mapped[str]
    amount: Mapped[Decimal]
    connection: Mapped[str]
    provider_code: Mapped[str]
    reference: Mapped[str | None]
    """The provider's id of its checkout."""
    url: Mapped[str | None]
    frame_url: Mapped[str | None]
    ip: Mapped[IpAddress]
    created_at: Mapped[Now]


class PaymentPoll(TenantTable):
    """A checkout whose provider is still to be polled. The row is deleted when polling ends."""

    __tablename__ = "payment_polls"
    __table_args__ = (
        key("id"),
        refers("connections", connection="name"),
        one_of("page", "open", "closing", "closed"),
        index("payment_polls_due", "connection", "due_at"),
        Index("payment_polls_by_time", "due_at"),
    )

    id: Mapped[str]
    """The id of its order or top-up."""
    connection: Mapped[str]
    opened_at: Mapped[Now]
    due_at: Mapped[datetime]
    tries: Mapped[Count]
    asked_at: Mapped[datetime | None]
    answered_at: Mapped[datetime | None]
    page: Mapped[str] = mapped_column(server_default="open")
    """The pay page's state: `closing` from when the shop gives it up until the provider knows."""


class Payment(TenantTable):
    """One transaction at a provider, however many events are about it. Settle locks this row."""

    __tablename__ = "payments"
    __table_args__ = (
        key("id"),
        index("one_payment_per_transaction", "transaction_id", "provider_code", unique=True),
        one_of("status", "pending", "failed", "succeeded", "cancelled", "refunded", "disputed"),
        CheckConstraint("refunded BETWEEN 0 AND amount", name="no_more_back_than_came"),
        belongs_to_tenant(),
        refers("customers", customer_id="id"),
        refers("orders", order_id="id"),
        refers("top_ups", top_up_id="id"),
        index("payments_of_top_up", "top_up_id", where="top_up_id IS NOT NULL"),
        index("payments_in_order", "seq"),
        index("payments_of_order", "order_id"),
        index("payments_of_customer", "customer_id", "seq"),
    )

    id: Mapped[str]
    seq: Mapped[Serial]
    provider_code: Mapped[str]
    transaction_id: Mapped[str]
    status: Mapped[str | None]
    """None while every event of it was ignored: it is somebody else's."""
    amount: Mapped[Total]
    refunded: Mapped[Total]
    fee: Mapped[Total]
    """The fee by its connection's rates when it was credited. It is in no ledger row."""
    customer_id: Mapped[str | None]
    """The wallet that was credited."""
    order_id: Mapped[str | None]
    top_up_id: Mapped[str | None]
    created_at: Mapped[Now]

    @property
    def paid_for(self) -> str:
        """Return the id of its order or its top-up, or an empty string if it has neither."""
        return self.order_id or self.top_up_id or ""
