from datetime import date
from typing import Any

from sqlalchemy.orm import Mapped

from models.base import Serial, TenantTable, index, key, refers


class CreditedTransfer(TenantTable):
    """What staff or a statement told of a bank transfer, by which it is recognised again."""

    __tablename__ = "transfers"
    __table_args__ = (
        key("payment_id"),
        refers("payments", payment_id="id"),
        refers("customers", customer_id="id"),
        index("transfers_in_order", "seq"),
        index("transfers_by_reference", "reference"),
        index("transfers_of_customer", "customer_id"),
    )

    payment_id: Mapped[str]
    seq: Mapped[Serial]
    customer_id: Mapped[str]
    reference: Mapped[str]
    """The bank's. It is not unique: banks use a number again, and a corrected transfer keeps it."""
    booked_on: Mapped[date | None]
    by_hand: Mapped[bool]
    marks: Mapped[dict[str, Any]]
    """See `look_alikes.Marks`. They are too short to identify an account or a person."""
