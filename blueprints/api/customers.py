"""Defines the API operations that add, read, export and anonymise customers."""

from collections.abc import Sequence

from flask import Response
from pydantic import Field

import models
from blueprints.api.operations import operation
from blueprints.api.shapes import Dealer, Input, Money, Output, Page, Paging, Time, found, page
from blueprints.files import streamed
from providers.fields import Email
from services.common.refusals import NotFound
from services.ledger import customer_lookup, customers, postings
from services.privacy import anonymising, personal_export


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
    anonymised_at: Time | None
    created_at: Time


def _customer_or_404(id: str) -> models.Customer:
    return found(customer_lookup.find(id), "customer")


def _to_output(rows: Sequence[models.Customer]) -> list[Customer]:
    held = postings.held_by_wallet([row.id for row in rows])
    return [Customer.model_validate(vars(row) | {"held": held[row.id]}) for row in rows]


@operation("POST", "/customers", status=201)
def create_customer(body: NewCustomer) -> Customer:
    """Add a customer with an empty wallet, or get the one who has this address."""
    return get_customer(customers.find_or_create(body.email).id)


@operation("GET", "/customers")
def list_customers(query: CustomerFilter) -> Page[Customer]:
    """List customers."""
    guest = bool(query.guest) if query.email else query.guest
    return page(customer_lookup.listing(email=query.email, guest=guest), query, _to_output)


@operation("GET", "/customers/<id>")
def get_customer(id: str) -> Customer:
    """Read a customer and their wallet."""
    return _to_output([_customer_or_404(id)])[0]


@operation("GET", "/customers/<id>/export.json")
def export_customer(id: str) -> Response:
    """Export all that the shop holds under the customer's address, guest orders included."""
    return streamed(personal_export.for_the_shop(None, _customer_or_404(id)), f"{id}.json")


@operation("POST", "/customers/<id>/anonymise", refusals=(409,))
def anonymise_customer(id: str) -> Customer:
    """Erase who the customer was, for good, and keep the books. A repeat changes nothing."""
    anonymising.anonymise(None, _customer_or_404(id))
    return get_customer(id)


@operation("GET", "/me", refusals=(404,))
def get_own_wallet(dealer: Dealer) -> Customer:
    """Read the wallet of the dealer whose key this is."""
    if dealer is None:
        raise NotFound("This is the shop's own key, which has no wallet.")
    return _to_output([dealer])[0]
