"""Edits the catalogue for the console, where the rules are stricter than the API's."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal

from models import Group, Product, db, query
from services.catalogue import local_texts, product_placing, products, tiers
from services.catalogue.products import name_key
from services.common import formats, images
from services.common.i18n import _
from services.common.money import rounded
from services.common.refusals import Conflict, Invalid
from services.events import event_store

LONGEST_NAME = 200
LONGEST_CATEGORY = 60
_LONGEST_MADE_SKU = 60


@dataclass(frozen=True)
class Details:
    name: str
    sku: str | None
    """With None, a new product gets a SKU made from its name, and an existing one keeps its own."""
    price: Decimal
    category: str | None
    description: str | None
    listed: bool
    tier_prices: Mapping[str, Decimal | None]
    """The own prices by tier id. With None, the tier's percentage applies."""
    group_id: str | None = None
    region: str | None = None
    position: int | None = None
    translations: local_texts.Translations = field(default_factory=dict)
    tax_rate: Decimal | None = None

    def digest(self) -> str:
        return event_store.digest(vars(self))


def details_of(product: Product) -> Details:
    return Details(
        product.name,
        product.sku,
        product.price,
        product.category,
        product.description,
        product.listed,
        tiers.own_prices(product.id),
        product.group_id,
        product.region,
        product.position,
        product.translations,
        product.tax_rate,
    )


def checked_price(price: Decimal) -> Decimal:
    """Return the price, unless it rounds to zero. The ValueError's words can follow the value."""
    if price and not rounded(price):
        raise ValueError(_("is so small that an order of one code would be free"))
    return price


def checked_sku(sku: str) -> str:
    """Return the SKU, unless it is malformed. The ValueError's words can follow the value."""
    if len(sku) > products.LONGEST_SKU or not re.fullmatch(products.SKU_PATTERN, sku):
        raise ValueError(
            _("cannot be a SKU: start with a letter or digit, and use only those and - _ . : +")
        )
    return sku


def categories() -> dict[str, str]:
    """Return the categories in use, by `name_key`."""
    return products.labels("category")


def add(details: Details) -> tuple[Product, bool]:
    """Add a product, and return it with whether it is new. The same form sent twice makes one."""
    products.lock_catalogue()
    sku = details.sku or _sku_for(details.name)
    existing = products.find(sku)
    if existing and _is_described_by(existing, details):
        return existing, False
    _check_new_sku(sku)
    product = products.create(sku, details.name, details.price)
    _describe(product, details)
    return product, True


def change(product: Product, details: Details, seen: str | None) -> Details:
    """Change a product, and return its details as they were.

    `seen` is the digest of what the form began with, so that nobody's change is overwritten unseen.
    """
    products.lock_catalogue()
    db.session.refresh(product)
    before = details_of(product)
    on_the_form = {
        tier: price for tier, price in before.tier_prices.items() if tier in details.tier_prices
    }
    is_outdated = seen != replace(before, tier_prices=on_the_form).digest()
    if is_outdated and not _is_described_by(product, details):
        raise Conflict(
            _(
                "This product was changed meanwhile; its price is now %(price)s. "
                "Save again to replace that with what you see here.",
                price=formats.money(product.price),
            )
        )
    if details.sku and details.sku != product.sku:
        _check_new_sku(details.sku, but_for=product)
    products.change(product, details.sku, details.name, details.price)
    _describe(product, details)
    return before


def set_picture(owner: Product | Group, upload: bytes | None, field: str = "picture") -> None:
    """Replace the picture of a product or a group, or with None remove it."""
    before = owner.image_id
    owner.image_id = None if upload is None else images.add(upload, field)
    images.remove(before)


def _describe(product: Product, details: Details) -> None:
    product_placing.place(
        product,
        group_id=details.group_id,
        region=details.region,
        category=details.category,
        description=details.description,
        position=details.position,
        translations=details.translations,
        listed=details.listed,
    )
    product.tax_rate = details.tax_rate
    tiers.set_prices({(product.id, tier): price for tier, price in details.tier_prices.items()})


def _is_described_by(product: Product, details: Details) -> bool:
    return (
        (product.name, product.price, product.description, product.listed)
        == (details.name, details.price, details.description, details.listed)
        and product.tax_rate == details.tax_rate
        and name_key(product.category or "") == name_key(details.category or "")
        and name_key(product.region or "") == name_key(details.region or "")
        and (product.group_id, product.position, product.translations)
        == (details.group_id, details.position, details.translations)
        and tiers.own_prices(product.id)
        == {tier: price for tier, price in details.tier_prices.items() if price is not None}
    )


def _check_new_sku(sku: str, but_for: Product | None = None) -> None:
    try:
        checked_sku(sku)
    except ValueError as error:
        raise Invalid(f"“{sku}” {error}", field="sku") from None
    sql = "SELECT name FROM products WHERE lower(sku) = lower(:sku) AND id <> :id"
    if name := query.value(sql, sku=sku, id=but_for.id if but_for else 0):
        raise Conflict(
            _("“%(name)s” already has the SKU %(sku)s.", name=name, sku=sku), field="sku"
        )


def sku_stem(name: str) -> str:
    """Return the SKU that a name suggests, which may be taken."""
    words = re.findall(r"[a-z0-9]+", formats.folded(name))
    return "-".join(words)[:_LONGEST_MADE_SKU].rstrip("-") or "product"


def _sku_for(name: str) -> str:
    """Make a SKU from a name: the first that is free, or that a product of this very name has."""
    stem = sku_stem(name)
    sql = "SELECT lower(sku) FROM products WHERE starts_with(lower(sku), :stem) AND name <> :name"
    taken = set(query.run(sql, stem=stem, name=name).scalars())
    numbered = (f"{stem}-{number}" for number in itertools.count(2))
    return next(sku for sku in itertools.chain([stem], numbered) if sku not in taken)
