"""What only Przelewy24 does. The conformance suites and `test_confirming.py` have the rest."""

import json

import pytest

from providers.przelewy24.adapter import Przelewy24
from tests.providers.sale import Sale
from tests.support.gateways import Przelewy24StandIn
from tests.support.shop import verdict
from tests.support.visitors import customer, stranger

SALE = [("payment", 50), ("purchase", 50)]
LONG_EMAIL = f"{'a' * 39}@example.com"


@pytest.fixture
def shop(make_shop, przelewy24):
    made = make_shop()
    przelewy24.attach(made)
    return made


@pytest.fixture
def sold(shop, przelewy24):
    bill = przelewy24.order(shop)
    przelewy24.pay(bill)
    shop.drain()
    return bill


@pytest.mark.parametrize(
    ("covered", "sign"),
    [
        (
            "sessionId merchantId amount currency",
            "1890fd9ca685467a7ffd1e36b4561161392388a67b139d72",
        ),
        ("sessionId orderId amount currency", "8f9ba29a8b9429c345d122189716417d7dd8ba2690f0e3d3"),
    ],
)
def test_requests_are_signed_as_by_an_independent_library(covered, sign):
    fields = {"sessionId": "PO1001", "merchantId": 100001, "orderId": 4300000001}
    fields |= {"amount": 4990, "currency": "PLN"}

    ours = Przelewy24(**Przelewy24StandIn.settings).sign_of(fields, *covered.split())

    assert ours.startswith(sign)


def test_a_payment_is_verified_directly_and_keeps_all_64_bits_of_its_id(shop, przelewy24, sold):
    assert przelewy24.paths[1:2] == ["/api/v1/transaction/verify"]
    assert (przelewy24.verified, shop.ledger()) == ({sold["orderId"]}, SALE)
    assert shop.payment(str(sold["orderId"])) == ("succeeded", 50, 0)


@pytest.mark.parametrize("answer", [None, (500, "oops"), (200, {})], ids=str)
def test_a_verify_whose_answer_is_lost_is_found_by_the_status(shop, przelewy24, answer):
    bill, przelewy24.after_verify = przelewy24.order(shop), lambda _: answer

    przelewy24.pay(bill)
    shop.drain()

    assert (shop.ledger(), przelewy24.verify_calls) == (SALE, {bill["orderId"]: 1})


def test_a_payment_that_only_a_query_finds_is_verified_before_it_counts(shop, przelewy24):
    bill = przelewy24.order(shop)
    przelewy24.pay(bill, notify=False)

    shop.ask_provider(bill["ours"])

    assert (przelewy24.verified, shop.ledger()) == ({bill["orderId"]}, SALE)
    assert przelewy24.send_unsent() == ["duplicate"]


def test_another_shops_payment_on_the_same_account_is_not_verified(shop, make_shop, przelewy24):
    other = make_shop()
    przelewy24.attach(other)
    bill = przelewy24.order(other)
    przelewy24.pay(bill, notify=False)

    shop.hook(przelewy24.notification(bill), "przelewy24")

    assert shop.settled(f"przelewy24:{bill['orderId']}:paid")["status"] == "ignored"
    assert (przelewy24.verify_calls, shop.incidents()) == ({}, [])


@pytest.mark.usefixtures("quick_retries")
def test_money_in_another_currency_is_not_taken(shop, przelewy24):
    bill = przelewy24.order(shop)
    przelewy24.bills[0]["currency"] = bill["currency"] = "EUR"

    przelewy24.pay(bill)
    shop.drain()

    assert (przelewy24.verified, shop.ledger(), shop.incidents()) == (set(), [], ["event_failed"])


@pytest.mark.usefixtures("quick_retries")
def test_a_payment_that_was_returned_unverified_buys_nothing(shop, przelewy24):
    bill = przelewy24.order(shop)
    przelewy24.pay(bill, notify=False)
    przelewy24.refund_in_dashboard(bill, "50", notify=False)

    shop.ask_provider(bill["ours"])

    assert (shop.ledger(), shop.incidents()) == ([], ["event_failed"])


def test_notified_refunds_from_the_panel_count_once_with_the_listed_ones(shop, przelewy24, sold):
    for amount in ("10", "10", "5"):
        przelewy24.refund_in_dashboard(sold, amount)
    shop.drain()
    assert shop.payment(str(sold["orderId"]))[2] == 25

    shop.ask_provider(sold["ours"])

    assert shop.payment(str(sold["orderId"]))[2] == 25


def test_a_refund_that_is_asked_for_again_is_the_same_refund(shop, przelewy24):
    sale = Sale(shop, przelewy24).paid()
    request = sale.request("10")

    assert sale.refund(request) == sale.refund(request)
    assert len(przelewy24.refunds(sale.bill)) == 1


def test_a_refunds_unsigned_fields_change_nothing(shop, przelewy24, sold):
    przelewy24.refund_in_dashboard(sold, "10", notify=False)
    [signed] = przelewy24.unsent
    changed = json.loads(signed["data"]) | {"requestId": "ref_0123", "timestamp": 1}

    told = [
        shop.hook(request, "przelewy24")
        for request in (signed | {"data": json.dumps(changed)}, signed)
    ]
    shop.drain()

    assert [verdict(answer)[1] for answer in told] == ["accepted", "duplicate"]
    assert shop.sql("SELECT FROM events WHERE {mine} AND fact ? 'refund_reference'") == []
    assert shop.payment(str(sold["orderId"]))[2] == 10


def test_an_address_over_50_characters_is_refused_and_reserves_nothing(shop, przelewy24):
    refused = shop.try_order(pay_with="przelewy24", email=LONG_EMAIL)
    assert (refused.status_code, "up to 50 characters" in refused.text) == (422, True)

    cart = stranger(shop).get("/products/card").submit("Add to cart")
    cart = cart.submit("Pay", pay_with="przelewy24", email=LONG_EMAIL)
    assert ("up to 50 characters" in cart.fault("email"), cart.typed("email")) == (True, LONG_EMAIL)

    page = customer(shop, LONG_EMAIL).get("/account/top-up")
    assert "up to 50" in page.submit("Go to the payment", amount="10", pay_with="przelewy24")
    assert (przelewy24.paths, shop.in_stock()) == ([], 5)

    shop.place(pay_with="przelewy24", email=LONG_EMAIL[1:])
