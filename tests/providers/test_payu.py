"""What only PayU does. `test_conformance.py` has the rest."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from providers.adapter import CallFailed, CheckoutRequest, HookRequest, Reply
from providers.payu.adapter import PayU
from tests.support.shop import ANNA, unique, verdict
from tests.support.visitors import customer

SALE = [("payment", 50), ("purchase", 50)]


@pytest.fixture
def shop(make_shop, payu):
    made = make_shop()
    payu.attach(made)
    return made


def ring(shop, *notifications):
    verdicts = []
    for signed in notifications:
        verdicts.append(verdict(shop.hook(signed, "payu"))[1])
        shop.drain()
    return verdicts


def is_verified(payu, **how):
    signed = payu.signed({"a": "ł"}, **how)
    request = HookRequest("POST", "", signed["headers"], signed["data"])
    return PayU(**payu.settings).verify(request) is not None


@pytest.mark.parametrize(
    ("named", "used", "passes"),
    [
        *(("MD5", "md5", True), ("SHA-1", "sha1", True), ("SHA", "sha256", True)),
        *(("SHA-256", "sha256", True), ("SHA384", "sha384", True), ("sha-512", "sha512", True)),
        *(("", "md5", False), ("SHA-256", "md5", False), ("SHA-224", "sha224", False)),
    ],
)
def test_only_the_algorithms_of_payus_sdk_verify(payu, named, used, passes):
    assert is_verified(payu, named=named, used=used) == passes


def test_the_signature_may_come_under_its_other_header(payu):
    assert is_verified(payu, header="x-openpayu-signature")


@pytest.mark.parametrize(
    ("live", "host"), [(True, "https://secure.payu.com"), (False, "https://secure.snd.payu.com")]
)
def test_the_shops_mode_picks_the_host(payu, live, host):
    called = []

    def call(method, url, headers, body):
        called.append(url)
        return Reply(200, json.dumps({"access_token": "t"}).encode())

    checkout = CheckoutRequest("o", "k", "Card", 1, "PLN", ANNA, "", datetime.now(UTC), live=live)
    with pytest.raises(CallFailed, match="no payment page"):
        PayU(**payu.settings).start_checkout(checkout, call)

    assert called == [f"{host}/pl/standard/user/oauth/authorize", f"{host}/api/v2_1/orders"]


def test_the_redirect_is_the_buyers_and_is_not_followed(shop, payu):
    order = shop.order(shop.place(pay_with="payu", buyer={"ip": "203.0.113.7", "name": "Anna"}))

    [bill] = payu.bills
    assert (order["checkout_url"], len(payu.paths)) == (bill["page"], 2)
    assert (bill["totalAmount"], bill["customerIp"]) == ("5000", "203.0.113.7")
    assert (bill["notifyUrl"], bill["buyer"]) == (payu.hook_url, {"email": ANNA, "language": "en"})


def test_a_buyer_who_began_to_pay_and_left_keeps_no_code_reserved(shop, payu):
    bill = payu.order(shop)

    assert ring(shop, payu.status(bill, "PENDING")) == ["ignored"]

    shop.expire(bill["ours"])
    assert shop.in_stock() == 5


def test_money_that_waits_for_collection_is_under_way_and_buys_nothing_yet(shop, payu):
    bill = payu.order(shop)

    ring(shop, payu.status(bill, "WAITING_FOR_CONFIRMATION"))

    assert (shop.payment(bill["orderId"])[0], shop.ledger()) == ("pending", [])


def test_canceled_is_a_failure_and_never_undoes_a_sale(shop, payu):
    bill = payu.order(shop)

    ring(shop, payu.status(bill, "CANCELED"))
    assert (shop.payment(bill["orderId"])[0], shop.in_stock()) == ("failed", 5)

    later = payu.order(shop)
    ring(shop, payu.status(later, "COMPLETED"), payu.status(later, "CANCELED"))
    assert (shop.payment(later["orderId"])[0], shop.ledger()) == ("succeeded", SALE)


def test_refunds_from_the_panel_post_once_each_and_only_when_final(shop, payu):
    bill = payu.order(shop)
    first = payu.refund(bill, "1", "1250")
    unfinished = [payu.refund(bill, "2", "3750", status) for status in ("PENDING", "CANCELED")]

    told = ring(shop, payu.status(bill, "COMPLETED"), first, first, *unfinished)
    assert told == ["accepted", "accepted", "duplicate", "ignored", "accepted"]
    assert shop.payment(bill["orderId"]) == ("succeeded", 50, Decimal("12.50"))

    ring(shop, payu.refund(bill, "3", "3750"))
    assert (shop.order(bill["ours"])["status"], shop.wallet()) == ("refunded", (0, 0))


def test_a_refund_that_overtakes_its_payment_lets_no_code_out(shop, payu):
    bill = payu.order(shop)

    ring(shop, payu.refund(bill, "1", "5000"), payu.status(bill, "COMPLETED"))

    assert (shop.payment(bill["orderId"])[0], shop.in_stock()) == ("refunded", 5)


def test_another_currency_posts_nothing(shop, payu):
    ring(shop, payu.status(payu.order(shop), "COMPLETED", currencyCode="EUR"))

    assert (shop.ledger(), shop.incidents()) == ([], ["currency_mismatch"])


def test_a_top_up_is_credited(shop, payu):
    form = customer(shop).get("/account/top-up")
    leaving = form.submit("Go to the payment", amount="20.50", pay_with="payu")
    [bill] = payu.bills

    ring(shop, payu.status(bill, "COMPLETED"))

    assert (leaving.headers["Location"], shop.wallet()) == (bill["page"], (Decimal("20.50"), 0))


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ({"is_down": True}, "PayU answered with status 503"),
        ({"currency": "EUR"}, "PayU refused: ERROR_VALUE_INVALID Invalid currencyCode"),
        ({"settings": {"client_id": "1", "client_secret": "2"}}, "client_id or client_secret"),
    ],
)
def test_a_refusal_says_why_reserves_nothing_and_can_be_repeated(shop, payu, fault, why):
    key = unique()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in fault.items():
            patch.setattr(payu, name, value)
        refused = shop.try_order(key, pay_with="payu")
    assert (refused.status_code, why in refused.text, shop.in_stock()) == (502, True, 5)

    assert shop.try_order(key, pay_with="payu").status_code == 201
    ring(shop, payu.status(payu.bills[0], "COMPLETED"))
    assert shop.ledger() == SALE


def test_a_currency_that_payu_does_not_take_is_refused_at_set_up(make_shop, payu):
    wanted = {"name": "payu", "provider": "payu", "settings": payu.settings}

    answer = make_shop(currency="JPY").request("POST", "/connections", json=wanted)

    assert (answer.status_code, "sells in JPY" in answer.text) == (422, True)
