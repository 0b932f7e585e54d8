"""Exports a customer's messages as a CSV file."""

from collections.abc import Iterator

from sqlalchemy import Select

from models import Message, db
from services.common import shop_settings
from services.common.i18n import _
from services.common.money import ZERO
from services.sms import sms_labels
from services.tables import exports
from tenants.scope import current_tenant


def as_csv(newest_first: Select[Message]) -> Iterator[bytes]:
    tenant, zone = current_tenant(), shop_settings.time_zone()
    header = [
        _("Date") + f" ({zone.key})",
        *(_("From"), _("To"), _("Message"), _("Status"), _("Reason"), _("Segments")),
        *(f"{label} ({tenant.currency})" for label in (_("Price"), _("Charged"))),
        "ID",
    ]

    def read(before: int | None) -> tuple[exports.Rows, int | None]:
        left = newest_first.where(Message.seq < before) if before else newest_first
        batch = db.session.scalars(left.limit(exports.BATCH)).all()
        return [_row(message) for message in batch], batch[-1].seq if batch else None

    return exports.spreadsheet_csv(exports.Table("sms", header, exports.in_batches(read, zone)))


def _row(message: Message) -> list[object]:
    return [
        message.created_at,
        *(message.sender, message.recipient, sms_labels.text(message)),
        message.status and sms_labels.status(message.status),
        message.failure and sms_labels.failure(message.failure),
        message.segments,
        message.price,
        message.price if message.billed_at else ZERO,
        message.id,
    ]
