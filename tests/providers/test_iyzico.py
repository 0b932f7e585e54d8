"""What only iyzico does. The conformance suites have the rest."""

import base64

import pytest
import requests

from providers.adapter import CallFailed, CallRefused, Reply
from providers.iyzico.adapter import Iyzico
from tests.providers.sale import Sale
from tests.support.gateways import IyzicoStandIn
from tests.support.gateways.base import Refund
from tests.support.shop import verdict
from tests.support.visitors import customer, stranger
from tests.support.waiting import eventually

SALE = [("payment", 50), ("purchase", 50)]


@pytest.fixture
def shop(make_shop, iyzico):
    made = make_shop(currency="TRY")
    iyzico.attach(made)
    return made


def pay(shop, iyzico, **retrieved):
    bill = iyzico.order(shop)
    iyzico.results[bill["token"]] = retrieved
    iyzico.pay(bill)
    shop.drain()
    return bill


def test_a_request_is_authorized_as_by_iyzicos_library():
    body = (
        '{"locale":"tr","conversationId":"PO1001","token":"11111111-2222-4333-8444-555555555555"}'
    )
    path = "/payment/iyzipos/checkoutform/auth/ecom/detail"

    header = Iyzico(**IyzicoStandIn.settings).authorization("rnd12345", path, body)

    assert base64.b64decode(header.removeprefix("IYZWSv2 ")).decode() == (
        "apiKey:sandbox-example-api-key&randomKey:rnd12345&signature:"
        "08df70932d86e61c9caa1aeab2d401285d13ede543a64744e0836cfc33ed9a42"
    )


def test_instalments_are_no_wallet_credit_and_the_debit_has_the_notifications_id(shop, iyzico):
    bill = pay(shop, iyzico, paidPrice=53.5)

    assert shop.ledger(event_id=f"iyzico:{bill['paymentId']}:SUCCESS") == SALE
    assert shop.wallet() == (0, 0)


@pytest.mark.parametrize(
    ("retrieved", "why"),
    [
        ({"signature": "0" * 64}, "wrong signature"),
        ({"signature": None}, "wrong signature"),
        ({"basketId": "ord_other"}, "another basket"),
        ({"currency": "USD"}, "of 50 USD, not 50 TRY"),
        ({"price": 5.0}, "of 5 TRY, not 50 TRY"),
        ({"paidPrice": 49.99}, "of 49.99 TRY, not 50 TRY"),
        ({"paymentStatus": "FAILURE"}, "does not show this payment as made"),
        ({"paymentId": "1"}, "does not show this payment as made"),
    ],
    ids=str,
)
@pytest.mark.usefixtures("quick_retries")
def test_a_success_that_the_result_does_not_bear_out_buys_nothing(shop, iyzico, retrieved, why):
    pay(shop, iyzico, **retrieved)

    [incident] = shop.all("/incidents")
    assert (why in incident["detail"], shop.ledger()) == (True, [])


@pytest.mark.parametrize("knows_tokens", [True, False])
@pytest.mark.parametrize(
    ("decision", "status", "ledger"), [(1, "succeeded", SALE), (-1, "failed", [])]
)
def test_nothing_is_delivered_during_a_fraud_review(
    shop, iyzico, knows_tokens, decision, status, ledger
):
    bill = pay(shop, iyzico, fraudStatus=0)
    shop.ask_provider(bill["ours"])
    shop.make_overdue(bill["ours"])
    eventually(lambda: shop.sql("SELECT FROM orders WHERE {mine} AND expires_at > now()"))
    assert (shop.payment(bill["paymentId"])[0], shop.ledger()) == ("pending", [])

    iyzico.results[bill["token"]], iyzico.knows_tokens = {"fraudStatus": decision}, knows_tokens
    shop.ask_provider(bill["ours"])

    assert (shop.payment(bill["paymentId"])[0], shop.ledger()) == (status, ledger)
    assert shop.in_stock() == (4 if ledger else 5)
    assert verdict(shop.hook(iyzico.notification(bill), "iyzico")) == (200, "duplicate")


@pytest.mark.parametrize("is_a_new_payment", [True, False])
def test_a_declined_card_keeps_the_codes_for_the_next_try(shop, iyzico, is_a_new_payment):
    bill = iyzico.order(shop)
    iyzico.decline(bill)
    shop.drain()
    assert (shop.order(bill["ours"])["status"], shop.in_stock()) == ("pending", 4)

    iyzico.pay(iyzico.try_again(bill) if is_a_new_payment else bill)
    shop.drain()

    assert (shop.order(bill["ours"])["codes"], shop.incidents()) == (["CODE-1"], [])


def test_a_query_finds_the_payment_that_followed_a_declined_card(shop, iyzico):
    iyzico.decline(bill := iyzico.order(shop))
    shop.drain()

    iyzico.pay(bill, notify=False)
    shop.ask_provider(bill["ours"])

    assert shop.ledger() == SALE


