"""Stripe's thin events name an object, which the confirm step fetches."""

import pytest

from tests.support import signing
from tests.support.waiting import eventually


@pytest.fixture
def bill(shop, stripe_api):
    stripe_api.attach(shop)
    stripe_api.is_thin = True
    opened = stripe_api.order(shop)
    shop.sql("DELETE FROM payment_polls WHERE {mine}")  # So that only events can tell.
    return opened


def books(shop, bill):
    shop.drain()
    return shop.payment(bill["intent"])


def thin(kind, object_id):
    related = {"id": object_id, "type": "thing", "url": "/v1/things/1"}
    event = {"id": "evt_1", "object": "v2.core.event", "type": kind, "related_object": related}
    return signing.by_stripe(event | {"created": "2026-01-05T10:00:00.123Z", "livemode": False})


def test_a_sale_is_delivered_once_under_stripes_own_event_id(shop, stripe_api, bill):
    stripe_api.pay(bill, notify=False)
    news = list(stripe_api.unsent)

    assert stripe_api.send_unsent() == ["accepted"] * 3
    assert books(shop, bill) == ("succeeded", 50, 0)

    assert shop.order(bill["ours"])["status"] == "delivered"
    assert all(row["event_id"].startswith("stripe:evt_") for row in shop.all("/ledger"))
    assert {stripe_api.send(again).headers["Webhook-Verdict"] for again in news} == {"duplicate"}
    assert (shop.ledger(), shop.incidents()) == ([("payment", 50), ("purchase", 50)], [])


def test_refunds_in_the_dashboard_count_until_they_fail(shop, stripe_api, bill):
    stripe_api.pay(bill)
    stripe_api.refund_in_dashboard(bill, "10")
    stripe_api.refund_in_dashboard(bill, "15")
    assert books(shop, bill) == ("succeeded", 50, 25)

    stripe_api.fail_refund(bill)

    assert books(shop, bill) == ("succeeded", 50, 10)


def test_the_charges_event_alone_brings_all_its_refunds(shop, stripe_api, bill):
    stripe_api.pay(bill)
    for amount in ("10", "15"):
        stripe_api.refund_in_dashboard(bill, amount, notify=False)

    stripe_api.send(thin("v1.charge.refunded", f"ch_{bill['intent'][3:]}"))

    assert books(shop, bill) == ("succeeded", 50, 25)


def test_a_dispute_takes_the_money_and_a_late_event_does_not_undo_its_win(shop, stripe_api, bill):
    stripe_api.pay(bill)
    dispute = stripe_api.dispute(bill)
    assert books(shop, bill) == ("disputed", 50, 50)

    stripe_api.dispute(bill, "won")
    stripe_api.send(thin("v1.charge.dispute.needs_response", dispute["id"]))

    assert books(shop, bill) == ("succeeded", 50, 0)


def test_an_event_waits_while_stripe_is_down(shop, stripe_api, bill):
    stripe_api.is_down = True
    stripe_api.pay(bill)
    eventually(lambda: shop.sql("SELECT FROM events WHERE {mine} AND unconfirmed AND note <> ''"))
    assert shop.ledger() == []

    stripe_api.is_down = False

    assert books(shop, bill) == ("succeeded", 50, 0)


@pytest.mark.usefixtures("quick_retries")
def test_an_object_that_stripe_does_not_give_is_an_incident(shop, stripe_api, bill):
    stripe_api.send(thin("v1.charge.dispute.created", "du_unknown"))

    assert eventually(shop.incidents) == ["event_failed"]


@pytest.mark.parametrize(
    ("kind", "object_id", "verdict"),
    [("v1.customer.created", "cus_1", "ignored"), ("v1.refund.created", "../x", "malformed")],
)
def test_nothing_is_fetched_for_other_events(shop, stripe_api, bill, kind, object_id, verdict):
    calls = len(stripe_api.paths)

    answer = shop.hook(thin(kind, object_id), "stripe")

    assert (answer.headers["Webhook-Verdict"], len(stripe_api.paths)) == (verdict, calls)
