"""Defines the table of credited bank transfers."""

from datetime import date
from typing import Any

from sqlalchemy.orm import Mapped

from models.base import Serial, TenantTable, index, key, refers


class CreditedTransfer(TenantTable):
    """A bank transfer's details from staff or a statement, by which it is recognised again."""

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
    """The bank's reference. It is not unique: banks reuse them, and a corrected transfer keeps its
    own.
    """
    booked_on: Mapped[date | None]
    by_hand: Mapped[bool]
    marks: Mapped[dict[str, Any]]
    """See `look_alikes.Marks`. They are too short to identify an account or a person."""
