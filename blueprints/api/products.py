"""Defines the API operations that add, read and change products, and add their codes."""

import operator
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

import models
from blueprints.api.operations import operation
from blueprints.api.shapes import Dealer, Input, Money, Output, Page, Paging, found, page
from providers.fields import Amount, Name, without_controls
from services.catalogue import products
from services.stock import batches, code_heuristics, reservations

Sku = Annotated[str, Field(pattern=products.SKU_PATTERN)]
Code = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=batches.MAX_CODE_LENGTH),
    AfterValidator(without_controls),
]


class NewProduct(Input):
    sku: Sku
    name: Name
    price: Amount


class ProductChange(Input):
    sku: Sku | None = None
    name: Name | None = None
    price: Amount | None = None


class NewCodes(Input):
    codes: list[Code] = Field(min_length=1, max_length=10_000, fail_fast=True)
    add_unusual: bool = Field(default=False, description="Hold nothing back.")
    add_withdrawn: bool = Field(
        default=False, description="Also add those of this product's withdrawn batches."
    )


class Product(Output):
    sku: str
    name: str
    price: Money
    in_stock: int = Field(description="Codes that are neither sold nor reserved.")


class Import(Output):
    added: int
    duplicates: int
    withdrawn: int = Field(
        default=0,
        exclude_if=operator.not_,
        description="Codes that were skipped, since their batch was withdrawn. Absent if none.",
    )
    held_back: list[int] = Field(
        default=[],
        exclude_if=operator.not_,
        description="The places in `codes`, from 0, of texts that were not added. Absent if none.",
    )


def _to_output(rows: Sequence[models.Product], dealer: Dealer = None) -> list[Product]:
    ids = [row.id for row in rows]
    free, prices = (
        reservations.free_counts(ids),
        products.prices(ids, dealer.tier_id if dealer else None),
    )
    return [
        Product(sku=row.sku, name=row.name, price=prices[row.id], in_stock=free[row.id])
        for row in rows
    ]


@operation("POST", "/products", status=201, refusals=(409,))
def create_product(body: NewProduct) -> Product:
    """Add a product. Its price includes tax."""
    return _to_output([products.create(body.sku, body.name, body.price)])[0]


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
    product = products.get(sku)
    products.change(product, body.sku, body.name, body.price)
    return _to_output([product])[0]


@operation("POST", "/products/<sku>/codes", max_mib=8)
def add_codes(sku: str, body: NewCodes) -> Import:
    """Add stock.

    A code that the shop has in stock or has sold, as any product, is counted and skipped. A
    sentence, markup or an order's number among the codes is held back. Paid orders that wait for
    stock are served next, the oldest first.
    """
    product = products.get(sku)
    held = set() if body.add_unusual else code_heuristics.plainly_no_codes(body.codes)
    codes = [batches.NewCode(code) for at, code in enumerate(body.codes) if at not in held]
    batch = batches.add(product, codes, "API", withdrawn="add" if body.add_withdrawn else "move")
    return Import.model_validate(batch).model_copy(update={"held_back": sorted(held)})
