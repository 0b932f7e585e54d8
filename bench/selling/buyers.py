"""Measures the buyer's whole way through the pages, beside dj-stripe's answers."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress

import psutil

from bench.comparison import Comparison, Series, compared
from bench.figures import OURS, Figure, Target, ratios
from bench.installation import Installation
from bench.peer import PEER
from bench.plan import Plan
from bench.sellers import new_seller
from bench.selling import guests, stripe_checkout

BUYERS = 2000
AT_ONCE = 200
WARM_UP = 200
STRIPE_SECONDS = 0.3


def cpu_seconds(installation: Installation) -> Counter[str]:
    """Return the CPU time that has been used so far, by the kind of process."""
    workers, used = installation.workers(), Counter[str]()
    for process in [*installation.processes(), psutil.Process()]:
        with suppress(psutil.NoSuchProcess):
            kind = "web"
            if process.pid == os.getpid():
                kind = "the guests and Stripe"
            elif process in workers:
                kind = "workers"
            elif process.name().startswith(("postgres", "redis", "valkey")):
                kind = "PostgreSQL and Redis"
            times = process.cpu_times()
            used[kind] += sum(times[:2] if process.pid == os.getpid() else times[:4])  # type: ignore[assignment]
    return used


def buyers(market: Comparison, plan: Plan) -> Iterator[Figure]:
    installation, count, warm_up = market.installation, plan.scaled(BUYERS), plan.scaled(WARM_UP)
    rates: Series = defaultdict(list)
    costs: Series = defaultdict(list)
    served: list[guests.Guest] = []
    with stripe_checkout.stand_in(STRIPE_SECONDS) as checkout:
        stock = warm_up + plan.runs * count + 20
        seller = new_seller(installation, "flash", stock, checkout.url)
        guests.serve(seller, checkout, warm_up, AT_ONCE)
        seller.check_books()
        for _ in range(plan.runs):
            with installation.workers_stopped():
                market.peers_answer(rates)
            before, began = cpu_seconds(installation), time.perf_counter()
            served += guests.serve(seller, checkout, count, AT_ONCE)
            seller.wait_until_idle()
            rates[OURS].append(count / (time.perf_counter() - began))
            for kind, seconds in sorted((cpu_seconds(installation) - before).items()):
                costs[kind].append(1000 * seconds / count)
            seller.check_books()
    title = "Whole buyers"
    figures = compared(title, "per_s", rates, peer_does=" (only answers)")
    yield from figures.values()
    against_peer = ratios(figures[OURS], figures[PEER])
    yield Figure(f"{title}, against dj-stripe", "times", against_peer, Target("≥", 0.35, "median"))
    whole_ways = [1000 * (guest.served_at - guest.arrived_at) for guest in served]
    yield Figure(f"{title}: arrival to code", "ms", whole_ways)
    for kind, values in costs.items():
        yield Figure(f"{title}: CPU for each, {kind}", "ms", values)
