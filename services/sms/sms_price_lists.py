"""Builds a customer's price list: their own price on each corridor, and never its cost."""

from dataclasses import dataclass
from decimal import Decimal

from models import Customer
from services.common.formats import folded
from services.sms import corridors


@dataclass(frozen=True)
class Price:
    direction: str
    prefix: str
    place: str
    per_segment: Decimal


def for_customer(customer: Customer, words: str = "") -> list[Price]:
    """Return the customer's prices that match `words`.

    `words` is a part of a country's name, a prefix, or a whole number.
    """
    prices = (
        Price(
            corridor.direction,
            corridor.prefix,
            corridors.place(corridor.prefix),
            corridor.tier_prices.get(customer.tier_id or "", corridor.price),
        )
        for corridor in corridors.every().values()
    )
    number = "+" + "".join(filter(str.isdigit, words)).lstrip("0")
    found = (
        price
        for price in prices
        if folded(words) in folded(price.place)
        or number.startswith(price.prefix)
        or (number != "+" and price.prefix.startswith(number))
    )
    return sorted(found, key=lambda price: (price.prefix == "+", folded(price.place), price.prefix))
