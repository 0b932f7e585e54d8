"""Holds an installation with a seller, and the timed runs that several parts have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

from bench.installation import Installation, installed
from bench.seed_data import SeedData
from bench.sellers import Seller, new_seller

WARM_UP = 300


class Market:
    def __init__(self, installation: Installation) -> None:
        self.installation = installation
        self.seed_data = SeedData(installation)
        self.seller = new_seller(installation, "bench")

    def payments(self, count: int, seller: Seller | None = None) -> list[bytes]:
        """Create unpaid orders, and return the signed webhooks that pay for them."""
        seller = seller or self.seller
        purchases = self.seed_data.orders(seller, count)
        self.installation.vacuum_and_checkpoint()
        return seller.payments(purchases)

    def warm_up(self, sales: int) -> None:
        self.seller.send(self.payments(sales))
        self.seller.check_books()

    def intake(self, count: int) -> float:
        """Return webhooks stored per second. Stop the workers first, and check the books later."""
        return self.seller.send(self.payments(count)).per_second

    def sales(self, count: int) -> tuple[float, float]:
        """Return sales per second: up to the last CRM entry, and up to the last mail."""
        rates = self.seller.sell(self.payments(count))
        self.seller.check_books()
        return rates


@contextmanager
def market() -> Iterator[Market]:
    with installed() as installation:
        yield Market(installation)
