"""Makes a sample month of trade, through the same services and hooks as a real one. It commits."""

import itertools
import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import timedelta
from decimal import Decimal

from cli.samples import furnishing
from cli.samples.furnishing import address
from cli.samples.shops import Sample
from models import Product, db, query
from models.base import new_id
from services.checkout import ordering, top_ups
from services.connections import connection_store
from services.drills import sandbox
from services.ledger import customers, postings
from services.orders import legal, order_store
from services.support import messaging
from tenants import hosts
from tenants.scope import current_tenant

DAYS = 30
TIMEOUT_SECONDS = 30
TOP_UPS = {"buyer": Decimal(2000), "dealer": Decimal(5000)}
LEFT_IN_STOCK = (60, 45, 80, 35, 50, 3, 70, 40, 25, 0, 30)


def new_event() -> str:
    """Return a new event id for a sample action."""
    return f"system:{new_id('sample')}"


def make_history(sample: Sample, goods: Sequence[Product]) -> None:
    """Stock the products, and make a month of top-ups and orders, and two support requests."""
    rng = random.Random(sample.slug)
    sales = [(rng.choice(goods), rng.choice((1, 1, 1, 2, 3))) for _ in range(sample.orders)]
    sales[-1] = goods[0], 1  # Its buyer complains, so there must be stock to replace it from.
    sold = Counter(product.id for product, quantity in sales for _ in range(quantity))
    for product, left in zip(goods, itertools.cycle(LEFT_IN_STOCK)):
        furnishing.stock(product, sold[product.id] + left, cost_percent=rng.randint(74, 88))
    db.session.commit()

    for who, amount in TOP_UPS.items():
        top_up(address(who), amount)
    ages = sorted((DAYS * rng.random() ** 1.3 for _ in sales), reverse=True)
    order_id = email = ""
    for number, ((product, quantity), age) in enumerate(zip(sales, ages, strict=True)):
        who = {3: "buyer", 5: "dealer", 9: "dealer"}.get(number % 14, "")
        email = address(who or f"guest-{rng.randint(1, 60)}")
        with_coupon = number % 9 == 0 and who != "dealer"
        order_id = _order(product, quantity, email, as_guest=not who, with_coupon=with_coupon)
        _date_back(order_id, timedelta(days=age))
        if not who:
            _pay(order_id, "at_once" if number == len(sales) - 2 else "once")
    _ask_for_help(order_id, email)


def top_up(email: str, amount: Decimal) -> None:
    """Pay into a wallet with the sandbox, and wait until the money is there."""
    wallet, url = customers.find_or_create(email), hosts.home_url(current_tenant())
    _pay(top_ups.start(new_event(), wallet, amount, connection_store.get("sandbox"), url), "once")
    wait_until(lambda: postings.lock_balance(wallet) >= amount)


def wait_until(is_settled: Callable[[], bool]) -> None:
    """Commit and wait until the condition holds, or until the timeout has passed."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not is_settled() and time.monotonic() < deadline:
        db.session.commit()
        time.sleep(0.05)


def _order(
    product: Product, quantity: int, email: str, *, as_guest: bool, with_coupon: bool
) -> str:
    request = ordering.OrderRequest(
        [(product.sku, quantity)],
        email,
        "sandbox" if as_guest else "wallet",
        channel="shop",
        as_guest=as_guest,
        coupon=furnishing.COUPON if with_coupon else None,
        terms_id=legal.for_the_reader().get("terms"),
    )
    return ordering.place(new_event(), request).order_id


def _date_back(order_id: str, age: timedelta) -> None:
    """Backdate an order, so that the chart has a past. Its ledger rows keep their true time."""
    query.run("UPDATE orders SET created_at = now() - :age WHERE id = :id", id=order_id, age=age)
    db.session.commit()


def _pay(reference: str, switch: str) -> None:
    if bill := sandbox.find_bill(reference):
        sandbox.pay(bill, switch)


def _ask_for_help(order_id: str, email: str) -> None:
    wait_until(lambda: order_store.lock(order_id).status == "delivered")
    text = "A sample question: the game says that my code was already used. Can you help?"
    messaging.write(
        new_event(),
        email,
        text,
        customer_id=order_store.lock(order_id).wallet.id,
        order_id=order_id,
    )
    text = "A sample question: do you have prices for dealers?"
    messaging.write(new_event(), address("visitor"), text, customer_id=None, order_id=None)
    db.session.commit()
