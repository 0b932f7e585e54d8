"""Times a buyer's wait for a code: on an idle system, and beside another tenant's backlog."""

import time
from collections.abc import Iterator

from bench.figures import Figure, Target
from bench.market import Market
from bench.plan import Plan
from bench.sellers import Seller, new_seller
from bench.stripe import Purchase
from bench.waiting import wait_until

BACKLOG = 20_000
IDLE_GAP_SECONDS = 0.2
BUSY_GAP_SECONDS = 0.03

_IS_DELIVERED = "SELECT EXISTS (SELECT FROM deliveries WHERE (tenant_id, order_id) = (%s, %s))"


def _ms_to_code(seller: Seller, purchase: Purchase, gap: float) -> float:
    """Return the time from before the webhook is sent until another connection sees the code."""
    time.sleep(gap)
    began = seller.send(seller.payments([purchase])).began
    wait_until(
        f"the code of {purchase.order_id}",
        lambda: seller.installation.value(_IS_DELIVERED, seller.id, purchase.order_id),
        seconds=600,
        gap=0.002,
    )
    return (time.perf_counter() - began) * 1000


def idle(market: Market, plan: Plan) -> Iterator[Figure]:
    purchases = market.seed_data.orders(market.seller, 10 * plan.rounds)
    market.installation.vacuum_and_checkpoint()
    taken = [_ms_to_code(market.seller, purchase, IDLE_GAP_SECONDS) for purchase in purchases]
    market.seller.check_books()
    yield Figure("Notification to delivered code, idle", "ms", taken, Target("≤", 100, "p99"))


def backlog(market: Market, plan: Plan) -> Iterator[Figure]:
    count, quiet = plan.scaled(BACKLOG, 200), new_seller(market.installation, "quiet")
    purchases, taken = market.seed_data.orders(quiet, 10 * plan.rounds), list[float]()
    with market.installation.workers_stopped():
        market.intake(count)
    # Past half of it, the backlog is no longer the one that the figure names.
    while purchases and (not taken or market.seller.backlog() > count / 2):
        taken.append(_ms_to_code(quiet, purchases.pop(), BUSY_GAP_SECONDS))
    market.seller.check_books()
    quiet.check_books()
    measure = f"Notification to delivered code, beside a backlog of {count:,}"
    yield Figure(measure, "ms", taken, Target("≤", 1000, "p99"))
