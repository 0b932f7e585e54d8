"""Reads a sheet of prices, whatever they are for, into a plan of changes."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from itertools import takewhile

from providers.fields import storable
from services.catalogue import price_columns, tiers
from services.catalogue.price_changes import Item, Plan
from services.catalogue.products import name_key
from services.common import parsing
from services.common.i18n import _
from services.tables import cells, currencies, statuses, table_reader, units
from services.tables.columns import Column, key, titles_of
from services.tables.saved_choices import SavedChoices
from services.tables.table_choices import Ambiguous, Choices, in_row
from services.tables.table_rows import Row, RowError
from tenants.scope import current_tenant

MAX_MIB = 8
MAX_ROWS = 10_000

_A_PRICE = re.compile("price|fiyat|cena")
_A_NEW_ONE = re.compile("(?=.*(new|yeni|nowa)).*(price|fiyat|cena|rate|stawka|ucret)")
_NOT_FOR_SALE = re.compile("cost|buy|purchase|old|previous|alis|eski|zakup|stara|poprzedni")
_A_STATUS = re.compile("status|durum|state$|stan$")


class PriceSheet:
    def __init__(
        self,
        data: bytes,
        fields: Mapping[str, Column],
        choices: Choices | None,
        saved_choices: SavedChoices,
        no_header: str,
    ) -> None:
        """Read a file with these columns and one for each tier, refusing what is no such sheet."""
        every_tier = tiers.list_all()
        self._currency, self._saved_choices = current_tenant().currency, saved_choices
        self._tier_names = {tier.id: tier.name for tier in every_tier}
        wanted = {**fields, **price_columns.of_tiers(every_tier)}
        self._prices = [meaning for meaning, column in wanted.items() if column.is_money]
        try:
            self.table = table_reader.read_table(
                data,
                wanted,
                choices,
                currency=self._currency,
                recall=saved_choices.recall,
                no_header=no_header,
                first_sheet=True,
                max_rows=MAX_ROWS,
                max_bytes=MAX_MIB * 2**20,
            )
        except Ambiguous as question:
            # A header such as "Price per 1000 SMS" is not known, and choosing it would not help.
            for column in question.reading.columns if question.meaning == "price" else ():
                if units.named_in(column.title):
                    cause = units.refusal(column.title, self._currency)
                    message = in_row(question.reading.header_row, cause)
                    raise Ambiguous(message, "column", question.reading, "price") from None
            raise
        section = self.table.section
        for tier_id in self.tiers_in(section.positions):
            # The EUR of a tier named "Dealers EUR" is not its prices' currency.
            title, name = section.title(tier_id), self._tier_names[tier_id]
            if name_key(title).endswith(name_key(name)):
                section.header_currencies[tier_id] = currencies.in_header(title[: -len(name)])[0]
        section.currency = section.currency or self._currency_in_notes()
        self._ask_about_prices()
        self.table.ask_about_values("currency", currencies.alone, usual=self._currency)
        self._ask_about_statuses()

    def _currency_in_notes(self) -> str | None:
        """Return the currency that the notes below the last row name, or else the sheet's name."""
        last_first = (titles_of(found) for _at, found in reversed(list(self.table.grid.lines())))
        notes = list(takewhile(_is_note, last_first))
        code = currencies.in_titles(notes) or self.table.currency_in_name
        if code not in (None, self._currency):
            remark = _("The sheet's name or a note below its rows says %(code)s.", code=code)
            self.table.remarks.append(remark)
        return code

    def _ask_about_prices(self) -> None:
        """Ask about a column of prices that is not read, if it may be the one that is meant."""
        for at in self.table.unread():
            name = key(self.table.section.titles[at])
            is_the_only = "price" not in self.table.positions and _A_PRICE.search(name)
            if (is_the_only or _A_NEW_ONE.match(name)) and not _NOT_FOR_SALE.search(name):
                self.table.ask_if_it_is(at, "price")

    def _ask_about_statuses(self) -> None:
        """Ask about a column that calls rows blocked or inactive, since an import closes none."""
        is_closed = cache(_is_closed)
        closed: dict[int, list[Row]] = {}
        for row in self.table:
            for at, (title, cell) in enumerate(zip(row.section.titles, row.cells, strict=False)):
                if cell and at not in row.section.positions.values() and is_closed(title, cell):
                    closed.setdefault(at, []).append(row)
        for at, rows in closed.items():
            message = _(
                "The column “%(name)s” has “%(word)s” or the like in these rows: %(rows)s. "
                "An import closes nothing, and takes them like any other row.",
                name=rows[0].section.titles[at] or at + 1,
                word=storable(str(rows[0].cells[at])[:40]),
                rows=table_reader.first_few([row.number for row in rows]),
            )
            advice = _("Remove them from the file, or leave the column out to import them.")
            if "listed" in self.table.finder.columns:
                advice += " " + _("To hide them in the shop, choose “Visible” for the column.")
            self.table.remarks.append(message)
            self.table.ask_about(at, f"{message} {advice}")

    def tiers_in(self, positions: Mapping[str, int]) -> list[str]:
        """Return the ids of the tiers that have a column, from left to right."""
        return sorted(positions.keys() & self._tier_names.keys(), key=positions.__getitem__)

    def plan(self, compare: Callable[[Row], Item | None]) -> Plan[Item]:
        """Compare every row, and collect the changes and errors into a plan.

        `compare` raises RowError, or returns None for a heading, a total or a repeat.
        """
        changed, unchanged, skipped, faults = [], 0, [], []
        for row in self.table:
            try:
                compared = compare(row)
            except RowError as error:
                faults.append(in_row(row.number, storable(str(error))))
                continue
            if compared is None:
                skipped.append(row.number)
            elif compared.changes:
                changed.append(compared)
            else:
                unchanged += 1
        self.table.refuse_other_units()
        skipped = sorted([*skipped, *self.table.skipped])
        reading = self.table.reading()
        return Plan(
            self._tier_names, reading, self._saved_choices, changed, unchanged, skipped, faults
        )

    def is_remark(self, row: Row, label: str) -> bool:
        """Return whether a row is a total, a heading or without a price."""
        is_alone = sum(map(bool, row.cells)) == 1 and bool(row.cells[0])
        has_price = any(row[meaning] not in cells.NO_VALUE for meaning in self._prices)
        return cells.is_total(label or row.cells[0]) or is_alone or not has_price

    def refuse_if_shifted(self, row: Row) -> None:
        """Refuse a row with more cells than the header.

        An unquoted 12,50 between commas would put its 50 into the next price.
        """
        width, positions = len(row.section.titles), row.section.positions
        has_a_next = any(positions.get(meaning, width) < width - 1 for meaning in self._prices)
        if row.has_shifted or (self.table.grid.separator and len(row.cells) > width and has_a_next):
            raise RowError(_("it has more cells than the header. Quote a cell with a separator."))

    def amount(self, row: Row, meaning: str) -> Decimal | None:
        """Return a price or a cost, refusing one that is negative or in another currency."""
        amount, cell = row.amount(meaning), row[meaning]
        if isinstance(cell, str) and cells.currency(cell) not in (None, self._currency):
            row.read(meaning, lambda _cell: parsing.parse_amount(cell, self._currency))
        if amount is not None and (other := row.currency(meaning)) != self._currency:
            message = _(
                "the prices are in %(other)s, and this shop's currency is %(ours)s.",
                other=other,
                ours=self._currency,
            )
            raise RowError(message)
        return row.read(meaning, lambda _cell: _not_negative(amount))


def _is_closed(title: str, cell: cells.Cell) -> bool:
    """Return whether a cell closes its row. Outside a status, a sentence does not."""
    if _A_STATUS.search(key(title)):
        return statuses.is_spent("active", cell)
    return len(str(cell).split()) < 3 and statuses.is_spent(title, cell)


def _is_note(texts: list[str]) -> bool:
    filled = sum(map(bool, texts))
    is_sentence = filled == 1 and " " in "".join(texts)  # A SKU may stand alone too.
    return is_sentence or (filled <= 2 and currencies.labelled(texts) is not None)


def _not_negative(amount: Decimal | None) -> Decimal | None:
    if amount is not None and amount < 0:
        raise ValueError(_("is negative"))
    return amount
