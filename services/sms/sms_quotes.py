"""Works out what a text to some recipients would cost, and who would be left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from providers.carrier import SHORTENED, Carrier
from providers.fields import storable
from providers.segments import Size
from services.common import phones
from services.common.i18n import _
from services.common.money import ZERO
from services.common.refusals import Invalid
from services.events.outcome import Wallet
from services.sms import opt_outs, senders, sms_prices, sms_test_numbers
from services.sms.senders import Sender

MAX_RECIPIENTS = 10_000

_PLACEHOLDER = re.compile(r"\{\{? ?[^\W\d][\w .-]{0,40}\}\}?|\[%\w{1,40}%\]")


def placeholders(text: str) -> list[str]:
    """Return what looks like a gap for a name, as other programs write one. None is filled in."""
    return list(dict.fromkeys(_PLACEHOLDER.findall(text)))


@dataclass(frozen=True)
class Recipient:
    number: str
    price: Decimal
    cost: Decimal | None


@dataclass(frozen=True)
class Skipped:
    entry: str
    why: str


@dataclass(frozen=True)
class Quote:
    sender: Sender
    text: str
    size: Size
    recipients: Sequence[Recipient]
    skipped: Sequence[Skipped] = ()

    @property
    def total(self) -> Decimal:
        return sum((recipient.price for recipient in self.recipients), ZERO)

    @property
    def placeholders(self) -> list[str]:
        return placeholders(self.text)


def quote(wallet: Wallet, sender: str, entries: Sequence[str], text: str) -> Quote:
    """Price a text for each recipient. The sender and the entries are as they were typed."""
    if len(entries) > MAX_RECIPIENTS:
        raise Invalid(_("takes at most %(most)s recipients", most=MAX_RECIPIENTS), field="to")
    owned = senders.named(wallet.id, sender)
    carrier = senders.carrier_of(owned)
    size = _size(carrier, owned, text)
    country = senders.home_country()
    numbers = [phones.parse_recipient(entry, country) for entry in entries]
    readable = set(filter(None, numbers))
    stopped = opt_outs.authors_among(readable, wallet.id, owned.connection)
    unlisted = sms_test_numbers.forbidden(owned.connection, carrier, readable)
    tariffs = sms_prices.per_segment("out", readable, wallet.id)

    recipients: dict[str, Recipient] = {}
    skipped = []
    for entry, number in zip(entries, numbers, strict=True):
        if number is None:
            why = _("This is not a phone number, or it needs its country code.")
        elif stopped.get(number):
            why = _("This recipient has opted out.")
        elif number in stopped:
            why = _("This recipient has opted out by sending STOP.")
        elif number not in tariffs:
            why = _("This shop has no price for SMS to this number.")
        elif number in unlisted:
            why = _("This is a test shop. It sends only to the numbers that its owner has listed.")
        elif number in recipients:
            why = _("This number is already on the list.")
        else:
            whole = tariffs[number].times(size.segments)
            recipients[number] = Recipient(number, whole.price, whole.cost)
            continue
        skipped.append(Skipped(entry, why))
    return Quote(owned, text, size, list(recipients.values()), skipped)


def quote_own(number: str, contact: str, text: str) -> Quote:
    """Quote a text from one of the tenant's own numbers.

    Nobody is charged, so it needs no corridor.
    """
    sender = senders.support_line(number)
    if sender is None:
        raise Invalid(_("%(number)s is not one of the shop's own numbers.", number=number))
    carrier, contact = senders.carrier_of(sender), phones.as_reported(contact)
    size = _size(carrier, sender, text)
    if why := _why_unreachable(contact, sender, carrier):
        raise Invalid(why)
    tariff = sms_prices.per_segment("out", [contact], None).get(contact)
    cost = tariff.times(size.segments).cost if tariff else None
    return Quote(sender, text, size, [Recipient(contact, ZERO, cost)])


def _why_unreachable(contact: str, sender: Sender, carrier: Carrier) -> str | None:
    if contact.startswith(SHORTENED):
        return _("The provider gave only the end of this number, so it cannot be answered.")
    if not phones.can_be_answered(contact):
        return _("%(contact)s is a name, and cannot be answered by SMS.", contact=contact)
    stopped = opt_outs.authors_among([contact], None, sender.connection)
    if stopped.get(contact):
        return _("%(contact)s has opted out, and gets no SMS.", contact=contact)
    if stopped:
        return _(
            "%(contact)s has sent STOP, and gets no SMS until they send START.", contact=contact
        )
    if sms_test_numbers.forbidden(sender.connection, carrier, [contact]):
        return _(
            "This is a test shop, and %(contact)s is not one of its test numbers. "
            "The owner lists them under SMS and Numbers.",
            contact=contact,
        )
    return None


def _size(carrier: Carrier, sender: Sender, text: str) -> Size:
    if not text.strip():
        raise Invalid(_("must not be empty"), field="text")
    if text != storable(text):
        raise Invalid(_("holds a character that no SMS can carry"), field="text")
    size = carrier.measure_from(sender.address, text)
    if size.segments > carrier.max_segments:
        raise Invalid(
            _(
                "takes %(segments)s segments, and an SMS has at most %(most)s",
                segments=size.segments,
                most=carrier.max_segments,
            ),
            field="text",
        )
    return size
