"""Reading a price sheet, and comparing it with the catalogue. Nothing is changed here."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from functools import partial
from typing import TypeVar

from sqlalchemy import select

from models import Product, Tier, db
from providers.fields import storable
from services import catalogue, code_files, formats, price_columns, spellings, tiers
from services.price_changes import Change, Plan, ProductChanges
from services.price_columns import Columns
from services.price_export import FORMULA_STARTS
from services.products import name_key, visible
from services.refusals import Invalid
from services.sheets import Cell, Number, Row, Sheet, in_row, shown
from services.words import _, current_language
from tenants.scope import current_tenant

MAX_MIB = 2
MAX_ROWS = 10_000

_TOTAL = re.compile(r"(grand |sub|genel |ara )?(totals?|sum|toplam|razem|suma|lacznie)\W*")
_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?(E[+-]?[0-9]{1,3})?", re.IGNORECASE)
_NO_VALUE = ("", "-", "–", "—")

T = TypeVar("T")


class _Fault(Exception):
    """Worded to follow the row's number."""


def plan(data: bytes) -> Plan:
    """A file that is no price sheet is refused. The faults of single rows are in the plan."""
    if len(data) > MAX_MIB * 2**20:
        raise Invalid(_("The file is larger than %(most)s MB. Split it.", most=MAX_MIB))
    every_tier = tiers.every()
    found = code_files.open_sheets(data, current_tenant().currency, current_language(), False)
    sheet, columns, rows = _first_with_prices(found, every_tier)
    result = Plan(
        tier_names={it.id: it.name for it in every_tier},
        ignored_columns=columns.ignored(),
        sheet_read=sheet.name if len(found) > 1 else None,
    )
    comparison = _Comparison(columns, rows, is_text=sheet.name is None)
    for number, cells in rows:
        try:
            compared = comparison.of(number, cells)
        except _Fault as fault:
            result.faults.append(in_row(number, storable(str(fault))))
            continue
        if compared is None:
            result.skipped_rows.append(number)
        elif compared.changes:
            result.changed.append(compared)
        else:
            result.unchanged += 1
    return result


def _first_with_prices(
    found: Sequence[code_files.Headed], every_tier: Sequence[Tier]
) -> tuple[Sheet, Columns, list[Row]]:
    for sheet, head in found:
        if columns := price_columns.find(head, every_tier):
            below = (it for it in itertools.chain(head, sheet.rows) if it[0] > columns.header[0])
            rows = list(itertools.islice(below, MAX_ROWS + 1))
            if len(rows) > MAX_ROWS:
                most = formats.number(MAX_ROWS)
                raise Invalid(_("The file has more than %(most)s rows. Split it.", most=most))
            if not rows:
                raise Invalid(_("The file has a header, but no rows below it."))
            return sheet, columns, rows
    raise Invalid(
        _("No header was found. One row must name the columns, such as “SKU” and “Price”.")
    )


