"""Defines the API operations on fraud limits and on the payments that they hold for review."""

from typing import Literal

from pydantic import AliasPath, Field

from blueprints.api.operations import operation
from blueprints.api.shapes import Input, Money, Output, Page, Paging, Time, found, page, rows_as
from providers.fields import Amount
from services.finance import reviews
from services.payments import fraud_limits

Status = Literal["open", "released", "returned"]


class LimitsChange(Input):
    """What is left out stays as it is, and null turns a limit off."""

    first_purchase: Amount | None = None
    daily_per_customer: Amount | None = None
    daily_per_email: Amount | None = None
    daily_per_ip: Amount | None = None


class Limits(Output):
    """Null is off. A day is the last 24 hours."""

    first_purchase: Money | None
    daily_per_customer: Money | None
    daily_per_email: Money | None
    daily_per_ip: Money | None


class ReviewFilter(Paging):
    status: Status | None = None


class Review(Output):
    id: str
    status: Status = Field(description="`returned` once all of the money has gone back.")
    reason: fraud_limits.Reason = Field(description="The limit that the payment went past.")
    limit: Money = Field(validation_alias="allowed")
    counted: Money = Field(description="What was compared with the limit, this payment included.")
    payment: str = Field(validation_alias="payment_id")
    transaction_id: str = Field(validation_alias=AliasPath("payment", "transaction_id"))
    amount: Money = Field(validation_alias=AliasPath("payment", "amount"))
    refunded: Money = Field(validation_alias=AliasPath("payment", "refunded"))
    customer: str = Field(validation_alias=AliasPath("payment", "customer_id"))
    order: str | None = Field(
        validation_alias=AliasPath("payment", "order_id"), description="Null for a top-up."
    )
    opened_at: Time
    ended_at: Time | None


@operation("GET", "/limits")
def get_limits() -> Limits:
    """Read the fraud limits."""
    return Limits.model_validate(fraud_limits.current())


@operation("PATCH", "/limits")
def change_limits(body: LimitsChange) -> Limits:
    """Change the fraud limits. A card payment that goes past one waits in review."""
    changes = {name: getattr(body, name) for name in body.model_fields_set}
    fraud_limits.change(None, changes)
    return get_limits()


@operation("GET", "/reviews")
def list_reviews(query: ReviewFilter) -> Page[Review]:
    """List the payments that went past a fraud limit."""
    return page(reviews.listing(status=query.status), query, rows_as(Review))


@operation("POST", "/reviews/<id>/release", refusals=(409,))
def release_review(id: str, event_id: str) -> Review:
    """Release a payment: its order is delivered, and what was held can be spent."""
    reviews.release(event_id, None, id)
    return Review.model_validate(found(reviews.find(id), "review"))
