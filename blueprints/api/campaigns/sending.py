"""Defines the API operations that price, send, steer and report on a campaign."""

from collections.abc import Sequence
from datetime import time
from typing import Annotated

from pydantic import ConfigDict, Field, PlainSerializer

import models
from blueprints.api.campaigns.recipients import MAX_MIB, Recipients, SmsText, as_contacts
from blueprints.api.messages import ForCustomer, Message
from blueprints.api.operations import operation
from blueprints.api.shapes import (
    Dealer,
    LocalTime,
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
from models import SavedList, SmsTemplate
from models.campaigns import CampaignStatus
from providers.fields import Identifier
from services.campaigns import (
    campaign_lookup,
    campaign_queue,
    campaign_states,
    saved_items,
    saved_lists,
)
from services.campaigns.campaign_quotes import Draft, Priced
from services.campaigns.send_times import Schedule
from services.common.refusals import Invalid, NotFound
from services.sms.recipient_lists import Contact

_GivenClock = Annotated[str, Field(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$")]
_Clock = Annotated[time, PlainSerializer(lambda clock: f"{clock:%H:%M}", return_type=str)]


class NewCampaign(ForCustomer):
    sender: Identifier = Field(
        alias="from", description="One of that customer's numbers or approved names."
    )
    text: SmsText | None = Field(
        default=None, description="With placeholders: `{name}`, `{name|default}` or `{opt_out}`."
    )
    template: Identifier | None = Field(default=None, description="In the place of `text`.")
    recipients: Recipients | None = None
    saved_list: Identifier | None = Field(default=None, description="In the place of `recipients`.")
    send_at: LocalTime | None = Field(
        default=None, description="Without an offset it is in the shop's zone. By default, now."
    )
    send_by: LocalTime | None = Field(default=None, description="Nothing leaves after this.")
    quiet_from: _GivenClock | None = Field(default=None, description="In the shop's zone.")
    quiet_until: _GivenClock | None = None
    skip_invalid: bool = Field(
        default=False, description="Leave out a recipient with a fault, instead of refusing all."
    )

    def draft(self, customer_id: str) -> Draft:
        quiet_from, quiet_until = (
            time.fromisoformat(clock) if clock else None
            for clock in (self.quiet_from, self.quiet_until)
        )
        schedule = Schedule(self.send_at, self.send_by, quiet_from, quiet_until)
        return Draft(self.sender, self._text(customer_id), self._contacts(customer_id), schedule)

    def _text(self, customer_id: str) -> str:
        if (self.text is None) == (self.template is None):
            raise Invalid("give either this or `template`", field="text")
        if self.text is not None:
            return self.text
        if template := saved_items.find(SmsTemplate, self.template or "", customer_id=customer_id):
            return template.text
        raise NotFound("this customer has no such template", field="template")

    def _contacts(self, customer_id: str) -> list[Contact]:
        if (self.recipients is None) == (self.saved_list is None):
            raise Invalid("give either this or `saved_list`", field="recipients")
        if self.recipients is not None:
            return as_contacts(self.recipients)
        if saved := saved_items.find(SavedList, self.saved_list or "", customer_id=customer_id):
            saved_lists.mark_used(saved)
            return saved_lists.contacts_of(saved)
        raise NotFound("this customer has no such list", field="saved_list")


class NewCampaignTest(NewCampaign):
    to: Identifier = Field(description="The phone that gets the test.")


class CampaignFilter(Paging):
    customer: Identifier | None = None
    status: CampaignStatus | None = None


class SkippedRecipient(Output):
    to: str
    reason: str


class CampaignCounts(Output):
    waiting: int
    sent: int
    delivered: int
    undelivered: int
    failed: int


class Campaign(Output):
    model_config = ConfigDict(serialize_by_alias=True)

    id: str
    customer: str = Field(validation_alias="customer_id")
    sender: str = Field(serialization_alias="from")
    text: str
    status: CampaignStatus
    price: Money = Field(validation_alias="total", description="The most that can be debited.")
    held: Money
    charged: Money
    recipients: int
    counts: CampaignCounts
    skipped_count: int
    skipped: list[SkippedRecipient] = Field(description="The first 1,000 that were left out.")
    send_at: Time | None
    send_by: Time | None
    quiet_from: _Clock | None
    quiet_until: _Clock | None
    created_at: Time


class CampaignSample(Output):
    to: str
    text: str
    segments: int
    price: Money


class CampaignPreview(Output):
    price: Money
    recipients: int
    dearest: CampaignSample | None
    samples: list[CampaignSample]
    skipped_count: int
    skipped: list[SkippedRecipient] = Field(description="The first 1,000 that are left out.")


def _shown(campaigns: Sequence[models.Campaign]) -> list[Campaign]:
    progress = campaign_lookup.progress(campaigns)
    stored = models.Campaign.__table__.columns.keys()
    return [
        Campaign.model_validate(
            {name: getattr(campaign, name) for name in stored} | vars(progress[campaign.id])
        )
        for campaign in campaigns
    ]


def _sample(priced: Priced) -> CampaignSample:
    return CampaignSample(
        to=priced.number, text=priced.text, segments=priced.size.segments, price=priced.price
    )


def _own(campaign_id: str, dealer: Dealer) -> models.Campaign:
    return found(campaign_lookup.find(campaign_id, customer_id=dealer_id_of(dealer)), "campaign")


@operation("POST", "/campaigns", status=201, refusals=(402, 404, 409, 429), max_mib=MAX_MIB)
def send_campaign(body: NewCampaign, event_id: str, dealer: Dealer = None) -> Campaign:
    """Send or schedule a text to many. Each message's price is held now, and debited once sent."""
    wallet = body.payer(dealer)
    campaign = campaign_queue.accept(
        event_id,
        wallet,
        body.draft(wallet.id),
        "api",
        capped=bool(dealer),
        skip_faulty=body.skip_invalid,
    )
    return _shown([campaign])[0]


@operation("POST", "/campaigns/preview", refusals=(404, 409), max_mib=MAX_MIB)
def preview_campaign(body: NewCampaign, dealer: Dealer = None) -> CampaignPreview:
    """Price a campaign, and show its dearest message and a few others. Nothing is sent."""
    wallet = body.payer(dealer)
    quote = campaign_queue.checked_quote(wallet, body.draft(wallet.id))
    return CampaignPreview(
        price=quote.total,
        recipients=len(quote.recipients),
        dearest=_sample(quote.dearest) if quote.dearest else None,
        samples=list(map(_sample, quote.samples)),
        skipped_count=len(quote.skipped),
        skipped=[
            SkippedRecipient(to=one.entry, reason=one.why)
            for one in quote.skipped[: campaign_queue.SKIPPED_KEPT]
        ],
    )


@operation("POST", "/campaigns/test", status=201, refusals=(402, 404, 409, 429), max_mib=MAX_MIB)
def send_campaign_test(body: NewCampaignTest, event_id: str, dealer: Dealer = None) -> Message:
    """Send a campaign's dearest text to one phone now. It is charged like any message."""
    wallet = body.payer(dealer)
    message = campaign_queue.send_test(
        event_id, wallet, body.draft(wallet.id), body.to, "api", capped=bool(dealer)
    )
    return Message.model_validate(message)


@operation("GET", "/campaigns")
def list_campaigns(query: CampaignFilter, dealer: Dealer = None) -> Page[Campaign]:
    """List campaigns."""
    wanted = campaign_lookup.listing(
        owner_id=dealer_id_of(dealer), customer_id=query.customer, status=query.status
    )
    return page(wanted, query, _shown)


@operation("GET", "/campaigns/<id>")
def get_campaign(id: str, dealer: Dealer = None) -> Campaign:
    """Read a campaign, with its counts and what is held and charged."""
    return _shown([_own(id, dealer)])[0]


@operation("GET", "/campaigns/<id>/messages")
def list_campaign_messages(id: str, query: Paging, dealer: Dealer = None) -> Page[Message]:
    """List each recipient's message, with its status and price."""
    return page(campaign_lookup.message_listing(_own(id, dealer)), query, rows_as(Message))


@operation("POST", "/campaigns/<id>/pause", refusals=(409,))
def pause_campaign(id: str, dealer: Dealer = None) -> Campaign:
    """Stop a campaign until it is resumed. What is held for its unsent messages is released."""
    campaign_states.pause(campaign := _own(id, dealer))
    return _shown([campaign])[0]


@operation("POST", "/campaigns/<id>/resume", refusals=(402, 409))
def resume_campaign(id: str, dealer: Dealer = None) -> Campaign:
    """Let a paused campaign go on. The prices of its unsent messages are held again."""
    campaign_states.resume(campaign := _own(id, dealer), "api")
    return _shown([campaign])[0]


@operation("POST", "/campaigns/<id>/cancel")
def cancel_campaign(id: str, dealer: Dealer = None) -> Campaign:
    """Give up a campaign's unsent messages, at no charge. A repeat changes nothing."""
    campaign = _own(id, dealer)
    if dealer:
        campaign_states.cancel(campaign)
    else:
        campaign_states.cancel_as_staff(None, campaign)
    return _shown([campaign])[0]
