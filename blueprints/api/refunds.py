"""Defines the API operations that create and read refunds."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from blueprints.api.operations import operation
from blueprints.api.shapes import Input, Money, Output, Page, Paging, Time, found, page, rows_as
from providers.fields import Identifier, Name, PositiveAmount
from services.common import phrases
from services.common.refusals import Invalid
from services.finance import refunds
from services.orders import order_lookup
from services.payments import payment_lookup, refund_lookup

Status = Literal["queued", "unknown", "pending", "succeeded", "failed", "corrected"]


class NewRefund(Input):
    payment: Identifier | None = Field(default=None, description="Its `id`.")
    order: Identifier | None = Field(default=None, description="In the place of `payment`.")
    to: Literal["source", "wallet"] = "source"
    amount: PositiveAmount | None = Field(default=None, description="If left out, all the rest.")
    reason: Name | None = None
    reference: Name | None = Field(
        default=None, description="Of a refund made by hand, where no provider can be asked."
    )
    from_wallet: bool = Field(
        default=False,
        description="Pay out first what earlier refunds of the order put into the wallet.",
    )

    @model_validator(mode="after")
    def _says_what_goes_where(self) -> Self:
        if bool(self.payment) == bool(self.order):
            raise ValueError("needs either `payment` or `order`")
        if self.to == "wallet" and self.reference:
            raise ValueError("a refund to the wallet has no `reference`")
        if self.to == "wallet" and self.from_wallet:
            raise ValueError("a refund to the wallet cannot be `from_wallet`")
        return self


class RefundFilter(Paging):
    payment: Identifier | None = None
    order: Identifier | None = None
    status: Status | None = None


class Refund(Output):
    id: str
    event_id: str
    status: Status
    way: Literal["source", "by_hand", "wallet"]
    amount: Money
    from_wallet: Money = Field(
        description="The part that pays out what earlier refunds had put into the wallet."
    )
    payment: str | None = Field(validation_alias="payment_id")
    order: str | None = Field(validation_alias="order_id")
    customer: str = Field(validation_alias="customer_id")
    reason: str
    reference: str | None = Field(
        validation_alias="provider_id", description="The provider's id of it, or the one given."
    )
    detail: Annotated[
        str | None, BeforeValidator(lambda stored: stored and phrases.translated(stored))
    ] = Field(description="Why it failed, or what holds it up.")
    created_at: Time


def _payment_and_order(body: NewRefund) -> tuple[str | None, str | None]:
    """Return the id of either the payment or the order to refund, with None for the other.

    A retry gets the same result, whatever has been refunded since.
    """
    if body.payment:
        payment = found(payment_lookup.find(body.payment), "payment")
        if body.to == "source":
            return payment.id, None
        if payment.order_id is None:
            raise Invalid("a top-up is in the wallet already", field="to")
        return None, payment.order_id
    order = found(order_lookup.find(body.order), "order")
    if body.to == "wallet":
        return None, order.id
    payment_ids = [payment.id for payment in payment_lookup.paid_for_order(order.id)]
    if not payment_ids:
        raise Invalid("no provider was paid for this order, so it has no source", field="to")
    if len(payment_ids) > 1:
        raise Invalid(
            f"it has several payments; name one of {', '.join(payment_ids)}", field="order"
        )
    return payment_ids[0], None


@operation("POST", "/refunds", status=201, refusals=(402, 404, 409))
def create_refund(body: NewRefund, event_id: str) -> Refund:
    """Refund a payment or an order, in full or in part.

    One to the source starts as `queued`. Read it again until it has `succeeded` or `failed`.
    """
    refund_request = refunds.NewRefund(
        *_payment_and_order(body),
        body.amount,
        body.reason or "",
        body.reference,
        wallet_first=body.from_wallet,
    )
    return get_refund(refunds.create(event_id, refund_request).id)


@operation("GET", "/refunds")
def list_refunds(query: RefundFilter) -> Page[Refund]:
    """List the shop's own refunds. One made in a provider's panel shows only in its payment."""
    wanted = refund_lookup.listing(
        payment_id=query.payment, order_id=query.order, status=query.status
    )
    return page(wanted, query, rows_as(Refund))


@operation("GET", "/refunds/<id>")
def get_refund(id: str) -> Refund:
    """Read a refund."""
    return Refund.model_validate(found(refund_lookup.find(id), "refund"))
