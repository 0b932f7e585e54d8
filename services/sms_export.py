"""A customer's messages as a CSV file."""

import codecs
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from sqlalchemy import Select

from models import Message, db
from services import shops, sms_words
from services.money import ZERO
from services.price_export import CsvValue, csv_of, defused
from services.words import _, current_language, speaking
from tenants.scope import current_tenant, tenant_scope

BATCH = 2000


def as_csv(newest_first: Select[Message]) -> Iterator[bytes]:
    """To be read after the request. Each batch has a transaction, so a slow reader holds none."""
    tenant, language, zone = current_tenant(), current_language(), shops.time_zone()
    header = [
        f"{_('Date')} ({zone.key})",
        *(_("From"), _("To"), _("Message"), _("Status"), _("Reason"), _("Segments")),
        *(f"{it} ({tenant.currency})" for it in (_("Price"), _("Charged"))),
        "ID",
    ]

    def parts(start: bytes) -> Iterator[bytes]:
        yield start
        left = newest_first
        while True:
            with tenant_scope(tenant), speaking(language):
                batch = db.session.scalars(left.limit(BATCH)).all()
                if not batch:
                    return
                left = newest_first.where(Message.seq < batch[-1].seq)
                part = csv_of([_row(it, zone) for it in batch])
            yield part.removeprefix(codecs.BOM_UTF8)

    return parts(csv_of([header]))


def _row(message: Message, zone: ZoneInfo) -> list[CsvValue]:
    return [
        message.created_at.astimezone(zone).replace(tzinfo=None, microsecond=0),
        *map(defused, (message.sender, message.recipient, message.text)),
        message.status and sms_words.status(message.status),
        message.failure and sms_words.failure(message.failure),
        message.segments,
        message.price,
        message.price if message.billed_at else ZERO,
        message.id,
    ]
