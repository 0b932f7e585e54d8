"""PaidOnce beside its peer and the floors. They take turns within each run."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

from bench import floors, load, stripe
from bench.figures import Figure, Target, Unit, ratios
from bench.installation import Installation, installed
from bench.market import WARM_UP, Market
from bench.peer import Peer, peers
from bench.plan import Plan
from bench.sellers import new_seller

OURS = "PaidOnce"
NOTIFICATIONS = 5000
SALES = 2500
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


class Contest(Market):
    def __init__(self, installation: Installation, plan: Plan, stack: ExitStack) -> None:
        super().__init__(installation)
        self._plan, self._stack = plan, stack
        self.warm_up(plan.of(WARM_UP, 40))

    @cached_property
    def peers(self) -> list[Peer]:
        started = self._stack.enter_context(peers(self.installation))
        for peer in started:
            peer.answer(self._plan.of(WARM_UP, 40))
        return started

    def peers_answer(self, rates: Series) -> None:
        """The workers must be stopped, so that nothing of ours takes the peer's time."""
        for peer in self.peers:
            peer.database.execute("VACUUM (ANALYZE)")
            self.installation.tidy()
            rates[peer.name].append(peer.answer(self._plan.of(PEER_EVENTS, 40)).per_second)


@contextmanager
def contest(plan: Plan) -> Iterator[Contest]:
    with installed() as installation, ExitStack() as stack:
        yield Contest(installation, plan, stack)


def _figures(title: str, unit: Unit, series: Series, ours: Target | None = None) -> list[Figure]:
    """Ours first."""
    return [
        Figure(
            f"{title}: {name}", unit, series[name], ours if name == OURS else None, (title, name)
        )
        for name in sorted(series, key=lambda name: name != OURS)
    ]


def _best_peer(figures: list[Figure]) -> Figure:
    theirs = sorted((it for it in figures if "dj-stripe" in it.measure), key=lambda it: it.median)
    return theirs[-1 if theirs[0].unit == "per_s" else 0]


def intake(it: Contest, plan: Plan) -> Iterator[Figure]:
    rates: Series = defaultdict(list)
    count, floor = plan.of(NOTIFICATIONS, 40), new_seller(it.installation, "floor")
    request = stripe.signed("/", stripe.session_completed(stripe.Purchase("", "", "")))
    with floors.empty_route() as port:
        load.stream(port, [request] * count)
        for _ in range(plan.runs):
            with it.installation.workers_stopped():
                it.peers_answer(rates)
                rates["pgbench"].append(floors.pgbench(floor, 2 * count))
                empty = load.stream(port, [request] * 2 * count).all("200")
                rates["empty Flask route"].append(empty.per_second)
                rates[OURS].append(it.intake(count))
            it.seller.check_books()
    title = "Stored and answered"
    yield from (figures := _figures(title, "per_s", rates))
    ours, pgbench = figures[0], next(it for it in figures if "pgbench" in it.measure)
    against_peer = ratios(ours, _best_peer(figures))
    yield Figure(f"{title}, against dj-stripe", "times", against_peer, Target("≥", 7, "median"))
    share = ratios(ours, pgbench, 100)
    yield Figure(f"{title}, against pgbench", "percent", share, Target("≥", 25, "median"))


def burst(it: Contest, plan: Plan) -> Iterator[Figure]:
    slowest: Series = defaultdict(list)
    for _ in range(plan.rounds):
        with it.installation.workers_stopped():
            for peer in it.peers:
                slowest[peer.name].append(peer.answer(BURST, BURST).seconds * 1000)
        answers = load.burst(it.installation.port, it.payments(BURST)).all("accepted")
        slowest[OURS].append(answers.seconds * 1000)
        it.seller.check_books()
    title = f"Slowest of {BURST} new connections"
    yield from (figures := _figures(title, "ms", slowest, Target("≤", 1000)))
    share = ratios(figures[0], _best_peer(figures), 100)
    yield Figure(f"{title}, against dj-stripe", "percent", share, Target("≤", 25, "median"))


def sales(it: Contest, plan: Plan) -> Iterator[Figure]:
    answered: Series = defaultdict(list)
    ours = []
    for _ in range(plan.runs):
        with it.installation.workers_stopped():
            it.peers_answer(answered)
        ours.append(it.sales(plan.of(SALES, 40)))
    rates = {f"{name}, answers only": rate for name, rate in answered.items()}
    title = "Whole sales"
    yield from (figures := _figures(title, "per_s", rates | {OURS: [sold for sold, _ in ours]}))
    yield Figure(f"{title}: {OURS}, up to the last mail", "per_s", [mailed for _, mailed in ours])
    against_peer = ratios(figures[0], _best_peer(figures))
    yield Figure(f"{title}, against dj-stripe", "times", against_peer, Target("≥", 1.5, "median"))


def copies(it: Contest, plan: Plan) -> Iterator[Figure]:
    effects: Series = defaultdict(list)
    for purchase in it.mould.orders(it.seller, 5 * plan.rounds):
        with it.installation.workers_stopped():
            for peer in it.peers:
                effects[peer.name].append(peer.effects_of(COPIES))
        load.burst(it.installation.port, it.seller.payments([purchase], COPIES))
        it.seller.wait_until_idle()
        effects[OURS].append(
            it.installation.value(_EFFECTS, *[it.seller.id, purchase.order_id] * 2)
        )
    it.seller.check_books()
    title = f"Effects of {COPIES} simultaneous copies"
    for name, counts in sorted(effects.items()):
        repeated = f"{name} (more than 1 in {sum(count > 1 for count in counts)} rounds)"
        target = Target("=", 1) if name == OURS else None
        yield Figure(f"{title}: {repeated}", "effects", counts, target)
