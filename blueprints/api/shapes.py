"""Base classes and field types of the API's objects, and the paging of its lists."""

import base64
import binascii
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer
from sqlalchemy import Select, select
from sqlalchemy.orm import InstrumentedAttribute

from models import Customer, db
from providers.fields import storable, without_controls
from services.common import money
from services.common.refusals import Invalid, NotFound

Item = TypeVar("Item", bound=BaseModel)
Row = TypeVar("Row")

EventId = Annotated[str, Field(max_length=400), AfterValidator(without_controls)]
Money = Annotated[Decimal, PlainSerializer(money.plain, return_type=str)]
Time = Annotated[datetime, AfterValidator(lambda moment: moment.astimezone(UTC))]
Dealer = Customer | None


class Input(BaseModel):
    """An unknown field is refused: a misspelt one would change what is bought or listed."""

    model_config = ConfigDict(extra="forbid")


class Output(BaseModel):
    model_config = ConfigDict(from_attributes=True, validate_by_name=True)


class Paging(Input):
    limit: int = Field(default=100, ge=1, le=1000)
    cursor: str | None = Field(default=None, max_length=2000)


class Page(BaseModel, Generic[Item]):
    data: list[Item]
    next: str | None


def matching(statement: Select[Row], *filters: tuple[Any, object]) -> Select[Row]:
    """Narrow a statement by each (column, value) whose value was given."""
    return statement.where(*(column == value for column, value in filters if value is not None))


def page(
    statement: Select[Row],
    paging: Paging,
    present: Callable[[Sequence[Row]], list[Item]],
    *,
    order: InstrumentedAttribute[int],
    public_id: InstrumentedAttribute[str],
) -> Page[Item]:
    """Oldest first. A cursor holds a public id, since `order` would tell of other tenants' rows."""
    if paging.cursor:
        statement = statement.where(order > position_of(paging.cursor, order, public_id))
    found = db.session.scalars(statement.order_by(order).limit(paging.limit + 1)).all()
    rows, more = found[: paging.limit], len(found) > paging.limit
    last_id = getattr(rows[-1], public_id.key) if more else None
    cursor = last_id and base64.urlsafe_b64encode(last_id.encode()).decode().rstrip("=")
    return Page(data=present(rows), next=cursor)


def position_of(
    cursor: str, order: InstrumentedAttribute[int], public_id: InstrumentedAttribute[str]
) -> int:
    position = db.session.scalar(select(order).where(public_id == _decoded(cursor)))
    if position is None:
        raise Invalid("is not one that this list gave out", field="cursor")
    return position


def _decoded(cursor: str) -> str:
    try:
        return storable(base64.urlsafe_b64decode(cursor + "==").decode())
    except (binascii.Error, ValueError):
        return ""


def each(shape: type[Item]) -> Callable[[Sequence[object]], list[Item]]:
    return lambda rows: [shape.model_validate(row) for row in rows]


def one(statement: Select[Row], what: str) -> Row:
    if (row := db.session.scalar(statement.execution_options(populate_existing=True))) is None:
        raise NotFound(f"There is no such {what}.")
    return row
