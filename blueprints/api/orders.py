"""Defines the API operations that place, read and cancel orders."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from flask import request
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StrictBool, model_validator

import models
from blueprints import code_pages
from blueprints.api.operations import event_id_of, may_see_secrets, operation
from blueprints.api.shapes import (
    Dealer,
    EventId,
    Input,
    Money,
    Output,
    Page,
    Paging,
    Time,
    Window,
    dealer_id_of,
    found,
    page,
)
from models import db
from providers import ADAPTERS
from providers.fields import Amount, Currency, Email, Name, Quantity, Url, without_controls
from services.catalogue import product_fields, products
from services.checkout import checkouts, ordering
from services.common import throttle
from services.common.refusals import Invalid
from services.connections import buyer_details
from services.events import event_lookup
from services.fulfilment import order_conditions, player_checks, supply_orders
from services.orders import deliveries, order_lookup
from services.support import order_actions
from tenants.scope import current_tenant

Status = Literal["pending", "paid", "delivered", "expired", "cancelled", "refunded"]


FieldValue = Annotated[
    str,
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
    AfterValidator(without_controls),
]
FieldValues = Annotated[
    dict[Name, FieldValue],
    Field(max_length=product_fields.MAX_FIELDS, description="The product's fields, by name."),
]


class NewLine(Input):
    sku: Name
    quantity: Quantity = 1
    fields: FieldValues | None = None


Detail = Annotated[Name | None, BeforeValidator(lambda text: None if text == "" else text)]


def _describe_buyer() -> str:
    """Describe, for the OpenAPI file, which buyer details each provider asks for."""
    sentences = ["Passed on to a provider that asks for it."]
    for name, adapter in ADAPTERS.items():
        for verb, details in (
            ("needs", adapter.buyer_details),
            ("may need", adapter.optional_buyer_details),
        ):
            if details:
                listed = ", ".join(f"`{detail}`" for detail in details)
                sentences.append(f"`{name}` {verb} {listed}.")
    sentences.append(
        "Without `ip`, a provider is told the address that this call came from. "
        "`ip` is kept with the order, and counts towards the daily limit of an IP address."
    )
    return " ".join(sentences)


class Buyer(Input):
    model_config = ConfigDict(json_schema_extra={"description": _describe_buyer()})

    name: Detail = None
    phone: Detail = None
    address: Detail = None
    city: Detail = None
    country: Detail = None
    ip: Detail = None
    national_id: Detail = None


class OnlyIf(Input):
    """The order is refused with a 409 unless each of these that is given holds."""

    max_total: Amount | None = None
    currency: Currency | None = None
    live: StrictBool | None = Field(default=None, description="False means a test shop.")
    delivery: Literal["code", "direct"] | None = Field(default=None, description="Of every line.")


class NewOrder(Input):
    sku: Name | None = None
    quantity: Quantity | None = None
    fields: FieldValues | None = None
    lines: list[NewLine] | None = Field(default=None, min_length=1, max_length=100)
    email: Email | None = Field(default=None, description="A dealer can leave it out.")
    coupon: Name | None = None
    mail_codes: StrictBool | None = Field(
        default=None, description="Unless a dealer orders, the default is true."
    )
    pay_with: Name = Field(description="`wallet`, or the name of a connection.")
    buyer: Buyer | None = None
    return_url: Url | None = Field(
        default=None, description="Where a provider sends the buyer back."
    )
    via: list[Name] = Field(
        default=[],
        max_length=supply_orders.MAX_SHOPS_PASSED,
        description="Set by a shop that buys for an order of its own, so that a ring is refused.",
    )
    only_if: OnlyIf | None = None

    @model_validator(mode="after")
    def _one_way_to_name_products(self) -> Self:
        if bool(self.sku) == bool(self.lines) or (self.lines and (self.quantity or self.fields)):
            raise ValueError("needs either `sku` with its `quantity` and `fields`, or `lines`")
        return self

    def order_request(self, dealer: Dealer = None) -> ordering.OrderRequest:
        email = dealer.email if dealer else self.email
        if email is None:
            raise Invalid("Field required", field="email")
        if self.email not in (None, email):
            raise Invalid("a dealer's key orders only for its own address", field="email")
        lines = self.lines or [
            NewLine(sku=self.sku or "", quantity=self.quantity or 1, fields=self.fields)
        ]
        buyer = self.buyer.model_dump(exclude_none=True) if self.buyer else {}
        wanted = [
            (line.sku, line.quantity, line.fields) if line.fields else (line.sku, line.quantity)
            for line in lines
        ]
        return ordering.OrderRequest(
            wanted,
            email,
            self.pay_with,
            buyer,
            self.return_url,
            channel="dealer" if dealer else "api",
            coupon=self.coupon,
            via=self.via,
            mails_codes=dealer is None if self.mail_codes is None else self.mail_codes,
        )


class Replacement(Input):
    position: Quantity = Field(description="The faulty code's place in `codes`, from 1.")


class OrderFilter(Window, Paging):
    email: Email | None = None
    status: Status | None = None
    coupon: Name | None = Field(default=None, description="A coupon's code.")
    idempotency_key: EventId | None = Field(
        default=None, description="Finds the order that the caller placed under this key."
    )


class PlayerQuestion(Input):
    sku: Name
    fields: FieldValues


class PlayerCheck(Output):
    valid: bool | None = Field(description="Null if none of the product's suppliers can tell.")
    name: str | None = Field(description="The player's or the operator's.")


class OrderLine(Output):
    sku: str
    name: str
    price: Money
    quantity: int
    discount: Money = Field(description="Its share of the coupon's, for the whole quantity.")
    fields: dict[str, str]
    status: Literal["waiting", "delivered", "failed"]
    failed: int = Field(
        description="The units that were given up. A `delivered` line may have some."
    )


class Order(Output):
    id: str
    status: Status
    in_review: bool = Field(description="One of its payments is being checked, so no codes go out.")
    total: Money
    discount: Money = Field(description="A coupon's, already taken off the total.")
    returned: Money = Field(description="What of the total was given back, as for a failed line.")
    currency: str
    paid: Money = Field(description="Its payments, net of what went back. 0 for a wallet order.")
    customer: str
    email: str
    lines: list[OrderLine]
    codes: list[str] = Field(description="In the order of the lines. Empty for a read-only key.")
    serials: list[str | None] = Field(description="The serial of each of `codes`, if it has one.")
    checkout_url: str | None
    created_at: Time
    expires_at: Time


def _to_output(rows: Sequence[models.Order]) -> list[Order]:
    ids = [row.id for row in rows]
    # Go by the status that was read, since an order may have been delivered in the meantime.
    with_codes = [row.id for row in rows if row.by_line or row.status in ("delivered", "refunded")]
    with_codes = with_codes if may_see_secrets() else []
    lines = defaultdict(list)
    # Before the codes, so that no delivered line lacks its own.
    for line in order_lookup.lines_of(ids):
        lines[line.order_id].append(OrderLine.model_validate(line))
    code_pages.record_view(with_codes, "api")
    codes = deliveries.codes_of(with_codes)
    related = order_lookup.emails_and_checkout_urls(ids)
    return [
        Order(
            id=row.id,
            status=row.status,
            in_review=row.in_review,
            total=row.total,
            discount=row.discount,
            returned=row.returned,
            currency=current_tenant().currency,
            paid=row.paid,
            customer=row.customer_id,
            email=related[row.id][0],
            lines=lines[row.id],
            codes=[code for code, _serial in codes.get(row.id, [])],
            serials=[serial for _code, serial in codes.get(row.id, [])],
            checkout_url=related[row.id][1],
            created_at=row.created_at,
            expires_at=row.expires_at,
        )
        for row in rows
    ]


def _order_or_404(id: str, dealer: Dealer) -> models.Order:
    return found(order_lookup.find(id, customer_id=dealer_id_of(dealer)), "order")


@operation("POST", "/orders", status=201, refusals=(402, 409, 502))
def create_order(body: NewOrder, event_id: str, dealer: Dealer = None) -> Order:
    """Place an order.

    Paid from the wallet, it is delivered at once. Otherwise its codes are reserved for 30 minutes.
    What comes from a supplier leaves it `paid` until each line is delivered or has failed.
    """
    order_request = body.order_request(dealer)
    conditions = order_conditions.Conditions(**dict(body.only_if or {}))
    order_conditions.check_shop(conditions)
    supply_orders.refuse_a_ring(body.via)
    player_checks.refuse_unknown_players(event_id, order_request)
    must_check = body.only_if and not event_lookup.find(event_id)
    placed = ordering.place(event_id, order_request)
    if must_check:
        order_conditions.check_order(conditions, placed.order_id)
    db.session.commit()
    buyer = {"ip": buyer_details.ip_address(request.remote_addr)}
    checkouts.open_page(placed.order_id, order_request.return_url, buyer, claim=placed.claim)
    return get_order(placed.order_id)


@operation("GET", "/orders")
def list_orders(query: OrderFilter, dealer: Dealer = None) -> Page[Order]:
    """List orders. `from` and `to` are about when they were placed."""
    wanted = order_lookup.listing(
        customer_id=dealer_id_of(dealer),
        email=query.email,
        status=query.status,
        window=query.window(),
        coupon=query.coupon,
        placed_by=None
        if query.idempotency_key is None
        else event_id_of(dealer, query.idempotency_key),
    )
    return page(wanted, query, _to_output)


@operation("POST", "/player-checks", refusals=(404, 429))
def check_player(body: PlayerQuestion, dealer: Dealer = None) -> PlayerCheck:
    """Ask a product's supplier whether it knows a player or a number. It orders nothing."""
    product = found(products.find(body.sku, listed_only=dealer is not None), "product")
    values = product_fields.checked_values(product.fields, body.fields)
    throttle.spend("player check by API", dealer_id_of(dealer) or "")
    checked = player_checks.check(product, values, asks_shops=False)
    return PlayerCheck(
        valid=checked.valid if checked else None, name=checked.name if checked else None
    )


