"""Defines the API operations that add, read and change products."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, cast

from pydantic import AfterValidator, Field

import models
from blueprints.api.catalogue_shapes import (
    PICTURE_MIB,
    Label,
    Language,
    LongText,
    Picture,
    Position,
    ProductTexts,
    pictures_url,
)
from blueprints.api.operations import operation
from blueprints.api.shapes import (
    Dealer,
    Input,
    Money,
    Output,
    Page,
    Paging,
    Percent,
    Percentage,
    found,
    page,
)
from providers.fields import Amount, Name, without_controls
from services.catalogue import groups, product_editing, product_fields, product_placing, products
from services.common.refusals import Invalid
from services.fulfilment import sources
from services.stock import reservations

Sku = Annotated[str, Field(pattern=products.SKU_PATTERN, max_length=products.LONGEST_SKU)]
Delivery = Literal["code", "direct"]


class Placing(Input):
    """Where a product stands in the shop. Null or an empty text clears a value."""

    group: Annotated[str, Field(max_length=80), AfterValidator(without_controls)] | None = Field(
        default=None, description="A group's slug."
    )
    region: Label | None = None
    category: Label | None = None
    description: LongText | None = None
    hidden: bool | None = Field(default=None, description="Customers and dealers cannot buy it.")
    position: Position | None = None
    translations: dict[Language, ProductTexts] | None = None

    def place(self, product: models.Product) -> None:
        given = self.model_dump(include=set(Placing.model_fields), exclude_unset=True).items()
        values: dict[str, Any] = {name: None if value == "" else value for name, value in given}
        if "group" in values:
            group = groups.find(slug) if (slug := values.pop("group")) else None
            if slug and not group:
                raise Invalid(f"there is no group {slug!r}", field="group")
            values["group_id"] = group and group.id
        if (hidden := values.pop("hidden", None)) is not None:
            values["listed"] = not hidden
        if "translations" in values:
            values["translations"] = values["translations"] or {}
        product_placing.place(product, **cast(product_placing.Placing, values))


class ProductField(Input):
    """What the buyer fills in, such as a player id."""

    name: str = Field(pattern=product_fields.NAME_PATTERN)
    label: Name | None = Field(default=None, description="By default, the name.")
    pattern: Annotated[str, AfterValidator(without_controls)] | None = Field(
        default=None, description="A regular expression that the whole value must match."
    )


class Delivering(Input):
    delivery: Delivery | None = Field(
        default=None, description="A `direct` product has no code. The default is `code`."
    )
    fields: list[ProductField] | None = Field(default=None, max_length=product_fields.MAX_FIELDS)

    def configure(self, product: models.Product) -> None:
        product_fields.configure(product, self.delivery, self.model_dump()["fields"])


class NewProduct(Placing, Delivering):
    sku: Sku
    name: Name
    price: Amount
    tax_rate: Percentage | None = Field(
        default=None, description="In per cent. Null is the shop's."
    )


class ProductChange(Placing, Delivering):
    sku: Sku | None = None
    name: Name | None = None
    price: Amount | None = None
    tax_rate: Percentage | None = Field(
        default=None, description="In per cent. Null is the shop's."
    )


class Product(Output):
    sku: str
    name: str
    price: Money = Field(description="What it costs now: a running sale price, or a dealer's own.")
    list_price: Money = Field(description="The `price` that was set.")
    tax_rate: Percent | None
    in_stock: int = Field(description="Codes that are neither sold nor reserved.")
    available: bool = Field(description="Whether the shop's own stock or a source can serve it.")
    delivery: Delivery
    fields: list[ProductField]
    group: str | None
    region: str | None
    category: str | None = Field(description="Its own, or else its group's.")
    description: str | None = Field(description="Its own, or else its group's.")
    picture: str | None = Field(description="The address of its own, or else of its group's.")
    hidden: bool
    position: int | None
    translations: dict[str, dict[str, str]]


def _to_output(rows: Sequence[models.Product], dealer: Dealer = None) -> list[Product]:
    ids = [row.id for row in rows]
    free, prices = (
        reservations.free_counts(ids),
        products.prices(ids, dealer.tier_id if dealer else None),
    )
    sourced = sources.available_among(ids)
    in_groups, url = groups.of_all(rows), pictures_url()
    return [
        Product(
            sku=row.sku,
            name=row.name,
            price=prices[row.id],
            list_price=row.price,
            tax_rate=row.tax_rate,
            in_stock=free[row.id],
            available=row.id in sourced or (row.delivery == "code" and free[row.id] > 0),
            delivery=row.delivery,
            fields=row.fields,
            **_placing_of(row, in_groups.get(row.group_id), url),
        )
        for row in rows
    ]


def _placing_of(row: models.Product, group: models.Group | None, url: str) -> dict[str, Any]:
    image_id = row.image_id or (group and group.image_id)
    return {
        "group": group and group.slug,
        "region": row.region,
        "category": row.category or (group and group.category),
        "description": row.description or (group and group.description),
        "picture": image_id and f"{url}{image_id}.webp",
        "hidden": not row.listed,
        "position": row.position,
        "translations": row.translations,
    }


@operation("POST", "/products", status=201, refusals=(409,))
def create_product(body: NewProduct) -> Product:
    """Add a product. Its price includes tax."""
    products.lock_catalogue()
    product = products.create(body.sku, body.name, body.price)
    product.tax_rate = body.tax_rate
    body.place(product)
    body.configure(product)
    return _to_output([product])[0]


@operation("GET", "/products")
def list_products(query: Paging, dealer: Dealer = None) -> Page[Product]:
    """List products. A dealer sees those that are in the shop, at their own prices."""
    wanted = products.listing(listed_only=dealer is not None)
    return page(wanted, query, lambda rows: _to_output(rows, dealer))


@operation("GET", "/products/<sku>")
def get_product(sku: str, dealer: Dealer = None) -> Product:
    """Read a product."""
    product = found(products.find(sku, listed_only=dealer is not None), f"product as {sku!r}")
    return _to_output([product], dealer)[0]


@operation("PATCH", "/products/<sku>", refusals=(409,))
def change_product(sku: str, body: ProductChange) -> Product:
    """Change a product. Orders that exist keep their price."""
    products.lock_catalogue()
    product = products.get(sku)
    body.place(product)
    body.configure(product)
    if "tax_rate" in body.model_fields_set:
        product.tax_rate = body.tax_rate
    products.change(product, body.sku, body.name, body.price)
    return _to_output([product])[0]


@operation("PUT", "/products/<sku>/picture", max_mib=PICTURE_MIB)
def set_product_picture(sku: str, body: Picture) -> Product:
    """Set a product's own picture."""
    product_editing.set_picture(product := products.get(sku), body.decoded(), field="data")
    return _to_output([product])[0]


@operation("DELETE", "/products/<sku>/picture")
def remove_product_picture(sku: str) -> Product:
    """Remove a product's own picture. It then shows its group's."""
    product_editing.set_picture(product := products.get(sku), None)
    return _to_output([product])[0]
