from typing import Annotated, Literal

from pydantic import ConfigDict, Field
from sqlalchemy import Select, select

import models
from blueprints.api.operations import operation
from blueprints.api.shapes import (
    Dealer,
    Input,
    Money,
    Output,
    Page,
    Paging,
    Time,
    each,
    matching,
    one,
    page,
)
from models import db
from models.messages import Failure, MessageStatus
from providers.fields import Identifier
from services.common.refusals import Invalid, NotFound
from services.events.outcome import Wallet
from services.sms import sms_queue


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
        customer_id = self.customer or (dealer and dealer.id)
        if not customer_id:
            raise Invalid("Field required", field="customer")
        found = dealer or db.session.scalar(select(models.Customer).filter_by(id=customer_id))
        if found is None or found.id != customer_id:
            raise NotFound(f"there is no customer {customer_id!r}", field="customer")
        return Wallet(found.id, found.email)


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


def _visible_to(dealer: Dealer) -> Select[models.Message]:
    table = models.Message
    return matching(select(table), (table.customer_id, dealer.id if dealer else None))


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
    table = models.Message
    wanted = matching(
        _visible_to(dealer),
        (table.customer_id, query.customer),
        (table.direction, query.direction),
        (table.status, query.status),
    )
    return page(wanted, query, each(Message), order=table.seq, public_id=table.id)


@operation("GET", "/messages/<id>")
def get_message(id: str, dealer: Dealer = None) -> Message:
    """Read an SMS."""
    return Message.model_validate(one(_visible_to(dealer).filter_by(id=id), "message"))
