"""Makes the same runs on two installations, of which one holds ten times as much."""

import itertools
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import urlsplit

from bench.browser import Browser, signed_in
from bench.figures import Figure, Target, ratios, timed
from bench.installation import Installation, installed
from bench.market import WARM_UP, Market
from bench.plan import Plan
from bench.sellers import SKU, new_seller
from services.orders import order_links

EVENTS = 100_000
TENANTS = 100
EVENTS_PER_SALE = 2
"""The order and its payment."""
OTHERS_PER_TURN = 4
"""Other tenants' sales for each of the measured tenant's, which so has a fifth of all."""
NOTIFICATIONS = 3000
SALES = 1500
PAGE_WARM_UPS = 10


class MarketWithHistory(Market):
    """A market with a year of past sales, spread over many tenants."""

    def __init__(self, installation: Installation, events: int, tenants: int) -> None:
        super().__init__(installation)
        self.name = f"{events:,} events, {tenants:,} tenants"
        began = time.monotonic()
        with installation.workers_stopped():
            self.others = [
                new_seller(installation, f"shop-{number}") for number in range(tenants - 2)
            ]
            others = itertools.cycle(self.others)
            turns = [
                seller
                for _ in self.others
                for seller in (self.seller, *itertools.islice(others, OTHERS_PER_TURN))
            ]
            self.seed_data.history(turns, events // EVENTS_PER_SALE, timedelta(days=365))
        installation.wait_for_totals()
        print(f"Filled {self.name} in {time.monotonic() - began:.0f} s", file=sys.stderr)

    def page_seconds(self, samples: int) -> dict[str, list[float]]:
        installation = self.installation
        oldest = "SELECT id FROM orders WHERE tenant_id = %s ORDER BY seq LIMIT 1"
        order_id, buyer = installation.value(oldest, self.seller.id), Browser(installation.port)
        with installation.acting_for(self.seller.slug):
            buyer.open(urlsplit(order_links.url(order_id)).path)
        staff = signed_in(installation.port, installation.database, "finance", "staff@example.com")
        pages = {
            "storefront": (buyer, "/", "Sample card"),
            "product page": (buyer, f"/products/{SKU}", "Sample card"),
            "buyer's order page": (buyer, f"/orders/{order_id}", "SAMPLE-"),
            "console's orders": (staff, "/console/orders", "/console/orders/ord_"),
            "console's order page": (staff, f"/console/orders/{order_id}", "Sample card"),
            "ledger page": (staff, "/console/ledger", "stripe:evt_"),
        }
        return {
            name: [browser.seconds(path, {}, showing) for _ in range(PAGE_WARM_UPS + samples)][
                PAGE_WARM_UPS:
            ]
            for name, (browser, path, showing) in pages.items()
        }


@contextmanager
def pair(plan: Plan) -> Iterator[tuple[MarketWithHistory, MarketWithHistory]]:
    events, tenants = plan.scaled(EVENTS, 20), plan.scaled(TENANTS, 3)
    with installed() as first, installed() as second:
        small = MarketWithHistory(first, events, tenants)
        with first.workers_stopped():
            large = MarketWithHistory(second, 10 * events, 10 * tenants)
        yield small, large


def scale(both: tuple[MarketWithHistory, MarketWithHistory], plan: Plan) -> Iterator[Figure]:
    small, large = both
    rates: dict[str, dict[str, list[float]]] = {
        title: {market.name: [] for market in both}
        for title in ("Stored and answered", "Whole sales")
    }
    intakes, sales = rates.values()
    for run in range(plan.runs):
        for market, other in (both, both[::-1]):
            with other.installation.workers_stopped():
                if not run:
                    market.warm_up(plan.scaled(WARM_UP, 40))
                with market.installation.workers_stopped():
                    intakes[market.name].append(market.intake(plan.scaled(NOTIFICATIONS, 40)))
                market.seller.wait_until_idle()
                sales[market.name].append(market.sales(plan.scaled(SALES, 40))[0])
    for seller in (small.others[-1], large.others[0], large.others[-1]):
        seller.check_books()

    for title, series in rates.items():
        before, after = (
            Figure(f"{title}: {market.name}", "per_s", series[market.name]) for market in both
        )
        yield from (before, after)
        kept = ratios(after, before, 100)
        yield Figure(f"{title}, larger against smaller", "percent", kept, Target("≥", 80, "median"))
    with small.installation.workers_stopped():
        for page, seconds in large.page_seconds(5 * plan.rounds).items():
            yield timed(f"{large.name}: {page}", seconds, 100)
