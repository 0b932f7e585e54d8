from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import select

import models
from blueprints.api.operations import operation
from blueprints.api.shapes import Input, Money, Output, Page, Paging, Time, matching, one, page
from providers.fields import Email
from services import customers, ledger


class NewCustomer(Input):
    email: Email


class CustomerFilter(Paging):
    email: Email | None = None


class Customer(Output):
    id: str
    email: str
    balance: Money = Field(description="Includes what is held.")
    held: Money
    created_at: Time


def _shown(rows: Sequence[models.Customer]) -> list[Customer]:
    held = ledger.held_by_wallet([row.id for row in rows])
    return [
        Customer(
            id=it.id, email=it.email, balance=it.balance, held=held[it.id], created_at=it.created_at
        )
        for it in rows
    ]


@operation("POST", "/customers", status=201)
def create_customer(body: NewCustomer) -> Customer:
    """Add a customer with an empty wallet, or get the one who has this address."""
    return get_customer(customers.find_or_create(body.email).id)


@operation("GET", "/customers")
def list_customers(query: CustomerFilter) -> Page[Customer]:
    """List customers."""
    table = models.Customer
    wanted = matching(select(table), (table.email, query.email))
    return page(wanted, query, _shown, order=table.seq, public_id=table.id)


@operation("GET", "/customers/<id>")
def get_customer(id: str) -> Customer:
    """Read a customer and their wallet."""
    return _shown([one(select(models.Customer).filter_by(id=id), "customer")])[0]
