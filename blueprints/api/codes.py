"""Defines the API operations that add codes to the stock, and list and withdraw their batches."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, Field, PlainValidator, StringConstraints, TypeAdapter

import models
from blueprints.api.operations import operation
from blueprints.api.shapes import Day, Input, Output, Page, Paging, Time, found, page
from providers.fields import Amount, Name, without_controls
from services.catalogue import products
from services.common.phrases import Phrase
from services.common.refusals import Invalid
from services.events import activity
from services.stock import batches, stock_lists

Code = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=batches.MAX_CODE_LENGTH),
    AfterValidator(without_controls),
]
_CODE: TypeAdapter[str] = TypeAdapter(Code)


class NewCode(Input):
    code: Code
    serial: Name | None = None
    cost: Amount | None = Field(default=None, description="What you paid for it.")
    expires_on: Day | None = Field(
        default=None, description="The last day, in UTC, on which it is sold."
    )


def _code_or_object(value: object) -> NewCode:
    """Read either form of a code. A union would report the errors of both."""
    if isinstance(value, dict):
        return NewCode.model_validate(value)
    return NewCode(code=_CODE.validate_python(value))


AnyCode = Annotated[NewCode, PlainValidator(_code_or_object, json_schema_input_type=Code | NewCode)]


class NewCodes(Input):
    codes: list[AnyCode] = Field(min_length=1, max_length=10_000, fail_fast=True)
    cost: Amount | None = Field(default=None, description="For the codes that have none.")
    expires_on: Day | None = Field(default=None, description="For the codes that have none.")
    source: Name = Field(default="API", description="The batch's name, such as an invoice number.")


class NewBatch(NewCodes):
    sku: Name


class BatchFilter(Paging):
    sku: Name | None = None


class Import(Output):
    added: int
    duplicates: int


class Batch(Output):
    id: str
    sku: str
    source: str
    added: int
    duplicates: int
    in_stock: int = Field(description="Its codes that are on sale, and neither sold nor reserved.")
    added_at: Time
    withdrawn_at: Time | None


def _add(product: models.Product, body: NewCodes) -> models.Batch:
    today, codes = datetime.now(UTC).date(), []
    for position, new in enumerate(body.codes):
        expires_on = new.expires_on or body.expires_on
        if expires_on and expires_on < today:
            field = f"codes.{position}.expires_on" if new.expires_on else "expires_on"
            raise Invalid("has passed, so the code could not be sold", field=field)
        codes.append(batches.NewCode(new.code, new.serial, new.cost, expires_on))
    return batches.add(product, codes, body.source, cost=body.cost, withdrawn="add")


def _to_output(rows: Sequence[models.Batch]) -> list[Batch]:
    counted = {row.id: row for row in stock_lists.batches_with([row.id for row in rows])}
    return [Batch.model_validate(counted[row.id]) for row in rows]


@operation("POST", "/products/<sku>/codes", max_mib=8)
def add_codes(sku: str, body: NewCodes) -> Import:
    """Add stock.

    A code that the shop has in stock or has sold, as any product, is counted and skipped. Paid
    orders that wait for stock are served next, the oldest first.
    """
    return Import.model_validate(_add(products.get(sku), body))


@operation("POST", "/batches", status=201, refusals=(404,), max_mib=8)
def create_batch(body: NewBatch) -> Batch:
    """Add stock as `POST /products/{sku}/codes` does, and get the batch that it makes."""
    return _to_output([_add(products.get(body.sku), body)])[0]


@operation("GET", "/batches")
def list_batches(query: BatchFilter) -> Page[Batch]:
    """List the batches in which codes came, from a file or by the API."""
    return page(batches.listing(query.sku), query, _to_output)


@operation("GET", "/batches/<id>")
def get_batch(id: str) -> Batch:
    """Read a batch."""
    return _to_output([found(batches.find(id), "batch")])[0]


@operation("POST", "/batches/<id>/withdraw", refusals=(409,))
def withdraw_batch(id: str) -> Batch:
    """Take a batch's unsold codes off sale. An order keeps what it has reserved."""
    batches.lock_stock_or_refuse()
    batch = found(batches.find(id), "batch")
    if batch.withdrawn_at is None:
        what = Phrase(
            "Withdrew a batch of %(product)s. Codes taken off sale: %(count)s.",
            product=products.by_id(batch.product_id).name,
            count=batches.withdraw(id)[0],
        )
        activity.record(None, "batch.withdrawn", what, id)
    return get_batch(id)
