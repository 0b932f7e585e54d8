"""A pay page that nobody should pay any more is closed, where its provider can close it."""

import pytest

from tests.support.buying import check_out
from tests.support.gateways import BUYER
from tests.support.shop import unique
from tests.support.visitors import customer, stranger
from tests.support.waiting import eventually


def cancel(shop, bill):
    shop.post(f"/orders/{bill['ours']}/cancel", unique())


def pages(shop):
    return [page for (page,) in shop.sql("SELECT page FROM payment_polls WHERE {mine} ORDER BY 1")]


@pytest.mark.parametrize("provider", ["stripe_api", "payu"])
@pytest.mark.parametrize("end", [cancel, lambda shop, bill: shop.expire(bill["ours"])])
def test_the_page_of_an_order_that_ends_is_closed_and_no_other(shop, request, provider, end):
    outside = request.getfixturevalue(provider)
    outside.attach(shop)
    ended, _still_open = outside.order(shop), outside.order(shop)

    end(shop, ended)

    eventually(lambda: pages(shop) == ["closed", "open"])
    assert outside.closed == [outside.transaction_id(ended)]
    shop.drain()
    assert shop.incidents() == []


def test_paying_another_way_closes_the_old_page(shop, stripe_api):
    stripe_api.attach(shop)
    guest = stranger(shop)
    check_out(guest, pay_with="stripe")

    guest.get(stripe_api.bills[0]["cancel_url"]).submit("Pay another way")

    assert eventually(lambda: stripe_api.closed) == [stripe_api.bills[0]["intent"]]


def test_a_provider_that_is_down_holds_up_no_cancel_and_is_asked_again(shop, stripe_api):
    stripe_api.attach(shop)
    bill, stripe_api.is_down = stripe_api.order(shop), True

    cancel(shop, bill)

    eventually(lambda: shop.sql("SELECT FROM connections WHERE {mine} AND poll_error IS NOT NULL"))
    assert (pages(shop), shop.order(bill["ours"])["status"]) == (["closing"], "cancelled")
    stripe_api.is_down = False
    shop.sql("UPDATE payment_polls SET due_at = now() WHERE {mine} AND due_at < now() + '1 min'")
    assert eventually(lambda: stripe_api.closed) == [bill["intent"]]


def test_a_page_that_was_paid_just_before_is_found_paid(shop, stripe_api):
    stripe_api.attach(shop)
    bill = stripe_api.order(shop)
    stripe_api.pay(bill, notify=False)

    cancel(shop, bill)

    eventually(lambda: shop.wallet() == (50, 0))
    assert (pages(shop), stripe_api.closed) == (["closed"], [])


def test_a_payment_that_the_buyer_has_begun_at_payu_is_not_cancelled(shop, payu):
    payu.attach(shop)
    bill = payu.order(shop)
    payu.payment(bill).status = "begun"

    cancel(shop, bill)

    eventually(lambda: pages(shop) == ["closed"])
    assert payu.closed == []


def test_an_order_that_is_cancelled_while_its_page_opens_does_not_lead_there(shop, stripe_api):
    stripe_api.attach(shop)
    opens = stripe_api._open

    def cancelled_meanwhile(form):
        cancel(shop, {"ours": form["client_reference_id"]})
        return opens(form)

    stripe_api._open = cancelled_meanwhile

    assert "was cancelled" in check_out(stranger(shop), pay_with="stripe")
    assert eventually(lambda: stripe_api.closed) == [stripe_api.bills[0]["intent"]]


def test_a_new_top_up_closes_the_wallets_earlier_page_and_nobody_elses(shop, stripe_api):
    stripe_api.attach(shop)
    anna, ben = customer(shop), customer(shop, "ben@example.com")

    for buyer in (anna, ben, anna):
        buyer.post("/account/top-up", amount="20", pay_with="stripe")

    eventually(lambda: pages(shop) == ["closed", "open", "open"])
    assert stripe_api.closed == [stripe_api.bills[0]["intent"]]


def test_our_own_page_around_paytrs_form_closes_with_its_top_up(make_shop, paytr):
    shop = make_shop(currency="TRY")
    paytr.attach(shop)
    anna = customer(shop)
    old, new = (anna.post("/account/top-up", amount=n, pay_with="paytr", **BUYER) for n in "56")

    assert [bool(anna.get(page.url).html.iframe) for page in (old, new)] == [False, True]
