"""Defines the API operations that send and read SMS."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, StrictBool, StrictInt, model_validator

from blueprints.api.operations import operation
from blueprints.api.shapes import (
    Dealer,
    Input,
    Money,
    Output,
    Page,
    Paging,
    Time,
    dealer_id_of,
    found,
    page,
    rows_as,
)
from models.messages import Failure, MessageStatus
from providers.fields import Identifier
from services.common.refusals import Invalid, NotFound
from services.events.outcome import Wallet
from services.ledger import customer_lookup
from services.sms import message_lookup, sms_queue

MAX_VALID_SECONDS = int(sms_queue.PATIENCE.total_seconds())


class ForCustomer(Input):
    customer: Identifier | None = Field(
        default=None, description="Whose wallet pays. A customer's own key can leave it out."
    )

    def payer(self, dealer: Dealer) -> Wallet:
        """Return the wallet that pays. A customer's key can name only its own."""
        customer_id = self.customer or (dealer and dealer.id)
        if not customer_id:
            raise Invalid("Field required", field="customer")
        payer = dealer or customer_lookup.find(customer_id)
        if payer is None or payer.id != customer_id:
            raise NotFound(f"there is no customer {customer_id!r}", field="customer")
        return Wallet(payer.id, payer.email)


class NewMessage(ForCustomer):
    sender: Identifier = Field(
        alias="from", description="One of that customer's numbers or approved names."
    )
    to: Identifier = Field(description="With a country code, or as at home in the shop's country.")
    text: Annotated[str, Field(max_length=10_000)]
    secret: StrictBool = Field(
        default=False,
        description="True for a one-time password. It goes first, and its text is never shown.",
    )
    valid_for: Annotated[StrictInt, Field(ge=1, le=MAX_VALID_SECONDS)] | None = Field(
        default=None,
        description="The seconds after which it fails, unbilled, if it has not been sent. "
        f"By default {sms_queue.SECRET_VALID_SECONDS} for a secret one.",
    )


class MessageFilter(Paging):
    customer: Identifier | None = None
    direction: Literal["in", "out"] | None = None
    status: MessageStatus | None = None


class Message(Output):
    model_config = ConfigDict(serialize_by_alias=True)

    id: str
    direction: Literal["in", "out"]
    customer: str | None = Field(validation_alias="customer_id")
    sender: str = Field(serialization_alias="from")
    to: str = Field(validation_alias="recipient")
    text: str | None = Field(description="Null for a secret message.")
    secret: bool
    status: MessageStatus
    failure: Failure | None
    segments: int
    price: Money = Field(description="Held at first, and debited unless the message fails.")
    billed_at: Time | None
    created_at: Time

    @model_validator(mode="after")
    def _without_a_secret_text(self) -> Self:
        self.text = None if self.secret else self.text
        return self


@operation("POST", "/messages", status=201, refusals=(402, 409, 429))
def send_message(body: NewMessage, event_id: str, dealer: Dealer = None) -> Message:
    """Send an SMS. Its price is held now, and debited once the provider reports it sent."""
    accepted = sms_queue.accept(
        event_id,
        body.payer(dealer),
        body.sender,
        body.to,
        body.text,
        "api",
        capped=bool(dealer),
        options=sms_queue.SendOptions(body.secret, body.valid_for),
    )
    return Message.model_validate(accepted)


@operation("GET", "/messages")
def list_messages(query: MessageFilter, dealer: Dealer = None) -> Page[Message]:
    """List SMS, sent and received."""
    wanted = message_lookup.listing(
        owner_id=dealer_id_of(dealer),
        customer_id=query.customer,
        direction=query.direction,
        status=query.status,
    )
    return page(wanted, query, rows_as(Message))


@operation("GET", "/messages/<id>")
def get_message(id: str, dealer: Dealer = None) -> Message:
    """Read an SMS."""
    message = found(message_lookup.find(id, customer_id=dealer_id_of(dealer)), "message")
    return Message.model_validate(message)
