"""A customer's price list: their own price on each corridor, and nothing of its cost."""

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


def of(customer: Customer, words: str = "") -> list[Price]:
    """`words` is a part of a country's name, a prefix, or a whole number."""
    prices = (
        Price(
            it.direction,
            it.prefix,
            corridors.place(it.prefix),
            it.tier_prices.get(customer.tier_id or "", it.price),
        )
        for it in corridors.every().values()
    )
    number = "+" + "".join(filter(str.isdigit, words)).lstrip("0")
    found = (
        it
        for it in prices
        if folded(words) in folded(it.place)
        or number.startswith(it.prefix)
        or (number != "+" and it.prefix.startswith(number))
    )
    return sorted(found, key=lambda it: (it.prefix == "+", folded(it.place), it.prefix))
