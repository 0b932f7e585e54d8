"""Measures the memory of everything under `paidonce up`, while it works."""

import statistics
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from bench import stripe
from bench.figures import Figure, Target
from bench.installation import Installation
from bench.market import Market
from bench.plan import Plan

EVENTS = 100_000
EVENTS_PER_SALE = 3
WAVES = 20
SAMPLE_SECONDS = 1


def pss_mb(installation: Installation) -> float:
    """Return the memory of all processes, counting a shared page once. It works only on Linux."""
    total = 0
    for process in installation.processes():
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 10**6


def growth_percent(peaks: Sequence[float]) -> float:
    """Return the growth from the second quarter to the last. In the first, caches still fill."""
    quarter = len(peaks) // 4
    early, late = peaks[quarter : 2 * quarter], peaks[-quarter:]
    return 100 * (statistics.median(late) / statistics.median(early) - 1)


def _peak_of_a_wave(market: Market, sales: int) -> float:
    purchases = market.seed_data.orders(market.seller, sales)
    bodies = [body for purchase in purchases for body in stripe.all_events(purchase)]
    requests, over = market.seller.notifications(bodies, sales), threading.Event()

    def peak() -> float:
        samples = []
        while not over.wait(SAMPLE_SECONDS):
            samples.append(pss_mb(market.installation))
        return max([*samples, pss_mb(market.installation)])

    with ThreadPoolExecutor(1) as sampler:
        sampled = sampler.submit(peak)
        try:
            market.seller.send(requests)
            market.seller.wait_until_idle()
        finally:
            over.set()
        return sampled.result()


def memory(market: Market, plan: Plan) -> Iterator[Figure]:
    sales = plan.scaled(EVENTS // (WAVES * EVENTS_PER_SALE) + 1)
    peaks = [_peak_of_a_wave(market, sales) for _ in range(WAVES)]
    market.seller.check_books()
    title = f"Memory (PSS) over {market.seller.events:,} events"
    yield Figure(title, "mb", peaks, Target("≤", 650))
    yield Figure(f"{title}: growth", "percent", [growth_percent(peaks)], Target("≤", 5))
