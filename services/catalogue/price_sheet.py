"""Reads a sheet of prices, whatever they are for: its header, its rows and its amounts."""

import itertools
import re
from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
from typing import TypeVar

from providers.fields import storable
from services.catalogue import price_columns, tiers
from services.catalogue.price_changes import Item, Plan
from services.catalogue.price_columns import Columns, SheetFormat
from services.catalogue.products import name_key
from services.common import formats, parsing
from services.common.i18n import _, current_language
from services.common.refusals import Invalid
from services.tables import sheets
from services.tables.sheets import Cell, Number, Row, Sheet, cell_text, in_row
from tenants.scope import current_tenant

MAX_MIB = 2
MAX_ROWS = 10_000

_TOTAL = re.compile(r"(grand |sub|genel |ara )?(totals?|sum|toplam|razem|suma|lacznie)\W*")
_NO_VALUE = ("", "-", "–", "—")

T = TypeVar("T")


class RowError(Exception):
    """An error in one row, worded to follow the row's number."""


class PriceSheet:
    def __init__(self, data: bytes, vocabulary: SheetFormat) -> None:
        """Read the file, refusing one that is no such sheet."""
        if len(data) > MAX_MIB * 2**20:
            raise Invalid(_("The file is larger than %(most)s MB. Split it.", most=MAX_MIB))
        self.currency, self.tiers = current_tenant().currency, tiers.list_all()
        found = sheets.open_sheets(data, self.currency, current_language(), False)
        sheet, self.columns, self.rows = self._first_with_prices(found, vocabulary)
        self.is_text = sheet.name is None
        self.name = sheet.name if len(found) > 1 else None
        amounts = (_cell(cells, at) for _number, cells in self.rows for at in self.columns.prices)
        self.mark = parsing.decimal_mark(
            (amount for amount in amounts if isinstance(amount, str) and amount), self.currency
        )

    def _first_with_prices(
        self, found: Sequence[sheets.SheetWithHead], vocabulary: SheetFormat
    ) -> tuple[Sheet, Columns, list[Row]]:
        for sheet, head in found:
            if columns := price_columns.find(head, self.tiers, vocabulary):
                every_row = itertools.chain(head, sheet.rows)
                below = (row for row in every_row if row[0] > columns.header[0])
                rows = list(itertools.islice(below, MAX_ROWS + 1))
                if len(rows) > MAX_ROWS:
                    most = formats.number(MAX_ROWS)
                    raise Invalid(_("The file has more than %(most)s rows. Split it.", most=most))
                if not rows:
                    raise Invalid(_("The file has a header, but no rows below it."))
                return sheet, columns, rows
        raise Invalid(str(vocabulary.without_header))

    def plan(self, compare: Callable[[int, list[Cell]], Item | None]) -> Plan[Item]:
        """Compare every row, and collect the changes and errors into a plan.

        `compare` raises RowError, or returns None for a heading, a total or a repeat.
        """
        tier_names = {tier.id: tier.name for tier in self.tiers}
        result: Plan[Item] = Plan(tier_names, self.columns.ignored(), self.name)
        for number, cells in self.rows:
            try:
                compared = None if self._repeats_header(cells) else compare(number, cells)
            except RowError as error:
                result.faults.append(in_row(number, storable(str(error))))
                continue
            if compared is None:
                result.skipped_rows.append(number)
            elif compared.changes:
                result.changed.append(compared)
            else:
                result.unchanged += 1
        return result

    def _repeats_header(self, cells: list[Cell]) -> bool:
        return all(_cell(cells, at) == self.columns.header[1][at] for at in self.columns.read)

    def is_remark(self, cells: list[Cell], label: str) -> bool:
        """Return whether a row is a total, a heading or without a price."""
        is_total = _TOTAL.fullmatch(name_key((label or cell_text(cells[0]))[:40])) is not None
        is_alone = sum(map(bool, cells)) == 1 and bool(cells[0])
        has_price = any(_cell(cells, at) not in _NO_VALUE for at in self.columns.prices)
        return is_total or is_alone or not has_price

    def refuse_if_shifted(self, cells: list[Cell]) -> None:
        """Refuse a row with more cells than the header.

        An unquoted 12,50 between commas would put its 50 into the next price.
        """
        width = len(self.columns.header[1])
        has_a_next = any(at < width - 1 for at in self.columns.prices)
        if self.is_text and (any(cells[width:]) or (len(cells) > width and has_a_next)):
            raise RowError(_("it has more cells than the header. Quote a cell with a separator."))

    def field(self, cells: list[Cell], name: str) -> Cell:
        at = self.columns.fields.get(name)
        return "" if at is None else _cell(cells, at)

    def read(self, cells: list[Cell], at: int, read: Callable[[Cell], T]) -> T:
        """Parse a cell with `read`, which raises ValueError with words that can follow the cell."""
        cell = _cell(cells, at)
        try:
            return read(cell)
        except ValueError as error:
            raise RowError(f"{self.columns.title(at)}: “{cell_text(cell)[:60]}” {error}.") from None

    def amount(self, cell: Cell) -> Decimal | None:
        if cell in _NO_VALUE:
            return None
        if isinstance(cell, date):
            raise ValueError(_("is a date, not a price. Format this column as numbers"))
        if isinstance(cell, Number):
            return abs(parsing.checked_amount(cell.value))
        return parsing.parse_amount(cell, self.currency, self.mark)


def _cell(cells: list[Cell], position: int) -> Cell:
    return cells[position] if position < len(cells) else ""
