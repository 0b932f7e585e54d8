"""Accepts a campaign. All its messages and their holds commit under the caller's key, or none."""

from collections.abc import Sequence
from dataclasses import astuple
from datetime import datetime
from decimal import Decimal
from typing import Literal

from sqlalchemy import select

from models import Campaign, Message, db, query
from models.base import new_id
from services.campaigns import campaign_quotes, campaign_states, opt_out_links
from services.campaigns.campaign_quotes import BATCH, Draft, Priced, Quote
from services.common import shop_settings
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.common.money import with_currency
from services.common.refusals import Invalid, InvalidFields
from services.events import event_store
from services.events.outcome import Wallet
from services.ledger import postings
from services.sms import sms_queue

FAULTS_NAMED = 20
SKIPPED_KEPT = 1000


def accept(
    event_id: str,
    wallet: Wallet,
    draft: Draft,
    origin: Literal["api", "shop"],
    *,
    agreed: Decimal | None = None,
    capped: bool = True,
    skip_faulty: bool = True,
) -> Campaign:
    """Store a message and a hold for each recipient. A repeat returns the same campaign.

    `agreed` is the total that was shown. Without `skip_faulty`, a bad number or a missing value
    refuses the whole campaign.
    """
    campaign_id = new_id("cmp")
    asked = [wallet.id, draft.sender, draft.text, draft.contacts, astuple(draft.schedule)]
    outcome = event_store.claim(event_id, "sms.list_accepted", f"list:{campaign_id}", asked)
    if outcome is None:
        earlier = select(Campaign).filter_by(id=event_store.subject_id(event_id))
        return db.session.scalars(earlier).one()
    quote = checked_quote(wallet, draft, skip_faulty=skip_faulty)
    if not quote.recipients:
        raise Invalid(_("Nobody on this list can be sent to."), field="to")
    sms_queue.refuse_other_price(agreed, quote.total)
    count = len(quote.recipients)
    sms_queue.admit(wallet, count, quote.total, origin, capped=capped)

    campaign = Campaign(
        id=campaign_id,
        event_id=event_id,
        customer_id=wallet.id,
        sender=quote.sender.address,
        text=draft.text,
        recipients=count,
        total=quote.total,
        skipped_count=len(quote.skipped),
        skipped=[{"to": one.entry, "reason": one.why} for one in quote.skipped[:SKIPPED_KEPT]],
        **vars(draft.schedule),
    )
    start = campaign_states.plan(campaign)
    db.session.add(campaign)
    db.session.flush()
    turn = None
    if campaign.status == "sending":
        turn = sms_queue.place_in_queue(quote.sender.connection, wallet, in_bulk=True)
    for first in range(0, count, BATCH):
        _store(campaign, quote, first, wallet, origin, turn, start)
    # The wallet is locked only now. Otherwise a large campaign would hold up the customer's single
    # messages, and the settling of their receipts, for as long as it takes to store.
    postings.lock_balance(wallet)
    sms_queue.admit(wallet, count, quote.total, origin, capped=capped, stored_under=event_id)
    outcome.notes.append(f"{count} SMS accepted at {with_currency(campaign.total)}.")
    event_store.close(outcome)
    wake_after_commit("dispatch")
    return campaign


def later_start(draft: Draft) -> datetime | None:
    """Return when a draft would start to send, or None if it would at once."""
    now = query.now()
    start = draft.schedule.next_start(now, shop_settings.time_zone())
    return start if start > now else None


def checked_quote(wallet: Wallet, draft: Draft, *, skip_faulty: bool = True) -> Quote:
    """Quote a draft whose schedule is sound. Without `skip_faulty`, so must every contact be."""
    draft.schedule.check(query.now(), shop_settings.time_zone())
    quote = campaign_quotes.quote(wallet, draft)
    if not skip_faulty and (faulty := [one for one in quote.skipped if one.faulty]):
        raise InvalidFields(
            [
                (f"recipients.{one.place}.{one.faulty}", f"{one.entry}: {one.why}")
                for one in faulty[:FAULTS_NAMED]
            ]
        )
    return quote


def send_test(
    event_id: str,
    wallet: Wallet,
    draft: Draft,
    to: str,
    origin: Literal["api", "shop"],
    *,
    capped: bool = True,
) -> Message:
    """Send the campaign's dearest text to one number now, as an ordinary paid message."""
    dearest = campaign_quotes.quote(wallet, draft).dearest
    if dearest is None:
        raise Invalid(_("Nobody on this list can be sent to."), field="to")
    return sms_queue.accept(event_id, wallet, draft.sender, to, dearest.text, origin, capped=capped)


def _store(
    campaign: Campaign,
    quote: Quote,
    first: int,
    wallet: Wallet,
    origin: str,
    turn: datetime | None,
    start: datetime,
) -> None:
    """Store one batch of the messages. Without a `turn` they stay out of the queue."""
    batch = quote.recipients[first : first + BATCH]
    message_ids = [new_id("sms") for _priced in batch]
    codes = [opt_out_links.new_code() for _priced in batch] if quote.text.has_link else []
    query.run(
        """
        INSERT INTO messages (
            id, recipient, text, segments, price, cost, direction, status, connection,
            provider_code, sender, customer_id, event_id, origin, bulk_id, in_bulk, send_at,
            close_at
        )
        SELECT id, number, text, segments, price, cost, 'out', 'queued', :connection,
               (SELECT provider_code FROM connections WHERE name = :connection), :sender,
               :customer_id, :event_id, :origin, :campaign_id, true,
               CAST(:turn AS timestamptz) + (:first + place) * interval '1 microsecond', :close_at
        FROM unnest(CAST(:ids AS text[]), CAST(:numbers AS text[]), CAST(:texts AS text[]),
                    CAST(:segments AS bigint[]), CAST(:prices AS numeric[]),
                    CAST(:costs AS numeric[]))
             WITH ORDINALITY queued (id, number, text, segments, price, cost, place)
        """,
        ids=message_ids,
        numbers=[priced.number for priced in batch],
        texts=_with_links(quote, batch, codes) if codes else [priced.text for priced in batch],
        segments=[priced.size.segments for priced in batch],
        prices=[priced.price for priced in batch],
        costs=[priced.cost for priced in batch],
        connection=quote.sender.connection,
        sender=campaign.sender,
        customer_id=wallet.id,
        event_id=campaign.event_id,
        origin=origin,
        campaign_id=campaign.id,
        turn=turn,
        first=first,
        close_at=start + sms_queue.PATIENCE,
    )
    prices = (priced.price for priced in batch)
    postings.hold_messages(wallet, dict(zip(message_ids, prices, strict=True)))
    if codes:
        opt_out_links.store(dict(zip(codes, message_ids, strict=True)))


def _with_links(quote: Quote, batch: Sequence[Priced], codes: Sequence[str]) -> list[str]:
    address = opt_out_links.address()
    return [
        quote.text.filled(priced.contact.fields, address + code)
        for priced, code in zip(batch, codes, strict=True)
    ]
