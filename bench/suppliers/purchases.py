"""Times sales of goods that are bought when their order is paid, and the sync of a catalogue."""

import itertools
import time
from collections.abc import Iterator

from bench import load
from bench.figures import Figure, Target, timed
from bench.plan import Plan
from bench.shop import Shop
from bench.suppliers import wholesaler
from bench.suppliers.wholesaler import Wholesaler
from bench.waiting import Failure, wait_until

PRICE = "25.00"
ORDERS = 100
SLOW_SECONDS = 2
CATALOGUE_ROWS = 50_000
GAP_SECONDS = 0.1

_DELIVERED = "SELECT count(*) FROM deliveries WHERE order_id = ANY (%s)"
_buyers = (f"buyer-{serial}@example.com" for serial in itertools.count())


class _Source:
    """A supplier that is connected to the shop, and a product of the same name that it supplies."""

    def __init__(self, shop: Shop, name: str, supplier: Wholesaler) -> None:
        self._shop, self._name, self._supplier = shop, name, supplier
        self._orders: list[str] = []
        _connect(shop, name, supplier)
        shop.call("POST", "/products", sku=name, name="Sample card", price=PRICE)
        sources = [{"connection": name, "sku": "item-0"}]
        shop.call("PUT", f"/products/{name}/sources", sources=sources)
        wait_until("the sync", lambda: _is_synced(shop, name), 60)

    def place(self, count: int) -> list[str]:
        order = {"sku": self._name, "pay_with": "pay"}
        placed = [
            self._shop.call("POST", "/orders", **order, email=next(_buyers))["id"]
            for _ in range(count)
        ]
        self._orders += placed
        return placed

    def pay(self, orders: list[str]) -> float:
        """Send the orders' payments, and return the time just before the first left."""
        payments = [self._shop.payment(PRICE, order=order_id) for order_id in orders]
        return load.stream(self._shop.port, payments).all("accepted").began

    def seconds_to_codes(self, orders: list[str]) -> float:
        """Return the time from before the first payment until another connection sees all codes."""
        began = self.pay(orders)
        self._wait_for(orders)
        return time.perf_counter() - began

    def one_by_one(self, measure: str, orders: list[str]) -> Figure:
        taken = []
        for order_id in orders:
            time.sleep(GAP_SECONDS)
            taken.append(1000 * self.seconds_to_codes([order_id]))
        return Figure(measure, "ms", taken, Target("≤", 500, "p99"))

    def check_books(self) -> None:
        """Raise Failure unless each order has one code and one charge, and the audit is clean."""
        self._wait_for(self._orders)
        charges, orders = self._supplier.charges, len(self._orders)
        if (len(charges), charges.total()) != (orders, orders):
            raise Failure(f"{self._name} has charged {charges.total()} times for {orders} orders.")
        self._shop.installation.command("audit")

    def _wait_for(self, orders: list[str]) -> None:
        wait_until(
            f"the codes from {self._name}",
            lambda: self._shop.installation.value(_DELIVERED, orders) == len(orders),
            seconds=120,
            gap=0.002 if len(orders) == 1 else 0.05,
        )


def _connect(shop: Shop, name: str, supplier: Wholesaler) -> None:
    settings = {"secret": supplier.secret, "supply_url": supplier.url}
    shop.call("POST", "/connections", name=name, provider="standard", settings=settings)


def _is_synced(shop: Shop, name: str) -> bool:
    return not shop.call("GET", f"/suppliers/{name}")["syncing"]


def _quick_and_hanging(shop: Shop, plan: Plan) -> Iterator[Figure]:
    with wholesaler.serving() as at_once, wholesaler.serving(seconds=None) as silent:
        quick, hanging = _Source(shop, "quick", at_once), _Source(shop, "hanging", silent)
        alone, beside = quick.place(10 * plan.rounds), quick.place(10 * plan.rounds)
        stuck = hanging.place(plan.scaled(ORDERS))
        shop.installation.vacuum_and_checkpoint()
        figures = [quick.one_by_one("Payment to code, from a supplier that answers at once", alone)]
        hanging.pay(stuck)
        shop.wait_until_idle()
        measure = f"The same, while {len(stuck)} orders hang at another supplier"
        figures.append(quick.one_by_one(measure, beside))
        silent.released.set()
        quick.check_books()
        hanging.check_books()
    yield from figures


def _slow(shop: Shop, plan: Plan) -> Figure:
    count = plan.scaled(ORDERS)
    with wholesaler.serving(SLOW_SECONDS) as supplier:
        slow = _Source(shop, "slow", supplier)
        taken = [slow.seconds_to_codes(slow.place(count)) for _ in range(plan.runs)]
        slow.check_books()
    return timed(f"{count} orders at a supplier that takes {SLOW_SECONDS} s", taken, 15_000)


def _catalogue(shop: Shop, plan: Plan) -> Iterator[Figure]:
    rows, workers, sizes = plan.scaled(CATALOGUE_ROWS), shop.installation.workers(), list[float]()
    stored = "SELECT items FROM supplier_accounts WHERE connection = 'large'"

    def is_stored() -> bool:
        sizes.append(max(worker.memory_info().rss for worker in workers) / 10**6)
        return bool(shop.installation.value(f"SELECT ({stored})") == rows)

    with wholesaler.serving(rows=rows) as supplier:
        began = time.perf_counter()
        _connect(shop, "large", supplier)
        wait_until("the catalogue", is_stored, 600)
        seconds = time.perf_counter() - began
    if (found := shop.installation.value("SELECT count(*) FROM supplier_items")) < rows:
        raise Failure(f"Only {found} of the catalogue's {rows} rows are stored.")
    measure = f"Sync of a catalogue of {rows:,} rows"
    yield timed(measure, [seconds], 60_000)
    yield Figure(f"{measure}: the largest worker (RSS)", "mb", sizes, Target("≤", 300))


def suppliers(shop: Shop, plan: Plan) -> Iterator[Figure]:
    yield from _quick_and_hanging(shop, plan)
    yield _slow(shop, plan)
    yield from _catalogue(shop, plan)
