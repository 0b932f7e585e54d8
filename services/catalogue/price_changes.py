"""Describes what a price sheet would change, and applies all of that and nothing else."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Generic, Protocol, TypeVar

from sqlalchemy.exc import IntegrityError

from models import Product, bulk, db
from services.catalogue import groups, products, tiers
from services.catalogue.products import name_key
from services.common.i18n import _
from services.common.refusals import Conflict
from services.tables.saved_choices import SavedChoices
from services.tables.table_choices import Reading


@dataclass(frozen=True)
class Change:
    what: str
    """A product's field, `group`, `cost`, or a tier's id."""
    old: str | Decimal | int | None
    new: str | Decimal | int | None
    list_price: Decimal | None = None
    """What a tier's first price of its own is measured against."""

    @property
    def is_large(self) -> bool:
        """Return whether the price is at least halved or doubled.

        A slipped decimal mark does that, and so does a workbook's 10% read as 0.1.
        """
        before = self.list_price if self.old is None else self.old
        if not (isinstance(before, Decimal) and isinstance(self.new, Decimal)):
            return False
        low, high = sorted((before, self.new))
        return self.what != "tax_rate" and low != high and 2 * low <= high


@dataclass(frozen=True)
class ProductChanges:
    row: int
    sku: str
    name: str
    product: Product | None
    """The existing product, or None for a new one."""
    changes: Sequence[Change]

    @property
    def is_new(self) -> bool:
        return self.product is None

    @property
    def identity(self) -> object:
        return self.sku, self.product and self.product.id


class RowChanges(Protocol):
    @property
    def is_new(self) -> bool: ...

    @property
    def identity(self) -> object: ...

    @property
    def changes(self) -> Sequence[Change]: ...


Item = TypeVar("Item", bound=RowChanges)


@dataclass
class Plan(Generic[Item]):
    tier_names: dict[str, str]
    reading: Reading
    saved_choices: SavedChoices
    """Where the choice of columns is kept once the plan is applied."""
    changed: list[Item] = field(default_factory=list)
    unchanged: int = 0
    skipped_rows: list[int] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    new_groups: dict[str, str | None] = field(default_factory=dict)
    """The groups that it adds: by each one's name, the category of its first product."""

    @property
    def added(self) -> int:
        return sum(item.is_new for item in self.changed)

    @property
    def large(self) -> int:
        return sum(change.is_large for item in self.changed for change in item.changes)

    def digest(self) -> str:
        """Return a hash that is the same only for the same changes from the same old values."""
        content = [(item.identity, item.changes) for item in self.changed]
        return hashlib.sha256(repr(content).encode()).hexdigest()


def apply(plan: Plan[ProductChanges]) -> None:
    """Apply a plan that has no errors, and that was made under the catalogue's lock."""
    for name, category in plan.new_groups.items():
        groups.create(name=name, category=category)
    tier_prices, by_name = [], groups.by_name()
    for item in plan.changed:
        product = item.product or Product(sku=item.sku)
        db.session.add(product)
        for change in item.changes:
            if change.what in plan.tier_names:
                price = change.new if isinstance(change.new, Decimal) else None
                tier_prices.append((product, change.what, price))
            elif change.what == "group":
                is_set = isinstance(change.new, str)
                product.group_id = by_name[name_key(str(change.new))].id if is_set else None
            else:
                setattr(product, change.what, change.new)
        products.describe(product, product.category, product.description)
    try:
        db.session.flush()
    except IntegrityError:
        raise Conflict(_("One of these products was just added. Import the file again.")) from None
    if len(tier_prices) > bulk.MANY:
        bulk.plan_for_many("products")
    tiers.set_prices({(product.id, tier): price for product, tier, price in tier_prices})
