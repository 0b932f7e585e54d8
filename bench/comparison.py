"""Compares PaidOnce with dj-stripe and the floors. They take turns within each run."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

from bench import floors, load, stripe
from bench.figures import OURS, Figure, Target, Unit, ratios
from bench.installation import Installation, installed
from bench.market import WARM_UP, Market
from bench.peer import PEER, Peer, peers
from bench.plan import Plan
from bench.sellers import new_seller

NOTIFICATIONS = 5000
PEER_EVENTS = 700
BURST = 200
COPIES = 10

_EFFECTS = """
    SELECT max(count) FROM (
        SELECT count(*) FROM ledger WHERE (tenant_id, order_id) = (%s, %s) GROUP BY kind
        UNION ALL SELECT count(*) FROM deliveries WHERE (tenant_id, order_id) = (%s, %s)
    ) effects
"""

Series = dict[str, list[float]]


class Comparison(Market):
    def __init__(self, installation: Installation, plan: Plan, stack: ExitStack) -> None:
        super().__init__(installation)
        self._plan, self._stack = plan, stack
        self.warm_up(plan.scaled(WARM_UP, 40))

    @cached_property
    def peers(self) -> list[Peer]:
        started = self._stack.enter_context(peers(self.installation))
        for peer in started:
            peer.answer(self._plan.scaled(WARM_UP, 40))
        return started

    def peers_answer(self, rates: Series) -> None:
        """Measure each peer's rate. Our workers must be stopped, so they take none of its time."""
        for peer in self.peers:
            peer.database.execute("VACUUM (ANALYZE)")
            self.installation.vacuum_and_checkpoint()
            rates[peer.name].append(peer.answer(self._plan.scaled(PEER_EVENTS, 40)).per_second)


@contextmanager
def set_up(plan: Plan) -> Iterator[Comparison]:
    with installed() as installation, ExitStack() as stack:
        yield Comparison(installation, plan, stack)


def compared(
    title: str, unit: Unit, series: Series, target: Target | None = None, peer_does: str = ""
) -> dict[str, Figure]:
    """Return the figures by name, ours first. The peer's better set-up is under PEER."""
    theirs = [name for name in series if name.startswith(PEER)]
    theirs.sort(key=lambda name: statistics.median(series[name]), reverse=unit == "per_s")
    figures = {}
    for name in dict.fromkeys([OURS, *theirs, *series]):
        note, key = peer_does * (name in theirs), PEER if name == theirs[0] else name
        bar = None if name in theirs[1:] else (title, key + note)
        own_target = target if name == OURS else None
        figures[key] = Figure(f"{title}: {name}{note}", unit, series[name], own_target, bar)
    return figures


def intake(market: Comparison, plan: Plan) -> Iterator[Figure]:
    rates: Series = defaultdict(list)
    count, floor = plan.scaled(NOTIFICATIONS, 40), new_seller(market.installation, "floor")
    request = stripe.signed("/", stripe.session_completed(stripe.Purchase("", "", "")))
    with floors.empty_route() as port:
        load.stream(port, [request] * count)
        for _ in range(plan.runs):
            with market.installation.workers_stopped():
                market.peers_answer(rates)
                rates["pgbench"].append(floors.pgbench(floor, 2 * count))
                empty = load.stream(port, [request] * 2 * count).all("200")
                rates["empty Flask route"].append(empty.per_second)
                rates[OURS].append(market.intake(count))
            market.seller.check_books()
    title = "Stored and answered"
    figures = compared(title, "per_s", rates)
    yield from figures.values()
    against_peer = ratios(figures[OURS], figures[PEER])
    yield Figure(f"{title}, against dj-stripe", "times", against_peer, Target("≥", 9, "median"))
    share = ratios(figures[OURS], figures["pgbench"], 100)
    yield Figure(f"{title}, against pgbench", "percent", share, Target("≥", 25, "median"))


def burst(market: Comparison, plan: Plan) -> Iterator[Figure]:
    slowest: Series = defaultdict(list)
    for _ in range(plan.rounds):
        with market.installation.workers_stopped():
            for peer in market.peers:
                slowest[peer.name].append(peer.answer(BURST, BURST).seconds * 1000)
        answers = load.burst(market.installation.port, market.payments(BURST)).all("accepted")
        slowest[OURS].append(answers.seconds * 1000)
        market.seller.check_books()
    title = f"Slowest of {BURST} new connections"
    figures = compared(title, "ms", slowest, Target("≤", 1000))
    yield from figures.values()
    share = ratios(figures[OURS], figures[PEER], 100)
    yield Figure(f"{title}, against dj-stripe", "percent", share, Target("≤", 25, "median"))


def copies(market: Comparison, plan: Plan) -> Iterator[Figure]:
    effects: Series = defaultdict(list)
    for purchase in market.seed_data.orders(market.seller, 5 * plan.rounds):
        with market.installation.workers_stopped():
            for peer in market.peers:
                effects[peer.name].append(peer.effects_of(COPIES))
        load.burst(market.installation.port, market.seller.payments([purchase], COPIES))
        market.seller.wait_until_idle()
        effects[OURS].append(
            market.installation.value(_EFFECTS, *[market.seller.id, purchase.order_id] * 2)
        )
    market.seller.check_books()
    title = f"Effects of {COPIES} copies"
    for name, counts in sorted(effects.items()):
        repeated = f"{name} (repeated in {sum(count > 1 for count in counts)})"
        target = Target("=", 1) if name == OURS else None
        yield Figure(f"{title}: {repeated}", "effects", counts, target)
