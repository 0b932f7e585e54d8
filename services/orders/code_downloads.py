"""Writes an order's codes as a file for its buyer."""

from collections.abc import Sequence
from itertools import groupby

from services.common import formats
from services.common.i18n import _
from services.orders.deliveries import Slot
from services.tables.exports import Table


def as_text(slots: Sequence[Slot]) -> str:
    """Write each product's name and then its codes, one to a line, with a tab before any detail."""
    parts = []
    for product, product_slots in groupby(slots, lambda slot: slot.product):
        lines = [product, *("\t".join([slot.code, *_details(slot)]) for slot in product_slots)]
        parts.append("".join(f"{line}\r\n" for line in lines))
    return "\r\n".join(parts)


def _details(slot: Slot) -> list[str]:
    details = [_("Serial: %(serial)s", serial=slot.serial)] if slot.serial else []
    if slot.expires_on:
        details.append(_("Valid until %(day)s", day=formats.day(slot.expires_on)))
    return details


def as_table(name: str, slots: Sequence[Slot]) -> Table:
    """Make a row for each code. Every cell is text, so that a spreadsheet keeps leading zeros."""
    columns = [_("Product"), _("SKU"), _("Code"), _("Serial"), _("Valid until")]
    rows = [
        [slot.product, slot.sku, slot.code, slot.serial, slot.expires_on and str(slot.expires_on)]
        for slot in slots
    ]
    return Table(name, columns, [rows])
