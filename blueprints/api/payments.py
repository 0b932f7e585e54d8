"""Defines the API operation that lists payments."""

from typing import Literal

from pydantic import Field

from blueprints.api.operations import operation
from blueprints.api.shapes import Money, Output, Page, Paging, Time, page, rows_as
from providers.fields import Identifier
from services.payments import payment_lookup


class PaymentFilter(Paging):
    transaction_id: Identifier | None = None
    order: Identifier | None = None


class Payment(Output):
    id: str
    provider_code: str
    transaction_id: str
    status: Literal["pending", "failed", "succeeded", "cancelled", "refunded", "disputed"]
    amount: Money = Field(description="0 until a success is known.")
    refunded: Money = Field(description="All that has gone back, a cancel included.")
    customer: str | None = Field(validation_alias="customer_id")
    order: str | None = Field(validation_alias="order_id")
    created_at: Time


@operation("GET", "/payments")
def list_payments(query: PaymentFilter) -> Page[Payment]:
    """List payments."""
    wanted = payment_lookup.listing(transaction_id=query.transaction_id, order_id=query.order)
    return page(wanted, query, rows_as(Payment))
