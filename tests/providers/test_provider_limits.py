"""What providers ask of us besides a right request: to wait, to be brief, to name a phone."""

import pytest

from providers.adapter import CallFailed, CallRefused
from tests.providers.sale import Sale
from tests.support import refunding
from tests.support.buying import fill_cart
from tests.support.shop import ANNA
from tests.support.visitors import stranger
from tests.support.waiting import eventually


@pytest.fixture
def turkish_shop(make_shop):
    return make_shop(currency="TRY")


@pytest.mark.parametrize("limited", ["/ecom/detail", "/payment/details"])
def test_iyzicos_rate_limit_is_a_pause_and_never_an_answer(turkish_shop, iyzico, limited):
    iyzico.attach(turkish_shop)
    sale = Sale(turkish_shop, iyzico).paid()
    iyzico.refund_in_dashboard(sale.bill, "10")
    iyzico.limited = (limited,)

    with pytest.raises(CallRefused, match="limit of requests") as refusal:
        sale.query()

    assert refusal.value.pause_seconds == 60


@pytest.mark.parametrize("limited", ["/payment/details", "/payment/refund"])
def test_a_refund_waits_out_iyzicos_rate_limit(turkish_shop, iyzico, limited):
    shop = turkish_shop
    iyzico.attach(shop)
    bill = refunding.paid_order(shop, iyzico)
    iyzico.limited = (limited,)

    refund_id = refunding.ask(shop, order=bill["ours"], amount="10", to="source")

    eventually(lambda: shop.sql("SELECT FROM refunds WHERE {mine} AND detail IS NOT NULL"))
    assert (shop.get(f"/refunds/{refund_id}")["status"], iyzico.refunds(bill)) == ("queued", [])
    iyzico.limited = ()
    shop.sql("UPDATE connections SET quiet_until = now() WHERE {mine}")
    refunding.wait_for_status(shop, refund_id, "succeeded", hurried=True)
    assert [refund.amount for refund in iyzico.refunds(bill)] == [1000]


def test_a_notification_waits_out_iyzicos_rate_limit_however_long(turkish_shop, iyzico):
    shop = turkish_shop
    iyzico.attach(shop)
    bill, iyzico.limited = iyzico.order(shop), ("/detail",)
    shop.sql("DELETE FROM payment_polls WHERE {mine}")
    hurry = (
        "UPDATE events SET due_at = now(), tries = 9 "
        "WHERE {mine} AND status = 'pending' AND due_at > now() + '30 s' RETURNING id"
    )

    iyzico.pay(bill)

    for _ in range(2):
        eventually(lambda: shop.sql(hurry))
    iyzico.limited = ()
    eventually(lambda: shop.sql(hurry) == [] and shop.order(bill["ours"])["status"] == "delivered")


@pytest.mark.parametrize("needs_a_phone", [False, True])
def test_iyzico_is_paid_whether_or_not_it_needs_a_phone(turkish_shop, iyzico, needs_a_phone):
    iyzico.attach(turkish_shop)
    iyzico.needs_a_phone = needs_a_phone
    cart = fill_cart(stranger(turkish_shop))

    page = cart.submit("Pay", email=ANNA, pay_with="iyzico", **iyzico.buyer)
    if needs_a_phone:
        assert "This way to pay needs a valid mobile phone number" in page
        page = page.submit("Pay", phone="0555 000 00 00")

    [bill] = iyzico.bills
    assert page.headers["Location"] == bill["page"]
    assert bill["buyer"].get("gsmNumber") == ("+905550000000" if needs_a_phone else None)


def test_a_refund_that_paytr_puts_off_is_made_later_and_once(turkish_shop, paytr):
    paytr.attach(turkish_shop)
    bill, paytr.locked_refunds = refunding.paid_order(turkish_shop, paytr), 2

    refunding.refunded(turkish_shop, order=bill["ours"], amount="10", to="source")

    assert (paytr.locked_refunds, [refund.amount for refund in paytr.refunds(bill)]) == (0, [1000])


@pytest.mark.parametrize("odd", [{"refund_amount": 500}, {"return_amount": "5 TL"}, "?"])
def test_an_odd_return_hides_no_other_and_may_be_our_refund(turkish_shop, paytr, odd):
    paytr.attach(turkish_shop)
    sale = Sale(turkish_shop, paytr).paid()
    paytr.refund_in_dashboard(sale.bill, "10")
    paytr.odd_returns = [odd]

    told = [(fact.type, fact.amount) for fact in sale.query()]

    assert told == [("payment.succeeded", 50), ("payment.refunded", 10)]
    with pytest.raises(CallFailed, match="may be this one"):
        sale.find(sale.request("5"))


@pytest.mark.parametrize(
    ("provider", "field"), [("przelewy24", "urlReturn"), ("paytr", "merchant_ok_url")]
)
def test_a_return_url_that_is_too_long_still_leads_back(make_shop, request, provider, field):
    outside = request.getfixturevalue(provider)
    shop = make_shop(currency=outside.currency)
    outside.attach(shop)
    long_url = "https://reseller.example/thanks?" + "x" * 400

    bill = outside.order(shop, return_url=long_url)

    assert stranger(shop).get(bill[field]).headers["Location"] == long_url
