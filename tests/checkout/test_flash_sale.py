"""Many buyers of one product or coupon: none waits for another, and every limit holds."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest
from sqlalchemy import event

from models import db
from services.catalogue import coupon_lookup, coupons
from services.checkout import ordering
from services.stock import unpaid_reservations
from tests.support.buying import check_out, fill_cart, order_id
from tests.support.shop import ANNA, BEN, unique
from tests.support.visitors import stranger
from tests.support.waiting import at_once, eventually


def place(email=ANNA, lines=(("card", 1),), coupon=None):
    """Place a guest's order in the open transaction."""
    request = ordering.OrderRequest(
        lines, email, "pay", channel="shop", as_guest=True, coupon=coupon
    )
    return ordering.place(f"form:{unique()}", request).order_id


def reserved(shop):
    sql = "SELECT count(*) FROM codes WHERE {mine} AND order_id IS NOT NULL"
    return shop.sql(sql)[0][0]


@contextmanager
def round_trips(shop):
    with shop.installation.app.app_context():
        engine = db.engine
    seen, listeners = [], []
    for moment in ("begin", "before_cursor_execute", "commit", "rollback"):
        listeners.append((engine, moment, lambda *_, moment=moment: seen.append(moment)))
        event.listen(*listeners[-1])
    try:
        yield seen
    finally:
        for listener in listeners:
            event.remove(*listener)


@pytest.mark.real_processes  # So that no job of this process is counted.
def test_a_checkout_takes_two_transactions_and_holds_none_during_the_call(shop, stripe_api):
    stripe_api.attach(shop)
    client, real_answer, during_the_call = (
        shop.installation.app.test_client(),
        stripe_api.answer,
        [],
    )

    def answer(request, body):
        during_the_call.append(seen[-1])
        return real_answer(request, body)

    stripe_api.answer = answer
    for _warm in range(2):
        visitor = stranger(shop)
        url, fields = fill_cart(visitor).filled("Pay", email=ANNA, pay_with="stripe")
        client.set_cookie("session", visitor.cookies["session"], domain=f"{shop.slug}.localhost")
        with round_trips(shop) as seen:
            assert client.post(url, data=fields).location == stripe_api.bills[-1]["url"]

    assert during_the_call == ["commit", "commit"]
    assert Counter(seen).keys() == {"begin", "before_cursor_execute", "commit"}
    assert seen.count("commit") == 2
    assert seen.count("before_cursor_execute") <= 10


@pytest.mark.parametrize("terms", [{}, {"max_uses": 100_000, "once_per_email": True}])
def test_a_buyer_does_not_wait_for_another_of_the_same_product_and_coupon(shop, terms):
    shop.post("/coupons", code="TEN", percent_off="10", **terms)

    with shop.scope():
        place(ANNA, coupon="TEN")
        order_id(check_out(stranger(shop), email=BEN, coupon="TEN"))
        assert reserved(shop) == 1
        db.session.commit()

    assert reserved(shop) == 2


def test_simultaneous_orders_reserve_half_and_none_is_told_sold_out(make_shop):
    shop = make_shop(stock=9)
    carts = [fill_cart(stranger(shop)) for _ in range(12)]

    with shop.sabotaged("checkouts", "PERFORM pg_sleep(0.2)"):
        pages = at_once([partial(cart.submit, "Pay", email=BEN) for cart in carts])

    assert (len({order_id(page) for page in pages}), reserved(shop)) == (12, 4)


def test_a_limit_that_is_kept_neither_passes_the_half_nor_stops_short_of_it(make_shop, monkeypatch):
    shop = make_shop(stock=41)
    monkeypatch.setattr(unpaid_reservations, "LOOK_AHEAD", 5)
    monkeypatch.setattr(unpaid_reservations, "SECONDS_KEPT_PER_CODE", 60)
    monkeypatch.setattr(unpaid_reservations, "MOST_SECONDS_KEPT", 60)
    counts, real_count = [], unpaid_reservations._count
    monkeypatch.setattr(
        unpaid_reservations, "_count", lambda *given: counts.append(1) or real_count(*given)
    )

    with shop.scope():
        for _ in range(30):
            place()
        db.session.commit()

    assert (reserved(shop), len(counts)) == (20, 5)


def test_an_order_reserves_all_its_lines_or_none(shop):
    shop.post("/products", sku="rare", name="Rare", price="1")
    shop.add_codes("R-1", "R-2", "R-3", sku="rare")

    with shop.scope():
        place(lines=[("card", 1), ("rare", 2)])
        db.session.commit()
        assert reserved(shop) == 0
        place(lines=[("card", 2), ("rare", 1)])
        db.session.commit()

    assert reserved(shop) == 3


def test_a_call_that_was_cut_off_is_made_again_with_the_same_codes(make_shop, stripe_api):
    shop = make_shop(stock=10)
    stripe_api.attach(shop)
    buyer = stranger(shop)
    check_out(buyer, pay_with="stripe")
    shop.sql("UPDATE checkouts SET url = NULL, calling_until = now() WHERE {mine}")

    leaving = buyer.post(f"/orders/{shop.all('/orders')[0]['id']}/pay")

    assert (leaving.headers["Location"], reserved(shop)) == (stripe_api.bills[1]["url"], 1)


@pytest.mark.parametrize(
    ("terms", "emails", "allowed"),
    [
        ({"max_uses": 3}, [f"{number}@example.com" for number in range(8)], 3),
        ({"once_per_email": True}, [ANNA, BEN] * 4, 2),
        ({"new_customers_only": True}, [f"ben+{tag}@example.com" for tag in range(8)], 1),
    ],
)
def test_a_coupons_limits_hold_for_simultaneous_guests(shop, terms, emails, allowed):
    shop.post("/coupons", code="TEN", percent_off="10", **terms)
    forms = [partial(fill_cart(stranger(shop)).submit, "Pay", email=email) for email in emails]

    with shop.sabotaged("orders", "PERFORM pg_sleep(0.2)"):
        pages = at_once([partial(submit, coupon="TEN") for submit in forms])

    assert Counter(page.status for page in pages) == {200: allowed, 422: 8 - allowed}


def test_an_order_under_way_does_not_get_a_coupon_that_is_being_switched_off(shop):
    coupon_id = shop.post("/coupons", code="TEN", percent_off="10")["id"]
    waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"

    with ThreadPoolExecutor() as threads, shop.scope():
        coupons.switch(None, coupon_lookup.find(coupon_id), on=False)
        answer = threads.submit(shop.try_order, coupon="TEN")
        eventually(lambda: answer.done() or shop.installation.sql(waiting))
        db.session.commit()

    assert "There is no such coupon." in answer.result().text
