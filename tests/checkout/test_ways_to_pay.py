"""Choosing a provider in the shop: what it asks for, its frame, and a way out when it fails."""

import pytest

from tests.support.buying import check_out, fill_cart, order_id
from tests.support.gateways import BUYER
from tests.support.shop import ANNA
from tests.support.visitors import customer, staff, stranger


@pytest.fixture
def shop(make_shop, paytr, payu):
    made, payu.currency = make_shop(currency="EUR"), "EUR"
    paytr.attach(made), payu.attach(made)
    return made


@pytest.mark.parametrize(
    ("change", "fault"),
    [({"name": " "}, "Fill this in."), ({"phone": "none"}, "Must be a phone number of 7 to 15")],
)
def test_a_bad_detail_is_named_and_the_rest_is_kept(shop, change, fault):
    top_up = customer(shop).get("/account/top-up")

    for page in (
        check_out(stranger(shop), pay_with="paytr", **BUYER | change),
        top_up.submit("Go to the payment", amount="5", pay_with="paytr", **BUYER | change),
    ):
        assert (page.status, page.typed("address")) == (422, BUYER["address"])
        assert fault in page.fault(next(iter(change)))
    assert shop.all("/orders") == []


def test_buyers_are_told_that_a_paused_way_will_keep_them_waiting(shop):
    anna, wait = customer(shop), "Payments made this way are delayed"
    order = check_out(stranger(shop), pay_with="pay")
    top_up = anna.get("/account/top-up").submit("Go to the payment", amount="5", pay_with="pay")
    assert not any(wait in shown for shown in (order, top_up, anna.get("/account/top-up")))

    with shop.paused():
        assert all(wait in shown.visitor.get(shown.url) for shown in (order, top_up))
        for page in (customer(shop).get("/account/top-up"), fill_cart(stranger(shop))):
            assert [wait in choice for choice in page.texts(".choice")] == [False, False, True]
            assert page.html.select_one("[name=pay_with][checked]")["value"] == "paytr"


def test_a_provider_gets_no_detail_that_it_did_not_ask_for(shop, payu):
    leaving = check_out(stranger(shop), pay_with="payu", name="Anna Sample", phone="none")

    [bill] = payu.bills
    assert (leaving.headers["Location"], bill["customerIp"]) == (bill["page"], "127.0.0.1")
    assert "Anna Sample" not in str(bill)


def test_only_the_page_around_the_form_lets_a_frame_in(shop, paytr):
    page = check_out(stranger(shop), pay_with="paytr", **BUYER)

    assert page.html.iframe["src"] == paytr.bills[0]["page"]
    policy = page.headers["Content-Security-Policy"]
    assert policy.endswith(f"form-action 'self'; frame-src https: {paytr.url}")
    assert "frame-src" not in page.follow("Go back").headers["Content-Security-Policy"]


def test_the_frame_of_an_api_order_needs_no_cookie_and_ends_with_the_order(shop, paytr):
    bill = paytr.order(shop, return_url="https://reseller.example/thanks")
    url = shop.order(bill["ours"])["checkout_url"]
    assert stranger(shop).get(url).html.iframe["src"] == bill["page"]

    shop.expire(bill["ours"])

    assert stranger(shop).get(url).headers["Location"] == "https://reseller.example/thanks"
    assert stranger(shop).get(f"/pay/{shop.place()}").status == 404


def test_a_second_try_needs_nothing_typed_again(shop, paytr):
    paytr.is_down = True
    page = check_out(stranger(shop), pay_with="paytr", **BUYER)
    assert "Nothing was charged. Try again, or choose another way to pay." in page
    assert (shop.in_stock(), shop.incidents()) == (5, ["checkout_failed"])

    paytr.is_down = False

    assert page.submit("Open the payment page").html.iframe
    assert paytr.bills[0]["user_name"] == BUYER["name"]


def test_another_way_brings_back_the_cart_its_coupon_and_what_was_typed(shop, paytr, payu):
    staff(shop).post("/console/coupons/new", code="TEN", percent_off="10")
    buyer, paytr.is_down = stranger(shop), True
    buyer.post("/cart/coupon", coupon="TEN")
    page = check_out(buyer, 2, pay_with="paytr", **BUYER)
    url, fields = page.filled("Pay another way")

    for _ in range(2):
        cart = buyer.request("POST", url, data=fields)

    assert [cart.typed(field) for field in ("quantity", "email", "name")] == [
        "2",
        ANNA,
        BUYER["name"],
    ]
    assert cart.filled("Pay")[1]["pay_with"] != "paytr"
    assert shop.order(order_id(page))["status"] == "cancelled"
    cart.submit("Pay", pay_with="payu")
    assert payu.bills[0]["totalAmount"] == "9000"


def test_an_order_that_was_paid_meanwhile_is_not_given_up(shop):
    page = check_out(stranger(shop))
    shop.settled(shop.pay("tx-1", "10", order=order_id(page)))

    assert "Part of the payment is missing" in page.submit("Pay another way")


def test_a_top_up_that_cannot_start_offers_the_other_ways(shop, paytr, payu):
    paytr.is_down = True
    form = customer(shop).get("/account/top-up")

    page = form.submit("Go to the payment", amount="5", pay_with="paytr", **BUYER)

    assert "choose another way to pay" in page
    leaving = page.submit("Go to the payment", pay_with="payu")
    assert leaving.headers["Location"] == payu.bills[0]["page"]


@pytest.mark.parametrize(("provider", "number"), [("paytr", "merchant_id"), ("payu", "pos_id")])
def test_an_owner_connects_it_in_the_console(make_shop, request, provider, number):
    shop, outside = make_shop(currency="EUR"), request.getfixturevalue(provider)
    settings, outside.currency = outside.settings | {"base_url": outside.url}, "EUR"
    page = staff(shop).get(f"/console/connections/new/{provider}")

    page = page.submit("Connect", **settings | {number: "my shop"})
    assert page.fault(number) == "Must be a number, of digits only."

    assert "Connected" in page.submit("Connect", **settings)
    assert shop.order(outside.order(shop)["ours"])["checkout_url"]
