"""Holds the base classes and field types of the API's objects, and pages its lists."""

import base64
import binascii
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from models import Customer
from providers.fields import Amount, Moment, storable, without_controls
from services.common import money, shop_settings
from services.common.paging import Listing
from services.common.refusals import Invalid, NotFound
from services.tables.date_ranges import DateRange

Item = TypeVar("Item", bound=BaseModel)
Row = TypeVar("Row")


def _percentage(value: Decimal) -> Decimal:
    if value > 100 or value != round(value, 4):
        raise ValueError("must be from 0 to 100, with at most four decimal places")
    return value


def _iso_day(value: object) -> date:
    try:
        return date.fromisoformat(value if isinstance(value, str) else "")
    except ValueError:
        raise ValueError("must be a date such as 2026-01-05") from None


def _iso_moment(value: object) -> datetime:
    text = value.strip().upper() if isinstance(value, str) else ""
    # In a query that was not escaped, the plus of an offset arrives as a space.
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            "must be a date or time such as 2026-01-05 or 2026-01-05T10:00:00Z"
        ) from None


def _local_moment(text: str) -> datetime:
    moment = _iso_moment(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=shop_settings.time_zone())


Day = Annotated[date, BeforeValidator(_iso_day)]
GivenTime = Annotated[Moment, BeforeValidator(_iso_moment)]
"""A time that the caller gives. A date alone is its midnight, and without an offset it is UTC."""
LocalTime = Annotated[Moment, BeforeValidator(_local_moment)]
"""As `GivenTime`, but without an offset it is in the shop's time zone."""
Percentage = Annotated[Amount, AfterValidator(_percentage)]
Percent = Annotated[
    Decimal, PlainSerializer(lambda percent: f"{percent.normalize():f}", return_type=str)
]
EventId = Annotated[str, Field(max_length=400), AfterValidator(without_controls)]
Money = Annotated[Decimal, PlainSerializer(money.plain, return_type=str)]
Time = Annotated[datetime, AfterValidator(lambda moment: moment.astimezone(UTC))]
Dealer = Customer | None


class Input(BaseModel):
    """An unknown field is refused: a misspelt one would change what is bought or listed."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


class Output(BaseModel):
    model_config = ConfigDict(from_attributes=True, validate_by_name=True, defer_build=True)


class Paging(Input):
    limit: int = Field(default=100, ge=1, le=1000)
    cursor: str | None = Field(default=None, max_length=2000)


class Window(Input):
    start: GivenTime | None = Field(default=None, alias="from", description="Included.")
    end: GivenTime | None = Field(default=None, alias="to", description="Not included.")

    def window(self) -> DateRange:
        if self.start and self.end and self.end < self.start:
            raise Invalid("is before `from`", field="to")
        return DateRange(self.start, self.end)


class Page(BaseModel, Generic[Item]):
    data: list[Item]
    next: str | None


def page(
    listing: Listing[Row], paging: Paging, present: Callable[[Sequence[Row]], list[Item]]
) -> Page[Item]:
    """Return the page of a list that the caller's cursor and limit ask for."""
    after = id_in_cursor(paging.cursor) if paging.cursor else None
    rows, last_id = listing.page(after, paging.limit)
    cursor = last_id and base64.urlsafe_b64encode(last_id.encode()).decode().rstrip("=")
    return Page(data=present(rows), next=cursor)


def id_in_cursor(cursor: str) -> str:
    """Return the public id that a cursor holds, or an empty string if the cursor is damaged."""
    try:
        return storable(base64.urlsafe_b64decode(cursor + "==").decode())
    except (binascii.Error, ValueError):
        return ""


def rows_as(shape: type[Item]) -> Callable[[Sequence[object]], list[Item]]:
    """Return a function that converts rows to this output model."""
    return lambda rows: [shape.model_validate(row) for row in rows]


def dealer_id_of(dealer: Dealer) -> str | None:
    """Return the id of the customer to whose rows a key is confined, or None for the shop's key."""
    return dealer.id if dealer else None


def found(row: Row | None, what: str) -> Row:
    """Return what a service has found, or refuse the call with a 404."""
    if row is None:
        raise NotFound(f"There is no such {what}.")
    return row