@operation("GET", "/orders/<id>")
def get_order(id: str, dealer: Dealer = None) -> Order:
    """Read an order, with its codes."""
    return _to_output([_order_or_404(id, dealer)])[0]


@operation("POST", "/orders/<id>/cancel", refusals=(409,))
def cancel_order(id: str, event_id: str, dealer: Dealer = None) -> Order:
    """Cancel an order that is unpaid or waits for stock. What was paid stays in the wallet.

    One that a supplier may be delivering is refused, and lines that have gone out stay sold.
    One that may have been served before a restore can be cancelled only in the console.
    """
    _order_or_404(id, dealer)
    ordering.cancel(event_id, id)
    return get_order(id)


@operation("POST", "/orders/<id>/replace-code", refusals=(409,))
def replace_code(id: str, body: Replacement, event_id: str) -> Order:
    """Replace a faulty code with one from stock, and mail it to the buyer.

    The new code takes its place in `codes`. The faulty one never goes back on sale.
    """
    slots = deliveries.slots_of(_order_or_404(id, None).id)
    if body.position > len(slots):
        raise Invalid(f"the order has {len(slots)} delivered codes", field="position")
    slot = slots[body.position - 1]
    order_actions.replace(event_id, None, id, slot.number, slot.replacements)
    return get_order(id)
