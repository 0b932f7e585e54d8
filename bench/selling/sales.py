"""Measures whole sales from the notification on, of four kinds, beside dj-stripe's answers."""

import json
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal

from pydantic import SecretStr

from bench import load, stripe
from bench.comparison import Comparison, Series, compared
from bench.figures import OURS, Figure, Target, ratios
from bench.market import WARM_UP, Market
from bench.peer import PEER
from bench.plan import Plan
from bench.sellers import SKU, Seller, new_seller
from models import db
from providers import standard_webhooks
from services.catalogue import coupons, products
from services.catalogue.promotions import Coverage
from services.connections import connection_store
from services.payments import fraud_limits
from services.stock import batches

SALES = 2500
PRICE = Decimal(stripe.CENTS) / 100

Payments = Callable[[int], list[bytes]]
"""A function that prepares so many sales, and returns the webhooks that pay for them."""

_FROM_MANY_ADDRESSES = """
    UPDATE orders SET ip = inet '10.0.0.0' + seq WHERE tenant_id = %s AND status = 'pending'
"""
_WITH_THE_COUPON = """
    WITH discounted AS (
        UPDATE orders SET coupon_id = %(coupon)s, discount = %(off)s
        WHERE tenant_id = %(tenant)s AND status = 'pending' RETURNING tenant_id, id
    )
    UPDATE order_lines l SET price = price + %(off)s, discount = %(off)s FROM discounted o
    WHERE (l.tenant_id, l.order_id) = (o.tenant_id, o.id)
"""


def placed_orders(market: Market, seller: Seller) -> Payments:
    return lambda count: seller.payments(market.seed_data.orders(seller, count))


def direct_purchases(market: Market, seller: Seller) -> Payments:
    """Sell by a `standard` connection, whose payments name a SKU and a new buyer's address."""
    secret, seller.connection = standard_webhooks.new_secret(), "pay"
    with market.installation.acting_for(seller.slug):
        connection_store.create(seller.connection, "standard", {"secret": secret})
        db.session.commit()

    def payment() -> bytes:
        key = secrets.token_hex(12)
        data = {"transaction_id": f"tx-{key}", "amount": str(PRICE), "currency": "EUR"}
        data |= {"sku": SKU, "email": f"buyer-{key}@example.com"}
        body = json.dumps({"type": "payment.succeeded", "data": data}).encode()
        headers = standard_webhooks.signed_headers(SecretStr(secret), key, int(time.time()), body)
        return load.post(seller.hook, headers, body)

    def payments(count: int) -> list[bytes]:
        with market.installation.acting_for(seller.slug):
            codes = [batches.NewCode(f"SAMPLE-{secrets.token_hex(8)}") for _ in range(count)]
            batches.add(products.get(SKU), codes, "sample.csv")
            db.session.commit()
        seller.expect(sales=count, events=count, requests=count)
        return [payment() for _ in range(count)]

    return payments


def orders_with_fraud_limits(market: Market, seller: Seller) -> Payments:
    """Set all four limits, which no buyer reaches. Each buyer has an IP address of their own."""
    with market.installation.acting_for(seller.slug):
        fraud_limits.change(None, dict.fromkeys(vars(fraud_limits.current()), 4 * PRICE))
        db.session.commit()

    def payments(count: int) -> list[bytes]:
        webhooks = placed_orders(market, seller)(count)
        market.installation.database.execute(_FROM_MANY_ADDRESSES, [seller.id])
        return webhooks

    return payments


def orders_with_a_coupon(market: Market, seller: Seller) -> Payments:
    """Let all orders use one coupon, which takes a fifth off a price that is so much higher."""
    terms = coupons.Terms(Coverage(), percent_off=Decimal(20), max_uses=10**6, once_per_email=True)
    with market.installation.acting_for(seller.slug):
        coupon_id = coupons.create(None, "SAMPLE", terms).id
        db.session.commit()

    def payments(count: int) -> list[bytes]:
        webhooks = placed_orders(market, seller)(count)
        used = {"coupon": coupon_id, "off": PRICE / 4, "tenant": seller.id}
        market.installation.database.execute(_WITH_THE_COUPON, used)
        return webhooks

    return payments


KINDS = {
    "placed orders": placed_orders,
    "direct purchases": direct_purchases,
    "with fraud limits": orders_with_fraud_limits,
    "with a coupon": orders_with_a_coupon,
}


def sales(market: Comparison, plan: Plan) -> Iterator[Figure]:
    installation, count = market.installation, plan.scaled(SALES, 40)
    sellers = {kind: new_seller(installation, kind.replace(" ", "-")) for kind in KINDS}
    payments = {kind: prepare(market, sellers[kind]) for kind, prepare in KINDS.items()}
    for kind, seller in sellers.items():
        seller.sell(payments[kind](plan.scaled(WARM_UP, 40)))
    peer_rates: Series = defaultdict(list)
    sold: Series = defaultdict(list)
    mailed: Series = defaultdict(list)
    for _ in range(plan.runs):
        with installation.workers_stopped():
            market.peers_answer(peer_rates)
        webhooks = {kind: payments[kind](count) for kind in KINDS}
        for kind, seller in sellers.items():
            installation.vacuum_and_checkpoint()
            to_the_crm, to_the_mail = seller.sell(webhooks[kind])
            sold[kind].append(to_the_crm)
            mailed[kind].append(to_the_mail)
    for seller in sellers.values():
        seller.check_books()

    title, first = "Whole sales", next(iter(KINDS))
    figures = compared(
        title, "per_s", {OURS: sold[first]} | peer_rates, peer_does=" (only answers)"
    )
    yield from figures.values()
    yield Figure(f"{title}: {OURS}, up to the last mail", "per_s", mailed[first])
    for kind, rates in sold.items():
        ours = Figure(f"{title}: {OURS}, {kind}", "per_s", rates)
        if kind != first:
            yield ours
        against_peer, target = ratios(ours, figures[PEER]), Target("≥", 3, "median")
        yield Figure(f"{title}, {kind}, against dj-stripe", "times", against_peer, target)
