"""Finds the product that a row of a code file names."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from sqlalchemy import select

from models import Product, db
from services.common.formats import folded
from services.common.i18n import _
from services.tables.table_rows import RowError


class Item(NamedTuple):
    id: int
    sku: str
    name: str
    delivery: str = "code"


class ProductLookup:
    """The shop's products, and the one that the user chose for the whole file, if any."""

    def __init__(self, items: Sequence[Item], chosen_id: int | None) -> None:
        self.items = {item.id: item for item in items}
        self.chosen = None if chosen_id is None else self.items[chosen_id]
        self._by_sku = {item.sku: item for item in items}
        spellings = [(key, item) for item in items for key in {_key(item.sku), _key(item.name)}]
        counts = Counter(key for key, _item in spellings)
        self._by_spelling = {
            key: item for key, item in spellings if counts[key] == 1 or item is self.chosen
        }

    @classmethod
    def of_the_shop(cls, chosen_id: int | None) -> Self:
        rows = db.session.execute(select(Product.id, Product.sku, Product.name, Product.delivery))
        return cls([Item(*row) for row in rows], chosen_id)

    def named(self, text: str) -> Item | None:
        """Return the product with this SKU, or else the only one whose SKU or name is like it."""
        return self._by_sku.get(text) or self._by_spelling.get(_key(text))

    def product_of(self, sku: str, name: str) -> Item:
        """Return a row's product. With a chosen product, an unknown SKU is the supplier's own."""
        named = self.named(sku) or (self.named(name) if self.chosen or not sku else None)
        if self.chosen and named not in (None, self.chosen):
            raise RowError(
                _(
                    "“%(name)s” is another of your products than %(sku)s. "
                    "Import the file by its SKU column.",
                    name=sku if self.named(sku) else name,
                    sku=self.chosen.sku,
                )
            )
        if product := self.chosen or named:
            if product.delivery == "direct":
                raise RowError(_("%(sku)s is delivered without a code.", sku=product.sku))
            return product
        if sku or name:
            raise RowError(_("you have no product “%(name)s”.", name=(sku or name)[:60]))
        raise RowError(_("the SKU is missing."))


def _key(text: str) -> str:
    return " ".join(folded(text).split())
