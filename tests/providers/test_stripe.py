import itertools
from decimal import Decimal

import pytest
import requests

from tests.providers.stripe_purchase import Purchase
from tests.support.waiting import at_once


@pytest.fixture
def shop(make_shop, stripe_api):
    shop = make_shop(stock=8)
    stripe_api.attach(shop)
    return shop


def test_an_order_gets_a_checkout_session_and_its_completion_delivers(shop, stripe_api):
    purchase = Purchase(shop, stripe_api)
    assert shop.order(purchase.order_id)["checkout_url"] == purchase.session["url"]
    assert purchase.money == {"amount": 5000, "currency": "pln"}

    purchase.tell("checkout.session.completed")

    assert purchase.outcome == ("delivered", 1)
    assert shop.payment(purchase.intent) == ("succeeded", 50, 0)


def test_the_buyers_return_proves_nothing(shop, stripe_api):
    purchase = Purchase(shop, stripe_api)
    back = purchase.session["success_url"].replace(f"{shop.slug}.localhost", "127.0.0.1")

    page = requests.get(back)

    assert (page.status_code, purchase.outcome) == (200, ("pending", 0))
    assert "paidonce" not in page.text.lower()


def test_three_events_of_one_payment_in_any_order_or_at_once_are_one_sale(shop, stripe_api):
    types = ("checkout.session.completed", "payment_intent.succeeded", "charge.succeeded")

    for order in [*itertools.permutations(types), None]:
        purchase = Purchase(shop, stripe_api)
        if order:
            for type in order:
                purchase.tell(type)
        else:
            at_once([lambda p=purchase, t=type: p.tell(t) for type in types])
        assert shop.ledger(order=purchase.order_id) == [("payment", 50), ("purchase", 50)]
        assert purchase.outcome == ("delivered", 1)

    assert shop.incidents() == []
    assert [len(thread["lines"]) for thread in shop.threads()] == [1] * 7


def test_two_endpoints_of_one_account_share_their_events(shop, stripe_api):
    stripe_api.attach(shop, "second")
    purchase = Purchase(shop, stripe_api)
    event = purchase.event("checkout.session.completed")

    answers = [purchase.send(event, connection)[1] for connection in ("second", "stripe")]

    assert answers == ["accepted", "duplicate"]


def test_a_delayed_method_keeps_the_order_until_the_money_comes(shop, stripe_api):
    purchase = Purchase(shop, stripe_api)
    purchase.tell("checkout.session.completed", payment_status="unpaid")
    shop.make_overdue(purchase.order_id)
    shop.expire(shop.place())
    assert (purchase.outcome, shop.payment(purchase.intent)[0]) == (("pending", 0), "pending")

    for _ in range(2):
        purchase.tell("checkout.session.async_payment_succeeded")
    purchase.tell("checkout.session.completed", payment_status="unpaid")

    assert (purchase.outcome, shop.payment(purchase.intent)[0]) == (("delivered", 1), "succeeded")


@pytest.mark.parametrize("step", [1, -1])
def test_a_delayed_method_that_fails_frees_the_stock(shop, stripe_api, step):
    purchase = Purchase(shop, stripe_api)

    for type in ["checkout.session.completed", "checkout.session.async_payment_failed"][::step]:
        purchase.tell(type, payment_status="unpaid")

    assert (purchase.outcome, shop.in_stock(), shop.threads()) == (("expired", 0), 8, [])
    assert shop.payment(purchase.intent)[0] == "failed"


def test_an_abandoned_session_frees_the_stock_and_a_declined_card_does_not(shop, stripe_api):
    purchase = Purchase(shop, stripe_api)

    assert purchase.send(purchase.event("payment_intent.payment_failed")) == (200, "ignored")
    assert shop.in_stock() == 7
    purchase.tell("checkout.session.expired", payment_intent=None, payment_status="unpaid")

    assert (purchase.outcome, shop.in_stock()) == (("expired", 0), 8)


def test_a_stray_session_that_expires_does_not_end_a_payment_under_way(shop, stripe_api):
    purchase = Purchase(shop, stripe_api)
    purchase.tell("checkout.session.completed", payment_status="unpaid")

    purchase.tell("checkout.session.expired", id="cs_stray", payment_intent=None)

    assert (purchase.outcome, shop.in_stock()) == (("pending", 0), 7)


