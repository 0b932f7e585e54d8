"""Defines the table of the mail queue."""

from datetime import datetime
from decimal import Decimal

from sqlalchemy.orm import Mapped, mapped_column

from models.base import (
    Count,
    Now,
    Serial,
    TenantTable,
    belongs_to_tenant,
    index,
    key,
    one_of,
    refers,
)


class Mail(TenantTable):
    """A mail to be sent. It commits with its cause, and its text is composed when it is sent."""

    __tablename__ = "mails"
    __table_args__ = (
        key("id"),
        index("one_mail_per_cause", "cause", unique=True),
        one_of("status", "pending", "sent", "kept", "failed"),
        belongs_to_tenant(),
        refers("orders", order_id="id"),
        index("mails_in_order", "seq"),
        index("mails_to", "recipient", "seq"),
        index("mails_of_order", "order_id", where="order_id IS NOT NULL"),
        index("mails_pending", "due_at", where="status = 'pending'"),
    )

    id: Mapped[str]
    seq: Mapped[Serial]
    cause: Mapped[str]
    kind: Mapped[str]
    recipient: Mapped[str]
    language: Mapped[str | None]
    order_id: Mapped[str | None]
    amount: Mapped[Decimal | None]
    """The amount that it reports, as it was when the mail was queued."""
    sealed_link: Mapped[bytes | None]
    status: Mapped[str] = mapped_column(server_default="pending")
    """`kept` where no mail server is set."""
    tries: Mapped[Count]
    last_error: Mapped[str | None]
    due_at: Mapped[Now]
    created_at: Mapped[Now]
    sent_at: Mapped[datetime | None]
