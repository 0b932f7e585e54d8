"""Many buyers behind one address, as a mobile carrier's customers are."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from services.common import throttle
from tests.support.buying import check_out, fill_cart, order_id
from tests.support.shop import ANNA
from tests.support.visitors import PASSWORD, add_user, staff, stranger
from tests.support.waiting import eventually

HERE = "127.0.0.1"


def use_up(shop, limit, tries):
    with shop.scope():
        for _ in range(tries):
            throttle.spend_for_shared_address(limit, HERE)


def test_two_hundred_buyers_all_buy_with_a_coupon_and_twenty_reserve(make_shop):
    shop = make_shop(stock=200)
    staff(shop).post("/console/coupons/new", code="TEN", percent_off="10")

    def order(number):
        cart = fill_cart(stranger(shop))
        return order_id(cart.submit("Pay", email=f"buyer{number}@example.com", coupon="TEN"))

    with ThreadPoolExecutor(4) as buyers:
        placed = list(buyers.map(order, range(200)))
    assert shop.in_stock() == 180
    with shop.paused():
        for number, unpaid in enumerate(placed):
            shop.pay(f"tx-{number}", "45.00", order=unpaid)

    eventually(lambda: {order["status"] for order in shop.all("/orders")} == {"delivered"}, 120)
    assert shop.in_stock() == 0


def test_a_second_try_at_the_pay_page_reserves_nothing_past_the_allowance(shop, stripe_api):
    stripe_api.attach(shop)
    stripe_api.is_down = True
    page = check_out(stranger(shop), pay_with="stripe")
    with shop.scope():
        assert [throttle.allows("reserving", HERE) for _ in range(20)][-2:] == [True, False]
    stripe_api.is_down = False

    leaving = page.submit("Open the payment page")

    assert (leaving.headers["Location"], shop.in_stock()) == (stripe_api.bills[0]["url"], 5)


def test_only_the_limit_of_a_crowd_refuses_an_order(shop):
    use_up(shop, "checkout", 1999)

    assert [check_out(stranger(shop)).status for _ in range(2)] == [200, 429]
    assert len(shop.all("/orders")) == 1


def test_one_browser_cannot_use_up_the_crowds_coupon_tries(shop):
    cart = fill_cart(stranger(shop))

    assert [cart.submit("Apply", coupon="no").status for _ in range(31)] == [422] * 30 + [429]
    assert cart.submit("Pay", email=ANNA, coupon="no").status == 429
    assert fill_cart(stranger(shop)).submit("Apply", coupon="no").status == 422


@pytest.mark.parametrize(
    ("limit", "path", "fields"),
    [
        ("sign-in from an address", "/account/sign-in", {"password": PASSWORD}),
        ("mail from an address", "/find-order", {}),
        ("support", "/contact", {"text": "Hello"}),
    ],
)
def test_the_shops_other_limits_let_a_crowd_through_and_no_more(shop, limit, path, fields):
    add_user(shop, "customer", ANNA)
    with shop.scope():
        for _ in range(30):
            throttle.allows(limit, HERE)
    use_up(shop, limit, 499)

    statuses = [stranger(shop).post(path, email=ANNA, **fields).status for _ in range(2)]

    assert statuses == [200, 429]
