from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import select

import models
from blueprints.api.operations import operation
from blueprints.api.shapes import (
    Dealer,
    Input,
    Money,
    Output,
    Page,
    Paging,
    Time,
    matching,
    one,
    page,
)
from providers.fields import Email
from services import customers, ledger
from services.refusals import NotFound


class NewCustomer(Input):
    email: Email


class CustomerFilter(Paging):
    email: Email | None = None
    guest: bool | None = Field(default=None, description="With `email`, the default is false.")


class Customer(Output):
    id: str
    email: str
    balance: Money = Field(description="Includes what is held.")
    held: Money
    guest: bool = Field(description="The wallet of one order that a guest placed in the shop.")
    blocked: bool
    created_at: Time


def _shown(rows: Sequence[models.Customer]) -> list[Customer]:
    held = ledger.held_by_wallet([row.id for row in rows])
    return [Customer.model_validate(vars(it) | {"held": held[it.id]}) for it in rows]


@operation("POST", "/customers", status=201)
def create_customer(body: NewCustomer) -> Customer:
    """Add a customer with an empty wallet, or get the one who has this address."""
    return get_customer(customers.find_or_create(body.email).id)


@operation("GET", "/customers")
def list_customers(query: CustomerFilter) -> Page[Customer]:
    """List customers."""
    table = models.Customer
    guest = bool(query.guest) if query.email else query.guest
    wanted = matching(select(table), (table.email, query.email), (table.guest, guest))
    return page(wanted, query, _shown, order=table.seq, public_id=table.id)


@operation("GET", "/customers/<id>")
def get_customer(id: str) -> Customer:
    """Read a customer and their wallet."""
    return _shown([one(select(models.Customer).filter_by(id=id), "customer")])[0]


@operation("GET", "/me", refusals=(404,))
def get_own_wallet(dealer: Dealer) -> Customer:
    """Read the wallet of the dealer whose key this is."""
    if dealer is None:
        raise NotFound("This is the shop's own key, which has no wallet.")
    return _shown([dealer])[0]
