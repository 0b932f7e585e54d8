"""Reads a price sheet, and compares it with the catalogue. Nothing is changed here."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import partial

from sqlalchemy import select

from models import Product, db
from services.catalogue import (
    groups,
    price_columns,
    price_sheet,
    product_cells,
    product_editing,
    products,
    tiers,
)
from services.catalogue.price_changes import Change, Plan, ProductChanges
from services.catalogue.price_sheet import PriceSheet
from services.catalogue.products import name_key, visible
from services.common.i18n import _
from services.tables import cells
from services.tables.cells import Cell, Number
from services.tables.saved_choices import SavedChoices
from services.tables.table_choices import Choices
from services.tables.table_rows import Row, RowError

MAX_MIB, MAX_ROWS = price_sheet.MAX_MIB, price_sheet.MAX_ROWS
LONGEST_DESCRIPTION = 5000

_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?(E[+-]?[0-9]{1,3})?", re.IGNORECASE)


def plan(data: bytes, choices: Choices | None = None) -> Plan[ProductChanges]:
    """Return what the sheet would change, with the errors of single rows.

    A file that is no price sheet is refused.
    """
    no_header = _("No header was found. One row must name the columns, such as “SKU” and “Price”.")
    sheet = PriceSheet(data, price_columns.PRODUCTS, choices, SavedChoices("prices"), no_header)
    comparison = _Comparison(sheet)
    found = sheet.plan(comparison.compare)
    found.new_groups = comparison.new_groups
    return found


class _Comparison:
    """Takes the rows in order, and remembers the SKUs, groups and labels of those before."""

    def __init__(self, sheet: PriceSheet) -> None:
        self.sheet = sheet
        self.categories, self.own_prices = products.labels("category"), tiers.all_own_prices()
        self.regions, self.groups = products.labels("region"), groups.by_id()
        by_name = groups.by_name()
        # Of two groups with one name, the other is told by its slug.
        self.group_names = {
            key: group.name if by_name[name_key(group.name)] is group else group.slug
            for key, group in by_name.items()
        }
        self.new_groups: dict[str, str | None] = {}
        self.lookalikes: dict[str | Decimal, list[Product]] = defaultdict(list)
        for product in db.session.scalars(select(Product).order_by(Product.id)):
            self.lookalikes[_likeness(product.sku)].append(product)
        self.seen: dict[str | int, Row] = {}

    def compare(self, row: Row) -> ProductChanges | None:
        """Return what a row would change, or None for a heading, a total or a repeat."""
        sku, name = row.read("sku", lambda cell: cell), row["name"]
        product = self._product(sku)
        is_named = product or (sku and name)
        if not is_named and self.sheet.is_remark(row, str(sku or name)):
            return None
        self.sheet.refuse_if_shifted(row)
        if not sku:
            raise RowError(_("the SKU is missing."))

        key = product.id if product else _caseless(str(sku))
        first = self.seen.setdefault(key, row)
        if first.cells != row.cells:
            message = _(
                "the SKU %(sku)s is in row %(row)s too.", sku=str(sku)[:100], row=first.number
            )
            raise RowError(message)
        if first is not row:
            return None
        if product:
            changes = list(self._changes(row, product))
            return ProductChanges(row.number, product.sku, product.name, product, changes)
        return self._new(row, str(sku))

    def _product(self, cell: Cell) -> Product | None:
        sku = str(cell)
        alike = self.lookalikes.get(_likeness(sku), [])
        same = [product for product in alike if product.sku == sku] or [
            product for product in alike if _caseless(product.sku) == _caseless(sku)
        ]
        if len(same) == 1:
            return same[0]
        if alike:
            message = _(
                "there is no SKU %(sku)s, but there is %(ours)s. Write it exactly, as text.",
                sku=sku[:100],
                ours=alike[0].sku,
            )
            raise RowError(message)
        if _is_spoiled(cell):
            message = _(
                "the spreadsheet has turned the SKU into %(sku)s. Keep it as text.", sku=sku
            )
            raise RowError(message)
        return None

    def _new(self, row: Row, sku: str) -> ProductChanges:
        changes = list(self._changes(row, Product()))
        given = {change.what: change.new for change in changes}
        if not {"name", "price"} <= given.keys():
            message = _(
                "there is no product %(sku)s. A new one needs a name and a list price.",
                sku=sku[:100],
            )
            raise RowError(message)
        row.read("sku", lambda cell: product_editing.checked_sku(str(cell)))
        return ProductChanges(row.number, sku, str(given["name"]), None, changes)

    def _changes(self, row: Row, product: Product) -> Iterator[Change]:
        name = self._text(row, "name", product.name, product_editing.LONGEST_NAME)
        if name:
            yield Change("name", product.name, name)

        category = self._text(row, "category", product.category, product_editing.LONGEST_CATEGORY)
        if category and name_key(category) != name_key(product.category or ""):
            category = self.categories.setdefault(name_key(category), category)
            yield Change("category", product.category, category)

        price = self._price(row, "price", product.price)
        if price not in (None, product.price):
            yield Change("price", product.price, price)

        for tier_id in self.sheet.tiers_in(row.section.positions):
            old = self.own_prices.get((product.id, tier_id))
            if (new := self._price(row, tier_id, old)) != old:
                yield Change(tier_id, old, new, price or product.price)

        yield from self._placement(row, product, category or product.category)

        description = self._text(row, "description", product.description, LONGEST_DESCRIPTION)
        if description or self._clears(row, "description", product.description):
            yield Change("description", product.description, description)

        rate = row.read("tax_rate", partial(product_cells.tax_rate, old=product.tax_rate))
        if rate != product.tax_rate:
            yield Change("tax_rate", product.tax_rate, rate)

    def _placement(self, row: Row, product: Product, category: str | None) -> Iterator[Change]:
        """Yield the changes to where the shop shows a product, and to whether it does."""
        own = self.groups.get(product.group_id or "")
        before = own.name if own else None
        group = self._text(row, "group", before, product_editing.LONGEST_NAME)
        if group and not (own and name_key(group) in (name_key(own.name), own.slug)):
            if name_key(group) not in self.group_names:
                self.group_names[name_key(group)], self.new_groups[group] = group, category
            yield Change("group", before, self.group_names[name_key(group)])
        elif self._clears(row, "group", before):
            yield Change("group", before, None)

        region = self._text(row, "region", product.region, products.LONGEST_REGION)
        if region and name_key(region) != name_key(product.region or ""):
            yield Change(
                "region", product.region, self.regions.setdefault(name_key(region), region)
            )
        elif self._clears(row, "region", product.region):
            yield Change("region", product.region, None)

        position = row.read("position", product_cells.position)
        if position != product.position and row["position"]:
            yield Change("position", product.position, position)

        said = {
            row.read("listed", product_cells.is_visible),
            row.read("hidden", partial(product_cells.is_visible, yes_hides=True)),
        }
        is_listed = product.listed is not False  # A new product has no value yet.
        if {True, False} <= said:
            raise RowError(_("it is marked both as visible and as hidden."))
        if (not is_listed) in said:
            yield Change("listed", is_listed, not is_listed)

    def _clears(self, row: Row, field: str, old: str | None) -> bool:
        return product_cells.is_cleared(row[field]) and old not in (None, row[field])

    def _text(self, row: Row, field: str, old: str | None, longest: int) -> str | None:
        """Return a field's new text, or None if the cell is empty, a dash or the product's own."""
        if field not in ("name", "category") and product_cells.is_cleared(row[field]):
            return None
        has_lines = field == "description"
        return row.read(
            field, partial(product_cells.new_text, old=old, longest=longest, has_lines=has_lines)
        )

    def _price(self, row: Row, meaning: str, old: Decimal | None) -> Decimal | None:
        price = self.sheet.amount(row, meaning)
        if price is None or price == old:  # The API allows prices that the console does not.
            return price
        return row.read(meaning, lambda _cell: product_editing.checked_price(price))


def _is_spoiled(sku: Cell) -> bool:
    """Return whether a spreadsheet has turned the SKU into a date or a rounded number."""
    is_short_number = isinstance(sku, Number) and sku.value.adjusted() < cells.EXACT_DIGITS
    return cells.is_mangled(sku) and not is_short_number


def _likeness(sku: str) -> str | Decimal:
    """Return a key that 007 and 7 share, as do 1E5 and 100000: spreadsheets turn one into the
    other.
    """
    return Decimal(sku.replace(",", ".")) if _NUMBER.fullmatch(sku) else _caseless(sku)


def _caseless(sku: str) -> str:
    return visible(sku).casefold()