def test_a_session_is_found_by_its_id_alone(shop, stripe_api):
    purchase = Purchase(shop, stripe_api)

    purchase.tell("checkout.session.completed", metadata={})

    assert purchase.outcome == ("delivered", 1)


def test_somebody_elses_payment_is_ignored_even_if_its_buyer_typed_our_order_id(shop, stripe_api):
    purchase = Purchase(shop, stripe_api)
    foreign = {"id": "cs_payment_link", "metadata": {}, "client_reference_id": purchase.order_id}

    events = [
        purchase.tell("checkout.session.completed", **foreign, currency=currency)
        for currency in ("pln", "usd")
    ]

    assert [event["status"] for event in events] == ["ignored"] * 2
    assert (purchase.outcome, shop.incidents(), shop.all("/payments")) == (("pending", 0), [], [])


@pytest.mark.parametrize("live", [True, False])
def test_play_money_never_meets_real_money(make_shop, stripe_api, live):
    shop = make_shop(live=live)
    stripe_api.attach(shop)
    purchase = Purchase(shop, stripe_api)

    purchase.tell("checkout.session.completed", live=not live)
    assert (shop.ledger(), shop.incidents()) == ([], ["mode_mismatch"])

    purchase.tell("checkout.session.completed", live=live)
    assert purchase.outcome == ("delivered", 1)


@pytest.mark.parametrize(
    ("price", "currency", "sent"),
    [
        ("500", "JPY", 500),
        ("5000", "UGX", 500_000),
        ("900", "ISK", 90_000),
        ("3000.00", "HUF", 300_000),
        ("1.250", "KWD", 1250),
    ],
)
def test_the_scale_belongs_to_stripe_and_the_currency(make_shop, stripe_api, price, currency, sent):
    shop = make_shop(price=price, currency=currency)
    stripe_api.attach(shop)
    purchase = Purchase(shop, stripe_api)
    assert purchase.money["amount"] == sent

    purchase.tell("checkout.session.completed")
    purchase.tell("charge.refunded", amount_refunded=sent)

    assert [row["amount"] for row in shop.all("/ledger")] == [price] * 4
    assert purchase.outcome == ("refunded", 1)


def test_a_total_that_stripe_cannot_take_is_refused_not_rounded(make_shop, stripe_api):
    shop = make_shop(price="10.50", currency="MGA")
    stripe_api.attach(shop)

    response = shop.try_order(pay_with="stripe")

    assert "Stripe takes MGA only in steps of 1" in response.json()["detail"]
    assert (stripe_api.sessions, shop.in_stock()) == ([], 5)


@pytest.mark.parametrize("totals", [(1000, 2500, 1000), (2500, 1000, 1000)])
def test_running_totals_are_not_added_up(shop, stripe_api, totals):
    purchase = Purchase(shop, stripe_api)
    purchase.tell("checkout.session.completed")

    for total in totals:
        purchase.tell("charge.refunded", amount_refunded=total)
    purchase.tell("refund.created", id="re_1", amount=1000)
    purchase.tell("refund.updated", id="re_1", amount=1000)

    assert shop.payment(purchase.intent) == ("succeeded", 50, Decimal(25))
    assert purchase.outcome == ("delivered", 1)


def test_simultaneous_repeats_of_an_order_open_one_session(shop, stripe_api):
    stripe_api.delay_seconds = 0.3

    answers = at_once([lambda: shop.try_order("key", pay_with="stripe").json()] * 8)

    [session] = stripe_api.sessions
    assert {(answer["id"], answer["checkout_url"]) for answer in answers} == {
        (answers[0]["id"], session["url"])
    }


def test_while_stripe_is_down_no_stock_is_tied_up_and_the_same_key_tries_again(shop, stripe_api):
    stripe_api.is_down = True
    statuses = at_once([lambda: shop.try_order("key", pay_with="stripe").status_code] * 3)
    assert (statuses, shop.in_stock()) == ([502] * 3, 8)

    stripe_api.is_down = False
    order = shop.try_order("key", pay_with="stripe").json()

    assert order["checkout_url"] == stripe_api.sessions[0]["url"]
    assert (len(shop.all("/orders")), shop.in_stock()) == (1, 7)


def test_a_wrong_api_key_is_named_and_not_shown(shop, stripe_api):
    stripe_api.attach(shop, "wrong", api_key="sk_test_wrong")

    detail = shop.try_order(pay_with="wrong").json()["detail"]

    assert "api_key" in detail
    assert "sk_test_wrong" not in detail
