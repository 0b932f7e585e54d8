"""Defines the API operations that send and read SMS."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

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


class NewMessage(Input):
    customer: Identifier | None = Field(
        default=None, description="Whose wallet pays. A customer's own key can leave it out."
    )
    sender: Identifier = Field(
        alias="from", description="One of that customer's numbers or approved names."
    )
    to: Identifier = Field(description="With a country code, or as at home in the shop's country.")
    text: Annotated[str, Field(max_length=10_000)]

    def payer(self, dealer: Dealer) -> Wallet:
        """Return the wallet that pays. A customer's key can name only its own."""
        customer_id = self.customer or (dealer and dealer.id)
        if not customer_id:
            raise Invalid("Field required", field="customer")
        payer = dealer or customer_lookup.find(customer_id)
        if payer is None or payer.id != customer_id:
            raise NotFound(f"there is no customer {customer_id!r}", field="customer")
        return Wallet(payer.id, payer.email)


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
    text: str
    status: MessageStatus
    failure: Failure | None
    segments: int
    price: Money = Field(description="Held at first, and debited unless the message fails.")
    billed_at: Time | None
    created_at: Time


@operation("POST", "/messages", status=201, refusals=(402, 409, 429))
def send_message(body: NewMessage, event_id: str, dealer: Dealer = None) -> Message:
    """Send an SMS. Its price is held now, and debited once the provider reports it sent."""
    accepted = sms_queue.accept(
        event_id, body.payer(dealer), body.sender, body.to, body.text, "api", capped=bool(dealer)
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
