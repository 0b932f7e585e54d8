"""Reads what the statements of banks and of providers have in common: a header, and amounts.

A function that reads a cell raises ValueError with words that can follow the value.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from providers.fields import storable
from services.common import money, parsing
from services.common.i18n import _, current_language
from services.common.money import ZERO
from services.common.refusals import Invalid
from services.tables import headers, sheets
from services.tables.headers import Vocabulary
from services.tables.sheets import Cell, Number, Row, cell_text
from tenants.scope import current_tenant

HEAD_ROWS = 60
"""How many of the first rows are searched for the header."""

_MINUS = re.compile(r"^([^0-9]{0,4})[-−–]\s*(.+)|(.+?)\s*[-−–]([^0-9]{0,4})$|^\((.+)\)$")


@dataclass(frozen=True)
class Table:
    header: Row
    """The header. If no row names two columns, it is the fullest row, and is among `rows` too."""
    named: dict[str, int]
    rows: Iterator[Row]
    currency: str | None
    """The currency that a title row states."""
    is_text: bool
    one_of_several: str | None
    """The sheet's name, if the workbook has others."""
    above: list[Row]
    """The title rows."""


def table_in(data: bytes, vocabulary: Vocabulary) -> Table:
    """Find the statement in a file: the sheet and the row that look most like its header."""
    found = sheets.open_sheets(data, current_tenant().currency, current_language(), False)
    if not found:
        raise Invalid(_("Choose a file that is not empty."))
    likeness = vocabulary.likeness_to_a_header
    sheet, head = max(found, key=lambda candidate: max(map(likeness, candidate[1][:HEAD_ROWS])))
    header = max(head[:HEAD_ROWS], key=likeness)
    start, named = head.index(header), vocabulary.named_in(header)
    below = head[start + 1 :] if len(named) > 1 else head
    if not below:
        raise Invalid(_("The file has a header, but no rows below it."))
    return Table(
        header,
        named,
        itertools.chain(below, sheet.rows),
        headers.currency_above(head[:start]),
        is_text=sheet.name is None,
        one_of_several=sheet.name if len(found) > 1 else None,
        above=head[:start] if len(named) > 1 else [],
    )


def has_shifted(table: Table, cells: list[Cell]) -> bool:
    """Return whether a separator outside quotes has shifted the row's columns."""
    titles = table.header[1]
    if not table.is_text or len(cells) <= len(titles):
        return False
    return any(cells[max(at for at, title in enumerate(titles) if title) + 1 :])


def shifted_row_error() -> ValueError:
    """Return the error for a row whose columns have shifted."""
    return ValueError(_("It has more cells than the header, so its columns have shifted."))


def is_mangled_id(cell: Cell) -> bool:
    """Return whether a spreadsheet has changed an id beyond recovery."""
    if isinstance(cell, Number):
        return cell.value >= 10**sheets.EXACT_DIGITS or bool(cell.value % 1)
    return isinstance(cell, date)


def currency_of(table: Table, own: Cell, amounts: Iterable[Cell], title: str) -> str:
    """Return a row's currency: another than the shop's, if anything says so.

    A title row counts only if the row and the column's title name none.
    """
    ours, text = current_tenant().currency, storable(cell_text(own))[:20]
    stated = [
        headers.currency_named(text) or text,
        *(headers.currency_named(cell_text(amount)) for amount in amounts),
        headers.currency_of_column(title),
    ]
    codes = [code for code in stated if code] or [table.currency or ours]
    return next((code for code in codes if code != ours), ours)


def decimal_mark(texts: Iterable[str]) -> str | None:
    return parsing.decimal_mark((_unsigned(text)[1] for text in texts), current_tenant().currency)


def _unsigned(text: str) -> tuple[int, str]:
    if minus := _MINUS.match(text[:60]):
        return -1, "".join(filter(None, minus.groups())).strip()
    return 1, text.replace("+", "", 1).strip() if "E+" not in text else text


def signed_amount(cell: Cell, currency: str, mark: str | None) -> Decimal:
    """Parse an amount that may be negative. An empty cell or a dash is zero."""
    if cell in ("", "-", "–", "—"):
        return ZERO
    if isinstance(cell, Number):
        sign, amount = -1 if cell.value < 0 else 1, parsing.checked_amount(abs(cell.value))
    else:
        sign, digits = _unsigned(cell_text(cell))
        if "E+" in digits:
            raise rounded_by_a_spreadsheet()
        amount = parsing.parse_amount(digits, re.escape(currency), mark)
    if currency == current_tenant().currency and amount != money.rounded(amount):
        raise ValueError(_("has more decimal places than the currency"))
    return sign * amount


def rounded_by_a_spreadsheet() -> ValueError:
    return ValueError(_("was changed by a spreadsheet; use the file as the bank gave it"))