def test_a_transfer_is_under_way_until_it_fails(shop, iyzico):
    bill = iyzico.order(shop)
    iyzico.payment(bill).status = "awaited"
    iyzico.tell(iyzico.payment_notifications(bill))
    shop.drain()
    assert shop.payment(bill["paymentId"])[0] == "pending"

    iyzico.decline(bill)
    shop.drain()

    assert (shop.payment(bill["paymentId"])[0], shop.in_stock()) == ("failed", 5)


@pytest.mark.parametrize("kind", ["REFUND_RETRY_SUCCESS", "CONTACTLESS_REFUND"])
def test_a_refunds_success_is_no_payment(shop, iyzico, kind):
    signed = iyzico.notification(iyzico.order(shop), kind=kind)

    assert verdict(shop.hook(signed, "iyzico")) == (200, "ignored")


def test_an_account_without_signatures_or_reports_sells_when_the_buyer_is_back(shop, iyzico):
    bill, iyzico.gives_reports = iyzico.order(shop), False
    iyzico.pay(bill, notify=False)
    unsigned = iyzico.notification(bill) | {"headers": {}}
    assert verdict(shop.hook(unsigned, "iyzico")) == (401, "bad_signature")

    post_back(shop, bill)

    eventually(lambda: shop.ledger() == SALE)


def test_a_cancel_in_the_panel_is_found_although_the_result_still_says_paid(shop, iyzico):
    bill = pay(shop, iyzico)
    iyzico.cancelled.add(bill["token"])

    shop.ask_provider(bill["ours"])

    assert shop.payment(bill["paymentId"]) == ("cancelled", 50, 50)


def post_back(shop, bill):
    """As from another site: with no cookie and no CSRF token."""
    host, _, path = bill["callbackUrl"].removeprefix("http://").partition("/")
    answer = requests.post(
        f"{shop.installation.url}/{path}",
        {"token": bill["token"]},
        headers={"Host": host},
        allow_redirects=False,
        timeout=60,
    )
    assert (answer.status_code, answer.headers.get("Set-Cookie")) == (303, None)
    return answer.headers["Location"]


@pytest.mark.parametrize("own", ["https://dealer.example/done?cart=1", None])
def test_an_api_orders_buyer_is_led_back_and_that_proves_nothing(shop, iyzico, own):
    bill = iyzico.order(shop, return_url=own)

    assert post_back(shop, bill) == (own or "/checkout/return")
    assert shop.order(bill["ours"])["status"] == "pending"


def test_a_top_up_is_credited_and_its_buyer_led_back(shop, iyzico):
    page = customer(shop).get("/account/top-up")
    page.submit("Go to the payment", amount="12.50", pay_with="iyzico", **iyzico.buyer)
    [bill] = iyzico.bills

    iyzico.pay(bill)
    shop.drain()

    assert post_back(shop, bill) == f"/account/top-ups/{bill['basketId']}"
    assert shop.wallet() == (12.5, 0)


def test_checkout_needs_its_details_and_keeps_none(shop, iyzico):
    cart = stranger(shop).get("/products/card").submit("Add to cart")
    typed = {"pay_with": "iyzico", "email": "anna@example.com"} | iyzico.buyer

    assert cart.submit("Pay", **typed | {"city": ""}).fault("city") == "Fill this in."
    cart = cart.submit("Pay", **typed | {"national_id": "12"})
    assert cart.fault("national_id") == "Must be 5 to 20 letters and digits."

    cart.submit("Pay", **typed | {"name": "Ayşe Nur Örnek", "national_id": "u 123-456 78"})
    buyer = iyzico.bills[0]["buyer"]
    assert (buyer["name"], buyer["surname"]) == ("Ayşe Nur", "Örnek")
    assert buyer["identityNumber"] == "U12345678"
    assert shop.sql("SELECT buyer FROM checkouts WHERE {mine}") == [(None,)]


def test_a_refund_is_not_called_absent_while_that_is_in_doubt(shop, iyzico):
    sale = Sale(shop, iyzico).paid()
    request = sale.request("10")

    iyzico.refunds(sale.bill).append(unlabelled := Refund(1000))
    with pytest.raises(CallFailed, match="may be this one"):
        sale.find(request)
    assert sale.find(sale.request("10", known=[unlabelled.id])) is None

    iyzico.gives_reports = False
    with pytest.raises(CallFailed, match="no report"):
        sale.find(request)


@pytest.mark.parametrize(
    ("told", "error"),
    [
        ('"errorCode": "5093"', CallRefused),
        ('"errorCode": "5093", "retryable": true', CallFailed),
        ('"errorCode": "1"', CallFailed),
        ('"errorCode": "10219"', CallFailed),
    ],
)
def test_only_a_firm_no_proves_that_nothing_was_refunded(shop, iyzico, told, error):
    sale = Sale(shop, iyzico).paid()
    reply = Reply(200, f'{{"status": "failure", {told}}}'.encode())

    with pytest.raises(CallFailed) as failure:
        sale.gateway.refund(sale.request("10"), lambda *_: reply)

    assert failure.type is error