class _Comparison:
    """Takes the rows in order, and remembers the SKUs and categories of those before."""

    def __init__(self, columns: Columns, rows: Sequence[Row], *, is_text: bool) -> None:
        self.columns, self.is_text = columns, is_text
        self.currency = current_tenant().currency
        amounts = (_cell(cells, at) for _number, cells in rows for at in columns.prices)
        self.mark = spellings.decimal_mark(
            (it for it in amounts if isinstance(it, str) and it), self.currency
        )
        self.categories, self.own_prices = catalogue.categories(), tiers.all_own_prices()
        self.lookalikes: dict[str | Decimal, list[Product]] = defaultdict(list)
        for product in db.session.scalars(select(Product).order_by(Product.id)):
            self.lookalikes[_likeness(product.sku)].append(product)
        self.seen: dict[str | int, Row] = {}

    def of(self, number: int, cells: list[Cell]) -> ProductChanges | None:
        """None for a row that is no product's: a heading, a total, a repeat."""
        if self._repeats_header(cells):
            return None
        sku = self._field(cells, "sku")
        has_price = any(_cell(cells, at) not in _NO_VALUE for at in self.columns.prices)
        product = self._product(sku)
        if product is None and self._is_remark(cells, has_price):
            return None
        if self.is_text and self._is_shifted(cells):
            raise _Fault(_("it has more cells than the header. Quote a cell with a separator."))
        if not sku:
            raise _Fault(_("the SKU is missing."))

        key = product.id if product else _caseless(shown(sku))
        first, said = self.seen.setdefault(key, (number, cells))
        if first != number and said != cells:
            fault = _("the SKU %(sku)s is in row %(row)s too.", sku=shown(sku)[:100], row=first)
            raise _Fault(fault)
        if first != number:
            return None
        if product:
            changes = list(self._changes(cells, product))
            return ProductChanges(number, product.sku, product.name, product, changes)
        return self._new(number, cells, shown(sku))

    def _repeats_header(self, cells: list[Cell]) -> bool:
        return all(_cell(cells, at) == self.columns.header[1][at] for at in self.columns.read)

    def _is_remark(self, cells: list[Cell], has_price: bool) -> bool:
        sku, name = (shown(self._field(cells, it)) for it in ("sku", "name"))
        label = sku or name or shown(cells[0])
        is_total = _TOTAL.fullmatch(name_key(label[:40])) is not None
        is_alone = sum(map(bool, cells)) == 1 and bool(cells[0])
        return not (sku and name) and (is_total or is_alone or not has_price)

    def _is_shifted(self, cells: list[Cell]) -> bool:
        """An unquoted 12,50 between commas would put its 50 into the next price."""
        width = len(self.columns.header[1])
        has_a_next = any(at < width - 1 for at in self.columns.prices)
        return any(cells[width:]) or (len(cells) > width and has_a_next)

    def _product(self, cell: Cell) -> Product | None:
        sku = shown(cell)
        alike = self.lookalikes.get(_likeness(sku), [])
        same = [it for it in alike if it.sku == sku] or [
            it for it in alike if _caseless(it.sku) == _caseless(sku)
        ]
        if len(same) == 1:
            return same[0]
        if alike:
            fault = _(
                "there is no SKU %(sku)s, but there is %(ours)s. Write it exactly, as text.",
                sku=sku[:100],
                ours=alike[0].sku,
            )
            raise _Fault(fault)
        if _is_spoiled(cell):
            fault = _("the spreadsheet has turned the SKU into %(sku)s. Keep it as text.", sku=sku)
            raise _Fault(fault)
        return None

    def _new(self, number: int, cells: list[Cell], sku: str) -> ProductChanges:
        changes = list(self._changes(cells, Product()))
        given = {it.what: it.new for it in changes}
        if not {"name", "price"} <= given.keys():
            fault = _(
                "there is no product %(sku)s. A new one needs a name and a list price.",
                sku=sku[:100],
            )
            raise _Fault(fault)
        self._read(cells, self.columns.fields["sku"], lambda it: catalogue.checked_sku(shown(it)))
        return ProductChanges(number, sku, str(given["name"]), None, changes)

    def _changes(self, cells: list[Cell], product: Product) -> Iterator[Change]:
        name = self._text(cells, "name", product.name, catalogue.LONGEST_NAME)
        if name:
            yield Change("name", product.name, name)

        category = self._text(cells, "category", product.category, catalogue.LONGEST_CATEGORY)
        if category and name_key(category) != name_key(product.category or ""):
            category = self.categories.setdefault(name_key(category), category)
            yield Change("category", product.category, category)

        price = None
        if (at := self.columns.fields.get("price")) is not None:
            price = self._read(cells, at, lambda it: self._price(it, product.price))
            if price not in (None, product.price):
                yield Change("price", product.price, price)

        for tier_id, at in self.columns.tiers.items():
            old = self.own_prices.get((product.id, tier_id))
            if (new := self._read(cells, at, partial(self._price, old=old))) != old:
                yield Change(tier_id, old, new, price or product.price)

    def _text(self, cells: list[Cell], field: str, old: str | None, longest: int) -> str | None:
        """None where the cell is empty, or says what the product says already."""

        def read(cell: Cell) -> str | None:
            text, before = " ".join(shown(cell).split()), visible(old or "")
            if visible(text) in ("", before, f"'{before}"):
                return None
            if isinstance(cell, date):
                raise ValueError(_("is a date. Keep this column as text"))
            if len(text) > longest:
                raise ValueError(_("has more than %(most)s characters", most=longest))
            if re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]", text):
                raise ValueError(_("has unreadable letters. Save the file as XLSX"))
            return text[1:] if text[0] == "'" and text.startswith(FORMULA_STARTS, 1) else text

        at = self.columns.fields.get(field)
        return None if at is None else self._read(cells, at, read)

    def _price(self, cell: Cell, old: Decimal | None) -> Decimal | None:
        if cell in _NO_VALUE:
            return None
        if isinstance(cell, date):
            raise ValueError(_("is a date, not a price. Format this column as numbers"))
        if isinstance(cell, Number):
            price = abs(spellings.checked_amount(cell.value))
        else:
            price = spellings.amount(cell, self.currency, self.mark)
        # The API allows prices that the console does not, and those may stay.
        return price if price == old else catalogue.checked_price(price)

    def _field(self, cells: list[Cell], field: str) -> Cell:
        at = self.columns.fields.get(field)
        return "" if at is None else _cell(cells, at)

    def _read(self, cells: list[Cell], at: int, read: Callable[[Cell], T]) -> T:
        cell = _cell(cells, at)
        try:
            return read(cell)
        except ValueError as error:
            raise _Fault(f"{self.columns.title(at)}: “{shown(cell)[:60]}” {error}.") from None


def _cell(cells: list[Cell], position: int) -> Cell:
    return cells[position] if position < len(cells) else ""


def _is_spoiled(sku: Cell) -> bool:
    if isinstance(sku, Number):
        return sku.value.adjusted() >= code_files.MAX_EXACT_DIGITS
    return isinstance(sku, date) or bool(re.fullmatch(r"[0-9]([.,][0-9]{1,20})?E\+[0-9]{2}", sku))


def _likeness(sku: str) -> str | Decimal:
    """The same for 007 and 7, and for 1E5 and 100000: a spreadsheet makes one of the other."""
    return Decimal(sku.replace(",", ".")) if _NUMBER.fullmatch(sku) else _caseless(sku)


def _caseless(sku: str) -> str:
    return visible(sku).casefold()
